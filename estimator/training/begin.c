/* The start of a run: its options, hooks and inputs, and the checkpoint that it resumes. */
#include "estimator/training/saving.h"

#include "core/base/integers.h"
#include "core/context/ranks.h"
#include "estimator/agreement/agreement.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/weights.h"
#include "estimator/summaries/summaries.h"

#include <inttypes.h>
#include <math.h>

#define MOST_STEPS_ASKED 1e18

enum {
    USUAL_EVALUATION_STEPS = 1000
};

bool run_check_options(error_state *error, const mr_train_options *options)
{
    const struct {
        const char *name;
        double value;
    } counts[] = {
        {"max_steps", (double)options->max_steps},
        {"steps", (double)options->steps},
        {"epochs", (double)options->epochs},
        {"steps_per_epoch", (double)options->steps_per_epoch},
        {"epochs times steps_per_epoch", (double)options->epochs * (double)options->steps_per_epoch},
        {"round", (double)options->round},
        {"evaluate_every_steps", (double)options->evaluate_every_steps},
        {"evaluation_batches", (double)options->evaluation_batches},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i].value < 0 || counts[i].value > MOST_STEPS_ASKED)
            return FAIL(error, MR_INVALID_ARGUMENT, "%s is %.9g; it must be positive and at most %g",
                        counts[i].name, counts[i].value, MOST_STEPS_ASKED);
    for (size_t i = 0; i < options->class_weights.count; i++)
        if (!options->class_weights.values || !(options->class_weights.values[i] >= 0) ||
            isinf(options->class_weights.values[i]))
            return FAIL(error, MR_INVALID_ARGUMENT, "class weights must be finite and not negative");
    if (options->class_weighting && !text_equal(options->class_weighting, "balanced"))
        return FAIL(error, MR_INVALID_ARGUMENT, "class_weighting is \"%s\"; it can only be \"balanced\"",
                    options->class_weighting);
    if (options->class_weighting && options->class_weights.count)
        return FAIL(error, MR_INVALID_ARGUMENT, "give class_weights or class_weighting, not both");
    bool describes_evaluation = options->evaluation_fn || options->evaluation_user_data ||
                                options->evaluation_dataset || options->evaluate_every_steps ||
                                options->evaluation_batches;
    if (describes_evaluation && !options->evaluate)
        return FAIL(error, MR_INVALID_ARGUMENT, "mr_train does not evaluate; call mr_train_and_evaluate");
    return !options->estimator->is_training ||
           FAIL(error, MR_INVALID_ARGUMENT, "a hook cannot call mr_train");
}

static bool add_hook(training_run *run, mr_hook *hook)
{
    if (!hook)
        return false;
    if (hook->base.context != run->view.context)
        return FAIL(run->memory.error, MR_INVALID_ARGUMENT, "the hook \"%s\" belongs to another context",
                    hook->name);
    if (hook->needs_evaluation && !run->options.evaluate)
        return FAIL(run->memory.error, MR_INVALID_ARGUMENT,
                    "%s watches evaluations; call mr_train_and_evaluate", hook->name);
    for (size_t i = 0; i < run->hooks.count; i++)
        if (text_equal(run->hooks.items[i]->name, hook->name))
            return FAIL(run->memory.error, MR_INVALID_ARGUMENT, "two hooks are named \"%s\"", hook->name);
    return LIST_PUSH(&run->memory, &run->hooks, hook);
}

static bool gather_hooks(training_run *run)
{
    if (!ranks_is_first(run->view.context))
        return true;
    if (!add_hook(run, logging_hook(run->view.context, run->estimator->options.log_seconds)) ||
        (run->view.model_dir && !add_hook(run, summaries_hook(run->view.context, run->view.model_dir))))
        return false;
    for (mr_hook *const *hook = run->options.hooks; hook && *hook; hook++)
        if (!add_hook(run, *hook))
            return false;
    return true;
}

/* The updates in one epoch, rounded up; MR_UNKNOWN if the input cannot tell. */
static int64_t steps_in_epoch(const training_run *run)
{
    int64_t batches = mr_dataset_epoch_size(run->dataset);
    return run->options.steps_per_epoch ? run->options.steps_per_epoch
           : batches > 0                ? divide_up(batches, run_batches_per_update(run))
                                        : MR_UNKNOWN;
}

static int64_t expected_last_step(const training_run *run)
{
    const mr_train_options *options = &run->options;
    double batches = options->steps_per_epoch ? -1
                     : options->epochs ? (double)options->epochs * (double)mr_dataset_epoch_size(run->dataset)
                                       : (double)mr_dataset_size(run->dataset);
    double last = (double)run->progress.round_start + ceil(batches / (double)run_batches_per_update(run));
    if (batches > 0 && last < (double)run->step_limit)
        return last >= (double)run->progress.global_step ? (int64_t)last : MR_UNKNOWN;
    return run->step_limit == INT64_MAX ? MR_UNKNOWN : run->step_limit;
}

static run_span span_of(const training_run *run)
{
    int64_t start = run->progress.round_start, last = run->view.last_step;
    return (run_span){run->estimator->model->iterations - (run->progress.global_step - start),
                      last > start ? last - start : MR_UNKNOWN};
}

