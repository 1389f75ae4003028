/* Turning sentences into token ids, with a vocabulary that is given, learned or remembered. */
#include "data/transforms/tokenize.h"

#include "core/base/integers.h"
#include "core/base/text/json.h"
#include "data/engine/names.h"
#include "data/engine/plan.h"
#include "data/preprocessing/compare.h"
#include "data/text/census.h"

enum {
    UNKNOWN_ID = 1,
    FIRST_TOKEN_ID = 2,
    BYTE_IDS = FIRST_TOKEN_ID + 256,
    USUAL_MAX_TOKENS = 20000,
    USUAL_MOST_WORDS = 256,
    USUAL_MOST_CHARACTERS = 1024,
};

typedef struct tokenizer {
    token_rules rules;
    name_index vocabulary;
    int length;
    bool has_chosen_rules;
    bool fits_longest; /* its length is that of the longest sentence that it learned from, within reason */
} tokenizer;

static int64_t id_of(const tokenizer *self, const splitter *from)
{
    int64_t place = self->rules == TOKENS_BYTES
                        ? (uint8_t)from->token[0]
                        : name_index_find(&self->vocabulary, from->token, from->length);
    return place < 0 ? UNKNOWN_ID : FIRST_TOKEN_ID + place;
}

static bool apply_tokenize(const invocation *self, mr_element *element)
{
    const tokenizer *known = self->settings;
    mr_array *array = element_need(element, self->name);
    if (array && array->dtype != MR_BYTES) /* ids already, as a saved model's data may hold */
        return true;
    splitter tokens;
    if (!array || !splitter_start(element->error, &element->memory, known->rules, array, &tokens))
        return false;
    int64_t room = known->length ? known->length : (int64_t)tokens.sentence.length;
    int64_t *ids = element_add(element, self->name, MR_INT64, MR_SHAPE(room));
    if (!ids)
        return false;
    int64_t count = 0, unknown = 0;
    for (; count < room && splitter_next(&tokens); count++) {
        ids[count] = id_of(known, &tokens);
        unknown += ids[count] == UNKNOWN_ID;
    }
    element->shortfalls |= splitter_next(&tokens) ? SHORTFALL_TRUNCATED : 0;
    element->shortfalls |= 2 * unknown > count ? SHORTFALL_MOSTLY_UNKNOWN : 0;
    array->shape.dims[0] = known->length ? room : count;
    memset(ids + count, 0, (size_t)(array->shape.dims[0] - count) * sizeof *ids);
    return true;
}

static const dataset_kind tokenize_kind = {.name = "tokenize", .apply = apply_tokenize};

static mr_dataset *begin(mr_dataset *input, const char *name, const char *tokens, tokenizer settings)
{
    if (!input || !token_rules_from_name(dataset_error(input), tokens, &settings.rules))
        return NULL;
    if (settings.length < 0)
        return dataset_refuse(input, "tokenize needs a positive length");
    mr_dataset *self = array_transform_new(input, &tokenize_kind, name, &settings, sizeof settings);
    if (self)
        ((tokenizer *)self->settings)->vocabulary.memory = &self->base.memory;
    return self;
}

/* Keras's rules go unnamed, as in release 1.0, whose fingerprints hold the entry's text. */
static mr_dataset *finish(mr_dataset *self)
{
    if (!self || !object_ready(self))
        return NULL;
    const tokenizer *known = self->settings;
    const name_list *tokens = &known->vocabulary.names;
    self->is.vocabulary_size = known->rules == TOKENS_BYTES ? BYTE_IDS : FIRST_TOKEN_ID + (int)tokens->count;
    self->is.most_tokens = known->length;
    dataset_remember(self,
                     json_pack("{ss ss* si so}", "stage", "tokenize", "tokens",
                               known->rules == TOKENS_KERAS ? NULL : token_rules_name(known->rules), "length",
                               known->length, "vocabulary", json_strings(tokens->items, tokens->count)));
    return dataset_finish(self);
}

