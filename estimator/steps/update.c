/* The end of an accumulation: the replicas' gradients become one, and each device steps its weights. */
#include "estimator/steps/update.h"

#include "core/base/random.h"
#include "core/context/context.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/queue.h"

#include <string.h>

static bool prepare_reduction(step_runner *runner)
{
    mr_context *mr = runner->model->base.context;
    uint64_t key = random_mix(steps_key(runner, MR_TRAIN), (uint64_t)ranks_place(mr).count);
    if (runner->reduction && runner->reduction_key == key)
        return true;
    reduction_free(runner->reduction);
    bool takes_mean = runner->options->accumulation != MR_ACCUMULATE_SUM && !steps_weigh_gradients(runner);
    runner->reduction = reduction_new(
        (reduction_request){mr, runner->team, runner->devices, runner->pipeline != NULL, takes_mean});
    runner->reduction_key = key;
    return runner->reduction;
}

static bool awaits_rows(const step_runner *runner)
{
    return sparse_gradients_exist(runner->sparse) && steps_sum_rows(runner);
}

/* Does all that can fail beforehand. The program for sums of rows has to wait for their number. */
static bool prepare_update(step_runner *runner)
{
    return steps_prepare_sparse(runner) && (awaits_rows(runner) || steps_update_program(runner)) &&
           (steps_all_replicas(runner) == 1 || prepare_reduction(runner));
}

bool steps_end_accumulation(step_runner *runner, accumulation_summary *summary)
{
    mr_context *mr = runner->model->base.context;
    int ranks = ranks_place(mr).count;
    summary->examples = 0;
    for (int i = 0; i < runner->replica_count; i++)
        summary->examples += runner->devices[i].examples;
    if (!summary->examples && ranks == 1)
        return true;
    if (!prepare_update(runner))
        return false;
    if (ranks == 1)
        return true;
    if (!ranks_meet(mr, MEET_TO_UPDATE, (rank_note){summary->place, summary->examples, summary->wants_stop}))
        return false;
    summary->examples = 0;
    for (int i = 0; i < ranks; i++) {
        summary->examples += ranks_note(i).count;
        summary->wants_stop |= ranks_note(i).flag;
    }
    return true;
}

static bool start(step_device *self, const device_program *compiled, update_controls controls, float *result)
{
    void *feed = loop_next_feed(self->loop, compiled);
    if (!feed)
        return false;
    memcpy(feed, &controls, sizeof controls);
    return loop_run(self->loop, compiled, result);
}

typedef struct joint_update {
    step_runner *runner;
    update_program *program;
    update_controls controls;
} joint_update;

static bool measure_device(void *argument, int member)
{
    const joint_update *job = argument;
    step_device *self = &job->runner->devices[member];
    device_update *own = &job->program->devices[member];
    bool started = start(self, &own->measure, job->controls, own->outcome);
    return loop_wait(self->loop) && started;
}

static bool update_device(void *argument, int member)
{
    const joint_update *job = argument;
    step_device *self = &job->runner->devices[member];
    device_update *own = &job->program->devices[member];
    bool started = start(self, &own->update, job->controls, own->outcome);
    return loop_wait(self->loop) && started;
}

static bool update_together(joint_update *job, float result[UPDATE_RESULT_SIZE])
{
    step_runner *runner = job->runner;
    const device_update *devices = job->program->devices;
    if (steps_are_measured(runner)) {
        if (!team_run(runner->team, measure_device, job))
            return false;
        for (int i = 0; i < runner->device_count; i++)
            job->controls.squares += devices[i].outcome[0];
    }
    if (!team_run(runner->team, update_device, job))
        return false;
    memcpy(result, devices->outcome, sizeof devices->outcome);
    for (int i = 1; i < runner->device_count; i++) {
        const device_update *each = &devices[i];
        result[UPDATE_WEIGHTS_CHECK] += each->outcome[UPDATE_WEIGHTS_CHECK];
        result[UPDATE_MOVING_CHECK] += each->outcome[UPDATE_MOVING_CHECK];
        if (runner->devices[i].state.layout.has_trainable)
            result[UPDATE_RATE] = each->outcome[UPDATE_RATE];
    }
    return true;
}

/* Leaves the gradients of all the update's batches on every device. It goes on after a failure, since the
 * other ranks wait. */
static bool combine_gradients(step_runner *runner)
{
    bool combined = !runner->pipeline || steps_flush(runner);
    if (steps_all_replicas(runner) > 1)
        combined &= reduction_run(runner->reduction);
    if (!awaits_rows(runner))
        return combined;
    combined = combined && steps_collect_rows(runner);
    combined &= sparse_gradients_store(runner->sparse);
    return team_check(runner->team) && combined;
}

bool steps_update(step_runner *runner, int64_t iterations, double rate, int64_t examples,
                  float result[UPDATE_RESULT_SIZE])
{
    float scale = steps_weigh_gradients(runner) ? 1 / (float)examples : 1;
    bool device_counts_skips = runner->devices->state.layout.optimizer.scales_loss;
    if (!device_counts_skips)
        iterations -= (int64_t)runner->model->scaling.skipped;
    float row_scale = steps_average_batches(runner) ? 1 / (float)examples : 1;
    joint_update job = {runner,
                        combine_gradients(runner) ? steps_update_program(runner) : NULL,
                        {(float)iterations, (float)rate, .scale = scale, .row_scale = row_scale}};
    bool started =
        job.program &&
        (steps_are_alone(runner) ? start(runner->devices, &job.program->devices->update, job.controls, result)
                                 : update_together(&job, result));
    for (step_device *each = runner->devices; each < runner->devices + runner->device_count; each++) {
        each->examples = 0;
        each->state.is_ahead |= job.program != NULL; /* even if only some devices have run it */
    }
    return started;
}
