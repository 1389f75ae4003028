/* An estimator's life, and how its model gets its weights. */
#include "estimator/estimator.h"

#include "core/base/clock.h"

#include <millrace/applications.h>

enum {
    MOST_ITERATIONS_PER_LOOP = 1000000,
    MOST_ACCUMULATED = 1000000,
};

static void destroy_estimator(void *handle)
{
    mr_estimator *estimator = handle;
    steps_close(&estimator->steps);
    record_clear(&estimator->record);
    scoreboard_free(&estimator->training_scores);
    scoreboard_free(&estimator->validation_scores);
    scoreboard_free(&estimator->evaluation_scores);
    arena_free(&estimator->call_memory);
}

static bool check_options(error_state *error, const mr_estimator_new_options *options)
{
    const struct {
        const char *name;
        double value, most;
    } ranges[] = {
        {"iterations_per_loop", (double)options->iterations_per_loop, MOST_ITERATIONS_PER_LOOP},
        {"accumulate", (double)options->accumulate, MOST_ACCUMULATED},
        {"accumulation", options->accumulation, MR_RUNNING_MEAN},
        {"save_checkpoints_steps", (double)options->save_checkpoints_steps, 1e18},
        {"save_checkpoints_seconds", options->save_checkpoints_seconds, 1e18},
        {"keep_checkpoints", options->keep_checkpoints, 1e9},
        {"log_seconds", options->log_seconds, 1e18},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (!(ranges[i].value >= 0 && ranges[i].value <= ranges[i].most))
            return FAIL(error, MR_INVALID_ARGUMENT, "%s is %.9g; it must be positive and at most %.9g",
                        ranges[i].name, ranges[i].value, ranges[i].most);
    if (options->model_dir && !*options->model_dir)
        return FAIL(error, MR_INVALID_ARGUMENT, "model_dir is empty; name a folder, or leave it out");
    if (!options->model_dir && (options->save_checkpoints_steps || options->save_checkpoints_seconds > 0))
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "checkpoints were asked for, but there is no model directory; give one");
    return options->warm_start_from || !options->warm_start_layers ||
           FAIL(error, MR_INVALID_ARGUMENT, "warm_start_layers needs warm_start_from");
}

static void complete_options(arena *memory, mr_estimator_new_options *options)
{
    options->model_dir = arena_string(memory, options->model_dir);
    options->device = arena_string(memory, options->device ? options->device : "cpu");
    options->executable_cache = arena_string(memory, options->executable_cache);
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
        (scoreboard){.memory = {.error = &mr->error}};
    return object_ready(mr) && steps_open(&estimator->steps, &estimator->options) ? estimator : NULL;
}

void mr_estimator_stop(mr_estimator *estimator)
{
    if (estimator)
        estimator->stop_requested = true;
}

static bool load_checkpoint(mr_estimator *estimator, bool is_writer, bool *loaded)
{
    mr_context *mr = estimator->base.context;
    checkpoint opened;
    int64_t step;
    if (model_dir_open_newest(mr, estimator->options.model_dir, is_writer, &opened, &step) &&
        step != NO_CHECKPOINT) {
        *loaded = checkpoint_restore(&opened, estimator->model) &&
                  checkpoint_read_record(&opened, &estimator->record);
        estimator->checkpoint_step = *loaded ? step : NO_CHECKPOINT;
        estimator->left_checkpoint = false;
    }
    checkpoint_close(&opened);
    return object_ready(mr);
}

static bool has_newest_checkpoint(const mr_estimator *estimator)
{
    const char *folder = estimator->options.model_dir;
    return !folder ||
           model_dir_newest_step(estimator->base.memory.error, folder) == estimator->checkpoint_step;
}

/* A model that Millrace has trained on images remembers their preprocessing, and is not meant here. */
static bool is_pretrained(const mr_model *model)
{
    return model->weights.count && model->weights.items[0].weight->values && !model->preprocessing;
}

