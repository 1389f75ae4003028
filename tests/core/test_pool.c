/* The thread pool runs every tile and task exactly once. */
#include "tests/support/support.h"

#include "core/base/threads/pool.h"

#include <sched.h>
#include <stdatomic.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_tile_runs_once_with_any_number_of_threads),
        TEST(finished_tasks_have_run_once_even_without_workers),
        TEST(a_cancelled_task_leaves_the_queue),
        TEST(a_task_that_gives_way_lets_its_thread_take_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
