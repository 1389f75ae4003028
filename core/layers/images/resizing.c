/* Resizing, CenterCrop and RandomCrop. */
#include "core/layers/images/images.h"

#include "core/base/integers.h"

static mr_tensor *middle(mr_tensor *images, int64_t height, int64_t width)
{
    images = mr_op_slice(images, 1, (tensor_dim(images, 1) - height) / 2, height, 1);
    return mr_op_slice(images, 2, (tensor_dim(images, 2) - width) / 2, width, 1);
}

/* The largest middle part with the proportions of these sizes. */
static mr_tensor *middle_like(mr_tensor *images, int64_t height, int64_t width)
{
    int64_t rows = tensor_dim(images, 1);
    int64_t columns = tensor_dim(images, 2);
    return middle(images, larger(1, smaller(rows, columns * height / width)),
                  larger(1, smaller(columns, rows * width / height)));
}

static mr_tensor *call_resizing(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_resizing_options *resizing = options;
    x = channels_to_last(x, resizing->data_format, 2);
    if (resizing->crop_to_aspect_ratio)
        x = middle_like(x, resizing->height, resizing->width);
    x = op_resize(x, resizing->height, resizing->width, resizing->interpolation, resizing->antialias);
    return channels_from_last(x, resizing->data_format);
}

static const option table_resizing[] = {
    {LAYER_NAME_OPTION(mr_resizing_options)},
    {OPTION(mr_resizing_options, height, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_resizing_options, width, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_resizing_options, interpolation, OPTION_NAME), .fallback = "bilinear",
     .accepts = resize_method_exists, .expected = RESIZE_METHODS},
    {OPTION(mr_resizing_options, antialias, OPTION_FLAG), .generation = ONLY_KERAS3},
    {OPTION(mr_resizing_options, crop_to_aspect_ratio, OPTION_FLAG)},
    IMAGE_FORMAT_OPTION(mr_resizing_options),
    {"pad_to_aspect_ratio", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS3},
    {"fill_mode", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {"fill_value", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {0},
};

const layer_type resizing_type = {"Resizing", table_resizing, sizeof(mr_resizing_options),
                                  .call = call_resizing};

LAYER_CONSTRUCTOR(resizing)

static bool is_large_enough(const mr_tensor *images, const mr_crop_layer_options *crop)
{
    return tensor_dim(images, 1) >= crop->height && tensor_dim(images, 2) >= crop->width;
}

static mr_tensor *resized(mr_tensor *images, const mr_crop_layer_options *crop)
{
    return op_resize(middle_like(images, crop->height, crop->width), crop->height, crop->width, "bilinear",
                     false);
}

static mr_tensor *call_center(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_crop_layer_options *crop = options;
    x = channels_to_last(x, crop->data_format, 2);
    x = is_large_enough(x, crop) ? middle(x, crop->height, crop->width) : resized(x, crop);
    return channels_from_last(x, crop->data_format);
}

static const option table_center[] = {
    {LAYER_NAME_OPTION(mr_center_crop_options)},
    {OPTION(mr_center_crop_options, height, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_center_crop_options, width, OPTION_INT), .range = RANGE_POSITIVE},
    IMAGE_FORMAT_OPTION(mr_center_crop_options),
    {0},
};

const layer_type center_crop_type = {"CenterCrop", table_center, sizeof(mr_center_crop_options),
                                     .call = call_center};

LAYER_CONSTRUCTOR(center_crop)

/* The positions of a stretch that lies anywhere on an axis, alike for the whole batch. */
static mr_tensor *random_stretch(mr_builder *builder, mr_tensor *images, int axis, int64_t length)
{
    mr_tensor *draw = mr_op_random_uniform(builder, MR_SHAPE(1));
    mr_tensor *first = mr_op_floor(mr_op_affine(draw, (double)(tensor_dim(images, axis) - length + 1), 0));
    return mr_op_add(first, op_iota(images, length));
}

static mr_tensor *call_random(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_crop_layer_options *crop = options;
    if (!builder->training && !builder->layer->conventions->crops_outside_training)
        return x;
    x = channels_to_last(x, crop->data_format, 2);
    if (!builder->training || !is_large_enough(x, crop))
        return channels_from_last(resized(x, crop), crop->data_format);
    mr_tensor *rows = mr_op_expand_dims(random_stretch(builder, x, 1, crop->height), -1);
    x = sample_images(x, rows, random_stretch(builder, x, 2, crop->width),
                      (sampler){.interpolation = "nearest"});
    return channels_from_last(x, crop->data_format);
}

static const option table_random[] = {
    {LAYER_NAME_OPTION(mr_random_crop_options)},
    {OPTION(mr_random_crop_options, height, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_random_crop_options, width, OPTION_INT), .range = RANGE_POSITIVE},
    RANDOM_IMAGE_OPTIONS(mr_random_crop_options),
    {0},
};

static json_t *export_random(json_t *config, keras_export *file)
{
    if (file->conventions->crops_outside_training != file->layer->conventions->crops_outside_training)
        file->refusal = "only Keras 2 resizes its images outside training";
    return config;
}

const layer_type random_crop_type = {"RandomCrop", table_random, sizeof(mr_random_crop_options),
                                     .keras.export_config = export_random, .call = call_random};

LAYER_CONSTRUCTOR(random_crop)
