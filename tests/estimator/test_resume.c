/* A run that is stopped, killed or damaged resumes to the same bits, or says why it cannot. */
#include "tests/estimator/jobs.h"

#include "checkpoints/model_dir.h"
#include "core/base/random.h"
#include "core/base/threads/clock.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct job {
    const char *model_dir;
    int64_t max_steps, steps;
    int threads;
    int64_t loop_length, save_steps;
    int64_t *failing; /* see `images` */
    int64_t stop_at;  /* asks for a stop there */
} job;

typedef struct outcome {
    mr_train_result result;
    text bytes;
    const char *error;
} outcome;

static void request_stop(mr_run *run, void *estimator)
{
    (void)run;
    mr_estimator_stop(estimator);
}

/* Runs as a fresh process would. */
static outcome run_job(fixture *test, job wanted)
{
    mr_context *mr = fixture_context(test, wanted.threads ? wanted.threads : 1, 0);
    mr_model *model = image_model(mr);
    mr_estimator *estimator =
        mr_estimator_new(model, wanted.model_dir, .iterations_per_loop = wanted.loop_length, .accumulate = 3,
                         .save_checkpoints_steps = wanted.save_steps);
    mr_hook *stopper = wanted.stop_at ? mr_hook_new(mr, "stop", .after_steps = request_stop,
                                                    .user_data = estimator, .every_steps = wanted.stop_at)
                                      : NULL;
    const mr_train_result *result = mr_train(estimator, images, wanted.failing, .max_steps = wanted.max_steps,
                                             .steps = wanted.steps, .hooks = MR_HOOKS(stopper));
    outcome ended = {.error = arena_string(&test->memory, mr_error_message(mr))};
    if (result) {
        ended.result = *result;
        ended.bytes = model_bytes(test, model);
    }
    mr_error_clear(mr);
    mr_context_finish(mr);
    return ended;
}

static void assert_finishes_exactly(fixture *test, int64_t resumed_from, int64_t max_steps)
{
    outcome unbroken = run_job(test, (job){.max_steps = max_steps, .loop_length = 1});
    outcome resumed = run_job(test, (job){test->folder, max_steps, .threads = 2, .loop_length = 4});
    assert_string_equal(resumed.error, "");
    assert_int_equal(resumed.result.resumed_from, resumed_from);
    assert_same_bytes(resumed.bytes, unbroken.bytes);
    assert_true(resumed.result.loss == unbroken.result.loss);
}

static int64_t newest_step(fixture *test)
{
    return model_dir_newest_step(&test->error, test->folder);
}

static void killing_a_run_at_random_points_changes_no_bit(void **state)
{
    fixture *test = *state;
    random_stream stream = {.key = 7};
    for (int kill_count = 0; kill_count < 15; kill_count++) {
        job endless = {test->folder, INT32_MAX, .threads = 1 + (int)random_below(&stream, 3),
                       .loop_length = 1 + (int64_t)random_below(&stream, 5), .save_steps = 2};
        int64_t before = newest_step(test);
        pid_t child = fork();
        if (child == 0) {
            run_job(test, endless);
            _exit(1);
        }
        int status = 0;
        /* Some are killed while they start and resume, the rest while they train and save. */
        while (kill_count % 4 != 3 && newest_step(test) == before && waitpid(child, &status, WNOHANG) == 0)
            clock_sleep(0.001);
        assert_int_equal(status, 0);
        clock_sleep(0.01 * random_uniform(&stream));
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
        assert_true(WIFSIGNALED(status));
    }
    int64_t newest = newest_step(test);
    assert_finishes_exactly(test, newest, newest + 9);

    name_list files;
    assert_true(folder_list(&test->memory, test->folder, &files));
    for (size_t i = 0; i < files.count; i++)
        assert_false(file_is_temporary(files.items[i]));
    checkpoint_names kept;
    assert_true(model_dir_list(&test->memory, test->folder, &kept));
    assert_int_equal(kept.count, 5);
}

static void an_interrupted_increment_resumes_toward_its_first_target(void **state)
{
    fixture *test = *state;
    run_job(test, (job){test->folder, .steps = 4});
    outcome stopped = run_job(test, (job){test->folder, .steps = 10, .stop_at = 7});
    assert_int_equal(stopped.result.stop_reason, MR_STOP_INTERRUPTED);
    assert_int_equal(newest_step(test), 7);
    assert_int_equal(run_job(test, (job){test->folder, .steps = 10}).result.global_step, 14);
    assert_finishes_exactly(test, 14, 20);
}

