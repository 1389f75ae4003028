/* Tracing indices back to the batch, where the host can check them and name the example at fault. */
#include "core/graph/table.h"

/* Whether x holds each value of its first input, and no other. */
static bool only_rearranges(const mr_tensor *x)
{
    if (x->op == OP_SLICE)
        return tensor_size(x) == tensor_size(x->inputs[0]);
    return tensor_is_kind(x, KIND_VIEW) || tensor_is_copy(x);
}

/* The same view of what was cast; NULL if x is no view of a cast. */
static mr_tensor *before_cast(mr_tensor *x)
{
    if (x->cast_of || !tensor_is_kind(x, KIND_VIEW))
        return x->cast_of;
    mr_tensor *source = before_cast(x->inputs[0]);
    return source && x->op != OP_IDENTITY ? tensor_replay(x->graph, x, &source) : source;
}

static bool expect(mr_tensor *x, index_check check)
{
    while (!x->cast_of && only_rearranges(x))
        x = x->inputs[0];
    mr_tensor *uncast = before_cast(x);
    if (uncast)
        return expect(uncast, (index_check){.limit = check.limit, .drops_fractions = true});
    if (x->op == OP_ARGUMENT)
        return x->sequence && expect(x->sequence, check);
    check.values = x;
    if (!tensor_is_kind(x, KIND_COPIES))
        return x->base->op == OP_VARIABLE && LIST_PUSH(&x->graph->memory, &x->graph->index_checks, check);
    bool are_checked = true;
    for (size_t i = 0; i < x->input_count; i++)
        are_checked &= expect(x->inputs[i], check);
    return are_checked;
}

bool tensor_expect_indices(mr_tensor *x, int64_t count)
{
    return x && expect(x, (index_check){.limit = count});
}

static bool expect_unrounded(mr_tensor *x, bool is_cast, bool *is_visited)
{
    mr_dtype dtype = mr_tensor_dtype(x);
    if (is_visited[x->id] || dtype == MR_BOOL || tensor_is_kind(x, KIND_KERNEL))
        return true;
    is_visited[x->id] = true;
    if (x->base->op == OP_VARIABLE)
        return dtype == MR_INT32 ||
               LIST_PUSH(&x->graph->memory, &x->graph->index_checks, (index_check){x, 0, is_cast});
    is_cast |= x->is_cast && dtype == MR_INT32;
    if (x->op == OP_ARGUMENT && x->sequence)
        return expect_unrounded(x->sequence, is_cast, is_visited);
    for (size_t i = 0; i < x->input_count; i++)
        if (!expect_unrounded(x->inputs[i], is_cast, is_visited))
            return false;
    return true;
}

bool tensor_expect_no_rounding(mr_tensor *indices)
{
    if (!indices)
        return false;
    bool *is_visited =
        memory_allocate(indices->graph->memory.error, indices->graph->tensors.count, sizeof *is_visited);
    bool noted = is_visited && expect_unrounded(indices, false, is_visited);
    memory_free(is_visited);
    return noted;
}
