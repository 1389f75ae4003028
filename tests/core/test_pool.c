/* The thread pool runs every tile and task exactly once. */
#include "tests/support/support.h"

#include "core/base/threads/pool.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_tile_runs_once_with_any_number_of_threads),
        TEST(finished_tasks_have_run_once_even_without_workers),
        TEST(a_cancelled_task_leaves_the_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
