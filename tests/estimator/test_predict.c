/* Prediction on arrays and as a stream, with models of every kind. */
#include "tests/estimator/jobs.h"

#include "estimator/estimator.h"

#include <string.h>
#include <sys/mman.h>

static mr_model *difference_model(mr_context *mr)
{
    mr_symbol *left = mr_input(mr, MR_SHAPE(2), "left");
    mr_symbol *right = mr_input(mr, MR_SHAPE(2), "right");
    return mr_functional(MR_SYMBOLS(left, right),
                         MR_SYMBOLS(mr_call(mr_subtract(mr, .name = "gap"), left, right),
                                    mr_call(mr_add(mr, .name = "total"), left, right)));
}

static void arrays_reach_a_model_without_weights_by_name_or_in_order(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(difference_model(mr));
    mr_array inputs[] = {{NULL, MR_FLOAT32, MR_SHAPE(1, 2), (const float[]){5, 7}},
                         {NULL, MR_UINT8, MR_SHAPE(1, 2), (const uint8_t[]){1, 2}}};
    const mr_array *outputs = mr_predict_arrays(estimator, inputs, 2);
    assert_ok(mr);
    assert_string_equal(outputs[1].name, "total");
    assert_null(outputs[2].name);
    assert_close(outputs[0].data, ((float[]){4, 5}), 2, 0);
    assert_close(outputs[1].data, ((float[]){6, 9}), 2, 0);

    inputs[0].name = "right";
    inputs[1].name = "inputs/left";
    assert_close(mr_predict_arrays(estimator, inputs, 2)->data, ((float[]){-4, -5}), 2, 0);
    assert_null(mr_predict_arrays(estimator, inputs, 1));
    assert_error(mr, "\"left\"", "right (1x2 float32)");
    inputs[1].shape.dims[0] = 0;
    assert_null(mr_predict_arrays(estimator, inputs, 2));
    assert_error(mr, "array 1 is 0x2", "at least one example");
}

static void predicting_after_compiling_never_compiles_even_for_new_weights(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.1);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_int_equal(mr_estimator_compile(estimator, MR_PREDICT, .batch_size = 2), MR_OK);
    for (int slope = 1; slope < 4; slope++) {
        mr_model_set_weight(model, (mr_array){"dense/kernel", MR_INT32, MR_SHAPE(1, 1), &slope});
        const mr_array *y =
            mr_predict_arrays(estimator, &(mr_array){.shape = MR_SHAPE(2, 1), .data = line_x}, 1);
        assert_close(y->data, ((float[]){0.5F * (float)slope, -(float)slope}), 2, 0);
    }
    assert_int_equal(estimator->steps.compilations, 1);
}

static void any_number_of_batch_shapes_can_follow_each_other(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = mr_estimator_new(line_model(test->mr, 0.1));
    const float *x = random_floats(test, 100, 1);
    for (int64_t turn = 0; turn < 300; turn++) {
        int64_t rows = 1 + turn * 37 % 100;
        assert_close(mr_predict_arrays(estimator, &(mr_array){.shape = MR_SHAPE(rows), .data = x}, 1)->data,
                     x, (size_t)rows, 0);
    }
}

