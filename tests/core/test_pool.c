/* The thread pool runs every tile and task exactly once, and knows which cores share a cache. */
#include "tests/support/support.h"

#include "core/base/threads/pool.h"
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

static void describe_processor(fixture *test, int processor, const char *name, const char *list)
{
    scratch_file(test, arena_format(&test->memory, "cpu%d/%s", processor, name), list, strlen(list));
}

/* Processors n and n + 4 are one core, and two cores share a last-level cache. */
static void describe_machine(fixture *test)
{
    for (int i = 0; i < 8; i++) {
        const char *core = arena_format(&test->memory, "%d,%d\n", i % 4, i % 4 + 4);
        describe_processor(test, i, "topology/thread_siblings_list", core);
        describe_processor(test, i, "cache/index0/shared_cpu_list", core);
        describe_processor(test, i, "cache/index1/shared_cpu_list", i % 4 < 2 ? "0-1,4-5\n" : "2-3,6-7\n");
    }
}

static cpu_set_t set_of(unsigned bits)
{
    cpu_set_t set = {0};
    for (int i = 0; i < 32; i++)
        if (bits >> i & 1)
            CPU_SET(i, &set);
    return set;
}

static void assert_sharers(const fixture *test, int processor, unsigned bits)
{
    cpu_set_t found = topology_cache_sharers(test->folder, processor);
    cpu_set_t expected = set_of(bits);
    assert_true(CPU_EQUAL(&found, &expected));
}

static void sharers_are_those_of_the_last_level_cache(void **state)
{
    describe_machine(*state);
    assert_sharers(*state, 1, 0x33);
    assert_sharers(*state, 6, 0xcc);
}

static void a_list_counts_as_far_as_it_makes_sense(void **state)
{
    describe_processor(*state, 0, "cache/index0/shared_cpu_list", "");
    describe_processor(*state, 1, "cache/index0/shared_cpu_list", "1,3-2,99999-999999999999,4,what,5");
    assert_sharers(*state, 0, 0);
    assert_sharers(*state, 1, 0x12);
    assert_sharers(*state, 2, 0);
}

static int free_core(const fixture *test, unsigned candidate_bits, unsigned busy_bits)
{
    cpu_set_t candidates = set_of(candidate_bits);
    cpu_set_t busy = set_of(busy_bits);
    return topology_free_core(test->folder, &candidates, &busy);
}

static void a_core_is_free_if_none_of_its_threads_is_busy(void **state)
{
    describe_machine(*state);
    assert_int_equal(free_core(*state, 0x33, 0x10), 1);
    assert_int_equal(free_core(*state, 0x31, 0x10), 5);
    assert_int_equal(free_core(*state, 0x33, 0x12), -1);
    assert_int_equal(free_core(*state, 0x300, 0x100), 9);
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
        TEST(sharers_are_those_of_the_last_level_cache),
        TEST(a_list_counts_as_far_as_it_makes_sense),
        TEST(a_core_is_free_if_none_of_its_threads_is_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
