/* TimeDistributed: a layer applied to each step, as if the steps were more examples. */
#include "core/base/text/text.h"
#include "core/layers/parts.h"
#include "core/layers/recurrent/wrappers.h"
#include "core/model/model.h"

typedef struct stored_options {
    mr_time_distributed_options given;
    /* Keras 3 runs the inner layer's code once for each step, without the penalty and the mask of a call. */
    bool steps_apart;
} stored_options;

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

/* `steps` is how many of them x holds. */
static masked apply(mr_builder *builder, masked x, int64_t steps)
{
    lowering *pass = builder->pass;
    mr_layer *inner = builder->layer->children.items[0];
    size_t first_loss = pass->losses.count;
    masked_list outputs;
    if (!lowering_call(pass, inner, builder->training, &x, 1, &outputs))
        return (masked){0};
    if (outputs.count > 1)
        return (masked){.tensor = builder_fail(builder, "its layer must have one output")};
    if (!layer_takes_steps_apart(builder->layer))
        return outputs.items[0];
    pass->losses.count -= layer_penalizes_activity(inner);
    for (size_t i = first_loss; i < pass->losses.count; i++)
        pass->losses.items[i] = mr_op_affine(pass->losses.items[i], (double)steps, 0);
    return (masked){.tensor = outputs.items[0].tensor};
}

static mr_tensor *apply_in_turn(mr_builder *builder, masked x)
{
    int64_t steps = tensor_dim(x.tensor, 1);
    mr_tensor **results = arena_allocate(&x.tensor->graph->memory, (size_t)steps, sizeof *results);
    for (int64_t i = 0; results && i < steps; i++) {
        masked step = {op_select(x.tensor, 1, i), op_select(x.mask, 1, i)};
        if (!(results[i] = mr_op_expand_dims(apply(builder, step, 1).tensor, 1)))
            return NULL;
    }
    return results ? mr_op_concatenate(results, (size_t)steps, 1) : NULL;
}

/* Keras 2 runs a model again to learn its mask, which repeats its penalties and moves its statistics. */
static bool runs_twice(const mr_layer *layer)
{
    const mr_layer *inner = layer->children.items[0];
    return layer->conventions->reruns_distributed_model && inner->nested &&
           (layer_holds(inner, layer_penalizes_activity) || layer_holds(inner, layer_takes_statistics));
}

/* Where y has other positions than the input, a step counts if any part of it does. */
static mr_tensor *mask_for(const mr_tensor *y, mr_tensor *mask)
{
    if (!y || !mask || y->shape.rank < 3)
        return NULL;
    mr_shape positions = y->shape;
    positions.rank--;
    if (shape_equal(positions, mask->shape))
        return mask;
    mr_shape steps = positions;
    for (int axis = 2; axis < steps.rank; axis++)
        steps.dims[axis] = 1;
    return mr_op_broadcast_to(mr_op_reshape(op_max_axes(mask, ~3U), steps), positions);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    if (x->shape.rank < 3)
        return builder_fail(builder, "expected sequences, but each input is %s",
                            shape_text(shape_without_first(x->shape)).text);
    mr_tensor *mask = builder->inputs[0].mask;
    masked y = {0};
    /* Only a batch's statistics tell the steps taken together from the steps taken in turn. */
    if (((const stored_options *)options)->steps_apart && builder->training && !builder->pass->is_probe &&
        layer_holds(builder->layer, layer_takes_statistics)) {
        y.tensor = apply_in_turn(builder, builder->inputs[0]);
    } else {
        masked steps = {steps_as_examples(x), steps_as_examples(mask)};
        y = apply(builder, steps, tensor_dim(x, 1));
        if (runs_twice(builder->layer))
            apply(builder, steps, tensor_dim(x, 1));
        y = (masked){with_steps_of(x, y.tensor), with_steps_of(x, y.mask)};
    }
    builder->output_mask = y.mask ? y.mask : mask_for(y.tensor, mask);
    return y.tensor;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_time_distributed_options)},
    {OPTION(stored_options, steps_apart, OPTION_FLAG), .generation = BY_IMPORTER},
    {0},
};

const layer_type time_distributed_type = {"TimeDistributed",
                                          table,
                                          sizeof(stored_options),
                                          .wraps = MR_NAMES("layer"),
                                          .applies_to_steps = true,
                                          .keras.parameters = MR_NAMES("inputs", "training", "mask"),
                                          .call = call};

static bool minds_steps(const mr_layer *layer)
{
    return layer_makes_mask(layer) || layer_penalizes_activity(layer) || layer->type == &custom_layer_type ||
           layer->type->takes_statistics;
}

void layer_take_steps_apart(mr_layer *layer)
{
    if (layer->type == &time_distributed_type)
        ((stored_options *)layer->options)->steps_apart = layer_holds(layer->children.items[0], minds_steps);
}

bool layer_takes_steps_apart(const mr_layer *layer)
{
    return layer->type == &time_distributed_type && ((const stored_options *)layer->options)->steps_apart;
}

mr_layer *mr_time_distributed_ex(const mr_time_distributed_options *options)
{
    mr_layer *wrapper = layer_new(&time_distributed_type, options, sizeof *options);
    return wrapper ? layer_wrap(wrapper, ((const mr_time_distributed_options *)wrapper->options)->layer)
                   : NULL;
}
