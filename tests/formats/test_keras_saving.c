/* Saving what the two generations of Keras treat differently: it is rewritten, warned of or refused. */
#include "tests/support/support.h"

#include "core/model/description/conventions.h"
#include "core/model/model.h"
#include "core/storage/hdf5/hdf5.h"

#include <string.h>

static mr_symbol *sequence(mr_context *mr)
{
    return mr_input(mr, MR_SHAPE(3, 2));
}

static const float *predict(mr_model *model)
{
    mr_array input = {.shape = MR_SHAPE(1, 3, 2), .data = (float[]){1, 2, 3, 5, 0, 0}};
    const mr_array *outputs = mr_predict_arrays(mr_estimator_new(model), &input, 1);
    assert_non_null(outputs);
    return outputs->data;
}

/* Loading follows each generation's rules for masks, as test_keras_cases.c shows. */
static void assert_saved_exactly(fixture *test, mr_model *model, size_t count)
{
    for (const char *const *name = MR_NAMES("model.keras", "model.h5"); *name; name++) {
        mr_model_save(model, scratch_path(test, *name));
        mr_model *loaded = mr_model_load(test->mr, scratch_path(test, *name));
        assert_ok(test->mr);
        assert_close(predict(loaded), predict(model), count, 1e-5);
    }
    assert_null(strstr(text_string(&test->log), "warning"));
}

static mr_model *from_to(mr_symbol *x, mr_symbol *y)
{
    return mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(y));
}

static void a_masked_lstm_with_an_initial_state_is_handed_its_mask(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = sequence(mr);
    mr_symbol *start = mr_call(mr_global_max_pooling1d(mr), x);
    mr_layer *nested = mr_model_as_layer(mr_sequential(sequence(mr), mr_masking(mr)), "nested");
    for (int i = 0; i < 2; i++) {
        mr_symbol *steps = mr_call(i ? nested : mr_masking(mr), x);
        assert_saved_exactly(test, from_to(x, mr_call(mr_lstm(mr, 2), steps, start, start)), 2);
    }
}

static mr_symbol *attended(mr_context *mr, mr_symbol *x)
{
    return mr_call(mr_add(mr), x, mr_call(mr_multi_head_attention(mr, 1, 2), x, x));
}

static void attention_is_saved_so_that_it_deletes_no_mask(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = sequence(mr);
    assert_saved_exactly(test, from_to(x, attended(mr, attended(mr, mr_call(mr_masking(mr), x)))), 6);
    mr_layer *blocks = mr_model_as_layer(from_to(x, attended(mr, attended(mr, x))), "blocks");
    assert_saved_exactly(test, mr_sequential(sequence(mr), mr_masking(mr), blocks), 6);
}

static void an_archive_of_release_1_0_keeps_every_mask(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_load(test->mr, source_path(test, "tests/formats/attention_of_1.0.keras"));
    assert_ok(test->mr);
    assert_close(predict(model), ((float[]){3.919274F, -0.05086786F}), 2,
                 1e-5); /* as that release predicts */
}

static void a_mask_goes_round_a_layer_that_would_end_it(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *layers[] = {mr_rescaling(mr, 2, 1), mr_dense(mr, 2, "log_softmax"), mr_softmax(mr),
                          mr_softmax(mr, .axis = 1)};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        mr_model *model = mr_sequential(sequence(mr), mr_masking(mr), layers[i], mr_gru(mr, 2));
        assert_saved_exactly(test, model, 2);
    }
}

static void a_mask_that_the_other_generation_cannot_have_is_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *path = scratch_path(test, "model.h5");
    mr_model *inner = mr_sequential(sequence(mr), mr_rescaling(mr, 2, .name = "twice"), mr_lstm(mr, 4));
    mr_model_save(mr_sequential(sequence(mr), mr_masking(mr), mr_model_as_layer(inner, "inner")), path);
    assert_error(mr, "\"twice\"", "another mask", "as .keras");
    mr_symbol *x = sequence(mr);
    mr_symbol *steps = mr_call(mr_masking(mr), x);
    mr_model_save(from_to(x, mr_call(mr_multiply(mr, .name = "gate"), steps, x)), path);
    assert_error(mr, "\"gate\"", "padded", "as .keras");
    mr_model_save(from_to(x, mr_call(mr_multi_head_attention(mr, 1, 2, .dropout = 0.1), steps, steps)), path);
    assert_error(mr, "padded queries", "as .keras");
}

static void dropout_that_stays_on_is_refused_for_keras3(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = sequence(mr);
    mr_model *model = from_to(x, layer_connect(mr_dropout(mr, 0.5), &x, 1, (mr_optional)MR_SET(true)));
    assert_int_equal(mr_model_save(model, scratch_path(test, "model.h5")), MR_OK);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(mr, "training=True", "as .h5");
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

static void an_output_that_would_lose_its_mask_in_keras2_is_warned_of(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model_save(mr_sequential(sequence(mr), mr_masking(mr), mr_dense(mr, 2, "log_softmax", .name = "tags")),
                  scratch_path(test, "model.h5"));
    assert_contains(text_string(&test->log), "\"tags\"", "losses on padded data");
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

static void statistics_inside_a_wrapper_are_saved_in_the_shape_of_one_step(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *norm = mr_normalization(mr, MR_NUMBERS(1, 2), MR_NUMBERS(4), MR_SHAPE(1));
    const char *path = scratch_path(test, "model.h5");
    mr_model_save(mr_sequential(sequence(mr), mr_time_distributed(mr, norm)), path);
    assert_close(predict(mr_model_load(mr, path)), ((float[]){0, 0, 1, 1.5F, -0.5F, -1}), 6, 1e-6);
}

static void a_strided_and_dilated_convolution_is_refused_for_keras3(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *wide = mr_conv2d(mr, 1, {2}, .strides = {2}, .dilation_rate = {2}, .name = "wide");
    wide->conventions = &keras2_conventions;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(8, 8, 1)), wide);
    assert_int_equal(mr_model_save(model, scratch_path(test, "model.h5")), MR_OK);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(mr, "\"wide\"", "dilation", "as .h5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_masked_lstm_with_an_initial_state_is_handed_its_mask),
        TEST(attention_is_saved_so_that_it_deletes_no_mask),
        TEST(an_archive_of_release_1_0_keeps_every_mask),
        TEST(a_mask_goes_round_a_layer_that_would_end_it),
        TEST(a_mask_that_the_other_generation_cannot_have_is_refused),
        TEST(dropout_that_stays_on_is_refused_for_keras3),
        TEST(an_identity_keeps_its_mask_in_keras2),
        TEST(an_output_that_would_lose_its_mask_in_keras2_is_warned_of),
        TEST(statistics_are_saved_in_the_shape_of_their_axes),
        TEST(statistics_inside_a_wrapper_are_saved_in_the_shape_of_one_step),
        TEST(a_strided_and_dilated_convolution_is_refused_for_keras3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
