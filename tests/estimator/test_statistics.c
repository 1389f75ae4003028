/* What is measured on the training data before training: balanced class weights, and Normalization's adapt.
 */
#include "tests/data/samples.h"
#include "tests/estimator/jobs.h"

#include <math.h>

/* Seven of the first class and four of the second. */
static const float uneven_labels[LINE_POINTS] = {0, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0};

static mr_model *classifier(mr_context *mr, int outputs, const char *loss)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)),
                                    mr_dense(mr, outputs, .activation = outputs > 1 ? "softmax" : "sigmoid",
                                             .kernel_initializer = "zeros"));
    mr_model_compile(model, mr_sgd(mr, 1), loss);
    return model;
}

static mr_dataset *uneven_examples(mr_context *mr)
{
    return mr_dataset_arrays(mr, {NULL, MR_FLOAT32, MR_SHAPE(LINE_POINTS, 1), line_x},
                             {NULL, MR_FLOAT32, MR_SHAPE(LINE_POINTS), uneven_labels});
}

/* Balancing trains the first of two equal models as the given weights train the second. */
static void assert_balanced_as(fixture *test, mr_model *balanced, mr_model *weighed, mr_dataset *batches,
                               mr_numbers weights)
{
    mr_train(mr_estimator_new(balanced), .dataset = batches, .steps = 2, .class_weighting = "balanced");
    mr_train(mr_estimator_new(weighed), .dataset = batches, .steps = 2, .class_weights = weights);
    assert_ok(test->mr);
    text got = model_bytes(test, balanced), expected = model_bytes(test, weighed);
    assert_same_bytes(got, expected);
}

static void change_nothing(mr_element *element, void *user_data)
{
    (void)element, (void)user_data;
}

static void balanced_weights_follow_the_formula_however_the_input_is_batched(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *examples = mr_dataset_shuffle(uneven_examples(mr));
    mr_dataset *batches = mr_dataset_batch(examples, 4);
    const struct {
        int outputs;
        const char *loss;
        mr_dataset *batches;
    } cases[] = {
        {1, MR_BINARY_CROSSENTROPY, mr_dataset_batch(examples, 4, .drop_remainder = true)},
        {2, MR_SPARSE_CATEGORICAL_CROSSENTROPY, mr_dataset_batch(mr_dataset_repeat(examples, MR_FOREVER), 4)},
        {2, MR_SPARSE_CATEGORICAL_CROSSENTROPY,
         mr_dataset_repeat(mr_dataset_map(batches, change_nothing), MR_FOREVER)},
        {2, MR_CATEGORICAL_CROSSENTROPY, mr_dataset_batch(mr_dataset_one_hot(examples, 2), 4)},
        {2, MR_CATEGORICAL_CROSSENTROPY, mr_dataset_map(mr_dataset_one_hot(batches, 2), change_nothing)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_balanced_as(test, classifier(mr, cases[i].outputs, cases[i].loss),
                           classifier(mr, cases[i].outputs, cases[i].loss), cases[i].batches,
                           MR_NUMBERS(11.0 / (2 * 7), 11.0 / (2 * 4)));
}

static void balanced_weights_are_in_the_order_of_the_models_classes(void **state)
{
    fixture *test = *state;
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = classifier(test->mr, 3, MR_SPARSE_CATEGORICAL_CROSSENTROPY);
        mr_model_set_class_names(models[i], MR_NAMES("dog", "absent", "cat"));
    }
    const char *path = scratch_text(test, "pets.csv", "a,label\n1,cat\n2,dog\n3,cat\n4,cat\n5,\n");
    mr_dataset *batches = mr_dataset_batch(mr_dataset_skip_bad(mr_dataset_open(test->mr, path)), 2);
    assert_balanced_as(test, models[0], models[1], batches, MR_NUMBERS(2, 1, 4.0 / 6));
    assert_contains(text_string(&test->log), "2 for \"dog\" (1)", "0.6667 for \"cat\" (3)");
}

static void masks_are_balanced_by_the_pixels_that_count(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    static const uint8_t masks[] = {0, 0, 0, 1, 255, 0, 2, 1};
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = mr_sequential(mr_input(mr, MR_SHAPE(2, 2, 1)),
                                  mr_dense(mr, 3, .activation = "softmax", .kernel_initializer = "zeros"));
        mr_model_compile(models[i], mr_sgd(mr, 1));
        mr_model_set_loss(models[i], MR_SPARSE_CATEGORICAL_CROSSENTROPY, .ignore_class = MR_SET(255));
    }
    mr_dataset *images = mr_dataset_arrays(mr, {NULL, MR_FLOAT32, MR_SHAPE(2, 2, 2, 1), line_x},
                                           {NULL, MR_UINT8, MR_SHAPE(2, 2, 2, 1), masks});
    assert_balanced_as(test, models[0], models[1], mr_dataset_batch(images, 1),
                       MR_NUMBERS(7.0 / (3 * 4), 7.0 / (3 * 2), 7.0 / 3));
}

