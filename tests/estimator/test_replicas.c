/* Replicas give the result that one device would. The same tests run on the parts of one CPU, and then again
 * on three and on four ranks, for which this program starts itself under mpirun. Each rank has a scratch
 * folder of its own, as on machines that share no disk. */
#include "tests/cli/command.h"
#include "tests/estimator/bases.h"

#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "core/storage/file.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static int ranks(void)
{
    return launcher_place().count;
}

/* Three replicas in a process by itself, and one in a rank. */
static const char *devices(void)
{
    return ranks() > 1 ? "cpu" : "cpu:0,cpu:1,cpu:2";
}

static int replicas(void)
{
    return ranks() > 1 ? ranks() : 3;
}

/* The line after the examples of some epochs, in batches that never span two, and accumulations that do. */
static line line_after(int batch_size, int accumulate, int epochs)
{
    line expected = {1, 0};
    int first = 0;
    int count = 0;
    int batches = 0;
    for (int done = 0; done < epochs * LINE_POINTS;) {
        int left = LINE_POINTS - done % LINE_POINTS;
        int size = left < batch_size ? left : batch_size;
        done += size;
        count += size;
        if (++batches % accumulate && done < epochs * LINE_POINTS)
            continue;
        line_step(&expected, 0.1, first, count, NULL);
        first = done;
        count = 0;
    }
    return expected;
}

static void an_update_is_one_large_batch_even_when_the_data_is_uneven(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (int batch_size = 1; batch_size <= 12; batch_size += 3)
        for (int accumulate = 1; accumulate <= 3; accumulate++)
            for (mr_accumulation method = MR_ACCUMULATE_MEAN; method <= MR_ACCUMULATE_RUNNING_MEAN;
                 method += 2) {
                mr_model *model = line_model(mr, 0.1);
                const mr_train_result *result =
                    mr_train(mr_estimator_new(model, .device = devices(), .accumulate = accumulate, method),
                             .dataset = line_data(mr, line_y, batch_size), .epochs = 2);
                assert_ok(mr);
                assert_int_equal(result->examples, 2 * LINE_POINTS);
                assert_line(model, line_after(batch_size, accumulate * replicas(), 2));
            }
}

static void a_summed_loss_is_summed_over_all_replicas(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.01);
    mr_model_set_loss(model, .reduction = "sum");
    mr_train(mr_estimator_new(model, .device = devices()), .dataset = line_data(mr, line_y, 2));
    line expected = {1, 0};
    for (int first = 0; first < LINE_POINTS; first += 2 * replicas()) {
        int count = LINE_POINTS - first < 2 * replicas() ? LINE_POINTS - first : 2 * replicas();
        line_step(&expected, 0.01 * count, first, count, NULL);
    }
    assert_line(model, expected);
}

typedef struct slow_input {
    mr_estimator *estimator;
    const char *checkpoint;
    bool saw_checkpoint;
} slow_input;

/* The first update is slow. In the second, rank 0 is asked to stop, and its input then waits as a heavy model
 * would, until the first update is on disk. */
static void delay_batch(mr_element *element, void *user_data)
{
    slow_input *input = user_data;
    float x = *(const float *)mr_element_find(element, "x")->data;
    if (x == line_x[0])
        clock_sleep(0.3);
    if (x != line_x[ranks()])
        return;
    mr_estimator_stop(input->estimator);
    for (int i = 0; i < 2000 && !(input->saw_checkpoint = file_exists(input->checkpoint)); i++)
        clock_sleep(0.01);
}

static void a_stopped_launcher_need_not_wait_for_a_slow_update(void **state)
{
    fixture *test = *state;
    if (ranks() == 1)
        skip();
    mr_context *mr = test->mr;
    slow_input input = {mr_estimator_new(line_model(mr, 0.1), scratch_path(test, "run")),
                        scratch_path(test, "run/ckpt-1.h5"), false};
    mr_train(input.estimator, .dataset = mr_dataset_map(line_data(mr, line_y, 1), delay_batch, &input));
    assert_true(input.saw_checkpoint || mr_rank() > 0);
}

