/* The thread pool runs every tile and task exactly once, and knows which cores share a cache. */
#include "tests/support/support.h"

#include "core/base/threads/pool.h"
#include "core/base/threads/sequences.h"
#include "core/base/threads/topology.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static void count_tile(void *job, int64_t tile, int thread)
{
    (void)thread;
    ((int *)job)[tile]++;
}

static void every_tile_runs_once_with_any_number_of_threads(void **state)
{
    fixture *test = *state;
    for (int threads = 1; threads <= 9; threads += 2) {
        pool *workers = pool_new(&test->error, threads);
        int runs[200] = {0};
        for (int count = 0; count <= 200; count++)
            pool_run(workers, count, count_tile, runs);
        for (int tile = 0; tile < 200; tile++)
            assert_int_equal(runs[tile], 200 - tile);
        pool_free(workers);
    }
}

typedef struct counted_task {
    pool_task task;
    int runs;
} counted_task;

static void count_task(pool_task *task)
{
    ((counted_task *)task)->runs++;
}

static void finished_tasks_have_run_once_even_without_workers(void **state)
{
    fixture *test = *state;
    for (int threads = 1; threads <= 4; threads++) {
        pool *workers = pool_new(&test->error, threads);
        counted_task tasks[50];
        for (int i = 0; i < 50; i++) {
            tasks[i] = (counted_task){.task.run = count_task};
            pool_submit(workers, &tasks[i].task);
        }
        for (int i = 49; i >= 0; i--) {
            pool_finish(workers, &tasks[i].task);
            assert_int_equal(tasks[i].runs, 1);
        }
        pool_free(workers);
    }
}

static void a_cancelled_task_leaves_the_queue(void **state)
{
    fixture *test = *state;
    pool *workers = pool_new(&test->error, 1);
    counted_task cancelled = {.task.run = count_task};
    counted_task kept = cancelled;
    pool_submit(workers, &cancelled.task);
    pool_cancel(workers, &cancelled.task);
    pool_submit(workers, &kept.task);
    pool_finish(workers, &kept.task);
    assert_int_equal(cancelled.runs, 0);
    assert_int_equal(kept.runs, 1);
    pool_free(workers);
}

typedef struct long_task {
    pool_task task;
    pool *workers;
    atomic_bool has_begun, may_end;
    atomic_int threads[2]; /* that ran each tile, or -1 */
} long_task;

static void give_way_until_told(pool_task *task)
{
    long_task *self = (long_task *)task;
    for (self->has_begun = true; !self->may_end; sched_yield())
        pool_yield(self->workers, task);
}

/* The first tile holds up its thread until another has taken the second. */
static void meet_in_tiles(void *job, int64_t tile, int thread)
{
    long_task *self = job;
    self->threads[tile] = thread;
    while (self->threads[1] < 0)
        sched_yield();
}

static void a_task_that_gives_way_lets_its_thread_take_tiles(void **state)
{
    long_task busy = {.task.run = give_way_until_told,
                      .workers = pool_new(&((fixture *)*state)->error, 2),
                      .threads = {-1, -1}};
    pool_submit(busy.workers, &busy.task);
    while (!busy.has_begun)
        sched_yield();
    pool_run(busy.workers, 2, meet_in_tiles, &busy);
    busy.may_end = true;
    pool_finish(busy.workers, &busy.task);
    assert_int_equal(busy.threads[1], 1);
    pool_free(busy.workers);
}

enum {
    MANY = 13
};

static void wait_for_all_tiles(void *job, int64_t tile, int thread)
{
    (void)tile, (void)thread;
    atomic_int *begun = job;
    for (++*begun; *begun < MANY;)
        sched_yield();
}

static void a_job_wakes_a_sleeping_worker_for_each_tile(void **state)
{
    pool *workers = pool_new(&((fixture *)*state)->error, MANY + 3);
    for (int round = 0; round < 3; round++) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        atomic_int begun = 0;
        pool_run(workers, MANY, wait_for_all_tiles, &begun);
        assert_int_equal(begun, MANY);
    }
    pool_free(workers);
}

static void tiles_and_tasks_run_once_among_each_other(void **state)
{
    for (int threads = 2; threads <= MANY; threads += MANY - 2) {
        pool *workers = pool_new(&((fixture *)*state)->error, threads);
        counted_task tasks[40];
        int runs[30] = {0};
        for (int i = 0; i < 40; i++)
            tasks[i] = (counted_task){.task.run = count_task};
        for (int turn = 0; turn < 600; turn++) {
            pool_finish(workers, &tasks[turn % 40].task);
            pool_submit(workers, &tasks[turn % 40].task);
            pool_run(workers, turn % 30 + 1, count_tile, runs);
        }
        for (int i = 0; i < 40; i++) {
            pool_cancel(workers, &tasks[i].task);
            assert_in_range(tasks[i].runs, 14, 15);
        }
        for (int tile = 0; tile < 30; tile++)
            assert_int_equal(runs[tile], 20 * (30 - tile));
        pool_free(workers);
    }
}

