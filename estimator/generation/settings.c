/* Reading a generation's settings from its options and from the model's generation_config.json. */
#include "estimator/generation/settings.h"

#include "core/base/random.h"
#include "core/base/text/json.h"
#include "estimator/generation/transcript.h"

#include <float.h>

enum {
    USUAL_NEW_TOKENS = 256,
    USUAL_TOP_K = 50,
};

typedef struct reader {
    arena *memory;
    const char *file; /* that `config` came from */
    json_t *config;   /* NULL if there is none */
    const settings_request *request;
} reader;

/* The keys that would change the text, unless they are null, empty or have this value. */
static const struct {
    const char *key;
    double neutral;
    bool is_for_sampling;
} unsupported[] = {
    {"bad_words_ids", NAN, false},
    {"begin_suppress_tokens", NAN, false},
    {"constraints", NAN, false},
    {"dola_layers", NAN, false},
    {"encoder_no_repeat_ngram_size", 0, false},
    {"encoder_repetition_penalty", 1, false},
    {"epsilon_cutoff", 0, true},
    {"eta_cutoff", 0, true},
    {"exponential_decay_length_penalty", NAN, false},
    {"force_words_ids", NAN, false},
    {"forced_bos_token_id", NAN, false},
    {"forced_eos_token_id", NAN, false},
    {"guidance_scale", 1, false},
    {"max_time", NAN, false},
    {"min_length", 0, false},
    {"min_new_tokens", 0, false},
    {"min_p", 0, true},
    {"no_repeat_ngram_size", 0, false},
    {"num_beam_groups", 1, false},
    {"num_beams", 1, false},
    {"num_return_sequences", 1, false},
    {"penalty_alpha", 0, false},
    {"sequence_bias", NAN, false},
    {"suppress_tokens", NAN, false},
    {"token_healing", NAN, false},
    {"top_h", NAN, true},
    {"typical_p", 1, true},
    {"watermarking_config", NAN, false},
};

/* NULL for null too. */
static const json_t *value_of(const reader *self, const char *key)
{
    return json_member(self->config, key);
}

static bool is_neutral(const json_t *value, double neutral)
{
    return !value || json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_number(value) && json_number_value(value) == neutral);
}

static bool check_support(const reader *self, bool samples)
{
    text keys = {.memory = self->memory};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if ((samples || !unsupported[i].is_for_sampling) &&
            !is_neutral(value_of(self, unsupported[i].key), unsupported[i].neutral))
            text_append(&keys, "%s%s", keys.length ? ", " : "", unsupported[i].key);
    return !keys.length ||
           FAIL(self->memory->error, MR_UNSUPPORTED,
                "the model's %s sets %s, which Millrace cannot generate with; remove that from the file",
                self->file, text_string(&keys));
}

typedef struct number_range {
    double least, most;
    bool is_whole;
    const char *wording;
} number_range;

static const number_range counts = {0, 0x1p53, true, "a whole number that is not negative, and at most 2^53"};
static const number_range lengths = {1, 0x1p53, true, "a positive whole number"};
static const number_range ids = {0, INT32_MAX, true, "the id of a token"};
static const number_range temperatures = {0, FLT_MAX, false, "a finite number that is not negative"};
static const number_range factors = {FLT_MIN, FLT_MAX, false, "a finite, positive number"};
static const number_range shares = {0, 1, false, "a number from 0 to 1"};

static bool is_within(double value, const number_range *range)
{
    return value >= range->least && value <= range->most && (!range->is_whole || value == floor(value));
}

/* A failure stays in the arena's error, and gives a number that is in range. So do the next two. */
static double stored_number(const reader *self, const char *key, const json_t *value,
                            const number_range *range)
{
    if (json_is_number(value) && is_within(json_number_value(value), range))
        return json_number_value(value);
    error_set(self->memory->error, MR_BAD_DATA, "in the model's %s, %s must be %s; correct the file",
              self->file, key, range->wording);
    return range->least;
}

static double given_number(const reader *self, const char *name, double value, const number_range *range)
{
    if (is_within(value, range))
        return value;
    error_set(self->memory->error, MR_INVALID_ARGUMENT, "%s is %.9g; it must be %s", name, value,
              range->wording);
    return range->least;
}

static double number(const reader *self, const char *key, mr_optional given, const number_range *range,
                     double fallback)
{
    const json_t *stored = value_of(self, key);
    if (given.set)
        return given_number(self, key, given.value, range);
    return stored ? stored_number(self, key, stored, range) : fallback;
}

static bool wants_sampling(const reader *self)
{
    const mr_generate_options *options = self->request->options;
    const json_t *stored = value_of(self, "do_sample");
    if (stored && !json_is_boolean(stored))
        return FAIL(self->memory->error, MR_BAD_DATA,
                    "in the model's %s, do_sample must be true or false; correct the file", self->file);
    return options->temperature.set || options->top_k.set || options->top_p.set || json_is_true(stored);
}

