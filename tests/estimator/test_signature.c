/* Data means what it meant in training: classes, columns, scaling and vocabulary. */
#include "tests/data/samples.h"
#include "tests/estimator/jobs.h"

#include <math.h>
#include <string.h>

enum {
    CLASSES = 12
};

static const char *const *const in_text_order =
    (const char *const[]){"0", "1", "10", "11", "2", "3", "4", "5", "6", "7", "8", "9", NULL};

/* An example's output is its one-hot input, so the model is right if labels reach it as the output's place.
 */
static mr_model *echo(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(CLASSES)), mr_dense(mr, CLASSES, "softmax"));
    float identity[CLASSES][CLASSES] = {{0}};
    for (int i = 0; i < CLASSES; i++)
        identity[i][i] = 9;
    mr_model_set_weight(model, (mr_array){"dense/kernel", MR_FLOAT32, MR_SHAPE(CLASSES, CLASSES), identity});
    mr_model_set_weight(model, (mr_array){"dense/bias", MR_FLOAT32, MR_SHAPE(CLASSES), (float[CLASSES]){0}});
    mr_model_compile(model, mr_sgd(mr, 1e-6), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

/* Example i lights output i. Its label is labels[i], as a number or as a place among `names`. */
static mr_dataset *lights(fixture *test, const int64_t *labels, const char *const *names)
{
    float *x = arena_allocate(&test->memory, (size_t)CLASSES * CLASSES, sizeof *x);
    for (int i = 0; i < CLASSES; i++)
        x[i * CLASSES + i] = 1;
    return mr_dataset_batch(
        mr_dataset_arrays(test->mr, .x = {.shape = MR_SHAPE(CLASSES, CLASSES), .data = x},
                          .y = {.dtype = MR_INT64, .shape = MR_SHAPE(CLASSES), .data = labels},
                          .class_names = names),
        5);
}

static const int64_t counting[CLASSES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static const int64_t numbers_in_text_order[CLASSES] = {0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9};
static const int64_t places_in_text_order[CLASSES] = {0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 2, 3};

static double accuracy(mr_model *model, mr_dataset *data)
{
    return mr_score(mr_evaluate(mr_estimator_new(model), .dataset = data), "accuracy");
}

static mr_model *saved_and_loaded(fixture *test, mr_model *model)
{
    mr_model_save(model, scratch_path(test, "model.keras"));
    return mr_model_load(test->mr, scratch_path(test, "model.keras"));
}

static void numbers_are_matched_to_the_classes_that_they_name(void **state)
{
    fixture *test = *state;
    mr_model *model = echo(test->mr);
    mr_train(mr_estimator_new(model), .dataset = lights(test, counting, in_text_order));
    model = saved_and_loaded(test, model);
    assert_true(accuracy(model, lights(test, numbers_in_text_order, NULL)) == 1);
    const char *const *padded =
        MR_NAMES("00", "01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11");
    assert_true(accuracy(model, lights(test, numbers_in_text_order, padded)) == 1);
    accuracy(model, lights(test, (const int64_t[CLASSES]){12}, NULL));
    assert_error(test->mr, "row 0", "class \"12\"");
}

static void a_model_that_was_trained_on_numbers_takes_numbered_names_for_them(void **state)
{
    fixture *test = *state;
    mr_model *model = echo(test->mr);
    mr_train(mr_estimator_new(model), .dataset = lights(test, counting, NULL));
    model = saved_and_loaded(test, model);
    assert_true(accuracy(model, lights(test, places_in_text_order, in_text_order)) == 1);
    accuracy(model, lights(test, (const int64_t[CLASSES]){0}, MR_NAMES("no", "yes")));
    assert_error(test->mr, "classes that are numbers", "--class-names");
    const mr_train_result *result =
        mr_train(mr_estimator_new(model), .dataset = lights(test, places_in_text_order, in_text_order));
    assert_true(mr_score(result->metrics, "accuracy") == 1);
    assert_string_equal(mr_model_class_names(model)[2], "2");
}

static void a_model_from_elsewhere_must_be_told_the_order_of_numbered_classes(void **state)
{
    fixture *test = *state;
    mr_model *model = echo(test->mr);
    accuracy(model, lights(test, counting, in_text_order));
    assert_error(test->mr, "1, 10, 2", "mr_model_set_class_names");
    mr_model_set_class_names(model, in_text_order);
    assert_true(accuracy(model, lights(test, counting, in_text_order)) == 1);
}

static bool stream_lights(mr_element *element, int64_t position, void *user_data)
{
    (void)user_data;
    ((float *)mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(CLASSES)))[position % CLASSES] = 1;
    *(float *)mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(1)) =
        (float)numbers_in_text_order[position % CLASSES];
    return position < CLASSES;
}

