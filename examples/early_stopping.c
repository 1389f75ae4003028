/* Hooks: the built-in ones stop the run and keep its best model, and our own counts the loss's spikes. */
#include "spiral.h"

#include <stdio.h>

/* As a hook's state, this is saved in checkpoints. */
static struct {
    float previous_loss;
    int spikes;
} watch;

/* A hook sees every step's loss, however long the loop. */
static void count_spikes(mr_run *run, void *user_data)
{
    (void)user_data;
    for (size_t i = 0; i < run->loss_count; i++) {
        watch.spikes += watch.previous_loss > 0 && run->losses[i] > 3 * watch.previous_loss;
        watch.previous_loss = run->losses[i];
    }
}

int main(void)
{
    mr_context *mr = mr_context_new();
    mr_estimator *estimator = mr_estimator_new(spiral_model(mr), .iterations_per_loop = 50);
    mr_hook *spikes =
        mr_hook_new(mr, "spikes", .after_loop = count_spikes, .state = &watch, .state_size = sizeof watch);

    const mr_train_result *result = mr_train_and_evaluate(
        estimator, spiral, .epochs = 1000, .evaluate_every_steps = 100,
        .hooks = MR_HOOKS(spikes, mr_reduce_on_plateau(mr, .patience = 2, .factor = 0.5),
                          mr_early_stopping(mr, .patience = 4, .min_delta = 0.001), mr_keep_best(mr)));
    if (result)
        printf("%s at step %ld, after %d spikes\n",
               result->stop_reason == MR_STOP_EARLY ? "stopped early" : "finished", (long)result->global_step,
               watch.spikes);
    return mr_context_finish(mr);
}
