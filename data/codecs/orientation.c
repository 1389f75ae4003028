/* Reading an image's EXIF orientation, and turning it upright. */
#include "data/codecs/codec.h"

#include <string.h>

int exif_orientation(const uint8_t *bytes, size_t size)
{
    enum {
        ENTRY_BYTES = 12,
        ORIENTATION_TAG = 0x112,
        TYPE_LONG = 4,
    };
    if (size < 8 || (memcmp(bytes, "II", 2) != 0 && memcmp(bytes, "MM", 2) != 0))
        return 0;
    bool big = bytes[0] == 'M';
    uint64_t place = read_unsigned(bytes + 4, 4, big) + 2;
    uint64_t entries = place <= size ? read_unsigned(bytes + place - 2, 2, big) : 0;
    for (; entries && place + ENTRY_BYTES <= size; entries--, place += ENTRY_BYTES) {
        if (read_unsigned(bytes + place, 2, big) != ORIENTATION_TAG)
            continue;
        int width = read_unsigned(bytes + place + 2, 2, big) == TYPE_LONG ? 4 : 2;
        uint64_t orientation = read_unsigned(bytes + place + 8, width, big);
        return orientation <= 8 ? (int)orientation : 0;
    }
    return 0;
}

/* Whether each EXIF orientation transposes the stored image, and then reverses its rows and its columns. */
static const struct turn {
    bool transposes, flips_rows, flips_columns;
} turns[] = {
    [2] = {false, false, true}, [3] = {false, true, true}, [4] = {false, true, false},
    [5] = {true, false, false}, [6] = {true, false, true}, [7] = {true, true, true},
    [8] = {true, true, false},
};

bool decoded_orient(mr_element *element, decoded *image, int orientation)
{
    if (orientation < 2 || orientation >= (int)COUNT_OF(turns))
        return true;
    const struct turn *turn = &turns[orientation];
    decoded stored = *image;
    if (!decoded_allocate(element, image, turn->transposes ? stored.width : stored.height,
                          turn->transposes ? stored.height : stored.width, stored.channels))
        return false;
    uint8_t *to = image->pixels;
    int64_t pixel_bytes = (int64_t)decoded_pixel_bytes(image);
    for (int64_t row = 0; row < image->height; row++) {
        int64_t y = turn->flips_rows ? image->height - 1 - row : row;
        for (int64_t column = 0; column < image->width; column++) {
            int64_t x = turn->flips_columns ? image->width - 1 - column : column;
            const uint8_t *from =
                stored.pixels +
                (turn->transposes ? x * stored.width + y : y * stored.width + x) * pixel_bytes;
            for (int c = 0; c < pixel_bytes; c++)
                *to++ = from[c];
        }
    }
    return true;
}
