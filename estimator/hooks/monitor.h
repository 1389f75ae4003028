/* Watching one score of the evaluations for improvement. */
#ifndef ESTIMATOR_HOOKS_MONITOR_H
#define ESTIMATOR_HOOKS_MONITOR_H

#include "estimator/hooks/hook.h"

/* The first member of a hook that watches a score. */
typedef struct monitor {
    mr_hook hook;
    const char *score;
    mr_optional asked_to_maximize;
    double min_delta;

    /* For one run. */
    size_t column;
    bool maximize;
} monitor;

/* The first member of such a hook's state. */
typedef struct best_score {
    double value;
    int64_t step;
    int64_t seen; /* 0 before the first evaluation */
} best_score;

typedef struct monitor_options {
    const char *score;
    mr_optional maximize;
    double min_delta;
    bool others_are_valid; /* the hook's verdict on its other options */
} monitor_options;

void *monitor_new(mr_context *mr, const char *name, size_t size, monitor_options options,
                  mr_hook_fn *after_evaluation);

/* A monitor's `fit`. Fails if the score is missing, or if nothing tells which way it improves. */
bool monitor_fit(mr_hook *hook, const mr_run *run, mr_model *model);

/* Whether the latest evaluation beats `best`, which it then replaces. */
bool monitor_improved(const monitor *watcher, const mr_run *run, best_score *best);

#endif
