/* Steps, loops, accumulation, weights and the end of the data, against a model worked out by hand. */
#include "tests/estimator/jobs.h"

#include "core/model/description/conventions.h"
#include "core/storage/file.h"
#include "core/training/training.h"

#include <math.h>
#include <string.h>

static void each_update_follows_the_gradient_of_its_batch(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.1);
    const mr_train_result *result = mr_train(mr_estimator_new(model), .dataset = line_data(mr, line_y, 4));
    line expected = {1, 0};
    double loss = 4 * line_step(&expected, 0.1, 0, 4, NULL);
    loss += 4 * line_step(&expected, 0.1, 4, 4, NULL);
    loss += 3 * line_step(&expected, 0.1, 8, 3, NULL);
    assert_ok(mr);
    assert_line(model, expected);
    assert_float_equal(result->loss, loss / 11, 1e-5);
    assert_int_equal(result->stop_reason, MR_STOP_END_OF_DATA);
    assert_int_equal(result->examples, 11);
}

static void limits_are_met_exactly_whatever_divides_them(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(image_model(mr), .iterations_per_loop = 7);
    const mr_train_result *result = mr_train(estimator, images, .max_steps = 10);
    assert_int_equal(result->global_step, 10);
    assert_int_equal(result->loops, 2);
    assert_int_equal(mr_train(estimator, images, .max_steps = 10)->steps, 0);
    assert_int_equal(mr_train(estimator, images, .steps = 3)->global_step, 13);
    assert_int_equal(mr_train(estimator, images, .steps = 3)->global_step, 16);

    result = mr_train(estimator, images, .epochs = 5); /* of 8 batches each */
    assert_int_equal(result->global_step, 40);
    assert_int_equal(result->loops, 4); /* an epoch's end does not cut a loop */
    assert_int_equal(result->examples, 3 * 53);
    assert_int_equal(mr_train(estimator, images, .epochs = 9, .steps_per_epoch = 5)->global_step, 45);
    assert_contains(text_string(&((fixture *)*state)->log), "nothing is left");
}

static void threads_and_loop_lengths_change_no_bit(void **state)
{
    fixture *test = *state;
    text first = {0};
    for (int variant = 0; variant < 4; variant++) {
        mr_context *mr = fixture_context(test, 1 + variant, 0);
        mr_model *model = image_model(mr);
        int64_t lengths[] = {1, 7, 100, 0};
        mr_train(mr_estimator_new(model, .iterations_per_loop = lengths[variant], .accumulate = 3), images,
                 .max_steps = 30);
        text bytes = model_bytes(test, model);
        first = variant ? first : bytes;
        assert_same_bytes(bytes, first);
        mr_context_finish(mr);
    }
    mr_context *reseeded = fixture_context(test, 1, 99);
    mr_model *model = image_model(reseeded);
    mr_train(mr_estimator_new(model, .accumulate = 3), images, .max_steps = 30);
    assert_memory_not_equal(model_bytes(test, model).bytes, first.bytes, first.length);
    mr_context_finish(reseeded);
}

static void accumulation_equals_one_large_batch_across_epochs(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const mr_accumulation means[] = {MR_ACCUMULATE_MEAN, MR_ACCUMULATE_RUNNING_MEAN};
    for (int i = 0; i < 2; i++) {
        mr_model *model = line_model(mr, 0.1);
        mr_estimator *estimator = mr_estimator_new(model, .accumulate = 4, .accumulation = means[i]);
        const mr_train_result *result = mr_train(estimator, .dataset = line_data(mr, line_y, 4), .epochs = 2);
        line expected = {1, 0};
        line_step(&expected, 0.1, 0, 4 + 4 + 3 + 4, NULL);
        line_step(&expected, 0.1, 4, 4 + 3, NULL); /* the partial accumulation is applied */
        assert_line(model, expected);
        assert_int_equal(result->global_step, 2);
    }
}