static void an_output_without_an_axis_is_balanced(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = mr_sequential(mr_input(mr, MR_SHAPE(1)),
                                  mr_dense(mr, 1, "sigmoid", .kernel_initializer = "zeros"),
                                  mr_operation(mr, "get_item", .index = ":, 0"));
        mr_model_compile(models[i], mr_sgd(mr, 1), MR_BINARY_CROSSENTROPY);
    }
    assert_balanced_as(test, models[0], models[1],
                       mr_dataset_batch(mr_dataset_map(uneven_examples(mr), change_nothing), 4),
                       MR_NUMBERS(11.0 / (2 * 7), 11.0 / (2 * 4)));
}

static void a_balanced_run_resumes_exactly(void **state)
{
    fixture *test = *state;
    mr_model *whole = image_model(test->mr), *resumed = NULL;
    mr_train(mr_estimator_new(whole), images, .max_steps = 5, .class_weighting = "balanced");
    for (int steps = 2; steps <= 5; steps += 3) {
        resumed = image_model(test->mr);
        mr_train(mr_estimator_new(resumed, test->folder), images, .max_steps = steps,
                 .class_weighting = "balanced");
    }
    assert_ok(test->mr);
    text got = model_bytes(test, resumed), expected = model_bytes(test, whole);
    assert_same_bytes(got, expected);
}

static void what_has_no_classes_to_count_is_not_balanced(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *quantities = line_data(mr, line_y, 4);
    mr_train(mr_estimator_new(line_model(mr, 0.1)), .dataset = quantities, .class_weighting = "balanced");
    assert_error(mr, "balancing", "quantity");
    mr_estimator *estimator = mr_estimator_new(classifier(mr, 1, MR_BINARY_CROSSENTROPY));
    mr_train(estimator, .dataset = line_data(mr, (float[LINE_POINTS]){0, 1, 0.5F}, 4),
             .class_weighting = "balanced");
    assert_error(mr, "row 2", "whole number");
    mr_train(estimator, .dataset = mr_dataset_batch(streamed_numbers(test, mr, 0, 4), 2),
             .class_weighting = "balanced");
    assert_error(mr, "stream");
    mr_train(estimator, .dataset = quantities, .class_weighting = "even");
    assert_error(mr, "\"even\"", "\"balanced\"");
    mr_train(estimator, .dataset = quantities, .class_weighting = "balanced",
             .class_weights = MR_NUMBERS(1, 2));
    assert_error(mr, "not both");
}

static void assert_statistics(mr_model *model, const float *means, const float *variances, size_t count)
{
    assert_int_equal(mr_shape_size(mr_model_weight(model, 0).shape), count);
    assert_close(mr_model_weight(model, 0).data, means, count, 1e-6);
    assert_close(mr_model_weight(model, 1).data, variances, count, 1e-6);
}

/* The value at [n][i][j] is 6n + 3i + j, and the three terms vary independently. */
static void adapt_finds_the_statistics_of_any_axes_batched_or_not(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    uint8_t values[5 * 2 * 3];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (uint8_t)i;
    const float of_n = 72, of_i = 2.25F, of_j = 2.0F / 3;
    const struct {
        mr_shape axis;
        size_t count;
        float means[6], variance;
    } cases[] = {
        {{0}, 3, {13.5F, 14.5F, 15.5F}, of_n + of_i},
        {MR_SHAPE(1), 2, {13, 16}, of_n + of_j},
        {MR_SHAPE(-1, 1), 6, {12, 13, 14, 15, 16, 17}, of_n},
    };
    mr_dataset *examples = mr_dataset_arrays(mr, {NULL, MR_UINT8, MR_SHAPE(5, 2, 3), values});
    mr_dataset *inputs[] = {examples, mr_dataset_repeat(mr_dataset_batch(examples, 2), MR_FOREVER)};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        mr_layer *layer = mr_normalization(mr, .axis = cases[i / 2].axis);
        assert_int_equal(mr_normalization_adapt(layer, inputs[i % 2]), MR_OK);
        float v = cases[i / 2].variance;
        assert_statistics(mr_sequential(mr_input(mr, MR_SHAPE(2, 3)), layer), cases[i / 2].means,
                          (float[]){v, v, v, v, v, v}, cases[i / 2].count);
    }
}