static void bad_input_keeps_the_updates_before_it_and_no_trace_of_its_own(void **state)
{
    fixture *test = *state;
    int mid_accumulation = 0;
    for (int64_t failing = 0; failing < 8; failing++) {
        const char *folder = scratch_path(test, arena_format(&test->memory, "%d", (int)failing));
        assert_contains(run_job(test, (job){folder, 9, .loop_length = 9, .failing = &failing}).error,
                        "unreadable");
        outcome resumed = run_job(test, (job){folder, .max_steps = 9});
        outcome unbroken = run_job(test, (job){.max_steps = 9});
        assert_same_bytes(resumed.bytes, unbroken.bytes);
        mid_accumulation += resumed.result.resumed_from > 0;
    }
    assert_true(mid_accumulation > 0);
}

static void checkpoints_come_at_the_first_loop_end_past_each_multiple(void **state)
{
    fixture *test = *state;
    run_job(test, (job){test->folder, 23, .loop_length = 4, .save_steps = 10});
    const mr_checkpoint_info *const *saved = mr_checkpoints(test->mr, test->folder);
    assert_int_equal(saved[0]->global_step, 12);
    assert_int_equal(saved[1]->global_step, 20);
    assert_int_equal(saved[2]->global_step, 23);
    assert_null(saved[3]);
    run_job(test, (job){test->folder, 24, .loop_length = 10, .save_steps = 2});
    assert_contains(text_string(&test->log), "every 10 steps, not every 2");
}

static void damage(fixture *test, int64_t step, random_stream *stream)
{
    const char *path = model_dir_path(&test->memory, test->folder, step);
    size_t size;
    unsigned char *bytes = file_read(&test->error, path, SIZE_MAX, &size);
    size_t place = random_below(stream, random_below(stream, 2) ? size : 600);
    bytes[place] ^= 1U << random_below(stream, 8);
    assert_true(file_replace(&test->error, path, bytes, random_below(stream, 3) ? size : place));
    memory_free(bytes);
}

static void a_damaged_checkpoint_is_set_aside_for_the_one_before(void **state)
{
    fixture *test = *state;
    random_stream stream = {.key = 3};
    run_job(test, (job){test->folder, 6, .save_steps = 3});
    for (int trial = 0; trial < 12; trial++) {
        damage(test, 6, &stream);
        assert_non_null(mr_checkpoints(test->mr, test->folder)[1]->problem);
        assert_finishes_exactly(test, 3, 6);
    }
    assert_contains(text_string(&test->log), "warning: ", "ckpt-6.h5");
    assert_true(file_exists(scratch_path(test, "ckpt-6.h5.damaged")));
}

static void with_no_sound_checkpoint_a_run_never_starts_afresh(void **state)
{
    fixture *test = *state;
    random_stream stream = {.key = 5};
    run_job(test, (job){test->folder, 6, .save_steps = 3});
    damage(test, 3, &stream);
    damage(test, 6, &stream);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_contains(run_job(test, (job){test->folder, .max_steps = 9}).error, "every checkpoint",
                        test->folder);
}

/* Writes past the limit then fail, as on a full disk. */
static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void a_write_that_fails_fails_the_run_and_loses_nothing(void **state)
{
    fixture *test = *state;
    run_job(test, (job){test->folder, .max_steps = 4});
    limit_file_size(8000);
    outcome failed = run_job(test, (job){test->folder, 50, .save_steps = 2});
    limit_file_size(RLIM_INFINITY);
    assert_contains(failed.error, "ckpt-6.h5", "space");
    assert_finishes_exactly(test, 4, 9);
}

static void work_that_a_failed_write_left_in_memory_is_saved_by_the_next_call(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = mr_estimator_new(image_model(test->mr), test->folder, .accumulate = 3);
    limit_file_size(8000);
    mr_train(estimator, images, .max_steps = 3);
    limit_file_size(RLIM_INFINITY);
    assert_error(test->mr, "ckpt-3.h5");
    assert_int_equal(mr_train(estimator, images, .max_steps = 3)->steps, 0);
    assert_finishes_exactly(test, 3, 6);
}

static void start_second_writer(mr_run *run, void *user_data)
{
    fixture *test = user_data;
    assert_contains(run_job(test, (job){run->model_dir, .max_steps = 9}).error, "another job", test->folder);
}

static void a_second_writer_is_refused(void **state)
{
    fixture *test = *state;
    mr_hook *hook = mr_hook_new(test->mr, "second", .begin = start_second_writer, .user_data = test);
    assert_non_null(mr_train(mr_estimator_new(image_model(test->mr), test->folder), images, .steps = 1,
                             .hooks = MR_HOOKS(hook)));
}

static void a_changed_architecture_is_refused_with_the_difference(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_train(mr_estimator_new(line_model(mr, 0.1), test->folder), .dataset = line_data(mr, line_y, 4));
    mr_model *wider = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 2, .kernel_initializer = "ones"));
    mr_model_compile(wider, .loss = "mse");
    assert_null(mr_train(mr_estimator_new(wider, test->folder), .dataset = line_data(mr, line_y, 4)));
    assert_error(mr, "ckpt-3.h5", "another model", "\"dense\"", "units is 2 here, but was 1");
}

