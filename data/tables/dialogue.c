/* Records for a language model, as TRL has them: a prompt with its completion, or the messages of a chat. */
#include "data/tables/dialogue.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/sources/text_arrays.h"

/* A table that was saved as JSON has every key in each record, with null where it has no value. */
bool record_is_dialogue(const json_t *record)
{
    return json_member(record, "messages") ||
           (json_member(record, "prompt") && json_member(record, "completion"));
}

/* These would change what the template writes. */
static bool check_unsupported(error_state *error, const json_t *object)
{
    static const char *const keys[] = {"tools", "tool_calls", "documents", "chat_template_kwargs", "system"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_member(object, keys[i]);
        if (json_array_size(value) || json_object_size(value) || json_string_length(value))
            return FAIL(error, MR_UNSUPPORTED,
                        "it has \"%s\", which is not supported; write that into the messages", keys[i]);
    }
    return true;
}

static bool check_message(error_state *error, const json_t *message)
{
    const char *role = json_string_at(message, "role");
    const json_t *weight = json_member(message, "weight");
    if (!check_unsupported(error, message))
        return false;
    if (!role || !json_string_at(message, "content"))
        return FAIL(error, MR_BAD_DATA, "it needs a \"role\" and a \"content\" that are strings");
    if (!text_is_among(role, MR_NAMES("system", "user", "assistant")))
        return FAIL(error, MR_UNSUPPORTED, "its role is \"%.40s\"; use system, user or assistant", role);
    return !weight ||
           (json_is_number(weight) && (json_number_value(weight) == 0 || json_number_value(weight) == 1)) ||
           FAIL(error, MR_BAD_DATA, "its \"weight\" must be 0 or 1");
}

static bool add_messages(const json_t *messages, mr_element *element)
{
    if (!json_array_size(messages))
        return FAIL(element->error, MR_BAD_DATA, "its messages must be a list that is not empty");
    for (size_t i = 0; i < json_array_size(messages); i++) {
        if (check_message(element->error, json_array_get(messages, i)))
            continue;
        error_prefix(element->error, "message %zu", i + 1);
        return false;
    }
    arena memory = {.error = element->error};
    const char *spelled = json_text(&memory, messages, JSON_COMPACT | JSON_SORT_KEYS);
    bool added = spelled && element_add_text(element, MESSAGES_ARRAY, spelled);
    arena_free(&memory);
    return added;
}

static bool join_messages(error_state *error, json_t *prompt, json_t *completion)
{
    for (size_t i = 0; i < json_array_size(prompt); i++) {
        json_t *message = json_array_get(prompt, i);
        if (json_is_object(message) && json_object_set_new(message, "weight", json_real(0)) != 0)
            return error_out_of_memory(error);
    }
    return json_array_extend(prompt, completion) == 0 || error_out_of_memory(error);
}

bool dialogue_add(json_t *record, mr_element *element)
{
    json_t *prompt = json_member(record, "prompt");
    json_t *completion = json_member(record, "completion");
    if (json_is_string(prompt) && json_is_string(completion))
        return element_add_text(element, PROMPT_ARRAY, json_string_value(prompt)) &&
               element_add_text(element, COMPLETION_ARRAY, json_string_value(completion));
    if (!check_unsupported(element->error, record))
        return false;
    if (!prompt || !completion)
        return add_messages(json_member(record, "messages"), element);
    if (!json_is_array(prompt) || !json_is_array(completion))
        return FAIL(element->error, MR_BAD_DATA,
                    "its \"prompt\" and \"completion\" must both be strings, or both be lists of messages");
    return join_messages(element->error, prompt, completion) && add_messages(prompt, element);
}
