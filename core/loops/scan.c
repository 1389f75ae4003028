/* Building a scan. The step is built in the graph like anything else, and at the end the part of it that
 * varies is copied into a body. The originals stay behind, where nothing needs them. */
#include "core/loops/scan.h"

#include "core/graph/table.h"
#include "core/loops/body.h"

#include <inttypes.h>

scan scan_begin(graph *g, int64_t steps, bool reverse)
{
    return (scan){g, g->tensors.count, steps, .reverse = reverse};
}

static mr_dtype carried_type(const mr_tensor *x)
{
    return mr_tensor_dtype(x) == MR_INT32 ? MR_INT32 : MR_FLOAT32;
}

static bool is_usable(const scan *self, const mr_tensor *x)
{
    return x && (x->graph == self->graph || FAIL(self->graph->memory.error, MR_INVALID_ARGUMENT,
                                                 "tensors of two different computations are mixed"));
}

static mr_tensor *add_argument(scan *self, scan_links *list, mr_tensor *outer, mr_shape shape, mr_dtype dtype)
{
    if (!is_usable(self, outer))
        return NULL;
    scan_link link = {.outer = op_contiguous(outer)};
    link.inner = link.next = graph_leaf(self->graph, OP_ARGUMENT, shape, dtype);
    return link.inner && LIST_PUSH(&self->graph->memory, list, link) ? link.inner : NULL;
}

mr_tensor *scan_input(scan *self, mr_tensor *sequence)
{
    if (!sequence)
        return NULL;
    if (tensor_dim(sequence, 0) != self->steps)
        return tensor_fail(sequence, "the sequences of a scan have %" PRId64 " and %" PRId64 " steps",
                           self->steps, tensor_dim(sequence, 0));
    mr_tensor *input = add_argument(self, &self->inputs, sequence, shape_without_first(sequence->shape),
                                    mr_tensor_dtype(sequence));
    if (input)
        input->sequence = sequence;
    return input;
}

mr_tensor *scan_state(scan *self, mr_tensor *initial)
{
    if (initial && initial->shape.rank == MR_MAX_RANK)
        return tensor_fail(initial, "a state of a scan may have at most %d axes", MR_MAX_RANK - 1);
    return initial ? add_argument(self, &self->states, initial, initial->shape, carried_type(initial)) : NULL;
}

static scan_link *link_of(const scan_links *list, const mr_tensor *inner)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].inner == inner)
            return &list->items[i];
    return NULL;
}

void scan_update(scan *self, mr_tensor *state, mr_tensor *next)
{
    if (!state || !is_usable(self, next))
        return;
    mr_tensor *alike = state->dtype == MR_INT32 ? op_exact_integers(next) : op_as_float(next);
    if (!shape_equal(state->shape, next->shape))
        tensor_fail(state, "a state of a scan starts as %s, but the step makes it %s",
                    shape_text(state->shape).text, shape_text(next->shape).text);
    else if (!alike)
        tensor_fail(state,
                    "a state of a scan starts as int32, but the step makes it float32; cast one of them");
    else
        link_of(&self->states, state)->next = alike;
}

/* Reshapings of one tensor share what is kept of it. */
static mr_tensor *before_reshaping(mr_tensor *x)
{
    while (x->op == OP_RESHAPE && tensor_is_contiguous(x->inputs[0]))
        x = x->inputs[0];
    return x;
}

void scan_keep(scan *self, mr_tensor *output)
{
    if (!is_usable(self, output))
        return;
    mr_tensor *kept = before_reshaping(output);
    if (output->shape.rank == MR_MAX_RANK || kept->shape.rank == MR_MAX_RANK)
        tensor_fail(output, "a scan's steps would give more than %d axes", MR_MAX_RANK);
    else if (!link_of(&self->inputs, kept) && !link_of(&self->outputs, kept))
        (void)LIST_PUSH(&self->graph->memory, &self->outputs, (scan_link){.inner = kept});
}

mr_tensor *scan_final(const scan *self, const mr_tensor *state)
{
    return state && !self->graph->memory.error->code ? link_of(&self->states, state)->outer : NULL;
}