static void replicas_may_have_replicas_or_stages_of_their_own(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.1);
    mr_train(mr_estimator_new(model, .device = "cpu:0,cpu:1"), .dataset = line_data(mr, line_y, 2),
             .epochs = 3);
    assert_line(model, line_after(2, 2 * ranks(), 3));

    mr_model *whole = image_model(mr);
    mr_model *cut = image_model(mr);
    mr_model_compile(whole, mr_sgd(mr, 0.1));
    mr_model_compile(cut, mr_sgd(mr, 0.1));
    mr_model_set_trainable(whole, "conv2d", false);
    mr_model_set_trainable(cut, "conv2d", false);
    mr_train(mr_estimator_new(whole, .accumulate = 2), images, .max_steps = 3);
    mr_train(mr_estimator_new(cut, .device = "cpu:0,cpu:1", .accumulate = 2, .stages = 3), images,
             .max_steps = 3);
    assert_like_weights(cut, whole, 1e-4);
}

static mr_model *wide_model(mr_context *mr)
{
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1100, "tanh"), mr_dropout(mr, 0.5),
                      mr_dense(mr, 1100, "tanh"), mr_dense(mr, 1000, "tanh"), mr_dense(mr, 1));
    mr_model_compile(model, mr_sgd(mr, 0.01), MR_MEAN_SQUARED_ERROR);
    return model;
}

static void gradients_of_several_buckets_and_dropout_are_those_of_accumulation(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *spread = wide_model(mr);
    mr_model *alone = wide_model(mr);
    mr_train(mr_estimator_new(spread, .device = devices()), .dataset = line_data(mr, line_y, 2), .epochs = 1);
    ranks_work_alone(mr, true);
    mr_train(mr_estimator_new(alone, .accumulate = replicas()), .dataset = line_data(mr, line_y, 2),
             .epochs = 1);
    ranks_work_alone(mr, false);
    assert_like_weights(spread, alone, 1e-4);
}

static void the_rows_of_all_replicas_make_one_gradient(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *spread = rating_model(mr, mr_adagrad(mr, 0.1, .global_clipnorm = 0.1));
    mr_model *dense = rating_model(mr, mr_adagrad(mr, 0.1, .global_clipnorm = 0.1, .weight_decay = NO_DECAY));
    mr_train(mr_estimator_new(spread, .device = devices()), .dataset = ratings(mr, 7));
    ranks_work_alone(mr, true);
    mr_train(mr_estimator_new(dense), .dataset = ratings(mr, 7 * (int64_t)replicas()));
    ranks_work_alone(mr, false);
    assert_like_weights(spread, dense, 1e-4);
}

static void moving_statistics_are_the_mean_over_the_examples(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_batch_normalization(mr, .momentum = MR_SET(0.5)));
    mr_model_compile(model, mr_sgd(mr, 0.1), MR_MEAN_SQUARED_ERROR);
    mr_train(mr_estimator_new(model, .device = devices()), .dataset = line_data(mr, line_y, 4), .epochs = 1);
    float expected = 0;
    for (int i = 0; i < LINE_POINTS; i++)
        expected += 0.5F * line_x[i] / LINE_POINTS;
    assert_close(mr_model_find_weight(model, "batch_normalization/moving_mean").data, &expected, 1, 1e-5);
}

static void evaluation_and_prediction_cover_each_example_once(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(line_model(mr, 0.1), .device = devices());
    for (int batch_size = 1; batch_size <= 12; batch_size += 3) {
        const mr_scores *scores = mr_evaluate(estimator, .dataset = line_data(mr, line_y, batch_size));
        assert_ok(mr);
        assert_int_equal(scores->examples, LINE_POINTS);
        assert_float_equal(mr_score(scores, "loss"), line_step(&(line){1, 0}, 0, 0, LINE_POINTS, NULL), 1e-5);
        mr_predictions *predictions = mr_predict(estimator, .dataset = line_data(mr, line_y, batch_size));
        for (int i = 0; i < LINE_POINTS; i++) {
            const mr_prediction *next = mr_predictions_next(predictions);
            assert_close(next->outputs[0].data, &line_x[i], 1, 0);
            assert_int_equal(strtol(strpbrk(next->origin, "0123456789"), NULL, 10), i);
        }
        assert_null(mr_predictions_next(predictions));
    }
}

static void count_and_keep(mr_element *element, void *user_data)
{
    (void)element;
    ++*(atomic_int *)user_data;
}

static void no_rank_makes_the_examples_of_another(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    atomic_int made = 0;
    mr_dataset *points = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(LINE_POINTS, 1), .data = line_x},
                                           .y = {.shape = MR_SHAPE(LINE_POINTS), .data = line_y});
    points = mr_dataset_batch(mr_dataset_map(points, count_and_keep, &made), 2, .drop_remainder = true);
    const mr_train_result *result =
        mr_train(mr_estimator_new(line_model(mr, 0.1)), .dataset = points, .epochs = 12);
    assert_int_equal(result->examples, 120);
    assert_int_equal(made, ranks() > 1 ? 120 / ranks() : 132);
}

