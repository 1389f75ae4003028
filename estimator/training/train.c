/* mr_train: a run from its options to its result. */
#include "estimator/training/saving.h"

#include "core/base/clock.h"
#include "estimator/summaries/summaries.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define MOST_STEPS_ASKED 1e18
#define AUTOMATIC_LOOP_SECONDS 0.25 /* long enough to hide the host's work, short enough for a lively log */

enum {
    MOST_AUTOMATIC_LOOP = 4096,
    USUAL_EVALUATION_STEPS = 1000,
};

static bool check_options(error_state *error, const mr_train_options *options)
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
    int64_t accumulate = run->estimator->options.accumulate;
    return run->options.steps_per_epoch ? run->options.steps_per_epoch
           : batches > 0                ? (batches + accumulate - 1) / accumulate
                                        : MR_UNKNOWN;
}

static int64_t expected_last_step(const training_run *run)
{
    const mr_train_options *options = &run->options;
    double batches = options->steps_per_epoch ? -1
                     : options->epochs ? (double)options->epochs * (double)mr_dataset_epoch_size(run->dataset)
                                       : (double)mr_dataset_size(run->dataset);
    double last =
        (double)run->progress.round_start + ceil(batches / (double)run->estimator->options.accumulate);
    if (batches > 0 && last < (double)run->step_limit)
        return last >= (double)run->progress.global_step ? (int64_t)last : MR_UNKNOWN;
    return run->step_limit == INT64_MAX ? MR_UNKNOWN : run->step_limit;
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
    if (!options->evaluate_every_steps)
        options->evaluate_every_steps =
            steps_in_epoch(run) > 0 ? steps_in_epoch(run) : USUAL_EVALUATION_STEPS;
    batch first;
    if (run->evaluation_dataset && input_peek(mr, run->evaluation_dataset, &first) &&
        steps_program(&run->estimator->steps, MR_EVALUATE, &first))
        return true;
    error_prefix(&mr->error, "the input for evaluation");
    return false;
}

static bool begin(training_run *run)
{
    const mr_train_options *options = &run->options;
    mr_estimator *estimator = run->estimator;
    mr_context *mr = run->view.context;
    bool loaded;
    run->dataset = input_open(mr, MR_TRAIN, options->input_fn, options->user_data, options->dataset);
    if (!run->dataset || !gather_hooks(run) ||
        !estimator_load_for(estimator, MR_TRAIN, run->dataset, &loaded) ||
        (!estimator->is_trial && !input_remember(estimator->model, run->dataset)))
        return false;
    run->iterator = input_iterate(estimator->model, run->dataset,
                                  options->steps_per_epoch ? MR_FOREVER : options->epochs);
    if (!run->iterator || !steps_prepare(&estimator->steps, MR_TRAIN, options->class_weights) ||
        !run_resume(run) || (options->evaluate && !open_evaluation(run)))
        return false;
    if (estimator->checkpoint_step != NO_CHECKPOINT && (loaded || !estimator->has_trained)) {
        run->result->resumed_from = run->progress.global_step;
        mr_log(mr, MR_LOG_INFO, "resuming from step %" PRId64 " in %s", run->progress.global_step,
               run->view.model_dir);
    }
    if (estimator->steps.state.weights_size && !estimator->steps.state.trainable_size)
        mr_log(mr, MR_LOG_WARNING, "no weight of the model is trainable, so there is nothing to optimize");
    run->view.last_step = expected_last_step(run);
    run->view.learning_rate = run->progress.learning_rate;
    run->loop_length = estimator->options.iterations_per_loop ? estimator->options.iterations_per_loop : 1;
    estimator->has_trained = estimator->is_training = true;
    saving_begin(run);
    return run_hooks(run, BEGIN);
}

static bool evaluate(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    scoreboard *board = &estimator->validation_scores;
    double start = clock_seconds();
    double compiling = estimator->steps.compile_seconds;
    bool scored =
        evaluate_dataset(estimator, run->evaluation_dataset, run->options.evaluation_batches, board);
    run->result->evaluation_seconds +=
        clock_seconds() - start - (estimator->steps.compile_seconds - compiling);
    if (!scored)
        return false;
    run->result->evaluation = run->view.evaluation = scoreboard_finish(board, run->progress.global_step);
    run->progress.evaluated_step = run->progress.global_step;
    run->has_unsaved = true;
    return run_hooks(run, AFTER_EVALUATION);
}

