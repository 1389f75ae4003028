/* Queuing the batches of one update.
 *
 * Gradients are weighted by examples. Where a loss counts something else, such as unmasked positions, the
 * batches are first held and counted, and each is then told the share that makes them one large batch. */
#include "estimator/training/run.h"

#include "core/base/random.h"
#include "core/context/context.h"
#include "data/engine/element.h"
#include "data/iterator/passes.h"
#include "estimator/steps/queue.h"

typedef struct held_batch {
    dealt_batch dealt;
    mr_element copy;
    step_controls controls;
    int64_t examples;
} held_batch;

typedef struct counted_update {
    training_run *run;
    batch_stream counts; /* its memory holds the rest */
    LIST(held_batch *) held;
} counted_update;

/* A call with `steps` that finds its input used up by the last call starts another pass. */
static bool take(training_run *run, dealt_batch *next)
{
    bool taken = stream_take(&run->stream, next);
    if (!taken && run->may_start_pass && object_ready(run->estimator)) {
        iterator_add_pass(run->iterator);
        taken = stream_take(&run->stream, next);
    }
    run->may_start_pass = false;
    run->data_ended = !taken && object_ready(run->estimator);
    return taken;
}

static bool hold_and_count(counted_update *self, dealt_batch next, step_controls controls)
{
    arena *memory = &self->counts.memory;
    held_batch *held = arena_allocate(memory, 1, sizeof *held);
    if (!held || !LIST_PUSH(memory, &self->held, held))
        return false;
    *held = (held_batch){{&held->copy, next.position, next.epoch}, {.error = memory->error}, controls, 0};
    held->copy.rows = next.element->rows;
    held->copy.origins = arena_copy(memory, next.element->origins, (size_t)held->copy.rows, sizeof(origin));
    if (!held->copy.origins || !element_append_copies(&held->copy, next.element) ||
        !stream_submit(&self->counts, held->dealt, controls))
        return false;
    held->examples = self->counts.last_step->feed.examples;
    return true;
}

/* For each output, the examples of the update divided by what its loss counts in them. NULL on failure. */
static const double *examples_per_count(counted_update *self)
{
    const mr_model *model = self->run->estimator->model;
    double *ratios = arena_allocate(&self->counts.memory, model->outputs.count, sizeof *ratios);
    for (size_t output = 0; ratios && output < model->outputs.count; output++) {
        double examples = 0, count = 0;
        for (size_t i = 0; i < self->counts.reports.count; i++) {
            examples += (double)self->counts.reports.items[i]->examples;
            count += self->counts.reports.items[i]->result[output];
        }
        ratios[output] = training_sums_loss(model, output) ? examples : count != 0 ? examples / count : 0;
    }
    return ratios;
}

static bool train_on_held(counted_update *self)
{
    size_t outputs = self->run->estimator->model->outputs.count;
    float *shares = arena_allocate(&self->counts.memory, outputs, sizeof *shares);
    const double *ratios =
        steps_wait(self->counts.runner) && stream_gather(&self->counts) ? examples_per_count(self) : NULL;
    bool going = shares && ratios;
    for (size_t i = 0; going && i < self->held.count; i++) {
        held_batch *held = self->held.items[i];
        for (size_t output = 0; output < outputs; output++)
            shares[output] = (float)(ratios[output] / (double)held->examples);
        held->controls.shares = shares;
        going = stream_submit(&self->run->stream, held->dealt, held->controls);
    }
    return going;
}

static bool finish_counting(counted_update *self, bool going)
{
    going = going && train_on_held(self);
    if (!going) /* the devices must be done with this memory */
        steps_wait(self->counts.runner);
    for (size_t i = 0; i < self->held.count; i++)
        scratch_free(&self->held.items[i]->copy.memory);
    stream_forget(&self->counts);
    return going;
}

bool run_queue_batches(training_run *run, int64_t step)
{
    step_runner *steps = &run->estimator->steps;
    bool counts_first = steps_share_counts(steps);
    counted_update counted = {run, .counts = stream_start(steps, NULL, MODE_COUNTING)};
    uint64_t key = random_mix(random_mix(run->view.context->seed, RANDOM_FOR_STEPS), (uint64_t)step);
    bool going = true;
    dealt_batch next;
    for (int64_t position = 0; going && position < run_batches_per_update(run) && take(run, &next);
         position++) {
        step_controls controls = {.random_key = random_mix(key, (uint64_t)position)};
        if (next.element)
            going = counts_first ? hold_and_count(&counted, next, controls)
                                 : stream_submit(&run->stream, next, controls);
    }
    going = going && object_ready(run->estimator);
    return counts_first ? finish_counting(&counted, going) : going;
}
