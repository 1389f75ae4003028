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
        HUGE_TEST(ids_beyond_float32_find_their_own_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
