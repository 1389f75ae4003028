/* The layers of pretrained transformers, against their formulas. */
#include "tests/core/model_run.h"

#include <math.h>

enum {
    STEPS = 5,
    WIDTH = 8,
    VALUES = STEPS * WIDTH
};

static mr_array sequence(fixture *test)
{
    return (mr_array){.shape = MR_SHAPE(1, STEPS, WIDTH), .data = random_floats(test, VALUES, 1)};
}

static mr_model *with_random_weights(fixture *test, mr_model *model)
{
    for (size_t i = 0; mr_model_weight(model, i).data; i++) {
        mr_array values = mr_model_weight(model, i);
        values.data = random_floats(test, (size_t)mr_shape_size(values.shape), i + 2);
        mr_model_set_weight(model, values);
    }
    assert_ok(test->mr);
    return model;
}

static mr_model *model_of(fixture *test, mr_layer *layer)
{
    return with_random_weights(test, mr_sequential(mr_input(test->mr, MR_SHAPE(STEPS, WIDTH)), layer));
}

/* x W + b for each step. */
static float *project(fixture *test, mr_model *model, const char *name, const float *x)
{
    mr_array kernel = mr_model_find_weight(model, arena_format(&test->memory, "%s/kernel", name));
    const float *bias = mr_model_find_weight(model, arena_format(&test->memory, "%s/bias", name)).data;
    assert_ok(test->mr);
    int64_t inputs = kernel.shape.dims[0], outputs = kernel.shape.dims[1];
    float *y = arena_allocate(&test->memory, STEPS * (size_t)outputs, sizeof *y);
    for (int64_t i = 0; i < STEPS * outputs; i++) {
        y[i] = bias[i % outputs];
        for (int64_t k = 0; k < inputs; k++)
            y[i] += x[i / outputs * inputs + k] * ((const float *)kernel.data)[k * outputs + i % outputs];
    }
    return y;
}

/* x is steps x heads x 4, so each head has two pairs. */
static float *rotate(float *x, int heads, const double frequencies[2])
{
    for (int i = 0; i < STEPS * heads * 2; i++) {
        int step = i / 2 / heads, at = i / 2 * 4 + i % 2;
        double angle = step * frequencies[i % 2], first = x[at], second = x[at + 2];
        x[at] = (float)(first * cos(angle) - second * sin(angle));
        x[at + 2] = (float)(second * cos(angle) + first * sin(angle));
    }
    return x;
}

static void rms_normalization_divides_by_the_root_of_the_mean_square(void **state)
{
    fixture *test = *state;
    mr_model *model = model_of(test, mr_rms_normalization(test->mr, 0.25, "norm"));
    const float *x = sequence(test).data, *scale = mr_model_find_weight(model, "norm/scale").data;
    float expected[VALUES];
    for (int i = 0; i < VALUES; i++) {
        double squares = 0;
        for (int k = 0; k < WIDTH; k++)
            squares += pow(x[i - i % WIDTH + k], 2);
        expected[i] = (float)(x[i] * scale[i % WIDTH] / sqrt(squares / WIDTH + 0.25));
    }
    assert_close(model_output(test, model, sequence(test)), expected, VALUES, 1e-5);
}

static void a_gated_feed_forward_multiplies_by_its_gate(void **state)
{
    fixture *test = *state;
    mr_model *model = model_of(test, mr_gated_feed_forward(test->mr, 3, .name = "block"));
    const float *gate = project(test, model, "block/gate", sequence(test).data);
    float *inner = project(test, model, "block/up", sequence(test).data);
    for (int i = 0; i < STEPS * 3; i++)
        inner[i] *= gate[i] / (1 + expf(-gate[i]));
    assert_close(model_output(test, model, sequence(test)), project(test, model, "block/down", inner), VALUES,
                 1e-5);
}

static void a_rotary_embedding_turns_pairs_by_their_step(void **state)
{
    fixture *test = *state;
    mr_array x = {.shape = MR_SHAPE(1, STEPS, 2, 4), .data = sequence(test).data};
    const double frequencies[][2] = {{1, 0.01}, {1, 0.2}, {0.3, 2}};
    mr_layer *layers[] = {mr_rotary_embedding(test->mr), mr_rotary_embedding(test->mr, 25),
                          mr_rotary_embedding(test->mr, .frequencies = {2, frequencies[2]})};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(STEPS, 2, 4)), layers[i]);
        assert_close(model_output(test, model, x), rotate(random_floats(test, VALUES, 1), 2, frequencies[i]),
                     VALUES, 1e-5);
    }
    assert_null(mr_call(mr_rotary_embedding(test->mr), mr_input(test->mr, MR_SHAPE(STEPS, 3))));
    assert_error(test->mr, "even");
}