/* Compiling for the first batch now finds an input that does not fit before any training is done. */
static bool open_evaluation(training_run *run)
{
    mr_train_options *options = &run->options;
    mr_context *mr = run->view.context;
    mr_input_fn *input_fn =
        options->evaluation_fn || options->evaluation_dataset ? options->evaluation_fn : options->input_fn;
    void *user_data = options->evaluation_user_data ? options->evaluation_user_data : options->user_data;
    run->evaluation_dataset = input_open(mr, MR_EVALUATE, input_fn, user_data, options->evaluation_dataset);
    run->evaluation_dataset = agreement_adapt(run->estimator->model, run->evaluation_dataset);
    agreement_reach(run->estimator->model, run->evaluation_dataset, MR_EVALUATE, &run->memory,
                    &run->evaluation_classes);
    if (!options->evaluate_every_steps)
        options->evaluate_every_steps =
            steps_in_epoch(run) > 0 ? steps_in_epoch(run) : USUAL_EVALUATION_STEPS;
    batch first;
    const step_program *step = object_ready(mr) && input_peek(mr, run->evaluation_dataset, &first)
                                   ? steps_program(&run->estimator->steps, MR_EVALUATE, &first)
                                   : NULL;
    if (step && score_totals_expect(&run->estimator->validation_scores, step))
        return true;
    error_prefix(&mr->error, "the input for evaluation");
    return false;
}

/* A run that is finished must not take on the classes and preprocessing of data that it will never see. */
static bool agree_with_input(training_run *run)
{
    const mr_train_options *options = &run->options;
    mr_model *model = run->estimator->model;
    run->is_finished = options->max_steps && run->progress.global_step >= options->max_steps;
    if (!options->new_preprocessing)
        run->dataset = agreement_adapt(model, run->dataset);
    if (!run->dataset || run->is_finished || run->estimator->is_trial)
        return run->dataset;
    if (options->new_preprocessing)
        mr_model_set_preprocessing(model, NULL);
    return agreement_reach(model, run->dataset, MR_TRAIN, &run->memory, &run->classes) &&
           (!options->class_weighting || run_balance_classes(run));
}

static bool prepare_steps(training_run *run)
{
    step_runner *steps = &run->estimator->steps;
    uint64_t last_setup = steps->setup_key;
    bool prepared = steps_prepare(steps, MR_TRAIN, run->options.class_weights);
    if (prepared && steps->setup_key != last_setup)
        doubt_losses(steps->model);
    return prepared;
}

static bool open_dataset(training_run *run)
{
    const mr_train_options *options = &run->options;
    if (!run->dataset)
        run->dataset =
            input_open(run->view.context, MR_TRAIN, options->input_fn, options->user_data, options->dataset);
    return run->dataset;
}

/* The input waits for the checkpoint, so that an input_fn finds the model's preprocessing, and a past round
 * needs no data. But a model_fn has no weights before it meets a batch. */
static bool load(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    batch first = {0};
    if (estimator->model->function &&
        !(open_dataset(run) && estimator_first_batch(estimator, MR_TRAIN, run->dataset, &first)))
        return false;
    return estimator_load_to_train(estimator, &first, &run->options);
}

/* Said here and not when the head is made, since a checkpoint may still replace it. */
static void announce_new_head(training_run *run)
{
    const mr_model *model = run->estimator->model;
    text names = {.memory = &run->memory};
    for (size_t i = 0; model->signature.pretrained && i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        if (layer->weights.count && !weight_is_given(layer->weights.items[0]))
            text_append(&names, "%s%s", names.length ? " and " : "", layer->name);
    }
    if (names.length)
        mr_log(run->view.context, MR_LOG_INFO, "the model has a new head for this data: %s",
               text_string(&names));
}

beginning run_begin(training_run *run)
{
    const mr_train_options *options = &run->options;
    mr_estimator *estimator = run->estimator;
    mr_context *mr = run->view.context;
    score_totals_free(&estimator->training_scores);
    if (!gather_hooks(run) || !load(run))
        return RUN_FAILED;
    run->progress = progress_read(&estimator->record);
    if (options->round && options->round < run->progress.round) {
        estimator->weights = WEIGHTS_STALE; /* the later round may have had another optimizer */
        return RUN_IS_PAST;
    }
    announce_new_head(run);
    if (!open_dataset(run) || !agree_with_input(run) || !prepare_steps(run) ||
        (options->evaluate && !open_evaluation(run)) || !run_resume(run))
        return RUN_FAILED;
    if (estimator->weights == WEIGHTS_LOADED) {
        run->result->resumed_from = run->progress.global_step;
        mr_log(mr, MR_LOG_INFO, "resuming from step %" PRId64 " in %s", run->progress.global_step,
               run->view.model_dir);
    }
    if (steps_are_frozen(&estimator->steps))
        mr_log(mr, MR_LOG_WARNING, "no weight of the model is trainable, so there is nothing to optimize");
    run->view.last_step = expected_last_step(run);
    training_follow_run(estimator->model, span_of(run));
    run->view.learning_rate = run->progress.learning_rate;
    run->loop_length = estimator->options.iterations_per_loop ? estimator->options.iterations_per_loop : 1;
    estimator->is_training = true;
    estimator->weights = WEIGHTS_CURRENT;
    saving_begin(run);
    return run_hooks(run, BEGIN) ? RUN_BEGUN : RUN_FAILED;
}
