/* Opening a runner, and queuing batches on its devices. */
#include "estimator/steps/steps.h"

#include "core/base/text/json.h"
#include "core/context/context.h"
#include "estimator/batches/feed.h"
#include "estimator/replicas/reduction.h"
#include "estimator/stages/pipeline.h"

#include <string.h>
#include <xxhash.h>

static bool open_stages(step_runner *runner)
{
    runner->replica_count = 1;
    if (!placement_make(&runner->placed, &runner->memory, runner->options, runner->device_count,
                        loop_graph(runner->devices->loop).claims))
        return false;
    placement_log(&runner->placed, runner->model, runner->team);
    for (int i = 0; i < runner->device_count; i++) {
        bool *keeps = arena_allocate(&runner->memory, runner->model->weights.count, sizeof *keeps);
        for (size_t j = 0; keeps && j < runner->model->weights.count; j++)
            keeps[j] = steps_weight_device(runner, j) == i;
        runner->devices[i].state.keeps = keeps;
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
    runner->team = team_open(mr, options->device, options->executable_cache);
    if (runner->team)
        runner->devices =
            arena_allocate(&runner->memory, (size_t)team_size(runner->team), sizeof(step_device));
    if (!runner->devices)
        return false;
    runner->device_count = runner->replica_count = team_size(runner->team);
    for (int i = 0; i < runner->device_count; i++)
        runner->devices[i] = (step_device){team_loop(runner->team, i), .state.memory.error = runner->error};
    return options_are_staged(options) ? open_stages(runner) : check_replicas(runner);
}

void steps_close(step_runner *runner)
{
    steps_forget_programs(runner);
    pipeline_free(runner->pipeline);
    reduction_free(runner->reduction);
    for (int i = 0; i < runner->device_count; i++)
        arena_free(&runner->devices[i].state.memory);
    team_close(runner->team);
    arena_free(&runner->memory);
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
    return runner->options->accumulate * steps_all_replicas(runner) > 1 &&
           runner->options->accumulation != MR_ACCUMULATE_SUM && training_counts_vary(runner->model);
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

/* `before` is the number of examples that the replica has had in this window. */
static void weigh_batch(step_controls *controls, mr_accumulation method, int64_t before, int64_t examples)
{
    controls->keep = before > 0;
    controls->take = 1;
    if (method == MR_ACCUMULATE_MEAN) {
        controls->take = (float)examples;
    } else if (method == MR_ACCUMULATE_RUNNING_MEAN) {
        controls->take = (float)examples / (float)(before + examples);
        controls->keep = 1 - controls->take;
    }
}

static float *next_feed(step_runner *runner, const step_program *step, int replica)
{
    if (runner->pipeline)
        return pipeline_next_feed(runner->pipeline, step);
    if (runner->devices[replica].held && !steps_flush(runner))
        return NULL;
    float *feed = loop_next_feed(runner->devices[replica].loop, &step->parts.items[replica]);
    return team_check(runner->team) ? feed : NULL;
}

bool steps_run(step_runner *runner, const step_program *step, const batch *data, int replica,
               step_controls controls, float *result)
{
    step_device *target = &runner->devices[replica];
    weigh_batch(&controls, runner->options->accumulation, target->examples, step->examples);
    bool runs_at_once = steps_are_alone(runner);
    feed_target feed = {next_feed(runner, step, replica), runs_at_once ? target->loop : NULL};
    if (!feed.values || !feed_fill(runner, step, data, controls, feed))
        return false;
    target->examples += step->examples;
    if (runner->pipeline) {
        pipeline_add(runner->pipeline, result);
        return true;
    }
    target->held = &step->parts.items[replica];
    target->held_result = result;
    return !runs_at_once || steps_flush(runner);
}

static bool start_held(void *argument, int member)
{
    step_device *self = &((step_runner *)argument)->devices[member];
    const device_program *held = self->held;
    self->held = NULL;
    return !held || loop_run(self->loop, held, self->held_result);
}

bool steps_flush(step_runner *runner)
{
    return runner->pipeline ? pipeline_run(runner->pipeline) : team_run(runner->team, start_held, runner);
}

bool steps_wait(step_runner *runner)
{
    bool finished = runner->error->code || steps_flush(runner);
    if (runner->pipeline)
        pipeline_drop(runner->pipeline);
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++) {
        each->held = NULL;
        each->examples = 0;
        finished &= loop_wait(each->loop);
    }
    return team_check(runner->team) && finished;
}
