/* The graph of one update: the optimizer's step, the commit of the moving weights, and the finite checks. */
#include "estimator/graphs/update_graph.h"

#include "core/model/options/constraint.h"
#include "core/training/scaling.h"

#define CONTROL(g, field) \
    graph_variable((g), SPACE_FEED, offsetof(update_controls, field) / sizeof(float), (mr_shape){0})

/* A group that is trained, with its true gradients: all of them, or those of some rows. */
typedef struct trained_group {
    const weight_group *group;
    mr_tensor *gradients;
    mr_tensor *indices; /* NULL for all */
} trained_group;

typedef struct update_builder {
    const graph_setup *setup;
    const state_layout *layout;
    graph *graph;
    LIST(trained_group) trained;
    scaling_step scaling;
    update shared;    /* the scalars that every group's update has */
    mr_tensor *check; /* of the groups so far */
    mr_tensor *rate;  /* that they used */
} update_builder;

static mr_shape packed_shape(size_t size)
{
    return MR_SHAPE((int64_t)size / BUFFER_ALIGNMENT, BUFFER_ALIGNMENT);
}

static mr_shape group_shape(const update_builder *self, const weight_group *group)
{
    if (group->is_packed)
        return packed_shape(group->size);
    mr_shape shape = self->setup->model->weights.items[group->members.items[0]].weight->shape;
    return MR_SHAPE(shape.dims[0], (int64_t)group->size / shape.dims[0]);
}

static bool report(graph *g, int index, mr_tensor *value)
{
    return graph_assign(graph_variable(g, SPACE_RESULT, index, (mr_shape){0}), value);
}

/* Zero times a value is zero only if that value is finite. */
static mr_tensor *finite_check(mr_tensor *values)
{
    return mr_op_sum(mr_op_affine(values, 0, 0), MR_ALL_AXES);
}

static mr_tensor *added(mr_tensor *sum, mr_tensor *term)
{
    return sum ? mr_op_add(sum, term) : term;
}

/* `factor` is NULL if the stored gradients need none but the loss's scale. */
static mr_tensor *true_gradients(const update_builder *self, mr_tensor *stored, mr_tensor *factor)
{
    if (self->scaling.scale)
        factor = mr_op_divide(factor ? factor : graph_scalar(self->graph, 1), self->scaling.scale);
    return factor ? mr_op_multiply(stored, factor) : stored;
}

static bool start(update_builder *self, const row_block *rows)
{
    graph *g = self->graph;
    const state_layout *layout = self->layout;
    if (layout->optimizer.scales_loss)
        self->scaling.scale = scaling_scale(g, layout_scaling(layout));
    mr_tensor *factor = self->setup->weighs_gradients ? CONTROL(g, scale) : NULL;
    mr_tensor *row_factor = self->setup->sums_rows ? CONTROL(g, row_scale) : NULL;
    for (size_t i = 0; i < layout->groups.count; i++) {
        trained_group next = {.group = layout->groups.items[i]};
        if (next.group->role == ROLE_SPARSE) {
            indexed_rows stored = row_block_variables(g, SPACE_ROWS, *rows++);
            next.gradients = true_gradients(self, stored.values, row_factor);
            if (next.group->is_spread)
                next.gradients =
                    op_scatter_add(next.gradients, stored.indices, group_shape(self, next.group).dims[0]);
            else
                next.indices = stored.indices;
        } else if (next.group->role == ROLE_DENSE) {
            mr_tensor *stored =
                graph_variable(g, SPACE_STATE, (int64_t)next.group->gradients, group_shape(self, next.group));
            next.gradients = true_gradients(self, stored, factor);
        }
        if (next.gradients && !LIST_PUSH(&g->memory, &self->trained, next))
            return false;
    }
    return !g->memory.error->code;
}

static mr_tensor *own_squares(const update_builder *self)
{
    mr_tensor *sum = NULL;
    for (size_t i = 0; i < self->trained.count; i++)
        sum = added(sum, training_squares(self->setup->model, self->trained.items[i].gradients));
    return sum ? sum : graph_scalar(self->graph, 0);
}

