/* Reading the values that a mask's file stores. */
#include "data/masks/mask_file.h"

#include "data/codecs/codec.h"
#include "data/sources/files.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

/* The kind of its compression is the name of one of its chunks. */
static bool is_lossy_webp(const uint8_t *bytes, size_t size)
{
    for (size_t at = 12; at + 8 <= size && memcmp(bytes + 8, "WEBP", 4) == 0;) {
        if (memcmp(bytes + at, "VP8 ", 4) == 0)
            return true;
        size_t length = read_unsigned(bytes + at + 4, 4, false);
        at += 8 + length + length % 2;
    }
    return false;
}

/* Of a file that has been decoded, so its header is whole. */
static mask_form form_of(const uint8_t *bytes, size_t size)
{
    enum {
        PNG_DEPTH = 24,
        PNG_TYPE = 25,
    };
    bool is_jpeg = bytes[0] == 0xff;
    if (is_jpeg || is_lossy_webp(bytes, size))
        return MASK_LOSSY;
    if (png_sig_cmp(bytes, 0, 4) != 0)
        return MASK_GREY;
    if (bytes[PNG_TYPE] == PNG_COLOR_TYPE_PALETTE)
        return MASK_PALETTE;
    return bytes[PNG_DEPTH] == 1 ? MASK_BILEVEL : MASK_GREY;
}

/* Keeps the first channel, which grey stored as RGB has three times. */
static bool drop_channels(mr_element *element, mask_file *mask, int channels)
{
    const int tolerance = mask->form == MASK_LOSSY ? 16 : 0;
    const uint16_t *pixel = mask->values;
    for (int64_t i = 0; channels > 1 && i < mask->height * mask->width; i++, pixel += channels) {
        if (channels >= 3 && (abs(pixel[0] - pixel[1]) > tolerance || abs(pixel[0] - pixel[2]) > tolerance))
            return FAIL(element->error, MR_BAD_DATA,
                        "this mask has colours, such as (%d, %d, %d), which are no class numbers; save the "
                        "masks as PNG files that are grey or share one palette",
                        pixel[0], pixel[1], pixel[2]);
        mask->values[i] = pixel[0];
    }
    return true;
}

static bool decode(mr_element *element, const uint8_t *bytes, size_t size, mask_file *mask)
{
    decoded image = {.samples = SAMPLES_NUMBERS};
    if (!codec_decode(element, bytes, size, &image))
        return false;
    size_t count = (size_t)(image.height * image.width * image.channels);
    *mask = (mask_file){image.height, image.width, element_take(element, count, sizeof *mask->values),
                        form_of(bytes, size)};
    if (!mask->values)
        return false;
    bool is_wide = image.samples == SAMPLES_WIDE_NUMBERS;
    for (size_t i = 0; i < count; i++)
        mask->values[i] = is_wide ? ((const uint16_t *)image.pixels)[i] : image.pixels[i];
    return drop_channels(element, mask, image.channels);
}

bool mask_file_read(mr_element *element, const char *path, mask_file *mask)
{
    size_t size;
    const char *bytes = files_read(element, path, &size);
    if (!bytes)
        return false;
    if (decode(element, (const uint8_t *)bytes, size, mask))
        return true;
    error_prefix(element->error, "%s", path);
    return false;
}
