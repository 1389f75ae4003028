/* Simulates a model's training step on many cores, from the times of its tiles on one.
 *
 * The step is planned for each number of threads, and its tiles then run one after another. Each goes to the
 * simulated core that is free first, among those that share its job or sequence. A job or a pass ends with
 * its last tile, and what lies between jobs is serial. Speed-ups are over the step that is planned for one
 * thread, so finer tiles pay for what they repeat. Memory bandwidth and the traffic between cores are not
 * simulated.
 *
 * Usage: simulate MODEL DATA BATCH_SIZE THREADS... */
#include "core/base/threads/clock.h"
#include "core/base/threads/sequences.h"
#include "core/context/context.h"
#include "devices/cpu/trials.h"

#include <millrace/millrace.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define PASS_SECONDS 2e-6 /* assumed, to deal out a pass's tiles and to hear that they are done */
#define LEAST_SECONDS 8.0 /* of a recording */

enum {
    LEAST_STEPS = 4
};

typedef enum interval_kind {
    SERIAL,
    FIRST_OF_SEQUENCE, /* the rest are tiles. A plain job is one sequence of one pass */
    FIRST_OF_PASS,
    LATER_TILE,
} interval_kind;

typedef struct interval {
    double seconds;
    interval_kind kind;
    int64_t cores; /* that share its pass */
} interval;

/* Each interval keeps its least time in any step, since one interruption would hold up all the cores. */
typedef struct recording {
    arena memory;
    LIST(interval) intervals;
    size_t next;
    int steps;
    double start, mark; /* the second is when the last interval ended */
    double input_seconds, least_input_seconds;
} recording;

/* The functions that the linker puts in place of the pool's have no other way to it. */
static recording record;

