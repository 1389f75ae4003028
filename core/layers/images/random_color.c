/* RandomBrightness and RandomContrast. */
#include "core/base/text/json.h"
#include "core/layers/images/images.h"

/* The images with their channels last; NULL, with an error, if the range is not two numbers. */
static mr_tensor *checked(const mr_builder *builder, const mr_random_color_layer_options *color, mr_tensor *x)
{
    if (color->value_range.count != 2)
        return builder_fail(builder, "value_range must be two numbers");
    return channels_to_last(x, color->data_format, 2);
}

static mr_tensor *clipped(const mr_random_color_layer_options *color, mr_tensor *images)
{
    const double *range = color->value_range.values;
    return channels_from_last(mr_op_clip(images, range[0], range[1]), color->data_format);
}

static mr_tensor *call_brightness(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_color_layer_options *color = options;
    mr_tensor *images = checked(builder, color, x);
    if (!images || !builder->training)
        return x;
    const double *range = color->value_range.values;
    mr_tensor *shifts = mr_op_affine(draw_factors(builder, images, color->factor), range[1] - range[0], 0);
    return clipped(color, mr_op_add(images, mr_op_expand_dims(shifts, -1)));
}

static const option table_brightness[] = {
    {LAYER_NAME_OPTION(mr_random_brightness_options)},
    {OPTION(mr_random_brightness_options, factor, OPTION_BROADCAST)},
    {OPTION(mr_random_brightness_options, value_range, OPTION_NUMBERS), .fallback = "[0, 255]"},
    RANDOM_IMAGE_OPTIONS(mr_random_brightness_options),
    {0},
};

const layer_type random_brightness_type = {"RandomBrightness", table_brightness,
                                           sizeof(mr_random_brightness_options), .call = call_brightness};

LAYER_CONSTRUCTOR(random_brightness)

static mr_tensor *call_contrast(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_color_layer_options *color = options;
    mr_tensor *images = checked(builder, color, x);
    if (!images || !builder->training)
        return x;
    mr_numbers factor = color->factor;
    mr_numbers range = factor.count == 2 ? MR_NUMBERS(-factor.values[0], factor.values[1]) : factor;
    mr_tensor *scales = mr_op_expand_dims(mr_op_affine(draw_factors(builder, images, range), 1, 1), -1);
    mr_tensor *means = op_mean_axes(images, 1U << 1 | 1U << 2);
    return clipped(color, mr_op_add(mr_op_multiply(mr_op_subtract(images, means), scales), means));
}

static const option table_contrast[] = {
    {LAYER_NAME_OPTION(mr_random_contrast_options)},
    {OPTION(mr_random_contrast_options, factor, OPTION_BROADCAST), .range = RANGE_NOT_NEGATIVE},
    {OPTION(mr_random_contrast_options, value_range, OPTION_NUMBERS), .fallback = "[0, 255]",
     .generation = ONLY_KERAS3},
    RANDOM_IMAGE_OPTIONS(mr_random_contrast_options),
    {0},
};

/* Keras 3 means something else by one number. */
static json_t *export_contrast(json_t *config, keras_export *file)
{
    (void)file;
    json_t *factor = json_object_get(config, "factor");
    return json_is_number(factor) ? json_with(config, "factor", json_pack("[OO]", factor, factor)) : config;
}

const layer_type random_contrast_type = {"RandomContrast", table_contrast, sizeof(mr_random_contrast_options),
                                         .keras.export_config = export_contrast, .call = call_contrast};

LAYER_CONSTRUCTOR(random_contrast)
