/* What the layers of transformers share. */
#include "core/layers/transformer/transformer.h"

#include "core/model/adapters.h"

bool expect_sequences(const mr_builder *builder, const mr_tensor *x)
{
    return x->shape.rank == 3 ||
           builder_fail(builder, "expected sequences of steps x features, but each input is %s",
                        shape_text(shape_without_first(x->shape)).text);
}

mr_tensor *ids_equal(mr_tensor *ids, double id)
{
    mr_dtype outer = graph_switch_precision(ids->graph, MR_FLOAT32); /* 16 bits cannot tell ids apart */
    mr_tensor *are_equal = mr_op_equal(ids, mr_op_scalar(ids, id));
    graph_switch_precision(ids->graph, outer);
    return are_equal;
}

mr_tensor *project_named(mr_builder *builder, const char *name, mr_tensor *x, int64_t units, bool has_bias)
{
    arena *memory = &builder->pass->graph->memory;
    mr_shape shape = MR_SHAPE(tensor_dim(x, -1), units);
    x = builder_project(builder, x, mr_variable(builder, arena_format(memory, "%s/kernel", name), shape));
    if (!has_bias)
        return x;
    return mr_op_add(x,
                     mr_variable(builder, arena_format(memory, "%s/bias", name), MR_SHAPE(units), "zeros"));
}