static void positions_count_steps_or_the_ids_that_are_no_padding(void **state)
{
    fixture *test = *state;
    mr_layer *layers[] = {mr_position_embedding(test->mr, 7, 1, .name = "rows"),
                          mr_position_embedding(test->mr, 7, 1, MR_SET(1), .name = "rows")};
    const float expected[][STEPS] = {{0, 10, 20, 30, 40}, {20, 30, 10, 40, 10}};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(STEPS)), layers[i]);
        mr_model_set_weight(model, (mr_array){"rows/embeddings", MR_FLOAT32, MR_SHAPE(7, 1),
                                              (float[]){0, 10, 20, 30, 40, 50, 60}});
        assert_close(model_output(test, model, FLOATS(MR_SHAPE(1, STEPS), 0, 9, 1, 4, 1)), expected[i], STEPS,
                     0);
    }
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(MR_UNKNOWN)), layers[1]);
    assert_null(mr_predict_arrays(mr_estimator_new(model), &FLOATS(MR_SHAPE(1, 6), 0, 0, 0, 0, 0, 0), 1));
    assert_error(test->mr, "6 steps", "positions for 5");
}

/* Four heads of four values, which share two of keys and values. */
static const float *attend(fixture *test, mr_model *model, bool is_causal, const float *mask)
{
    const float *x = sequence(test).data, *values = project(test, model, "attention/value", x);
    const float *queries = rotate(project(test, model, "attention/query", x), 4, (double[]){1, 0.1});
    const float *keys = rotate(project(test, model, "attention/key", x), 2, (double[]){1, 0.1});
    float gathered[STEPS * 16];
    for (int i = 0; i < STEPS * 16; i++) {
        double sum = 0, total = 0;
        for (int other = 0; other < (is_causal ? i / 16 + 1 : STEPS); other++) {
            int group = other * 8 + i % 16 / 8 * 4;
            double score = 0;
            for (int k = 0; k < 4; k++)
                score += queries[i - i % 4 + k] * keys[group + k] / 2;
            sum += mask[other] * exp(score) * values[group + i % 4];
            total += mask[other] * exp(score);
        }
        gathered[i] = (float)(sum / total);
    }
    return project(test, model, "attention/output", gathered);
}

static void self_attention_groups_heads_turns_them_and_skips_padding(void **state)
{
    fixture *test = *state;
    mr_array mask = FLOATS(MR_SHAPE(1, STEPS), 1, 1, 0, 1, 0);
    for (int is_causal = 0; is_causal < 2; is_causal++) {
        mr_layer *layer =
            mr_self_attention(test->mr, 4, 4, 2, is_causal, .max_wavelength = 100, .name = "attention");
        mr_model *model = model_of(test, layer);
        const float *expected = attend(test, model, is_causal, mask.data);
        run_request padded = {.inputs = {sequence(test)}, .masks = {mask.data}};
        assert_close(model_run(test, model, padded).outputs[0].data, expected, VALUES, 1e-5);

        mr_symbol *const *inputs =
            MR_SYMBOLS(mr_input(test->mr, MR_SHAPE(STEPS, WIDTH)), mr_input(test->mr, MR_SHAPE(STEPS)));
        model = mr_functional(inputs, MR_SYMBOLS(mr_call_ex(layer, inputs)));
        assert_close(model_run(test, model, (run_request){.inputs = {sequence(test), mask}}).outputs[0].data,
                     expected, VALUES, 1e-5);
    }
}

static void keras_files_refuse_these_layers(void **state)
{
    fixture *test = *state;
    mr_model_save(model_of(test, mr_rms_normalization(test->mr)), scratch_path(test, "model.keras"));
    assert_error(test->mr, "Keras has no such layer", ".onnx");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rms_normalization_divides_by_the_root_of_the_mean_square),
        TEST(a_gated_feed_forward_multiplies_by_its_gate),
        TEST(a_rotary_embedding_turns_pairs_by_their_step),
        TEST(positions_count_steps_or_the_ids_that_are_no_padding),
        TEST(self_attention_groups_heads_turns_them_and_skips_padding),
        TEST(keras_files_refuse_these_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
