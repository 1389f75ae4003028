/* Softmax along any axis. */
#include "core/base/text/json.h"
#include "core/layers/parts.h"

static mr_tensor *softmax_along(mr_tensor *x, int axis)
{
    return along_axis_or_all(mr_op_softmax, x, axis);
}

/* `allowed` broadcasts to the shape of x. */
static mr_tensor *softmax_of_allowed(const mr_builder *builder, mr_tensor *x, mr_tensor *allowed, int axis)
{
    allowed = mr_op_broadcast_to(allowed, x->shape);
    if (builder->layer->conventions->adds_mask_to_scores && builder->input_count > 1)
        return softmax_along(mr_op_add(x, mr_op_affine(mr_op_affine(allowed, -1, 1), -1e9, 0)), axis);
    allowed = mr_op_less(mr_op_scalar(x, 0.5), allowed);
    x = softmax_along(mr_op_where(allowed, x, mr_op_scalar(x, -1e9)), axis);
    return mr_op_where(allowed, x, mr_op_scalar(x, 0));
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    int axis = ((const mr_softmax_options *)options)->axis;
    if (builder->input_count > 2)
        return builder_fail(builder, "it takes one input, and perhaps a mask, but was given %zu",
                            builder->input_count);
    if (builder->input_count == 2) {
        mr_tensor *given = builder->inputs[1].tensor;
        bool marks_positions = given->shape.rank == x->shape.rank && tensor_dim(given, -1) == 1;
        builder->output_mask = marks_positions ? mr_op_cast(op_select(given, -1, 0), MR_BOOL) : NULL;
        return softmax_of_allowed(builder, x, given, axis);
    }
    mr_tensor *mask = builder->inputs[0].mask;
    if (!mask || axis == -1 || axis == x->shape.rank - 1)
        return softmax_along(x, axis);
    return softmax_of_allowed(builder, x, mr_op_expand_dims(mask, -1), axis);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_softmax_options)},
    {OPTION(mr_softmax_options, axis, OPTION_INT), .fallback = "-1"},
    {0},
};

/* An axis of null stands for all of them in Keras 3, and for the last in Keras 2. */
static json_t *import_config(json_t *config, option_generation generation)
{
    if (!json_is_null(json_object_get(config, "axis")))
        return config;
    return json_with(config, "axis", json_integer(generation == ONLY_KERAS3 ? MR_ALL_AXES : -1));
}

static json_t *export_config(json_t *config, keras_export *file)
{
    if (((const mr_softmax_options *)file->layer->options)->axis != MR_ALL_AXES)
        return config;
    if (file->generation == ONLY_KERAS2)
        file->refusal = "Keras 2 has no softmax over all the axes";
    return json_with(config, "axis", json_null());
}

const layer_type softmax_type = {"Softmax",
                                 table,
                                 sizeof(mr_softmax_options),
                                 .many_inputs = true,
                                 .keeps_mask = true,
                                 .keras = {.import_config = import_config,
                                           .export_config = export_config,
                                           .parameters = MR_NAMES("inputs", "mask", "training"),
                                           .takes_mask_as_input = true,
                                           .reads_mask = true},
                                 .call = call};

LAYER_CONSTRUCTOR(softmax)
