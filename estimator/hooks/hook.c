/* Making hooks, and saving and restoring their state. */
#include "estimator/hooks/hook.h"

#include "core/base/context.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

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
    hook->callbacks[BEGIN] = options.begin;
    hook->callbacks[AFTER_LOOP] = options.after_loop;
    hook->callbacks[AFTER_STEPS] = options.after_steps;
    hook->callbacks[AFTER_EPOCH] = options.after_epoch;
    hook->callbacks[AFTER_EVALUATION] = options.after_evaluation;
    hook->callbacks[AFTER_CHECKPOINT] = options.after_checkpoint;
    hook->callbacks[END] = options.end;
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
    char text[MOST_NAME_LENGTH + 8];
} attachment_name;

static attachment_name attachment_of(const mr_hook *hook)
{
    attachment_name name;
    snprintf(name.text, sizeof name.text, "hook %s", hook->name);
    return name;
}

bool hook_restore(mr_hook *hook, const mr_model *model, const run_record *record)
{
    if (hook->fit_state && !hook->fit_state(hook, model))
        return false;
    if (!hook->state_size)
        return true;
    const named_bytes *stored = record ? record_find(record, attachment_of(hook).text) : NULL;
    if (stored && stored->size != hook->state_size) {
        mr_log(hook->base.context, MR_LOG_WARNING,
               "the state of the hook \"%s\" has another size now, so it starts afresh", hook->name);
        stored = NULL;
    }
    const void *source = stored ? stored->bytes : hook->initial_state;
    if (source)
        memcpy(hook->state, source, hook->state_size);
    else
        memset(hook->state, 0, hook->state_size);
    return true;
}

bool hook_save(const mr_hook *hook, run_record *record)
{
    return !hook->state_size ||
           record_attach(record, attachment_of(hook).text, hook->state, hook->state_size);
}