static void whole_floats_of_a_stream_name_classes_too(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = echo(mr);
    mr_model_set_class_names(model, in_text_order);
    assert_true(accuracy(model, mr_dataset_batch(mr_dataset_stream(mr, stream_lights), 5)) == 1);
}

/* Comparing each name with every other would take hours. */
static void very_many_classes_are_matched(void **state)
{
    enum {
        MANY = 300000
    };
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char **names = arena_allocate(&test->memory, MANY + 2, sizeof *names);
    for (int i = 0; i <= MANY; i++)
        names[i] = arena_format(&test->memory, "class %d", i);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, MANY, "softmax"));
    mr_model_compile(model, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_model_set_class_names(model, names + 1);
    names[MANY] = NULL;
    mr_dataset *data = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(1, 1), .data = line_x},
                                         .y = {.dtype = MR_INT64, .shape = MR_SHAPE(1), .data = counting},
                                         .class_names = names);
    mr_train(mr_estimator_new(model), .dataset = mr_dataset_batch(data, 1));
    assert_string_equal(mr_model_class_names(model)[0], "class 1");
    assert_string_equal(mr_model_class_names(model)[MANY - 1], "class 0");
}

static void a_quantity_is_never_trained_on_the_places_of_names(void **state)
{
    fixture *test = *state;
    mr_dataset *table =
        mr_dataset_table(test->mr, scratch_text(test, "t.csv", "a,label\n1,low\n2,mid\n3,high\n"));
    mr_train(mr_estimator_new(line_model(test->mr, 0.1)), .dataset = mr_dataset_batch(table, 3));
    assert_error(test->mr, "names of 3 classes", "quantity");
}

static mr_model *two_columns(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 1, "sigmoid"));
    mr_model_compile(model, mr_sgd(mr), MR_BINARY_CROSSENTROPY);
    return model;
}

static void columns_and_scaling_survive_retraining_on_arrays(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = two_columns(mr);
    mr_estimator *estimator = mr_estimator_new(model);
    mr_dataset *table =
        mr_dataset_table(mr, scratch_text(test, "t.csv", "age,income,label\n20,9,no\n60,7,yes\n"));
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_rescale(table, 0.1), 2), .round = 1);
    const char *remembered = arena_string(&test->memory, mr_model_preprocessing(model));
    mr_dataset *rows = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(2, 2), .data = line_x},
                                         .y = {.dtype = MR_INT64, .shape = MR_SHAPE(2), .data = counting});
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_prepare(rows, remembered), 2), .round = 2);
    assert_ok(mr);
    assert_string_equal(mr_model_preprocessing(model), remembered);
    assert_string_equal(mr_model_class_names(model)[1], "yes");
}

static void other_columns_are_refused_unless_they_are_chosen_as_stand_ins(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_estimator *estimator = mr_estimator_new(two_columns(mr));
    mr_dataset *table =
        mr_dataset_table(mr, scratch_text(test, "t.csv", "age,income,label\n20,9,no\n60,7,yes\n"));
    mr_train(estimator, .dataset = mr_dataset_batch(table, 2));
    const char *other = scratch_text(test, "other.csv", "Income,Age,years\n9,20,20\n");
    assert_null(mr_predict(estimator, .dataset = mr_dataset_batch(mr_dataset_table(mr, other), 1)));
    assert_error(mr, "\"age\" as feature 1", "\"Income\"");
    assert_null(mr_predict(
        estimator, .dataset = mr_dataset_batch(mr_dataset_table(mr, other, MR_NAMES("income", "age")), 1)));
    assert_error(mr, "\"age\" as feature 1");
    assert_non_null(mr_predict(
        estimator, .dataset = mr_dataset_batch(mr_dataset_table(mr, other, MR_NAMES("years", "income")), 1)));
}

static mr_dataset *pixels(fixture *test)
{
    scratch_image(test, "photos/dark/0.png", 1, 1, 20);
    scratch_image(test, "photos/light/0.png", 1, 1, 220);
    return mr_dataset_image_folder(test->mr, scratch_path(test, "photos"));
}

static mr_model *pixel_model(fixture *test, mr_layer *first)
{
    mr_context *mr = test->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(1, 1, 3)), first, mr_flatten(mr), mr_dense(mr, 2, "softmax"));
    mr_model_compile(model, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_train(mr_estimator_new(model),
             .dataset = mr_dataset_batch(mr_dataset_prepare(pixels(test), .scale = MR_SET(1 / 255.0)), 2));
    assert_ok(mr);
    return model;
}

