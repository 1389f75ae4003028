/* The built-in networks that are sized from the data. */
#include "tests/cli/command.h"

#include <math.h>

enum {
    ROWS = 96,
    FEATURES = 2,
};

/* The first feature is the first label. The second is noise. */
static mr_dataset *rows_of(fixture *test, int64_t count, int64_t width, const double *labels)
{
    float *x = random_floats(test, (size_t)count * FEATURES, 1);
    for (int64_t i = 0; i < count; i++)
        x[i * FEATURES] = (float)labels[i * width];
    return mr_dataset_arrays(
        test->mr, {NULL, MR_FLOAT32, MR_SHAPE(count, FEATURES), x},
        {NULL, MR_FLOAT64, width > 1 ? MR_SHAPE(count, width) : MR_SHAPE(count), labels});
}

/* Labels that take some values in turn. */
static mr_dataset *cycling(fixture *test, int64_t width, mr_numbers values)
{
    double *labels = arena_allocate(&test->memory, (size_t)(ROWS * width), sizeof *labels);
    for (size_t i = 0; i < (size_t)(ROWS * width); i++)
        labels[i] = values.values[i % values.count];
    return rows_of(test, ROWS, width, labels);
}

static mr_estimator *trained(mr_model *model, mr_dataset *examples, int64_t epochs)
{
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(examples), 8), .epochs = epochs);
    return estimator;
}

static double score(mr_estimator *estimator, mr_dataset *examples, const char *name)
{
    return mr_score(mr_evaluate(estimator, .dataset = mr_dataset_batch(examples, ROWS)), name);
}

static int64_t output_count(mr_model *model)
{
    mr_shape shape = mr_symbol_describe(mr_model_output(model, 0)).shape;
    return shape.rank ? shape.dims[shape.rank - 1] : 0;
}

static void predictions_name_the_whole_numbers_that_are_classes(void **state)
{
    fixture *test = *state;
    const mr_numbers cases[] = {MR_NUMBERS(1, 0), MR_NUMBERS(1, -1), MR_NUMBERS(2, 4), MR_NUMBERS(8, 3, 12)};
    for (const mr_numbers *labels = cases; labels < cases + COUNT_OF(cases); labels++) {
        mr_dataset *examples = cycling(test, 1, *labels);
        mr_estimator *estimator = trained(mr_application_for(examples, "mlp"), examples, 8);
        mr_predictions *rows = mr_predict(estimator, .dataset = mr_dataset_batch(examples, ROWS));
        for (size_t i = 0; i < labels->count; i++)
            assert_string_equal(mr_predictions_next(rows)->class_name,
                                arena_format(&test->memory, "%g", labels->values[i]));
        assert_true(score(estimator, examples, labels->count == 2 ? "auc" : "accuracy") > 0.999);
    }
}

