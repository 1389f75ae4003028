/* Compiling a runner's programs, and keeping those that were used last. */
#include "estimator/steps/programs.h"

#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "core/compile/segments.h"
#include "estimator/graphs/step_graph.h"
#include "estimator/steps/queue.h"

#include <inttypes.h>
#include <string.h>

/* A graph that is cut into stages can only have the composites that all their devices run. */
static graph new_graph(const step_runner *runner)
{
    const abilities *able =
        team_is_of_one_kind(runner->team) ? loop_graph(runner->devices->loop).abilities : NULL;
    return (graph){.memory = {.error = runner->error}, .abilities = able};
}

static device_loop *loop_of_part(const step_runner *runner, const step_program *step, size_t part)
{
    return runner->devices[step->plan ? (size_t)runner->placed.devices[step->plan->phases[part].stage] : part]
        .loop;
}

static bool compile_part(const step_runner *runner, device_loop *loop, graph *g, bool is_timed,
                         device_program *part)
{
    if (!loop_compile(loop, g, part))
        return false;
    if (is_timed && runner->options->profile)
        part->seconds = arena_allocate(&part->source.memory, part->source.instructions.count, sizeof(double));
    return !runner->error->code;
}

static bool add_parts(step_program *step, int count)
{
    step->parts.items = arena_allocate(&step->memory, (size_t)count, sizeof *step->parts.items);
    step->parts.count = step->parts.items ? (size_t)count : 0;
    return step->parts.items;
}

static bool compile_replicas(const step_runner *runner, step_program *step, graph *g, size_t backward_start)
{
    if (!add_parts(step, runner->device_count) ||
        (backward_start && runner->options->recompute &&
         !recompute_segments(g, &backward_start, RECOMPUTE_EARLIER)))
        return false;
    device_program *first = step->parts.items;
    size_t values = step->mode == MR_TRAIN && steps_sum_rows(runner) ? step->rows_end : step->result_size;
    *first = (device_program){.feed_size = step->feed.size, .result_size = values * sizeof(float)};
    bool compiled = compile_part(runner, runner->devices->loop, g, step->mode == MR_TRAIN, first);
    for (int i = 1; compiled && i < runner->device_count; i++)
        compiled = loop_share(runner->devices[i].loop, first, &step->parts.items[i]);
    return compiled;
}

static bool compile_phases(const step_runner *runner, step_program *step, graph *g, size_t backward_start)
{
    phase_plan *plan = step->plan = arena_allocate(&step->memory, 1, sizeof *step->plan);
    if (!plan)
        return false;
    phase_request request = {&runner->placed, g, backward_start, step->feed.size, runner->options->recompute};
    bool compiled = phases_cut(plan, &step->memory, &request) && add_parts(step, plan->count);
    for (size_t i = 0; compiled && i < step->parts.count; i++) {
        step->parts.items[i].result_size = plan->buffer_sizes[plan->phases[i].stage];
        compiled = compile_part(runner, loop_of_part(runner, step, i), &plan->phases[i].graph,
                                step->mode == MR_TRAIN, &step->parts.items[i]);
    }
    phases_free_graphs(plan);
    return compiled;
}

static void log_memory(const step_runner *runner, const step_program *step)
{
    const double mebibyte = 0x1p20;
    for (size_t i = 0; i < (step->plan ? step->parts.count : 1); i++) {
        const device_program *part = &step->parts.items[i];
        mr_log(runner->model->base.context, MR_LOG_DEBUG,
               "a program for %" PRId64 " examples has %zu instructions, and needs %.1f MiB for activations",
               step->feed.examples, part->source.instructions.count,
               ((double)part->source.arena_bytes + (step->plan ? (double)part->result_size : 0)) / mebibyte);
    }
}

static void discard(const step_runner *runner, step_program *step)
{
    if (!step)
        return;
    for (size_t i = step->parts.count; i-- > 0;)
        loop_discard(loop_of_part(runner, step, i), &step->parts.items[i]);
    arena_free(&step->memory);
    memory_free(step);
}