static void another_scaling_is_refused_unless_it_is_meant(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = pixel_model(test, mr_identity(mr));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_dataset *unscaled = mr_dataset_batch(mr_dataset_decode_image(pixels(test)), 2);
    assert_null(mr_evaluate(estimator, .dataset = unscaled));
    assert_error(mr, "another scaling (none)");
    mr_dataset *bytes =
        mr_dataset_arrays(mr, .x = {.dtype = MR_UINT8, .shape = MR_SHAPE(1, 1, 1, 3), .data = "abc"});
    assert_null(mr_predict(estimator, .dataset = mr_dataset_batch(bytes, 1)));
    assert_error(mr, "another scaling");
    assert_non_null(mr_evaluate(estimator, .dataset = mr_dataset_rescale(unscaled, 0.00392157)));
    mr_dataset *centred = mr_dataset_normalize(unscaled, .convention = "tf");
    assert_null(mr_train(estimator, .dataset = centred));
    assert_error(mr, "another scaling", ".new_preprocessing");
    assert_non_null(mr_train(estimator, .dataset = centred, .new_preprocessing = true));
    assert_contains(mr_model_preprocessing(model), "\"tf\"");
}

static float loss_on_file(mr_context *mr, mr_model *model, const char *path)
{
    const char *steps = mr_model_preprocessing(model);
    mr_dataset *data = mr_dataset_prepare(mr_dataset_open(mr, path, .preprocessing = steps), steps);
    return (float)mr_score(mr_evaluate(mr_estimator_new(model), .dataset = mr_dataset_batch(data, 2)),
                           "loss");
}

static void a_prepared_file_gets_only_the_steps_that_it_lacks(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = pixel_model(test, mr_identity(mr));
    const char *path = scratch_path(test, "prepared.h5");
    float expected = loss_on_file(mr, model, scratch_path(test, "photos"));
    const mr_optional scales[] = {MR_SET(1 / 255.0), {0}};
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        mr_iterator_write(mr_iterator_new(mr_dataset_prepare(pixels(test), .scale = scales[i])), path);
        assert_close(&(float){loss_on_file(mr, model, path)}, &expected, 1, 1e-6);
    }
    mr_iterator_write(mr_iterator_new(mr_dataset_prepare(pixels(test), .scale = MR_SET(0.5))), path);
    loss_on_file(mr, model, path);
    assert_error(mr, "prepared with another rescale");

    mr_dataset *unmarked = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(1, 1, 1, 3), .data = line_x});
    mr_iterator_write(mr_iterator_new(unmarked), path);
    loss_on_file(mr, model, path);
    assert_error(mr, "prepared.h5", "scaled already");
}

static void scaling_twice_and_cross_entropy_on_a_linear_output_are_pointed_out(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    pixel_model(test, mr_rescaling(mr, 2, -1));
    mr_model *linear = mr_sequential(mr_input(mr, MR_SHAPE(CLASSES)), mr_dense(mr, CLASSES));
    mr_model_compile(linear, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY, .from_logits = true);
    mr_train(mr_estimator_new(linear), .dataset = lights(test, counting, NULL));
    assert_null(strstr(text_string(&test->log), "warning"));
    pixel_model(test, mr_rescaling(mr, 1 / 255.0));
    mr_model_compile(linear, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_train(mr_estimator_new(linear), .dataset = lights(test, counting, NULL));
    assert_contains(text_string(&test->log), "scaled twice", "is linear", "from_logits");
}

static mr_model *reader_of(mr_context *mr, int64_t length, int classes)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(length)), mr_embedding(mr, 5, 4),
                                    mr_global_average_pooling1d(mr), mr_dense(mr, classes, "softmax"));
    mr_model_compile(model, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    return model;
}

static mr_dataset *sentences(mr_context *mr, const char *const *texts, const char *preprocessing)
{
    mr_dataset *data =
        mr_dataset_strings(mr, texts, 2, .labels = counting, .class_names = MR_NAMES("neg", "pos"));
    return mr_dataset_batch(mr_dataset_prepare(data, preprocessing, .length = 2), 2);
}

static void a_warm_start_brings_the_vocabulary_and_with_the_head_the_classes(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *old = scratch_path(test, "old");
    mr_train(mr_estimator_new(reader_of(mr, 2, 2), old),
             .dataset = sentences(mr, MR_NAMES("good good", "bad"), NULL));

    mr_model *same = reader_of(mr, 2, 2);
    mr_train(mr_estimator_new(same, .warm_start_from = old),
             .dataset = sentences(mr, MR_NAMES("good", "bad bad"), NULL));
    assert_error(mr, "another vocabulary");
    assert_string_equal(mr_model_class_names(same)[1], "pos");

    mr_model *longer = reader_of(mr, 3, 4);
    mr_estimator_compile(mr_estimator_new(longer, .warm_start_from = old), MR_PREDICT);
    assert_contains(mr_model_preprocessing(longer), "\"length\":3", "[\"good\",\"bad\"]");
    assert_null(mr_model_class_names(longer));
}

