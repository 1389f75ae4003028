/* Mixed precision: chooses which tensors are stored narrow, and converts where a kernel needs another type.
 *
 * Under a narrow precision, products and windows take operands that are rounded to it, and round their result
 * unless that is a weight's gradient. What plain arithmetic makes of such a result is an activation too, and
 * is narrow if it has to be stored. All else stays float32: weights, sums, statistics and indices.
 *
 * Every reader of a narrow tensor sees the rounded value, so a maximum still equals one of its terms. */
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewrite.h"

/* What is known of a tensor that the graph had at the start. */
typedef struct versions {
    mr_tensor *result; /* what its readers get, if that is not itself */
    mr_tensor *cast;   /* its latest rounded copy */
} versions;

typedef struct converter {
    graph *graph;
    arena *scratch;
    versions *versions; /* by id */
    size_t count;
    tensor_order order;
} converter;

static bool is_expression(const mr_tensor *x)
{
    return x->op == OP_MAP || x->op == OP_REDUCE || x->op == OP_PAD || x->op == OP_CONCATENATE;
}

static bool is_activation(const mr_tensor *x)
{
    return x->base->may_narrow || (dtype_is_narrow(x->base->dtype) && x->base->op != OP_VARIABLE);
}

/* Not so for what may be an index, or may leave the range of float16. */
static bool follows_activation(const mr_tensor *x)
{
    static const bool is_apart[SCALAR_COUNT] = {
        [SCALAR_FLOOR] = true, [SCALAR_EXP] = true,        [SCALAR_POWER] = true,
        [SCALAR_LESS] = true,  [SCALAR_LESS_EQUAL] = true, [SCALAR_EQUAL] = true,
    };
    if (x->op == OP_REDUCE || (x->op == OP_MAP && is_apart[x->scalar]))
        return false;
    for (size_t i = x->op == OP_MAP && x->scalar == SCALAR_WHERE; i < x->input_count; i++)
        if (is_activation(x->inputs[i]))
            return true;
    return false;
}

static bool rounds_operands(const mr_tensor *x)
{
    static const bool rounds[OP_COUNT] = {
        [OP_MATMUL] = true,
        [OP_UNFOLD] = true,
        [OP_FOLD] = true,
        [OP_CONVOLUTION] = true,
        [OP_CONVOLUTION_INPUT_GRADIENT] = true,
        [OP_CONVOLUTION_KERNEL_GRADIENT] = true,
        [OP_MAX_POOL] = true,
        [OP_MAX_POOL_GRADIENT] = true,
    };
    return dtype_is_narrow(x->precision) &&
           (rounds[x->op] || (x->op == OP_MOMENTS && is_activation(x->inputs[0])));
}

/* A product whose left matrix is transposed sums over the batch. */
static bool rounds_result(const mr_tensor *x)
{
    bool sums_batch = x->op == OP_MATMUL ? x->shape.dims[0] == 1 && x->inputs[0]->strides[2] != 1
                                         : x->op == OP_CONVOLUTION_KERNEL_GRADIENT || x->op == OP_MOMENTS;
    return rounds_operands(x) && !sums_batch && !x->destination;
}

/* A copy of x that is rounded to one type, and stored in that or in float32. */
static mr_tensor *add_copy(converter *self, mr_tensor *x, mr_dtype rounding, mr_dtype storage)
{
    mr_tensor *copy = dtype_is_narrow(rounding) ? mr_op_cast(x, rounding) : op_copy(x);
    if (!copy || !LIST_PUSH(self->scratch, &self->order, copy))
        return NULL;
    copy->dtype = storage;
    return copy;
}

