/* What hooks see and may change, and the built-in ones. */
#include "tests/estimator/jobs.h"

#include "core/storage/file.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct diary {
    text events;
    float losses[16];
    size_t loss_count;
} diary;

#define NOTE(event) \
    static void note_##event(mr_run *run, void *user_data) \
    { \
        text_append(&((diary *)user_data)->events, #event "@%d ", (int)run->global_step); \
    }
NOTE(begin)
NOTE(epoch)
NOTE(evaluation)
NOTE(checkpoint)
NOTE(end)

static void note_loop(mr_run *run, void *user_data)
{
    diary *notes = user_data;
    text_append(&notes->events, "loop@%d ", (int)run->global_step);
    for (size_t i = 0; i < run->loss_count; i++)
        notes->losses[notes->loss_count++] = run->losses[i];
}

static void hooks_see_every_event_and_every_steps_loss(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    diary notes = {.events.memory = &test->memory};
    mr_hook *hook = mr_hook_new(mr, "diary", note_begin, note_loop, note_epoch, note_evaluation,
                                note_checkpoint, note_end, &notes);
    mr_train_and_evaluate(mr_estimator_new(line_model(mr, 0.1), test->folder, .iterations_per_loop = 100),
                          .dataset = line_data(mr, line_y, 4), .evaluation_dataset = line_data(mr, line_y, 5),
                          .epochs = 3, .evaluate_every_steps = 7, .hooks = MR_HOOKS(hook));
    assert_string_equal(
        text_string(&notes.events),
        "begin@0 epoch@3 epoch@6 loop@7 evaluation@7 loop@9 epoch@9 checkpoint@9 evaluation@9 end@9 ");
    line model = {1, 0};
    float expected[9];
    for (int step = 0; step < 9; step++)
        expected[step] = (float)line_step(&model, 0.1, step % 3 * 4, step % 3 == 2 ? 3 : 4, NULL);
    assert_int_equal(notes.loss_count, 9);
    assert_close(notes.losses, expected, 9, 1e-5);
}

static void halve_rate(mr_run *run, void *user_data)
{
    (void)user_data;
    mr_run_set_learning_rate(run, run->learning_rate / 2);
}

static void a_timed_hook_changes_the_rate_at_exact_steps_across_a_resume(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = NULL;
    for (int64_t max_steps = 3; max_steps <= 6; max_steps += 3) {
        model = line_model(mr, 0.25);
        mr_train(mr_estimator_new(model, test->folder, .iterations_per_loop = 50),
                 .dataset = line_data(mr, line_y, 11), .epochs = max_steps,
                 .hooks = MR_HOOKS(mr_hook_new(mr, "halve", .after_steps = halve_rate, .every_steps = 2)));
    }
    line expected = {1, 0};
    for (int step = 0; step < 6; step++)
        line_step(&expected, 0.25 / (1 << step / 2), 0, 11, NULL);
    assert_ok(mr);
    assert_line(model, expected);
}

static void a_hook_that_depends_on_the_loop_length_may_not_change_the_rate(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_hook *hook = mr_hook_new(mr, "halve", .after_loop = halve_rate);
    assert_null(mr_train(mr_estimator_new(image_model(mr)), images, .steps = 3, .hooks = MR_HOOKS(hook)));
    assert_error(mr, "\"halve\"", "every_steps");
}

static void check_weights(mr_run *run, void *user_data)
{
    line *expected = user_data;
    line_step(expected, 0.1, 0, 11, NULL);
    assert_line(mr_run_model(run), *expected);
    if (run->global_step == 4)
        mr_run_stop(run);
}

static void a_hook_reads_the_weights_keeps_state_and_stops_the_run_for_good(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const int64_t limits[] = {2, 9, 9};
    const int64_t reached[] = {2, 4, 4};
    for (int call = 0; call < 3; call++) {
        line expected = {1, 0};
        mr_hook *hook = mr_hook_new(mr, "check", .after_steps = check_weights, .user_data = &expected,
                                    .every_steps = 1, .state = &expected, .state_size = sizeof expected);
        const mr_train_result *result =
            mr_train(mr_estimator_new(line_model(mr, 0.1), test->folder),
                     .dataset = line_data(mr, line_y, 11), .epochs = limits[call], .hooks = MR_HOOKS(hook));
        assert_int_equal(result->global_step, reached[call]);
        assert_int_equal(result->stop_reason, call ? MR_STOP_EARLY : MR_STOP_END_OF_DATA);
    }
}

static void expect_finite_weights(mr_run *run, void *user_data)
{
    (void)user_data;
    assert_true(isfinite(*(const float *)mr_model_weight(mr_run_model(run), 0).data));
}

static void no_hook_gets_the_weights_of_a_loop_that_diverged_later(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_hook *hook =
        mr_hook_new(mr, "read", .after_loop = expect_finite_weights, .after_epoch = expect_finite_weights);
    mr_model *model = line_model(mr, 1000);
    mr_train(mr_estimator_new(model, .iterations_per_loop = 100), .dataset = line_data(mr, line_y, 11),
             .epochs = 100, .hooks = MR_HOOKS(hook));
    assert_error(mr, "not finite");
    assert_line(model, (line){1, 0});
}

static void hooks_hear_of_the_updates_before_bad_input(void **state)
{
    fixture *test = *state;
    diary notes = {.events.memory = &test->memory};
    mr_estimator *estimator =
        mr_estimator_new(image_model(test->mr), test->folder, .iterations_per_loop = 100);
    size_t heard = 0;
    for (int64_t failing = 0; failing < 3; failing++) {
        notes.loss_count = 0;
        mr_train(estimator, images, &failing, .steps = 20,
                 .hooks =
                     MR_HOOKS(mr_hook_new(test->mr, "diary", .after_loop = note_loop, .user_data = &notes)));
        assert_error(test->mr, "unreadable");
        heard += notes.loss_count;
    }
    assert_true(heard > 0);
    assert_int_equal(heard, mr_evaluate(estimator, images)->global_step);
}

static void evaluating_during_training_changes_no_bit(void **state)
{
    fixture *test = *state;
    mr_model *plain = image_model(test->mr);
    mr_model *evaluated = image_model(test->mr);
    mr_train(mr_estimator_new(plain, .accumulate = 2), images, .max_steps = 25);
    mr_estimator *estimator = mr_estimator_new(evaluated, .accumulate = 2);
    const mr_train_result *result =
        mr_train_and_evaluate(estimator, images, .max_steps = 25, .evaluate_every_steps = 3);
    text expected = model_bytes(test, plain);
    text got = model_bytes(test, evaluated);
    assert_same_bytes(got, expected);
    assert_int_equal(result->evaluation->global_step, 25);
    assert_true(mr_score(result->evaluation, "loss") ==
                mr_score(mr_evaluate(mr_estimator_new(plain), images), "loss"));
}

typedef struct watched_run {
    const char *model_dir, *best_path;
    int64_t max_steps, loop_length, killed_at;
    /* What came of it. */
    int64_t last_step, best_step;
    double best_loss;
    text bytes;
} watched_run;

static void note_best(mr_run *run, void *user_data)
{
    watched_run *watched = user_data;
    if (!watched->best_step || mr_score(run->evaluation, "loss") < watched->best_loss) {
        watched->best_loss = mr_score(run->evaluation, "loss");
        watched->best_step = run->global_step;
    }
}

static void die(mr_run *run, void *user_data)
{
    const watched_run *watched = user_data;
    if (watched->killed_at && run->global_step >= watched->killed_at)
        raise(SIGKILL);
}

static watched_run watch(fixture *test, watched_run watched)
{
    mr_context *mr = fixture_context(test, 1, 0);
    mr_model *model = image_model(mr);
    mr_estimator *estimator =
        mr_estimator_new(model, watched.model_dir, .iterations_per_loop = watched.loop_length,
                         .save_checkpoints_steps = watched.model_dir ? 3 : 0);
    const mr_train_result *result = mr_train_and_evaluate(
        estimator, images, .max_steps = watched.max_steps, .evaluate_every_steps = 4,
        .hooks = MR_HOOKS(mr_reduce_on_plateau(mr, 2, 0.5), mr_early_stopping(mr, 6),
                          mr_keep_best(mr, watched.best_path),
                          mr_hook_new(mr, "watch", .after_loop = die, .after_evaluation = note_best,
                                      .user_data = &watched)));
    watched.bytes = model_bytes(test, model);
    watched.last_step = result->global_step;
    if (!watched.model_dir)
        assert_true(mr_score(mr_evaluate(estimator, images), "loss") == watched.best_loss);
    mr_context_finish(mr);
    return watched;
}

static void a_broken_run_stops_early_at_the_same_step_with_the_same_best_model(void **state)
{
    fixture *test = *state;
    watched_run unbroken = watch(test, (watched_run){.max_steps = 1000});
    assert_int_equal(unbroken.last_step, unbroken.best_step + 6 * 4);
    assert_contains(text_string(&test->log), "learning rate is now 0.005", "stopping early");

    const char *best = scratch_path(test, "best.keras");
    for (int64_t step = 5; step < unbroken.last_step - 7; step += 9) {
        pid_t child = fork();
        if (child == 0) {
            watch(test, (watched_run){test->folder, best, 1000, 2, .killed_at = step});
            _exit(1);
        }
        int status;
        waitpid(child, &status, 0);
        assert_true(WIFSIGNALED(status));
        watch(test, (watched_run){test->folder, best, step + 2,
                                  .loop_length = 5}); /* this ends between evaluations */
    }
    for (int again = 0; again < 2; again++) {
        watched_run resumed = watch(test, (watched_run){test->folder, best, 1000, .loop_length = 7});
        assert_int_equal(resumed.last_step, unbroken.last_step);
        assert_same_bytes(resumed.bytes, unbroken.bytes);
    }
    mr_estimator *saved = mr_estimator_new(mr_model_load(test->mr, best));
    assert_float_equal(mr_score(mr_evaluate(saved, images), "loss"), unbroken.best_loss, 1e-6);
}

static void a_new_round_resets_early_stopping(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(line_model(mr, 0.1));
    mr_hook *stopper = mr_early_stopping(mr, .patience = 2);
    mr_dataset *data = line_data(mr, line_x, 11); /* the model fits it already, so it never improves */
    for (int64_t round = 1; round <= 3; round++) {
        const mr_train_result *result =
            mr_train_and_evaluate(estimator, .dataset = data, .evaluation_dataset = data, .epochs = 50,
                                  .round = round, .hooks = MR_HOOKS(stopper));
        assert_int_equal(result->global_step, 3 * round);
    }
}

static void hooks_that_cannot_work_are_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(image_model(mr));
    mr_train(estimator, images, .steps = 1, .hooks = MR_HOOKS(mr_early_stopping(mr)));
    assert_error(mr, "early_stopping", "mr_train_and_evaluate");
    mr_train_and_evaluate(estimator, images, .steps = 1,
                          .hooks = MR_HOOKS(mr_keep_best(mr, .monitor = "f1")));
    assert_error(mr, "\"f1\"", "accuracy");
    mr_train(estimator, images, .steps = 1,
             .hooks = MR_HOOKS(mr_hook_new(mr, "twin"), mr_hook_new(mr, "twin")));
    assert_error(mr, "two hooks", "twin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(hooks_see_every_event_and_every_steps_loss),
        TEST(a_timed_hook_changes_the_rate_at_exact_steps_across_a_resume),
        TEST(a_hook_that_depends_on_the_loop_length_may_not_change_the_rate),
        TEST(a_hook_reads_the_weights_keeps_state_and_stops_the_run_for_good),
        TEST(no_hook_gets_the_weights_of_a_loop_that_diverged_later),
        TEST(hooks_hear_of_the_updates_before_bad_input),
        TEST(evaluating_during_training_changes_no_bit),
        TEST(a_broken_run_stops_early_at_the_same_step_with_the_same_best_model),
        TEST(a_new_round_resets_early_stopping),
        TEST(hooks_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