bool estimator_load(mr_estimator *estimator, mr_mode mode, const batch *first, bool *loaded)
{
    const mr_estimator_new_options *options = &estimator->options;
    bool unused;
    loaded = loaded ? loaded : &unused;
    *loaded = false;
    if (estimator->is_training) /* a hook is calling */
        return true;
    if (estimator->model->function && !steps_find_variables(&estimator->steps, mode, first))
        return false;
    bool must_look = !estimator->has_weights || (mode == MR_TRAIN && estimator->left_checkpoint);
    if (options->model_dir && (must_look || !has_newest_checkpoint(estimator)) &&
        !load_checkpoint(estimator, mode == MR_TRAIN, loaded))
        return false;
    if (!*loaded && !estimator->has_weights && options->warm_start_from &&
        !warm_start(estimator->model, options->warm_start_from, options->warm_start_layers))
        return false;
    if (!*loaded && !estimator->has_weights && is_pretrained(estimator->model))
        estimator->steps.convention = mr_model_input_convention(estimator->model);
    estimator->has_weights = object_ready(estimator);
    return estimator->has_weights;
}

bool estimator_load_for(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset, bool *loaded)
{
    batch first = {0};
    if (!dataset || (estimator->model->function && !input_peek(estimator->base.context, dataset, &first)))
        return false;
    return estimator_load(estimator, mode, &first, loaded);
}

bool mr_wait_for_checkpoint(mr_estimator *estimator, double seconds)
{
    if (!object_ready(estimator))
        return false;
    const char *folder = estimator->options.model_dir;
    if (!folder || !(seconds >= 0))
        return FAIL(estimator->base.memory.error, MR_INVALID_ARGUMENT,
                    "waiting for a checkpoint needs a model directory, and a time that is not negative");
    double deadline = clock_seconds() + seconds;
    while (!atomic_exchange(&estimator->stop_requested, false)) {
        bool is_running = model_dir_has_writer(folder); /* asked first, so that its last checkpoint is seen */
        int64_t newest = model_dir_newest_step(estimator->base.memory.error, folder);
        if (newest > estimator->awaited_step && newest > estimator->checkpoint_step) {
            estimator->awaited_step = newest;
            return true;
        }
        if (!object_ready(estimator) || (!is_running && newest != NO_CHECKPOINT) ||
            (seconds > 0 && clock_seconds() >= deadline))
            break;
        clock_sleep(0.05);
    }
    return false;
}

static bool compile_ahead(const mr_estimator_compile_options *options)
{
    mr_estimator *estimator = options->estimator;
    mr_context *mr = estimator->base.context;
    batch first;
    if (options->input_fn || options->dataset) {
        mr_dataset *dataset =
            input_open(mr, options->mode, options->input_fn, options->user_data, options->dataset);
        if (!dataset || !input_peek(mr, dataset, &first))
            return false;
    } else if (options->mode != MR_PREDICT) {
        return FAIL(&mr->error, MR_INVALID_ARGUMENT,
                    "compiling to train or evaluate needs an input, for its labels");
    } else if (!batch_like_inputs(&estimator->call_memory, estimator->model,
                                  options->batch_size ? options->batch_size : 1, &first)) {
        return false;
    }
    /* Only mr_train holds the folder's lock, so this must read it as an evaluator would. */
    return estimator_load(estimator, options->mode == MR_TRAIN ? MR_EVALUATE : options->mode, &first, NULL) &&
           steps_prepare(&estimator->steps, options->mode, (mr_numbers){0}) &&
           steps_program(&estimator->steps, options->mode, &first);
}

mr_status mr_estimator_compile_ex(const mr_estimator_compile_options *given)
{
    mr_estimator_compile_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.estimator);
    mr_context *mr = options.estimator->base.context;
    if ((unsigned)options.mode > MR_PREDICT || options.batch_size < 0 || options.estimator->is_training)
        error_set(&mr->error, MR_INVALID_ARGUMENT,
                  "mr_estimator_compile needs a mode, a positive batch size, and an estimator that is not "
                  "training");
    mr_scope *scope = mr_scope_begin(mr);
    if (scope) {
        arena_free(&options.estimator->call_memory);
        compile_ahead(&options);
    }
    mr_scope_end(scope);
    return object_status(mr);
}