static void take_vocabulary(mr_dataset *self, const char *const *tokens)
{
    tokenizer *known = self->settings;
    if (known->rules == TOKENS_BYTES && text_count(tokens))
        dataset_refuse(self, "bytes have fixed ids, so they take no vocabulary");
    for (; tokens && *tokens && object_ready(self); tokens++)
        name_index_append(&known->vocabulary, *tokens, strlen(*tokens));
}

typedef struct size_limit {
    int64_t ids; /* 0 is none */
    bool is_models;
} size_limit;

static void report_cut(const mr_dataset *self, const census *found, size_t kept, size_limit limit)
{
    int64_t lost = 0;
    for (size_t i = kept; i < found->counts.count; i++)
        lost += found->counts.items[i].count;
    mr_log(
        self->base.context, limit.is_models ? MR_LOG_WARNING : MR_LOG_INFO,
        "%s: %s only %zu of the %zu different tokens, so %.3g%% of the text is unknown; to keep all, %s %zu",
        dataset_first_source(self)->name,
        limit.is_models ? "the model's embedding has room for" : "the vocabulary keeps", kept,
        found->counts.count, 100 * (double)lost / (double)found->total,
        limit.is_models ? "its rows must number" : "raise --max-tokens or .max_tokens to",
        FIRST_TOKEN_ID + found->counts.count);
}

static void keep_commonest(mr_dataset *self, const census *found, size_limit limit)
{
    tokenizer *known = self->settings;
    size_t kept = limit.ids ? (size_t)smaller(limit.ids - FIRST_TOKEN_ID, (int64_t)found->counts.count)
                            : found->counts.count;
    for (size_t i = 0; i < kept && object_ready(self); i++)
        name_index_append(&known->vocabulary, found->counts.items[i].token,
                          strlen(found->counts.items[i].token));
    if (kept < found->counts.count && object_ready(self))
        report_cut(self, found, kept, limit);
}

static void learn(mr_dataset *self, size_limit limit)
{
    tokenizer *known = self->settings;
    int least_ids = known->rules == TOKENS_BYTES ? BYTE_IDS : FIRST_TOKEN_ID + 1;
    if (limit.ids && limit.ids < least_ids)
        dataset_refuse(self, "tokenize needs %s of at least %d, not %" PRId64,
                       limit.is_models ? "an embedding with a size" : "max_tokens", least_ids, limit.ids);
    if (!object_ready(self) || (known->rules == TOKENS_BYTES && !known->fits_longest))
        return;
    arena memory = {.error = dataset_error(self)};
    census found = census_take(&memory, self->inputs.items[0], self->name, known->rules);
    keep_commonest(self, &found, limit);
    bool has_words = known->rules == TOKENS_KERAS || known->rules == TOKENS_WORDS;
    if (known->fits_longest)
        known->length =
            (int)smaller(larger(found.longest, 1), has_words ? USUAL_MOST_WORDS : USUAL_MOST_CHARACTERS);
    arena_free(&memory);
}

mr_dataset *mr_dataset_tokenize_ex(const mr_dataset_tokenize_options *options)
{
    mr_dataset_tokenize_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    bool predates_rules = given.struct_size <= offsetof(mr_dataset_tokenize_options, tokens);
    const char *usual = given.vocabulary || predates_rules ? "keras" : "words";
    mr_dataset *self = begin(given.dataset, given.name, given.tokens ? given.tokens : usual,
                             (tokenizer){.length = given.length, .has_chosen_rules = given.tokens != NULL});
    if (self && given.vocabulary)
        take_vocabulary(self, given.vocabulary);
    else if (self)
        learn(self, (size_limit){.ids = given.max_tokens});
    return finish(self);
}