/* All the readers of a weight share one copy. Each reader of an activation has its own, which is not kept. */
static mr_tensor *converted(converter *self, mr_tensor *x, mr_dtype rounding, mr_dtype storage)
{
    mr_tensor *base = x->base;
    if (base->may_narrow && base->precision == rounding)
        base->dtype = rounding;
    bool is_rounded = base->dtype == rounding || !dtype_is_narrow(rounding);
    if (is_rounded && base->dtype == storage && (dtype_is_narrow(storage) || !base->may_narrow))
        return x;
    if (is_rounded)
        rounding = MR_FLOAT32;
    if (tensor_size(x) < tensor_size(base))
        return add_copy(self, x, rounding, storage);
    if (is_rounded || base->id >= self->count)
        return tensor_rebased(x, add_copy(self, base, rounding, storage));
    mr_tensor **cast = &self->versions[base->id].cast;
    if (!*cast || (*cast)->dtype != storage || (*cast)->scalar != scalar_rounding(rounding))
        *cast = add_copy(self, base, rounding, storage);
    return tensor_rebased(x, *cast);
}

static bool convert_kernel(converter *self, mr_tensor *x)
{
    mr_dtype rounding = rounds_operands(x) ? x->precision : MR_FLOAT32;
    bool is_rounded = rounds_result(x);
    mr_tensor question = {self->graph, .op = OP_NARROW, .input_count = 1, .inputs = &x};
    mr_dtype storage = dtype_is_narrow(rounding) && tensor_is_claimed(&question) ? rounding : MR_FLOAT32;
    for (size_t i = 0; i < x->input_count; i++) {
        mr_tensor *input = converted(self, x->inputs[i], rounding, storage);
        if (!input)
            return false;
        x->inputs[i] = input;
    }
    if (!LIST_PUSH(self->scratch, &self->order, x))
        return false;
    if (!is_rounded)
        return true;
    self->versions[x->id].result = add_copy(self, x, rounding, rounding);
    return self->versions[x->id].result;
}

static bool convert(converter *self, mr_tensor *x)
{
    if (x->base != x || !x->input_count)
        return LIST_PUSH(self->scratch, &self->order, x);
    self->graph->origin = x->origin;
    for (size_t i = 0; i < x->input_count; i++) {
        mr_tensor *result = self->versions[x->inputs[i]->base->id].result;
        mr_tensor *input = result ? tensor_rebased(x->inputs[i], result) : x->inputs[i];
        if (!input)
            return false;
        x->inputs[i] = input;
    }
    if (!is_expression(x))
        return convert_kernel(self, x);
    x->may_narrow =
        dtype_is_narrow(x->precision) && x->dtype == MR_FLOAT32 && !x->destination && follows_activation(x);
    return LIST_PUSH(self->scratch, &self->order, x);
}

bool convert_operands(graph *g, arena *scratch)
{
    converter self = {g, scratch, arena_allocate(scratch, g->tensors.count, sizeof(versions)),
                      .count = g->tensors.count};
    int origin = g->origin;
    bool done = self.versions;
    for (size_t id = 0; done && id < self.count; id++)
        done = convert(&self, g->tensors.items[id]);
    g->origin = origin;
    return done && graph_reorder(g, &self.order);
}

/* Twins must give the same values, so if one is stored, all are rounded. */
bool narrow_stored_tensors(const graph *g, const expression_list *all, arena *scratch)
{
    const expression **homes = arena_allocate(scratch, g->tensors.count, sizeof *homes);
    if (!homes)
        return false;
    for (size_t next = 0; next < all->count; next++)
        for (size_t i = 0; i < all->items[next]->count; i++) {
            const mr_tensor *x = all->items[next]->members[i];
            homes[x->id] = all->items[next];
            for (size_t j = 0; j < x->input_count; j++) {
                mr_tensor *input = x->inputs[j]->base;
                if (input->may_narrow && homes[input->id] != homes[x->id])
                    (input->twin_of ? input->twin_of : input)->dtype = input->precision;
            }
        }
    for (size_t id = 0; id < g->tensors.count; id++) {
        mr_tensor *x = g->tensors.items[id];
        x->dtype = x->twin_of ? x->twin_of->dtype : x->dtype;
    }
    return true;
}
