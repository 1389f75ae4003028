/* Translates the steps of an expression into actions, in an order that keeps chains of them in x. */
#include "devices/cpu/tiling/expressions/actions.h"

typedef struct value {
    int uses;      /* by steps that have not been translated yet, and by outputs not yet stored */
    bool is_saved; /* at `place` */
    bool is_uniform;
    argument place;
} value;

typedef struct translation {
    const plan *plan;
    const access *accesses;
    script *script;
    int operand_count, first_temporary;
    int in_x; /* the step whose value x holds, or -1 */
    value values[MOST_STEPS];
    bool is_stored[MOST_OPERANDS], is_prefetched[MOST_OPERANDS], temporary_is_taken[MOST_STEPS];
    bool failed;
} translation;

static const cursor cursors[] = {
    [ACCESS_DIRECT] = CURSOR_POSITION,
    [ACCESS_UNIFORM] = CURSOR_FIXED,
    [ACCESS_PERIODIC] = CURSOR_PHASE,
    [ACCESS_COPIED] = CURSOR_POSITION,
};

/* A square has one. */
static int argument_count(const scalar_step *formula)
{
    bool is_square = formula->op == SCALAR_MULTIPLY && formula->arguments[0] == formula->arguments[1];
    return is_square ? 1 : scalar_argument_count(formula->op);
}

static void push(translation *self, action next)
{
    self->failed |= !LIST_PUSH(self->plan->memory, &self->script->actions, next);
}

/* A block's loads come in a burst, which the processor's own prefetching does not keep up with. */
static void prefetch(translation *self, argument used)
{
    const plan *owner = self->plan;
    if (used.cursor == CURSOR_FIXED || used.cursor == CURSOR_BOOL ||
        self->accesses[used.address] != ACCESS_DIRECT || self->is_prefetched[used.address])
        return;
    const operand *given = &owner->operands[used.address];
    for (int i = 0; i < self->operand_count; i++) /* an output may lie on an input */
        self->is_prefetched[i] |=
            self->accesses[i] == ACCESS_DIRECT && operands_start_together(given, &owner->operands[i]);
    bool is_repeated = given->combine || (given->shape.rank > 1 && !given->strides[given->shape.rank - 2]);
    int64_t size = mr_shape_size(given->shape);
    bool is_far = given->space == SPACE_PART ? size > 8 * LEAST_TILE : size * owner->groups > 2 * LEAST_TILE;
    if (is_far && !is_repeated && !owner->is_epilogue)
        push(self, (action){ACTION_PREFETCH * FORM_COUNT + (used.cursor == CURSOR_NARROW ? FORM_NARROW : 0),
                            {used}});
}

#define DOUBLE_ACTION_ROW(name, first, second) {name, first, second},
static const struct {
    uint32_t both, first, second;
} double_actions[] = {EVERY_DOUBLE_ACTION(DOUBLE_ACTION_ROW)};

/* Makes the last action do this one too, if the machine can. Prefetches in between change nothing. */
static bool merge_with_last(translation *self, action next)
{
    size_t count = self->script->actions.count;
    while (count && self->script->actions.items[count - 1].code / FORM_COUNT == ACTION_PREFETCH)
        count--;
    action *last = count ? &self->script->actions.items[count - 1] : NULL;
    for (size_t i = 0; last && !((last->code | next.code) & FORM_SWAPPED) && i < COUNT_OF(double_actions);
         i++)
        if (last->code / FORM_COUNT == double_actions[i].first &&
            next.code / FORM_COUNT == double_actions[i].second) {
            last->code = double_actions[i].both * FORM_COUNT + (last->code & FORM_FIRST_UNIFORM) +
                         (next.code & FORM_FIRST_UNIFORM ? FORM_SECOND_UNIFORM : 0);
            last->arguments[1] = next.arguments[0];
            return true;
        }
    return false;
}

static void emit(translation *self, int op, int form, argument first, argument second)
{
    action next = {(uint32_t)(op * FORM_COUNT + form), {first, second}};
    if (!merge_with_last(self, next))
        push(self, next);
    prefetch(self, first);
    prefetch(self, second);
}

static void emit_with(translation *self, int op, int form, const value *other)
{
    emit(self, op, form | (other->is_uniform ? FORM_FIRST_UNIFORM : 0), other->place, (argument){0});
}

/* Loads x from an operand of 16-bit values or bools, or stores it there. */
static void emit_packed(translation *self, bool stores, int index)
{
    static const int actions[2][2] = {{ACTION_LOAD_NARROW, ACTION_STORE_NARROW},
                                      {ACTION_LOAD_BOOL, ACTION_STORE_BOOL}};
    mr_dtype dtype = self->plan->operands[index].dtype;
    argument place = {(uint16_t)index, dtype == MR_BOOL ? CURSOR_BOOL : CURSOR_NARROW};
    if (stores && dtype == MR_BFLOAT16 && self->plan->kernels->pairs)
        emit(self, ACTION_STORE_NATIVELY, 0, place, (argument){0});
    else
        emit(self, actions[dtype == MR_BOOL][stores], dtype == MR_BFLOAT16 ? FORM_BFLOAT16 : 0, place,
             (argument){0});
}

