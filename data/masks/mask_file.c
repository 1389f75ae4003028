/* Reading the values that a mask's file stores. */
#include "data/masks/mask_file.h"

#include "data/sources/files.h"

#include <stdlib.h>

enum {
    LOSSY_TINT = 16 /* that compression may give a grey */
};

static int sample_at(const decoded *image, int64_t place)
{
    return image->samples == SAMPLES_WIDE_NUMBERS ? ((const uint16_t *)image->pixels)[place]
                                                  : image->pixels[place];
}

static bool take_colors(mr_element *element, const decoded *image, mask_file *mask)
{
    int tint = image->form == STORED_LOSSY ? LOSSY_TINT : 0;
    for (int64_t i = 0; i < image->height * image->width; i++) {
        int red = sample_at(image, i * image->channels);
        int green = sample_at(image, i * image->channels + 1);
        int blue = sample_at(image, i * image->channels + 2);
        if (abs(red - green) <= tint && abs(red - blue) <= tint)
            continue;
        if (!mask->is_rgb)
            return FAIL(
                element->error, MR_BAD_DATA,
                "this mask has colours, such as (%d, %d, %d), and %s; export it as a PNG file of 8 bits", red,
                green, blue, tint ? "its compression has changed them" : "they have 16 bits");
        mask->values[i] = (mask_value)(MASK_COLOR | red << 16 | green << 8 | blue);
        mask->has_colors = true;
    }
    return true;
}

/* An encoder may well put white first, if that is what it met first. */
static void take_palette(const decoded *image, mask_file *mask)
{
    for (size_t i = 0; i < COUNT_OF(mask->palette); i++)
        mask->palette[i] = (mask_value)(MASK_COLOR | read_unsigned(image->palette[i], 3, true));
    int64_t count = mask->height * mask->width;
    bool is_bilevel = mask->palette[0] == mask_color_of(MASK_WHITE);
    for (int64_t i = 0; is_bilevel && i < count; i++)
        is_bilevel = !mask->values[i] || (mask->values[i] == 1 && mask->palette[1] == mask_color_of(0));
    for (int64_t i = 0; is_bilevel && i < count; i++)
        mask->values[i] = !mask->values[i];
    mask->form = is_bilevel ? STORED_BILEVEL : STORED_INDICES;
}

static bool decode(mr_element *element, const uint8_t *bytes, size_t size, mask_file *mask)
{
    decoded image = {.samples = SAMPLES_NUMBERS};
    if (!codec_decode(element, bytes, size, &image))
        return false;
    int64_t count = image.height * image.width;
    bool is_exact = image.samples != SAMPLES_WIDE_NUMBERS && image.form != STORED_LOSSY;
    *mask = (mask_file){image.height, image.width, element_take(element, (size_t)count, sizeof *mask->values),
                        image.form, .is_rgb = image.channels >= 3 && is_exact};
    if (!mask->values)
        return false;
    for (int64_t i = 0; i < count; i++)
        mask->values[i] = (mask_value)sample_at(&image, i * image.channels);
    if (image.form == STORED_INDICES)
        take_palette(&image, mask);
    return image.channels < 3 || take_colors(element, &image, mask);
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
