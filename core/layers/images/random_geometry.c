/* RandomFlip, RandomRotation, RandomTranslation and RandomZoom. */
#include "core/layers/images/images.h"

#include <math.h>
#include <string.h>

static bool is_flip_mode(const char *name)
{
    return text_is_among(name, MR_NAMES("horizontal", "vertical", "horizontal_and_vertical"));
}

static mr_tensor *call_flip(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_flip_options *flip = options;
    if (!builder->training)
        return x;
    x = channels_to_last(x, flip->data_format, 2);
    for (int axis = 1; axis <= 2; axis++) {
        if (!strstr(flip->mode, axis == 1 ? "vertical" : "horizontal"))
            continue;
        mr_tensor *flips = dropout_factors(builder, MR_SHAPE(tensor_dim(x, 0), 1, 1, 1), 0.5);
        x = mr_op_where(flips, op_reverse(x, axis), x);
    }
    return channels_from_last(x, flip->data_format);
}

static const option table_flip[] = {
    {LAYER_NAME_OPTION(mr_random_flip_options)},
    {OPTION(mr_random_flip_options, mode, OPTION_NAME), .fallback = "horizontal_and_vertical",
     .accepts = is_flip_mode},
    RANDOM_IMAGE_OPTIONS(mr_random_flip_options),
    {0},
};

const layer_type random_flip_type = {"RandomFlip", table_flip, sizeof(mr_random_flip_options),
                                     .call = call_flip};

LAYER_CONSTRUCTOR(random_flip)

static bool is_fill_mode(const char *name)
{
    return text_is_among(name, MR_NAMES("reflect", "wrap", "nearest", "constant"));
}

static bool is_interpolation(const char *name)
{
    return text_is_among(name, MR_NAMES("bilinear", "nearest"));
}

/* clang-format off */
#define WARP_OPTIONS(type) \
    {OPTION(type, fill_mode, OPTION_NAME), .fallback = "reflect", .accepts = is_fill_mode}, \
    {OPTION(type, fill_value, OPTION_NUMBER), .fallback = "0"}, \
    {OPTION(type, interpolation, OPTION_NAME), .fallback = "bilinear", .accepts = is_interpolation}, \
    RANDOM_IMAGE_OPTIONS(type)
#define SAMPLER_OF(options) ((sampler){(options)->fill_mode, (options)->interpolation, (options)->fill_value})
/* clang-format on */

/* Rows and columns, counted from the middle of the image. */
typedef struct grid {
    mr_tensor *down, *across;
} grid;

static double middle_of(const mr_tensor *images, int axis)
{
    return (double)(tensor_dim(images, axis) - 1) / 2;
}

static grid grid_of(mr_tensor *images)
{
    mr_tensor *down = mr_op_affine(op_iota(images, tensor_dim(images, 1)), 1, -middle_of(images, 1));
    down = mr_op_expand_dims(down, -1);
    return (grid){down, mr_op_affine(op_iota(images, tensor_dim(images, 2)), 1, -middle_of(images, 2))};
}

static mr_tensor *warp(mr_tensor *images, grid from, sampler how, const char *data_format)
{
    mr_tensor *rows = mr_op_affine(from.down, 1, middle_of(images, 1));
    mr_tensor *columns = mr_op_affine(from.across, 1, middle_of(images, 2));
    return channels_from_last(sample_images(images, rows, columns, how), data_format);
}

static mr_tensor *sum_of_products(mr_tensor *a, mr_tensor *b, mr_tensor *c, mr_tensor *d)
{
    mr_tensor *first = mr_op_multiply(a, b);
    return mr_op_add(first, mr_op_multiply(c, d));
}

static mr_tensor *call_rotation(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_rotation_options *turn = options;
    if (!builder->training)
        return x;
    x = channels_to_last(x, turn->data_format, 2);
    mr_tensor *angle = mr_op_affine(draw_factors(builder, x, turn->factor), 2 * M_PI, 0);
    mr_tensor *cosine = mr_op_cos(angle);
    mr_tensor *sine = mr_op_sin(angle);
    grid to = grid_of(x);
    grid from = {.down = sum_of_products(sine, to.across, cosine, to.down)};
    from.across = sum_of_products(cosine, to.across, mr_op_negative(sine), to.down);
    return warp(x, from, SAMPLER_OF(turn), turn->data_format);
}

static const option table_rotation[] = {
    {LAYER_NAME_OPTION(mr_random_rotation_options)},
    {OPTION(mr_random_rotation_options, factor, OPTION_BROADCAST)},
    WARP_OPTIONS(mr_random_rotation_options),
    {0},
};

const layer_type random_rotation_type = {"RandomRotation", table_rotation, sizeof(mr_random_rotation_options),
                                         .call = call_rotation};

LAYER_CONSTRUCTOR(random_rotation)

static mr_tensor *call_translation(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_warp_layer_options *move = options;
    if (!builder->training)
        return x;
    x = channels_to_last(x, move->data_format, 2);
    grid from = grid_of(x);
    from.down = mr_op_subtract(
        from.down, mr_op_affine(draw_factors(builder, x, move->height_factor), (double)tensor_dim(x, 1), 0));
    from.across = mr_op_subtract(
        from.across, mr_op_affine(draw_factors(builder, x, move->width_factor), (double)tensor_dim(x, 2), 0));
    return warp(x, from, SAMPLER_OF(move), move->data_format);
}

static const option table_translation[] = {
    {LAYER_NAME_OPTION(mr_random_translation_options)},
    {OPTION(mr_random_translation_options, height_factor, OPTION_BROADCAST), .fallback = "0"},
    {OPTION(mr_random_translation_options, width_factor, OPTION_BROADCAST), .fallback = "0"},
    WARP_OPTIONS(mr_random_translation_options),
    {0},
};

const layer_type random_translation_type = {"RandomTranslation", table_translation,
                                            sizeof(mr_random_translation_options), .call = call_translation};

LAYER_CONSTRUCTOR(random_translation)

static mr_tensor *call_zoom(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_random_warp_layer_options *zoom = options;
    if (!builder->training)
        return x;
    x = channels_to_last(x, zoom->data_format, 2);
    grid from = grid_of(x);
    mr_tensor *scale = mr_op_affine(draw_factors(builder, x, zoom->height_factor), 1, 1);
    from.down = mr_op_multiply(from.down, scale);
    if (zoom->width_factor.count)
        scale = mr_op_affine(draw_factors(builder, x, zoom->width_factor), 1, 1);
    from.across = mr_op_multiply(from.across, scale);
    return warp(x, from, SAMPLER_OF(zoom), zoom->data_format);
}

static const option table_zoom[] = {
    {LAYER_NAME_OPTION(mr_random_zoom_options)},
    {OPTION(mr_random_zoom_options, height_factor, OPTION_BROADCAST)},
    {OPTION(mr_random_zoom_options, width_factor, OPTION_BROADCAST), .fallback = "null"},
    WARP_OPTIONS(mr_random_zoom_options),
    {0},
};

const layer_type random_zoom_type = {"RandomZoom", table_zoom, sizeof(mr_random_zoom_options),
                                     .call = call_zoom};

LAYER_CONSTRUCTOR(random_zoom)