bool measure_graph_build(const graph_setup *setup, const state_layout *layout, const row_block *rows,
                         graph *g)
{
    update_builder self = {.setup = setup, .layout = layout, .graph = g};
    return start(&self, rows) && report(g, 0, own_squares(&self));
}

static bool find_row_owners(const update_builder *self, const weight_group *group, update *step)
{
    size_t rows = group->size / BUFFER_ALIGNMENT;
    int32_t *owners = memory_allocate(self->graph->memory.error, rows, sizeof *owners);
    for (size_t row = 0, member = 0; owners && row < rows; row++) {
        size_t next = member + 1;
        member += next < group->members.count &&
                  self->layout->places[group->members.items[next]].offset == row * BUFFER_ALIGNMENT;
        owners[row] = (int32_t)member;
    }
    step->weight_count = (int64_t)group->members.count;
    step->row_owners = owners ? graph_integers(self->graph, MR_SHAPE((int64_t)rows), owners) : NULL;
    memory_free(owners);
    return step->row_owners;
}

/* A constraint needs its weight's shape, so those weights are cut out of the group and put back. */
static mr_tensor *constrained(const update_builder *self, const weight_group *group, mr_tensor *rows)
{
    mr_tensor *flat = mr_op_reshape(rows, MR_SHAPE(MR_UNKNOWN));
    arena *memory = &self->graph->memory;
    LIST(mr_tensor *) parts = {0};
    int64_t done = 0;
    for (size_t i = 0; flat && i < group->members.count; i++) {
        const model_weight *entry = &self->setup->model->weights.items[group->members.items[i]];
        if (!entry->weight->constraint.kind)
            continue;
        int64_t first = (int64_t)self->layout->places[group->members.items[i]].offset;
        int64_t size = mr_shape_size(entry->weight->shape);
        mr_tensor *values = mr_op_reshape(mr_op_slice(flat, 0, first, size, 1), entry->weight->shape);
        values = mr_op_reshape(constraint_apply(&entry->weight->constraint, values), MR_SHAPE(size));
        error_prefix(memory->error, "%s", entry->path);
        if (!values ||
            (first > done && !LIST_PUSH(memory, &parts, mr_op_slice(flat, 0, done, first - done, 1))) ||
            !LIST_PUSH(memory, &parts, values))
            return NULL;
        done = first + size;
    }
    int64_t rest = tensor_size(flat) - done;
    if (!parts.count)
        return rows;
    if (rest && !LIST_PUSH(memory, &parts, mr_op_slice(flat, 0, done, rest, 1)))
        return NULL;
    return mr_op_reshape(mr_op_concatenate(parts.items, parts.count, 0), rows->shape);
}

/* One of a group's buffers, and the part of it that the update touches. */
typedef struct touched_values {
    mr_tensor *variable, *old;
} touched_values;

static touched_values touch(const update_builder *self, const trained_group *trained, space where,
                            mr_dtype dtype)
{
    mr_tensor *variable =
        graph_typed_variable(self->graph, where, 0, group_shape(self, trained->group), dtype);
    return (touched_values){variable, trained->indices ? op_take_rows(variable, trained->indices) : variable};
}

static bool store_unless_skipped(const update_builder *self, const trained_group *trained,
                                 touched_values stored, mr_tensor *values)
{
    if (self->scaling.fits)
        values = mr_op_where(self->scaling.fits, values, stored.old);
    return trained->indices ? graph_assign_rows(stored.variable, (indexed_rows){trained->indices, values})
                            : graph_assign(stored.variable, values);
}

/* A column that tells which of the indices lie in the table. */
static mr_tensor *lie_in_table(const update_builder *self, const trained_group *trained)
{
    int32_t table_rows = (int32_t)group_shape(self, trained->group).dims[0];
    mr_tensor *indices = mr_op_expand_dims(trained->indices, 1);
    return mr_op_multiply(
        mr_op_less_equal(graph_integers(self->graph, (mr_shape){0}, &(int32_t){0}), indices),
        mr_op_less(indices, graph_integers(self->graph, (mr_shape){0}, &table_rows)));
}

