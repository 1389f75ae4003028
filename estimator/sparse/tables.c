/* Which weights are sparse tables, and their gradients as rows. */
#include "estimator/sparse/tables.h"

#include "core/base/integers.h"
#include "core/program/program.h"

#define USED_WHOLE "it is used other than by looking up its rows, as in a tied output layer"

enum {
    LEAST_SPREAD = 1 << 22 /* values */
};

typedef LIST(indexed_rows) term_list;

/* Why an update has to touch all of a table; NULL if it need not. */
static const char *obstacle(const weight *w, const optimizer_info *optimizer)
{
    if (w->is_used_whole)
        return USED_WHOLE;
    if (w->regularizer.l1 != 0 || w->regularizer.l2 != 0)
        return "its regularizer gives every row a gradient";
    if (w->constraint.kind)
        return "its constraint applies to all of it";
    return optimizer->needs_whole_weights ? "this optimizer needs the norm of all of it" : NULL;
}

static bool has_narrow_slots(const optimizer_info *optimizer)
{
    for (int slot = 0; slot < optimizer->slot_count; slot++)
        if (optimizer->formats[slot].dtype != MR_FLOAT32)
            return true;
    return false;
}

bool table_is_sparse(const weight *w, const optimizer_info *optimizer)
{
    if (!weight_is_trainable(w) || !w->is_looked_up || obstacle(w, optimizer))
        return false;
    return optimizer->is_lazy ||
           (optimizer->idles_without_gradient && weight_is_large(w) && !has_narrow_slots(optimizer));
}

bool table_is_spread(const weight *w, const optimizer_info *optimizer)
{
    return optimizer->class_name && weight_is_trainable(w) && w->is_looked_up && !obstacle(w, optimizer) &&
           mr_shape_size(w->shape) >= LEAST_SPREAD && !table_is_sparse(w, optimizer);
}

static bool refuse_lazy(const mr_model *model, size_t index, const char *cause)
{
    return FAIL(
        model->base.memory.error, MR_INVALID_ARGUMENT,
        "the optimizer is lazy, but it cannot update only some rows of %s: %s; leave out lazy, or freeze "
        "that layer",
        model->weights.items[index].path, cause);
}

bool tables_check(const mr_model *model)
{
    optimizer_info optimizer = training_optimizer_info(model);
    for (size_t i = 0; optimizer.is_lazy && i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        if (weight_is_trainable(w) && w->is_looked_up && !table_is_sparse(w, &optimizer))
            return refuse_lazy(model, i, obstacle(w, &optimizer));
    }
    return true;
}

/* Lists the scatters that x is the sum of. False if it is anything else. */
static bool list_terms(mr_tensor *x, int64_t table_rows, term_list *terms)
{
    if (x->op == OP_RESHAPE || x->op == OP_IDENTITY)
        return list_terms(x->inputs[0], table_rows, terms);
    if (x->op == OP_MAP && x->scalar == SCALAR_ADD)
        return list_terms(x->inputs[0], table_rows, terms) && list_terms(x->inputs[1], table_rows, terms);
    if (x->base->op == OP_CONSTANT) /* the loss does not depend on the table */
        return tensor_size(x->base) == 1 && *x->base->values == 0;
    return x->op == OP_SCATTER_ADD && x->shape.dims[0] == table_rows &&
           LIST_PUSH(&x->graph->memory, terms, (indexed_rows){x->inputs[1], x->inputs[0]});
}

static indexed_rows joined(graph *g, term_list terms, int64_t width)
{
    if (!terms.count)
        return (indexed_rows){graph_integers(g, MR_SHAPE(1), &(int32_t){NO_INTEGER}),
                              mr_op_broadcast_to(graph_scalar(g, 0), MR_SHAPE(1, width))};
    if (terms.count == 1)
        return terms.items[0];
    mr_tensor **parts = arena_allocate(&g->memory, 2 * terms.count, sizeof *parts);
    if (!parts)
        return (indexed_rows){0};
    for (size_t i = 0; i < terms.count; i++) {
        parts[i] = terms.items[i].indices;
        parts[terms.count + i] = terms.items[i].values;
    }
    return (indexed_rows){mr_op_concatenate(parts, terms.count, 0),
                          mr_op_concatenate(parts + terms.count, terms.count, 0)};
}

static indexed_rows every_row(mr_tensor *gradient, int64_t table_rows)
{
    graph *g = gradient->graph;
    int32_t *indices = arena_allocate(&g->memory, (size_t)table_rows, sizeof *indices);
    for (int32_t i = 0; indices && i < table_rows; i++)
        indices[i] = i;
    return (indexed_rows){indices ? graph_integers(g, MR_SHAPE(table_rows), indices) : NULL,
                          mr_op_reshape(gradient, MR_SHAPE(table_rows, MR_UNKNOWN))};
}

/* Unless the optimizer is lazy, rows without a gradient stay as they are, so listing them all is right too.
 */
indexed_rows table_gradient_rows(const mr_model *model, size_t weight_index, mr_tensor *gradient)
{
    int64_t table_rows = model->weights.items[weight_index].weight->shape.dims[0];
    bool is_lazy = training_optimizer_info(model).is_lazy;
    term_list terms = {0};
    bool has_rows = list_terms(gradient, table_rows, &terms);
    if (is_lazy && !has_rows) {
        refuse_lazy(model, weight_index, USED_WHOLE);
        return (indexed_rows){0};
    }
    int64_t count = 0;
    for (size_t i = 0; i < terms.count; i++)
        count += tensor_size(terms.items[i].indices);
    if (!is_lazy && (!has_rows || count > table_rows))
        return every_row(gradient, table_rows);
    return op_merge_rows(joined(gradient->graph, terms, tensor_size(gradient) / table_rows));
}

row_block row_block_place(size_t *end, int64_t count, int64_t width)
{
    size_t indices = (size_t)round_up((int64_t)*end, BUFFER_ALIGNMENT);
    row_block block = {count, width, indices, indices + (size_t)round_up(count, BUFFER_ALIGNMENT)};
    *end = row_block_end(block);
    return block;
}

indexed_rows row_block_variables(graph *g, space where, row_block block)
{
    return (indexed_rows){
        graph_typed_variable(g, where, (int64_t)block.indices, MR_SHAPE(block.count), MR_INT32),
        graph_variable(g, where, (int64_t)block.values, MR_SHAPE(block.count, block.width))};
}
