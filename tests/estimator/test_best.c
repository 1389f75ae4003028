/* The best model, and state that must not outlive what it describes. */
#include "tests/estimator/jobs.h"

#include "estimator/estimator.h"

#include <math.h>
#include <string.h>

#define RATE 0.05

/* y = w * x from w = 0, trained toward 10. After n updates, w is 10 (1 - 0.9^n). */
static mr_model *climber(mr_context *mr)
{
    mr_model *model = mr_sequential(
        mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1, .use_bias = MR_SET(false), .kernel_initializer = "zeros"));
    mr_model_compile(model, mr_sgd(mr, RATE), MR_MEAN_SQUARED_ERROR, MR_NAMES("mae"));
    return model;
}

static float weight_after(int updates)
{
    return (float)(10 * (1 - pow(0.9, updates)));
}

static mr_dataset *point(fixture *test, float y)
{
    static const float x = 1;
    const float *label = arena_copy(&test->memory, &y, 1, sizeof y);
    return mr_dataset_batch(mr_dataset_arrays(test->mr, .x = {.shape = MR_SHAPE(1, 1), .data = &x},
                                              .y = {.shape = MR_SHAPE(1, 1), .data = label}),
                            1);
}

#define assert_weight(model, expected) \
    assert_close(mr_model_weight(model, 0).data, &(float){expected}, 1, 1e-5)

/* Validation wants the weight of `best_step`. */
static const mr_train_result *climb(fixture *test, mr_estimator *estimator, int best_step, int64_t epochs,
                                    mr_hook *other)
{
    return mr_train_and_evaluate(estimator, .dataset = point(test, 10), .epochs = epochs, .round = 1,
                                 .evaluation_dataset = point(test, weight_after(best_step)),
                                 .hooks = MR_HOOKS(mr_keep_best(test->mr), other));
}