static void adapt_keeps_a_small_variance_beside_a_large_mean_and_is_saved(void **state)
{
    fixture *test = *state;
    mr_layer *layer = mr_normalization(test->mr, .invert = true);
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(1)), layer);
    static const double times[] = {1e12 - 1, 1e12, 1e12 + 1, 0};
    mr_normalization_adapt(layer, mr_dataset_arrays(test->mr, .y = {NULL, MR_FLOAT64, MR_SHAPE(4, 1), times}),
                           "y", .steps = 3);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_statistics(mr_model_load(test->mr, scratch_path(test, "model.keras")), (float[]){1e12F},
                      (float[]){2.0F / 3}, 1);
}

static void a_loaded_models_layer_adapts(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *path = scratch_path(test, "model.keras");
    mr_model_save(mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_normalization(mr)), path);
    mr_model *model = mr_model_load(mr, path);
    mr_dataset *rows = mr_dataset_arrays(mr, {NULL, MR_FLOAT32, MR_SHAPE(2, 1), (float[]){1, 5}});
    assert_int_equal(mr_normalization_adapt(mr_model_layer(model, 1)->layer, rows), MR_OK);
    mr_model_save(model, path);
    assert_statistics(mr_model_load(mr, path), (float[]){3}, (float[]){4}, 1);
}

static void an_adapted_run_resumes_with_its_own_statistics_when_the_data_has_grown(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    static const float values[] = {1, 3, 8};
    for (int count = 2; count <= 3; count++) {
        mr_array rows = {NULL, MR_FLOAT32, MR_SHAPE(count, 1), values};
        mr_dataset *batches = mr_dataset_batch(mr_dataset_arrays(mr, rows, rows), 1);
        mr_layer *layer = mr_normalization(mr);
        mr_normalization_adapt(layer, batches);
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), layer, mr_dense(mr, 1));
        mr_model_compile(model, mr_sgd(mr), MR_MEAN_SQUARED_ERROR);
        mr_train(mr_estimator_new(model, test->folder), .dataset = batches, .max_steps = count);
        assert_ok(mr);
        assert_statistics(model, (float[]){2}, (float[]){1}, 1);
    }
}

static void adapt_refuses_what_has_no_statistics(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_dataset *rows =
        mr_dataset_arrays(mr, {NULL, MR_FLOAT32, MR_SHAPE(3, 2), (float[]){1, 2, 3, 4, 5, NAN}});
    mr_layer *layer = mr_normalization(mr);
    assert_int_equal(mr_normalization_adapt(layer, mr_dataset_batch(rows, 3)), MR_BAD_DATA);
    assert_error(mr, "row 2", "nan");
    mr_normalization_adapt(layer, mr_dataset_skip(mr_dataset_repeat(rows, MR_FOREVER), 1));
    assert_error(mr, "never end", ".steps");
    mr_normalization_adapt(layer, mr_dataset_take(rows, 0));
    assert_error(mr, "empty");
    mr_normalization_adapt(layer, uneven_examples(mr));
    assert_error(mr, "adapting", "mean");
    mr_normalization_adapt(mr_normalization(mr), mr_dataset_concatenate(uneven_examples(mr), rows));
    assert_error(mr, "row 0", "same size");
    mr_normalization_adapt(mr_normalization(mr, MR_NUMBERS(0), MR_NUMBERS(1)), rows);
    assert_error(mr, "leave them out");
    mr_normalization_adapt(mr_batch_normalization(mr), rows);
    assert_error(mr, "another kind");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(balanced_weights_follow_the_formula_however_the_input_is_batched),
        TEST(balanced_weights_are_in_the_order_of_the_models_classes),
        TEST(masks_are_balanced_by_the_pixels_that_count),
        TEST(an_output_without_an_axis_is_balanced),
        TEST(a_balanced_run_resumes_exactly),
        TEST(what_has_no_classes_to_count_is_not_balanced),
        TEST(adapt_finds_the_statistics_of_any_axes_batched_or_not),
        TEST(adapt_keeps_a_small_variance_beside_a_large_mean_and_is_saved),
        TEST(a_loaded_models_layer_adapts),
        TEST(an_adapted_run_resumes_with_its_own_statistics_when_the_data_has_grown),
        TEST(adapt_refuses_what_has_no_statistics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