mr_dataset *tokenize_learning(mr_dataset *input, const mr_dataset_prepare_options *options)
{
    if (input && input->is.text_form == TEXT_PAIRS)
        return dataset_refuse(
            input, "only a pretrained model takes pairs of texts; choose one, with --text or .text");
    mr_shape shape = options->input_shape;
    int length = options->length ? options->length : shape.rank == 1 ? (int)larger(shape.dims[0], 0) : 0;
    bool predates_rules = options->struct_size <= offsetof(mr_dataset_prepare_options, tokens);
    const char *usual = predates_rules ? "keras" : "words";
    tokenizer settings = {
        .length = length, .has_chosen_rules = options->tokens != NULL, .fits_longest = !length};
    mr_dataset *self =
        begin(input, options->dataset->is.text_name, options->tokens ? options->tokens : usual, settings);
    if (self && !options->max_tokens && options->embedding_rows)
        learn(self, (size_limit){options->embedding_rows, .is_models = true});
    else if (self)
        learn(self, (size_limit){.ids = options->max_tokens ? options->max_tokens : USUAL_MAX_TOKENS});
    return finish(self);
}

static const char *rules_of_entry(const json_t *entry)
{
    const char *tokens = json_string_at(entry, "tokens");
    return tokens ? tokens : "keras";
}

static mr_dataset *from_entry(mr_dataset *input, const json_t *entry, const char *name, int length)
{
    mr_dataset *self = begin(input, name, rules_of_entry(entry), (tokenizer){.length = length});
    if (!self)
        return NULL;
    arena memory = {.error = dataset_error(self)};
    take_vocabulary(self, remembered_strings(&memory, entry, "vocabulary"));
    arena_free(&memory);
    return finish(self);
}

mr_dataset *tokenize_again(mr_dataset *input, const json_t *entry)
{
    return from_entry(input, entry, json_string_at(entry, "name"), remembered_integer(entry, "length"));
}

bool tokenize_check_rules(mr_dataset *dataset, const json_t *transforms, const char *tokens)
{
    const json_t *entry = remembered_find(transforms, "tokenize");
    if (tokens && !token_rules_from_name(dataset_error(dataset), tokens, &(token_rules){0}))
        return false;
    if (tokens && remembered_find(transforms, "subwords"))
        dataset_refuse(dataset, "a pretrained model has its own tokenizer; leave out --tokens or .tokens");
    if (tokens && entry && !text_equal(tokens, rules_of_entry(entry)))
        dataset_refuse(dataset,
                       "the model's tokens are \"%s\", not \"%s\"; leave out --tokens or "
                       ".tokens; " NEW_PREPROCESSING_ADVICE,
                       rules_of_entry(entry), tokens);
    return object_ready(dataset);
}

static bool has_default_rules(const mr_dataset *transform)
{
    const tokenizer *known = transform->settings;
    return transform->kind == &tokenize_kind && known->rules == TOKENS_WORDS && !known->has_chosen_rules;
}

/* Copies the transforms that follow the ones which it replaces. */
static mr_dataset *with_entry(mr_dataset *transform, const json_t *entry)
{
    if (!dataset_holds(transform, has_default_rules))
        return transform;
    if (has_default_rules(transform)) {
        const tokenizer *known = transform->settings;
        return from_entry(transform->inputs.items[0], entry, transform->name,
                          known->fits_longest ? remembered_integer(entry, "length") : known->length);
    }
    if (transform->kind->remake) {
        mr_dataset *input = with_entry(transform->inputs.items[0], entry);
        return input ? transform->kind->remake(transform, input) : NULL;
    }
    mr_dataset *copy = dataset_copy(transform);
    for (size_t i = 0; object_ready(copy) && i < copy->inputs.count; i++) {
        mr_dataset *input = with_entry(transform->inputs.items[i], entry);
        if (input && object_hold(copy, input))
            copy->inputs.items[i] = input;
    }
    return dataset_finish(copy);
}

mr_dataset *tokenize_follow_model(mr_dataset *dataset, const char *preprocessing)
{
    if (!preprocessing || !object_ready(dataset) || !dataset_holds(dataset, has_default_rules))
        return dataset;
    json_t *transforms = remembered_skim(dataset_error(dataset), preprocessing);
    const json_t *entry = remembered_find(transforms, "tokenize");
    if (entry && !json_object_get(entry, "tokens"))
        dataset = with_entry(dataset, entry);
    json_decref(transforms);
    return dataset_finish(dataset);
}

int mr_dataset_vocabulary_size(const mr_dataset *dataset)
{
    return object_ready(dataset) ? dataset->is.vocabulary_size : 0;
}