static step_program *compile(step_runner *runner, mr_mode mode, const batch *like)
{
    step_program *step = memory_allocate(runner->error, 1, sizeof *step);
    if (!step)
        return NULL;
    double start = clock_seconds();
    *step = (step_program){.memory = {.error = runner->error}, .mode = mode, .key = steps_key(runner, mode)};
    graph g = new_graph(runner);
    graph_setup setup = steps_setup(runner, mode);
    size_t backward_start = 0;
    bool compiled = step_graph_build(&setup, &g, like, step, &backward_start) &&
                    (runner->pipeline ? compile_phases : compile_replicas)(runner, step, &g, backward_start);
    arena_free(&g.memory);
    runner->compilations++;
    runner->compile_seconds += clock_seconds() - start;
    if (!team_check(runner->team) || !compiled) {
        discard(runner, step);
        return NULL;
    }
    log_memory(runner, step);
    return step;
}

static bool suits(const step_program *step, mr_mode mode, uint64_t key, const batch *like)
{
    return step && step->mode == mode && step->key == key && feed_fits(&step->feed, like);
}

const step_program *steps_program(step_runner *runner, mr_mode mode, const batch *like)
{
    uint64_t key = steps_key(runner, mode);
    size_t index = 0;
    while (index + 1 < MOST_PROGRAMS && runner->programs[index] &&
           !suits(runner->programs[index], mode, key, like))
        index++;
    step_program *step = runner->programs[index];
    if (!suits(step, mode, key, like)) {
        step_program *oldest = step;
        step = !oldest || steps_flush(runner) ? compile(runner, mode, like) : NULL;
        if (!step)
            return NULL;
        discard(runner, oldest);
    }
    memmove(&runner->programs[1], &runner->programs[0], index * sizeof *runner->programs);
    runner->programs[0] = step;
    return step;
}

static void discard_update(const step_runner *runner, update_program *entry)
{
    for (int i = runner->device_count; entry && i-- > 0;) {
        loop_discard(runner->devices[i].loop, &entry->devices[i].update);
        loop_discard(runner->devices[i].loop, &entry->devices[i].measure);
    }
    memory_free(entry);
}

static bool compile_update_part(const step_runner *runner, int device, bool is_measure, device_program *part)
{
    const step_device *target = &runner->devices[device];
    graph_setup setup = steps_setup(runner, MR_TRAIN);
    const row_block *rows = sparse_gradients_blocks(runner->sparse, device);
    *part = (device_program){.feed_size = sizeof(update_controls),
                             .result_size = (is_measure ? 1 : UPDATE_RESULT_SIZE) * sizeof(float)};
    graph g = loop_graph(target->loop);
    g.memory.error = runner->error;
    bool compiled =
        (is_measure ? measure_graph_build : update_graph_build)(&setup, &target->state.layout, rows, &g) &&
        compile_part(runner, target->loop, &g, true, part);
    arena_free(&g.memory);
    return compiled;
}

static update_program *compile_update(step_runner *runner, uint64_t key)
{
    update_program *entry = memory_allocate(
        runner->error, 1, sizeof *entry + (size_t)runner->device_count * sizeof *entry->devices);
    if (!entry)
        return NULL;
    double start = clock_seconds();
    entry->key = key;
    bool compiled = true;
    for (int i = 0; compiled && i < runner->device_count; i++) {
        device_update *own = &entry->devices[i];
        compiled =
            i >= steps_replica_devices(runner)
                ? loop_share(runner->devices[i].loop, &entry->devices->update, &own->update)
                : compile_update_part(runner, i, false, &own->update) &&
                      (!steps_are_measured(runner) || compile_update_part(runner, i, true, &own->measure));
    }
    runner->compile_seconds += clock_seconds() - start;
    if (team_check(runner->team) && compiled)
        return entry;
    discard_update(runner, entry);
    return NULL;
}

update_program *steps_update_program(step_runner *runner)
{
    uint64_t key = random_mix(steps_key(runner, MR_TRAIN), sparse_gradients_hash(runner->sparse));
    key = random_mix(key, training_run_hash(runner->model));
    size_t index = 0;
    while (index + 1 < MOST_PROGRAMS && runner->updates[index] && runner->updates[index]->key != key)
        index++;
    update_program *entry = runner->updates[index];
    if (!entry || entry->key != key) {
        entry = compile_update(runner, key);
        if (!entry)
            return NULL;
        discard_update(runner, runner->updates[index]);
    }
    memmove(&runner->updates[1], &runner->updates[0], index * sizeof *runner->updates);
    runner->updates[0] = entry;
    return entry;
}

void steps_forget_programs(step_runner *runner)
{
    for (size_t i = 0; i < MOST_PROGRAMS; i++) {
        discard(runner, runner->programs[i]);
        discard_update(runner, runner->updates[i]);
        runner->programs[i] = NULL;
        runner->updates[i] = NULL;
    }
}
