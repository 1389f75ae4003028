/* TimeDistributed: a layer applied to each step, as if the steps were more examples. */
#include "core/layers/parts.h"

static mr_tensor *steps_as_examples(mr_tensor *x)
{
    mr_shape shape = shape_without_first(mr_tensor_shape(x));
    shape.dims[0] = MR_UNKNOWN;
    return mr_op_reshape(x, shape);
}

static mr_tensor *with_steps_of(const mr_tensor *sequences, mr_tensor *x)
{
    mr_shape shape = mr_tensor_shape(x);
    if (shape.rank == MR_MAX_RANK)
        return tensor_fail(x, "the result would have over %d axes", MR_MAX_RANK);
    shape.dims[0] = tensor_dim(sequences, 1);
    return mr_op_reshape(x, shape_with_first(tensor_dim(sequences, 0), shape));
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    if (x->shape.rank < 3)
        return builder_fail(builder, "expected sequences, but each input is %s",
                            shape_text(shape_without_first(x->shape)).text);
    mr_tensor *mask = builder->inputs[0].mask;
    masked step = {.tensor = steps_as_examples(x)};
    step.mask = x->shape.rank > 3 ? steps_as_examples(mask) : NULL;
    masked_list outputs;
    if (!lowering_call(builder->pass, builder->layer->children.items[0], builder->training, &step, 1,
                       &outputs))
        return NULL;
    if (outputs.count > 1)
        return builder_fail(builder, "its layer must have one output");
    mr_tensor *y = with_steps_of(x, outputs.items[0].tensor);
    if (outputs.items[0].mask)
        builder->output_mask = with_steps_of(x, outputs.items[0].mask);
    else if (mr_tensor_shape(y).rank == 3) /* a step counts if any part of it does */
        builder->output_mask =
            mr_op_reshape(op_max_axes(mask, ~3U), MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1)));
    return y;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_time_distributed_options)},
    {0},
};

const layer_type time_distributed_type = {"TimeDistributed", table, sizeof(mr_time_distributed_options),
                                          .wraps = MR_NAMES("layer"), .call = call};

mr_layer *mr_time_distributed_ex(const mr_time_distributed_options *options)
{
    mr_layer *wrapper = layer_new(&time_distributed_type, options, sizeof *options);
    return wrapper ? layer_wrap(wrapper, ((const mr_time_distributed_options *)wrapper->options)->layer)
                   : NULL;
}
