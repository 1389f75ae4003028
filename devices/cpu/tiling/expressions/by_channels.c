/* Recognizes the expressions that are a channel_formula, and runs them. */
#include "devices/cpu/tiling/expressions/expression.h"

/* The parts of the formula. */
typedef enum part {
    FIRST,
    SECOND,
    GATE,
    NORMALIZED,
    RESULT,
    BIAS, /* this and the later ones have one value for each channel */
    SCALE,
    SHIFT,
    FACTOR,
    GATE_SCALE,
    GATE_SHIFT,
    MEANS,
    SUMS,
    PRODUCTS,
    PART_COUNT,
} part;

struct channel_match {
    int operands[PART_COUNT]; /* one more than the index; 0 for none */
    float bounds[2];
};

typedef struct matcher {
    const plan *plan;
    channel_match found;
    int gate; /* its step, or -1 */
} matcher;

static bool fits(const operand *given, part role)
{
    return given->dtype == MR_FLOAT32 && given->strides[1] == 1 && (given->strides[0] == 0) == (role >= BIAS);
}

static bool take_operand(matcher *self, int index, part role)
{
    int *taken = &self->found.operands[role];
    if (!fits(&self->plan->operands[index], role) || (*taken && *taken != index + 1))
        return false;
    *taken = index + 1;
    return true;
}

static bool take_input(matcher *self, int step, part role)
{
    const scalar_step *input = &self->plan->steps[step];
    return input->op == SCALAR_INPUT && take_operand(self, input->arguments[0], role);
}

static bool is_input(const matcher *self, int step, part role)
{
    const scalar_step *input = &self->plan->steps[step];
    return input->op == SCALAR_INPUT && fits(&self->plan->operands[input->arguments[0]], role);
}

/* Each of the next three takes a step's outermost operation if that is the one it looks for, and returns the
 * step that remains. */
static int peel_operand(matcher *self, int step, scalar_operation op, part role)
{
    const scalar_step *outer = &self->plan->steps[step];
    for (int i = 0; outer->op == op && i < 2; i++)
        if (!is_input(self, outer->arguments[i], BIAS) && take_input(self, outer->arguments[!i], role))
            return outer->arguments[i];
    return step;
}

static int peel_bound(matcher *self, int step, int side)
{
    const scalar_step *steps = self->plan->steps;
    const scalar_step *outer = &steps[step];
    if (outer->op != (side ? SCALAR_MINIMUM : SCALAR_MAXIMUM) ||
        steps[outer->arguments[1]].op != SCALAR_CONSTANT)
        return step;
    self->found.bounds[side] = steps[outer->arguments[1]].constant;
    return outer->arguments[0];
}

static int peel_gate(matcher *self, int step, int side)
{
    const scalar_step *steps = self->plan->steps;
    const scalar_step *outer = &steps[step];
    if (outer->op != SCALAR_WHERE || steps[outer->arguments[0]].op != SCALAR_LESS)
        return step;
    const int32_t *compared = steps[outer->arguments[0]].arguments;
    const scalar_step *otherwise = &steps[outer->arguments[2]];
    const scalar_step *bound = &steps[compared[side]];
    if (otherwise->op != SCALAR_CONSTANT || otherwise->integer || bound->op != SCALAR_CONSTANT ||
        !isfinite(bound->constant) || (self->gate >= 0 && self->gate != compared[!side]))
        return step;
    self->gate = compared[!side];
    self->found.bounds[side] = bound->constant;
    return outer->arguments[1];
}

/* Clamping a gate to its own bounds changes nothing. */
static bool take_gate(matcher *self)
{
    float *bounds = self->found.bounds;
    const float own[] = {bounds[0], bounds[1]};
    int step = peel_bound(self, peel_bound(self, self->gate, 1), 0);
    step = peel_operand(self, step, SCALAR_ADD, GATE_SHIFT);
    step = peel_operand(self, step, SCALAR_MULTIPLY, GATE_SCALE);
    return isfinite(own[0]) && bounds[0] == own[0] && bounds[1] == own[1] && take_input(self, step, GATE);
}

static bool take_value(matcher *self, int step)
{
    step = peel_gate(self, peel_gate(self, step, 1), 0);
    if (self->gate < 0)
        step = peel_bound(self, peel_bound(self, step, 1), 0);
    else if (!take_gate(self))
        return false;
    step = peel_operand(self, step, SCALAR_MULTIPLY, FACTOR);
    step = peel_operand(self, step, SCALAR_ADD, SECOND);
    step = peel_operand(self, step, SCALAR_ADD, SHIFT);
    step = peel_operand(self, step, SCALAR_MULTIPLY, SCALE);
    step = peel_operand(self, step, SCALAR_ADD, BIAS);
    return take_input(self, step, FIRST);
}

/* For value * (normalized - means): the value's step. Otherwise this one. */
static int peel_product(matcher *self, int step)
{
    const scalar_step *outer = &self->plan->steps[step];
    if (outer->op != SCALAR_MULTIPLY)
        return step;
    const scalar_step *distance = &self->plan->steps[outer->arguments[1]];
    bool is_product = distance->op == SCALAR_SUBTRACT &&
                      take_input(self, distance->arguments[0], NORMALIZED) &&
                      take_input(self, distance->arguments[1], MEANS);
    return is_product ? outer->arguments[0] : step;
}

