/* Brief programs settle on one thread or on all, whichever is faster. The times are made up. */
#include "tests/support/support.h"

#include "devices/cpu/trials.h"

enum {
    SETTLING_RUNS = 20000,
    RUNS = 100000,
};

typedef struct machine {
    trials trials;
    double now;
    int runs_between_interruptions;
} machine;

/* Returns the mean microseconds of a run, once the choice has had time to change. */
static double run_many(machine *self, double alone, double shared)
{
    double first = 0;
    for (int i = -SETTLING_RUNS; i < RUNS; i++) {
        double start = self->now;
        first = i == 0 ? start : first;
        self->now += 1e-6 * (self->trials.runs_alone ? alone : shared);
        if (self->runs_between_interruptions && i % self->runs_between_interruptions == 0)
            self->now += 200e-6;
        trials_note_run(&self->trials, start, self->now);
    }
    return 1e6 * (self->now - first) / RUNS;
}

static void the_choice_follows_the_faster_way_at_little_cost(void **state)
{
    (void)state;
    machine host = {0};
    assert_true(run_many(&host, 15, 10) < 10 * 1.01);
    assert_true(run_many(&host, 15, 20) < 15 * 1.01);
}

static void interruptions_do_not_upset_the_choice(void **state)
{
    (void)state;
    machine host = {.runs_between_interruptions = 400};
    assert_true(run_many(&host, 15, 10) < 10.5 * 1.01);
    assert_true(run_many(&host, 15, 20) < 15.5 * 1.01);
}

static void long_runs_are_never_tried_alone(void **state)
{
    (void)state;
    machine host = {0};
    assert_float_equal(run_many(&host, 1000, 200), 200, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_choice_follows_the_faster_way_at_little_cost),
        TEST(interruptions_do_not_upset_the_choice),
        TEST(long_runs_are_never_tried_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
