/* The transform that applies a pretrained model's tokenizer. */
#include "data/text/subwords.h"

#include "core/base/text/json.h"
#include "data/iterator/iterator.h"
#include "data/preprocessing/remember.h"
#include "data/sources/text_arrays.h"
#include "data/text/chat.h"
#include "data/text/packing.h"
#include "data/text/token_arrays.h"

#include <string.h>

typedef struct subwords {
    const text_model *model;
    const char *text_name;
    int length;
    const chat_format *chat; /* NULL if the model has none that is known, */
    const char *chat_fault;  /* which matters only once a chat comes */
} subwords;

/* One example on its way to tokens. */
typedef struct example {
    const subwords *transform;
    mr_element *element;
    arena memory;
} example;

/* Takes a text out of the element. Its bytes are NULL if there is none, and on failure. */
static text_span take_text(example *self, const char *name)
{
    const mr_array *array = mr_element_find(self->element, name);
    if (!array)
        return (text_span){0};
    if (array->dtype != MR_BYTES || array->shape.rank != 1) {
        error_set(self->memory.error, MR_INVALID_ARGUMENT, "\"%s\" is %s %s, not one text to tokenize", name,
                  shape_text(array->shape).text, mr_dtype_name(array->dtype));
        return (text_span){0};
    }
    text_span taken = {array->data ? array->data : "", array_bytes(array)};
    element_remove(self->element, array);
    return taken;
}

static bool encode_texts(example *self, encoded_text *out)
{
    const subwords *transform = self->transform;
    encoding_request request = {.adds_special = true, .most = (size_t)transform->length};
    request.first = take_text(self, transform->text_name);
    request.second = take_text(self, TEXT_PAIR_ARRAY);
    if (!request.first.bytes)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT,
                    "the model reads text, but there is none in an array \"%s\"", transform->text_name);
    if (request.second.bytes && transform->model->predicts_next)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT,
                    "a language model takes no pairs of texts; give prompts and completions as JSON Lines");
    if (self->memory.error->code || !text_model_encode(transform->model, &self->memory, request, out))
        return false;
    self->element->shortfalls |= out->was_truncated ? SHORTFALL_TRUNCATED : 0;
    return true;
}

static bool ends_with(text_span whole, const char *end)
{
    size_t length = strlen(end);
    return whole.length >= length && memcmp(whole.bytes + whole.length - length, end, length) == 0;
}

static bool mark_completion(example *self, text_span prompt, text_span completion, marked_tokens *out)
{
    const text_model *model = self->transform->model;
    const char *end = text_model_end_token(model, self->memory.error);
    if (!end)
        return false;
    text whole = {.memory = &self->memory};
    text_append_span(&whole, prompt);
    text_append_span(&whole, completion);
    text_append(&whole, "%s", ends_with(completion, end) ? "" : end);
    encoding_request request = {span_of_text(&whole), .adds_special = true};
    if (!marked_tokens_start(model, &self->memory, request, out))
        return false;
    request.first = prompt;
    for (size_t i = marked_tokens_within(out, model, &self->memory, request); i < out->ids.count; i++)
        out->is_target[i] = true;
    return !self->memory.error->code;
}

static bool mark_replies(example *self, text_span messages, marked_tokens *out)
{
    const subwords *transform = self->transform;
    if (!transform->chat)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT, "%s", transform->chat_fault);
    return chat_mark_replies(transform->chat, &self->memory, messages, (size_t)transform->length, out);
}

static bool mark_targets(example *self, marked_tokens *out)
{
    text_span messages = take_text(self, MESSAGES_ARRAY);
    text_span prompt = take_text(self, PROMPT_ARRAY);
    text_span completion = take_text(self, COMPLETION_ARRAY);
    if (messages.bytes)
        return mark_replies(self, messages, out);
    if (prompt.bytes && completion.bytes)
        return mark_completion(self, prompt, completion, out);
    encoded_text plain;
    if (!encode_texts(self, &plain))
        return false;
    out->ids = plain.ids;
    return true;
}

static bool prepare_for_language_model(example *self)
{
    int length = self->transform->length;
    marked_tokens tokens = {0};
    if (!mark_targets(self, &tokens))
        return false;
    if (tokens.ids.count > (size_t)length) {
        tokens.ids.count = (size_t)length;
        self->element->shortfalls |= SHORTFALL_TRUNCATED;
    }
    return token_arrays_for_language_model(self->element, &tokens, length);
}

static bool prepare_for_encoder(example *self)
{
    encoded_text tokens;
    return encode_texts(self, &tokens) &&
           token_arrays_for_encoder(self->element, self->transform->model, &tokens, self->transform->length);
}