static void changed_settings_take_effect_and_are_reported(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_train(mr_estimator_new(line_model(mr, 0.1), test->folder), .dataset = line_data(mr, line_y, 4),
             .max_steps = 1);
    mr_model *model = line_model(mr, 0.02);
    mr_train(mr_estimator_new(model, test->folder, .accumulate = 2), .dataset = line_data(mr, line_y, 3),
             .max_steps = 2);
    line expected = {1, 0};
    line_step(&expected, 0.1, 0, 4, NULL);
    line_step(&expected, 0.02, 4, 6, NULL);
    assert_line(model, expected);
    assert_contains(text_string(&test->log), "learning rate changes from 0.1 to 0.02",
                    "batch size changes from 4 to 3", "batches in an update changes from 1 to 2");

    model = line_model(mr, 0.02);
    mr_model_set_trainable(model, "dense", false);
    assert_int_equal(
        mr_train(mr_estimator_new(model, test->folder), .dataset = line_data(mr, line_y, 3))->examples, 1);
    assert_line(model, expected);
    assert_contains(text_string(&test->log), "frozen: 2 weights now, 0 before");
}

static void a_changed_input_starts_afresh_with_a_warning(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_train(mr_estimator_new(line_model(mr, 0.1), test->folder), .dataset = line_data(mr, line_x, 4),
             .max_steps = 2);
    mr_model *model = line_model(mr, 0.1); /* with y = x, nothing was learned */
    mr_train(mr_estimator_new(model, test->folder), .dataset = line_data(mr, line_y, 4), .max_steps = 3);
    line expected = {1, 0};
    line_step(&expected, 0.1, 0, 4, NULL);
    assert_line(model, expected);
    assert_contains(text_string(&test->log), "warning: the input", "afresh");
}

static void a_round_starts_its_input_afresh_and_resumes_if_repeated(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const int64_t rounds[] = {1, 2, 2, 1, 2};
    const int64_t steps[] = {2, 1, 1, 5, 2};
    mr_model *model = NULL;
    for (int call = 0; call < 5; call++) {
        model = line_model(mr, 0.1);
        mr_train(mr_estimator_new(model, test->folder), .dataset = line_data(mr, line_y, 4),
                 .steps = steps[call], .round = rounds[call]);
    }
    line expected = {1, 0};
    for (int update = 0; update < 4; update++)
        line_step(&expected, 0.1, update % 2 * 4, 4, NULL);
    assert_ok(mr);
    assert_line(model, expected);
}

enum {
    BY_STEPS,
    BY_EPOCHS,
    BY_ROUNDS
};

static text train_in_phases(fixture *test, const char *model_dir, int64_t last_steps, int way)
{
    mr_model *model = image_model(test->mr);
    mr_estimator *estimator = mr_estimator_new(model, model_dir);
    mr_train(estimator, images, .max_steps = way == BY_EPOCHS ? 0 : 4, .epochs = way == BY_EPOCHS,
             .round = way == BY_ROUNDS);
    mr_model_compile(model, mr_rmsprop(test->mr));
    mr_train(estimator, images, .max_steps = last_steps, .round = way == BY_ROUNDS ? 2 : 0);
    return model_bytes(test, model);
}

static void phases_with_different_optimizers_resume_exactly(void **state)
{
    fixture *test = *state;
    for (int way = BY_STEPS; way <= BY_ROUNDS; way++) {
        const char *folder = scratch_path(test, arena_format(&test->memory, "%d", way));
        text unbroken = train_in_phases(test, NULL, 14, way);
        train_in_phases(test, folder, 11, way);
        text resumed = train_in_phases(test, folder, 14, way);
        assert_same_bytes(resumed, unbroken);
    }
}

static void fail_run(mr_run *run, void *user_data)
{
    (void)user_data;
    mr_error_raise(run->context, "out of luck");
}

static void an_increment_that_fails_after_its_last_update_is_not_done_twice(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (int on_disk = 0; on_disk < 2; on_disk++) {
        mr_estimator *estimator = mr_estimator_new(image_model(mr), on_disk ? test->folder : NULL);
        mr_train(estimator, images, .steps = 3, .hooks = MR_HOOKS(mr_hook_new(mr, "fail", .end = fail_run)));
        assert_error(mr, "out of luck");
        estimator = on_disk ? mr_estimator_new(image_model(mr), test->folder) : estimator;
        assert_int_equal(mr_train(estimator, images, .steps = 3)->global_step, 3);
        assert_int_equal(mr_train(estimator, images, .steps = 3)->global_step, 6);
    }
}

