/* Saving what the two generations of Keras treat differently: it is rewritten, warned of or refused. */
#include "tests/support/support.h"

#include "core/model/model.h"
#include "core/storage/hdf5/hdf5.h"

#include <string.h>

static mr_symbol *sequence(mr_context *mr)
{
    return mr_input(mr, MR_SHAPE(3, 2));
}

static mr_model *as_from_keras2(mr_model *model)
{
    for (size_t i = 0; i < model->layers.count; i++)
        model->layers.items[i]->keras2 = true;
    return model;
}

static void a_masked_lstm_with_an_initial_state_stays_in_its_generation(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = sequence(mr);
    mr_symbol *start = mr_input(mr, MR_SHAPE(4));
    mr_symbol *y = mr_call(mr_lstm(mr, 4, .name = "decoder"), mr_call(mr_masking(mr), x), start, start);
    mr_model *model = mr_functional(MR_SYMBOLS(x, start), MR_SYMBOLS(y));
    assert_int_equal(mr_model_save(model, scratch_path(test, "model.keras")), MR_OK);
    mr_model_save(model, scratch_path(test, "model.h5"));
    assert_error(mr, "\"decoder\"", "initial state", "as .keras");
    assert_int_equal(mr_model_save(as_from_keras2(model), scratch_path(test, "model.h5")), MR_OK);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(mr, "\"decoder\"", "initial state", "as .h5");
}

static void a_mask_is_followed_into_a_nested_model(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *inner =
        mr_model_as_layer(mr_sequential(sequence(mr), mr_rescaling(mr, 2), mr_lstm(mr, 4)), "inner");
    mr_model_save(mr_sequential(sequence(mr), mr_masking(mr), inner), scratch_path(test, "model.h5"));
    assert_ok(mr);
    assert_contains(text_string(&test->log), "\"inner\"", "padded data");
    mr_symbol *x = sequence(mr);
    mr_symbol *sum = mr_call(mr_add(mr, .name = "sum"), mr_call(mr_masking(mr), x), x);
    mr_model_save(mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(mr_call(inner, sum))),
                  scratch_path(test, "model.h5"));
    assert_error(mr, "\"sum\"", "with and without a mask");
}

static void an_identity_keeps_its_mask_in_keras2(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *path = scratch_path(test, "model.h5");
    mr_model_save(
        mr_sequential(sequence(mr), mr_masking(mr), mr_identity(mr), mr_global_average_pooling1d(mr)), path);
    mr_array input = {.shape = MR_SHAPE(1, 3, 2), .data = (float[]){1, 2, 3, 4, 0, 0}};
    const mr_array *means = mr_predict_arrays(mr_estimator_new(mr_model_load(mr, path)), &input, 1);
    assert_ok(mr);
    assert_close(means->data, ((float[]){2, 3}), 2, 1e-6);
}

static void an_activation_that_would_drop_a_mask_in_keras2_is_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model_save(mr_sequential(sequence(mr), mr_masking(mr), mr_dense(mr, 2, "log_softmax", .name = "tags")),
                  scratch_path(test, "model.h5"));
    assert_error(mr, "\"tags\"", "mask", "as .keras");
}

static void statistics_are_saved_in_the_shape_of_their_axes(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *path = scratch_path(test, "model.h5");
    mr_layer *norm = mr_normalization(mr, MR_NUMBERS(1, 2, 3, 4, 5, 6), MR_NUMBERS(4), MR_SHAPE(-1, 1));
    assert_int_equal(mr_model_save(mr_sequential(sequence(mr), norm), path), MR_OK);
    hdf5_file *file = hdf5_open(&test->error, path);
    assert_contains(hdf5_read_string(&test->memory, file, "/", "model_config"),
                    "\"mean\": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]",
                    "\"variance\": [[4.0, 4.0], [4.0, 4.0], [4.0, 4.0]]");
    hdf5_close(file);
    assert_non_null(mr_model_load(mr, path));
}

static void a_strided_and_dilated_convolution_is_refused_for_keras3(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *wide = mr_conv2d(mr, 1, {2}, .strides = {2}, .dilation_rate = {2}, .name = "wide");
    wide->keras2 = true;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(8, 8, 1)), wide);
    assert_int_equal(mr_model_save(model, scratch_path(test, "model.h5")), MR_OK);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(mr, "\"wide\"", "dilation", "as .h5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_masked_lstm_with_an_initial_state_stays_in_its_generation),
        TEST(a_mask_is_followed_into_a_nested_model),
        TEST(an_identity_keeps_its_mask_in_keras2),
        TEST(an_activation_that_would_drop_a_mask_in_keras2_is_refused),
        TEST(statistics_are_saved_in_the_shape_of_their_axes),
        TEST(a_strided_and_dilated_convolution_is_refused_for_keras3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