static sampling_rules read_sampling(const reader *self)
{
    const mr_generate_options *options = self->request->options;
    uint64_t seed = options->seed.set ? (uint64_t)given_number(self, "seed", options->seed.value, &counts)
                                      : self->request->seed;
    sampling_rules rules = {.key = random_mix(seed, RANDOM_FOR_INFERENCE)};
    rules.repetition_penalty = number(self, "repetition_penalty", options->repetition_penalty, &factors, 1);
    if (!wants_sampling(self))
        return rules;
    rules.temperature = number(self, "temperature", options->temperature, &temperatures, 1);
    rules.top_k = (int64_t)number(self, "top_k", options->top_k, &counts, USUAL_TOP_K);
    rules.top_p = number(self, "top_p", options->top_p, &shares, 1);
    return rules;
}

static void read_limits(const reader *self, generation_settings *settings)
{
    int64_t given = self->request->options->max_new_tokens;
    settings->max_new_tokens =
        (int64_t)number(self, "max_new_tokens", (mr_optional){given != 0, (double)given}, &lengths,
                        value_of(self, "max_length") ? 0 : USUAL_NEW_TOKENS);
    if (!settings->max_new_tokens)
        settings->max_length = (int64_t)number(self, "max_length", (mr_optional){0}, &lengths, 0);
}

/* For a key that holds one value or a list. NULL past the end. */
static const json_t *item_of(const reader *self, const char *key, size_t index)
{
    const json_t *value = value_of(self, key);
    return json_is_array(value) ? json_array_get(value, index) : index ? NULL : value;
}

static int32_t token_of_role(const tokenizer *words, const char *role)
{
    const char *token = tokenizer_special(words, role);
    return token ? tokenizer_find(words, token) : -1;
}

/* The tokenizer's count only for a model that has no configuration. */
static bool read_tokens(const reader *self, generation_settings *settings)
{
    const tokenizer *words = self->request->tokenizer;
    settings->start_token =
        (int32_t)number(self, "bos_token_id", (mr_optional){0}, &ids, token_of_role(words, "bos_token"));
    if (!self->config)
        return LIST_PUSH(self->memory, &settings->end_tokens, token_of_role(words, "eos_token"));
    const json_t *item;
    for (size_t i = 0; (item = item_of(self, "eos_token_id", i)); i++)
        if (!LIST_PUSH(self->memory, &settings->end_tokens,
                       (int32_t)stored_number(self, "eos_token_id", item, &ids)))
            return false;
    return true;
}

/* A special token never shows in the text, so it is watched for as a token. */
static bool add_stop(const reader *self, generation_settings *settings, const char *stop)
{
    if (!stop || !*stop)
        return FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                    "a stop string is empty or no text; leave it out");
    int32_t token = tokenizer_find(self->request->tokenizer, stop);
    if (token >= 0 && token_is_hidden(self->request->tokenizer, self->memory, token))
        return LIST_PUSH(self->memory, &settings->end_tokens, token);
    stop = arena_string(self->memory, stop);
    return stop && LIST_PUSH(self->memory, &settings->stops, stop);
}

static bool read_stops(const reader *self, generation_settings *settings)
{
    const char *const *given = self->request->options->stop;
    bool added = true;
    for (size_t i = 0; added && given && given[i]; i++)
        added = add_stop(self, settings, given[i]);
    for (size_t i = 0; added && !given && item_of(self, "stop_strings", i); i++)
        added = add_stop(self, settings, json_string_value(item_of(self, "stop_strings", i)));
    return added;
}

/* As in transformers, config.json counts only where the model has no file for generation. */
static bool open_config(reader *self)
{
    error_state *error = self->memory->error;
    const char *pretrained = self->request->pretrained;
    json_t *record = pretrained ? json_parse(error, pretrained, 0, NULL) : NULL;
    const json_t *files = json_object_get(record, "files");
    self->file = json_string_at(files, "generation_config.json") ? "generation_config.json" : "config.json";
    const char *contents = json_string_at(files, self->file);
    self->config = contents ? json_parse(error, contents, 0, NULL) : NULL;
    if (contents && !json_is_object(self->config))
        error_set(error, MR_BAD_DATA, "the model's %s is no JSON object; correct or remove the file",
                  self->file);
    json_decref(record);
    return !error->code;
}

bool settings_read(generation_settings *settings, arena *memory, const settings_request *request)
{
    reader self = {memory, .request = request};
    *settings = (generation_settings){0};
    if (open_config(&self) && read_tokens(&self, settings) && read_stops(&self, settings)) {
        read_limits(&self, settings);
        settings->sampling = read_sampling(&self);
        check_support(&self, settings->sampling.temperature > 0);
    }
    json_decref(self.config);
    return !memory->error->code;
}