/* The CPU reads float32 where it lies, here against the edges of read-only memory, and copies float64. */
static void an_input_is_neither_written_nor_read_beyond_its_ends(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const size_t page = 1 << 16; /* a multiple of every system's */
    const mr_shape shape = MR_SHAPE(3, 9, 7, 27);
    const size_t count = (size_t)mr_shape_size(shape);
    const float *values = random_floats(test, count, 1);
    double *wide = arena_allocate(&test->memory, count, sizeof *wide);
    for (size_t i = 0; i < count; i++)
        wide[i] = values[i];
    char *mapped = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    float *edges[] = {(float *)(mapped + page), (float *)(mapped + 2 * page) - count};
    assert_int_equal(mprotect(mapped + page, page, PROT_WRITE), 0);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        memcpy(edges[i], values, count * sizeof *values);
    assert_int_equal(mprotect(mapped + page, page, PROT_READ), 0);

    mr_layer *layers[] = {mr_dense(mr, 5),
                          mr_conv2d(mr, 5, {2}),
                          mr_conv2d(mr, 32, {3}, .padding = "same"),
                          mr_depthwise_conv2d(mr, .kernel_size = {3}, .padding = "same"),
                          mr_max_pooling2d(mr, .padding = "same"),
                          mr_batch_normalization(mr),
                          mr_layer_normalization(mr),
                          mr_global_average_pooling2d(mr),
                          mr_flatten(mr)};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        mr_estimator *estimator =
            mr_estimator_new(mr_sequential(mr_input(mr, MR_SHAPE(9, 7, 27)), layers[i]));
        const mr_array *copied = mr_predict_arrays(estimator, &(mr_array){NULL, MR_FLOAT64, shape, wide}, 1);
        assert_ok(mr);
        size_t size = (size_t)mr_shape_size(copied->shape);
        const float *expected = arena_copy(&test->memory, copied->data, size, sizeof *expected);
        for (size_t j = 0; j < COUNT_OF(edges); j++)
            assert_close(mr_predict_arrays(estimator, &(mr_array){.shape = shape, .data = edges[j]}, 1)->data,
                         expected, size, 0);
    }
    munmap(mapped, 3 * page);
}

static mr_predictions *classify_signs(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 2, .name = "scores"));
    mr_model_set_weight(model,
                        (mr_array){"scores/kernel", MR_FLOAT32, MR_SHAPE(1, 2), (const float[]){-1, 1}});
    mr_model_set_class_names(model, MR_NAMES("below, \"zero\"", "=SUM(A1)"));
    return mr_predict(mr_estimator_new(model),
                      .dataset = mr_dataset_repeat(line_data(mr, line_y, 4), MR_FOREVER));
}

static void a_stream_gives_each_example_once_with_its_class(void **state)
{
    mr_predictions *stream = classify_signs(((fixture *)*state)->mr);
    for (int i = 0; i < LINE_POINTS; i++) {
        const mr_prediction *next = mr_predictions_next(stream);
        assert_int_equal(next->class_index, line_x[i] > 0);
        assert_int_equal(next->class_name[0], line_x[i] > 0 ? '=' : 'b');
        assert_close(next->outputs[0].data, ((float[]){-line_x[i], line_x[i]}), 2, 0);
    }
    assert_null(mr_predictions_next(stream));
    assert_null(mr_predictions_next(stream));
}

static void predictions_are_written_as_a_table_in_which_text_stays_text(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "out.CSV");
    assert_int_equal(mr_predictions_write(classify_signs(test->mr), path), MR_OK);
    size_t size;
    char *table = file_read(&test->error, path, SIZE_MAX, &size);
    assert_contains(table, "example,class,score,\"below, \"\"zero\"\"\",'=SUM(A1)\n",
                    "row 0,'=SUM(A1),0.5,-0.5,0.5\n");
    memory_free(table);
}

static void predictions_are_written_as_hdf5(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "out.h5");
    assert_int_equal(mr_predictions_write(classify_signs(test->mr), path), MR_OK);
    hdf5_file *file = hdf5_open(&test->error, path);
    float scores[LINE_POINTS][2];
    assert_true(
        hdf5_read_array(&test->error, file, "outputs/scores", MR_FLOAT32, MR_SHAPE(LINE_POINTS, 2), scores));
    hdf5_close(file);
    for (int i = 0; i < LINE_POINTS; i++)
        assert_true(scores[i][1] == line_x[i]);
}

static void line_fn(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *w = mr_variable(builder, "w", MR_SHAPE(1), "ones");
    mr_tensor *b = mr_variable(builder, "b", MR_SHAPE(1), "zeros");
    mr_tensor *batches = mr_variable(builder, "batches", MR_SHAPE(1), "zeros", .non_trainable = true);
    mr_assign(builder, batches, mr_op_affine(batches, 1, 1));
    mr_tensor *y = mr_op_add(mr_op_multiply(mr_op_sum(mr_feature(builder, "x"), 1), w), b);
    mr_add_prediction(builder, "y", y);
    if (mr_builder_mode(builder) == MR_PREDICT)
        return;
    mr_add_loss(builder, mr_op_square(mr_op_subtract(y, mr_label(builder, "y"))));
    mr_add_metric(builder, "mean_label", mr_label(builder, "y"));
}

