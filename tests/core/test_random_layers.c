/* The noise layers and the random image layers draw what their options say. */
#include "tests/core/model_run.h"

#include <math.h>

enum {
    DRAWS = 4000
};

/* The layer's output in training, for DRAWS copies of one example. */
static const float *draws_of(fixture *test, mr_layer *layer, mr_array example)
{
    size_t size = (size_t)mr_shape_size(example.shape);
    float *copies = arena_allocate(&test->memory, DRAWS * size, sizeof *copies);
    for (size_t i = 0; i < DRAWS * size; i++)
        copies[i] = ((const float *)example.data)[i % size];
    mr_model *model = mr_sequential(mr_input(test->mr, example.shape), layer);
    mr_array batch = {.shape = shape_with_first(DRAWS, example.shape), .data = copies};
    return model_run(test, model, (run_request){true, 1, .inputs = {batch}}).outputs[0].data;
}

/* Of every `stride`th value. The mean may be off by four of its own deviations. */
static void assert_moments(const float *values, size_t stride, double mean, double deviation)
{
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        sum += values[i * stride] - mean;
        squares += pow(values[i * stride] - mean, 2);
    }
    assert_true(fabs(sum / DRAWS) < 4 * deviation / sqrt(DRAWS));
    assert_close(&(float){(float)sqrt(squares / DRAWS)}, &(float){(float)deviation}, 1, 0.05);
}

static void gaussian_layers_have_their_deviations(void **state)
{
    fixture *test = *state;
    assert_moments(draws_of(test, mr_gaussian_noise(test->mr, 0.5), FLOATS(MR_SHAPE(1), 3)), 1, 3, 0.5);
    assert_moments(draws_of(test, mr_gaussian_dropout(test->mr, 0.2), FLOATS(MR_SHAPE(1), 3)), 1, 3, 1.5);
}

static void alpha_dropout_keeps_a_mean_of_0_and_a_variance_of_1(void **state)
{
    fixture *test = *state;
    const float *y = draws_of(test, mr_alpha_dropout(test->mr, 0.3), FLOATS(MR_SHAPE(3), -1, 1, 1));
    float *mixed = arena_allocate(&test->memory, DRAWS, sizeof *mixed);
    for (size_t i = 0; i < DRAWS; i++)
        mixed[i] = y[3 * i + i % 2];
    assert_moments(mixed, 1, 0, 1);
}

static void each_axis_flips_for_half_of_the_images(void **state)
{
    fixture *test = *state;
    mr_array square = FLOATS(MR_SHAPE(2, 2, 1), 0, 1, 2, 3);
    assert_moments(draws_of(test, mr_random_flip(test->mr, "horizontal"), square), 4, 0.5, 0.5);
    assert_moments(draws_of(test, mr_random_flip(test->mr, "vertical"), square), 4, 1, 1);
    assert_moments(draws_of(test, mr_random_flip(test->mr), square), 4, 1.5, sqrt(1.25));
}

/* A value that is uniform within w of its mean has a deviation of w / sqrt(3). */
static void factors_are_uniform_in_their_range(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_array ramp = FLOATS(MR_SHAPE(1, 5, 1), 100, 110, 120, 130, 140);
    assert_moments(draws_of(test, mr_random_brightness(mr, MR_NUMBERS(0.2)), ramp), 5, 100, 51 / sqrt(3));
    assert_moments(draws_of(test, mr_random_contrast(mr, MR_NUMBERS(0.5)), ramp), 5, 100, 10 / sqrt(3));
    assert_moments(draws_of(test, mr_random_translation(mr, MR_NUMBERS(0), MR_NUMBERS(0, 0.4)), ramp) + 2, 5,
                   110, 10 / sqrt(3));
    assert_moments(draws_of(test, mr_random_zoom(mr, MR_NUMBERS(0.5)), ramp) + 3, 5, 130, 5 / sqrt(3));
}

static void a_random_crop_takes_every_position(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(2, 3, 1)), mr_random_crop(test->mr, 1, 2));
    unsigned seen = 0;
    for (int key = 0; key < 30; key++) {
        run_request request = {true, (float)key, .inputs = {FLOATS(MR_SHAPE(1, 2, 3, 1), 0, 1, 2, 3, 4, 5)}};
        const float *y = model_run(test, model, request).outputs[0].data;
        assert_true(y[1] == y[0] + 1);
        seen |= 1U << (int)y[0];
    }
    assert_int_equal(seen, 1 << 0 | 1 << 1 | 1 << 3 | 1 << 4);
}

static void a_batch_may_have_more_pixels_than_an_index_counts(void **state)
{
    fixture *test = *state;
    mr_shape shape = MR_SHAPE(17, 1024, 1024, 1);
    graph g = {.memory = {.error = &test->error}};
    lowering pass = lowering_probe(&g, MR_TRAIN);
    masked images = {.tensor = graph_variable(&g, SPACE_FEED, 0, shape)};
    masked_list outputs;
    assert_true(
        lowering_call(&pass, mr_random_rotation(test->mr, MR_NUMBERS(0.1)), true, &images, 1, &outputs));
    assert_true(shape_equal(outputs.items[0].tensor->shape, shape));
    arena_free(&g.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gaussian_layers_have_their_deviations),
        TEST(alpha_dropout_keeps_a_mean_of_0_and_a_variance_of_1),
        TEST(each_axis_flips_for_half_of_the_images),
        TEST(factors_are_uniform_in_their_range),
        TEST(a_random_crop_takes_every_position),
        TEST(a_batch_may_have_more_pixels_than_an_index_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
