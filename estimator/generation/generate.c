/* Generating text: from the prompt to tokens, a token at a time through the model, and back to text. */
#include <millrace/generate.h>

#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "data/text/chat.h"
#include "estimator/estimator.h"
#include "estimator/generation/decoder.h"
#include "estimator/generation/settings.h"
#include "estimator/generation/transcript.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* One call. */
typedef struct generation {
    const mr_generate_options *options;
    mr_estimator *estimator;
    arena *memory;
    const text_model *words;
    generation_settings settings;

    token_list prompt, tokens; /* the latter are the new ones */
    int32_t vocabulary;
    float *logits;
    sampler sampler;
    transcript transcript;
    double start, first_token_time;
} generation;

static bool check_call(const mr_generate_options *options)
{
    const mr_estimator *estimator = options->estimator;
    error_state *error = estimator->base.memory.error;
    if (!options->prompt)
        return FAIL(error, MR_INVALID_ARGUMENT, "there is no prompt; give one, even if it is empty");
    if (estimator->model->function)
        return FAIL(error, MR_INVALID_ARGUMENT, "a model_fn cannot generate text; use a pretrained model");
    if (estimator->generation.is_running)
        return FAIL(error, MR_INVALID_ARGUMENT, "on_text cannot generate with the estimator that calls it");
    return !estimator->steps.pipeline ||
           FAIL(error, MR_UNSUPPORTED, "a model that is cut into stages cannot generate; use one device");
}

/* The estimator holds the tokenizer, which is slow to build. */
static bool open_tokenizer(generation *self)
{
    mr_estimator *estimator = self->estimator;
    text_model *words = text_model_open(estimator->base.context, estimator->model->signature.preprocessing);
    if (!words || !object_hold(estimator, words))
        return false;
    if (estimator->generation.words)
        object_let_go(estimator, estimator->generation.words);
    self->words = estimator->generation.words = words;
    return words->predicts_next ||
           FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                "the model does not predict the next token; only a causal language model can generate text");
}

static bool read_settings(generation *self)
{
    settings_request request = {self->options, self->estimator->model->signature.pretrained,
                                self->words->tokenizer, self->estimator->base.context->seed};
    return settings_read(&self->settings, self->memory, &request);
}

/* A reply ends with the template's token, of which a model that was not made for chats does not know. */
static bool encode_chat(generation *self)
{
    const chat_format *format = chat_format_new(self->memory, self->words, NULL);
    return format && LIST_PUSH(self->memory, &self->settings.end_tokens, chat_end_token(format)) &&
           chat_prompt(format, self->memory, self->options->system, self->options->prompt, &self->prompt);
}

static bool encode_text(generation *self)
{
    const char *prompt = self->options->prompt;
    encoding_request request = {{prompt, strlen(prompt)}, .adds_special = true};
    encoded_text encoded;
    if (!text_model_encode(self->words, self->memory, request, &encoded))
        return false;
    self->prompt = encoded.ids;
    if (self->prompt.count)
        return true;
    return self->settings.start_token >= 0
               ? LIST_PUSH(self->memory, &self->prompt, self->settings.start_token)
               : FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                      "the prompt is empty, and the model has no token to start a text with; give some text");
}

static bool encode_prompt(generation *self)
{
    if (!(self->options->chat || self->options->system ? encode_chat(self) : encode_text(self)))
        return false;
    generation_settings *settings = &self->settings;
    int64_t length = (int64_t)self->prompt.count;
    if (length > self->words->positions)
        return FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                    "the prompt has %" PRId64 " tokens, but the model takes at most %d; shorten it", length,
                    self->words->positions);
    if (!settings->max_new_tokens)
        settings->max_new_tokens = settings->max_length - length;
    return settings->max_new_tokens > 0 ||
           FAIL(self->memory->error, MR_INVALID_ARGUMENT,
                "the prompt's %" PRId64 " tokens fill the model's max_length; give max_new_tokens", length);
}

static bool open_decoder(mr_estimator *estimator)
{
    decoder *made = estimator->generation.decoder ? NULL : decoder_new(&estimator->steps);
    if (made && object_hold(estimator, made))
        estimator->generation.decoder = made;
    return estimator->generation.decoder;
}

static bool prepare_model(generation *self)
{
    mr_estimator *estimator = self->estimator;
    if (!steps_prepare(&estimator->steps, MR_PREDICT, (mr_numbers){0}) || !open_decoder(estimator))
        return false;
    self->vocabulary = decoder_vocabulary(estimator->generation.decoder, (int64_t)self->prompt.count);
    self->logits =
        self->vocabulary ? arena_allocate(self->memory, (size_t)self->vocabulary, sizeof(float)) : NULL;
    return self->logits &&
           sampler_start(&self->sampler, self->memory, self->settings.sampling, self->vocabulary);
}