static void a_metrics_direction_comes_from_its_kind_and_not_its_name(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const struct {
        const char *metric, *name;
        int best_step; /* of 6, where the label is 1 and the weight passes 0.5 at step 1 and 1 at step 2 */
    } cases[] = {{"true_positives", "tp", 2},
                 {"recall", "sensitivity", 2},
                 {"false_negatives", "accuracy", 2},
                 {"mae", "recall", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_model *model = climber(mr);
        mr_model_add_metric(model, cases[i].metric, .name = cases[i].name,
                            .threshold = {i < 3, i < 3 ? 1.5 : 0});
        const mr_train_result *result = mr_train_and_evaluate(
            mr_estimator_new(model), .dataset = point(test, 10), .evaluation_dataset = point(test, 1),
            .epochs = 6, .hooks = MR_HOOKS(mr_keep_best(mr, .monitor = cases[i].name)));
        assert_ok(mr);
        assert_int_equal(result->best->global_step, cases[i].best_step);
    }
}

static mr_tensor *closeness(mr_tensor *labels, mr_tensor *predictions, void *user_data)
{
    (void)user_data;
    return mr_op_negative(mr_op_abs(mr_op_subtract(labels, predictions)));
}

static void the_users_own_metric_needs_its_direction_before_any_training(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_register_loss(mr, "accuracy_of_mine", closeness, NULL);
    mr_model *model = climber(mr);
    mr_model_add_metric(model, "accuracy_of_mine");
    mr_estimator *estimator = mr_estimator_new(model);
    assert_null(climb(test, estimator, 3, 6, mr_early_stopping(mr, 1, "accuracy_of_mine")));
    assert_error(mr, "accuracy_of_mine", ".maximize");
    assert_weight(model, 0);
    assert_int_equal(
        climb(test, estimator, 3, 6, mr_early_stopping(mr, 1, "accuracy_of_mine", MR_SET(true)))->steps, 4);
}

static void the_result_has_the_best_step_and_its_scores_even_after_resuming(void **state)
{
    fixture *test = *state;
    for (int64_t epochs = 4; epochs <= 6; epochs += 2) {
        mr_model *model = climber(test->mr);
        const mr_train_result *result =
            climb(test, mr_estimator_new(model, scratch_path(test, "run")), 2, epochs, NULL);
        assert_int_equal(result->best->global_step, 2);
        assert_true(mr_score(result->best, "mae") < 1e-5);
        assert_true(mr_score(result->evaluation, "mae") > 1);
        assert_weight(model, weight_after(2));
    }
}

static void a_best_score_belongs_to_its_validation_data_and_its_loss(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *folder = scratch_path(test, "run");
    assert_int_equal(
        climb(test, mr_estimator_new(climber(mr), folder), 1, 9, mr_early_stopping(mr))->stop_reason,
        MR_STOP_EARLY);
    const mr_train_result *result =
        climb(test, mr_estimator_new(climber(mr), folder), 20, 5, mr_early_stopping(mr));
    assert_int_equal(result->best->global_step, 5);
    assert_contains(text_string(&test->log), "warning: the validation data");

    mr_model *model = climber(mr);
    mr_model_set_loss(model, .weight = MR_SET(2));
    assert_int_equal(climb(test, mr_estimator_new(model, folder), 20, 6, NULL)->best->global_step, 6);
    assert_contains(text_string(&test->log), "the loss changes from");
}

static void a_validation_score_that_is_not_finite_is_an_error_after_a_checkpoint(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_train_and_evaluate(mr_estimator_new(climber(mr), scratch_path(test, "run")),
                          .dataset = point(test, 10), .evaluation_dataset = point(test, NAN), .epochs = 5);
    assert_int_equal(mr_error_code(mr), MR_NOT_FINITE);
    assert_error(mr, "step 1", "validation", "not finite");
    assert_weight(mr_model_load(mr, scratch_path(test, "run")), weight_after(1));
}

static void interrupt_at_five(mr_run *run, void *estimator)
{
    if (run->global_step == 5)
        mr_estimator_stop(estimator);
}

static void an_interrupted_run_leaves_the_best_weights_and_goes_on_from_the_last(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (const char *const *name = MR_NAMES("", "run"); *name; name++) {
        mr_model *model = climber(mr);
        mr_estimator *estimator = mr_estimator_new(model, **name ? scratch_path(test, *name) : NULL);
        mr_hook *stop =
            mr_hook_new(mr, "stop", .after_evaluation = interrupt_at_five, .user_data = estimator);
        assert_int_equal(climb(test, estimator, 2, 9, stop)->stop_reason, MR_STOP_INTERRUPTED);
        assert_weight(model, weight_after(2));
        mr_train(estimator, .dataset = point(test, 10), .epochs = 9, .round = 1);
        assert_weight(model, weight_after(9));
    }
}

static void the_next_round_starts_from_the_best_weights_however_it_is_reached(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (const char *const *way =
             MR_NAMES("no folder", "same estimator", "new process", "whole program again");
         *way; way++) {
        const char *folder = text_equal(*way, "no folder") ? NULL : scratch_path(test, *way);
        mr_model *model = climber(mr);
        mr_estimator *estimator = mr_estimator_new(model, folder);
        climb(test, estimator, 2, 6, NULL);
        if (text_equal(*way, "new process") || text_equal(*way, "whole program again"))
            estimator = mr_estimator_new(model = climber(mr), folder);
        if (text_equal(*way, "whole program again"))
            climb(test, estimator, 2, 6, NULL);
        mr_train(estimator, .dataset = point(test, 10), .epochs = 1, .round = 2);
        assert_weight(model, weight_after(3));
    }
}

static const char *saved_with_weight(fixture *test, const char *name, float value)
{
    mr_model *model = climber(test->mr);
    mr_model_set_weight(model, (mr_array){"dense/kernel", MR_FLOAT32, MR_SHAPE(1, 1), &value});
    assert_int_equal(mr_model_save(model, scratch_path(test, name)), MR_OK);
    return scratch_path(test, name);
}

static const mr_train_result *resume(fixture *test, mr_model *model, const char *warm_start,
                                     int64_t max_steps)
{
    mr_estimator *estimator =
        mr_estimator_new(model, scratch_path(test, "run"), .warm_start_from = warm_start);
    return mr_train(estimator, .dataset = point(test, 10), .max_steps = max_steps, .epochs = 99);
}

static void a_directory_takes_only_the_weights_that_it_started_from_or_gave(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *first = saved_with_weight(test, "first.keras", 0), *result = scratch_path(test, "result.h5");
    mr_model *model = mr_model_load(mr, first);
    resume(test, model, NULL, 2);
    mr_model_save(model, result);

    mr_model *other = mr_model_load(mr, saved_with_weight(test, "other.keras", 7));
    assert_null(resume(test, other, NULL, 3));
    assert_error(mr, "run", "other weights");
    assert_weight(other, 7);
    mr_model_set_weight(model, mr_model_weight(other, 0));
    assert_null(resume(test, model, NULL, 3));
    assert_error(mr, "other weights");

    int64_t steps = 2;
    for (const char *const *path = MR_NAMES(first, result, result, scratch_path(test, "run")); *path; path++)
        assert_int_equal(resume(test, mr_model_load(mr, *path), NULL, ++steps)->steps, 1);
    assert_int_equal(resume(test, climber(mr), NULL, ++steps)->steps, 1);
}

static void a_directory_refuses_another_warm_start(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *first = saved_with_weight(test, "first.keras", 1);
    resume(test, climber(mr), first, 1);
    assert_null(resume(test, climber(mr), saved_with_weight(test, "other.keras", 7), 2));
    assert_error(mr, "other.keras", "warm start");
    assert_int_equal(resume(test, climber(mr), saved_with_weight(test, "moved.keras", 1), 2)->steps, 1);
    assert_null(resume(test, climber(mr), saved_with_weight(test, "first.keras", 5), 3));
    assert_error(mr, "first.keras", "warm start");
    remove_folder(first);
    assert_int_equal(resume(test, climber(mr), first, 3)->steps, 1);
}

static void a_finished_run_says_that_it_has_not_learned_from_other_data(void **state)
{
    fixture *test = *state;
    resume(test, climber(test->mr), NULL, 2);
    assert_false(resume(test, climber(test->mr), NULL, 2)->has_other_input);
    const mr_train_result *result = mr_train(mr_estimator_new(climber(test->mr), scratch_path(test, "run")),
                                             .dataset = point(test, 3), .max_steps = 2);
    assert_true(result->has_other_input);
    assert_contains(text_string(&test->log), "warning: this input", "learned nothing");
}

static void changed_class_weights_and_optimizer_options_are_reported(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_train(mr_estimator_new(image_model(mr), scratch_path(test, "run")), images, .max_steps = 1,
             .class_weights = MR_NUMBERS(1, 9, 1));
    mr_train(mr_estimator_new(image_model(mr), scratch_path(test, "run")), images, .max_steps = 2,
             .class_weights = MR_NUMBERS(1, 9, 1));
    assert_null(strstr(text_string(&test->log), "changes"));
    mr_model *model = image_model(mr);
    mr_model_compile(model, mr_adam(mr, 0.01, .clipnorm = 2));
    mr_train(mr_estimator_new(model, scratch_path(test, "run")), images, .max_steps = 3);
    assert_contains(text_string(&test->log), "class weights changes from [1.0, 9.0, 1.0] to []",
                    "the optimizer changes");
}

static void the_source_of_a_warm_start_may_be_trained_further(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *source = scratch_path(test, "source");
    for (int steps = 1; steps <= 2; steps++) {
        mr_train(mr_estimator_new(climber(mr), source), .dataset = point(test, 7), .epochs = steps);
        assert_int_equal(resume(test, climber(mr), source, steps)->steps, 1);
    }
}

static void a_directory_refuses_the_weights_of_a_longer_run_that_started_alike(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *longer = climber(mr);
    mr_train(mr_estimator_new(longer), .dataset = point(test, 10), .epochs = 9);
    resume(test, climber(mr), NULL, 2);
    assert_null(resume(test, longer, NULL, 3));
    assert_error(mr, "other weights");
}

static void the_best_weights_outlast_a_call_without_validation(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *folder = scratch_path(test, "run");
    climb(test, mr_estimator_new(climber(mr), folder), 2, 4, NULL);
    mr_train(mr_estimator_new(climber(mr), folder), .dataset = point(test, 10), .epochs = 6, .round = 1);
    mr_model *model = climber(mr);
    assert_int_equal(climb(test, mr_estimator_new(model, folder), 2, 8, NULL)->best->global_step, 2);
    assert_weight(model, weight_after(2));
}

static size_t count_borrowed(const mr_estimator *estimator)
{
    size_t count = 0;
    for (size_t i = 0; i < estimator->record.attachments.count; i++)
        count += !estimator->record.attachments.items[i].owned;
    return count;
}

static void expect_one_loan(mr_run *run, void *estimator)
{
    if (run->global_step > 1)
        assert_int_equal(count_borrowed(estimator), 1);
}

static void the_record_has_no_copy_of_the_best_weights_until_the_run_closes(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = mr_estimator_new(climber(test->mr));
    for (int epochs = 3; epochs <= 5; epochs += 2) {
        mr_scope *scope = mr_scope_begin(test->mr);
        climb(test, estimator, 2, epochs,
              mr_hook_new(test->mr, "loans", .after_evaluation = expect_one_loan, .user_data = estimator));
        mr_scope_end(scope);
        assert_ok(test->mr);
        assert_int_equal(count_borrowed(estimator), 0);
        assert_weight(estimator->model, weight_after(2));
    }
}

static void the_next_round_starts_from_what_the_last_call_left(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *folder = scratch_path(test, "run");
    climb(test, mr_estimator_new(climber(mr), folder), 2, 6, NULL);
    mr_model *model = climber(mr);
    climb(test, mr_estimator_new(model, folder), 20, 6, NULL);
    assert_weight(model, weight_after(6));
    mr_train(mr_estimator_new(model = climber(mr), folder), .dataset = point(test, 10), .epochs = 1,
             .round = 2);
    assert_weight(model, weight_after(7));
}

static void make_point(mr_element *element, int64_t index, void *label)
{
    (void)index;
    *(float *)mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(1)) = 1;
    *(float *)mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(1)) = *(float *)label;
}