static void a_model_fn_trains_resumes_evaluates_and_predicts(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    line expected = {1, 0};
    for (int epochs = 1; epochs <= 2; epochs++) {
        mr_model *model = mr_model_from_fn(mr, line_fn, NULL);
        mr_model_compile(model, mr_sgd(mr, 0.1));
        mr_estimator *estimator = mr_estimator_new(model, test->folder);
        mr_train(estimator, .dataset = line_data(mr, line_y, 11), .epochs = epochs);
        const mr_scores *scores = mr_evaluate(estimator, .dataset = line_data(mr, line_y, 4));
        line_step(&expected, 0.1, 0, 11, NULL);
        assert_ok(mr);
        assert_line(model, expected);
        assert_float_equal(mr_score(scores, "mean_label"), 14.75 / 11, 1e-6);
        assert_true(*(const float *)mr_model_find_weight(model, "batches").data == (float)epochs);
    }
    mr_estimator *server = mr_estimator_new(mr_model_from_fn(mr, line_fn, NULL), test->folder);
    const mr_array *y =
        mr_predict_arrays(server, &(mr_array){.shape = MR_SHAPE(1, 1), .data = &(float){2}}, 1);
    assert_ok(mr);
    assert_close(y->data, &(float){(float)(2 * expected.w + expected.b)}, 1, 1e-5);
}

static void mismatched_fn(mr_builder *builder, void *user_data)
{
    mr_tensor *x = mr_feature(builder, user_data);
    mr_add_loss(builder, mr_op_matmul(x, mr_variable(builder, "w", MR_SHAPE(3, 3))));
}

static void a_faulty_model_fn_is_reported_with_the_cause(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_evaluate(mr_estimator_new(mr_model_from_fn(mr, mismatched_fn, (char[]){"x"})),
                .dataset = line_data(mr, line_y, 4));
    assert_error(mr, "model_fn", "4x1 and 3x3");
    mr_evaluate(mr_estimator_new(mr_model_from_fn(mr, mismatched_fn, (char[]){"image"})),
                .dataset = line_data(mr, line_y, 4));
    assert_error(mr, "model_fn", "\"image\"", "x (4x1 float32)");
}

static mr_tensor *drawn_to_three(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_tensor *w = mr_variable(builder, "w", MR_SHAPE(1), "ones");
    mr_add_loss(builder, mr_op_square(mr_op_affine(w, 1, -3)));
    return mr_op_multiply(inputs[0], w);
}

static void a_layer_can_supply_the_only_loss(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *inner = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_custom_layer(mr, "Drawn", drawn_to_three));
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_model_as_layer(inner, NULL));
    mr_model_compile(model, mr_sgd(mr, 0.25));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, .dataset = line_data(mr, line_y, 11), .epochs = 1);
    const mr_scores *scores = mr_evaluate(estimator, .dataset = line_data(mr, line_y, 4));
    assert_ok(mr);
    assert_float_equal(*(const float *)mr_model_weight(model, 0).data, 1 + 0.25 * 2 * (3 - 1), 1e-6);
    assert_float_equal(mr_score(scores, "loss"), (2 - 3) * (2 - 3), 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(arrays_reach_a_model_without_weights_by_name_or_in_order),
        TEST(predicting_after_compiling_never_compiles_even_for_new_weights),
        TEST(any_number_of_batch_shapes_can_follow_each_other),
        TEST(an_input_is_neither_written_nor_read_beyond_its_ends),
        TEST(a_stream_gives_each_example_once_with_its_class),
        TEST(predictions_are_written_as_a_table_in_which_text_stays_text),
        TEST(predictions_are_written_as_hdf5),
        TEST(a_model_fn_trains_resumes_evaluates_and_predicts),
        TEST(a_faulty_model_fn_is_reported_with_the_cause),
        TEST(a_layer_can_supply_the_only_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
