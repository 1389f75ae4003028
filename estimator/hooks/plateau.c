/* Lowers the learning rate when a score has stopped improving, as Keras's ReduceLROnPlateau does. */
#include "estimator/hooks/monitor.h"

#include <math.h>

typedef struct plateau {
    monitor monitor;
    mr_reduce_on_plateau_options options;
    struct {
        best_score best;
        int64_t waited, cooling;
    } state;
} plateau;

static void after_evaluation(mr_run *run, void *user_data)
{
    plateau *self = user_data;
    if (run_is_closing(run))
        return;
    if (self->state.cooling)
        self->state.cooling--;
    bool improved = monitor_improved(&self->monitor, run, &self->state.best);
    self->state.waited = improved || self->state.cooling ? 0 : self->state.waited + 1;
    if (self->state.waited < self->options.patience || run->learning_rate <= self->options.min_learning_rate)
        return;
    self->state.waited = 0;
    self->state.cooling = self->options.cooldown;
    mr_run_set_learning_rate(
        run, fmax(run->learning_rate * self->options.factor, self->options.min_learning_rate));
    if (!mr_error_code(run->context))
        mr_log(run->context, MR_LOG_INFO, "%s has stopped improving, so the learning rate is now %.4g",
               self->monitor.score, run->learning_rate);
}

mr_hook *mr_reduce_on_plateau_ex(const mr_reduce_on_plateau_options *given)
{
    mr_reduce_on_plateau_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    bool valid = options.patience >= 0 && options.cooldown >= 0 && options.factor >= 0 &&
                 options.factor < 1 && options.min_learning_rate >= 0;
    monitor_options watched = {options.monitor, options.maximize, optional_or(options.min_delta, 1e-4),
                               valid};
    plateau *self =
        monitor_new(options.context, "reduce_on_plateau", sizeof *self, watched, after_evaluation);
    if (!self)
        return NULL;
    self->options = options;
    self->options.patience = options.patience ? options.patience : 10;
    self->options.factor = options.factor > 0 ? options.factor : 0.1;
    self->monitor.hook.state = &self->state;
    self->monitor.hook.state_size = sizeof self->state;
    return &self->monitor.hook;
}
