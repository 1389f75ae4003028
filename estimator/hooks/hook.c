/* Making hooks, and saving and restoring their state. */
#include "estimator/hooks/hook.h"

#include "core/context/context.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#define LASTING "lasting"

enum {
    MOST_NAME_LENGTH = 200
};

void *hook_new(mr_context *mr, const char *name, size_t size, void (*destroy)(void *hook))
{
    mr_hook *hook = object_new(mr, size, destroy);
    if (!hook)
        return NULL;
    hook->name = arena_string(&hook->base.memory, name);
    hook->user_data = hook;
    hook->details.memory = &hook->base.memory;
    return hook->name ? hook : NULL;
}

mr_hook *mr_hook_new_ex(const mr_hook_new_options *given)
{
    mr_hook_new_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    if (!options.name || !*options.name || strlen(options.name) > MOST_NAME_LENGTH)
        error_set(&options.context->error, MR_INVALID_ARGUMENT, "a hook needs a name, of up to %d bytes",
                  MOST_NAME_LENGTH);
    else if (options.every_steps < 0 || !options.every_steps != !options.after_steps ||
             !options.state != !options.state_size)
        error_set(&options.context->error, MR_INVALID_ARGUMENT,
                  "the hook \"%s\": after_steps goes with a positive every_steps, and state with state_size",
                  options.name);
    mr_hook *hook = hook_new(options.context, options.name, sizeof *hook, NULL);
    if (!hook)
        return NULL;
    hook->is_users = true;
    hook->callbacks[BEGIN] = options.begin;
    hook->callbacks[AFTER_LOOP] = options.after_loop;
    hook->callbacks[AFTER_STEPS] = options.after_steps;
    hook->callbacks[AFTER_EPOCH] = options.after_epoch;
    hook->callbacks[AFTER_EVALUATION] = options.after_evaluation;
    hook->callbacks[AFTER_CHECKPOINT] = options.after_checkpoint;
    hook->callbacks[END] = options.end;
    hook->may_leave_outcome = options.end != NULL;
    hook->user_data = options.user_data;
    hook->every_steps = options.every_steps;
    hook->state = options.state;
    hook->state_size = options.state_size;
    hook->initial_state = arena_copy(&hook->base.memory, options.state, options.state_size, 1);
    return hook->initial_state ? hook : NULL;
}

int64_t hook_identity(const mr_hook *hook)
{
    return (int64_t)(XXH3_64bits(hook->name, strlen(hook->name)) | 1);
}

typedef struct attachment_name {
    char text[MOST_NAME_LENGTH + 16];
} attachment_name;

static attachment_name name_of(const char *part, const mr_hook *hook)
{
    attachment_name name;
    snprintf(name.text, sizeof name.text, "%s %s", part, hook->name);
    return name;
}

static const named_bytes *find_part(const run_record *record, const char *part, const mr_hook *hook)
{
    return record_find(record, name_of(part, hook).text);
}

static const char *main_part(const mr_hook *hook)
{
    return hook->outlasts_round ? LASTING : "hook";
}

const char *hook_owning(const named_bytes *attachment, bool continues)
{
    const char *gap = strchr(attachment->name, ' ');
    bool holds = continues || strncmp(attachment->name, LASTING " ", strlen(LASTING " ")) == 0;
    return gap && holds ? gap + 1 : NULL;
}

static bool has_other_basis(const mr_hook *hook, const run_record *record)
{
    const named_bytes *stored = find_part(record, "basis", hook);
    return stored &&
           (stored->size != sizeof hook->basis || memcmp(stored->bytes, &hook->basis, stored->size) != 0);
}

static bool lend_state(const mr_hook *hook, run_record *record)
{
    return record_borrow(record, name_of(main_part(hook), hook).text, hook->state, hook->state_size);
}

bool hook_restore(mr_hook *hook, run_record *record, bool continues)
{
    mr_context *mr = hook->base.context;
    if (!hook->state_size)
        return true;
    const named_bytes *stored =
        continues || hook->outlasts_round ? find_part(record, main_part(hook), hook) : NULL;
    bool is_stale = continues && has_other_basis(hook, record);
    if (is_stale)
        mr_log(mr, MR_LOG_WARNING,
               "the validation data or what the score measures has changed, so %s starts afresh", hook->name);
    else if (stored && stored->size != hook->state_size)
        mr_log(mr, MR_LOG_WARNING, "the state of the hook \"%s\" has another size now, so it starts afresh",
               hook->name);
    bool fits = stored && !is_stale && stored->size == hook->state_size;
    const void *source = fits ? stored->bytes : hook->initial_state;
    if (source)
        memcpy(hook->state, source, hook->state_size);
    else
        memset(hook->state, 0, hook->state_size);
    const named_bytes *details = fits ? find_part(record, "details", hook) : NULL;
    hook->details.length = 0;
    if (details)
        text_append_bytes(&hook->details, details->bytes, details->size);
    if (fits && hook->lends_state)
        lend_state(hook, record);
    return !is_stale;
}

static bool save_part(run_record *record, const char *part, const mr_hook *hook, const void *bytes,
                      size_t size)
{
    return !size || record_attach(record, name_of(part, hook).text, bytes, size);
}

bool hook_save(const mr_hook *hook, run_record *record)
{
    return (hook->lends_state ? lend_state(hook, record)
                              : save_part(record, main_part(hook), hook, hook->state, hook->state_size)) &&
           save_part(record, "details", hook, hook->details.bytes, hook->details.length) &&
           save_part(record, "basis", hook, &hook->basis, hook->basis ? sizeof hook->basis : 0);
}
