/* Normalization and Rescaling: shifting and scaling by numbers that training does not change. */
#include "core/base/text/json.h"
#include "core/layers/parts.h"

/* One number, or as many as `shape` holds, as a tensor that broadcasts like that shape. */
static mr_tensor *constant_of(mr_tensor *beside, const char *key, mr_numbers numbers, mr_shape shape)
{
    if (numbers.count == 1)
        return mr_op_scalar(beside, numbers.values[0]);
    if ((int64_t)numbers.count != mr_shape_size(shape))
        return tensor_fail(beside, "%s has %zu numbers, but inputs of shape %s need 1 or %lld", key,
                           numbers.count, shape_text(shape_without_first(beside->shape)).text,
                           (long long)mr_shape_size(shape));
    return op_rounded_constant(beside, shape, numbers.values);
}

/* The statistics' shape as they are stored, and with the input's other axes at size 1. */
static bool find_shapes(mr_tensor *x, mr_shape axes, mr_shape *stored, mr_shape *spread)
{
    unsigned chosen = 0;
    for (int i = 0; i < axes.rank; i++) {
        int axis = (int)axes.dims[i];
        if (!tensor_resolve_axis(x, &axis))
            return false;
        chosen |= 1U << axis;
    }
    if (chosen & 1)
        return tensor_fail(x, "axis 0 is the batch, which cannot have statistics of its own");
    *stored = (mr_shape){0};
    *spread = x->shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (chosen >> axis & 1)
            stored->dims[stored->rank++] = x->shape.dims[axis];
        else
            spread->dims[axis] = 1;
    }
    return true;
}

static mr_tensor *call_normalization(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_normalization_options *norm = options;
    mr_shape stored = {0};
    mr_shape spread = {0};
    if (!find_shapes(x, norm->axis, &stored, &spread))
        return NULL;
    if (!norm->mean.count != !norm->variance.count)
        return builder_fail(builder, "give both a mean and a variance, or neither");
    mr_tensor *mean;
    mr_tensor *variance;
    if (norm->mean.count) {
        mean = constant_of(x, "mean", norm->mean, spread);
        variance = constant_of(x, "variance", norm->variance, spread);
    } else {
        mean = mr_op_reshape(mr_variable(builder, "mean", stored, "zeros", .non_trainable = true), spread);
        variance =
            mr_op_reshape(mr_variable(builder, "variance", stored, "ones", .non_trainable = true), spread);
        mr_variable(builder, "count", (mr_shape){0}, "zeros", .non_trainable = true); /* for Keras's files */
    }
    end_mask_by_convention(builder);
    mr_tensor *deviation = mr_op_sqrt(variance);
    deviation = mr_op_maximum(deviation, mr_op_scalar(x, 1e-7));
    return norm->invert ? mr_op_add(mr_op_multiply(x, deviation), mean)
                        : mr_op_divide(mr_op_subtract(x, mean), deviation);
}

static const option normalization_table[] = {
    {LAYER_NAME_OPTION(mr_normalization_options)},
    {OPTION(mr_normalization_options, axis, OPTION_SHAPE), .fallback = "-1"},
    {OPTION(mr_normalization_options, mean, OPTION_BROADCAST), .fallback = "null"},
    {OPTION(mr_normalization_options, variance, OPTION_BROADCAST), .fallback = "null",
     .range = RANGE_NOT_NEGATIVE},
    {OPTION(mr_normalization_options, invert, OPTION_FLAG)},
    {0},
};

/* Nested lists of the numbers from `*next` on. A lone number fills every place. */
static json_t *nested(mr_numbers numbers, mr_shape shape, size_t *next)
{
    if (!shape.rank)
        return json_real(numbers.values[(*next)++ % numbers.count]);
    json_t *list = json_array();
    for (int64_t i = 0; list && i < shape.dims[0]; i++)
        list = json_appended(list, nested(numbers, shape_without_first(shape), next));
    return list;
}

static mr_shape sizes_of_axes(mr_shape whole, mr_shape axes)
{
    mr_shape sizes = {0};
    for (int axis = 0; axis < whole.rank; axis++) {
        bool is_chosen = false;
        for (int i = 0; i < axes.rank; i++)
            is_chosen |= axes.dims[i] == axis || axes.dims[i] == axis - whole.rank;
        if (is_chosen)
            sizes.dims[sizes.rank++] = whole.dims[axis];
    }
    return sizes;
}

/* Keras takes configured statistics only in the shape of their axes. */
static json_t *export_normalization(json_t *config, keras_export *file)
{
    const mr_normalization_options *norm = file->layer->options;
    if (norm->mean.count <= 1 && norm->variance.count <= 1)
        return config;
    mr_shape shape = sizes_of_axes(file->inputs[0], norm->axis);
    config = json_with(config, "mean", nested(norm->mean, shape, &(size_t){0}));
    return json_with(config, "variance", nested(norm->variance, shape, &(size_t){0}));
}

const layer_type normalization_type = {"Normalization",
                                       normalization_table,
                                       sizeof(mr_normalization_options),
                                       .keeps_mask = true,
                                       .normalizes = true,
                                       .keras = {.export_config = export_normalization, .may_end_mask = true},
                                       .call = call_normalization};

LAYER_CONSTRUCTOR(normalization)

/* A file may have a scale and an offset for each channel, as EfficientNet's does. */
typedef struct stored_rescaling {
    size_t struct_size;
    mr_context *context;
    mr_numbers scale, offset;
    const char *name;
} stored_rescaling;

static mr_tensor *call_rescaling(mr_builder *builder, const void *options, mr_tensor *x)
{
    const stored_rescaling *rescaling = options;
    end_mask_by_convention(builder);
    mr_shape channels = MR_SHAPE(tensor_dim(x, -1));
    mr_tensor *scale = constant_of(x, "scale", rescaling->scale, channels);
    mr_tensor *offset = constant_of(x, "offset", rescaling->offset, channels);
    return mr_op_add(mr_op_multiply(x, scale), offset);
}

static const option rescaling_table[] = {
    {LAYER_NAME_OPTION(stored_rescaling)},
    {OPTION(stored_rescaling, scale, OPTION_BROADCAST)},
    {OPTION(stored_rescaling, offset, OPTION_BROADCAST), .fallback = "0"},
    {0},
};

const layer_type rescaling_type = {"Rescaling",
                                   rescaling_table,
                                   sizeof(stored_rescaling),
                                   .keeps_mask = true,
                                   .keras = {.casts_in_keras2 = true, .may_end_mask = true},
                                   .call = call_rescaling};

mr_layer *mr_rescaling_ex(const mr_rescaling_options *given)
{
    mr_rescaling_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    stored_rescaling stored = {sizeof stored,
                               options.context,
                               {options.scale != 0, &options.scale},
                               {1, &options.offset},
                               options.name};
    return layer_new(&rescaling_type, &stored, sizeof stored);
}