mr_tensor *scan_stacked(const scan *self, mr_tensor *output)
{
    if (!output || self->graph->memory.error->code)
        return NULL;
    const mr_tensor *kept = before_reshaping(output);
    const scan_link *input = link_of(&self->inputs, kept);
    return mr_op_reshape((input ? input : link_of(&self->outputs, kept))->outer,
                         shape_with_first(self->steps, output->shape));
}

/* Making the body */

/* What is known of a tensor that was made since the scan began. */
typedef struct usage {
    bool varies, is_needed;
    mr_tensor *copy;
} usage;

typedef struct extractor {
    scan *scan;
    scan_body *body;
    size_t end; /* of the step's ids; the copies follow */
    usage *usages;
    scan_links arguments; /* the copy of each, and what the scan is to take for it */
} extractor;

static usage *usage_of(const extractor *self, const mr_tensor *x)
{
    return x->id >= self->scan->first && self->usages[x->id - self->scan->first].varies
               ? &self->usages[x->id - self->scan->first]
               : NULL;
}

static void mark_needed(const extractor *self, const mr_tensor *x)
{
    usage *known = usage_of(self, x);
    if (known)
        known->is_needed = true;
}

static void survey(const extractor *self)
{
    const scan *step = self->scan;
    mr_tensor *const *tensors = step->graph->tensors.items;
    for (size_t id = step->first; id < self->end; id++) {
        bool *varies = &self->usages[id - step->first].varies;
        *varies = link_of(&step->inputs, tensors[id]) || link_of(&step->states, tensors[id]);
        for (size_t i = 0; i < tensors[id]->input_count; i++)
            *varies |= usage_of(self, tensors[id]->inputs[i]) != NULL;
    }
    for (size_t i = 0; i < step->states.count; i++)
        mark_needed(self, step->states.items[i].next);
    for (size_t i = 0; i < step->outputs.count; i++)
        mark_needed(self, step->outputs.items[i].inner);
    for (size_t id = self->end; id-- > step->first;)
        for (size_t i = 0; self->usages[id - step->first].is_needed && i < tensors[id]->input_count; i++)
            mark_needed(self, tensors[id]->inputs[i]);
}

static mr_tensor *new_argument(extractor *self, const mr_tensor *like, mr_tensor *outer)
{
    graph *g = self->scan->graph;
    mr_tensor *argument = graph_leaf(g, OP_ARGUMENT, like->shape, mr_tensor_dtype(like));
    return argument && LIST_PUSH(&g->memory, &self->arguments, (scan_link){argument, .outer = outer})
               ? argument
               : NULL;
}

/* A scalar constant goes into the body, where it becomes part of an expression. */
static mr_tensor *copy_scalar(graph *g, const mr_tensor *x)
{
    return mr_op_broadcast_to(mr_op_reshape(tensor_replay(g, x->base, NULL), (mr_shape){0}), x->shape);
}

static mr_tensor *copy_of(extractor *self, mr_tensor *x)
{
    if (usage_of(self, x))
        return usage_of(self, x)->copy;
    if (x->base->op == OP_CONSTANT && tensor_size(x->base) == 1)
        return copy_scalar(x->graph, x);
    for (size_t i = self->body->state_count + self->body->sequence_count; i < self->arguments.count; i++)
        if (self->arguments.items[i].outer == x)
            return self->arguments.items[i].inner;
    return new_argument(self, x, x);
}

static bool copy_arguments(extractor *self, const scan_links *list, bool even_unread, size_t *count)
{
    for (size_t i = 0; i < list->count; i++) {
        usage *known = usage_of(self, list->items[i].inner);
        if (!known->is_needed && !even_unread)
            continue;
        known->copy = new_argument(self, list->items[i].inner, list->items[i].outer);
        if (!known->copy)
            return false;
        ++*count;
    }
    return true;
}