static void the_labels_and_the_loss_choose_the_outputs(void **state)
{
    fixture *test = *state;
    const struct {
        int64_t width;
        mr_numbers values;
        const char *given, *loss;
        int64_t outputs;
    } cases[] = {
        {1, MR_NUMBERS(3, 5, 8), NULL, MR_SPARSE_CATEGORICAL_CROSSENTROPY, 3},
        {1, MR_NUMBERS(3, 5, 8), "mse", MR_MEAN_SQUARED_ERROR, 1},
        {1, MR_NUMBERS(3, 5, 8), "poisson", MR_POISSON, 1},
        {1, MR_NUMBERS(3, 5.5), NULL, MR_MEAN_SQUARED_ERROR, 1},
        {1, MR_NUMBERS(0, 1), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_SPARSE_CATEGORICAL_CROSSENTROPY, 2},
        {1, MR_NUMBERS(2, 4), "hinge", MR_HINGE, 1},
        {2, MR_NUMBERS(0, 1, 1, 0), NULL, MR_CATEGORICAL_CROSSENTROPY, 2},
        {2, MR_NUMBERS(0, 1, 1, 1), NULL, MR_BINARY_CROSSENTROPY, 2},
        {2, MR_NUMBERS(0.1, 0.2, 0.3, 0.5), NULL, MR_MEAN_SQUARED_ERROR, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_dataset *examples = cycling(test, cases[i].width, cases[i].values);
        mr_model *model = mr_application_for(examples, "mlp", cases[i].given);
        assert_string_equal(mr_model_loss(model, 0), cases[i].loss);
        assert_int_equal(output_count(model), cases[i].outputs);
        assert_true(isfinite(score(mr_estimator_new(model), examples, "loss")));
    }
}

static void prices_are_a_quantity_unless_the_loss_is_for_classes(void **state)
{
    fixture *test = *state;
    double prices[600];
    for (size_t i = 0; i < COUNT_OF(prices); i++)
        prices[i] = (double)(500 + i % 150);
    mr_dataset *examples = rows_of(test, COUNT_OF(prices), 1, prices);
    assert_int_equal(output_count(mr_application_for(examples, "mlp")), 1);
    assert_contains(text_string(&test->log), "150 different whole numbers from 500 to 649", "a quantity");
    assert_int_equal(output_count(mr_application_for(examples, "mlp", "crossentropy")), 150);
}

static void floats_too_large_to_have_fractions_are_no_classes(void **state)
{
    fixture *test = *state;
    const char rows[] = "a,label\n1,1700000030.5\n2,1700000500.5\n3,1700000031.5\n4,1700000501.5\n";
    mr_dataset *table = mr_dataset_table(test->mr, scratch_file(test, "times.csv", rows, sizeof rows - 1));
    assert_string_equal(mr_model_loss(mr_application_for(table, "mlp"), 0), MR_MEAN_SQUARED_ERROR);
}

static void a_class_that_only_validation_has_gets_an_output(void **state)
{
    fixture *test = *state;
    mr_dataset *source = rows_of(test, 5, 1, (double[]){1, 2, 1, 2, 7});
    mr_model *model = mr_application_for(mr_dataset_take(source, 4), "mlp", .source = source);
    assert_string_equal(mr_model_class_names(model)[2], "7");
    assert_true(isfinite(score(trained(model, mr_dataset_take(source, 4), 1), source, "loss")));
}

static void an_untrained_model_predicts_the_mean_of_the_training_examples(void **state)
{
    fixture *test = *state;
    mr_dataset *source = rows_of(test, 4, 1, (double[]){1.5, 2.5, 5, 1000});
    mr_dataset *training = mr_dataset_batch(mr_dataset_take(source, 3), 2);
    mr_estimator *estimator = mr_estimator_new(mr_application_for(training, "mlp", .source = source));
    const mr_prediction *first = mr_predictions_next(mr_predict(estimator, .dataset = training));
    assert_close(first->outputs->data, (float[]){3}, 1, 1e-6);
}

/* Two targets that rise and fall together, each in a unit of its own. */
static mr_dataset *in_units(fixture *test, const double units[2])
{
    const float *x = random_floats(test, ROWS, 2);
    double *y = arena_allocate(&test->memory, (size_t)ROWS * 2, sizeof *y);
    for (int i = 0; i < ROWS * 2; i++)
        y[i] = (3 + (i % 2 ? -x[i / 2] : x[i / 2])) * units[i % 2];
    return mr_dataset_arrays(test->mr, {NULL, MR_FLOAT32, MR_SHAPE(ROWS, 1), x},
                             {NULL, MR_FLOAT64, MR_SHAPE(ROWS, 2), y});
}

static void targets_are_learned_alike_in_any_units(void **state)
{
    fixture *test = *state;
    const float *powers = random_floats(test, 2, 3);
    const double cases[][2] = {
        {1, 1}, {1e-6, 1e9}, {1e-12, 1e-9}, {pow(1e8, powers[0]), pow(1e8, powers[1])}};
    double plain_loss = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_dataset *examples = in_units(test, cases[i]);
        mr_model *model = mr_application_for(examples, "mlp");
        mr_estimator *estimator = trained(model, examples, 4);
        assert_true(score(estimator, examples, "mae") < 0.1 * (cases[i][0] + cases[i][1]) / 2);
        assert_int_equal(mr_model_save(model, scratch_path(test, "model.keras")), MR_OK);
        mr_model *loaded = mr_model_load(test->mr, scratch_path(test, "model.keras"));
        double loss = score(mr_estimator_new(loaded), examples, "loss");
        plain_loss = i ? plain_loss : loss;
        assert_true(fabs(loss / plain_loss - 1) < 0.01);
    }
}

