/* Chats as tokens, through a model's own template.
 *
 * The template is run, so the text is the model's whatever its default system message. Its format is told by
 * what it makes of a trial chat, and says which token ends a reply. */
#include "data/text/chat.h"

#include "core/base/text/json.h"
#include "data/text/jinja/template.h"
#include "data/tokenizers/classes.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#define WITHOUT_CHAT "give the model plain text, or prompts and completions, instead"

/* A turn is `opening`, the role, `after_role`, the content, `end_token` and `closing`. */
typedef struct turn_format {
    const char *opening, *after_role, *end_token, *closing;
} turn_format;

static const turn_format known_formats[] = {
    {"<|im_start|>", "\n", "<|im_end|>", "\n"},
    {"<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>", ""},
};

/* Only for naming a template that is refused. */
static const struct {
    const char *mark, *name;
} other_formats[] = {
    {"[INST]", "that of Llama 2 or Mistral"},          {"<start_of_turn>", "Gemma's"},
    {"<|assistant|>", "that of Zephyr or Phi"},        {"<｜Assistant｜>", "DeepSeek's"},
    {"<think>", "one for reasoning, such as Qwen3's"}, {"<|im_start|>", "a variant of ChatML"},
    {"<|start_header_id|>", "a variant of Llama 3's"},
};

struct chat_format {
    const text_model *model;
    const parsed_template *template;
    const turn_format *turns;
    const char *date;
};

static json_t *message_new(const char *role, const char *content)
{
    return json_pack("{ss ss}", "role", role, "content", content);
}

/* Takes over `messages`, which is NULL if memory ran out. The result is NULL on failure. */
static const char *render(const chat_format *self, arena *memory, json_t *messages, bool asks_for_reply)
{
    const tokenizer *words = self->model->tokenizer;
    json_t *variables = json_pack("{so sb sn sn}", "messages", messages, "add_generation_prompt",
                                  asks_for_reply, "tools", "documents");
    for (const char *const *role = special_token_roles; *role; role++)
        if (tokenizer_special(words, *role))
            variables = json_with(variables, *role, json_string(tokenizer_special(words, *role)));
    if (!variables)
        error_out_of_memory(memory->error);
    const char *rendered = variables ? template_render(self->template, memory, variables, self->date) : NULL;
    json_decref(variables);
    return rendered;
}

static bool has_format(const chat_format *self, arena *memory, const turn_format *turns)
{
    static const char *const trial[][2] = {{"user", "One?"}, {"assistant", "Two."}, {"user", "Three?"}};
    json_t *messages = json_array();
    text expected = {.memory = memory};
    for (size_t i = 0; i < COUNT_OF(trial); i++) {
        messages = json_appended(messages, message_new(trial[i][0], trial[i][1]));
        text_append(&expected, "%s%s%s%s%s%s", turns->opening, trial[i][0], turns->after_role, trial[i][1],
                    turns->end_token, turns->closing);
    }
    text_append(&expected, "%sassistant%s", turns->opening, turns->after_role);
    const char *rendered = render(self, memory, messages, true);
    return rendered && strlen(rendered) >= expected.length &&
           text_equal(rendered + strlen(rendered) - expected.length, text_string(&expected)) &&
           tokenizer_find(self->model->tokenizer, turns->end_token) >= 0;
}

static const char *name_of_other(const char *source)
{
    for (size_t i = 0; i < COUNT_OF(other_formats); i++)
        if (strstr(source, other_formats[i].mark))
            return other_formats[i].name;
    return "of an unknown kind";
}

static void refuse_template(error_state *error, const char *source)
{
    if (error->code == MR_OUT_OF_MEMORY)
        return;
    error_state cause = *error;
    error_clear(error);
    error_set(error, MR_UNSUPPORTED,
              "the model's chat template is %s%s%.300s%s, and only ChatML and Llama 3's are "
              "supported; " WITHOUT_CHAT,
              name_of_other(source), cause.code ? " (" : "", cause.code ? cause.message : "",
              cause.code ? ")" : "");
}

/* In English, whatever the program's locale. */
static const char *today(arena *memory)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm now = {0};
    localtime_r(&(time_t){time(NULL)}, &now);
    return arena_format(memory, "%02d %.3s %d", now.tm_mday, &months[3 * (size_t)now.tm_mon],
                        now.tm_year + 1900);
}