/* Rows outside the table hold no numbers, and a skipped update does not count. */
static mr_tensor *that_count(const update_builder *self, const trained_group *trained, mr_tensor *values)
{
    mr_tensor *zero = graph_scalar(self->graph, 0);
    if (trained->indices)
        values = mr_op_where(lie_in_table(self, trained), values, zero);
    return self->scaling.counts ? mr_op_where(self->scaling.counts, values, zero) : values;
}

static bool update_group(update_builder *self, const trained_group *trained)
{
    const weight_group *group = trained->group;
    update step = self->shared;
    touched_values weights = touch(self, trained, group->space, MR_FLOAT32);
    touched_values slots[MOST_SLOTS] = {0};
    step.weights = weights.old;
    step.gradients = trained->gradients;
    step.is_spared_decay = group->is_spared_decay;
    for (int slot = 0; slot < group->slot_count; slot++) {
        slots[slot] = touch(self, trained, group->space + 1 + slot, group->formats[slot].dtype);
        step.slots[slot] = slot_values(group->formats[slot], slots[slot].old);
    }
    if ((group->is_packed && !find_row_owners(self, group, &step)) ||
        !training_update(self->setup->model, &step))
        return false;
    step.weights = constrained(self, group, step.weights);
    /* Checking the sum of everything joins the check to the optimizer's own pass over the weights. */
    mr_tensor *everything = mr_op_add(step.weights, trained->gradients);
    for (int slot = 0; slot < group->slot_count; slot++) {
        everything = mr_op_add(everything, step.slots[slot]);
        mr_tensor *seed = mr_op_affine(step.iterations, 1, (slot + 1.0) / (MOST_SLOTS + 1));
        if (!store_unless_skipped(self, trained, slots[slot],
                                  slot_stored(group->formats[slot], step.slots[slot], seed)))
            return false;
    }
    everything = that_count(self, trained, everything);
    bool stored = store_unless_skipped(self, trained, weights, step.weights);
    self->check = added(self->check, finite_check(everything));
    self->rate = step.rate;
    return stored;
}

static bool commit_moving(const state_layout *layout, graph *g)
{
    if (!layout->moving_size)
        return report(g, UPDATE_MOVING_CHECK, graph_scalar(g, 0));
    mr_shape shape = packed_shape(layout->moving_size);
    mr_tensor *moving = op_copy(graph_variable(g, SPACE_STATE, 0, shape));
    return graph_assign(graph_variable(g, SPACE_STATE, (int64_t)layout->moving_size, shape), moving) &&
           report(g, UPDATE_MOVING_CHECK, finite_check(moving));
}

bool update_graph_build(const graph_setup *setup, const state_layout *layout, const row_block *rows, graph *g)
{
    update_builder self = {.setup = setup, .layout = layout, .graph = g};
    update *shared = &self.shared;
    bool built = start(&self, rows);
    shared->iterations = CONTROL(g, iterations);
    shared->rate = self.rate = CONTROL(g, rate);
    if (training_needs_squares(setup->model))
        shared->squares = setup->is_measured ? CONTROL(g, squares) : own_squares(&self);
    if (self.scaling.scale &&
        scaling_advance(setup->model, layout_scaling(layout), shared->squares, &self.scaling))
        shared->iterations = mr_op_subtract(shared->iterations, self.scaling.skipped);
    for (size_t i = 0; built && i < self.trained.count; i++)
        built = update_group(&self, &self.trained.items[i]);
    mr_tensor *zero = graph_scalar(g, 0);
    return built && report(g, UPDATE_WEIGHTS_CHECK, self.check ? self.check : zero) &&
           report(g, UPDATE_RATE, self.rate) && commit_moving(layout, g) &&
           report(g, UPDATE_SKIPPED, self.scaling.fits ? mr_op_affine(self.scaling.fits, -1, 1) : zero);
}