static void release(translation *self, int index)
{
    value *used = &self->values[index];
    if (--used->uses == 0 && used->is_saved && used->place.address >= self->first_temporary)
        self->temporary_is_taken[used->place.address - self->first_temporary] = false;
}

/* Stores x, which holds this step, in a temporary block. */
static void save(translation *self, int index)
{
    int temporary = 0;
    while (self->temporary_is_taken[temporary])
        temporary++;
    self->temporary_is_taken[temporary] = true;
    self->script->temporaries = (int)larger(self->script->temporaries, temporary + 1);
    value *saved = &self->values[index];
    *saved = (value){saved->uses, true, false, {(uint16_t)(self->first_temporary + temporary), CURSOR_FIXED}};
    emit_with(self, ACTION_STORE, 0, saved);
}

/* Whether storing this output now would overwrite an input that a step other than its own still needs. */
static bool is_in_the_way(const translation *self, const operand *output)
{
    for (int i = 0; i < self->plan->source->step_count; i++) {
        const value *other = &self->values[i];
        const scalar_step *formula = &self->plan->steps[i];
        bool is_unread = other->is_saved ? other->place.address < self->plan->source->input_count
                                         : formula->op == SCALAR_INPUT;
        if (i != output->step && other->uses && is_unread &&
            operands_start_together(&self->plan->operands[formula->arguments[0]], output))
            return true;
    }
    return false;
}

/* Stores x in the outputs of its step that are free to be written. */
static void store_outputs(translation *self, int index)
{
    for (int i = self->plan->source->input_count; i < self->operand_count; i++) {
        const operand *output = &self->plan->operands[i];
        if (output->step != index || self->is_stored[i] || is_in_the_way(self, output))
            continue;
        value stored = {.is_saved = true,
                        .is_uniform = self->accesses[i] == ACCESS_UNIFORM,
                        .place = {(uint16_t)i, cursors[self->accesses[i]]}};
        bool combines = output->combine && self->accesses[i] != ACCESS_COPIED;
        int op = !combines ? ACTION_STORE : output->combine == COMBINE_SUM ? ACTION_ADD_TO : ACTION_MAXIMIZE;
        bool is_packed = operand_is_packed(output);
        if (is_packed)
            emit_packed(self, true, i);
        else
            emit_with(self, op, 0, &stored);
        self->is_stored[i] = true;
        release(self, index);
        stored.uses = self->values[index].uses;
        if (!combines && !is_packed && !self->values[index].is_saved)
            self->values[index] = stored;
    }
}

static void compute(translation *self, int index);

static void bring_to_x(translation *self, int index)
{
    if (self->in_x == index)
        return;
    if (!self->values[index].is_saved)
        compute(self, index);
    else
        emit_with(self, SCALAR_INPUT, 0, &self->values[index]);
    self->in_x = index;
}

static void bring_to_memory(translation *self, int index)
{
    if (!self->values[index].is_saved)
        bring_to_x(self, index);
    if (!self->values[index].is_saved)
        save(self, index);
}

static void compute_ternary(translation *self, int op, int in_x, const int32_t *others)
{
    bring_to_memory(self, others[0]);
    bring_to_memory(self, others[1]);
    bring_to_x(self, in_x);
    const value *first = &self->values[others[0]];
    const value *second = &self->values[others[1]];
    int form = (first->is_uniform ? FORM_FIRST_UNIFORM : 0) | (second->is_uniform ? FORM_SECOND_UNIFORM : 0);
    emit(self, op, form, first->place, second->place);
}

/* Whether a step is a product of two values in memory, which nothing else needs. */
static bool is_plain_product(const translation *self, int index)
{
    const scalar_step *formula = &self->plan->steps[index];
    return formula->op == SCALAR_MULTIPLY && argument_count(formula) == 2 && self->values[index].uses == 1 &&
           !self->values[index].is_saved && self->in_x != index &&
           self->values[formula->arguments[0]].is_saved && self->values[formula->arguments[1]].is_saved;
}

/* Spares the store of one term while the other is computed. */
static bool add_product(translation *self, int term, int product)
{
    const int32_t *factors = self->plan->steps[product].arguments;
    if (!is_plain_product(self, product) || (self->values[term].is_saved && self->in_x != term))
        return false;
    compute_ternary(self, ACTION_ADD_PRODUCT, term, factors);
    release(self, factors[0]);
    release(self, factors[1]);
    return true;
}

