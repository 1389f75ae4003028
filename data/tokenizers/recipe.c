/* Reads a model's tokenizer files, and settles what they say between them. */
#include "data/tokenizers/recipe.h"

#include "data/tokenizers/unicode/unicode.h"

#include <stdlib.h>

enum {
    MOST_NAMED = 8192
};

typedef struct reading {
    arena *memory;
    const json_t *files;
    tokenizer_recipe *recipe;
} reading;

static bool has_file(const reading *self, const char *name)
{
    return json_is_string(json_object_get(self->files, name));
}

/* These two take over the value, which is NULL if memory ran out. */
static bool set(reading *self, json_t *members, const char *key, json_t *value)
{
    return json_object_set_new(members, key, value) == 0 || error_out_of_memory(self->memory->error);
}

static bool append(reading *self, json_t *list, json_t *value)
{
    return json_array_append_new(list, value) == 0 || error_out_of_memory(self->memory->error);
}

/* A file that is missing gives an empty object. */
static json_t *parse(reading *self, const char *name, size_t flags)
{
    json_error_t problem;
    const char *source = has_file(self, name) ? json_string_at(self->files, name) : "{}";
    json_t *parsed = json_parse(self->memory->error, source, flags, &problem);
    if (json_is_object(parsed) && is_sound(self->memory))
        return parsed;
    if (parsed)
        error_set(self->memory->error, MR_BAD_DATA, "%s: it must hold a JSON object", name);
    else
        error_set(self->memory->error, MR_BAD_DATA, "%s: line %d: %s; fetch the file again", name,
                  problem.line, problem.text);
    json_decref(parsed);
    return NULL;
}

static bool take_line(text_span *rest, text_span *line)
{
    if (!rest->length)
        return false;
    size_t end = span_find(*rest, span_of("\n"), 0);
    *line = span_between(*rest, 0, end - (end && rest->bytes[end - 1] == '\r'));
    *rest = span_from(*rest, end + (end < rest->length));
    return true;
}

static bool read_lines(reading *self, const char *name, text_span *lines)
{
    if (!has_file(self, name))
        return DAMAGED(self->memory, "the tokenizer needs tokenizer.json or %s, and both are missing", name);
    *lines = span_of_json(json_object_get(self->files, name));
    if (utf8_sound_length(*lines) < lines->length || memchr(lines->bytes, 0, lines->length))
        return DAMAGED(self->memory, "%s: it is not text in UTF-8", name);
    return true;
}

static bool read_word_list(reading *self, json_t *model)
{
    text_span rest, line;
    if (!read_lines(self, "vocab.txt", &rest) || !set(self, model, "vocab", json_object()))
        return false;
    json_t *tokens = json_object_get(model, "vocab");
    for (json_int_t id = 0; take_line(&rest, &line); id++)
        if (json_object_setn_new_nocheck(tokens, line.bytes, unicode_skip_spaces_back(line, line.length),
                                         json_integer(id)))
            return error_out_of_memory(self->memory->error);
    return true;
}

static bool read_merge_list(reading *self, json_t *model)
{
    text_span rest, line;
    if (!read_lines(self, "vocab.json", &rest) || !read_lines(self, "merges.txt", &rest) ||
        !set(self, model, "vocab", parse(self, "vocab.json", 0)) || !set(self, model, "merges", json_array()))
        return false;
    json_t *merges = json_object_get(model, "merges");
    while (take_line(&rest, &line))
        if (!span_starts_with(line, span_of("#version")) &&
            !append(self, merges, json_stringn_nocheck(line.bytes, line.length)))
            return false;
    return true;
}

static bool read_older_files(reading *self)
{
    tokenizer_recipe *recipe = self->recipe;
    if (recipe->class->older_files == NO_OLDER_FILES)
        return UNSUPPORTED(self->memory,
                           "tokenizer.json is missing; save the tokenizer with transformers to make it");
    if (!set(self, recipe->parts, "model", json_object()))
        return false;
    json_t *model = json_object_get(recipe->parts, "model");
    bool is_word_list = recipe->class->older_files == WORD_LIST;
    recipe->source = is_word_list ? "vocab.txt" : "vocab.json and merges.txt";
    return is_word_list ? read_word_list(self, model) : read_merge_list(self, model);
}

