/* Watching one score of the evaluations for improvement. */
#include "estimator/hooks/monitor.h"

#include "core/base/random.h"
#include "estimator/reports/score_totals.h"

#include <string.h>

#define KERAS_PREFIX "val_"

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
    watcher->asked_to_maximize = options.maximize;
    watcher->min_delta = options.min_delta;
    watcher->hook.needs_evaluation = true;
    watcher->hook.fit = monitor_fit;
    watcher->hook.callbacks[AFTER_EVALUATION] = after_evaluation;
    /* The state of one score means nothing to a hook that watches another. */
    watcher->hook.name = arena_format(&watcher->hook.base.memory, "%s(%.100s)", name, score);
    return object_ready(mr) ? watcher : NULL;
}

static const column *find_named(const score_totals *totals, const char *name)
{
    for (size_t i = 0; i < totals->column_count; i++)
        if (text_equal(totals->columns[i].name, name))
            return &totals->columns[i];
    return NULL;
}

static const column *find_score(const monitor *watcher, const score_totals *totals)
{
    const column *found = find_named(totals, watcher->score);
    if (!found && strncmp(watcher->score, KERAS_PREFIX, strlen(KERAS_PREFIX)) == 0)
        found = find_named(totals, watcher->score + strlen(KERAS_PREFIX));
    if (found)
        return found;
    arena scratch = {.error = totals->memory.error};
    text present = {.memory = &scratch};
    for (size_t i = 0; i < totals->column_count; i++)
        text_append(&present, "%s%s", i ? ", " : "", totals->columns[i].name);
    error_set(scratch.error, MR_INVALID_ARGUMENT, "there is no score \"%s\" to watch; an evaluation gives %s",
              watcher->score, text_string(&present));
    arena_free(&scratch);
    return NULL;
}

bool monitor_fit(mr_hook *hook, const mr_run *run, mr_model *model)
{
    (void)model;
    monitor *watcher = (monitor *)hook;
    const score_totals *totals = run_validation(run);
    const column *score = find_score(watcher, totals);
    if (!score)
        return false;
    if (score->goal == GOAL_UNKNOWN && !watcher->asked_to_maximize.set)
        return FAIL(totals->memory.error, MR_INVALID_ARGUMENT,
                    "\"%s\" is your own metric, so say whether higher is better: give the hook .maximize = "
                    "MR_SET(true) or MR_SET(false), or the command --monitor-mode max or min",
                    score->name);
    watcher->column = (size_t)(score - totals->columns);
    watcher->maximize = optional_or(watcher->asked_to_maximize, score->goal == GOAL_HIGHER) != 0;
    hook->basis =
        random_mix(random_mix(run_validation_identity(run), score->definition), watcher->maximize) | 1;
    return true;
}

bool monitor_improved(const monitor *watcher, const mr_run *run, best_score *best)
{
    double value = run->evaluation->values[watcher->column];
    double gain = watcher->maximize ? value - best->value : best->value - value;
    if (best->seen && !(gain > watcher->min_delta))
        return false;
    *best = (best_score){value, run->global_step, true};
    return true;
}
