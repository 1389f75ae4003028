/* Gives added tokens their ids, and finds them in a text. */
#include "data/tokenizers/added.h"

#include "data/tokenizers/unicode/unicode.h"

typedef struct adding {
    arena *memory;
    const token_model *model;
    added_tokens *tokens;
    token_vocabulary with_roles;
    size_t listed; /* how many of them the files list; naming one of those changes nothing */
    LIST(const json_t *) named;
} adding;

const added_token *added_token_with_content(const added_tokens *self, text_span content)
{
    int32_t place = token_vocabulary_find(&self->places_by_content, content);
    return place >= 0 ? &self->list.items[place] : NULL;
}

const added_token *added_token_with_id(const added_tokens *self, int32_t id)
{
    const pair_entry *entry = id >= 0 ? pair_table_find(&self->places_by_id, id, 0) : NULL;
    return entry ? &self->list.items[entry->number] : NULL;
}

/* A plain string is a special token. */
static added_token read_token(arena *memory, const json_t *value, bool has_role)
{
    added_token token = {.is_special = true};
    if (json_is_string(value)) {
        const char *content = arena_string(memory, json_string_value(value));
        token.content = span_of(content ? content : "");
        return token;
    }
    token.content = field_text(memory, value, "content", NULL);
    token.is_special = has_role || field_flag(memory, value, "special", false);
    token.is_normalized = field_flag(memory, value, "normalized", !token.is_special);
    token.is_single_word = field_flag(memory, value, "single_word", false);
    token.strips_left = field_flag(memory, value, "lstrip", false);
    token.strips_right = field_flag(memory, value, "rstrip", false);
    return token;
}

/* As in the tokenizers library, the id that a file gives does not count: a new token gets the next one. */
static bool add(adding *work, added_token token)
{
    added_tokens *self = work->tokens;
    if (!is_sound(work->memory) || !token.content.length)
        return is_sound(work->memory);
    int32_t place = token_vocabulary_find(&self->places_by_content, token.content);
    if (place >= 0) {
        token.id = self->list.items[place].id;
        token.is_special |= self->list.items[place].is_special;
        self->list.items[place] = token;
        return true;
    }
    token.id = token_vocabulary_find(&work->model->vocabulary, token.content);
    token.id = token.id >= 0 ? token.id : self->next_id;
    self->next_id = token.id >= self->next_id ? token.id + 1 : self->next_id;
    pair_entry *entry = pair_table_add(work->memory->error, &self->places_by_id, token.id, 0);
    if (!entry)
        return false;
    entry->number = (int32_t)self->list.count;
    return token_vocabulary_add(work->memory, &self->places_by_content, token.content, entry->number) &&
           LIST_PUSH(work->memory, &self->list, token);
}

/* Besides the usual roles, a model may have its own, such as "image_token". */
static bool is_role(const char *key, const json_t *value)
{
    return text_equal(strrchr(key, '_'), "_token") && recipe_token_text(value);
}

static bool note_roles(adding *work, json_t *settings)
{
    const char *key;
    json_t *value;
    json_object_foreach (settings, key, value)
        if (is_role(key, value))
            token_vocabulary_add(work->memory, &work->with_roles, span_of(recipe_token_text(value)), 0);
    return is_sound(work->memory);
}

static bool is_there_already(const adding *work, added_token token)
{
    const added_token *old = added_token_with_content(work->tokens, token.content);
    return old && old->is_special == token.is_special && old->is_normalized == token.is_normalized &&
           old->is_single_word == token.is_single_word && old->strips_left == token.strips_left &&
           old->strips_right == token.strips_right;
}

static bool add_listed(adding *work, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        added_token token = read_token(work->memory, value, false);
        bool has_role = token_vocabulary_find(&work->with_roles, token.content) >= 0;
        if (!is_there_already(work, token) &&
            !add(work, has_role ? read_token(work->memory, value, true) : token))
            return false;
    }
    return true;
}

static bool was_named_alike(const adding *work, const json_t *value)
{
    for (size_t i = 0; i < work->named.count; i++)
        if (json_equal(work->named.items[i], value))
            return true;
    return false;
}

