/* Making, stopping and freeing an estimator. */
#include "estimator/estimator.h"

#include "core/context/ranks.h"

enum {
    MOST_ITERATIONS_PER_LOOP = 1000000,
    MOST_ACCUMULATED = 1000000,
};

static void destroy_estimator(void *handle)
{
    mr_estimator *estimator = handle;
    if (estimator->generation.decoder) /* which must go before the devices do */
        object_let_go(estimator, estimator->generation.decoder);
    steps_close(&estimator->steps);
    record_clear(&estimator->record);
    score_totals_free(&estimator->training_scores);
    score_totals_free(&estimator->validation_scores);
    score_totals_free(&estimator->evaluation_scores);
    score_totals_free(&estimator->best_scores);
    arena_free(&estimator->call_memory);
    outcome_forget(estimator);
}

static bool check_options(error_state *error, const mr_estimator_new_options *options)
{
    const struct {
        const char *name;
        double value, most;
    } ranges[] = {
        {"iterations_per_loop", (double)options->iterations_per_loop, MOST_ITERATIONS_PER_LOOP},
        {"accumulate", (double)options->accumulate, MOST_ACCUMULATED},
        {"accumulation", options->accumulation, MR_ACCUMULATE_RUNNING_MEAN},
        {"save_checkpoints_steps", (double)options->save_checkpoints_steps, 1e18},
        {"save_checkpoints_seconds", options->save_checkpoints_seconds, 1e18},
        {"keep_checkpoints", options->keep_checkpoints, 1e9},
        {"log_seconds", options->log_seconds, 1e18},
        {"stages", options->stages, MOST_STAGES},
        {"stage_schedule", options->stage_schedule, MR_STAGES_SEQUENTIAL},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (!(ranges[i].value >= 0 && ranges[i].value <= ranges[i].most))
            return FAIL(error, MR_INVALID_ARGUMENT, "%s is %.9g; it must be positive and at most %.9g",
                        ranges[i].name, ranges[i].value, ranges[i].most);
    if (options->device_mapping.count && !options->device_mapping.values)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "device_mapping has a count but no values; write MR_NUMBERS(0, 1)");
    if (options->model_dir && !*options->model_dir)
        return FAIL(error, MR_INVALID_ARGUMENT, "model_dir is empty; name a folder, or leave it out");
    if (!options->model_dir && (options->save_checkpoints_steps || options->save_checkpoints_seconds > 0))
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "checkpoints were asked for, but there is no model directory; give one");
    const char *precision = options->matmul_precision;
    if (precision && !text_equal(precision, "float32") && !text_equal(precision, "tf32"))
        return FAIL(error, MR_INVALID_ARGUMENT, "there is no matmul_precision \"%s\"; choose float32 or tf32",
                    precision);
    return options->warm_start_from || !options->warm_start_layers ||
           FAIL(error, MR_INVALID_ARGUMENT, "warm_start_layers needs warm_start_from");
}

static void complete_options(arena *memory, mr_estimator_new_options *options)
{
    if (!ranks_is_first(options->model->base.context)) /* it gets its weights from rank 0 */
        options->model_dir = options->warm_start_from = NULL;
    mr_numbers *mapping = &options->device_mapping;
    if (mapping->count)
        mapping->values = arena_copy(memory, mapping->values, mapping->count, sizeof *mapping->values);
    options->model_dir = arena_string(memory, options->model_dir);
    options->device = arena_string(memory, options->device ? options->device : "cpu");
    options->executable_cache = arena_string(memory, options->executable_cache);
    options->matmul_precision = arena_string(memory, options->matmul_precision);
    options->warm_start_from = arena_string(memory, options->warm_start_from);
    options->warm_start_layers =
        arena_string(memory, options->warm_start_layers ? options->warm_start_layers : "*");
    options->accumulate += !options->accumulate;
    if (!options->keep_checkpoints)
        options->keep_checkpoints = 5;
    if (!options->save_checkpoints_steps && options->save_checkpoints_seconds == 0)
        options->save_checkpoints_seconds = 300;
    if (options->log_seconds == 0)
        options->log_seconds = 10;
}

mr_estimator *mr_estimator_new_ex(const mr_estimator_new_options *given)
{
    mr_estimator_new_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_context *mr = options.model->base.context;
    mr_estimator *estimator =
        check_options(&mr->error, &options) ? object_new(mr, sizeof *estimator, destroy_estimator) : NULL;
    if (!estimator || !object_hold(estimator, options.model))
        return NULL;
    complete_options(&estimator->base.memory, &options);
    estimator->options = options;
    estimator->model = options.model;
    estimator->checkpoint_step = estimator->awaited_step = NO_CHECKPOINT;
    estimator->record.memory.error = estimator->call_memory.error = &mr->error;
    estimator->training_scores = estimator->validation_scores = estimator->evaluation_scores =
        estimator->best_scores = (score_totals){.memory = {.error = &mr->error}};
    return object_ready(mr) && steps_open(&estimator->steps, &estimator->options) ? estimator : NULL;
}

void mr_estimator_stop(mr_estimator *estimator)
{
    if (estimator)
        estimator->stop_requested = true;
}
