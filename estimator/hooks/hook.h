/* The inside of a hook. */
#ifndef ESTIMATOR_HOOKS_HOOK_H
#define ESTIMATOR_HOOKS_HOOK_H

#include "checkpoints/checkpoint.h"
#include "core/base/text/text.h"

#include <millrace/hooks.h>

typedef enum hook_event {
    BEGIN,
    AFTER_UPDATE, /* for built-in hooks only: once for each update of the last loop */
    AFTER_LOOP,
    AFTER_STEPS,
    AFTER_EPOCH,
    AFTER_EVALUATION,
    AFTER_CHECKPOINT,
    END,
    HOOK_EVENTS,
} hook_event;

/* A built-in hook's own struct starts with this, and is its callbacks' user data. */
struct mr_hook {
    object base;
    const char *name;
    mr_hook_fn *callbacks[HOOK_EVENTS];
    void *user_data;
    int64_t every_steps;
    bool needs_evaluation;
    bool is_users;       /* so it may look at the model without asking, and must not find it partly updated */
    bool outlasts_round; /* its state is kept when the input starts afresh */
    bool may_leave_outcome; /* its end may change the weights */
    bool lends_state; /* which is too large to copy, so the record only points to it until a run closes */

    void *state;
    size_t state_size;
    const void *initial_state; /* NULL stands for zeros */
    text details;              /* more state, of any size */
    uint64_t basis;            /* a hash of the validation that the state depends on, or 0 */
    /* If set, it runs before the state is restored, to make room for it and to set its basis. */
    bool (*fit)(mr_hook *hook, const mr_run *run, mr_model *model);
};

/* A zeroed hook of `size` bytes. `name` is copied, and `destroy` may be NULL. */
void *hook_new(mr_context *mr, const char *name, size_t size, void (*destroy)(void *hook));

/* A number, never 0, that stands for the hook's name in a checkpoint. */
int64_t hook_identity(const mr_hook *hook);

/* Resets the state if the record has none that fits, or the round does not continue. Returns false if it had
 * another basis. */
bool hook_restore(mr_hook *hook, run_record *record, bool continues);
bool hook_save(const mr_hook *hook, run_record *record);

/* The name of the hook whose state an attachment is part of, if that state still holds; else NULL. */
const char *hook_owning(const named_bytes *attachment, bool continues);

/* Whether the run began in format 1, which recorded less. */
bool run_lacks_origin(const mr_run *run);

/* Whether this is the evaluation or the end that follows the last checkpoint. */
bool run_is_closing(const mr_run *run);

/* The scores that evaluations give, and a hash of the data that they are taken over. */
const struct score_totals *run_validation(const mr_run *run);
uint64_t run_validation_identity(const mr_run *run);

/* Fails if a file is one of those that the run reads. */
bool run_check_output(const mr_run *run, const char *path);

/* Copies the scores of the weights that a hook has left in the model into the run's result. */
void run_report_best(mr_run *run, const mr_scores *scores);

/* The number of the epoch that the last update belongs to, from 1. */
int64_t run_epochs_begun(const mr_run *run);

/* The scores of the updates since the last call, or NULL if there were none. */
const mr_scores *run_take_recent_scores(mr_run *run);

/* logging.c. Every run has it. */
mr_hook *logging_hook(mr_context *mr, double seconds_between_lines);

#endif
