/* Tiles of OP_MAP and OP_REDUCE, and the partial results of their combined outputs. */
#include "devices/cpu/tiling/expressions/expression.h"

/* Folds some values of each combined output's partial results, and stores them. */
static void finish(const work *at, range kept, int64_t partial_count)
{
    const expression *self = at->plan->details;
    mr_shape shape = self->kept.rank == 2 && self->kept.dims[1] == 1 ? MR_SHAPE(self->kept_size) : self->kept;
    for (int i = at->plan->source->input_count; i < self->operand_count; i++) {
        const operand *output = &at->plan->operands[i];
        if (!output->combine)
            continue;
        float *partials = partial_result(at, i, 0) + kept.first;
        work_fold(at, partials, self->kept_size, partial_count, range_size(kept), output->combine);
        expression_transfer(at, (scattered){at->operands[i], &shape, output->strides, sizeof(float)},
                            partials, kept, true, COMBINE_NONE);
    }
}

static void finish_tile(const work *at, int64_t tile)
{
    const expression *self = at->plan->details;
    finish(at, tile_range(self->kept_size, at->plan->after.tiles, tile),
           at->plan->groups * self->partial_count);
}

void expression_clear_partials(const work *at, int64_t partial, range kept)
{
    const expression *self = at->plan->details;
    for (int i = at->plan->source->input_count; i < self->operand_count; i++) {
        combine how = at->plan->operands[i].combine;
        if (how)
            work_fill(at, partial_result(at, i, partial) + kept.first, identity_of(how), range_size(kept));
    }
}

static range rows_at(const expression *self, range positions)
{
    return (range){positions.first / self->width, positions.end / self->width};
}

static void run_tile(const work *at, int64_t tile)
{
    const expression *self = at->plan->details;
    range positions = {tile * self->tile_size, smaller((tile + 1) * self->tile_size, self->size)};
    bool has_own_results = self->kept_size && !self->tiles_overlap;
    range kept = {0, self->kept_size};
    if (has_own_results) {
        int64_t share = self->size / self->kept_size;
        kept = (range){positions.first / share, positions.end / share};
    }
    if (has_own_results || (self->tiles_overlap && at->turn == 0))
        expression_clear_partials(at, tile, kept);
    if (self->channels)
        channels_run(at, rows_at(self, positions), tile);
    else if (self->is_by_rows)
        rows_run(at, (row_part){rows_at(self, positions), {0, self->width}, .partial = tile});
    else
        spans_run(at, positions, tile);
    if (has_own_results)
        finish(at, kept, 1);
}

/* A plain copy with a contiguous side needs no machine. */
static void copy_tile(const work *at, int64_t tile)
{
    const expression *self = at->plan->details;
    range positions = {tile * self->tile_size, smaller((tile + 1) * self->tile_size, self->size)};
    int far = self->copies_outputs;
    const operand *given = &at->plan->operands[far];
    expression_transfer(at,
                        (scattered){at->operands[far], &self->shape, given->strides, operand_bytes(given, 1)},
                        work_address(at, !far, positions.first), positions, far, COMBINE_NONE);
}

static bool is_plain_copy(const expression *self, const plan *owner)
{
    const operand *sides = owner->operands;
    return owner->source->op == OP_MAP && self->operand_count == 2 && owner->source->input_count == 1 &&
           owner->steps[sides[1].step].op == SCALAR_INPUT && sides[0].dtype == sides[1].dtype &&
           self->copies_inputs != self->copies_outputs &&
           spans_access(self, &sides[self->copies_inputs], self->copies_outputs) == ACCESS_DIRECT;
}

