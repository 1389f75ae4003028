/* Runs a pre-tokenizer's steps, a word at a time, so that the work can stop when there are enough. */
#include "data/tokenizers/steps/step.h"
#include "data/tokenizers/unicode/unicode.h"

typedef struct splitting {
    const step_list *steps;
    step_state *states;
    word_receiver receiver;
    size_t original_length;
} splitting;

/* One step's way through one piece. The parts from `start` to `end` are joined and not yet handed on. */
typedef struct cutting {
    const splitting *work;
    size_t step;
    text_span piece;
    bool is_first;
    size_t start, end;
    bool last_matched;
} cutting;

static bool run_from(const splitting *work, size_t step, text_span piece, bool is_first);

static bool hand_on(cutting *self)
{
    text_span joined = span_between(self->piece, self->start, self->end);
    bool is_first = self->is_first && self->start == 0;
    self->start = self->end;
    return !joined.length || run_from(self->work, self->step + 1, joined, is_first);
}

static inline bool add_part(cutting *self, size_t end, bool matched)
{
    const text_step *step = &self->work->steps->items[self->step];
    matched ^= step->inverts;
    if (!step->cut->joins[self->last_matched][matched] && !hand_on(self))
        return false;
    self->end = end;
    self->last_matched = matched;
    if (matched && step->cut->removes)
        self->start = end;
    return true;
}

static bool add_match(cutting *self, size_t start, size_t end)
{
    return (start == self->end || add_part(self, start, false)) && add_part(self, end, true);
}

static bool cut_at_traits(cutting *self, unsigned traits)
{
    for (size_t at = 0, next = 0; at < self->piece.length; at = next)
        if (unicode_is(utf8_next(self->piece, &next), traits) && !add_match(self, at, next))
            return false;
    return true;
}

static bool cut_at_pattern(cutting *self, const pattern *sought, pattern_search *search)
{
    if (!pattern_begin(sought, search, self->piece))
        return false;
    while (pattern_next(sought, search))
        if (!add_match(self, search->start, search->end))
            return false;
    return is_sound(search->copy.memory);
}

static bool cut(cutting *self)
{
    const text_step *step = &self->work->steps->items[self->step];
    bool goes_on = step->traits
                       ? cut_at_traits(self, step->traits)
                       : cut_at_pattern(self, &step->pattern, &self->work->states[self->step].search);
    return goes_on && (self->end == self->piece.length || add_part(self, self->piece.length, false)) &&
           hand_on(self);
}

static bool run_from(const splitting *work, size_t step, text_span piece, bool is_first)
{
    for (; step < work->steps->count; step++) {
        const text_step *current = &work->steps->items[step];
        if (current->cut)
            return cut(&(cutting){.work = work, .step = step, .piece = piece, .is_first = is_first});
        if (current->is_for_first_piece && !is_first)
            continue;
        step_state *state = &work->states[step];
        state->out.length = 0;
        current->rewrite(current, piece, state);
        piece = span_of_text(&state->out);
        if (!step_check_growth(state->out.memory, work->original_length, piece.length))
            return false;
    }
    return work->receiver.take(work->receiver.context, piece);
}

bool pre_tokenizer_apply(const step_list *steps, step_state *states, text_span piece, bool is_first,
                         word_receiver receiver)
{
    return run_from(&(splitting){steps, states, receiver, piece.length}, 0, piece, is_first);
}
