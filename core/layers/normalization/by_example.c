/* LayerNormalization, GroupNormalization and UnitNormalization, which use each example's own statistics. */
#include "core/layers/parts.h"

#include <inttypes.h>

/* clang-format off */
#define AFFINE_OPTIONS(type) \
    {OPTION(type, epsilon, OPTION_NUMBER), .fallback = "0.001", .range = RANGE_NOT_NEGATIVE}, \
    {OPTION(type, center, OPTION_SWITCH), .fallback = "true"}, \
    {OPTION(type, scale, OPTION_SWITCH), .fallback = "true"}, \
    WEIGHT_OPTIONS(type, beta, "zeros"), \
    WEIGHT_OPTIONS(type, gamma, "ones")
/* clang-format on */

/* One of the two weights that those rows describe, or NULL if it is switched off. */
#define AFFINE_WEIGHT(builder, options, is_on, stem, shape) \
    ((options)->is_on.value != 0 ? WEIGHT(builder, options, stem, #stem, shape) : NULL)

/* A weight that has the sizes of x's `axes`, shaped to broadcast over x. NULL for NULL. */
static mr_tensor *spread_over(mr_tensor *x, unsigned axes, mr_tensor *values)
{
    mr_shape spread = mr_tensor_shape(x);
    for (int axis = 0; axis < spread.rank; axis++)
        spread.dims[axis] = axes >> axis & 1 ? spread.dims[axis] : 1;
    return mr_op_reshape(values, spread);
}

/* The inputs of the tensor that carries the gradient rule. */
enum {
    OUTPUT,
    X,
    GAMMA,
    GROUPS, /* anything with one value for each */
    MEAN,
    INVERSE_DEVIATION
};

/* Whether the axes are the last and some that lie apart from it, as those of a group of channels are. */
static bool has_short_rows(const mr_tensor *x, unsigned axes)
{
    unsigned last = 1U << (x->shape.rank - 1);
    return axes & last && !(axes & last >> 1) && axes & (last - 1);
}

static mr_tensor *sum_over(mr_tensor *x, unsigned axes)
{
    if (x && has_short_rows(x, axes))
        x = op_sum_axes(x, axes & ~(1U << (x->shape.rank - 1)));
    return op_sum_axes(x, axes);
}

/* A statistic of x. With a value for each channel, x is taken in whole pixels and not in groups. */
static mr_tensor *repeated_for(const mr_tensor *x, unsigned axes, mr_tensor *statistic)
{
    if (!statistic || !has_short_rows(x, axes))
        return statistic;
    mr_shape shape = statistic->shape;
    shape.dims[shape.rank - 1] = tensor_dim(x, -1);
    return op_contiguous(mr_op_broadcast_to(statistic, shape));
}

static mr_tensor *standardized(mr_tensor *x, mr_tensor *mean, mr_tensor *inverse)
{
    return mr_op_multiply(mr_op_subtract(x, mean), inverse);
}

static unsigned axes_of_size_one(const mr_tensor *x)
{
    unsigned axes = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        axes |= (unsigned)(x->shape.dims[axis] == 1) << axis;
    return axes;
}

/* With g = dy * gamma, dx = (g - mean(g) - y * mean(g * y)) / deviation. Each pass computes g and y anew,
 * which costs less than storing them. */
static void standardize_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor **saved = self->inputs;
    mr_tensor *y = standardized(saved[X], saved[MEAN], saved[INVERSE_DEVIATION]);
    gradients[GAMMA] = op_sum_axes(mr_op_multiply(*upstream, y), axes_of_size_one(saved[GAMMA]));

    y = standardized(saved[X], saved[MEAN], saved[INVERSE_DEVIATION]);
    mr_tensor *g = mr_op_multiply(*upstream, saved[GAMMA]);
    unsigned axes = axes_of_size_one(saved[GROUPS]);
    mr_tensor *shift = sum_over(g, axes);
    mr_tensor *slope = sum_over(mr_op_multiply(g, y), axes);
    double share = (double)tensor_size(saved[GROUPS]) / (double)tensor_size(self);
    shift = repeated_for(self, axes, mr_op_affine(shift, -share, 0));
    slope = repeated_for(self, axes, mr_op_affine(slope, -share, 0));

    y = standardized(saved[X], saved[MEAN], saved[INVERSE_DEVIATION]);
    g = mr_op_multiply(*upstream, saved[GAMMA]);
    mr_tensor *sum = mr_op_add(mr_op_add(mr_op_multiply(y, slope), shift), g);
    gradients[X] = mr_op_multiply(sum, saved[INVERSE_DEVIATION]);
}

/* And multiplies by `gamma`, which has the rank of x, unless that is NULL. */
static mr_tensor *standardize(mr_tensor *x, unsigned axes, double epsilon, mr_tensor *gamma)
{
    x = op_as_float(x);
    mr_tensor *sums = sum_over(x, axes);
    double share = (double)tensor_size(sums) / (double)tensor_size(x);
    mr_tensor *mean = repeated_for(x, axes, mr_op_affine(sums, share, 0));
    mr_tensor *variance = mr_op_affine(sum_over(mr_op_square(mr_op_subtract(x, mean)), axes), share, 0);
    mr_tensor *inverse = repeated_for(x, axes, op_rsqrt(mr_op_affine(variance, 1, epsilon)));
    mr_tensor *y = standardized(x, mean, inverse);
    y = gamma ? mr_op_multiply(y, gamma) : y;
    gamma = gamma ? gamma : spread_over(x, 0, mr_op_scalar(x, 1));
    return op_with_gradient(standardize_gradient, TENSORS(y, x, gamma, sums, mean, inverse));
}

static mr_tensor *call_layer(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_layer_normalization_options *norm = options;
    unsigned axes;
    if (!axes_of(x, norm->axis, &axes))
        return NULL;
    mr_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            shape.dims[shape.rank++] = x->shape.dims[axis];
    mr_tensor *gamma = AFFINE_WEIGHT(builder, norm, scale, gamma, shape);
    mr_tensor *beta = AFFINE_WEIGHT(builder, norm, center, beta, shape);
    x = standardize(x, axes, norm->epsilon, spread_over(x, axes, gamma));
    return beta ? mr_op_add(x, spread_over(x, axes, beta)) : x;
}

static const option table_layer[] = {
    {LAYER_NAME_OPTION(mr_layer_normalization_options)},
    {OPTION(mr_layer_normalization_options, axis, OPTION_SHAPE), .fallback = "-1"},
    AFFINE_OPTIONS(mr_layer_normalization_options),
    {"rms_scaling", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS3},
    {0},
};

const layer_type layer_normalization_type = {
    "LayerNormalization", table_layer,        sizeof(mr_layer_normalization_options),
    .keeps_mask = true,   .normalizes = true, .call = call_layer};

LAYER_CONSTRUCTOR(layer_normalization)

static mr_tensor *call_group(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_group_normalization_options *norm = options;
    int axis = norm->axis;
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    int64_t channels = tensor_dim(x, axis);
    int64_t groups = norm->groups == -1 ? channels : norm->groups;
    if (groups < 1 || channels % groups || !axis)
        return builder_fail(builder, "%d groups must divide the %" PRId64 " channels", norm->groups,
                            channels);
    if (builder->layer->conventions->masks_group_statistics && builder->inputs[0].mask)
        return builder_fail(builder, "Keras 2's use of a mask here is not supported");
    mr_tensor *gamma = AFFINE_WEIGHT(builder, norm, scale, gamma, MR_SHAPE(channels));
    mr_tensor *beta = AFFINE_WEIGHT(builder, norm, center, beta, MR_SHAPE(channels));
    x = move_axis(x, axis, -1);
    mr_tensor *grouped = mr_op_reshape(x, MR_SHAPE(tensor_dim(x, 0), MR_UNKNOWN, groups, channels / groups));
    x = mr_op_reshape(standardize(grouped, 1U << 1 | 1U << 3, norm->epsilon, NULL), mr_tensor_shape(x));
    x = gamma ? mr_op_multiply(x, gamma) : x;
    return move_axis(beta ? mr_op_add(x, beta) : x, -1, axis);
}

static const option table_group[] = {
    {LAYER_NAME_OPTION(mr_group_normalization_options)},
    {OPTION(mr_group_normalization_options, groups, OPTION_INT), .fallback = "32"},
    {OPTION(mr_group_normalization_options, axis, OPTION_INT), .fallback = "-1"},
    AFFINE_OPTIONS(mr_group_normalization_options),
    {0},
};

const layer_type group_normalization_type = {
    "GroupNormalization",
    table_group,
    sizeof(mr_group_normalization_options),
    .keeps_mask = true,
    .normalizes = true,
    .keras.old_names = MR_NAMES("Addons>GroupNormalization", "Addons>InstanceNormalization"),
    .call = call_group};

LAYER_CONSTRUCTOR(group_normalization)

static mr_tensor *call_unit(mr_builder *builder, const void *options, mr_tensor *x)
{
    unsigned axes;
    if (!axes_of(x, ((const mr_unit_normalization_options *)options)->axis, &axes))
        return NULL;
    return unit_length(builder, x, axes, 1e-12);
}

static const option table_unit[] = {
    {LAYER_NAME_OPTION(mr_unit_normalization_options)},
    {OPTION(mr_unit_normalization_options, axis, OPTION_SHAPE), .fallback = "-1"},
    {0},
};

const layer_type unit_normalization_type = {
    "UnitNormalization", table_unit,         sizeof(mr_unit_normalization_options),
    .keeps_mask = true,  .normalizes = true, .call = call_unit};

LAYER_CONSTRUCTOR(unit_normalization)