const chat_format *chat_format_new(arena *memory, const text_model *model, const char *date)
{
    if (!model->chat_template) {
        error_set(
            memory->error, MR_UNSUPPORTED,
            "the model has no chat template, in chat_template.jinja or tokenizer_config.json; take one that "
            "was tuned for chat, or " WITHOUT_CHAT);
        return NULL;
    }
    chat_format *self = arena_allocate(memory, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (chat_format){model, template_parse(memory, model->chat_template),
                          .date = date ? arena_string(memory, date) : today(memory)};
    for (size_t i = 0; !memory->error->code && !self->turns && i < COUNT_OF(known_formats); i++)
        self->turns = has_format(self, memory, &known_formats[i]) ? &known_formats[i] : NULL;
    if (!self->turns)
        refuse_template(memory->error, model->chat_template);
    return memory->error->code ? NULL : self;
}

const char *chat_date(const chat_format *self)
{
    return strstr(self->model->chat_template, "strftime_now") ? self->date : NULL;
}

int32_t chat_end_token(const chat_format *self)
{
    return tokenizer_find(self->model->tokenizer, self->turns->end_token);
}

bool chat_prompt(const chat_format *self, arena *memory, const char *system, const char *user,
                 token_list *out)
{
    errno = 0;
    json_t *messages = system ? json_appended(json_array(), message_new("system", system)) : json_array();
    messages = json_appended(messages, message_new("user", user));
    if (!messages) {
        json_blame_memory(memory->error);
        return FAIL(memory->error, MR_INVALID_ARGUMENT, "a message is not UTF-8; convert it");
    }
    const char *rendered = render(self, memory, messages, true);
    encoded_text encoded;
    if (!rendered ||
        !text_model_encode(self->model, memory, (encoding_request){.first = span_of(rendered)}, &encoded))
        return false;
    *out = encoded.ids;
    return true;
}

/* A chat whose replies are being found. */
typedef struct conversation {
    const chat_format *format;
    arena *memory;
    const json_t *messages;
    const char *whole;
    marked_tokens *tokens;
} conversation;

/* Takes over `last`. */
static json_t *first_messages_and(const json_t *messages, size_t count, json_t *last)
{
    json_t *some = json_array();
    for (size_t i = 0; i < count; i++)
        some = json_appended(some, json_incref(json_array_get(messages, i)));
    return json_appended(some, last);
}

/* Renders the chat with `reply` in the place of a message and nothing after it, and counts the tokens of the
 * whole up to that reply's end token, or through it. Takes over `reply`. */
static size_t count_tokens_until(const conversation *self, size_t place, json_t *reply, bool counts_end_token)
{
    const char *end_token = self->format->turns->end_token;
    const char *start =
        render(self->format, self->memory, first_messages_and(self->messages, place, reply), false);
    const char *end = NULL;
    for (const char *next = start; next && (next = strstr(next, end_token)); next++)
        end = next;
    size_t size = end ? (size_t)(end - start) + (counts_end_token ? strlen(end_token) : 0) : 0;
    if (end && strncmp(start, self->whole, size) == 0)
        return marked_tokens_within(self->tokens, self->format->model, self->memory,
                                    (encoding_request){.first = {self->whole, size}});
    error_set(self->memory->error, MR_UNSUPPORTED,
              "the model's chat template changes message %zu when others follow, so its tokens cannot be "
              "told apart; " WITHOUT_CHAT,
              place + 1);
    return 0;
}

static bool is_learned(const json_t *message)
{
    const json_t *weight = json_object_get(message, "weight");
    return text_equal(json_string_at(message, "role"), "assistant") &&
           !(json_is_number(weight) && json_number_value(weight) == 0);
}

static void mark_each_reply(const conversation *self, size_t most)
{
    size_t end = 0;
    for (size_t i = 0; i < json_array_size(self->messages) && end < most && !self->memory->error->code; i++) {
        json_t *message = json_array_get(self->messages, i);
        if (!is_learned(message))
            continue;
        size_t start = count_tokens_until(self, i, message_new("assistant", ""), false);
        end = start < most ? count_tokens_until(self, i, json_incref(message), true) : start;
        for (size_t token = start; token < end; token++)
            self->tokens->is_target[token] = true;
    }
}

bool chat_mark_replies(const chat_format *self, arena *memory, text_span messages, size_t most,
                       marked_tokens *out)
{
    text source = {.memory = memory};
    text_append_span(&source, messages);
    json_t *list = json_parse(memory->error, text_string(&source), JSON_DECODE_INT_AS_REAL, NULL);
    if (!json_is_array(list))
        error_set(memory->error, MR_BAD_DATA, "its messages are not a JSON list");
    const char *whole = memory->error->code ? NULL : render(self, memory, json_incref(list), false);
    if (whole && marked_tokens_start(self->model, memory, (encoding_request){.first = span_of(whole)}, out))
        mark_each_reply(&(conversation){self, memory, list, whole, out}, most);
    json_decref(list);
    return !memory->error->code;
}