static void summed_accumulation_adds_the_batches_means(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.1);
    mr_train(mr_estimator_new(model, .accumulate = 2, .accumulation = MR_ACCUMULATE_SUM),
             .dataset = line_data(mr, line_y, 8));
    line first = {1, 0};
    line second = {1, 0};
    line_step(&first, 0.1, 0, 8, NULL);
    line_step(&second, 0.1, 8, 3, NULL);
    assert_line(model, (line){first.w + second.w - 1, first.b + second.b});
}

static void moving_statistics_move_once_for_each_batch(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)),
                                    mr_batch_normalization(mr, .momentum = MR_SET(0.5), .name = "norm"));
    mr_model_compile(model, .loss = "mse");
    mr_train(mr_estimator_new(model, .accumulate = 2), .dataset = line_data(mr, line_y, 2), .max_steps = 1);
    float expected = 0.25F * (line_x[0] + line_x[1]) / 2 + 0.5F * (line_x[2] + line_x[3]) / 2;
    assert_close(mr_model_find_weight(model, "norm/moving_mean").data, &expected, 1, 1e-6);
}

static void example_weights_scale_each_examples_loss(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const float weights[LINE_POINTS] = {1, 0, 2, 0.5F, 1, 3, 0, 1, 1, 2, 0.25F};
    const mr_array arrays[] = {{"x", MR_FLOAT32, MR_SHAPE(11), line_x},
                               {"y", MR_FLOAT32, MR_SHAPE(11), line_y},
                               {"weight", MR_FLOAT32, MR_SHAPE(11), weights}};
    mr_model *model = line_model(mr, 0.1);
    mr_train(mr_estimator_new(model),
             .dataset = mr_dataset_batch(mr_dataset_arrays(mr, .arrays = arrays, .count = 3), 11));
    line expected = {1, 0};
    line_step(&expected, 0.1, 0, 11, weights);
    assert_line(model, expected);
}

static void class_weights_scale_the_loss_by_label(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const float labels[LINE_POINTS] = {0, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0};
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)),
                                    mr_dense(mr, 2, .activation = "softmax", .kernel_initializer = "zeros"));
    mr_model_compile(model, mr_sgd(mr, 1), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    const mr_train_result *result = mr_train(mr_estimator_new(model), .dataset = line_data(mr, labels, 11),
                                             .class_weights = MR_NUMBERS(0.5, 3));
    assert_ok(mr);
    assert_float_equal(result->loss, log(2) * (7 * 0.5 + 4 * 3) / 11, 1e-5);
    float step = (4 * 3 - 7 * 0.5F) * 0.5F / 11;
    assert_close(mr_model_weight(model, 1).data, ((float[]){-step, step}), 2, 1e-5);
}

static void evaluation_counts_every_example_once_at_any_batch_size(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(line_model(mr, 0.1));
    double absolute = 0;
    for (int i = 0; i < LINE_POINTS; i++)
        absolute += fabsf(line_x[i] - line_y[i]) / LINE_POINTS;
    for (int size = 1; size <= 12; size++) {
        const mr_scores *scores =
            mr_evaluate(estimator, .dataset = mr_dataset_repeat(line_data(mr, line_y, size), MR_FOREVER));
        assert_int_equal(scores->examples, 11);
        assert_float_equal(mr_score(scores, "loss"), line_step(&(line){1, 0}, 0, 0, 11, NULL), 1e-5);
        assert_float_equal(mr_score(scores, "mae"), absolute, 1e-5);
    }
}

static mr_dataset *named_points(mr_context *mr, const float *x, const int32_t *labels,
                                const char *const *names)
{
    return mr_dataset_batch(mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(2, 1), .data = x},
                                              .y = {.dtype = MR_INT32, .shape = MR_SHAPE(2), .data = labels},
                                              .class_names = names),
                            2);
}

static void evaluation_matches_classes_by_name(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 2, .activation = "softmax"));
    mr_model_compile(model, mr_sgd(mr, 1), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    mr_estimator *estimator = mr_estimator_new(model);
    const float x[] = {-1, 1};
    mr_train(estimator, .dataset = named_points(mr, x, (const int32_t[]){0, 1}, MR_NAMES("cat", "dog")),
             .epochs = 20);
    const int32_t zeros[] = {0, 0};
    const float dogs[] = {1, 2};
    assert_true(mr_score(mr_evaluate(estimator, .dataset = named_points(mr, dogs, zeros, MR_NAMES("dog"))),
                         "accuracy") == 1);
    assert_null(mr_evaluate(estimator, .dataset = named_points(mr, dogs, zeros, MR_NAMES("fox"))));
    assert_error(mr, "fox");
}

