/* Watching one score of the evaluations for improvement. */
#include "estimator/hooks/monitor.h"

#include "estimator/scoreboard.h"

#include <math.h>
#include <string.h>

static bool higher_is_better(const char *score)
{
    for (const char *const *word = MR_NAMES("acc", "auc", "precision", "recall", "similarity"); *word; word++)
        if (strcasestr(score, *word) && !strstr(score, "loss"))
            return true;
    return false;
}

void *monitor_new(mr_context *mr, const char *name, size_t size, monitor_options options,
                  mr_hook_fn *after_evaluation)
{
    if (!options.others_are_valid || !(options.min_delta >= 0))
        error_set(&mr->error, MR_INVALID_ARGUMENT,
                  "%s: no option may be negative, and a factor must be below 1", name);
    monitor *watcher = hook_new(mr, name, size, NULL);
    if (!watcher)
        return NULL;
    const char *score = options.score ? options.score : "loss";
    watcher->score = arena_string(&watcher->hook.base.memory, score);
    watcher->maximize = optional_or(options.maximize, higher_is_better(score)) != 0;
    watcher->min_delta = options.min_delta;
    watcher->hook.needs_evaluation = true;
    watcher->hook.callbacks[AFTER_EVALUATION] = after_evaluation;
    /* The state of one score means nothing to a hook that watches another. */
    watcher->hook.name = arena_format(&watcher->hook.base.memory, "%s(%.100s)", name, score);
    return object_ready(mr) ? watcher : NULL;
}

static bool find_score(const monitor *watcher, const mr_run *run, double *value)
{
    const mr_scores *scores = run->evaluation;
    bool has_keras_prefix = strncmp(watcher->score, "val_", 4) == 0;
    for (size_t i = 0; i < scores->count; i++) {
        *value = scores->values[i];
        if (text_equal(scores->names[i], watcher->score) ||
            (has_keras_prefix && text_equal(scores->names[i], watcher->score + 4)))
            return true;
    }
    arena scratch = {.error = &run->context->error};
    text present = {.memory = &scratch};
    scores_print(scores, &present);
    error_set(scratch.error, MR_INVALID_ARGUMENT, "there is no score \"%s\" to watch; the evaluation gave %s",
              watcher->score, text_string(&present));
    arena_free(&scratch);
    return false;
}

bool monitor_improved(const monitor *watcher, const mr_run *run, best_score *best)
{
    double value;
    if (!find_score(watcher, run, &value) || isnan(value))
        return false;
    double gain = watcher->maximize ? value - best->value : best->value - value;
    if (best->seen && !(gain > watcher->min_delta))
        return false;
    *best = (best_score){value, run->global_step, true};
    return true;
}
