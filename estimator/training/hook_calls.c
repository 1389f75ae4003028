/* Calling a run's hooks, and what they may ask of it. */
#include "estimator/training/run.h"

#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "data/engine/files.h"
#include "data/iterator/passes.h"
#include "estimator/steps/weights.h"

#include <math.h>

static bool fetch_for_hook(void *run)
{
    return mr_run_model(run);
}

/* A user's hook may reach the model without asking for it. If part of the model is trained in place, its
 * other weights are fetched at once, since the hook may hold pointers to them. */
static void call_hook(training_run *run, const mr_hook *hook, hook_event event)
{
    mr_model *model = run->estimator->model;
    if (hook->is_users && steps_train_in_place(&run->estimator->steps) && !mr_run_model(&run->view))
        return;
    model->in_hook.fetch = hook->is_users ? fetch_for_hook : NULL;
    model->in_hook.run = run;
    hook->callbacks[event](&run->view, hook->user_data);
    model->in_hook.fetch = NULL;
}

bool run_hooks(training_run *run, hook_event event)
{
    mr_context *mr = run->view.context;
    bool was_ready = object_ready(mr);
    double start = clock_seconds();
    run->view.global_step = run->progress.global_step;
    run->view.epoch = run->progress.epoch;
    bool worked_alone = mr->ranks.works_alone;
    ranks_work_alone(mr, true);
    for (size_t i = 0; i < run->hooks.count && object_ready(mr); i++) {
        const mr_hook *hook = run->hooks.items[i];
        bool is_timed = event == AFTER_STEPS;
        if (!hook->callbacks[event] || (is_timed && run->progress.global_step % hook->every_steps))
            continue;
        run->calling = hook;
        run->may_change_training = event == BEGIN || event == AFTER_EVALUATION || is_timed;
        call_hook(run, hook, event);
        error_prefix(&mr->error, "the hook \"%s\"", hook->name);
    }
    ranks_work_alone(mr, worked_alone);
    /* Saving now would record as done what the hooks after a failed one have not seen. */
    run->is_spoiled |= was_ready && !object_ready(mr);
    run->result->hook_seconds += clock_seconds() - start;
    return object_ready(mr);
}

bool run_agree(training_run *run)
{
    mr_context *mr = run->view.context;
    const step_runner *steps = &run->estimator->steps;
    if (ranks_place(mr).count == 1)
        return true;
    struct {
        progress progress;
        int64_t step_limit, next_length, has_new_model;
    } decided = {run->progress, run->step_limit, run->next_length,
                 !steps_are_ahead(steps) && !steps_are_current(steps)};
    if (!ranks_meet(mr, MEET_TO_DECIDE, (rank_note){0}) || !ranks_broadcast(mr, &decided, sizeof decided))
        return false;
    run->progress = decided.progress;
    run->step_limit = decided.step_limit;
    run->next_length = decided.next_length;
    return !decided.has_new_model || estimator_share(run->estimator);
}

bool run_is_closing(const mr_run *run)
{
    return ((const training_run *)run)->is_closing;
}

bool run_lacks_origin(const mr_run *run)
{
    return !((const training_run *)run)->progress.run_identity;
}

const score_totals *run_validation(const mr_run *run)
{
    return &((const training_run *)run)->estimator->validation_scores;
}

uint64_t run_validation_identity(const mr_run *run)
{
    const training_run *inside = (const training_run *)run;
    return random_mix(dataset_content_identity(inside->evaluation_dataset),
                      (uint64_t)inside->options.evaluation_batches);
}

bool run_check_output(const mr_run *run, const char *path)
{
    const training_run *inside = (const training_run *)run;
    return dataset_check_output(inside->dataset, path) &&
           (!inside->evaluation_dataset || dataset_check_output(inside->evaluation_dataset, path));
}

void run_report_best(mr_run *run, const mr_scores *scores)
{
    training_run *inside = (training_run *)run;
    inside->result->best = score_totals_copy(&inside->estimator->best_scores, scores);
}

int64_t run_epochs_begun(const mr_run *run)
{
    return run->epoch + (((const training_run *)run)->estimator->training_scores.examples > 0);
}

const mr_scores *run_take_recent_scores(mr_run *run)
{
    score_totals *totals = &((training_run *)run)->recent_scores;
    const mr_scores *scores = totals->examples ? score_totals_finish(totals, run->global_step) : NULL;
    score_totals_reset(totals);
    return scores;
}

mr_model *mr_run_model(mr_run *run)
{
    training_run *inside = (training_run *)run;
    if (!run || !object_ready(run->context))
        return NULL;
    return inside->is_closing || run_fetch_model(inside) ? inside->estimator->model : NULL;
}

void mr_run_stop(mr_run *run)
{
    training_run *inside = (training_run *)run;
    if (!run)
        return;
    inside->progress.stopped_by = hook_identity(inside->calling);
    inside->has_unsaved = true;
}

void mr_run_set_learning_rate(mr_run *run, double learning_rate)
{
    training_run *inside = (training_run *)run;
    if (!run || !object_ready(run->context))
        return;
    error_state *error = &run->context->error;
    if (!inside->may_change_training)
        error_set(
            error, MR_INVALID_ARGUMENT,
            "the learning rate can change only in begin, after_evaluation, or after_steps with every_steps");
    else if (isnan(inside->progress.learning_rate))
        error_set(error, MR_INVALID_ARGUMENT,
                  "the learning rate follows a schedule, so a hook cannot set it");
    else if (!(learning_rate >= 0) || isinf(learning_rate))
        error_set(error, MR_INVALID_ARGUMENT, "the learning rate %g must be finite and not negative",
                  learning_rate);
    else
        run->learning_rate = inside->progress.learning_rate = learning_rate;
}