static void mixed_precision_does_not_round_large_targets(void **state)
{
    fixture *test = *state;
    mr_dataset *examples = cycling(test, 1, MR_NUMBERS(1000100.5, 1000102.5));
    for (const char *const *policy = MR_NAMES("mixed_bfloat16", "mixed_float16"); *policy; policy++) {
        mr_model *model = mr_application_for(examples, "mlp");
        mr_model_set_precision(model, *policy);
        assert_true(fabs(score(mr_estimator_new(model), examples, "mae") - 1) < 1e-6);
    }
}

static void a_warm_start_predicts_in_the_units_of_the_new_targets(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "model.keras");
    mr_dataset *before = in_units(test, (double[]){1, 1}), *now = in_units(test, (double[]){1000, 1000});
    mr_model *first = mr_application_for(before, "mlp");
    double error = score(trained(first, before, 1), before, "mae");
    mr_model_save(first, path);
    mr_estimator *warm = mr_estimator_new(mr_application_for(now, "mlp"), .warm_start_from = path);
    assert_true(fabs(score(warm, now, "mae") / (1000 * error) - 1) < 1e-3);
}

static void numbers_beside_a_tables_columns_are_standardized_too(void **state)
{
    fixture *test = *state;
    const mr_array arrays[] = {{"columns/age", MR_FLOAT32, MR_SHAPE(2), (float[]){20.5F, 41}},
                               {"inputs/income", MR_FLOAT32, MR_SHAPE(2, 1), (float[]){1e4F, 5e4F}},
                               {"y", MR_INT32, MR_SHAPE(2), (int32_t[]){0, 1}}};
    mr_dataset *rows = mr_dataset_arrays(test->mr, .arrays = arrays, COUNT_OF(arrays));
    mr_model *model = mr_application_for(mr_dataset_encode_columns(rows), "mlp");
    assert_ok(test->mr);
    assert_close(mr_model_find_weight(model, "normalization/mean").data, (float[]){3e4F}, 1, 1e-6);
}

static void gru_reads_word_order_at_any_length(void **state)
{
    fixture *test = *state;
    int32_t ids[ROWS][3], labels[ROWS];
    for (int i = 0; i < ROWS; i++) {
        labels[i] = i % 2;
        ids[i][0] = 2 + i % 2;
        ids[i][1] = 3 - i % 2;
        ids[i][2] = 4 + i % 3;
    }
    mr_dataset *examples = mr_dataset_arrays(test->mr, {NULL, MR_INT32, MR_SHAPE(ROWS, 3), ids},
                                             {NULL, MR_INT32, MR_SHAPE(ROWS), labels});
    mr_estimator *estimator = trained(mr_application_for(examples, "gru"), examples, 4);
    assert_true(score(estimator, examples, "accuracy") > 0.999);
    mr_dataset *padded = mr_dataset_pad_sequences(examples, 7, .pad_end = true);
    assert_true(fabs(score(estimator, padded, "loss") - score(estimator, examples, "loss")) < 1e-5);
}

static void unet_learns_from_bytes_in_images_of_odd_sizes(void **state)
{
    enum {
        IMAGES = 2,
        HEIGHT = 17,
        WIDTH = 19
    };
    fixture *test = *state;
    uint8_t pixels[IMAGES * HEIGHT * WIDTH], classes[IMAGES * HEIGHT * WIDTH];
    for (size_t i = 0; i < COUNT_OF(pixels); i++) {
        classes[i] = (uint8_t)(i / WIDTH / 5 % 3);
        pixels[i] = (uint8_t)(40 + 90 * classes[i]);
    }
    mr_dataset *examples =
        mr_dataset_arrays(test->mr, {NULL, MR_UINT8, MR_SHAPE(IMAGES, HEIGHT, WIDTH, 1), pixels},
                          {NULL, MR_UINT8, MR_SHAPE(IMAGES, HEIGHT, WIDTH), classes});
    mr_model *model = mr_application_for(examples, "unet");
    assert_int_equal(output_count(model), 3);
    assert_true(score(trained(model, examples, 40), examples, "mean_iou") > 0.9);

    assert_null(mr_application_for(examples, "mlp"));
    assert_error(test->mr, "use unet");
}

