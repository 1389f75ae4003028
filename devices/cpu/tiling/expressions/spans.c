/* Runs an expression over its positions in row-major order whatever the shape, so a short last axis costs
 * nothing. Operands that are not contiguous go through buffers that are, a span of positions at a time. */
#include "devices/cpu/tiling/expressions/expression.h"

enum {
    SPAN = 1024,
    MOST_PERIOD = 4096,
};

void expression_transfer(const work *at, scattered far, void *buffer, range positions, bool stores,
                         combine how)
{
    const mr_shape *shape = far.shape;
    int last = shape->rank - 1;
    int64_t width = shape->dims[last];
    int64_t index[MR_MAX_RANK] = {0};
    for (int64_t axis = last, rest = positions.first; axis >= 0 && rest; rest /= shape->dims[axis--])
        index[axis] = rest % shape->dims[axis];
    for (int64_t done = 0, left = range_size(positions); left > 0;) {
        int64_t columns = smaller(width - index[last], left);
        int64_t rows =
            columns == width && last ? smaller(shape->dims[last - 1] - index[last - 1], left / width) : 1;
        int64_t offset = 0;
        for (int axis = 0; axis <= last; axis++)
            offset += index[axis] * far.strides[axis];
        int64_t row_stride = last ? far.strides[last - 1] : 0;
        if (far.bytes < (int64_t)sizeof(float)) {
            packed_matrix sides[] = {
                {(char *)buffer + done * far.bytes, width, 1},
                {(char *)far.values + offset * far.bytes, row_stride, far.strides[last]}};
            at->kernels->move(&sides[stores], &sides[!stores], rows, columns, far.bytes);
        } else {
            matrix sides[] = {{(float *)buffer + done, width, 1},
                              {(float *)far.values + offset, row_stride, far.strides[last]}};
            at->kernels->copy(&sides[stores], &sides[!stores], rows, columns, how);
        }
        done += rows * columns;
        left -= rows * columns;
        index[last] = 0;
        for (int64_t axis = last - 1, carry = rows; axis >= 0 && (index[axis] += carry) == shape->dims[axis];
             carry = 1)
            index[axis--] = 0;
    }
}

static void open_periodic_input(const work *at, int index)
{
    const expression *self = at->plan->details;
    const operand *given = &at->plan->operands[index];
    at->kernels->copy(&(matrix){at->own + self->routes[index].buffer, self->period, 1},
                      &(matrix){work_floats(at, index), 0, given->strides[self->shape.rank - 1]},
                      self->repeated_size / self->period, self->period, COMBINE_NONE);
}

/* Whether an output is combined in its buffer through the whole tile. */
static bool is_gathered(const work *at, int index)
{
    const expression *self = at->plan->details;
    return at->plan->operands[index].combine && self->routes[index].access != ACCESS_COPIED;
}

static void close_gathered_output(const work *at, int index, int64_t partial)
{
    const expression *self = at->plan->details;
    bool is_total = self->routes[index].access == ACCESS_UNIFORM;
    matrix to = {partial_result(at, index, partial), 0, !is_total};
    matrix from = {at->own + self->routes[index].buffer, self->period, 1};
    int64_t rows = is_total ? 1 : self->repeated_size / self->period;
    at->kernels->copy(&to, &from, rows, is_total ? at->kernels->lanes : self->period,
                      at->plan->operands[index].combine);
}

static void copy_span(const work *at, int index, int64_t partial, range span)
{
    const expression *self = at->plan->details;
    const operand *given = &at->plan->operands[index];
    if (self->routes[index].access != ACCESS_COPIED)
        return;
    scattered far = {at->operands[index], &self->shape, given->strides, operand_bytes(given, 1)};
    if (given->combine)
        far =
            (scattered){partial_result(at, index, partial), &self->shape, self->kept_strides, sizeof(float)};
    expression_transfer(at, far, at->own + self->routes[index].buffer, span,
                        index >= at->plan->source->input_count, given->combine);
}

void spans_run(const work *at, range positions, int64_t partial)
{
    const expression *self = at->plan->details;
    int inputs = at->plan->source->input_count;
    void *addresses[MOST_ADDRESSES];
    address_constants_and_temporaries(at, addresses);
    for (int i = 0; i < self->operand_count; i++) {
        access way = self->routes[i].access;
        addresses[i] =
            way == ACCESS_UNIFORM && i < inputs ? work_floats(at, i) : at->own + self->routes[i].buffer;
        if (is_gathered(at, i))
            work_fill(at, addresses[i], identity_of(at->plan->operands[i].combine),
                      spans_buffer_size(self, way));
        else if (way == ACCESS_PERIODIC)
            open_periodic_input(at, i);
    }

    int64_t most = self->copies_inputs || self->copies_outputs ? SPAN : range_size(positions);
    for (int64_t first = positions.first; first < positions.end; first += most) {
        range span = {first, smaller(first + most, positions.end)};
        for (int i = 0; i < self->operand_count; i++)
            if (self->routes[i].access == ACCESS_DIRECT)
                addresses[i] = work_address(at, i, first);
        for (int i = 0; self->copies_inputs && i < inputs; i++)
            copy_span(at, i, partial, span);
        at->kernels->evaluate(self->script.actions.items, addresses, span.end - first,
                              first ? first % self->period : 0, self->period);
        for (int i = inputs; self->copies_outputs && i < self->operand_count; i++)
            copy_span(at, i, partial, span);
    }
    for (int i = inputs; i < self->operand_count; i++)
        if (is_gathered(at, i))
            close_gathered_output(at, i, partial);
}

access spans_access(const expression *self, const operand *given, bool is_input)
{
    bool is_contiguous = true;
    bool is_uniform = true;
    bool repeats = self->period > 1;
    for (int64_t axis = self->shape.rank - 1, stride = 1; axis >= 0; stride *= self->shape.dims[axis--]) {
        repeats &= (given->strides[axis] != 0) == (axis == self->shape.rank - 1);
        is_contiguous &= given->strides[axis] == stride || self->shape.dims[axis] == 1;
        is_uniform &= given->strides[axis] == 0 || self->shape.dims[axis] == 1;
    }
    if (given->combine && repeats)
        return ACCESS_PERIODIC;
    if (given->combine)
        return self->tiles_overlap && is_uniform && self->period == 1 ? ACCESS_UNIFORM : ACCESS_COPIED;
    if (operand_is_packed(given))
        return is_contiguous ? ACCESS_DIRECT : ACCESS_COPIED;
    if (is_input && is_uniform)
        return ACCESS_UNIFORM;
    return is_contiguous ? ACCESS_DIRECT : is_input && repeats ? ACCESS_PERIODIC : ACCESS_COPIED;
}

int64_t spans_buffer_size(const expression *self, access way)
{
    const int64_t sizes[] = {
        [ACCESS_UNIFORM] = MOST_LANES, [ACCESS_PERIODIC] = self->repeated_size, [ACCESS_COPIED] = SPAN};
    return sizes[way];
}

void spans_plan(expression *self, const plan *owner)
{
    self->period = self->shape.rank > 1 && self->width <= MOST_PERIOD ? self->width : 1;
    self->repeated_size =
        round_up(smaller(self->size, self->period - 1 + owner->kernels->block), self->period);
    for (int i = 0; i < self->operand_count; i++) {
        bool is_input = i < owner->source->input_count;
        if (spans_access(self, &owner->operands[i], is_input) == ACCESS_COPIED)
            *(is_input ? &self->copies_inputs : &self->copies_outputs) = true;
    }
}
