/* Integers reach a program exactly, and come back exactly, or else the example is named. */
#include "tests/estimator/jobs.h"

#include "estimator/estimator.h"

#define BEYOND_FLOATS (((int64_t)1 << 24) + 1)

static const mr_array *predict(mr_estimator *estimator, mr_dtype dtype, mr_shape shape, const void *values)
{
    return mr_predict_arrays(estimator, &(mr_array){"x", dtype, shape, values}, 1);
}

static void difference(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *x = mr_feature(builder, "x");
    mr_add_prediction(
        builder, "gap",
        mr_op_cast(mr_op_subtract(mr_op_slice(x, 1, 0, 1, 1), mr_op_slice(x, 1, 1, 1, 1)), MR_INT32));
}

static void integer_features_are_not_rounded(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, difference, NULL));
    const mr_array *gaps =
        predict(estimator, MR_INT64, MR_SHAPE(2, 2), (int64_t[]){BEYOND_FLOATS, BEYOND_FLOATS - 1, 0, 5});
    assert_ok(mr);
    assert_int_equal(gaps->dtype, MR_FLOAT32);
    assert_close(gaps->data, ((float[]){1, -5}), 2, 0);
    assert_int_equal(estimator->steps.programs[0]->feed.fields.count, 1);
}

static void an_integer_that_does_not_fit_names_its_example(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, difference, NULL));
    assert_null(predict(estimator, MR_INT64, MR_SHAPE(2, 2), (int64_t[]){0, 0, 1, (int64_t)1 << 32}));
    assert_error(mr, "row 1", "x holds 4294967296", "int32");
    assert_null(predict(estimator, MR_UINT32, MR_SHAPE(2, 2), (uint32_t[]){1U << 31, 0, 0, 0}));
    assert_error(mr, "row 0", "2147483648");
    assert_null(predict(estimator, MR_INT32, MR_SHAPE(2, 2), (int32_t[]){0, 0, INT32_MIN, 0}));
    assert_error(mr, "row 1", "-2147483648");
}

static void a_prediction_that_float32_lacks_is_an_error(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, difference, NULL));
    const int32_t values[] = {3, 1, BEYOND_FLOATS, 0, INT32_MAX, -1};
    assert_null(predict(estimator, MR_INT32, MR_SHAPE(2, 2), values));
    assert_error(mr, "row 1", "\"gap\"", "16777217");
    assert_null(predict(estimator, MR_INT32, MR_SHAPE(1, 2), values + 4));
    assert_error(mr, "row 0", "\"gap\"", "int32");

    mr_dataset *pairs =
        mr_dataset_batch(mr_dataset_arrays(mr, .x = {NULL, MR_INT32, MR_SHAPE(2, 2), values}), 1);
    mr_predictions *stream = mr_predict(estimator, .dataset = pairs);
    assert_float_equal(*(const float *)mr_predictions_next(stream)->outputs->data, 2, 0);
    assert_null(mr_predictions_next(stream));
    assert_error(mr, "\"gap\"", "16777217");
}

static void two_columns(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *x = mr_feature(builder, "x");
    mr_tensor *users = mr_op_take(mr_variable(builder, "users", MR_SHAPE(10, 1)), mr_op_slice(x, 1, 0, 1, 1));
    mr_tensor *items = mr_op_take(mr_variable(builder, "items", MR_SHAPE(3, 1)), mr_op_slice(x, 1, 1, 1, 1));
    mr_add_prediction(builder, "y", mr_op_multiply(users, items));
}

static void each_column_of_ids_is_checked_against_its_own_table(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, two_columns, NULL));
    assert_non_null(predict(estimator, MR_INT32, MR_SHAPE(2, 2), (int32_t[]){9, 2, 4, 0}));
    assert_null(predict(estimator, MR_INT32, MR_SHAPE(2, 2), (int32_t[]){9, 2, 0, 4}));
    assert_error(mr, "row 1", "x holds 4", "rows 0 to 2");
    assert_null(predict(estimator, MR_FLOAT32, MR_SHAPE(2, 2), (float[]){-1, 2, 0, 0}));
    assert_error(mr, "row 0", "x holds -1", "rows 0 to 9");
}

static mr_tensor *look_up(mr_tensor *const *inputs, mr_tensor **states, void *table)
{
    (void)states;
    return mr_op_take(table, inputs[0]);
}

static void looked_up_by_steps(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *x = mr_feature(builder, "x");
    mr_tensor *ids =
        mr_op_concatenate((mr_tensor *[]){mr_op_slice(x, 1, 2, 1, 1), mr_op_slice(x, 1, 0, 1, 1)}, 2, 1);
    mr_tensor *rows =
        mr_op_scan(ids, look_up, .user_data = mr_variable(builder, "table", MR_SHAPE(3), "ones"));
    mr_add_prediction(builder, "rows", rows);
    if (mr_builder_mode(builder) != MR_PREDICT)
        mr_add_loss(builder, mr_op_sum(rows, MR_ALL_AXES));
}

