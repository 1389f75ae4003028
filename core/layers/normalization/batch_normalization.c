/* BatchNormalization: by the batch's statistics in training, and by moving ones otherwise. */
#include "core/base/text/json.h"
#include "core/layers/parts.h"

typedef struct stored_options {
    mr_batch_normalization_options given;
    mr_optional fused;
} stored_options;

/* TensorFlow's fused kernel for images and volumes knows no mask, and its variance is unbiased. */
static bool is_fused(const mr_builder *builder, const stored_options *stored, int rank, int axis)
{
    return builder->layer->conventions->fuses_batch_normalization && optional_or(stored->fused, true) != 0 &&
           (rank == 4 || rank == 5) && (axis == 1 || axis == rank - 1);
}

static mr_tensor *unpadded_mean(mr_tensor *x, mr_tensor *is_kept)
{
    mr_shape rows = MR_SHAPE(MR_UNKNOWN, tensor_dim(x, -1));
    mr_tensor *sums = mr_op_sum(mr_op_reshape(mr_op_where(is_kept, x, mr_op_scalar(x, 0)), rows), 0);
    return op_divide_or_zero(sums, mr_op_sum(mr_op_reshape(is_kept, rows), 0));
}

/* `is_kept` has the shape of x. */
static batch_norm normalize_unpadded(mr_tensor *x, mr_tensor *is_kept, mr_tensor *gamma, mr_tensor *beta,
                                     double epsilon)
{
    mr_tensor *mean = unpadded_mean(x, is_kept);
    mr_tensor *variance = unpadded_mean(mr_op_square(mr_op_subtract(x, mean)), is_kept);
    return (batch_norm){op_normalize(x, mean, variance, gamma, beta, epsilon), mean, variance};
}

static void move_toward(mr_builder *builder, mr_tensor *moving, mr_tensor *observed, double momentum)
{
    mr_tensor *kept = mr_op_affine(moving, momentum, 0);
    mr_assign(builder, moving, mr_op_add(kept, mr_op_affine(observed, 1 - momentum, 0)));
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_batch_normalization_options *norm = options;
    int axis = norm->axis;
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    mr_shape shape = MR_SHAPE(tensor_dim(x, axis));
    mr_tensor *gamma = norm->scale.value != 0 ? WEIGHT(builder, norm, gamma, "gamma", shape) : NULL;
    mr_tensor *beta = norm->center.value != 0 ? WEIGHT(builder, norm, beta, "beta", shape) : NULL;
    mr_tensor *mean =
        mr_variable(builder, "moving_mean", shape, norm->moving_mean_initializer, .non_trainable = true);
    mr_tensor *variance = mr_variable(builder, "moving_variance", shape, norm->moving_variance_initializer,
                                      .non_trainable = true);
    mr_tensor *channels = move_axis(x, axis, -1);
    if (!builder->training || !builder->layer->trainable)
        return move_axis(op_normalize(channels, mean, variance, gamma, beta, norm->epsilon), -1, axis);

    bool fused = is_fused(builder, options, x->shape.rank, axis);
    mr_tensor *mask = fused ? NULL : mr_op_expand_dims(builder->inputs[0].mask, -1);
    mask = move_axis(mr_op_broadcast_to(mask, x->shape), axis, -1);
    batch_norm batch = mask ? normalize_unpadded(channels, mask, gamma, beta, norm->epsilon)
                            : op_batch_norm(channels, gamma, beta, norm->epsilon);
    double count = (double)tensor_size(x) / (double)shape.dims[0];
    if (fused && count > 1)
        batch.variance = mr_op_affine(batch.variance, count / (count - 1), 0);
    move_toward(builder, mean, batch.mean, norm->momentum.value);
    move_toward(builder, variance, batch.variance, norm->momentum.value);
    return move_axis(batch.output, -1, axis);
}

#define GIVEN mr_batch_normalization_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, axis, OPTION_INT), .fallback = "-1"},
    {OPTION(GIVEN, momentum, OPTION_OPTIONAL), .fallback = "0.99", .range = RANGE_FRACTION},
    {OPTION(GIVEN, epsilon, OPTION_NUMBER), .fallback = "0.001", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, center, OPTION_SWITCH), .fallback = "true"},
    {OPTION(GIVEN, scale, OPTION_SWITCH), .fallback = "true"},
    WEIGHT_OPTIONS(GIVEN, beta, "zeros"),
    WEIGHT_OPTIONS(GIVEN, gamma, "ones"),
    {OPTION(GIVEN, moving_mean_initializer, OPTION_INITIALIZER), .fallback = "zeros"},
    {OPTION(GIVEN, moving_variance_initializer, OPTION_INITIALIZER), .fallback = "ones"},
    {OPTION(stored_options, fused, OPTION_SWITCH), .fallback = "null", .generation = ONLY_KERAS2},
    {.key = "synchronized", .kind = OPTION_IGNORED}, /* replicas give the numbers of one process */
    {"renorm", OPTION_FIXED, .fallback = "false"},
    {.key = "renorm_clipping", .kind = OPTION_IGNORED},
    {.key = "renorm_momentum", .kind = OPTION_IGNORED},
    {"virtual_batch_size", OPTION_FIXED, .fallback = "null", .generation = ONLY_KERAS2},
    {0},
};

static json_t *export_config(json_t *config, keras_export *file)
{
    bool would_fuse =
        file->conventions->fuses_batch_normalization && !file->layer->conventions->fuses_batch_normalization;
    return would_fuse ? json_with(config, "fused", json_false()) : config;
}

const layer_type batch_normalization_type = {
    "BatchNormalization",
    table,
    sizeof(stored_options),
    .keeps_mask = true,
    .normalizes = true,
    .takes_statistics = true,
    .keras = {.export_config = export_config,
              .old_names = MR_NAMES("BatchNormalizationV1", "BatchNormalizationV2"),
              .parameters = MR_NAMES("inputs", "training", "mask")},
    .call = call};

LAYER_CONSTRUCTOR(batch_normalization)
