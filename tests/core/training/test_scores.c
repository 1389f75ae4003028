/* Losses and metrics give Keras's numbers, under Keras's names. */
#include "tests/core/training/answers.h"

#include <math.h>

static const char *string_at(const json_t *recorded, const char *key)
{
    return json_string_value(json_object_get(recorded, key));
}

/* The recorded arrays of a case, from one example up to another; 0 stands for the end. */
typedef struct batch_source {
    fixture *test;
    workbench *bench;
    const json_t *answers, *recorded;
    int64_t start, end;
} batch_source;

static mr_tensor *feed(batch_source source, const char *key)
{
    mr_array array = answers_array(source.test, source.answers, string_at(source.recorded, key));
    if (!array.data)
        return NULL;
    int64_t row = mr_shape_size(array.shape) / array.shape.dims[0];
    array.shape.dims[0] = (source.end ? source.end : array.shape.dims[0]) - source.start;
    return workbench_input(source.bench, array.shape, (const float *)array.data + source.start * row);
}

static scored_output feed_output(batch_source source, mr_tensor *x)
{
    const char *activation = string_at(source.recorded, "activation");
    scored_output output = {.labels = feed(source, "labels")};
    output.prediction.tensor = !activation                         ? x
                               : text_equal(activation, "sigmoid") ? mr_op_sigmoid(x)
                                                                   : mr_op_softmax(x, -1);
    output.prediction.mask = feed(source, "mask");
    output.weights = feed(source, "weights");
    return output;
}

static void losses_and_their_gradients_match_keras(void **state)
{
    fixture *test = *state;
    json_t *answers = answers_load(test);
    size_t index;
    json_t *recorded;
    json_array_foreach (json_object_get(answers, "losses"), index, recorded) {
        mr_model *model = model_with_setup(test->mr, json_pack("{s[O]}", "outputs", recorded));
        training_check(model, MR_EVALUATE);
        workbench bench;
        workbench_open(&bench, test);
        batch_source source = {test, &bench, answers, recorded, 0, 0};
        mr_tensor *x = feed(source, "predictions");
        scored_output output = feed_output(source, x);
        mr_tensor *loss = training_score(model, &output, &(tally_list){0});
        mr_tensor *gradient = NULL;
        graph_gradients(loss, &x, 1, &gradient);
        loss = workbench_output(&bench, loss);
        gradient = workbench_output(&bench, gradient);
        workbench_run(&bench);
        answers_compare(test, recorded, "value", workbench_values(&bench, loss), 5e-6);
        answers_compare(test, recorded, "gradient", workbench_values(&bench, gradient), 5e-6);
        workbench_close(&bench);
    }
    json_decref(answers);
}

/* Runs the graph, and adds the tallies' sums up to finish them as one. */
static float finish_together(fixture *test, workbench *bench, const tally *tallies, size_t count)
{
    mr_tensor *total = tallies[0].sums;
    for (size_t i = 1; i < count; i++)
        total = mr_op_add(total, tallies[i].sums);
    total = workbench_output(bench, total);
    workbench_run(bench);
    size_t size = (size_t)tensor_size(total);
    double *sums = arena_allocate(&test->memory, size, sizeof *sums);
    dtype_convert(sums, MR_FLOAT64, workbench_values(bench, total), MR_FLOAT32, size);
    return (float)tallies[0].finish(sums, size);
}

static mr_tensor *mean_prediction(mr_tensor *labels, mr_tensor *predictions, void *user_data)
{
    (void)labels;
    return mr_op_affine(mr_op_mean(predictions, -1), user_data ? *(const double *)user_data : 1, 0);
}

static void metrics_over_two_batches_match_keras(void **state)
{
    fixture *test = *state;
    mr_register_loss(test->mr, "fits_any_labels", mean_prediction, NULL);
    json_t *answers = answers_load(test);
    size_t index;
    json_t *recorded;
    json_array_foreach (json_object_get(answers, "metrics"), index, recorded) {
        mr_model *model =
            model_with_setup(test->mr, json_pack("{s[{ss s[O]}]}", "outputs", "loss", "fits_any_labels",
                                                 "weighted_metrics", json_object_get(recorded, "metric")));
        assert_true(training_check(model, MR_EVALUATE));
        assert_string_equal(text_string(&test->log), "");
        workbench bench;
        workbench_open(&bench, test);
        tally_list tallies = {0};
        for (int64_t start = 0; start <= 2; start += 2) {
            batch_source source = {test, &bench, answers, recorded, start, start ? 0 : 2};
            scored_output output = feed_output(source, feed(source, "predictions"));
            training_score(model, &output, &tallies);
        }
        assert_ok(test->mr);
        answers_compare(test, recorded, "value", &(float){finish_together(test, &bench, tallies.items, 2)},
                        5e-6);
        workbench_close(&bench);
    }
    json_decref(answers);
}

/* Two examples of three classes. */
static scored_output classified(workbench *bench, mr_shape label_shape, const float *labels)
{
    mr_tensor *logits = workbench_input(bench, MR_SHAPE(2, 3), (const float[]){0, 200, 0, 3, 1, 2});
    return (scored_output){{.tensor = mr_op_softmax(logits, -1)},
                           .labels = workbench_input(bench, label_shape, labels)};
}

static float value_of(workbench *bench, mr_tensor *x)
{
    x = workbench_output(bench, x);
    workbench_run(bench);
    return *workbench_values(bench, x);
}