static void a_loss_that_is_not_finite_names_its_step_and_is_never_saved(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    float labels[LINE_POINTS];
    memcpy(labels, line_y, sizeof labels);
    labels[9] = NAN;
    mr_model *model = line_model(mr, 0.1);
    mr_estimator *estimator =
        mr_estimator_new(model, test->folder, .iterations_per_loop = 3, .save_checkpoints_steps = 3);
    assert_null(mr_train(estimator, .dataset = line_data(mr, labels, 2)));
    assert_int_equal(mr_error_code(mr), MR_NOT_FINITE);
    assert_error(mr, "step 5", "the loss");
    const mr_checkpoint_info *const *saved = mr_checkpoints(mr, test->folder);
    assert_int_equal(saved[0]->global_step, 3);
    assert_null(saved[1]);
    assert_true(isfinite(*(const float *)mr_model_weight(model, 0).data));
}

/* The root of 0 is finite, but its slope is not. The square of a huge value is not finite either. */
static void misbehave(mr_builder *builder, void *user_data)
{
    mr_tensor *x = mr_feature(builder, "x");
    mr_tensor *w = mr_variable(builder, "w", MR_SHAPE(1), "zeros");
    mr_tensor *moving = mr_variable(builder, "moving", MR_SHAPE(1), "ones", .non_trainable = true);
    mr_assign(builder, moving, mr_op_affine(moving, 1e15, 0));
    mr_add_loss(builder, mr_op_multiply(x, user_data ? mr_op_sqrt(w) : w));
}

static void a_gradient_or_a_statistic_that_is_not_finite_stops_training(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (int steep = 0; steep < 2; steep++) {
        mr_model *model = mr_model_from_fn(mr, misbehave, steep ? mr : NULL);
        mr_model_compile(model, mr_sgd(mr, 0.1, .clipvalue = 1));
        assert_null(mr_train(mr_estimator_new(model), .dataset = line_data(mr, line_y, 1)));
        assert_error(mr, steep ? "step 1: a gradient" : "step 3: a moving statistic");
    }
}

static void bad_input_is_refused_with_what_is_wrong(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *classifier = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 3, .activation = "softmax"));
    mr_model_compile(classifier, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    const float labels[LINE_POINTS] = {0, 1, 2, 0, 1, 2, 0, 3, 0, 0, 0};
    mr_train(mr_estimator_new(classifier), .dataset = line_data(mr, labels, 3));
    assert_error(mr, "row 7", "label is 3", "0 to 2");

    mr_estimator *estimator = mr_estimator_new(image_model(mr));
    mr_train(estimator, .dataset = line_data(mr, line_y, 4));
    assert_error(mr, "?x8x8x3 float32", "4x1 float32");
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_strings(mr, MR_NAMES("ab"), 1), 1));
    assert_error(mr, "float32", "bytes", "decode");
    mr_train(estimator, .dataset = mr_dataset_take(line_data(mr, line_y, 4), 0));
    assert_error(mr, "empty");
    mr_train(estimator, .dataset = line_data(mr, line_y, 0));
    assert_error(mr, "batch");
    mr_train(estimator, images, .max_steps = -1);
    assert_error(mr, "max_steps");
    mr_train(estimator);
    assert_error(mr, "input_fn");
    mr_estimator_new(classifier, .accumulate = -2);
    assert_error(mr, "accumulate");
    mr_estimator_new(classifier, .device = "tpu:3");
    assert_error(mr, "tpu:3", "cpu:0");

    scratch_file(test, "file", "", 0);
    assert_null(mr_train(mr_estimator_new(classifier, scratch_path(test, "file/run")), images, .steps = 1));
    assert_error(mr, scratch_path(test, "file"));
}