static bool is_above(mr_element *element, void *user_data)
{
    return *(const float *)mr_element_find(element, "x")->data > *(const float *)user_data;
}

static void a_filter_that_leaves_some_replicas_nothing_hangs_none(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_dataset *points = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(LINE_POINTS, 1), .data = line_x},
                                           .y = {.shape = MR_SHAPE(LINE_POINTS), .data = line_y});
    mr_model *model = line_model(mr, 0.1);
    mr_estimator *estimator = mr_estimator_new(model, .device = devices());
    mr_dataset *one = mr_dataset_batch(mr_dataset_filter(points, is_above, &(float){0.95F}), 1);
    assert_int_equal(mr_train(estimator, .dataset = one, .epochs = 1)->examples, 1);
    line expected = {1, 0};
    line_step(&expected, 0.1, 3, 1, NULL);
    assert_line(model, expected);
    assert_int_equal(mr_evaluate(estimator, .dataset = one)->examples, 1);

    mr_dataset *none = mr_dataset_repeat(mr_dataset_filter(points, is_above, &(float){5}), MR_FOREVER);
    assert_null(mr_train(mr_estimator_new(model, .device = devices()), .dataset = mr_dataset_batch(none, 2)));
    assert_error(mr, "the dataset is empty");
}

static void a_job_resumes_exactly_and_on_other_replicas(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *unbroken = image_model(mr);
    mr_train(mr_estimator_new(unbroken, .device = devices()), images, .max_steps = 9);
    mr_model *resumed = image_model(mr);
    mr_train(mr_estimator_new(image_model(mr), scratch_path(test, "run"), devices(), 3), images,
             .max_steps = 4);
    assert_int_equal(
        mr_train(mr_estimator_new(resumed, scratch_path(test, "run"), devices(), 2), images, .max_steps = 9)
            ->resumed_from,
        4);
    assert_same_bytes(model_bytes(test, resumed), model_bytes(test, unbroken));
    assert_int_equal(file_exists(scratch_path(test, "run")), mr_rank() == 0);

    mr_model *model = line_model(mr, 0.1);
    const char *folder = scratch_path(test, "line");
    mr_train(mr_estimator_new(line_model(mr, 0.1), folder, devices()), .dataset = line_data(mr, line_y, 1),
             .max_steps = 1);
    mr_train(mr_estimator_new(model, folder, "cpu:0,cpu:1"), .dataset = line_data(mr, line_y, 1),
             .epochs = 1);
    line expected = {1, 0};
    line_step(&expected, 0.1, 0, replicas(), NULL);
    for (int done = replicas(), size = 2 * ranks(); done < LINE_POINTS; done += size)
        line_step(&expected, 0.1, done, done + size < LINE_POINTS ? size : LINE_POINTS - done, NULL);
    assert_line(model, expected);
}

static void steer(mr_run *run, void *user_data)
{
    mr_context *own = mr_context_new();
    assert_int_equal(ranks_place(own).count, 1);
    mr_context_finish(own);
    ++*(int *)user_data;
    if (run->global_step == 1)
        mr_run_set_learning_rate(run, 0.05);
    if (run->global_step == 2)
        mr_model_set_weight(mr_run_model(run),
                            (mr_array){"dense/bias", MR_FLOAT32, MR_SHAPE(1), &(float){3}});
    if (run->global_step == 3)
        mr_run_stop(run);
}

static void the_decisions_of_hooks_reach_every_replica(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.1);
    int calls = 0;
    mr_hook *hook = mr_hook_new(mr, "steer", .user_data = &calls, .after_steps = steer, .every_steps = 1);
    const mr_train_result *result =
        mr_train(mr_estimator_new(model, .device = devices()), .dataset = line_data(mr, line_y, 1),
                 .epochs = 9, .hooks = MR_HOOKS(hook));
    assert_ok(mr);
    assert_int_equal(result->stop_reason, MR_STOP_EARLY);
    assert_int_equal(calls, mr_rank() ? 0 : 3);
    line expected = {1, 0};
    line_step(&expected, 0.1, 0, replicas(), NULL);
    line_step(&expected, 0.05, replicas(), replicas(), NULL);
    expected.b = 3;
    line_step(&expected, 0.05, 2 * replicas(), replicas(), NULL);
    assert_line(model, expected);
}

