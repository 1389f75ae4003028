/* The transform that decodes images and gives them the channels that were asked for. */
#include "core/base/text/text.h"
#include "data/codecs/codec.h"
#include "data/images/masks.h"
#include "data/images/roles.h"
#include "data/preprocessing/remember.h"

#include <string.h>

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

/* Keeps the first channel, which grey stored as RGB has three times. */
static bool keep_numbers(mr_element *element, mr_array *array)
{
    mr_array image = *array;
    size_t size = dtype_size(image.dtype);
    size_t given = (size_t)image_channels(array);
    char *to =
        element_add(element, image.name, image.dtype, MR_SHAPE(image.shape.dims[0], image.shape.dims[1], 1));
    const char *from = image.data;
    for (int64_t i = 0; to && i < image.shape.dims[0] * image.shape.dims[1]; i++, from += given * size) {
        if (given >= 3 && memcmp(from, from + size, 2 * size) != 0)
            return FAIL(
                element->error, MR_BAD_DATA,
                "this mask has colours, which are no class numbers; save it with a palette or as grey, or "
                "decode 3 channels and map them to classes. If it is a picture, rescale it by 1/255");
        memcpy(to + (size_t)i * size, from, size);
    }
    return to != NULL;
}

static bool set_channels(mr_element *element, mr_array *array, int wanted, bool keeps_numbers)
{
    mr_array image = *array;
    int64_t given = image_channels(&image);
    if (keeps_numbers && given > 1 && given <= 4)
        return keep_numbers(element, array);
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

/* The other stages let a label of another size pass, as it may be no mask. This source's is one. */
static bool check_mask_size(const invocation *self, mr_element *element, const mr_array *image)
{
    const mr_array *mask = mr_element_find(element, "y");
    return !mask || !holds_image(mask) || images_coincide(image, mask) || !text_equal(self->name, "x") ||
           !text_equal(dataset_first_source(self->reader->dataset)->kind->name, "masks") ||
           mask_refuse_size(element, image, mask, true);
}

static bool apply_decode(const invocation *self, mr_element *element)
{
    const image_transform *transform = self->settings;
    bool keeps_numbers = transform->heeds_role && transform->role == ROLE_NUMBERS;
    mr_array *array = element_need(element, self->name);
    if (array && array->dtype == MR_BYTES) {
        decoded image = {.samples = keeps_numbers ? SAMPLES_NUMBERS : SAMPLES_COLORS};
        if (array->shape.rank != 1)
            return FAIL(element->error, MR_INVALID_ARGUMENT,
                        "images must be decoded before they are batched");
        if (!codec_decode(element, array->data, array_bytes(array), &image))
            return false;
        *array = (mr_array){array->name, image.samples == SAMPLES_WIDE_NUMBERS ? MR_UINT16 : MR_UINT8,
                            MR_SHAPE(image.height, image.width, image.channels), image.pixels};
    }
    return array && image_need(element, self->name) && check_mask_size(self, element, array) &&
           set_channels(element, array, *(const int *)transform->options, keeps_numbers);
}

static const dataset_kind decode_kind = {.name = "decode_image", .apply = apply_decode};

const image_transform *decode_of(const mr_dataset *transform)
{
    return transform->kind == &decode_kind ? transform->settings : NULL;
}

mr_dataset *mr_dataset_decode_image_ex(const mr_dataset_decode_image_options *options)
{
    mr_dataset_decode_image_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    int channels = given.channels ? given.channels : 3;
    if (channels != 1 && channels != 3 && channels != 4)
        return dataset_refuse(given.dataset, "an image has 1, 3 or 4 channels, not %d", channels);
    mr_dataset *self =
        array_transform_new(given.dataset, &decode_kind, given.name, NULL, sizeof(image_transform));
    if (!self)
        return NULL;
    *(image_transform *)self->settings =
        (image_transform){.role = is_label_name(self->name) ? ROLE_NUMBERS : ROLE_IMAGE,
                          .heeds_role = channels == 1,
                          .options = arena_copy(&self->base.memory, &channels, 1, sizeof channels)};
    dataset_remember(self, json_pack("{ss si}", "stage", "decode_image", "channels", channels));
    return dataset_finish(self);
}
