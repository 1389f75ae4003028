/* Early stopping: ends the run when a score has stopped improving. */
#include "estimator/hooks/monitor.h"

#include <inttypes.h>

typedef struct early_stopping {
    monitor monitor;
    int patience;
    struct {
        best_score best;
        int64_t waited;
    } state;
} early_stopping;

static void after_evaluation(mr_run *run, void *user_data)
{
    early_stopping *self = user_data;
    if (run_is_closing(run))
        return;
    self->state.waited =
        monitor_improved(&self->monitor, run, &self->state.best) ? 0 : self->state.waited + 1;
    if (self->state.waited < self->patience)
        return;
    mr_log(run->context, MR_LOG_INFO, "stopping early: %s has not improved on the %.4g of step %" PRId64,
           self->monitor.score, self->state.best.value, self->state.best.step);
    self->state.waited = 0; /* a run that goes on with new settings gets its full patience */
    mr_run_stop(run);
}

mr_hook *mr_early_stopping_ex(const mr_early_stopping_options *given)
{
    mr_early_stopping_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    monitor_options watched = {options.monitor, options.maximize, options.min_delta, options.patience >= 0};
    early_stopping *self =
        monitor_new(options.context, "early_stopping", sizeof *self, watched, after_evaluation);
    if (!self)
        return NULL;
    self->patience = options.patience ? options.patience : 1;
    self->monitor.hook.state = &self->state;
    self->monitor.hook.state_size = sizeof self->state;
    return &self->monitor.hook;
}
