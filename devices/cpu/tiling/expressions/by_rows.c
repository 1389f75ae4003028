/* Runs an expression one row at a time. Where rows are long, that needs no copy of what is the same along a
 * row, as a normalization's statistics are, or of rows that lie apart. */
#include "devices/cpu/tiling/expressions/expression.h"

enum {
    ROWS_AT_ONCE = 64 /* whose results are each held in a vector */
};

static int64_t stride_along_row(const operand *given)
{
    return given->strides[given->shape.rank - 1];
}

static bool combines_along_row(const operand *given)
{
    return given->combine && !stride_along_row(given);
}

bool rows_are_possible(const expression *self, const plan *owner)
{
    int64_t block = owner->kernels->block;
    int64_t single_vectors = divide_up(self->width % block, owner->kernels->lanes);
    if (self->shape.rank < 2 || single_vectors > 2 * (self->width / block))
        return false;
    for (int i = 0; i < self->operand_count; i++) {
        const operand *given = &owner->operands[i];
        bool is_uniform =
            !stride_along_row(given) && i < owner->source->input_count && !operand_is_packed(given);
        bool is_possible =
            !given->combine
                ? stride_along_row(given) == 1 || is_uniform
                : self->kept_size == (combines_along_row(given) ? self->size / self->width : self->width);
        if (!is_possible)
            return false;
    }
    return true;
}

access rows_access(const operand *given)
{
    return stride_along_row(given) ? ACCESS_DIRECT : ACCESS_UNIFORM;
}

int64_t rows_buffer_size(const operand *given)
{
    return combines_along_row(given) ? ROWS_AT_ONCE * MOST_LANES : 0;
}

static int64_t offset_of_row(const operand *given, int64_t row)
{
    int64_t offset = 0;
    for (int axis = given->shape.rank - 2; axis > 0; row /= given->shape.dims[axis--])
        offset += row % given->shape.dims[axis] * given->strides[axis];
    return offset + row * given->strides[0];
}

/* Returns how many bytes the address moves from row to row. */
static int64_t open_operand(const work *at, int index, row_part part, void **address)
{
    const expression *self = at->plan->details;
    const operand *given = &at->plan->operands[index];
    if (combines_along_row(given)) {
        *address = at->own + self->routes[index].buffer;
        work_fill(at, *address, identity_of(given->combine), range_size(part.rows) * at->kernels->lanes);
        return operand_bytes(given, at->kernels->lanes);
    }
    if (given->combine) {
        *address = partial_result(at, index, part.partial) + part.columns.first;
        return 0;
    }
    if (part.result && index == self->result) {
        *address = part.result->values;
        return operand_bytes(given, part.result->row_stride);
    }
    int64_t offset = offset_of_row(given, part.rows.first) + part.columns.first * stride_along_row(given);
    *address = work_address(at, index, offset);
    return operand_bytes(given, given->strides[self->shape.rank - 2]);
}

static void run_evenly_spaced(const work *at, row_part part, void **addresses)
{
    const expression *self = at->plan->details;
    int64_t lanes = at->kernels->lanes;
    int64_t steps[MOST_OPERANDS];
    for (int i = 0; i < self->operand_count; i++)
        steps[i] = open_operand(at, i, part, &addresses[i]);
    at->kernels->evaluate_rows(self->script.actions.items, addresses, range_size(part.columns),
                               &(row_steps){steps, self->operand_count, range_size(part.rows)});
    for (int i = at->plan->source->input_count; i < self->operand_count; i++)
        if (combines_along_row(&at->plan->operands[i]))
            at->kernels->copy(&(matrix){partial_result(at, i, part.partial) + part.rows.first, 1, 0},
                              &(matrix){at->own + self->routes[i].buffer, lanes, 1}, range_size(part.rows),
                              lanes, at->plan->operands[i].combine);
}

void rows_run(const work *at, row_part part)
{
    const expression *self = at->plan->details;
    int64_t height = self->shape.dims[self->shape.rank - 2];
    void *addresses[MOST_ADDRESSES];
    address_constants_and_temporaries(at, addresses);
    for (int64_t row = part.rows.first, end = part.rows.end; row < end; row = part.rows.end) {
        part.rows = (range){row, smaller(smaller(row + ROWS_AT_ONCE, end), round_up(row + 1, height))};
        run_evenly_spaced(at, part, addresses);
    }
}