/* A run that failed in an evaluation owes it when it resumes. */
static bool evaluate_if_due(training_run *run)
{
    const progress *now = &run->progress;
    bool is_due = run->options.evaluate && now->global_step > now->evaluated_step &&
                  (now->global_step - now->round_start) % run->options.evaluate_every_steps == 0;
    return !is_due || evaluate(run);
}

static int64_t cut_at_multiple(int64_t length, int64_t step, int64_t every)
{
    return every && every - step % every < length ? every - step % every : length;
}

static int64_t next_loop_length(const training_run *run)
{
    const mr_estimator_new_options *options = &run->estimator->options;
    int64_t step = run->progress.global_step;
    int64_t length = run->loop_length < run->step_limit - step ? run->loop_length : run->step_limit - step;
    length = cut_at_multiple(length, step - run->progress.round_start, run->options.evaluate_every_steps);
    for (size_t i = 0; i < run->hooks.count; i++)
        length = cut_at_multiple(length, step, run->hooks.items[i]->every_steps);
    return options->iterations_per_loop ? length
                                        : cut_at_multiple(length, step, options->save_checkpoints_steps);
}

/* It grows by degrees, since the first steps are slowed by compiling and sped up by prefetching. */
static void tune_loop_length(training_run *run, double seconds)
{
    double fitting = AUTOMATIC_LOOP_SECONDS * (double)run->view.loss_count / seconds;
    double most = fmin(8 * (double)run->loop_length, MOST_AUTOMATIC_LOOP);
    run->loop_length = (int64_t)fmax(1, fmin(fitting, most));
}

static bool train_one_loop(training_run *run)
{
    mr_train_result *result = run->result;
    const double *compiling = &run->estimator->steps.compile_seconds;
    arena loop_memory = {.error = run->memory.error};
    double start = clock_seconds();
    double elsewhere = result->input_seconds + result->hook_seconds + *compiling;
    bool going = run_loop(run, next_loop_length(run), &loop_memory);
    double seconds = clock_seconds() - start;
    result->compute_seconds +=
        seconds - (result->input_seconds + result->hook_seconds + *compiling - elsewhere);
    if (going && run->view.loss_count) {
        if (!run->estimator->options.iterations_per_loop)
            tune_loop_length(run, seconds);
        going = run_hooks(run, AFTER_LOOP);
    }
    if (going && run->data_ended && !run->cursor.count)
        going = input_is_empty(run->view.context);
    if (going && run->data_ended && run->estimator->training_scores.examples)
        run_end_epoch(run, run->progress.epoch + 1);
    run->view.loss_count = 0;
    arena_free(&loop_memory);
    return going && evaluate_if_due(run) && saving_after_loop(run);
}

/* Returns false if the run goes on. */
static bool find_stop_reason(const training_run *run, mr_stop_reason *reason)
{
    *reason = run->progress.stopped_by                       ? MR_STOP_EARLY
              : run->progress.global_step >= run->step_limit ? MR_STOP_MAX_STEPS
              : run->data_ended                              ? MR_STOP_END_OF_DATA
                                                             : MR_STOP_INTERRUPTED;
    return *reason != MR_STOP_INTERRUPTED || run->interrupted;
}

/* What follows the last checkpoint is left out of it, so a run that is resumed later goes on exactly as one
 * that never stopped here. */
static void close_run(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    uint64_t before = model_fingerprint(estimator->model);
    run->is_closing = true;
    const mr_scores *latest = run->view.evaluation;
    if (run->options.evaluate && !run->interrupted &&
        (!latest || latest->global_step != run->progress.global_step))
        evaluate(run);
    run_hooks(run, END);
    estimator->left_checkpoint = before != model_fingerprint(estimator->model);
}

