/* What normalizers, pre-tokenizers and decoders share. */
#include "data/tokenizers/steps/step.h"

bool steps_add(arena *memory, step_list *steps, text_step step)
{
    if (steps->count == MOST_STEPS)
        return UNSUPPORTED(memory, "it has more than %d steps", MOST_STEPS);
    steps->items[steps->count++] = step;
    return is_sound(memory);
}

bool steps_add_kind(arena *memory, const json_t *part, step_list *steps, const step_kind *kind)
{
    return kind && (kind->read ? kind->read(memory, part, steps) : steps_add(memory, steps, kind->step));
}

bool steps_add_with_pattern(arena *memory, const json_t *part, step_list *steps, text_step step)
{
    const json_t *source = json_object_get(part, "pattern");
    bool is_literal = json_object_get(source, "String");
    step.pattern.literal = field_text(memory, source, is_literal ? "String" : "Regex", NULL);
    if (!step.pattern.literal.length)
        return UNSUPPORTED(memory, "its pattern is empty");
    return steps_add(memory, steps, step) &&
           (is_literal ||
            pattern_compile(memory, step.pattern.literal, &steps->items[steps->count - 1].pattern));
}

bool steps_add_each(arena *memory, const json_t *part, const char *key, step_list *steps,
                    bool (*read)(arena *, const json_t *, step_list *))
{
    const json_t *members = field_list(memory, part, key);
    for (size_t i = 0; i < json_array_size(members); i++)
        if (!read(memory, json_array_get(members, i), steps))
            return false;
    return members;
}

void steps_free(step_list *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        pattern_free(&steps->items[i].pattern);
}

void step_replace(const text_step *self, text_span source, step_state *state)
{
    pattern_search *search = &state->search;
    size_t done = 0;
    if (!source.length || !pattern_begin(&self->pattern, search, source))
        return;
    for (; pattern_next(&self->pattern, search); done = search->end) {
        text_append_span(&state->out, span_between(source, done, search->start));
        text_append_span(&state->out, self->content);
        if (!step_check_growth(state->out.memory, source.length, state->out.length))
            return;
    }
    text_append_span(&state->out, span_from(source, done));
}

const prepend_scheme *prepend_scheme_read(arena *memory, const json_t *part)
{
    static const prepend_scheme schemes[] = {
        {"always", true, false}, {"first", true, true}, {"never", false, false}};
    const char *fallback = field_flag(memory, part, "add_prefix_space", true) ? "always" : "never";
    return FIELD_CHOICE(memory, part, "prepend_scheme", fallback, schemes);
}

step_state *step_states_new(arena *memory, const step_list *steps)
{
    step_state *states = arena_allocate(memory, steps->count, sizeof *states);
    for (size_t i = 0; states && i < steps->count; i++)
        states[i].out.memory = states[i].search.copy.memory = memory;
    return states;
}

bool step_check_growth(arena *memory, size_t original, size_t grown)
{
    enum {
        MOST_GROWTH = 64
    };
    if (grown > MOST_GROWTH * original + LONGEST_FIELD)
        return DAMAGED(memory, "the tokenizer makes a text over %d times as long", MOST_GROWTH);
    return is_sound(memory);
}
