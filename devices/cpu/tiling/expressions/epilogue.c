/* An expression that a product runs on each part of its result. */
#include "devices/cpu/tiling/expressions/epilogue.h"

#include "devices/cpu/tiling/expressions/expression.h"

/* The compiler has merged the axes where it could. */
static const operand *as_matrices(const plan *owner, int64_t columns)
{
    int count = owner->source->input_count + owner->source->output_count;
    operand *copies = arena_copy(owner->memory, owner->operands, count, sizeof *copies);
    for (int i = 0; copies && i < count && copies[i].shape.rank == 1; i++) {
        copies[i].shape = MR_SHAPE(copies[i].shape.dims[0] / columns, columns);
        copies[i].strides[1] = copies[i].strides[0];
        copies[i].strides[0] *= columns;
    }
    return copies;
}

bool plan_epilogue(plan *owner, const operand *result)
{
    int64_t columns = result->shape.dims[2];
    plan joined = *owner;
    joined.operands = as_matrices(owner, columns);
    if (!joined.operands)
        return false;
    expression self = expression_describe(&joined);
    if (self.shape.rank != 2 || self.width != columns || !rows_are_possible(&self, &joined) ||
        (self.kept_size && (!self.tiles_overlap || self.kept_size != columns)))
        return plan_expression(owner);
    *owner = joined;
    owner->is_epilogue = self.is_by_rows = true;
    self.partial_count = divide_up(self.shape.dims[0], EPILOGUE_SUMMED_ROWS);
    for (int i = 0; i < owner->source->input_count; i++)
        self.result = operands_start_together(&owner->operands[i], result) ? i : self.result;
    return expression_plan_routes(&self, owner) && plan_keep(owner, &self, sizeof self);
}

void epilogue_run(const work *at, matrix result, range rows, range columns)
{
    for (int64_t row = rows.first; row < rows.end; row += EPILOGUE_SUMMED_ROWS) {
        int64_t partial = row / EPILOGUE_SUMMED_ROWS;
        expression_clear_partials(at, partial, columns);
        rows_run(at,
                 (row_part){{row, smaller(row + EPILOGUE_SUMMED_ROWS, rows.end)}, columns, partial, &result});
        result.values += EPILOGUE_SUMMED_ROWS * result.row_stride;
    }
}

void epilogue_fetch(const work *at, range rows, range columns, lookahead *ahead)
{
    const expression *self = at->plan->details;
    const operand *all = at->plan->operands;
    const stretch *full = ahead->end + MOST_EPILOGUE_FETCHES;
    for (int i = 0; i < self->operand_count && ahead->end < full; i++) {
        bool is_new = i != self->result && all[i].strides[0] && all[i].strides[1];
        for (int j = 0; j < i; j++)
            is_new &= !operands_start_together(&all[i], &all[j]);
        if (is_new)
            *ahead->end++ = (stretch){work_address(at, i, rows.first * all[i].strides[0] + columns.first),
                                      operand_bytes(&all[i], range_size(columns)), range_size(rows) - 1,
                                      operand_bytes(&all[i], all[i].strides[0])};
    }
}
