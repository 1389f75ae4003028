/* RepeatVector: a sequence whose steps are all one vector. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    if (x->shape.rank != 2)
        return builder_fail(builder, "expected vectors, but each input is %s",
                            shape_text(shape_without_first(x->shape)).text);
    return op_repeat(mr_op_expand_dims(x, 1), 1, ((const mr_repeat_vector_options *)options)->n);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_repeat_vector_options)},
    {OPTION(mr_repeat_vector_options, n, OPTION_INT), .range = RANGE_POSITIVE},
    {0},
};

const layer_type repeat_vector_type = {"RepeatVector", table, sizeof(mr_repeat_vector_options), .call = call};

LAYER_CONSTRUCTOR(repeat_vector)
