/* Opening a runner, and preparing it for a mode. */
#include "estimator/steps/runner.h"

#include "core/base/random.h"
#include "core/base/text/json.h"
#include "core/context/context.h"
#include "estimator/graphs/step_graph.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/weights.h"

#include <string.h>
#include <xxhash.h>

static bool open_stages(step_runner *runner)
{
    runner->replica_count = 1;
    if (!placement_make(&runner->placed, &runner->memory, runner->options, runner->device_count,
                        loop_graph(runner->devices->loop).abilities))
        return false;
    runner->placed_weights = runner->model->weights.count;
    placement_log(&runner->placed, runner->model, runner->team);
    for (int i = 0; i < runner->device_count; i++) {
        bool *keeps = arena_allocate(&runner->memory, runner->model->weights.count, sizeof *keeps);
        for (size_t j = 0; keeps && j < runner->model->weights.count; j++)
            keeps[j] = placement_device(&runner->placed, placement_weight_origin(&runner->placed, j)) == i;
        runner->devices[i].state.keeps = keeps;
        runner->devices[i].state.may_overwrite = true;
    }
    runner->pipeline =
        pipeline_new(&runner->memory, runner->team, &runner->placed, runner->options->stage_schedule);
    return !runner->error->code;
}

static bool check_replicas(const step_runner *runner)
{
    if (runner->options->device_mapping.count)
        return FAIL(runner->error, MR_INVALID_ARGUMENT,
                    "there is a device mapping, but the model is not cut into stages; ask for stages too");
    return team_is_of_one_kind(runner->team) ||
           FAIL(runner->error, MR_INVALID_ARGUMENT,
                "the devices \"%s\" would round differently and drift apart as replicas; list devices of one "
                "kind, or ask for stages",
                runner->options->device);
}

bool steps_open(step_runner *runner, const mr_estimator_new_options *options)
{
    mr_context *mr = options->model->base.context;
    *runner = (step_runner){options, options->model, &mr->error, .memory = {.error = &mr->error}};
    if (model_list_weights(runner->model)) /* one that shares its layers may have given them adapters */
        runner->team = team_open(mr, options->device, options->executable_cache);
    if (!runner->team)
        return false;
    runner->devices = arena_allocate(&runner->memory, (size_t)team_size(runner->team), sizeof(step_device));
    if (!runner->devices)
        return false;
    runner->device_count = runner->replica_count = team_size(runner->team);
    for (int i = 0; i < runner->device_count; i++) {
        runner->devices[i] = (step_device){team_loop(runner->team, i), .state.memory.error = runner->error};
        loop_allow_tf32(runner->devices[i].loop, text_equal(options->matmul_precision, "tf32"));
    }
    runner->devices->state.may_overwrite = true; /* the other replicas need copies */
    return options_are_staged(options) ? open_stages(runner) : check_replicas(runner);
}

void steps_close(step_runner *runner)
{
    steps_forget_programs(runner);
    pipeline_free(runner->pipeline);
    sparse_gradients_free(runner->sparse);
    reduction_free(runner->reduction);
    for (int i = 0; i < runner->device_count; i++)
        state_free(&runner->devices[i].state, runner->devices[i].loop);
    team_close(runner->team);
    arena_free(&runner->memory);
}

void steps_trim(step_runner *runner)
{
    if (runner->pipeline)
        pipeline_trim(runner->pipeline);
    reduction_free(runner->reduction);
    runner->reduction = NULL;
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++)
        loop_trim(each->loop);
    sparse_gradients_free(runner->sparse);
    runner->sparse = NULL;
    team_check(runner->team);
}

int64_t steps_all_replicas(const step_runner *runner)
{
    return (int64_t)runner->replica_count * ranks_place(runner->model->base.context).count;
}

bool steps_are_alone(const step_runner *runner)
{
    return !runner->pipeline && steps_all_replicas(runner) == 1;
}

bool steps_share_counts(const step_runner *runner)
{
    return steps_average_batches(runner) && training_counts_vary(runner->model);
}

bool steps_weigh_gradients(const step_runner *runner)
{
    return runner->options->accumulate > 1 && runner->options->accumulation == MR_ACCUMULATE_MEAN;
}

bool steps_are_measured(const step_runner *runner)
{
    return runner->pipeline && runner->device_count > 1 && training_needs_squares(runner->model);
}

bool steps_sum_rows(const step_runner *runner)
{
    return !steps_are_alone(runner) || runner->options->accumulate > 1;
}

bool steps_average_batches(const step_runner *runner)
{
    return runner->options->accumulate * steps_all_replicas(runner) > 1 &&
           runner->options->accumulation != MR_ACCUMULATE_SUM;
}

int steps_replica_devices(const step_runner *runner)
{
    return runner->pipeline ? runner->device_count : 1;
}

static bool is_for_training(mr_mode mode)
{
    return mode == MR_TRAIN || mode == MODE_COUNTING;
}

uint64_t steps_key(const step_runner *runner, mr_mode mode)
{
    bool trains = is_for_training(mode);
    uint64_t key = mode == MR_PREDICT ? 0 : runner->setup_key;
    for (int i = 0; i < steps_replica_devices(runner); i++) {
        const state_layout *layout = &runner->devices[i].state.layout;
        key = random_mix(key, trains ? layout->hash ^ layout->training_hash : layout->hash);
    }
    mr_numbers weights = runner->class_weights;
    return trains && weights.count ? key ^ XXH3_64bits(weights.values, weights.count * sizeof(double)) : key;
}

graph_setup steps_setup(const step_runner *runner, mr_mode mode)
{
    bool trains = is_for_training(mode);
    return (graph_setup){.model = runner->model,
                         .devices = runner->devices,
                         .device_count = steps_replica_devices(runner),
                         .placed = &runner->placed,
                         .class_weights = trains ? runner->class_weights : (mr_numbers){0},
                         .accumulates = runner->options->accumulate > 1,
                         .weighs_gradients = steps_weigh_gradients(runner),
                         .shares_counts = mode == MR_TRAIN && steps_share_counts(runner),
                         .sums_rows = mode == MR_TRAIN && steps_sum_rows(runner),
                         .is_measured = mode == MR_TRAIN && steps_are_measured(runner)};
}

bool steps_must_probe(const step_runner *runner, mr_mode mode)
{
    return runner->model->function && !(mode == MR_TRAIN ? runner->has_probed_training : runner->has_probed);
}

bool steps_probe(step_runner *runner, mr_mode mode, const batch *like)
{
    if (!steps_must_probe(runner, mode))
        return true;
    if (!step_graph_probe(runner->model, mode, like))
        return false;
    runner->has_probed = true;
    runner->has_probed_training |= mode == MR_TRAIN;
    return true;
}

static bool hash_setup(step_runner *runner)
{
    json_t *setup = training_describe(runner->model);
    arena scratch = {.error = runner->error};
    const char *description = json_text(&scratch, setup, 0);
    json_decref(setup);
    if (description)
        runner->setup_key = XXH3_64bits(description, strlen(description));
    arena_free(&scratch);
    return description;
}

bool steps_prepare(step_runner *runner, mr_mode mode, mr_numbers class_weights)
{
    if (mode != MR_PREDICT && !(training_check(runner->model, mode) && hash_setup(runner)))
        return false;
    if (mode == MR_TRAIN)
        runner->class_weights = class_weights;
    return steps_upload(runner, mode == MR_TRAIN);
}
