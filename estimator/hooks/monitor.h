/* Watching one score of the evaluations for improvement. */
#ifndef ESTIMATOR_HOOKS_MONITOR_H
#define ESTIMATOR_HOOKS_MONITOR_H

#include "estimator/hooks/hook.h"

/* The first member of a hook that watches a score. */
typedef struct monitor {
    mr_hook hook;
    const char *score;
    bool maximize;
    double min_delta;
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

/* Whether the latest evaluation beats `best`, which it then replaces. A score that is missing is an error. */
bool monitor_improved(const monitor *watcher, const mr_run *run, best_score *best);

#endif