static void a_saturated_softmax_keeps_its_whole_loss(void **state)
{
    fixture *test = *state;
    mr_model *model = small_model(test->mr, 1);
    mr_model_compile(model, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    workbench bench;
    workbench_open(&bench, test);
    scored_output output = classified(&bench, MR_SHAPE(2, 1), (const float[]){0, 0});
    mr_tensor *loss = training_score(model, &output, &(tally_list){0});
    assert_ptr_equal(bench.graph.index_checks.items[0].values, output.labels);
    assert_int_equal(bench.graph.index_checks.items[0].limit, 3);
    assert_float_equal(value_of(&bench, loss), (200 + log(1 + exp(-1) + exp(-2))) / 2, 1e-4);
    workbench_close(&bench);
}

static void accuracy_takes_its_meaning_from_the_shapes(void **state)
{
    fixture *test = *state;
    mr_model *model = small_model(test->mr, 1);
    mr_model_compile(model, .loss = "crossentropy", .metrics = MR_NAMES("acc"));
    workbench bench;
    workbench_open(&bench, test);
    scored_output outputs[] = {
        classified(&bench, MR_SHAPE(2), (const float[]){1, 0}),
        classified(&bench, MR_SHAPE(2, 1), (const float[]){1, 2}),
        classified(&bench, MR_SHAPE(2, 3), (const float[]){0, 1, 0, 1, 0, 0}),
        {{.tensor = workbench_input(&bench, MR_SHAPE(2, 1), (const float[]){0.5F, 0.6F})},
         .labels = workbench_input(&bench, MR_SHAPE(2), (const float[]){0, 1})},
    };
    tally_list tallies = {0};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_non_null(training_score(model, &outputs[i], &tallies));
    assert_string_equal(tallies.items[0].name, "acc");
    assert_float_equal(finish_together(test, &bench, tallies.items, tallies.count), 7.0 / 8, 0);
    workbench_close(&bench);
}

static void outputs_are_weighed_and_named_as_in_keras(void **state)
{
    fixture *test = *state;
    double scale = 3;
    mr_register_loss(test->mr, "mine", mean_prediction, &scale);
    mr_model *model = small_model(test->mr, 2);
    mr_model_compile(model, .loss = "mse", .metrics = MR_NAMES("mae"));
    mr_model_set_loss(model, "mine", "b", .weight = MR_SET(10));
    mr_model_add_metric(model, "mae", "b", .weighted = true);
    mr_model_add_metric(model, "precision", "a", "strict", .threshold = MR_SET(0.9));
    workbench bench;
    workbench_open(&bench, test);
    scored_output output = {{.tensor = workbench_input(&bench, MR_SHAPE(2, 1), (const float[]){1, 3})},
                            .labels = workbench_input(&bench, MR_SHAPE(2), NULL)};
    tally_list tallies = {0};
    mr_tensor *loss = training_score(model, (scored_output[]){output, output}, &tallies);
    const char *const names[] = {"a_loss", "b_loss", "a_mae", "a_strict", "b_mae", "b_weighted_mae"};
    assert_int_equal(tallies.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(tallies.items[i].name, names[i]);
    loss = workbench_output(&bench, loss);
    assert_float_equal(finish_together(test, &bench, &tallies.items[1], 1), 3 * 2, 0);
    assert_float_equal(*workbench_values(&bench, loss), 5 + 10 * 3 * 2, 0);
    workbench_close(&bench);
}

static void a_batch_that_is_all_padding_has_no_loss(void **state)
{
    fixture *test = *state;
    mr_model *model = small_model(test->mr, 1);
    mr_model_compile(model, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    workbench bench;
    workbench_open(&bench, test);
    scored_output output = classified(&bench, MR_SHAPE(2), NULL);
    output.prediction.mask = workbench_input(&bench, MR_SHAPE(2), NULL);
    assert_true(value_of(&bench, training_score(model, &output, &(tally_list){0})) == 0);
    workbench_close(&bench);
}

static mr_tensor *give_nothing(mr_tensor *labels, mr_tensor *predictions, void *user_data)
{
    (void)labels;
    (void)predictions;
    return user_data;
}

static void what_does_not_fit_is_named(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = small_model(mr, 1);
    workbench bench;
    workbench_open(&bench, test);
    scored_output indices = classified(&bench, MR_SHAPE(2), NULL);
    scored_output one_hot = classified(&bench, MR_SHAPE(2, 3), NULL);
    tally_list tallies = {0};

    mr_model_compile(model, .loss = MR_CATEGORICAL_CROSSENTROPY);
    assert_null(training_score(model, &indices, &tallies));
    assert_error(mr, "output \"a\"", "categorical_crossentropy", "shape 2 ", "2x3", "use a sparse");
    mr_model_compile(model, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY, .metrics = MR_NAMES("auc"));
    assert_null(training_score(model, &one_hot, &tallies));
    assert_error(mr, "2x3", "not sparse");
    assert_null(training_score(model, &indices, &tallies));
    assert_error(mr, "auc", "2x3");
    indices.weights = one_hot.labels;
    assert_null(training_score(model, &indices, &tallies));
    assert_error(mr, "weights of shape 2x3");

    mr_register_loss(mr, "broken", give_nothing, NULL);
    mr_model_compile(model, .loss = "broken");
    assert_null(training_score(model, &one_hot, &tallies));
    assert_error(mr, "broken", "no tensor");
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(losses_and_their_gradients_match_keras),
        TEST(metrics_over_two_batches_match_keras),
        TEST(a_saturated_softmax_keeps_its_whole_loss),
        TEST(accuracy_takes_its_meaning_from_the_shapes),
        TEST(outputs_are_weighed_and_named_as_in_keras),
        TEST(a_batch_that_is_all_padding_has_no_loss),
        TEST(what_does_not_fit_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