static void plan_partials(expression *self, const plan *owner)
{
    for (int i = owner->source->input_count; i < self->operand_count; i++) {
        const operand *output = &owner->operands[i];
        if (!output->combine)
            continue;
        self->kept = self->shape;
        self->kept_size = 1;
        for (int axis = self->shape.rank - 1; axis >= 0; axis--) {
            self->kept.dims[axis] = output->strides[axis] ? self->shape.dims[axis] : 1;
            self->kept_strides[axis] = output->strides[axis] ? self->kept_size : 0;
            self->kept_size *= self->kept.dims[axis];
        }
        self->tiles_overlap = !output->strides[0];
        return;
    }
}

static void plan_tile_size(expression *self, const plan *owner)
{
    int64_t block = owner->kernels->block;
    int64_t effort = self->size * (self->operand_count + owner->source->step_count / 2) / 4;
    bool sums_spans = self->kept_size && !self->is_by_rows; /* which start where their tile does */
    int64_t tiles =
        (self->tiles_overlap || sums_spans ? summing_tiles : independent_tiles)(owner, self->size, effort);
    int64_t unit = self->is_by_rows || self->channels ? self->width : block;
    if (self->kept_size && self->tiles_overlap) {
        tiles = larger(tiles, self->size / (MOST_SUMMED * larger(block, self->kept_size)));
        tiles = larger(1, smaller(tiles, self->size / self->kept_size / 8));
    } else if (self->kept_size) {
        unit = self->size / self->shape.dims[0];
    }
    self->tile_size = round_up(divide_up(self->size, tiles), unit);
    self->partial_count = self->tiles_overlap ? divide_up(self->size, self->tile_size) : 1;
}

bool expression_plan_routes(expression *self, plan *owner)
{
    access accesses[MOST_OPERANDS] = {0};
    for (int i = 0; i < self->operand_count; i++)
        accesses[i] = self->is_by_rows
                          ? rows_access(&owner->operands[i])
                          : spans_access(self, &owner->operands[i], i < owner->source->input_count);
    self->routes = arena_allocate(owner->memory, self->operand_count, sizeof *self->routes);
    if (!self->routes || (!self->channels && !script_write(&self->script, owner, accesses)))
        return false;
    owner->own_size = self->script.temporaries * owner->kernels->block;
    int64_t *partials = self->tiles_overlap ? &owner->shared_size : &owner->staging_size;
    int64_t count = self->tiles_overlap ? owner->groups * self->partial_count : 1;
    for (int i = 0; i < self->operand_count; i++) {
        const operand *given = &owner->operands[i];
        self->routes[i] = (route){accesses[i], owner->own_size, *partials};
        int64_t buffer = self->is_by_rows ? rows_buffer_size(given) : spans_buffer_size(self, accesses[i]);
        owner->own_size += round_up(buffer, MOST_LANES);
        *partials += given->combine ? round_up(count * self->kept_size, MOST_LANES) : 0;
    }
    owner->own_size = self->channels ? 2 * self->width : owner->own_size;
    if (self->tiles_overlap)
        owner->after = (pass){finish_tile, whole_tiles(owner, self->kept_size, owner->shared_size)};
    return true;
}

expression expression_describe(const plan *owner)
{
    expression self = {
        .shape = owner->operands[0].shape,
        .operand_count = owner->source->input_count + owner->source->output_count,
    };
    self.size = mr_shape_size(self.shape);
    self.width = self.shape.dims[self.shape.rank - 1];
    plan_partials(&self, owner);
    spans_plan(&self, owner);
    return self;
}

bool plan_expression(plan *owner)
{
    expression self = expression_describe(owner);
    bool is_copy = is_plain_copy(&self, owner);
    self.is_by_rows =
        !is_copy && (self.copies_inputs || self.copies_outputs) && rows_are_possible(&self, owner);
    if (!is_copy && !channels_plan(&self, owner))
        return false;
    plan_tile_size(&self, owner);
    owner->passes[0] = (pass){is_copy ? copy_tile : run_tile, divide_up(self.size, self.tile_size)};
    return expression_plan_routes(&self, owner) && plan_keep(owner, &self, sizeof self);
}
