/* The target of a call with `steps`, which stays open until that call returns of its own accord.
 *
 * The checkpoint has the target. But the last checkpoint comes before the last evaluation and hooks, so it
 * cannot tell that the call returned. A marker file, which holds the target meanwhile, does. */
#include "estimator/training/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *marker_path(training_run *run)
{
    return run->view.model_dir ? arena_format(&run->memory, "%s/.target", run->view.model_dir) : NULL;
}

static int64_t marked_target(training_run *run)
{
    const char *path = marker_path(run);
    size_t size;
    char *digits = path && file_exists(path) ? file_read(run->memory.error, path, 64, &size) : NULL;
    int64_t target = digits ? strtoll(digits, NULL, 10) : run->estimator->open_target;
    memory_free(digits);
    return target;
}

int64_t increment_open(training_run *run)
{
    progress *now = &run->progress;
    if (now->target_increment != run->options.steps || now->target_step != marked_target(run))
        now->target_step = now->global_step + run->options.steps;
    now->target_increment = run->options.steps;
    const char *path = marker_path(run);
    const char *digits = arena_format(&run->memory, "%" PRId64 "\n", now->target_step);
    if (path && digits)
        file_replace(run->memory.error, path, digits, strlen(digits));
    else
        run->estimator->open_target = now->target_step;
    return now->target_step;
}

void increment_close(training_run *run)
{
    const char *path = marker_path(run);
    if (path)
        file_remove(run->memory.error, path);
    run->estimator->open_target = 0;
}