static void train(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    bool going = begin(run) && evaluate_if_due(run);
    if (run->is_past_round)
        return;
    while (going && !find_stop_reason(run, &run->result->stop_reason))
        going = train_one_loop(run);
    if (going && !run->interrupted && run->progress.target_step > run->progress.global_step) {
        run->progress.target_increment = 0; /* the next call's `steps` are its own */
        run->has_unsaved = true;
    }
    loop_trim(estimator->steps.loop);
    if (!estimator->is_trial)
        saving_end(run);
    if (object_ready(estimator)) {
        close_run(run);
    } else {
        state_discard(&estimator->steps.state);
        estimator->left_checkpoint |= run->is_spoiled;
    }
    estimator->is_training = false;
}

static mr_cache_use cache_use_since(loop_counts before, const device_loop *loop)
{
    if (!before.has_cache)
        return MR_CACHE_OFF;
    return loop_count(loop).kernels_built > before.kernels_built ? MR_CACHE_MISS : MR_CACHE_HIT;
}

static void log_result(mr_context *mr, const mr_train_result *result)
{
    static const char *const reasons[] = {"the step limit is reached", "the data has ended",
                                          "a hook has stopped it", "it was interrupted"};
    static const char *const cache_uses[] = {"", " (cache hit)", " (cache miss)"};
    if (!result->steps && result->stop_reason != MR_STOP_INTERRUPTED) {
        mr_log(mr, MR_LOG_INFO, "nothing is left to train at step %" PRId64 ": %s", result->global_step,
               reasons[result->stop_reason]);
        return;
    }
    mr_log(
        mr, MR_LOG_INFO,
        "training ended at step %" PRId64 ", as %s: %" PRId64 " steps in %" PRId64
        " loops (%.1f a loop) took %.2f s: "
        "computing %.2f, waiting for input %.2f, hooks %.2f, evaluating %.2f, saving %.2f, compiling %.2f%s",
        result->global_step, reasons[result->stop_reason], result->steps, result->loops,
        result->loops ? (double)result->steps / (double)result->loops : 0, result->seconds,
        result->compute_seconds, result->input_seconds, result->hook_seconds, result->evaluation_seconds,
        result->save_seconds, result->compile_seconds, cache_uses[result->cache]);
}

const mr_train_result *mr_train_ex(const mr_train_options *given)
{
    mr_train_options options;
    if (!OPTIONS_READ(&options, given) || !check_options(options.estimator->base.memory.error, &options))
        return NULL;
    mr_estimator *estimator = options.estimator;
    mr_context *mr = estimator->base.context;
    const char *folder = estimator->options.model_dir;
    int lock = folder ? model_dir_lock(&mr->error, folder) : -1;
    mr_scope *scope = mr_scope_begin(mr);
    mr_train_result *result = &estimator->train_result;
    *result = (mr_train_result){.resumed_from = -1, .metrics = &estimator->training_scores.scores};
    scoreboard_free(&estimator->validation_scores);
    estimator->steps.compile_seconds = 0;
    loop_counts before = loop_count(estimator->steps.loop);
    double start = clock_seconds();

    training_run run = {.view = {.context = mr, .model_dir = folder, .metrics = result->metrics},
                        .estimator = estimator,
                        .options = options,
                        .result = result,
                        .recent_scores = {.memory = {.error = &mr->error}},
                        .memory = {.error = &mr->error}};
    if (scope)
        train(&run);
    estimator->steps.class_weights = (mr_numbers){0};
    scoreboard_free(&run.recent_scores);
    arena_free(&run.memory);
    mr_scope_end(scope);
    if (lock >= 0)
        close(lock);

    result->global_step = run.progress.global_step;
    result->loss = run.progress.loss;
    result->compile_seconds = estimator->steps.compile_seconds;
    result->cache = cache_use_since(before, estimator->steps.loop);
    result->seconds = clock_seconds() - start;
    arena_free(&estimator->call_memory);
    if (object_ready(mr) && estimator->options.profile)
        result->profile = steps_take_profile(&estimator->steps, &estimator->call_memory);
    if (!object_ready(mr))
        return NULL;
    log_result(mr, result);
    return result;
}