static void end_interval(interval_kind kind, int64_t cores)
{
    interval ended = {clock_seconds() - record.mark, kind, cores};
    if (!record.steps) {
        (void)LIST_PUSH(&record.memory, &record.intervals, ended);
    } else if (record.next < record.intervals.count) {
        interval *known = &record.intervals.items[record.next];
        known->seconds = fmin(known->seconds, ended.seconds);
    }
    record.next++;
    record.mark = clock_seconds();
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void __wrap_pool_run(pool *workers, int64_t count, tile_fn *run, void *job);
void __wrap_sequences_run(pool *workers, const sequences *all);
void __wrap_pool_submit(pool *workers, pool_task *task);
bool __wrap_trials_note_run(trials *self, double start, double end);

void __wrap_pool_run(pool *workers, int64_t count, tile_fn *run, void *job)
{
    end_interval(SERIAL, 1);
    for (int64_t tile = 0; tile < count; tile++) {
        run(job, tile, 0);
        end_interval(count == 1 ? SERIAL : tile ? LATER_TILE : FIRST_OF_SEQUENCE, pool_threads(workers));
    }
}

void __wrap_sequences_run(pool *workers, const sequences *all)
{
    (void)workers;
    end_interval(SERIAL, 1);
    for (sequence_tile at = {0}; at.sequence < all->count; at.sequence++) {
        interval_kind first = FIRST_OF_SEQUENCE;
        for (at.pass = 0; at.pass < all->passes; at.pass++)
            for (at.tile = 0; at.tile < all->count_tiles(all->job, at.pass); at.tile++) {
                all->run(all->job, at, 0);
                end_interval(at.tile ? LATER_TILE : first, all->threads_each);
                first = FIRST_OF_PASS;
            }
    }
}

/* Input is prepared ahead, by whichever cores are idle. */
void __wrap_pool_submit(pool *workers, pool_task *task)
{
    (void)workers;
    double start = clock_seconds();
    task->thread = 0;
    task->run(task);
    double seconds = clock_seconds() - start;
    record.input_seconds += seconds;
    record.mark += seconds;
}

/* No run counts as brief, so every step is shared among the threads. */
bool __wrap_trials_note_run(trials *self, double start, double end)
{
    (void)self, (void)start, (void)end;
    return false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void end_step(mr_run *run, void *user_data)
{
    (void)user_data;
    end_interval(SERIAL, 1);
    if (record.next != record.intervals.count)
        mr_error_raise(run->context, "the steps differ in their tiles, so they cannot be simulated");
    record.least_input_seconds = fmin(record.least_input_seconds, record.input_seconds);
    record.input_seconds = 0;
    record.next = 0;
    if (++record.steps >= LEAST_STEPS && record.mark > record.start + LEAST_SECONDS)
        mr_run_stop(run);
}

/* Seconds of a step, or of a part of it. */
typedef struct outcome {
    double total, work, serial, handing_over;
} outcome;

/* Each of these schedules the tiles from `*next` on. `ends` has room for each core. */
static double schedule_pass(const interval **next, double *ends)
{
    int64_t cores = (*next)->cores;
    for (int64_t i = 0; i < cores; i++)
        ends[i] = 0;
    double last = 0;
    do {
        int64_t first_free = 0;
        for (int64_t i = 1; i < cores; i++)
            first_free = ends[i] < ends[first_free] ? i : first_free;
        ends[first_free] += (*next)->seconds;
        last = fmax(last, ends[first_free]);
    } while ((++*next)->kind == LATER_TILE);
    return last;
}

static outcome schedule_job(const interval **next, double *ends)
{
    outcome slowest = {0};
    while ((*next)->kind == FIRST_OF_SEQUENCE) {
        outcome sequence = {0};
        do {
            sequence.handing_over += (*next)->cores > 1 ? PASS_SECONDS : 0;
            sequence.total += schedule_pass(next, ends);
        } while ((*next)->kind == FIRST_OF_PASS);
        slowest = sequence.total > slowest.total ? sequence : slowest;
    }
    return slowest;
}

static outcome schedule_step(int cores)
{
    outcome step = {.total = record.least_input_seconds / cores, .work = record.least_input_seconds};
    double *ends = arena_allocate(&record.memory, (size_t)cores, sizeof *ends);
    const interval *end = record.intervals.items + record.intervals.count;
    for (const interval *each = record.intervals.items; each < end; each++)
        step.work += each->seconds;
    for (const interval *next = record.intervals.items; ends && next < end;) {
        if (next->kind == SERIAL) {
            step.serial += next++->seconds;
            continue;
        }
        outcome job = schedule_job(&next, ends);
        step.total += job.total;
        step.handing_over += job.handing_over;
    }
    step.total += step.serial + step.handing_over;
    return step;
}

typedef struct workload {
    const char *model, *data;
    int64_t batch_size;
} workload;

static bool simulate(workload given, int threads, outcome *step)
{
    mr_context *mr = mr_context_new(.threads = threads, .log_level = MR_LOG_ERROR);
    if (!mr)
        return false;
    record = (recording){.memory.error = &mr->error,
                         .start = clock_seconds(),
                         .mark = clock_seconds(),
                         .least_input_seconds = INFINITY};
    mr_dataset *examples = mr_dataset_repeat(mr_dataset_shuffle(mr_dataset_open(mr, given.data)), MR_FOREVER);
    mr_train(mr_estimator_new(mr_model_load(mr, given.model), .iterations_per_loop = 1),
             .dataset = mr_dataset_batch(examples, given.batch_size), .max_steps = INT32_MAX,
             .hooks = MR_HOOKS(mr_hook_new(mr, "simulation", .after_loop = end_step)));
    if (!mr_error_code(mr))
        *step = schedule_step(threads);
    arena_free(&record.memory);
    return mr_context_finish(mr) == 0;
}

static void print_row(int cores, outcome step, outcome alone)
{
    double parallel = (step.work - step.serial) / cores;
    double waiting = step.total - parallel - step.serial - step.handing_over;
    printf("%5d %10.3f %8.1fx %10.3f %9.3f %9.3f %9.3f\n", cores, 1e3 * step.total, alone.total / step.total,
           1e3 * parallel, 1e3 * fabs(waiting), 1e3 * step.handing_over, 1e3 * step.serial);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fprintf(stderr, "usage: %s MODEL DATA BATCH_SIZE THREADS...\n", argv[0]);
        return 2;
    }
    workload given = {argv[1], argv[2], strtol(argv[3], NULL, 10)};
    outcome alone = {0};
    if (!simulate(given, 1, &alone))
        return 1;
    puts("cores   step, ms  speed-up      tiles   waiting hand-over    serial");
    print_row(1, alone, alone);
    for (int i = 4; i < argc; i++) {
        int cores = (int)strtol(argv[i], NULL, 10);
        outcome step = {0};
        if (cores < 1 || !simulate(given, cores, &step))
            return 1;
        print_row(cores, step, alone);
    }
    return 0;
}