static bool apply_subwords(const invocation *self, mr_element *element)
{
    if (mr_element_find(element, TOKEN_IDS_ARRAY)) /* as a file of arrays may hold */
        return true;
    example next = {self->settings, element, {.error = element->error}};
    bool done =
        (next.transform->model->predicts_next ? prepare_for_language_model : prepare_for_encoder)(&next);
    arena_free(&next.memory);
    return done;
}

static const dataset_kind subwords_kind = {.name = "subwords", .apply = apply_subwords};

static void open_chat(mr_dataset *self, const json_t *entry)
{
    subwords *transform = self->settings;
    arena *memory = &self->base.memory;
    transform->chat = chat_format_new(memory, transform->model, json_string_at(entry, "date"));
    if (transform->chat || memory->error->code == MR_OUT_OF_MEMORY)
        return;
    error_state fault = *memory->error;
    error_clear(memory->error);
    transform->chat_fault = arena_string(memory, fault.message);
}

/* The date that a template writes is remembered, so that a run which resumes tomorrow sees the same tokens.
 */
static json_t *entry_to_remember(const mr_dataset *self, const json_t *entry)
{
    const subwords *transform = self->settings;
    const char *date =
        transform->chat && self->is.text_form == TEXT_RECORDS ? chat_date(transform->chat) : NULL;
    json_t *copy = json_copy((json_t *)entry);
    if (json_object_size(copy) == json_object_size(entry))
        return date ? json_with(copy, "date", json_string(date)) : copy;
    json_decref(copy);
    return NULL;
}

static mr_dataset *tokenize_each(mr_dataset *input, text_model *model, const json_t *entry, int length)
{
    subwords settings = {model, input->is.text_name ? input->is.text_name : "x", .length = length};
    mr_dataset *self = array_transform_new(input, &subwords_kind, NULL, &settings, sizeof settings);
    if (!self || !object_hold(self, model))
        return NULL;
    if (model->predicts_next)
        open_chat(self, entry);
    dataset_remember(self, entry_to_remember(self, entry));
    return dataset_finish(self);
}

/* Reads up to the first target, which is seldom far. Bad examples are left for the pipeline to report. */
static void check_for_targets(mr_dataset *self)
{
    if (dataset_live_source(self) || self->is.size == MR_FOREVER)
        return;
    mr_scope *scope = mr_scope_begin(self->base.context);
    mr_iterator *iterator = iterator_new(&(mr_iterator_new_options){.dataset = self, .epochs = 1},
                                         (reading){.skips_bad = true, .is_quiet = true, .prefetch = -1});
    const shortfall_counts *seen = iterator ? &iterator->collector->shortfalls : NULL;
    while (mr_iterator_next(iterator) && seen->without_target == seen->examples)
        continue;
    if (object_ready(iterator) && seen->examples && seen->without_target == seen->examples)
        error_set(dataset_error(self), MR_BAD_DATA, "%s: there is nothing to learn, since %s",
                  dataset_first_source(self)->name,
                  seen->truncated ? "no example has a target left after it is truncated; raise the length, "
                                    "with --sequence-length or .length"
                                  : "no example has a target: a text needs two tokens, and a chat a reply");
    mr_scope_end(scope);
}

static bool check_length(mr_dataset *input, const text_model *model, int length)
{
    if (length > model->positions)
        dataset_refuse(input,
                       "a length of %d tokens is more than the model's %d positions; choose a smaller one",
                       length, model->positions);
    if (length < 2)
        dataset_refuse(input, "a pretrained model needs a length of at least 2 tokens, not %d", length);
    return object_ready(input);
}

mr_dataset *subwords_new(mr_dataset *input, const json_t *entry)
{
    text_model *model = object_ready(input) ? text_model_of_entry(input->base.context, entry) : NULL;
    int length = remembered_integer(entry, "length");
    if (!model || !check_length(input, model, length))
        return NULL;
    bool packs = model->predicts_next &&
                 (input->is.text_form == TEXT_DOCUMENTS || input->is.text_form == TEXT_PASSAGES);
    mr_dataset *self = packs ? packing_new(input, model, length) : tokenize_each(input, model, entry, length);
    if (!self)
        return NULL;
    self->is.most_tokens = length;
    self->is.has_subwords = true;
    self->is.vocabulary_size = tokenizer_size(model->tokenizer);
    self->is.text_form = TEXT_EXAMPLES;
    if (model->predicts_next) {
        self->is.class_names = NULL;
        self->is.class_count = 0;
    }
    if (packs)
        dataset_remember(self, json_incref((json_t *)entry));
    else if (model->predicts_next)
        check_for_targets(self);
    return dataset_finish(self);
}
