/* Dropout, of single values or of whole channels. */
#include "core/layers/parts.h"

/* A file's seed chooses only which values are dropped; here the context's seed does. */
/* clang-format off */
#define DROPOUT_OPTIONS(type) \
    {LAYER_NAME_OPTION(type)}, \
    {OPTION(type, rate, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION}, \
    {.key = "seed", .kind = OPTION_IGNORED}
/* clang-format on */

static mr_tensor *drop(mr_builder *builder, mr_tensor *x, mr_shape noise_shape, double rate)
{
    mr_tensor *factors = dropout_factors(builder, noise_shape, rate);
    return factors ? mr_op_multiply(x, mr_op_broadcast_to(factors, x->shape)) : x;
}

static mr_tensor *call_dropout(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_dropout_options *dropout = options;
    mr_shape noise = dropout->noise_shape.rank ? dropout->noise_shape : x->shape;
    int skipped = x->shape.rank - noise.rank;
    bool fits = skipped >= 0;
    for (int axis = 0; fits && axis < noise.rank; axis++) {
        int64_t *size = &noise.dims[axis];
        int64_t whole = x->shape.dims[skipped + axis];
        bool is_batch = skipped + axis == 0; /* whose size a file may spell out, and we may change */
        fits = *size == MR_UNKNOWN || *size == 1 || *size == whole || (is_batch && *size > 0);
        *size = *size == 1 ? 1 : whole;
    }
    if (!fits)
        return builder_fail(
            builder, "the noise_shape %s, which includes the batch, does not fit inputs of %s",
            shape_text(dropout->noise_shape).text, shape_text(shape_without_first(x->shape)).text);
    return drop(builder, x, noise, dropout->rate);
}

static const option dropout_table[] = {
    DROPOUT_OPTIONS(mr_dropout_options),
    {OPTION(mr_dropout_options, noise_shape, OPTION_OPEN_SHAPE), .fallback = "null"},
    {0},
};

const layer_type dropout_type = {"Dropout",
                                 dropout_table,
                                 sizeof(mr_dropout_options),
                                 .keeps_mask = true,
                                 .keras.returns_input = true,
                                 .call = call_dropout};

LAYER_CONSTRUCTOR(dropout)

static mr_tensor *drop_channels(mr_builder *builder, mr_tensor *x, int axes, const char *data_format,
                                double rate)
{
    x = channels_to_last(x, data_format, axes);
    if (!x)
        return NULL;
    mr_shape noise = x->shape;
    for (int axis = 1; axis <= axes; axis++)
        noise.dims[axis] = 1;
    return channels_from_last(drop(builder, x, noise, rate), data_format);
}

static mr_tensor *call_1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_spatial_dropout1d_options *dropout = options;
    return drop_channels(builder, x, 1, "channels_last", dropout->rate);
}

static const option table_1d[] = {
    DROPOUT_OPTIONS(mr_spatial_dropout1d_options),
    {"noise_shape", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {0},
};

const layer_type spatial_dropout1d_type = {
    "SpatialDropout1D",          table_1d,       sizeof(mr_spatial_dropout1d_options), .keeps_mask = true,
    .keras.returns_input = true, .call = call_1d};

LAYER_CONSTRUCTOR(spatial_dropout1d)

static mr_tensor *call_2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_spatial_dropout2d_options *dropout = options;
    return drop_channels(builder, x, 2, dropout->data_format, dropout->rate);
}

static const option table_2d[] = {
    DROPOUT_OPTIONS(mr_spatial_dropout2d_options),
    {DATA_FORMAT_OPTION(mr_spatial_dropout2d_options)},
    {"noise_shape", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {0},
};

const layer_type spatial_dropout2d_type = {
    "SpatialDropout2D",          table_2d,       sizeof(mr_spatial_dropout2d_options), .keeps_mask = true,
    .keras.returns_input = true, .call = call_2d};

LAYER_CONSTRUCTOR(spatial_dropout2d)