/* The prediction of a model whose outputs are `values`. */
static mr_prediction predicted(mr_context *mr, const char *loss, bool from_logits, const float *values,
                               int64_t count)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(count)), mr_identity(mr));
    mr_model_set_loss(model, loss, .from_logits = from_logits);
    mr_model_set_class_names(model, MR_NAMES("no", "yes"));
    mr_dataset *data = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(1, count), .data = values});
    const mr_prediction *first =
        mr_predictions_next(mr_predict(mr_estimator_new(model), .dataset = mr_dataset_batch(data, 1)));
    assert_ok(mr);
    return *first;
}

static void predictions_know_logits_and_margins_from_probabilities(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const struct {
        const char *loss;
        bool from_logits;
        float values[2];
        int64_t count, class_index;
        float score;
    } cases[] = {
        {MR_BINARY_CROSSENTROPY, false, {0.25F}, 1, 0, 0.75F},
        {MR_BINARY_CROSSENTROPY, true, {0.25F}, 1, 1, 0.5621765F},
        {MR_BINARY_CROSSENTROPY, true, {-3}, 1, 0, 0.9525741F},
        {MR_BINARY_CROSSENTROPY, true, {-1, 2}, 2, 1, 0.8807971F},
        {MR_SPARSE_CATEGORICAL_CROSSENTROPY, true, {-1, 2}, 2, 1, 0.9525741F},
        {MR_HINGE, false, {0.25F}, 1, 1, 0.25F},
        {"", false, {0.25F}, 1, -1, 0},
        {MR_CATEGORICAL_CROSSENTROPY, false, {NAN, 0.5F}, 2, -1, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_prediction got =
            predicted(mr, cases[i].loss, cases[i].from_logits, cases[i].values, cases[i].count);
        assert_int_equal(got.class_index, cases[i].class_index);
        assert_close(&got.score, &cases[i].score, 1, 1e-6);
    }
}

static void scale_down(mr_element *element, void *user_data)
{
    (void)user_data;
    float *x = (float *)mr_element_find(element, "x")->data;
    for (int i = 0; i < 3; i++)
        x[i] /= 255;
}

static bool keep_all(mr_element *element, void *user_data)
{
    (void)element;
    (void)user_data;
    return true;
}

static void a_map_may_stand_in_for_the_scaling_which_is_still_remembered(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = pixel_model(test, mr_identity(mr));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_dataset *unscaled = mr_dataset_cast(mr_dataset_decode_image(pixels(test)), MR_FLOAT32);
    assert_null(
        mr_evaluate(estimator, .dataset = mr_dataset_batch(mr_dataset_filter(unscaled, keep_all), 2)));
    assert_error(mr, "another scaling");
    assert_non_null(
        mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_map(unscaled, scale_down), 2)));
    assert_contains(text_string(&test->log), "its maps must");
    assert_contains(mr_model_preprocessing(model), "rescale");
}

static void a_model_that_was_trained_on_bytes_refuses_them_scaled(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = two_columns(mr);
    mr_dataset *bytes = mr_dataset_batch(
        mr_dataset_arrays(mr, .x = {.dtype = MR_UINT8, .shape = MR_SHAPE(2, 2), .data = "abcd"},
                          .y = {.dtype = MR_INT64, .shape = MR_SHAPE(2), .data = counting}),
        2);
    mr_train(mr_estimator_new(model), .dataset = bytes);
    mr_estimator *estimator = mr_estimator_new(saved_and_loaded(test, model));
    mr_dataset *scaled = mr_dataset_rescale(bytes, 1 / 255.0);
    assert_null(mr_evaluate(estimator, .dataset = scaled));
    assert_error(mr, "this data is scaled");
    assert_non_null(mr_train(estimator, .dataset = scaled, .new_preprocessing = true));
    assert_non_null(mr_evaluate(estimator, .dataset = scaled));
}

