/* What a pretrained model's preprocessing says about text: its tokenizer, and what the model reads. */
#include "data/text/text_model.h"

#include "core/base/text/json.h"
#include "core/context/context.h"
#include "data/preprocessing/remember.h"
#include "data/tokenizers/unicode/python_strings.h"
#include "data/tokenizers/unicode/unicode.h"

static void destroy(void *handle)
{
    text_model *self = handle;
    if (self->tokenizer)
        tokenizer_free(self->tokenizer);
}

static uint64_t key_of(const json_t *entry, const text_model *facts)
{
    const char *model_type = json_string_at(entry, "model_type");
    int numbers[] = {facts->positions, facts->predicts_next, facts->has_token_types, facts->lowers_case};
    uint64_t key = hash_string(hash_bytes(0, numbers, sizeof numbers), model_type ? model_type : "");
    return random_mix(key, remembered_hash_files(entry));
}

static text_model *find_built(mr_context *mr, uint64_t key)
{
    for (object *handle = mr->newest; handle; handle = handle->older)
        if (handle->destroy == destroy && ((text_model *)handle)->key == key)
            return (text_model *)handle;
    return NULL;
}

/* The configuration holds one template, or a list of named ones. */
static const char *default_template(const json_t *given)
{
    for (size_t i = 0; i < json_array_size(given); i++)
        if (text_equal(json_string_at(json_array_get(given, i), "name"), "default"))
            return json_string_at(json_array_get(given, i), "template");
    return json_string_value(given);
}

static const char *copy_chat_template(arena *memory, const json_t *files)
{
    const char *own_file = json_string_at(files, "chat_template.jinja");
    const char *settings = json_string_at(files, "tokenizer_config.json");
    if (own_file || !settings)
        return arena_string(memory, own_file);
    json_t *parsed = json_parse(memory->error, settings, JSON_DECODE_INT_AS_REAL, NULL);
    const char *copy = arena_string(memory, default_template(json_object_get(parsed, "chat_template")));
    json_decref(parsed);
    return copy;
}

text_model *text_model_of_entry(mr_context *mr, const json_t *entry)
{
    const json_t *files = json_object_get(entry, "files");
    text_model facts = {.positions = remembered_integer(entry, "positions"),
                        .predicts_next = json_is_true(json_object_get(entry, "predicts_next")),
                        .has_token_types = json_is_true(json_object_get(entry, "token_types")),
                        .lowers_case = json_is_true(json_object_get(entry, "lower_case"))};
    if (!json_is_object(files) || facts.positions < 1)
        error_set(&mr->error, MR_BAD_DATA,
                  "the saved preprocessing lacks its tokenizer's files, or the model's number of positions");
    if (!object_ready(mr))
        return NULL;
    uint64_t key = key_of(entry, &facts);
    text_model *self = find_built(mr, key);
    if (self)
        return self;
    self = object_new(mr, sizeof *self, destroy);
    if (!self)
        return NULL;
    facts.base = self->base;
    *self = facts;
    self->tokenizer = tokenizer_new(&mr->error, files, json_string_at(entry, "model_type"));
    self->chat_template = copy_chat_template(&self->base.memory, files);
    if (!object_ready(self))
        return NULL;
    self->key = key; /* only now, so that one which failed is never found */
    return self;
}

text_model *text_model_open(mr_context *mr, const char *preprocessing)
{
    json_t *transforms = remembered_parse(&mr->error, preprocessing);
    const json_t *entry = remembered_find(transforms, "subwords");
    if (!entry)
        error_set(&mr->error, MR_INVALID_ARGUMENT,
                  "this model has no tokenizer; load a pretrained text model, whose folder holds one");
    text_model *self = entry ? text_model_of_entry(mr, entry) : NULL;
    json_decref(transforms);
    return self;
}

/* A text that is not UTF-8 is left for the tokenizer to refuse. */
static void lower_case(arena *memory, text_span *given)
{
    if (given->bytes && utf8_sound_length(*given) == given->length)
        *given = python_lower(memory, *given);
}

bool text_model_encode(const text_model *self, arena *memory, encoding_request request, encoded_text *out)
{
    if (self->lowers_case) {
        lower_case(memory, &request.first);
        lower_case(memory, &request.second);
    }
    return tokenizer_encode(self->tokenizer, memory, &request, out);
}

const char *text_model_end_token(const text_model *self, error_state *error)
{
    const char *token = tokenizer_special(self->tokenizer, "eos_token");
    if (token && tokenizer_find(self->tokenizer, token) >= 0)
        return token;
    error_set(error, MR_INVALID_ARGUMENT,
              "the model has no token to end a text with; name one as \"eos_token\" in its "
              "tokenizer_config.json");
    return NULL;
}