static void ids_are_checked_through_a_concatenation_and_a_scan(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_model_from_fn(mr, looked_up_by_steps, NULL);
    mr_model_compile(model, mr_sgd(mr, 0.25, .lazy = true));
    mr_estimator *estimator = mr_estimator_new(model);
    assert_null(predict(estimator, MR_INT32, MR_SHAPE(2, 3), (int32_t[]){0, 7, 2, 3, 7, 1}));
    assert_error(mr, "row 1", "x holds 3", "rows 0 to 2");

    mr_dataset *ids = mr_dataset_arrays(mr, .x = {NULL, MR_INT32, MR_SHAPE(1, 3), (int32_t[]){2, 7, 2}});
    mr_train(estimator, .dataset = mr_dataset_batch(ids, 1), .max_steps = 1);
    assert_ok(mr);
    assert_int_equal(estimator->steps.devices->state.layout.tables.count, 1);
    assert_close(mr_model_weight(model, 0).data, ((float[]){1, 1, 0.5F}), 3, 0);
}

static mr_estimator *lookup_after(mr_context *mr, const char *function, const char *operands)
{
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(2), .dtype = MR_INT32), mr_operation(mr, function, operands),
                      mr_embedding(mr, 3, 1, .name = "table"));
    mr_model_set_weight(model,
                        (mr_array){"table/embeddings", MR_FLOAT32, MR_SHAPE(3, 1), (float[]){0, 1, 2}});
    return mr_estimator_new(model);
}

static void ids_less_an_offset_are_exact_or_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const int32_t ids[] = {100000002, 100000003};
    for (const char *const *offset = MR_NAMES("x, 100000001", "x, [100000001, 100000001]"); *offset;
         offset++) {
        const mr_array *rows = predict(lookup_after(mr, "subtract", *offset), MR_INT32, MR_SHAPE(1, 2), ids);
        assert_ok(mr);
        assert_close(rows->data, ((float[]){1, 2}), 2, 0);
    }
    assert_null(predict(lookup_after(mr, "subtract", "x, 100000001"), MR_FLOAT64, MR_SHAPE(1, 2),
                        (double[]){1e8 + 2, 0}));
    assert_error(mr, "row 0", "100000002 as a float");
    assert_null(predict(lookup_after(mr, "divide", "x, 50000001.5"), MR_INT32, MR_SHAPE(1, 2), ids));
    assert_error(mr, "row 0", "100000002", "would round");
}

static void joined_and_halved(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *x = mr_feature(builder, "x");
    mr_tensor *joined = mr_op_concatenate((mr_tensor *[]){x, mr_op_pad(x, 1, 1, 0)}, 2, 1);
    mr_add_prediction(builder, "halves", mr_op_affine(joined, 0.5, 0));
}

static void integers_that_are_only_quantities_may_be_large(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, joined_and_halved, NULL));
    const mr_array *halves = predict(estimator, MR_INT64, MR_SHAPE(1, 1), (int64_t[]){(int64_t)1 << 41});
    assert_ok(mr);
    assert_close(halves->data, ((float[]){0x1p40F, 0, 0x1p40F}), 3, 0);
}

static void ids_beyond_float32_find_their_own_rows(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (const mr_dtype *declared = (mr_dtype[]){MR_FLOAT32, MR_INT32, MR_BYTES}; *declared != MR_BYTES;
         declared++) {
        mr_scope *scope = mr_scope_begin(mr);
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1), .dtype = *declared),
                                        mr_embedding(mr, BEYOND_FLOATS + 1, 1));
        mr_estimator *estimator = mr_estimator_new(model);
        const mr_array *rows =
            predict(estimator, MR_INT64, MR_SHAPE(2, 1), (int64_t[]){BEYOND_FLOATS - 1, BEYOND_FLOATS});
        assert_ok(mr);
        assert_memory_equal(rows->data, (const float *)mr_model_weight(model, 0).data + BEYOND_FLOATS - 1,
                            2 * sizeof(float));
        assert_null(predict(estimator, MR_FLOAT32, MR_SHAPE(1, 1), &(float){0x1p24F}));
        assert_error(mr, "row 0", "as integers");
        mr_scope_end(scope);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(integer_features_are_not_rounded),
        TEST(an_integer_that_does_not_fit_names_its_example),
        TEST(a_prediction_that_float32_lacks_is_an_error),
        TEST(each_column_of_ids_is_checked_against_its_own_table),
        TEST(ids_are_checked_through_a_concatenation_and_a_scan),
        TEST(integers_that_are_only_quantities_may_be_large),
        TEST(ids_less_an_offset_are_exact_or_refused),
        HUGE_TEST(ids_beyond_float32_find_their_own_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