static void datasets_that_are_prepared_differently_are_not_joined(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *table = mr_dataset_table(mr, scratch_text(test, "t.csv", "a,b,label\n1,2,no\n"));
    const char *swapped = scratch_text(test, "swapped.csv", "b,a,label\n4,3,yes\n");
    assert_null(mr_dataset_concatenate(table, mr_dataset_table(mr, swapped)));
    assert_error(mr, "column \"a\"", ".features");
    assert_yields(
        test, mr_dataset_concatenate(table, mr_dataset_table(mr, swapped, .features = MR_NAMES("a", "b"))),
        "[1 2] [3 4]");

    mr_dataset *decoded = mr_dataset_decode_image(pixels(test)), *scaled = mr_dataset_rescale(decoded, 0.5);
    assert_null(mr_dataset_interleave(mr, MR_DATASETS(decoded, scaled)));
    assert_error(mr, "another scaling");
    assert_null(mr_dataset_concatenate(scaled, mr_dataset_rescale(decoded, 0.1)));
    assert_error(mr, "another scaling");
    assert_null(mr_dataset_concatenate(sentences(mr, MR_NAMES("good", "bad"), NULL),
                                       sentences(mr, MR_NAMES("fine", "bad"), NULL)));
    assert_error(mr, "another vocabulary");
}

static void training_keeps_the_digits_of_a_model_from_elsewhere_on_their_outputs(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(CLASSES)), mr_dense(mr, 10, "softmax"));
    mr_model_compile(model, mr_sgd(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    model = saved_and_loaded(test, model);
    mr_train(mr_estimator_new(model),
             .dataset = lights(test, (const int64_t[CLASSES]){1}, MR_NAMES("3", "7")));
    assert_string_equal(mr_model_class_names(model)[3], "3");
    assert_string_equal(mr_model_class_names(model)[7], "7");
}

static void columns_follow_the_first_layer_past_a_normalization_and_classes_a_whole_head(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *old = scratch_path(test, "old");
    mr_dataset *table =
        mr_dataset_table(mr, scratch_text(test, "t.csv", "age,income,label\n20,9,no\n60,7,yes\n"));
    mr_train(mr_estimator_new(two_columns(mr), old), .dataset = mr_dataset_batch(table, 2));
    mr_model *normalized =
        mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_batch_normalization(mr), mr_dense(mr, 1));
    mr_estimator_compile(mr_estimator_new(normalized, .warm_start_from = old), MR_PREDICT);
    assert_contains(mr_model_preprocessing(normalized), "income");
    mr_model *only_bias = mr_sequential(mr_input(mr, MR_SHAPE(3)), mr_dense(mr, 1));
    mr_estimator_compile(mr_estimator_new(only_bias, .warm_start_from = old), MR_PREDICT);
    assert_ok(mr);
    assert_null(mr_model_class_names(only_bias));
}

static void numbers_name_their_classes_in_a_table_that_is_joined_to_a_named_one(void **state)
{
    fixture *test = *state;
    mr_dataset *numbered = mr_dataset_table(test->mr, scratch_text(test, "jan.csv", "a,label\n5,1\n6,2\n"));
    mr_dataset *named =
        mr_dataset_table(test->mr, scratch_text(test, "feb.csv", "a,label\n5,1\n6,2\n7,other\n"));
    assert_labels(test, mr_dataset_concatenate(numbered, named), "0 1 0 1 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(numbers_are_matched_to_the_classes_that_they_name),
        TEST(a_model_that_was_trained_on_numbers_takes_numbered_names_for_them),
        TEST(a_model_from_elsewhere_must_be_told_the_order_of_numbered_classes),
        TEST(whole_floats_of_a_stream_name_classes_too),
        HUGE_TEST(very_many_classes_are_matched),
        TEST(a_quantity_is_never_trained_on_the_places_of_names),
        TEST(columns_and_scaling_survive_retraining_on_arrays),
        TEST(other_columns_are_refused_unless_they_are_chosen_as_stand_ins),
        TEST(another_scaling_is_refused_unless_it_is_meant),
        TEST(a_prepared_file_gets_only_the_steps_that_it_lacks),
        TEST(scaling_twice_and_cross_entropy_on_a_linear_output_are_pointed_out),
        TEST(a_warm_start_brings_the_vocabulary_and_with_the_head_the_classes),
        TEST(predictions_know_logits_and_margins_from_probabilities),
        TEST(a_map_may_stand_in_for_the_scaling_which_is_still_remembered),
        TEST(a_model_that_was_trained_on_bytes_refuses_them_scaled),
        TEST(datasets_that_are_prepared_differently_are_not_joined),
        TEST(training_keeps_the_digits_of_a_model_from_elsewhere_on_their_outputs),
        TEST(columns_follow_the_first_layer_past_a_normalization_and_classes_a_whole_head),
        TEST(numbers_name_their_classes_in_a_table_that_is_joined_to_a_named_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
