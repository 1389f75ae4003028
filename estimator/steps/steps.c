/* Compiling, keeping and running the programs of a model. */
#include "estimator/steps/steps.h"

#include "core/base/clock.h"
#include "core/base/random.h"
#include "estimator/steps/feed.h"
#include "estimator/steps/range.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool steps_open(step_runner *runner, const mr_estimator_new_options *options, device_loop *const *loops,
                size_t count)
{
    error_state *error = &options->model->base.context->error;
    *runner = (step_runner){options, options->model, error,
                            .devices = memory_allocate(error, count, sizeof *runner->devices)};
    for (; runner->devices && runner->device_count < count; runner->device_count++)
        runner->devices[runner->device_count] =
            (step_device){loops[runner->device_count], .state.memory.error = error};
    return runner->devices;
}

static void discard(const step_runner *runner, step_program *step)
{
    loop_discard(runner->devices->loop, &step->device);
    arena_free(&step->memory);
    *step = (step_program){0};
}

static void forget(step_runner *runner, size_t index)
{
    if (runner->programs[index])
        discard(runner, runner->programs[index]);
    memory_free(runner->programs[index]);
    runner->programs[index] = NULL;
}

void steps_close(step_runner *runner)
{
    if (!runner->devices)
        return;
    for (size_t i = 0; i < MOST_PROGRAMS; i++)
        forget(runner, i);
    discard(runner, &runner->devices->update);
    arena_free(&runner->devices->state.memory);
    memory_free(runner->devices);
}

static bool hash_setup(step_runner *runner)
{
    json_t *setup = training_describe(runner->model);
    char *description = json_dumps(setup, JSON_ENCODE_ANY);
    json_decref(setup);
    if (!description)
        return FAIL(runner->error, MR_OUT_OF_MEMORY, "out of memory");
    runner->setup_key = XXH3_64bits(description, strlen(description));
    free(description);
    return true;
}

bool steps_prepare(step_runner *runner, mr_mode mode, mr_numbers class_weights)
{
    if (mode != MR_PREDICT && !(training_check(runner->model, mode) && hash_setup(runner)))
        return false;
    if (mode == MR_TRAIN)
        runner->class_weights = class_weights;
    return steps_upload(runner, mode == MR_TRAIN);
}

static uint64_t key_for(const step_runner *runner, mr_mode mode)
{
    uint64_t key = random_mix(runner->devices->state.layout, mode == MR_PREDICT ? 0 : runner->setup_key);
    mr_numbers weights = runner->class_weights;
    return mode == MR_TRAIN && weights.count
               ? key ^ XXH3_64bits(weights.values, weights.count * sizeof(double))
               : key;
}

/* The update's program is the one without a batch. */
static bool compile(step_runner *runner, step_program *step, mr_mode mode, const batch *like)
{
    double start = clock_seconds();
    graph g = loop_graph(runner->devices->loop);
    *step = (step_program){.memory = {.error = g.memory.error}, .mode = mode, .key = key_for(runner, mode)};
    bool compiled = (like ? step_graph_build(runner, &g, like, step)
                          : update_graph_build(runner, &runner->devices->state, &g, step)) &&
                    loop_compile(runner->devices->loop, &g, &step->device);
    arena_free(&g.memory);
    if (compiled && runner->options->profile && mode == MR_TRAIN) {
        step->device.seconds =
            arena_allocate(&step->memory, step->device.source.instructions.count, sizeof(double));
        compiled = step->device.seconds;
    }
    if (!compiled)
        discard(runner, step);
    runner->compile_seconds += clock_seconds() - start;
    runner->compilations++;
    return compiled;
}

const step_program *steps_program(step_runner *runner, mr_mode mode, const batch *like)
{
    uint64_t key = key_for(runner, mode);
    size_t index = 0;
    step_program *step = NULL;
    for (; !step && index < MOST_PROGRAMS && runner->programs[index]; index += !step) {
        step_program *candidate = runner->programs[index];
        step =
            candidate->mode == mode && candidate->key == key && feed_fits(candidate, like) ? candidate : NULL;
    }
    if (!step) {
        index -= index == MOST_PROGRAMS;
        step = memory_allocate(runner->error, 1, sizeof *step);
        if (!step || !compile(runner, step, mode, like)) {
            memory_free(step);
            return NULL;
        }
        forget(runner, index);
    }
    memmove(&runner->programs[1], &runner->programs[0], index * sizeof *runner->programs);
    runner->programs[0] = step;
    return step;
}

bool steps_run(step_runner *runner, const step_program *step, const batch *data, step_controls controls,
               float *result)
{
    float *feed = loop_next_feed(runner->devices->loop, &step->device);
    if (!feed || !feed_fill(runner->model, step, data, controls, feed))
        return false;
    const feed_field *images = step->fields.items;
    if (runner->convention)
        check_input_range(runner->model->base.context, runner->convention, feed + images->offset,
                          images->size);
    runner->convention = NULL;
    return loop_run(runner->devices->loop, &step->device, result);
}

bool steps_update(step_runner *runner, update_controls controls, float result[UPDATE_RESULT_SIZE])
{
    step_program *step = &runner->devices->update;
    if (!step->device.executable || step->key != key_for(runner, MR_TRAIN)) {
        discard(runner, step);
        if (!compile(runner, step, MR_TRAIN, NULL))
            return false;
    }
    float *feed = loop_next_feed(runner->devices->loop, &step->device);
    if (!feed)
        return false;
    memcpy(feed, &controls, sizeof controls);
    if (!loop_run(runner->devices->loop, &step->device, result))
        return false;
    runner->devices->state.is_ahead = true;
    return true;
}