static mr_dataset *class_numbers(mr_context *mr, const int64_t labels[4], const char *name)
{
    const mr_array arrays[] = {{"x", MR_FLOAT32, MR_SHAPE(4, 1), line_x},
                               {"y", MR_INT64, MR_SHAPE(4), labels},
                               {name, MR_FLOAT32, MR_SHAPE(4), line_x}};
    return mr_dataset_batch(mr_dataset_arrays(mr, .arrays = arrays, .count = 3), 4);
}

static void class_numbers_suit_every_cross_entropy_and_are_checked(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const int64_t labels[] = {0, 1, 2, 1};
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 3, .activation = "softmax"));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_model_compile(model, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    double sparse = mr_score(mr_evaluate(estimator, .dataset = class_numbers(mr, labels, "other")), "loss");
    mr_model_compile(model, .loss = MR_CATEGORICAL_CROSSENTROPY);
    assert_float_equal(
        mr_score(mr_evaluate(estimator, .dataset = class_numbers(mr, labels, "other")), "loss"), sparse,
        1e-6);
    mr_evaluate(estimator, .dataset = class_numbers(mr, (const int64_t[]){0, 3, 0, 0}, "other"));
    assert_error(mr, "row 1", "0 to 2");
    mr_evaluate(estimator, .dataset = class_numbers(mr, labels, "weights/dnese"));
    assert_error(mr, "weights/dnese", "no output");

    model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1, .activation = "sigmoid"));
    mr_model_compile(model, .loss = MR_BINARY_CROSSENTROPY);
    mr_train(mr_estimator_new(model), .dataset = class_numbers(mr, labels, "other"));
    assert_error(mr, "row 2", "0 to 1");
}

static void a_profile_gives_each_layers_time(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const mr_train_result *result =
        mr_train(mr_estimator_new(image_model(mr), .profile = true), images, .steps = 3);
    assert_ok(mr);
    assert_false(isnan(mr_score(result->profile, "conv2d")));
    assert_false(isnan(mr_score(result->profile, "(optimizer)")));
    assert_true(!result->kernels->count && !result->launches && !result->device_bytes);
}

static void known_classes_keep_their_outputs_and_too_many_change_nothing(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 2, .activation = "softmax"));
    mr_model_compile(model, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_estimator *estimator = mr_estimator_new(model);
    const float x[] = {-1, 1};
    const int32_t y[] = {0, 1};
    mr_train(estimator, .dataset = named_points(mr, x, y, MR_NAMES("cat", "dog")), .round = 1);
    mr_train(estimator, .dataset = named_points(mr, x, y, MR_NAMES("#N/A", "cat", "dog")), .round = 2);
    assert_error(mr, "3 classes", "#N/A");
    mr_train(estimator, .dataset = named_points(mr, x, y, MR_NAMES("ant", "cat")), .round = 3);
    assert_ok(mr);
    assert_string_equal(mr_model_class_names(model)[0], "cat");
    assert_string_equal(mr_model_class_names(model)[1], "ant");
    assert_null(mr_model_class_names(model)[2]);
    assert_contains(text_string(&((fixture *)*state)->log), "\"ant\" takes the output of \"dog\"");
}

static mr_dataset *tokenized(mr_context *mr, const char *sentence, const char *preprocessing)
{
    mr_dataset *data = mr_dataset_strings(mr, MR_NAMES(sentence), 1, .labels = (const int64_t[]){0});
    return mr_dataset_batch(mr_dataset_prepare(data, preprocessing, .length = 2), 1);
}

static mr_dataset *never_asked_for(mr_context *mr, const mr_input_request *request)
{
    (void)request;
    mr_error_raise(mr, "the data is gone");
    return NULL;
}

static void another_vocabulary_is_refused_and_a_past_round_needs_no_data(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 1));
    mr_model_compile(model, mr_sgd(mr), MR_MEAN_SQUARED_ERROR);
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, .dataset = tokenized(mr, "fine film", NULL), .round = 2);
    mr_evaluate(estimator, .dataset = tokenized(mr, "long film", mr_model_preprocessing(model)));
    assert_ok(mr);
    mr_evaluate(estimator, .dataset = tokenized(mr, "long film", NULL));
    assert_error(mr, "another vocabulary than");
    const mr_train_result *past = mr_train(estimator, never_asked_for, .round = 1);
    assert_ok(mr);
    assert_int_equal(past->round, 2);
}