/* An object in special_tokens_map.json is a special token, whatever it says. */
static bool take_special_tokens(reading *self, json_t *map)
{
    const char *key;
    json_t *value, *settings = self->recipe->settings;
    json_object_foreach (map, key, value) {
        json_t *known = json_object_get(settings, key);
        if (json_object_get(value, "content") && !set(self, value, "special", json_true()))
            return false;
        bool extends =
            text_equal(key, "extra_special_tokens") && json_is_array(known) && json_is_array(value);
        if (extends ? json_array_extend(known, value) : json_object_set(settings, key, value))
            return error_out_of_memory(self->memory->error);
    }
    return true;
}

/* What the files give as the token of one id. */
typedef struct numbered_token {
    int32_t id;
    size_t place;
    json_t *token;
} numbered_token;
typedef LIST(numbered_token) numbered_tokens;

static int compare_numbers(const void *a, const void *b)
{
    const numbered_token *first = a, *second = b;
    return first->id != second->id ? first->id - second->id
                                   : (first->place > second->place) - (first->place < second->place);
}

static bool note_token(reading *self, numbered_tokens *list, int32_t id, json_t *token)
{
    return is_sound(self->memory) && LIST_PUSH(self->memory, list, (numbered_token){id, list->count, token});
}

/* Of two with one id, the later counts. */
static bool add_in_order(reading *self, numbered_tokens *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_numbers);
    for (size_t i = 0; i < list->count; i++)
        if ((i + 1 == list->count || list->items[i + 1].id != list->items[i].id) &&
            !append(self, self->recipe->added, json_incref(list->items[i].token)))
            return false;
    return true;
}

static bool list_configured_tokens(reading *self, json_t *tokens)
{
    numbered_tokens list = {0};
    const char *key;
    json_t *token;
    json_object_foreach (tokens, key, token) {
        char *end;
        long id = strtol(key, &end, 10);
        if (end == key || *end || id < 0 || id >= MOST_TOKEN_IDS)
            return DAMAGED(self->memory, "tokenizer_config.json: \"%s\" is not the id of a token", key);
        if (!note_token(self, &list, (int32_t)id, token))
            return false;
    }
    return add_in_order(self, &list);
}

static bool is_named_special(json_t *settings, const char *content)
{
    for (const char *const *role = special_token_roles; *role; role++)
        if (text_equal(recipe_token_text(json_object_get(settings, *role)), content))
            return true;
    const json_t *extras = json_object_get(settings, "extra_special_tokens");
    for (size_t i = 0; i < json_array_size(extras); i++)
        if (text_equal(recipe_token_text(json_array_get(extras, i)), content))
            return true;
    return false;
}

/* `ids` is added_tokens.json. Its values are replaced by whole tokens, which it keeps alive. */
static bool list_older_tokens(reading *self, json_t *ids)
{
    numbered_tokens list = {0};
    const char *content;
    json_t *value;
    json_object_foreach (ids, content, value) {
        int32_t id = field_number(self->memory, value, "each id in added_tokens.json");
        bool is_special = is_named_special(self->recipe->settings, content);
        json_t *token =
            json_pack("{ss sb sb}", "content", content, "special", is_special, "normalized", !is_special);
        if (!set(self, ids, content, token) || !note_token(self, &list, id, token))
            return false;
    }
    size_t place;
    json_array_foreach (json_object_get(self->recipe->parts, "added_tokens"), place, value) {
        int32_t id = field_number(self->memory, json_object_get(value, "id"),
                                  "each added token's id in tokenizer.json");
        if (!note_token(self, &list, id, value))
            return false;
    }
    return add_in_order(self, &list);
}

