/* The stage that decodes images, turns them upright and gives them the channels that were asked for. */
#include "data/codecs/codec.h"
#include "data/preprocessing/remember.h"

/* Whether each EXIF orientation transposes the stored image, and then reverses its rows and its columns. */
static const struct turn {
    bool transposes, flips_rows, flips_columns;
} turns[] = {
    [2] = {false, false, true}, [3] = {false, true, true}, [4] = {false, true, false},
    [5] = {true, false, false}, [6] = {true, false, true}, [7] = {true, true, true},
    [8] = {true, true, false},
};

static bool orient(mr_element *element, decoded *image)
{
    if (image->orientation < 2 || image->orientation >= (int)COUNT_OF(turns))
        return true;
    const struct turn *turn = &turns[image->orientation];
    decoded stored = *image;
    if (!decoded_allocate(element, image, turn->transposes ? stored.width : stored.height,
                          turn->transposes ? stored.height : stored.width, stored.channels))
        return false;
    uint8_t *to = image->pixels;
    for (int64_t row = 0; row < image->height; row++) {
        int64_t y = turn->flips_rows ? image->height - 1 - row : row;
        for (int64_t column = 0; column < image->width; column++) {
            int64_t x = turn->flips_columns ? image->width - 1 - column : column;
            const uint8_t *from =
                stored.pixels +
                (turn->transposes ? x * stored.width + y : y * stored.width + x) * stored.channels;
            for (int c = 0; c < stored.channels; c++)
                *to++ = from[c];
        }
    }
    return true;
}

/* Which of 1 to 4 channels holds channel `wanted` of grey or RGBA: -1 for an alpha that is missing. */
static int channel_of(int64_t channels, int wanted)
{
    if (wanted == 3)
        return channels % 2 ? -1 : (int)channels - 1;
    return channels < 3 ? 0 : wanted;
}

static void convert_bytes(const uint8_t *from, int64_t given, uint8_t *to, int wanted, int64_t pixels)
{
    if (wanted == 1 && given >= 3) {
        for (int64_t i = 0; i < pixels; i++, from += given)
            to[i] = (uint8_t)((299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000);
        return;
    }
    for (int c = 0; c < wanted; c++) {
        int channel = channel_of(given, c);
        for (int64_t i = 0; i < pixels; i++)
            to[i * wanted + c] = channel < 0 ? 255 : from[i * given + channel];
    }
}

static void convert_floats(const float *from, int64_t given, float *to, int wanted, int64_t pixels)
{
    for (int64_t i = 0; i < pixels; i++, from += given) {
        for (int c = 0; c < wanted; c++)
            to[i * wanted + c] = channel_of(given, c) < 0 ? 255 : from[channel_of(given, c)];
        if (wanted == 1 && given >= 3)
            to[i] = 0.299F * from[0] + 0.587F * from[1] + 0.114F * from[2];
    }
}

static bool set_channels(mr_element *element, mr_array *array, int wanted)
{
    mr_array image = *array;
    int64_t given = image_channels(&image);
    array->shape = MR_SHAPE(image.shape.dims[0], image.shape.dims[1], wanted);
    if (given == wanted)
        return true;
    if (given > 4)
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "\"%s\" is %s, and its last axis is not 1 to 4 channels; images must be height x width x "
                    "channels",
                    image.name, shape_text(image.shape).text);
    bool is_bytes = image.dtype == MR_UINT8;
    const void *from = is_bytes ? image.data : element_floats(element, &image);
    void *to = from ? element_add(element, image.name, is_bytes ? MR_UINT8 : MR_FLOAT32, array->shape) : NULL;
    if (to && is_bytes)
        convert_bytes(from, given, to, wanted, image.shape.dims[0] * image.shape.dims[1]);
    else if (to)
        convert_floats(from, given, to, wanted, image.shape.dims[0] * image.shape.dims[1]);
    return to != NULL;
}

static bool apply_decode(const step *self, mr_element *element)
{
    mr_array *array = element_need(element, self->name);
    if (array && array->dtype == MR_BYTES) {
        decoded image = {0};
        if (array->shape.rank != 1)
            return FAIL(element->error, MR_INVALID_ARGUMENT,
                        "images must be decoded before they are batched");
        if (!codec_decode(element, array->data, array_bytes(array), &image) || !orient(element, &image))
            return false;
        *array = (mr_array){array->name, MR_UINT8, MR_SHAPE(image.height, image.width, image.channels),
                            image.pixels};
    }
    return array && image_need(element, self->name) &&
           set_channels(element, array, *(const int *)self->settings);
}

static const dataset_kind decode_kind = {.name = "decode_image", .apply = apply_decode};

mr_dataset *mr_dataset_decode_image_ex(const mr_dataset_decode_image_options *options)
{
    mr_dataset_decode_image_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    int channels = given.channels ? given.channels : 3;
    if (channels != 1 && channels != 3 && channels != 4)
        return dataset_refuse(given.dataset, "an image has 1, 3 or 4 channels, not %d", channels);
    mr_dataset *self = transform_new(given.dataset, &decode_kind, given.name, &channels, sizeof channels);
    dataset_remember(self, json_pack("{ss si}", "stage", "decode_image", "channels", channels));
    return dataset_finish(self);
}