static void compile_again(mr_run *run, void *model)
{
    (void)run;
    mr_model_compile(model, .loss = MR_MEAN_SQUARED_ERROR);
}

static text fine_tune_line(fixture *test, mr_hook_fn *begin)
{
    mr_model *model = line_model(test->mr, 0.1);
    training_for_fine_tuning(model, 0.1);
    mr_train(mr_estimator_new(model), .dataset = line_data(test->mr, line_y, 1),
             .hooks = MR_HOOKS(mr_hook_new(test->mr, "compiling", .begin = begin, .user_data = model)));
    assert_ok(test->mr);
    return model_bytes(test, model);
}

static void a_rate_that_follows_the_run_outlasts_a_hook_that_compiles(void **state)
{
    text expected = fine_tune_line(*state, NULL), got = fine_tune_line(*state, compile_again);
    assert_same_bytes(got, expected);
}

/* Three tokens are equally likely at each of two steps, so the cross-entropy is log 3. */
static void assert_language_loss(mr_context *mr, double loss_weight, double l2, double expected)
{
    mr_layer *head = mr_dense(mr, 3, .kernel_initializer = "ones", .kernel_regularizer = {.l2 = l2});
    head->conventions = &pytorch_conventions;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2, 1)), head);
    mr_model_set_loss(model, MR_SPARSE_CATEGORICAL_CROSSENTROPY, .weight = MR_SET(loss_weight),
                      .reduction = "mean_with_sample_weight", .from_logits = true);
    const float ones[] = {1, 1};
    mr_array arrays[] = {{"x", MR_FLOAT32, MR_SHAPE(1, 2, 1), ones},
                         {"y", MR_FLOAT32, MR_SHAPE(1, 2), ones},
                         {"weight", MR_FLOAT32, MR_SHAPE(1, 2), ones}};
    const mr_scores *scores =
        mr_evaluate(mr_estimator_new(model),
                    .dataset = mr_dataset_batch(mr_dataset_arrays(mr, .arrays = arrays, .count = 3), 1));
    assert_ok(mr);
    assert_string_equal(scores->names[1], "perplexity");
    assert_float_equal(scores->values[1], 3, 1e-5);
    assert_float_equal(scores->values[0], expected, 1e-5);
}

static void a_language_models_loss_keeps_its_weight_and_penalties(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_language_loss(mr, 1, 0, log(3));
    assert_language_loss(mr, 2, 0, 2 * log(3));
    assert_language_loss(mr, 1, 0.5, log(3) + 1.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_update_follows_the_gradient_of_its_batch),
        TEST(limits_are_met_exactly_whatever_divides_them),
        TEST(threads_and_loop_lengths_change_no_bit),
        TEST(accumulation_equals_one_large_batch_across_epochs),
        TEST(summed_accumulation_adds_the_batches_means),
        TEST(moving_statistics_move_once_for_each_batch),
        TEST(example_weights_scale_each_examples_loss),
        TEST(class_weights_scale_the_loss_by_label),
        TEST(evaluation_counts_every_example_once_at_any_batch_size),
        TEST(known_classes_keep_their_outputs_and_too_many_change_nothing),
        TEST(another_vocabulary_is_refused_and_a_past_round_needs_no_data),
        TEST(evaluation_matches_classes_by_name),
        TEST(a_loss_that_is_not_finite_names_its_step_and_is_never_saved),
        TEST(a_gradient_or_a_statistic_that_is_not_finite_stops_training),
        TEST(bad_input_is_refused_with_what_is_wrong),
        TEST(class_numbers_suit_every_cross_entropy_and_are_checked),
        TEST(a_profile_gives_each_layers_time),
        TEST(a_language_models_loss_keeps_its_weight_and_penalties),
        TEST(a_rate_that_follows_the_run_outlasts_a_hook_that_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