static void generated_validation_data_is_known_by_its_values(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const struct {
        int wanted_step, epochs, batch_size, best_step;
    } calls[] = {{1, 3, 2, 1}, {1, 4, 1, 1}, {20, 6, 1, 6}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        float label = weight_after(calls[i].wanted_step);
        mr_dataset *held = mr_dataset_generate(mr, make_point, 2, .user_data = &label);
        const mr_train_result *result = mr_train_and_evaluate(
            mr_estimator_new(climber(mr), scratch_path(test, "run")), .dataset = point(test, 10),
            .epochs = calls[i].epochs, .evaluation_dataset = mr_dataset_batch(held, calls[i].batch_size),
            .hooks = MR_HOOKS(mr_keep_best(mr)));
        assert_int_equal(result->best->global_step, calls[i].best_step);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_metrics_direction_comes_from_its_kind_and_not_its_name),
        TEST(the_users_own_metric_needs_its_direction_before_any_training),
        TEST(the_result_has_the_best_step_and_its_scores_even_after_resuming),
        TEST(a_best_score_belongs_to_its_validation_data_and_its_loss),
        TEST(a_validation_score_that_is_not_finite_is_an_error_after_a_checkpoint),
        TEST(an_interrupted_run_leaves_the_best_weights_and_goes_on_from_the_last),
        TEST(the_next_round_starts_from_the_best_weights_however_it_is_reached),
        TEST(a_directory_takes_only_the_weights_that_it_started_from_or_gave),
        TEST(a_directory_refuses_another_warm_start),
        TEST(a_finished_run_says_that_it_has_not_learned_from_other_data),
        TEST(changed_class_weights_and_optimizer_options_are_reported),
        TEST(the_source_of_a_warm_start_may_be_trained_further),
        TEST(a_directory_refuses_the_weights_of_a_longer_run_that_started_alike),
        TEST(the_best_weights_outlast_a_call_without_validation),
        TEST(the_record_has_no_copy_of_the_best_weights_until_the_run_closes),
        TEST(the_next_round_starts_from_what_the_last_call_left),
        TEST(generated_validation_data_is_known_by_its_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