static bool note_prompt(generation *self)
{
    for (size_t i = 0; i < self->prompt.count; i++) {
        if (self->prompt.items[i] >= self->vocabulary)
            return FAIL(self->memory->error, MR_BAD_DATA,
                        "the prompt has the token %" PRId32 ", but the model knows only %" PRId32
                        " tokens; its tokenizer does not fit it",
                        self->prompt.items[i], self->vocabulary);
        sampler_note(&self->sampler, self->prompt.items[i]);
    }
    return true;
}

/* In a hook, the request is left for the training too. */
static bool is_asked_to_stop(mr_estimator *estimator)
{
    return estimator->is_training ? atomic_load(&estimator->stop_requested)
                                  : atomic_exchange(&estimator->stop_requested, false);
}

static bool check_logits(const generation *self)
{
    int32_t finite = 0;
    for (int32_t i = 0; i < self->vocabulary; i++)
        finite += fabsf(self->logits[i]) < INFINITY;
    return finite == self->vocabulary || FAIL(self->memory->error, MR_NOT_FINITE,
                                              "the logits for new token %zu are not finite; the model's "
                                              "weights are damaged, or too large for "
                                              "its precision",
                                              self->tokens.count + 1);
}

static bool add_token(generation *self)
{
    if (!check_logits(self))
        return false;
    int32_t token =
        sampler_choose(&self->sampler, self->logits, (int64_t)(self->prompt.count + self->tokens.count));
    sampler_note(&self->sampler, token);
    if (!self->tokens.count)
        self->first_token_time = clock_seconds();
    return LIST_PUSH(self->memory, &self->tokens, token) &&
           transcript_update(&self->transcript, self->tokens);
}

static bool has_end_token(const generation *self)
{
    const token_list *ends = &self->settings.end_tokens;
    for (size_t i = 0; self->tokens.count && i < ends->count; i++)
        if (ends->items[i] == self->tokens.items[self->tokens.count - 1])
            return true;
    return false;
}

static bool has_ended(const generation *self, mr_generation_end *end)
{
    const struct {
        bool holds;
        mr_generation_end end;
    } reasons[] = {
        {self->transcript.is_interrupted, MR_END_INTERRUPTED},
        {self->transcript.has_stop_string, MR_END_STOP_STRING},
        {has_end_token(self), MR_END_TOKEN},
        {(int64_t)self->tokens.count == self->settings.max_new_tokens, MR_END_MAX_NEW_TOKENS},
        {self->prompt.count + self->tokens.count == (size_t)self->words->positions, MR_END_POSITIONS},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].holds) {
            *end = reasons[i].end;
            return true;
        }
    *end = MR_END_INTERRUPTED;
    return is_asked_to_stop(self->estimator);
}

/* A long prompt takes several turns, so that it too can be interrupted. */
static bool continue_text(generation *self, mr_generation_end *end)
{
    const int32_t *unread = self->prompt.items;
    size_t count = self->prompt.count;
    while (!has_ended(self, end)) {
        size_t taken = decoder_read(self->estimator->generation.decoder, unread, count, self->logits);
        if (!taken || (taken == count && !add_token(self)))
            return false;
        unread = taken < count ? unread + taken : &self->tokens.items[self->tokens.count - 1];
        count = taken < count ? count - taken : 1;
    }
    return transcript_finish(&self->transcript);
}

static const mr_generation *write_text(generation *self)
{
    const mr_generate_options *options = self->options;
    self->transcript =
        (transcript){self->words->tokenizer, self->settings.stops.items, self->settings.stops.count,
                     options->on_text,       options->user_data,         .whole = {.memory = self->memory}};
    mr_generation_end end;
    bool is_written = continue_text(self, &end);
    decoder_forget(self->estimator->generation.decoder);
    if (!is_written)
        return NULL;
    double now = clock_seconds();
    double first = self->tokens.count ? self->first_token_time : now;
    mr_generation result = {text_string(&self->transcript.whole),
                            self->transcript.whole.length,
                            self->tokens.count,
                            self->tokens.items,
                            self->prompt.count,
                            end,
                            .prompt_seconds = first - self->start,
                            .token_seconds = now - first};
    return arena_copy(self->memory, &result, 1, sizeof result);
}

static const mr_generation *generate(const mr_generate_options *options, arena *memory)
{
    generation self = {options, options->estimator, memory, .start = clock_seconds()};
    bool is_ready = estimator_load(self.estimator, MR_PREDICT, &(batch){0}) && open_tokenizer(&self) &&
                    read_settings(&self) && encode_prompt(&self) && prepare_model(&self) &&
                    note_prompt(&self);
    return is_ready ? write_text(&self) : NULL;
}

const mr_generation *mr_generate_ex(const mr_generate_options *given)
{
    mr_generate_options options;
    if (!OPTIONS_READ(&options, given) || !check_call(&options))
        return NULL;
    mr_estimator *estimator = options.estimator;
    arena memory = {.error = estimator->base.memory.error};
    estimator->generation.is_running = true;
    const mr_generation *result = generate(&options, &memory);
    estimator->generation.is_running = false;
    arena_free(&estimator->call_memory); /* only now, since the prompt may be the last call's text */
    estimator->call_memory = memory;
    return estimator_conclude(estimator) ? result : NULL;
}
