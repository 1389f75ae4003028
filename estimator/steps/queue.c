/* Queuing batches on a runner's devices. */
#include "estimator/steps/queue.h"

#include "estimator/batches/range.h"

/* `before` is the number of examples that the replica has had since the last update. */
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

static char *next_feed(step_runner *runner, const step_program *step, int replica)
{
    if (runner->pipeline)
        return pipeline_next_feed(runner->pipeline,
                                  (pipeline_program){step->plan, step->parts.items, step->mode == MR_TRAIN});
    if (runner->devices[replica].held && !steps_flush(runner))
        return NULL;
    char *feed = loop_next_feed(runner->devices[replica].loop, &step->parts.items[replica]);
    return team_check(runner->team) ? feed : NULL;
}

static void check_range_once(step_runner *runner, const step_program *step, const batch *data)
{
    if (runner->convention && step->feed.fields.count)
        check_input_range(runner->model->base.context, runner->convention,
                          batch_array(data, step->feed.fields.items->array));
    runner->convention = NULL;
}

bool steps_prepare_sparse(step_runner *runner)
{
    uint64_t key = steps_key(runner, MR_TRAIN);
    if (runner->sparse && runner->sparse_key == key)
        return true;
    sparse_gradients_free(runner->sparse);
    runner->sparse = sparse_gradients_new(
        (sparse_request){runner->model, runner->devices, runner->device_count, runner->pipeline != NULL});
    runner->sparse_key = key;
    return runner->sparse;
}

bool steps_collect_rows(step_runner *runner)
{
    bool finished = steps_flush(runner);
    for (int i = 0; i < runner->device_count; i++)
        finished &= loop_wait(runner->devices[i].loop);
    return team_check(runner->team) && finished && sparse_gradients_collect(runner->sparse);
}

/* For a batch with sparse gradients. Returns where its result is to go, or NULL. */
static void *expect_rows(step_runner *runner, const step_program *step, float *scores)
{
    if (!steps_prepare_sparse(runner))
        return NULL;
    if (!steps_sum_rows(runner))
        return sparse_gradients_expect(runner->sparse, step->rows) ? scores : NULL;
    if (sparse_gradients_are_due(runner->sparse) && !steps_collect_rows(runner))
        return NULL;
    float factor = steps_average_batches(runner) ? (float)step->feed.examples : 1;
    return sparse_gradients_queue(runner->sparse,
                                  (sparse_batch){step->rows, factor, scores, step->result_size});
}

bool steps_run(step_runner *runner, const step_program *step, const batch *data, int replica,
               step_controls controls, void *result)
{
    step_device *target = &runner->devices[replica];
    if (step->row_block_count && !(result = expect_rows(runner, step, result)))
        return false;
    weigh_batch(&controls, runner->options->accumulation, target->examples, step->feed.examples);
    bool runs_at_once = steps_are_alone(runner);
    feed_target feed = {next_feed(runner, step, replica), target->loop, runs_at_once};
    bool is_fed = feed.bytes && feed_fill(runner->error, &step->feed, data, controls, feed);
    if (!team_check(runner->team) || !is_fed)
        return false;
    check_range_once(runner, step, data);
    target->examples += step->feed.examples;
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
    if (runner->sparse)
        sparse_gradients_abandon(runner->sparse);
    return team_check(runner->team) && finished;
}