static void compute_binary(translation *self, const scalar_step *formula)
{
    int a = formula->arguments[0];
    int b = formula->arguments[1];
    if (formula->op == SCALAR_ADD && (add_product(self, a, b) || add_product(self, b, a)))
        return;
    if (!self->values[b].is_saved)
        bring_to_memory(self, a);
    bool swapped = self->values[a].is_saved && (!self->values[b].is_saved || self->in_x == b);
    bool commutes = formula->op == SCALAR_ADD || formula->op == SCALAR_MULTIPLY;
    bring_to_x(self, swapped ? b : a);
    emit_with(self, formula->op, swapped && !commutes ? FORM_SWAPPED : 0, &self->values[swapped ? a : b]);
}

/* `a < b ? x : 0`, which is how gradients pass a ReLU, takes one action. */
static void compute_where(translation *self, const scalar_step *formula)
{
    const scalar_step *condition = &self->plan->steps[formula->arguments[0]];
    const scalar_step *otherwise = &self->plan->steps[formula->arguments[2]];
    const value *known = &self->values[formula->arguments[0]];
    if (condition->op != SCALAR_LESS || known->is_saved || known->uses > 1 ||
        otherwise->op != SCALAR_CONSTANT || otherwise->integer != 0) {
        compute_ternary(self, SCALAR_WHERE, formula->arguments[0], formula->arguments + 1);
        return;
    }
    compute_ternary(self, ACTION_GATE, formula->arguments[1], condition->arguments);
    release(self, condition->arguments[0]);
    release(self, condition->arguments[1]);
}

static int action_of_one(const translation *self, scalar_operation op)
{
    if (op == SCALAR_TO_BFLOAT16 && self->plan->kernels->pairs)
        return ACTION_ROUND_NATIVELY;
    return op == SCALAR_MULTIPLY ? ACTION_SQUARE : (int)op;
}

/* Leaves the value in x, and in memory too unless it has just one use left. */
static void compute(translation *self, int index)
{
    const scalar_step *formula = &self->plan->steps[index];
    int count = argument_count(formula);
    if (count == 3) {
        compute_where(self, formula);
    } else if (count == 2) {
        compute_binary(self, formula);
    } else if (count == 0) {
        emit_packed(self, false, formula->arguments[0]);
    } else {
        bring_to_x(self, formula->arguments[0]);
        if (formula->op != SCALAR_COPY)
            emit(self, action_of_one(self, formula->op), 0, (argument){0}, (argument){0});
    }
    for (int i = 0; i < count; i++)
        release(self, formula->arguments[i]);
    self->in_x = index;
    store_outputs(self, index);
    if (self->values[index].uses > 1 && !self->values[index].is_saved)
        save(self, index);
}

static void count_uses(translation *self)
{
    const plan *expression = self->plan;
    for (int i = expression->source->input_count; i < self->operand_count; i++)
        self->values[expression->operands[i].step].uses++;
    for (int i = expression->source->step_count - 1; i >= 0; i--)
        for (int j = 0; self->values[i].uses && j < argument_count(&expression->steps[i]); j++)
            self->values[expression->steps[i].arguments[j]].uses++;
}

/* A packed input has no place, since only x can take it: it is computed, as other steps are. */
static void place_leaves(translation *self)
{
    for (int i = 0; i < self->plan->source->step_count; i++) {
        const scalar_step *leaf = &self->plan->steps[i];
        int uses = self->values[i].uses;
        if (leaf->op == SCALAR_INPUT && !operand_is_packed(&self->plan->operands[leaf->arguments[0]])) {
            access way = self->accesses[leaf->arguments[0]];
            self->values[i] =
                (value){uses, true, way == ACCESS_UNIFORM, {(uint16_t)leaf->arguments[0], cursors[way]}};
        } else if (leaf->op == SCALAR_CONSTANT) {
            size_t address = self->operand_count + self->script->constants.count;
            self->values[i] = (value){uses, true, true, {(uint16_t)address, CURSOR_FIXED}};
            self->failed |= !LIST_PUSH(self->plan->memory, &self->script->constants, leaf->constant);
        }
    }
    self->first_temporary = self->operand_count + (int)self->script->constants.count;
}

bool script_write(script *result, const plan *expression, const access *accesses)
{
    const instruction *source = expression->source;
    translation self = {expression, accesses, result, source->input_count + source->output_count, .in_x = -1};
    count_uses(&self);
    place_leaves(&self);

    /* An output that is in the way waits in a temporary block, so the second round finds none that is. */
    for (int round = 0; round < 2; round++)
        for (int i = source->input_count; i < self.operand_count; i++) {
            int index = expression->operands[i].step;
            if (self.is_stored[i])
                continue;
            bring_to_x(&self, index);
            store_outputs(&self, index);
            const value *left = &self.values[index];
            if (left->uses &&
                (!left->is_saved || (!self.is_stored[i] && left->place.address < source->input_count)))
                save(&self, index);
        }
    emit(&self, ACTION_END, 0, (argument){0}, (argument){0});
    return !self.failed;
}