static void a_finished_run_keeps_the_preprocessing_that_it_was_trained_with(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = NULL;
    for (int call = 0; call < 2; call++) {
        model = line_model(mr, 0.1);
        mr_train(mr_estimator_new(model, test->folder), .max_steps = 2,
                 .dataset = mr_dataset_rescale(line_data(mr, line_y, 4), call ? 7 : 0.125));
    }
    assert_contains(mr_model_preprocessing(model), "0.125");
}

static void a_checkpoint_is_a_whole_model(void **state)
{
    fixture *test = *state;
    outcome trained = run_job(test, (job){test->folder, .max_steps = 5});
    for (const char *const *path = MR_NAMES(test->folder, scratch_path(test, "ckpt-5.h5")); *path; path++) {
        mr_model *model = mr_model_load(test->mr, *path);
        assert_ok(test->mr);
        text loaded = model_bytes(test, model);
        assert_same_bytes(loaded, trained.bytes);
        assert_string_equal(mr_model_optimizer(model), "Adam");
    }
}

static void a_warm_start_takes_the_weights_that_fit_and_says_which(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    run_job(test, (job){test->folder, .max_steps = 5});
    mr_model *source = mr_model_load(mr, test->folder);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(8, 8, 3)), mr_conv2d(mr, 8, {3}),
                                    mr_batch_normalization(mr), mr_flatten(mr), mr_dense(mr, 3));
    mr_estimator_compile(
        mr_estimator_new(model, .warm_start_from = test->folder, .warm_start_layers = "[bd]*"), MR_PREDICT);
    assert_ok(mr);
    const char *name = "batch_normalization/moving_mean";
    assert_memory_equal(mr_model_find_weight(model, name).data, mr_model_find_weight(source, name).data,
                        8 * sizeof(float));
    assert_memory_equal(mr_model_find_weight(model, "conv2d/bias").data, (float[8]){0}, 8 * sizeof(float));
    assert_contains(text_string(&test->log), "took 5 of 8", "conv2d/kernel (not chosen)",
                    "dense/kernel (288x3 here, 72x3 there)");
}

static void evaluate_from_outside(mr_run *run, void *follower)
{
    assert_true(mr_wait_for_checkpoint(follower, 60));
    assert_true(mr_evaluate(follower, images)->global_step <= run->global_step);
    assert_false(mr_wait_for_checkpoint(follower, 0.01));
}

static void an_evaluator_follows_a_job_until_it_ends(void **state)
{
    fixture *test = *state;
    mr_context *other = fixture_context(test, 1, 0);
    mr_estimator *follower = mr_estimator_new(image_model(other), test->folder);
    mr_estimator *trainer =
        mr_estimator_new(image_model(test->mr), test->folder, .save_checkpoints_steps = 2);
    mr_hook *hook =
        mr_hook_new(test->mr, "follow", .after_checkpoint = evaluate_from_outside, .user_data = follower);
    mr_train(trainer, images, .steps = 6, .hooks = MR_HOOKS(hook));
    assert_false(mr_wait_for_checkpoint(follower, 0));
    assert_true(mr_score(mr_evaluate(follower, images), "loss") ==
                mr_score(mr_evaluate(trainer, images), "loss"));
    assert_contains(text_string(&test->log), "examples at step 2", "examples at step 4",
                    "examples at step 6");
    assert_int_equal(mr_context_finish(other), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(killing_a_run_at_random_points_changes_no_bit),
        TEST(an_interrupted_increment_resumes_toward_its_first_target),
        TEST(bad_input_keeps_the_updates_before_it_and_no_trace_of_its_own),
        TEST(checkpoints_come_at_the_first_loop_end_past_each_multiple),
        TEST(a_damaged_checkpoint_is_set_aside_for_the_one_before),
        TEST(with_no_sound_checkpoint_a_run_never_starts_afresh),
        TEST(a_write_that_fails_fails_the_run_and_loses_nothing),
        TEST(work_that_a_failed_write_left_in_memory_is_saved_by_the_next_call),
        TEST(a_second_writer_is_refused),
        TEST(a_changed_architecture_is_refused_with_the_difference),
        TEST(changed_settings_take_effect_and_are_reported),
        TEST(a_changed_input_starts_afresh_with_a_warning),
        TEST(a_round_starts_its_input_afresh_and_resumes_if_repeated),
        TEST(phases_with_different_optimizers_resume_exactly),
        TEST(an_increment_that_fails_after_its_last_update_is_not_done_twice),
        TEST(a_finished_run_keeps_the_preprocessing_that_it_was_trained_with),
        TEST(a_checkpoint_is_a_whole_model),
        TEST(a_warm_start_takes_the_weights_that_fit_and_says_which),
        TEST(an_evaluator_follows_a_job_until_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