static bool take_outputs(matcher *self)
{
    const instruction *source = self->plan->source;
    int value = -1;
    for (int i = source->input_count; i < source->input_count + source->output_count; i++) {
        const operand *output = &self->plan->operands[i];
        int step = output->combine ? peel_product(self, output->step) : output->step;
        part role = !output->combine ? RESULT : step == output->step ? SUMS : PRODUCTS;
        if (output->combine == COMBINE_MAX || (value >= 0 && step != value) || !take_operand(self, i, role))
            return false;
        value = step;
    }
    return take_value(self, value);
}

bool channels_plan(expression *self, plan *owner)
{
    matcher match = {owner, {.bounds = {-INFINITY, INFINITY}}, .gate = -1};
    if (self->shape.rank != 2 || self->period == 1 || self->width % owner->kernels->lanes ||
        !take_outputs(&match))
        return true;
    self->channels = arena_copy(owner->memory, &match.found, 1, sizeof match.found);
    return self->channels;
}

static const channel_match *match_of(const plan *owner)
{
    bool is_expression = owner->source->op == OP_MAP || owner->source->op == OP_REDUCE;
    return is_expression ? ((const expression *)owner->details)->channels : NULL;
}

static const operand *operand_of(const plan *owner, part role)
{
    return &owner->operands[match_of(owner)->operands[role] - 1];
}

/* Whether it has just these parts, one bit for each, and its matrices are contiguous. */
static bool consists_of(const plan *owner, unsigned parts)
{
    const channel_match *match = match_of(owner);
    for (part role = FIRST; match && role < PART_COUNT; role++) {
        const operand *given = match->operands[role] ? operand_of(owner, role) : NULL;
        if ((given != NULL) != (parts >> role & 1) ||
            (given && role < BIAS && given->strides[0] != given->shape.dims[1]))
            return false;
    }
    return match;
}

bool channels_pull_back(const plan *activation, const plan *gradient, const operand *upstream)
{
    static const part twins[][2] = {
        {FIRST, GATE}, {FIRST, NORMALIZED}, {SCALE, GATE_SCALE}, {SHIFT, GATE_SHIFT}};
    if (!consists_of(activation, 1U << FIRST | 1U << SCALE | 1U << SHIFT | 1U << RESULT) ||
        !consists_of(gradient, 1U << FIRST | 1U << GATE | 1U << NORMALIZED | 1U << RESULT | 1U << GATE_SCALE |
                                   1U << GATE_SHIFT | 1U << MEANS | 1U << SUMS | 1U << PRODUCTS))
        return false;
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        const operand *read = operand_of(activation, twins[i][0]);
        if (read->space == SPACE_PART || !operands_start_together(read, operand_of(gradient, twins[i][1])))
            return false;
    }
    const float *bounds[] = {match_of(activation)->bounds, match_of(gradient)->bounds};
    return bounds[0][0] == bounds[1][0] && bounds[0][1] == bounds[1][1] &&
           operands_start_together(operand_of(gradient, FIRST), upstream);
}

static float *values_of(const work *at, part role)
{
    int index = match_of(at->plan)->operands[role];
    return index ? work_floats(at, index - 1) : NULL;
}

static matrix rows_of(const work *at, part role, int64_t first)
{
    float *values = values_of(at, role);
    int64_t stride = values ? operand_of(at->plan, role)->strides[0] : 0;
    return (matrix){values ? values + first * stride : NULL, stride, 1};
}

channel_formula channels_formula(const work *at, int64_t row)
{
    const channel_match *match = match_of(at->plan);
    return (channel_formula){
        .first = rows_of(at, FIRST, row),
        .second = rows_of(at, SECOND, row),
        .gate = rows_of(at, GATE, row),
        .normalized = rows_of(at, NORMALIZED, row),
        .result = rows_of(at, RESULT, row),
        .bias = values_of(at, BIAS),
        .scale = values_of(at, SCALE),
        .shift = values_of(at, SHIFT),
        .factor = values_of(at, FACTOR),
        .gate_scale = values_of(at, GATE_SCALE),
        .gate_shift = values_of(at, GATE_SHIFT),
        .means = values_of(at, MEANS),
        .sums = values_of(at, SUMS),
        .products = values_of(at, PRODUCTS),
        .bounds = {match->bounds[0], match->bounds[1]},
    };
}

/* Sums start from zero in the tile's own memory, which bounds their rounding error. */
void channels_run(const work *at, range rows, int64_t partial)
{
    const expression *self = at->plan->details;
    const channel_match *match = self->channels;
    channel_formula formula = channels_formula(at, rows.first);
    formula.sums = formula.sums ? at->own : NULL;
    formula.products = formula.products ? at->own + self->width : NULL;
    work_fill(at, at->own, 0, self->kept_size ? 2 * self->width : 0);
    at->kernels->take_channels(&formula, range_size(rows), self->width);
    for (part role = SUMS; role <= PRODUCTS; role++)
        if (match->operands[role])
            work_copy(at, partial_result(at, match->operands[role] - 1, partial),
                      at->own + (role - SUMS) * self->width, self->width, COMBINE_SUM);
}
