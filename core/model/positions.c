/* Where in its text each step of a sequence lies, and what it sees of the earlier ones. */
#include "core/model/positions.h"

mr_tensor *builder_positions(const mr_builder *builder, int64_t count)
{
    continuation *continued = builder->pass->continued;
    if (!continued)
        return op_iota(builder->pass->random_key, count);
    if (count != tensor_size(continued->positions))
        return builder_fail(builder, "it cannot generate text, since its steps are not the tokens");
    continued->has_given_positions = true;
    return op_as_float(continued->positions);
}

/* Stores the steps' keys or values in the next cache, and returns all that it holds. */
static mr_tensor *remember(continuation *continued, mr_tensor *x)
{
    graph *g = x->graph;
    int64_t width = tensor_dim(x, 2) * tensor_dim(x, 3);
    mr_tensor *cache = graph_variable(g, continued->first_space + (space)continued->widths.count, 0,
                                      MR_SHAPE(continued->capacity, width));
    if (!LIST_PUSH(&g->memory, &continued->widths, width))
        return NULL;
    cache =
        op_assign_rows(cache, (indexed_rows){continued->rows, mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, width))});
    return mr_op_reshape(cache, MR_SHAPE(1, continued->capacity, tensor_dim(x, 2), tensor_dim(x, 3)));
}

static mr_tensor *allowed_rows(continuation *continued)
{
    mr_tensor *positions = continued->positions;
    if (!continued->allowed)
        continued->allowed = mr_op_less_equal(op_iota(positions, continued->capacity),
                                              mr_op_expand_dims(op_as_float(positions), 1));
    return continued->allowed;
}

/* The heads of a group are the rows of two products, which read the caches once, and where they lie. */
static mr_tensor *attend_from_one_step(attention_request request)
{
    const int swap[] = {0, 2, 1, 3};
    mr_shape shape = request.queries->shape;
    mr_shape grouped = MR_SHAPE(1, tensor_dim(request.keys, 2), MR_UNKNOWN, shape.dims[3]);
    request.queries = op_transpose(mr_op_reshape(request.queries, grouped), swap);
    mr_tensor *weights;
    mr_tensor *result = op_transpose(op_attention(&request, &weights), swap);
    shape.dims[3] = tensor_dim(request.values, 3);
    return mr_op_reshape(result, shape);
}

static bool may_continue(const attention_request *request, int64_t steps)
{
    const mr_tensor *operands[] = {request->queries, request->keys, request->values};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (mr_tensor_shape(operands[i]).rank != 4 || tensor_dim(operands[i], 0) != 1 ||
            tensor_dim(operands[i], 1) != steps)
            return false;
    return request->causal && !request->query_mask && !request->key_mask && !request->mask && !request->bias;
}

mr_tensor *builder_attend(const mr_builder *builder, const attention_request *request)
{
    continuation *continued = builder->pass->continued;
    if (!continued)
        return op_attention(request, NULL);
    int64_t steps = tensor_size(continued->positions);
    if (!may_continue(request, steps))
        return builder_fail(builder, "to generate text, attention must be causal, over the tokens, and "
                                     "without masks or a bias");
    attention_request cached = *request;
    cached.keys = remember(continued, request->keys);
    cached.values = remember(continued, request->values);
    cached.mask = allowed_rows(continued);
    cached.causal = CAUSAL_NONE;
    cached.empty = EMPTY_UNIFORM; /* which costs nothing, and each step sees itself */
    if (!cached.keys || !cached.values || !cached.mask)
        return NULL;
    return steps == 1 ? attend_from_one_step(cached) : op_attention(&cached, NULL);
}