static void a_wrong_pairing_says_what_to_use(void **state)
{
    fixture *test = *state;
    mr_dataset *photos =
        mr_dataset_prepare(mr_dataset_open(test->mr, scratch_photos(test, "photos", MR_NAMES("a", "b"))));
    mr_dataset *table = cycling(test, 1, MR_NUMBERS(0, 1, 2));
    const struct {
        mr_dataset *examples;
        const char *name, *loss, *advice;
    } cases[] = {
        {photos, "gru", NULL, "use convnet"},
        {photos, "unet", NULL, "--masks"},
        {photos, "mlp", "mse", "no quantity"},
        {table, "gru", NULL, "--window"},
        {table, "convnet", NULL, "use mlp"},
        {table, "mlp", "bce", "there are 3"},
        {table, "forest", NULL, "mlp, gru, unet"},
        {cycling(test, 1, MR_NUMBERS(7)), "mlp", NULL, "one class"},
        {cycling(test, 1, MR_NUMBERS(0.5, 1)), "mlp", "bce", "a quantity"},
        {cycling(test, 1, MR_NUMBERS(-1, 1)), "mlp", "poisson", "below 0"},
        {mr_dataset_rename(table, "y", NULL), "mlp", NULL, "no labels"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(mr_application_for(cases[i].examples, cases[i].name, cases[i].loss));
        assert_error(test->mr, cases[i].advice);
    }
    assert_null(mr_application(test->mr, "mlp"));
    assert_error(test->mr, "sized from the data");
}

static const char *write_table(fixture *test, const char *name, int rows)
{
    text table = {.memory = &test->memory};
    text_append(&table, "size,price\n");
    for (int i = 0; i < rows; i++)
        text_append(&table, "%d.5,%d.25\n", i * 7 % 31, 1000 + i * 7 % 31 * 10 + i);
    return scratch_file(test, name, table.bytes, table.length);
}

static command_result train_in(fixture *test, const char *run, const char *table, const char *epochs)
{
    return run_millrace(test, "train", "mlp", "--data", table, "--label", "price", "--validation-split",
                        "0.2", "--epochs", epochs, "--model-dir", scratch_path(test, run));
}

static void a_run_resumes_with_more_epochs_and_more_rows(void **state)
{
    fixture *test = *state;
    const char *table = write_table(test, "table.csv", 60);
    assert_int_equal(train_in(test, "whole", table, "4").status, 0);
    assert_int_equal(train_in(test, "parts", table, "2").status, 0);
    assert_contains(train_in(test, "parts", table, "4").errors, "resuming");
    mr_model *whole = mr_model_load(test->mr, scratch_path(test, "whole"));
    mr_model *parts = mr_model_load(test->mr, scratch_path(test, "parts"));
    for (size_t i = 0; mr_model_weight(whole, i).data; i++)
        assert_memory_equal(mr_model_weight(whole, i).data, mr_model_weight(parts, i).data,
                            (size_t)mr_shape_size(mr_model_weight(whole, i).shape) * sizeof(float));

    command_result grown = train_in(test, "parts", write_table(test, "table.csv", 200), "1");
    assert_int_equal(grown.status, 0);
    assert_contains(grown.errors, "the weights and the optimizer carry on");
    assert_memory_equal(
        mr_model_find_weight(mr_model_load(test->mr, scratch_path(test, "parts")), "prediction/mean").data,
        mr_model_find_weight(whole, "prediction/mean").data, sizeof(float));
}

/* Two straight lines, in units far apart. */
static void rows_can_be_written_as_a_model_encodes_them(void **state)
{
    fixture *test = *state;
    const char trained[] = "a,label\n1,x\n3,y\n", later[] = "a\n6\n";
    const char *model = scratch_path(test, "model.keras"), *rows = scratch_path(test, "rows.h5");
    run_millrace(test, "train", "mlp", "--data", scratch_file(test, "a.csv", trained, sizeof trained - 1),
                 "--save", model);
    run_millrace(test, "data", scratch_file(test, "b.csv", later, sizeof later - 1), "--like", model,
                 "--output", rows);
    const mr_array *x = mr_element_find(mr_dataset_peek(mr_dataset_open(test->mr, rows)), "x");
    assert_close(x->data, (const float[]){4}, 1, 0);
    assert_int_equal(run_millrace(test, "predict", model, "--data", rows).status, 0);
}

static const char *write_trend(fixture *test, const char *name, int first, int end)
{
    text table = {.memory = &test->memory};
    text_append(&table, "sales;share\n");
    for (int day = first; day < end; day++)
        text_append(&table, "%d;%de-6\n", 1000 * day, 500 - day);
    return scratch_file(test, name, table.bytes, table.length);
}

static void a_forecast_follows_trends_beyond_those_of_training(void **state)
{
    fixture *test = *state;
    const char *saved = scratch_path(test, "model.keras");
    assert_int_equal(run_millrace(test, "train", "gru", "--data", write_trend(test, "past.csv", 0, 100),
                                  "--label", "sales,share", "--window", "3", "--horizon", "2", "--epochs",
                                  "30", "--save", saved)
                         .status,
                     0);
    mr_model *model = mr_model_load(test->mr, saved);
    const char *steps = mr_model_preprocessing(model);
    mr_dataset *future =
        mr_dataset_open(test->mr, write_trend(test, "future.csv", 150, 153), .preprocessing = steps);
    const mr_prediction *next = mr_predictions_next(mr_predict(
        mr_estimator_new(model), .dataset = mr_dataset_batch(mr_dataset_prepare(future, steps), 1)));
    assert_ok(test->mr);
    const float *values = next->outputs->data;
    for (int ahead = 0; ahead < 2; ahead++, values += 2) {
        assert_true(fabs(values[0] / 1e3 - (153 + ahead)) < 0.75);
        assert_true(fabs(500 - values[1] * 1e6 - (153 + ahead)) < 0.75);
    }
}

/* Both of its ends must be in the same units: the old preprocessing's, or the new one's. */
static void a_forecast_starts_warm_on_a_series_that_has_moved_on(void **state)
{
    fixture *test = *state;
    const char *first = scratch_path(test, "first.keras"), *second = scratch_path(test, "second.keras");
    const char *past = write_trend(test, "past.csv", 0, 20),
               *later = write_trend(test, "later.csv", 200, 220);
    run_millrace(test, "train", "gru", "--data", past, "--label", "sales", "--window", "2", "--save", first);
    const struct {
        const char *flag;
        float mean;
    } cases[] = {{"--json", 10500}, {"--new-preprocessing", 210500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_millrace(test, "train", "gru", "--data", later, "--label", "sales", "--window", "2",
                     "--warm-start", first, "--save", second, cases[i].flag);
        mr_model *model = mr_model_load(test->mr, second);
        assert_close(mr_model_find_weight(model, "prediction/mean").data, &cases[i].mean, 1, 1e-6);
    }
}

/* The label needs all three columns. */
static void numbers_categories_and_text_are_read_together(void **state)
{
    fixture *test = *state;
    text table = {.memory = &test->memory};
    text_append(&table, "size,shop,review,label\n");
    for (int i = 0; i < 128; i++)
        text_append(&table, "%d.5,%s,a %s film,%d\n", i & 1, i & 2 ? "north" : "south",
                    i & 4 ? "fine" : "poor", i % 8 == 7);
    const char *path = scratch_file(test, "table.csv", table.bytes, table.length);
    for (const char *const *network = MR_NAMES("mlp", "gru"); *network; network++)
        assert_contains(run_millrace(test, "train", *network, "--data", path, "--features", "size,shop",
                                     "--embed", "shop", "--text", "review", "--class-weights", "1,7",
                                     "--batch-size", "8", "--epochs", "8", "--validation-data", path)
                            .output,
                        "val_accuracy 1,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(predictions_name_the_whole_numbers_that_are_classes),
        TEST(the_labels_and_the_loss_choose_the_outputs),
        TEST(prices_are_a_quantity_unless_the_loss_is_for_classes),
        TEST(floats_too_large_to_have_fractions_are_no_classes),
        TEST(a_class_that_only_validation_has_gets_an_output),
        TEST(an_untrained_model_predicts_the_mean_of_the_training_examples),
        TEST(targets_are_learned_alike_in_any_units),
        TEST(mixed_precision_does_not_round_large_targets),
        TEST(a_warm_start_predicts_in_the_units_of_the_new_targets),
        TEST(numbers_beside_a_tables_columns_are_standardized_too),
        TEST(gru_reads_word_order_at_any_length),
        TEST(unet_learns_from_bytes_in_images_of_odd_sizes),
        TEST(a_wrong_pairing_says_what_to_use),
        TEST(a_run_resumes_with_more_epochs_and_more_rows),
        TEST(rows_can_be_written_as_a_model_encodes_them),
        TEST(a_forecast_follows_trends_beyond_those_of_training),
        TEST(a_forecast_starts_warm_on_a_series_that_has_moved_on),
        TEST(numbers_categories_and_text_are_read_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