static bool copy_operation(extractor *self, const mr_tensor *x)
{
    graph *g = self->scan->graph;
    mr_tensor **inputs = arena_allocate(&g->memory, x->input_count, sizeof *inputs);
    for (size_t i = 0; inputs && i < x->input_count; i++)
        inputs[i] = copy_of(self, x->inputs[i]);
    mr_tensor *copy = inputs ? tensor_replay(g, x, inputs) : NULL;
    for (size_t i = 0; copy && i < x->output_count; i++)
        usage_of(self, tensor_operand(x, x->input_count + i))->copy = tensor_output(copy, i);
    return copy;
}

static bool add_result(const extractor *self, mr_tensor *result)
{
    return result && LIST_PUSH(&self->scan->graph->memory, &self->body->results, result);
}

static bool copy_step(extractor *self)
{
    const scan *step = self->scan;
    if (!copy_arguments(self, &step->states, true, &self->body->state_count) ||
        !copy_arguments(self, &step->inputs, false, &self->body->sequence_count))
        return false;
    for (size_t id = step->first; id < self->end; id++) {
        const usage *known = &self->usages[id - step->first];
        if (known->is_needed && !known->copy && !copy_operation(self, step->graph->tensors.items[id]))
            return false;
    }
    for (size_t i = 0; i < step->states.count; i++)
        if (!add_result(self, copy_of(self, step->states.items[i].next)))
            return false;
    for (size_t i = 0; i < step->outputs.count; i++)
        if (!add_result(self, copy_of(self, step->outputs.items[i].inner)))
            return false;
    return true;
}

/* Takes the copies out of the graph, and offers the gradient the states and whatever else it would save. */
static bool finish_body(const extractor *self)
{
    graph *g = self->scan->graph;
    scan_body *body = self->body;
    for (size_t id = self->end; id < g->tensors.count; id++) {
        mr_tensor *x = g->tensors.items[id];
        x->id = id - self->end;
        if (!LIST_PUSH(&g->memory, &body->tensors, x) ||
            ((x->id < body->state_count || scan_saves(x)) && !add_result(self, x)))
            return false;
    }
    g->tensors.count = self->end;
    for (size_t i = 0; i < self->arguments.count; i++)
        if (!LIST_PUSH(&g->memory, &body->arguments, self->arguments.items[i].inner))
            return false;
    return true;
}

static mr_shape output_shape(const scan_body *body, size_t index)
{
    mr_shape shape = body->results.items[index]->shape;
    return index < body->state_count ? shape : shape_with_first(body->steps, shape);
}

static mr_tensor *add_node(const extractor *self)
{
    graph *g = self->scan->graph;
    const scan_body *body = self->body;
    size_t count = self->arguments.count;
    mr_tensor **inputs = arena_allocate(&g->memory, count, sizeof *inputs);
    if (!inputs)
        return NULL;
    for (size_t i = 0; i < count; i++)
        inputs[i] = op_contiguous(self->arguments.items[i].outer);
    mr_tensor *node = tensor_new(OP_SCAN, output_shape(body, 0), inputs, count);
    if (!node)
        return NULL;
    node->scan.body = body;
    node->dtype = carried_type(body->results.items[0]);
    for (size_t i = 1; i < body->results.count; i++)
        if (!tensor_add_output(node, output_shape(body, i), carried_type(body->results.items[i])))
            return NULL;
    return node;
}

bool scan_end(scan *self)
{
    graph *g = self->graph;
    if (!self->states.count && !self->outputs.count)
        return !g->memory.error->code;
    if (!self->states.count) /* so that the operation has an input, whatever the step reads */
        scan_state(self, graph_scalar(g, 0));
    extractor made = {self, arena_allocate(&g->memory, 1, sizeof(scan_body)), g->tensors.count,
                      .usages = arena_allocate(&g->memory, g->tensors.count - self->first, sizeof(usage))};
    if (g->memory.error->code)
        return false;
    *made.body = (scan_body){self->steps, .reverse = self->reverse};
    survey(&made);
    mr_tensor *node = copy_step(&made) && finish_body(&made) ? add_node(&made) : NULL;
    for (size_t i = 0; node && i < self->states.count; i++)
        self->states.items[i].outer = tensor_output(node, i);
    for (size_t i = 0; node && i < self->outputs.count; i++)
        self->outputs.items[i].outer = tensor_output(node, self->states.count + i);
    return node;
}
