/* How an estimator's model gets its weights: from the newest checkpoint, or from a warm start. */
#include "estimator/estimator.h"

#include "core/base/threads/clock.h"
#include "core/context/ranks.h"
#include "estimator/steps/weights.h"

#include <millrace/applications.h>

/* A checkpoint of another job is refused before the model changes. */
static bool suits_training(mr_estimator *estimator, checkpoint *opened)
{
    progress stored = progress_read(&(run_record){.facts = json_object_get(opened->contents, "run")});
    return checkpoint_check_architecture(opened, estimator->model) && origin_check(estimator, &stored);
}

static bool load_checkpoint(mr_estimator *estimator, bool is_writer)
{
    mr_context *mr = estimator->base.context;
    checkpoint opened;
    int64_t step;
    if (model_dir_open_newest(mr, estimator->options.model_dir, is_writer, &opened, &step) &&
        step != NO_CHECKPOINT && (!is_writer || suits_training(estimator, &opened))) {
        outcome_forget(estimator);
        bool loaded = checkpoint_restore(&opened, estimator->model) &&
                      checkpoint_read_record(&opened, &estimator->record);
        estimator->checkpoint_step = loaded ? step : NO_CHECKPOINT;
        /* If its optimizer did not suit the model, the one that training is compiled with later may. */
        bool is_whole = is_writer || estimator->model->iterations;
        estimator->weights = !loaded ? WEIGHTS_UNSET : is_whole ? WEIGHTS_LOADED : WEIGHTS_STALE;
    }
    checkpoint_close(&opened);
    return object_ready(mr);
}

static bool must_load(const mr_estimator *estimator, mr_mode mode)
{
    const char *folder = estimator->options.model_dir;
    return folder &&
           (estimator->weights == WEIGHTS_UNSET ||
            (estimator->weights == WEIGHTS_STALE && mode == MR_TRAIN) ||
            model_dir_newest_step(estimator->base.memory.error, folder) != estimator->checkpoint_step);
}

/* A model that Millrace has trained on images remembers their preprocessing, and is not meant here. */
static bool has_foreign_weights(const mr_model *model)
{
    return model->weights.count && weight_has_values(model->weights.items[0].weight) &&
           !model->signature.preprocessing;
}

static bool load_here(mr_estimator *estimator, mr_mode mode, const batch *first, bool new_preprocessing)
{
    const mr_estimator_new_options *options = &estimator->options;
    if (!steps_probe(&estimator->steps, mode, first))
        return false;
    if (estimator->weights == WEIGHTS_UNSET)
        origin_note(estimator);
    if (must_load(estimator, mode) && !load_checkpoint(estimator, mode == MR_TRAIN))
        return false;
    if (estimator->weights != WEIGHTS_UNSET)
        return object_ready(estimator);
    if (options->warm_start_from)
        estimator->origin.warm = warm_start(estimator->model, options->warm_start_from,
                                            options->warm_start_layers, new_preprocessing);
    if (!object_ready(estimator))
        return false;
    if (has_foreign_weights(estimator->model))
        estimator->steps.convention = mr_model_input_convention(estimator->model);
    estimator->weights = WEIGHTS_CURRENT;
    return true;
}

bool estimator_load(mr_estimator *estimator, mr_mode mode, const batch *first)
{
    if (estimator->is_training) /* a hook is calling */
        return true;
    if (estimator->model->in_hook.fetch) /* of another estimator, whose weights a checkpoint would undo */
        return model_fetch(estimator->model) && steps_probe(&estimator->steps, mode, first);
    return load_here(estimator, mode, first, false) && estimator_share(estimator);
}

bool estimator_load_to_train(mr_estimator *estimator, const batch *first, const mr_train_options *options)
{
    if (estimator->model->in_hook.fetch)
        return FAIL(estimator->base.memory.error, MR_INVALID_ARGUMENT,
                    "another estimator is training this model, so its hook cannot train it too");
    if (!load_here(estimator, MR_TRAIN, first, options->new_preprocessing))
        return false;
    progress stored = progress_read(&estimator->record);
    if (estimator->weights == WEIGHTS_LOADED && !origin_check(estimator, &stored)) /* by an earlier call */
        return false;
    if (!options->round || options->round >= stored.round)
        outcome_choose(estimator, options->round > stored.round);
    return estimator_share(estimator);
}

bool estimator_first_batch(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset, batch *first)
{
    *first = (batch){0};
    bool is_needed = steps_must_probe(&estimator->steps, mode);
    return dataset && (!is_needed || input_peek(estimator->base.context, dataset, first));
}

bool estimator_load_for(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset)
{
    batch first;
    return estimator_first_batch(estimator, mode, dataset, &first) && estimator_load(estimator, mode, &first);
}

void estimator_recover(mr_estimator *estimator)
{
    mr_context *mr = estimator->base.context;
    error_state cause = mr->error;
    error_clear(&mr->error);
    bool has_checkpoint = estimator->options.model_dir && estimator->checkpoint_step != NO_CHECKPOINT;
    if (!has_checkpoint || !load_checkpoint(estimator, false) || estimator->checkpoint_step == NO_CHECKPOINT)
        model_spoil(estimator->model);
    mr->error = cause;
}

static bool await_checkpoint(mr_estimator *estimator, double seconds)
{
    const char *folder = estimator->options.model_dir;
    if (!folder || !(seconds >= 0))
        return FAIL(estimator->base.memory.error, MR_INVALID_ARGUMENT,
                    "waiting for a checkpoint needs a model directory, and a time that is not negative");
    double deadline = clock_seconds() + seconds;
    bool has_begun = false;
    while (!atomic_exchange(&estimator->stop_requested, false)) {
        bool is_running = model_dir_has_writer(folder); /* asked first, so that its last checkpoint is seen */
        int64_t newest = model_dir_newest_step(estimator->base.memory.error, folder);
        if (newest > estimator->awaited_step && newest > estimator->checkpoint_step) {
            estimator->awaited_step = newest;
            return true;
        }
        has_begun |= is_running || newest != NO_CHECKPOINT;
        if (!object_ready(estimator) || (has_begun && !is_running) ||
            (seconds > 0 && clock_seconds() >= deadline))
            break;
        clock_sleep(0.05);
    }
    return false;
}

bool mr_wait_for_checkpoint(mr_estimator *estimator, double seconds)
{
    if (!object_ready(estimator))
        return false;
    mr_context *mr = estimator->base.context;
    bool has_come = ranks_is_first(mr) && await_checkpoint(estimator, seconds);
    return estimator_conclude(estimator) && ranks_broadcast(mr, &has_come, sizeof has_come) && has_come;
}
