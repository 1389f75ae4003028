/* Mixed precision: chooses which tensors are stored narrow, and converts where a kernel needs another type.
 *
 * Under a narrow precision, products and windows take operands that are rounded to it, and round their result
 * unless that is a weight's gradient. What plain arithmetic makes of such a result is an activation too, and
 * is narrow if it has to be stored. All else stays float32: weights, sums and statistics.
 *
 * Every reader of a narrow tensor sees the rounded value, so a maximum still equals one of its terms. */
#include "core/compile/passes.h"
#include "core/compile/rewrite.h"
#include "core/graph/scalars.h"
#include "core/graph/table.h"

/* What is known of a tensor that the graph had at the start. */
typedef struct versions {
    mr_tensor *result;  /* what its readers get, if that is not itself */
    mr_tensor *cast;    /* its latest rounded copy */
    mr_tensor *read_as; /* the view of all of it that its first reader takes, if that is an expression */
    bool is_rounded;    /* it is a kernel's output, and its readers are to get it narrow */
} versions;

typedef struct converter {
    graph *graph;
    arena *scratch;
    versions *versions; /* by id */
    const bool *needed;
    size_t count;
    tensor_order order;
} converter;

static bool is_activation(const mr_tensor *x)
{
    return x->base->may_narrow || (dtype_is_narrow(x->base->dtype) && x->base->op != OP_VARIABLE);
}

static bool follows_activation(const mr_tensor *x)
{
    if (x->op == OP_REDUCE || (x->op == OP_MAP && scalar_row_of(x->scalar)->stays_float32))
        return false;
    for (size_t i = x->op == OP_MAP && x->scalar == SCALAR_WHERE; i < x->input_count; i++)
        if (is_activation(x->inputs[i]))
            return true;
    return false;
}

static bool rounds_operands(const mr_tensor *x)
{
    precision_rule rule = row_of(x)->precision;
    return dtype_is_narrow(x->precision) &&
           (rule == ROUNDS_OPERANDS || (rule == ROUNDS_ACTIVATIONS && is_activation(x->inputs[0])));
}

static bool sums_batch(const mr_tensor *kernel, size_t output)
{
    batch_rule *batch_axis = row_of(kernel)->batch_axis;
    return batch_axis(kernel, 0) != NO_BATCH_AXIS &&
           batch_axis(kernel, kernel->input_count + output) == NO_BATCH_AXIS;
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

static mr_dtype input_storage(const graph *g, const mr_tensor *kernel, mr_dtype rounding)
{
    if (row_of(kernel)->precision == KEEPS_OUTPUT_TYPE)
        return rounding;
    bool takes_narrow = dtype_is_narrow(rounding) && g->abilities && g->abilities->takes_narrow &&
                        g->abilities->takes_narrow(g->abilities, kernel);
    return takes_narrow ? rounding : MR_FLOAT32;
}

static bool is_exact(const mr_tensor *kernel, size_t index)
{
    unsigned exact = row_of(kernel)->exact_operands;
    return exact && exact >> index & 1;
}

/* Widening is exact, so a kernel that does it as it reads spares a copy and changes no bit. */
static bool is_widened_by_kernel(const mr_tensor *kernel, size_t index, mr_dtype rounding, mr_dtype storage)
{
    const abilities *device = kernel->graph->abilities;
    const mr_tensor *base = kernel->inputs[index]->base;
    return device && device->widens_weights && kernel->op == OP_MATMUL && index == 1 &&
           base->op == OP_VARIABLE && dtype_is_narrow(base->dtype) && storage == MR_FLOAT32 &&
           (rounding == MR_FLOAT32 || rounding == base->dtype);
}

static void round_outputs(converter *self, mr_tensor *x, bool in_kernel)
{
    for (size_t i = 0; i < x->output_count; i++) {
        mr_tensor *output = tensor_output(x, i);
        if (sums_batch(x, i) || is_exact(x, x->input_count + i) || output->destination)
            continue;
        if (in_kernel)
            output->dtype = x->precision;
        else
            self->versions[output->id].is_rounded = true;
    }
}

static bool convert_kernel(converter *self, mr_tensor *x)
{
    bool rounds = rounds_operands(x);
    mr_dtype rounding = row_of(x)->precision == KEEPS_OUTPUT_TYPE ? x->dtype
                        : rounds                                  ? x->precision
                                                                  : MR_FLOAT32;
    mr_dtype storage = input_storage(self->graph, x, rounding);
    const abilities *device = self->graph->abilities;
    if (rounds)
        round_outputs(self, x, dtype_is_narrow(storage) && device->gives_narrow(device, x));
    for (size_t i = 0; i < x->input_count; i++) {
        mr_tensor *input = x->inputs[i];
        if (mr_tensor_dtype(input) != MR_INT32 && !is_exact(x, i) &&
            !is_widened_by_kernel(x, i, rounding, storage))
            input = converted(self, input, rounding, storage);
        if (!input)
            return false;
        x->inputs[i] = input;
    }
    return true;
}

static bool convert_inputs(converter *self, mr_tensor *x)
{
    for (size_t i = 0; i < x->input_count; i++) {
        mr_tensor *result = self->versions[x->inputs[i]->base->id].result;
        mr_tensor *input = result ? tensor_rebased(x->inputs[i], result) : x->inputs[i];
        if (!input)
            return false;
        x->inputs[i] = input;
    }
    if (row_of(x)->precision != FOLLOWS_INPUTS)
        return convert_kernel(self, x);
    x->may_narrow =
        dtype_is_narrow(x->precision) && x->dtype == MR_FLOAT32 && !x->destination && follows_activation(x);
    return true;
}

static bool convert(converter *self, mr_tensor *x)
{
    self->graph->origin = x->origin;
    if ((self->needed[x->id] && x->op != OP_OUTPUT && !convert_inputs(self, x)) ||
        !LIST_PUSH(self->scratch, &self->order, x))
        return false;
    versions *known = &self->versions[x->id];
    if (known->is_rounded)
        known->result = add_copy(self, known->read_as ? known->read_as : x, x->precision, x->precision);
    return known->result || !known->is_rounded;
}

/* A result is rounded in its reader's shape, so that the two can be fused. */
static void note_first_readers(converter *self)
{
    for (size_t id = self->count; id-- > 0;) {
        const mr_tensor *x = self->graph->tensors.items[id];
        for (size_t i = 0; self->needed[id] && x->op != OP_OUTPUT && i < x->input_count; i++) {
            mr_tensor *view = x->inputs[i];
            self->versions[view->base->id].read_as =
                is_whole_base(view) && tensor_is_kind(x, KIND_EXPRESSION) ? view : NULL;
        }
    }
}

bool convert_operands(graph *g, arena *scratch)
{
    converter self = {g, scratch, arena_allocate(scratch, g->tensors.count, sizeof(versions)),
                      graph_find_needed(g, scratch), .count = g->tensors.count};
    int origin = g->origin;
    bool done = self.versions && self.needed;
    if (done)
        note_first_readers(&self);
    for (size_t id = 0; done && id < self.count; id++)
        done = convert(&self, g->tensors.items[id]);
    g->origin = origin;
    return done && graph_reorder(g, 0, &self.order);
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