static bool add_named(adding *work, const json_t *value, bool has_role, bool resets)
{
    if (!value)
        return true;
    added_token token = read_token(work->memory, value, has_role);
    if (resets)
        return add(work, (added_token){token.content, .is_special = true});
    int32_t place = token_vocabulary_find(&work->tokens->places_by_content, token.content);
    if (place >= 0 && ((size_t)place < work->listed || was_named_alike(work, value)))
        return true;
    return LIST_PUSH(work->memory, &work->named, value) && add(work, token);
}

static bool add_all_named(adding *work, json_t *settings, bool resets)
{
    work->listed = work->tokens->list.count;
    for (const char *const *role = special_token_roles; *role; role++)
        add_named(work, json_member(settings, *role), true, resets);
    const char *key;
    json_t *value;
    json_object_foreach (settings, key, value)
        if (is_role(key, value))
            add_named(work, value, true, resets);
    size_t place;
    json_array_foreach (json_object_get(settings, "extra_special_tokens"), place, value)
        add_named(work, value, false, resets);
    return is_sound(work->memory);
}

static bool make_findable(arena *memory, added_finder *finder, text_span sought, int32_t place)
{
    if (!sought.length)
        return true;
    finder->starts[(uint8_t)sought.bytes[0]] = true;
    for (size_t at = 0; at < sought.length;)
        finder->has_spaces |= unicode_is(utf8_next(sought, &at), TRAIT_SPACE);
    return trie_add(memory->error, &finder->places, sought, place);
}

static bool make_all_findable(arena *memory, const step_list *normalizer, added_tokens *self)
{
    step_state *states = step_states_new(memory, normalizer);
    /* Backwards, since of two that are normalized alike the first counts. */
    for (size_t i = self->list.count; states && i--;) {
        added_token *token = &self->list.items[i];
        token->sought = token->content;
        if (token->is_normalized && !normalizer_apply(normalizer, states, &token->sought))
            return false;
        token->sought.bytes = arena_copy(memory, token->sought.bytes, token->sought.length, 1);
        if (!token->sought.bytes ||
            !make_findable(memory, token->is_normalized ? &self->normalized : &self->raw, token->sought,
                           (int32_t)i))
            return false;
    }
    return states;
}

bool added_tokens_read(arena *memory, const tokenizer_recipe *recipe, const token_model *model,
                       const step_list *normalizer, added_tokens *self)
{
    adding work = {memory, model, .tokens = self};
    self->next_id = (int32_t)model->size;
    self->splits_special = field_flag(memory, recipe->settings, "split_special_tokens", false);
    return add_listed(&work, json_object_get(recipe->parts, "added_tokens")) &&
           note_roles(&work, recipe->settings) && add_listed(&work, recipe->added) &&
           add_all_named(&work, recipe->settings, recipe->class->resets_special_tokens) &&
           make_all_findable(memory, normalizer, self);
}

void added_tokens_free(added_tokens *self)
{
    pair_table_free(&self->places_by_id);
    pair_table_free(&self->raw.places);
    pair_table_free(&self->normalized.places);
}

static bool touches_a_word(text_span source, size_t start, size_t end)
{
    return (start && unicode_is(utf8_at(source, utf8_before(source, start)), TRAIT_WORD)) ||
           (end < source.length && unicode_is(utf8_at(source, end), TRAIT_WORD));
}

static void accept(const added_token *token, text_span source, size_t start, size_t end, added_match *match)
{
    size_t taken = match->end; /* by the match before, whose spaces this one may lie in */
    *match = (added_match){start > taken ? start : taken, end, token->id, .resume = end};
    if (token->strips_left)
        match->start = taken + unicode_skip_spaces_back(span_from(source, taken), match->start - taken);
    if (token->strips_right)
        match->end = unicode_skip_spaces(source, end > taken ? end : taken);
}

bool added_tokens_next(const added_tokens *self, const added_finder *finder, text_span source,
                       added_match *match)
{
    for (size_t at = match->resume; finder->places.count && at < source.length; at++) {
        if (!finder->starts[(uint8_t)source.bytes[at]])
            continue;
        trie_walk longest = {0};
        while (trie_next(&finder->places, span_from(source, at), &longest))
            continue;
        if (!longest.length)
            continue;
        const added_token *token = &self->list.items[longest.id];
        size_t end = at + longest.length;
        if (!(token->is_special && self->splits_special) &&
            !(token->is_single_word && touches_a_word(source, at, end))) {
            accept(token, source, at, end, match);
            return true;
        }
        at = end - 1;
    }
    *match = (added_match){source.length, source.length, -1, source.length};
    return false;
}