/* Where tokenizer_config.json lists the added tokens, the two older files for them do not count. */
static bool list_added_tokens(reading *self)
{
    json_t *configured = json_object_get(self->recipe->settings, "added_tokens_decoder");
    const json_t *own = json_object_get(self->recipe->parts, "added_tokens");
    if (own && !json_is_array(own))
        return DAMAGED(self->memory, "tokenizer.json: \"added_tokens\" must be a list");
    if (configured && !json_is_object(configured))
        return DAMAGED(self->memory,
                       "tokenizer_config.json: \"added_tokens_decoder\" must map ids to tokens");
    if (configured)
        return list_configured_tokens(self, configured);
    json_t *map = parse(self, "special_tokens_map.json", 0), *ids = parse(self, "added_tokens.json", 0);
    bool listed = map && ids && take_special_tokens(self, map) && list_older_tokens(self, ids);
    json_decref(map);
    json_decref(ids);
    return listed;
}

static bool set_default(reading *self, const char *key, json_t *value)
{
    json_t *settings = self->recipe->settings;
    return !value || json_object_get(settings, key) || set(self, settings, key, json_incref(value));
}

/* Leaves "extra_special_tokens" a list: it has an older name, and as an object it gives tokens roles. Both
 * tokenizer_config.json and special_tokens_map.json need this. */
static bool settle_extra_tokens(reading *self)
{
    json_t *settings = self->recipe->settings;
    if (!set_default(self, "extra_special_tokens", json_object_get(settings, "additional_special_tokens")))
        return false;
    json_object_del(settings, "additional_special_tokens");
    json_t *roles = json_incref(json_object_get(settings, "extra_special_tokens"));
    if (json_is_object(roles)) {
        json_object_del(settings, "extra_special_tokens");
        if (json_object_update(settings, roles) != 0)
            error_out_of_memory(self->memory->error);
    }
    json_decref(roles);
    if (json_object_size(settings) + json_array_size(json_object_get(settings, "extra_special_tokens")) >
        MOST_NAMED)
        return UNSUPPORTED(self->memory, "the tokenizer names more than %d settings and special tokens",
                           MOST_NAMED);
    return is_sound(self->memory);
}

static bool set_defaults(reading *self)
{
    const tokenizer_recipe *recipe = self->recipe;
    json_t *defaults = json_parse(self->memory->error, recipe->class->defaults, 0, NULL), *value;
    const char *key;
    json_object_foreach (defaults, key, value) /* json_object_update_missing would hide a failure */
        set_default(self, key, value);
    json_decref(defaults);
    return is_sound(self->memory) &&
           set_default(self, "pad_token",
                       json_member(json_object_get(recipe->parts, "padding"), "pad_token")) &&
           set_default(self, "truncation_side",
                       json_member(json_object_get(recipe->parts, "truncation"), "direction"));
}

static bool choose_class(reading *self, const char *model_type)
{
    tokenizer_recipe *recipe = self->recipe;
    recipe->class = tokenizer_class_choose(self->memory, recipe->settings, recipe->parts, model_type);
    if (!recipe->class)
        error_prefix(self->memory->error, "tokenizer_config.json");
    return recipe->class;
}

bool recipe_read(arena *memory, const json_t *files, const char *model_type, tokenizer_recipe *out)
{
    reading self = {memory, files, out};
    *out = (tokenizer_recipe){.source = "tokenizer.json", .added = json_array()};
    if (!out->added)
        return error_out_of_memory(memory->error);
    /* "model_max_length" is often too large for an integer. */
    if (!(out->settings = parse(&self, "tokenizer_config.json", JSON_DECODE_INT_AS_REAL)) ||
        !(out->parts = parse(&self, "tokenizer.json", JSON_ALLOW_NUL)) || !choose_class(&self, model_type))
        return false;
    if (has_file(&self, "tokenizer.json")) { /* its post-processor decides these */
        json_object_del(out->settings, "add_bos_token");
        json_object_del(out->settings, "add_eos_token");
    } else if (!read_older_files(&self)) {
        return false;
    }
    return settle_extra_tokens(&self) && list_added_tokens(&self) && settle_extra_tokens(&self) &&
           set_defaults(&self) && tokenizer_class_rebuild(memory, out->class, out->settings, out->parts);
}

void recipe_free(tokenizer_recipe *self)
{
    json_decref(self->parts);
    json_decref(self->settings);
    json_decref(self->added);
}