static void a_request_to_stop_one_rank_stops_all(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(image_model(mr), .device = devices());
    if (mr_rank() == ranks() - 1)
        mr_estimator_stop(estimator);
    assert_int_equal(mr_train(estimator, images, .max_steps = 1000)->stop_reason, MR_STOP_INTERRUPTED);
}

static void bad_input_on_one_replica_fails_all_and_keeps_the_updates_before(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *folder = scratch_path(test, "run");
    for (int64_t bad = 0; bad < 53; bad += 13) {
        assert_null(
            mr_train(mr_estimator_new(image_model(mr), folder, devices(), 5), images, &bad, .max_steps = 9));
        assert_error(mr, "is unreadable");
    }
    mr_model *resumed = image_model(mr);
    mr_model *unbroken = image_model(mr);
    assert_true(mr_train(mr_estimator_new(resumed, folder, devices()), images, .max_steps = 9)->resumed_from >
                0);
    mr_train(mr_estimator_new(unbroken, .device = devices()), images, .max_steps = 9);
    assert_same_bytes(model_bytes(test, resumed), model_bytes(test, unbroken));
}

static void adapters_resume_on_each_ranks_own_copy_of_the_base(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *models[3];
    for (int i = 0; i < 3; i++) {
        models[i] = base_model(test, mr, (base_file){"base", .dtype = MR_BFLOAT16});
        mr_model_add_lora(models[i], 2, .layers = "wide");
        mr_train(mr_estimator_new(models[i], i < 2 ? scratch_path(test, "run") : NULL, devices()),
                 .dataset = base_data(mr, 1), .max_steps = i ? 2 : 1);
        assert_int_equal(count_expanded(models[i]), 0);
    }
    text resumed = model_bytes(test, models[1]), unbroken = model_bytes(test, models[2]);
    assert_same_bytes(resumed, unbroken);
}

static void ranks_that_disagree_are_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    if (ranks() == 1)
        skip();
    mr_estimator *estimator = mr_estimator_new(line_model(mr, 0.1));
    assert_null(mr_train(estimator, .dataset = line_data(mr, line_y, mr_rank() == 2 ? 3 : 2)));
    assert_error(mr, "ranks 0 and 2", "batch size");
    assert_null(mr_train(mr_rank() == 1 ? mr_estimator_new(image_model(mr)) : estimator,
                         .dataset = line_data(mr, line_y, 2)));
    assert_error(mr, "rank 1", "another model");
    if (mr_rank() == 0) /* the others need not make this call */
        assert_int_equal(mr_model_save(line_model(mr, 0.1), scratch_path(test, "line.keras")), MR_OK);
    assert_non_null(mr_evaluate(estimator, .dataset = line_data(mr, line_y, 2)));
}

static void all_of_this_holds_on_three_and_four_ranks(void **state)
{
    if (ranks() > 1)
        skip();
    for (int count = 3; count <= 4; count++) {
        command_result result = program_finish(
            *state, ranks_start(*state, count, "tests/estimator_replicas", (const char *[]){NULL}));
        if (result.status)
            fail_msg("%d ranks:\n%s", count, result.errors);
        assert_contains(result.output, "[       OK ] ranks_that_disagree_are_refused");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_update_is_one_large_batch_even_when_the_data_is_uneven),
        TEST(a_summed_loss_is_summed_over_all_replicas),
        TEST(a_stopped_launcher_need_not_wait_for_a_slow_update),
        TEST(replicas_may_have_replicas_or_stages_of_their_own),
        TEST(gradients_of_several_buckets_and_dropout_are_those_of_accumulation),
        TEST(the_rows_of_all_replicas_make_one_gradient),
        TEST(moving_statistics_are_the_mean_over_the_examples),
        TEST(evaluation_and_prediction_cover_each_example_once),
        TEST(no_rank_makes_the_examples_of_another),
        TEST(a_filter_that_leaves_some_replicas_nothing_hangs_none),
        TEST(a_job_resumes_exactly_and_on_other_replicas),
        TEST(the_decisions_of_hooks_reach_every_replica),
        TEST(a_request_to_stop_one_rank_stops_all),
        TEST(bad_input_on_one_replica_fails_all_and_keeps_the_updates_before),
        TEST(adapters_resume_on_each_ranks_own_copy_of_the_base),
        TEST(ranks_that_disagree_are_refused),
        TEST(all_of_this_holds_on_three_and_four_ranks),
    };
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