enum {
    PASSES = 30
};

static int64_t count_pass_tiles(const void *job, int64_t pass)
{
    (void)job;
    return pass % 3 == 1 ? 0 : 4;
}

/* Each tile reads all that the last pass with tiles wrote. */
static void sum_pass_before(void *job, sequence_tile at, int thread)
{
    (void)thread;
    int64_t(*values)[4] = ((int64_t(*)[PASSES][4])job)[at.sequence];
    const int64_t *before =
        at.pass ? values[at.pass - (at.pass % 3 == 2 ? 2 : 1)] : (int64_t[4]){at.sequence + 1};
    values[at.pass][at.tile] += before[0] + before[1] + before[2] + before[3];
}

static void a_pass_follows_the_one_before_with_any_number_of_threads(void **state)
{
    for (int threads = 1; threads <= 9; threads += 4) {
        pool *workers = pool_new(&((fixture *)*state)->error, threads);
        for (int round = 0; round < 20; round++) {
            int64_t values[3][PASSES][4] = {0};
            sequences_run(workers, &(sequences){3, PASSES, 3, count_pass_tiles, sum_pass_before, values});
            for (int i = 0; i < 12; i++) /* nineteen passes each multiply by 4 */
                assert_int_equal(values[i / 4][PASSES - 1][i % 4], (int64_t)(i / 4 + 1) << 38);
        }
        pool_free(workers);
    }
}

static void describe_processor(fixture *test, int processor, const char *name, const char *list)
{
    scratch_file(test, arena_format(&test->memory, "cpu%d/%s", processor, name), list, strlen(list));
}

/* Processors n and n + 8 are one core, and four cores share a last-level cache. */
static void describe_machine(fixture *test)
{
    for (int i = 0; i < 16; i++) {
        const char *core = arena_format(&test->memory, "%d,%d\n", i % 8, i % 8 + 8);
        describe_processor(test, i, "topology/thread_siblings_list", core);
        describe_processor(test, i, "cache/index0/shared_cpu_list", core);
        describe_processor(test, i, "cache/index1/shared_cpu_list", i % 8 < 4 ? "0-3,8-11\n" : "4-7,12-15\n");
    }
}

/* The processors to which some threads are gathered, as text. */
static const char *gathered(fixture *test, unsigned allowed_bits, mr_numbers present)
{
    cpu_set_t allowed = {0};
    for (int i = 0; i < 32; i++)
        if (allowed_bits >> i & 1)
            CPU_SET(i, &allowed);
    int processors[16];
    for (size_t i = 0; i < present.count; i++)
        processors[i] = (int)present.values[i];
    topology_gather(test->folder, &allowed, processors, (int)present.count);
    text list = {.memory = &test->memory};
    for (size_t i = 0; i < present.count; i++)
        text_append(&list, "%s%d", i ? " " : "", processors[i]);
    return text_string(&list);
}

static void threads_gather_on_free_cores_that_share_the_first_ones_cache(void **state)
{
    describe_machine(*state);
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(12, 0, -1, 13, 9)), "12 6 -1 13 7");
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(0, 4, 5, 6, 7)), "0 1 2 3 7");
}

static void threads_gather_only_on_allowed_processors(void **state)
{
    describe_machine(*state);
    assert_string_equal(gathered(*state, 0x09f1, MR_NUMBERS(0, 4, 5)), "0 11 5");
}

static void more_threads_than_a_cache_has_processors_stay(void **state)
{
    describe_machine(*state);
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(0, 4, 5, 6, 7, 12, 13, 14, 15)),
                        "0 4 5 6 7 12 13 14 15");
}

static void a_topology_counts_as_far_as_it_makes_sense(void **state)
{
    describe_processor(*state, 0, "cache/index0/shared_cpu_list", "");
    describe_processor(*state, 1, "cache/index0/shared_cpu_list", "1,3-2,99999-999999999999,4,9,what,5");
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(0, 7)), "0 7");
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(1, 7, 8)), "1 4 9");
    assert_string_equal(gathered(*state, 0xffff, MR_NUMBERS(2, 7)), "2 7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_tile_runs_once_with_any_number_of_threads),
        TEST(finished_tasks_have_run_once_even_without_workers),
        TEST(a_cancelled_task_leaves_the_queue),
        TEST(a_task_that_gives_way_lets_its_thread_take_tiles),
        TEST(a_job_wakes_a_sleeping_worker_for_each_tile),
        TEST(tiles_and_tasks_run_once_among_each_other),
        TEST(a_pass_follows_the_one_before_with_any_number_of_threads),
        TEST(threads_gather_on_free_cores_that_share_the_first_ones_cache),
        TEST(threads_gather_only_on_allowed_processors),
        TEST(more_threads_than_a_cache_has_processors_stay),
        TEST(a_topology_counts_as_far_as_it_makes_sense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
