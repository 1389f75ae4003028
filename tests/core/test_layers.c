/* What recorded cases cannot show of the layers: randomness, inference, initializers and refusals. */
#include "tests/core/model_run.h"

#include "core/layers/activations.h"
#include "core/layers/registry.h"
#include "core/model/description/description.h"

#include <math.h>
#include <string.h>

static mr_model *alone(fixture *test, mr_shape shape, mr_layer *layer)
{
    return mr_sequential(mr_input(test->mr, shape), layer);
}

static mr_array ones(fixture *test, mr_shape shape)
{
    float *values = arena_allocate(&test->memory, (size_t)mr_shape_size(shape), sizeof *values);
    for (int64_t i = 0; i < mr_shape_size(shape); i++)
        values[i] = 1;
    return (mr_array){.shape = shape, .data = values};
}

static run_result train_on_ones(fixture *test, mr_layer *layer, mr_shape batch, float key)
{
    mr_model *model = alone(test, shape_without_first(batch), layer);
    return model_run(test, model, (run_request){true, key, .inputs = {ones(test, batch)}});
}

static void dropout_zeroes_its_share_and_scales_up_the_rest(void **state)
{
    fixture *test = *state;
    run_result result = train_on_ones(test, mr_dropout(test->mr, 0.2), MR_SHAPE(100, 100), 1);
    const float *y = result.outputs[0].data;
    int dropped = 0;
    for (int i = 0; i < 10000; i++) {
        assert_true(y[i] == 0 || y[i] == 1.25F);
        dropped += y[i] == 0;
    }
    assert_in_range(dropped, 2000 - 160, 2000 + 160); /* four deviations */
    assert_close(result.input_gradients[0].data, y, 10000, 0);
    const float *next = train_on_ones(test, mr_dropout(test->mr, 0.2), MR_SHAPE(100, 100), 2).outputs[0].data;
    assert_memory_not_equal(y, next, 10000 * sizeof *y);
    assert_values(train_on_ones(test, mr_dropout(test->mr, 1), MR_SHAPE(1, 3), 1).outputs[0].data, 0, 0, 0);
}

static void dropout_does_nothing_outside_training(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(2, 2)), mr_dropout(test->mr, 0.9),
                                    mr_spatial_dropout1d(test->mr, 0.9));
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 2, 2), 1, 2, 3, 4)), 1, 2, 3, 4);
}

/* A bit for each axis along which the output varies. */
static unsigned varying_axes(mr_array output)
{
    const float *y = output.data;
    unsigned axes = 0;
    int64_t stride = 1;
    for (int axis = output.shape.rank; axis-- > 0; stride *= output.shape.dims[axis])
        for (int64_t i = 0; i < mr_shape_size(output.shape); i++)
            if (i / stride % output.shape.dims[axis] && y[i] != y[i - stride])
                axes |= 1U << axis;
    return axes;
}

static void dropout_shares_its_noise_along_the_axes_asked_for(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const struct {
        mr_layer *layer;
        mr_shape batch;
        unsigned varying;
    } cases[] = {
        {mr_dropout(mr, 0.5, MR_SHAPE(MR_UNKNOWN, 7, 1)), MR_SHAPE(6, 7, 8), 1 | 2},
        {mr_dropout(mr, 0.5, MR_SHAPE(32, 1, 8)), MR_SHAPE(6, 7, 8), 1 | 4},
        {mr_dropout(mr, 0.5, MR_SHAPE(30)), MR_SHAPE(6, 7, 30), 4},
        {mr_spatial_dropout1d(mr, 0.5), MR_SHAPE(6, 7, 8), 1 | 4},
        {mr_spatial_dropout2d(mr, 0.5), MR_SHAPE(6, 3, 4, 8), 1 | 8},
        {mr_spatial_dropout2d(mr, 0.5, .data_format = "channels_first"), MR_SHAPE(6, 8, 3, 4), 1 | 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(varying_axes(train_on_ones(test, cases[i].layer, cases[i].batch, 1).outputs[0]),
                         cases[i].varying);
}

/* One linear unit whose weights are all 1. Its gates all equal the input plus the last output. */
static void lstm_dropout_is_alike_at_every_step(void **state)
{
    fixture *test = *state;
    for (int recurrent = 0; recurrent < 2; recurrent++) {
        mr_layer *lstm =
            mr_lstm(test->mr, 1, .dropout = 0.5 * !recurrent, .recurrent_dropout = 0.5 * recurrent,
                    .activation = "linear", .use_bias = MR_SET(false), .kernel_initializer = "ones",
                    .recurrent_initializer = "ones");
        const float *y = train_on_ones(test, lstm, MR_SHAPE(64, 3, 1), 1).outputs[0].data;
        int counts[2] = {0};
        for (int kept = 0; kept < 2; kept++) {
            double output = 0;
            double cell = 0;
            for (int step = 0; step < 3; step++) {
                double sum = recurrent ? 1 + 2 * kept * output : 2 * kept + output;
                double gate = 1 / (1 + exp(-sum));
                cell = gate * cell + gate * sum;
                output = gate * cell;
            }
            for (int i = 0; i < 64; i++)
                counts[kept] += fabs(y[i] - output) < 1e-4;
        }
        assert_int_equal(counts[0] + counts[1], 64);
        assert_in_range(counts[0], 16, 48);
    }
}

static void batch_normalization_uses_its_moving_statistics_outside_training(void **state)
{
    fixture *test = *state;
    mr_model *model =
        alone(test, MR_SHAPE(2), mr_batch_normalization(test->mr, .epsilon = 1, .name = "norm"));
    mr_model_set_weight(model, (mr_array){"norm/moving_mean", MR_INT32, MR_SHAPE(2), (int32_t[]){1, -1}});
    mr_model_set_weight(model, (mr_array){"norm/moving_variance", MR_INT32, MR_SHAPE(2), (int32_t[]){3, 15}});
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 2), 5, 5)), 2, 1.5F);
}

static void padding_is_skipped_from_an_embedding_to_the_pooling(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN)), mr_embedding(mr, 5, 3, .mask_zero = true),
                      mr_lstm(mr, 3, .return_sequences = true), mr_dropout(mr, 0.5), mr_dense(mr, 2, "tanh"),
                      mr_global_average_pooling1d(mr));
    const float *padded = model_output(test, model, FLOATS(MR_SHAPE(2, 5), 0, 3, 0, 1, 0, 0, 0, 0, 0, 0));
    assert_close(padded, model_output(test, model, FLOATS(MR_SHAPE(1, 2), 3, 1)), 2, 1e-5);
    assert_values(padded + 2, 0, 0);
}

static void a_softmax_along_steps_leaves_padding_out(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(3, 1)), mr_masking(test->mr, -1),
                                    mr_softmax(test->mr, .axis = 1));
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 3, 1), logf(3), -1, 0)), 0.75F, 0, 0.25F);
}

static void a_softmax_takes_a_mask_or_all_the_axes(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = mr_input(mr, MR_SHAPE(3));
    mr_symbol *y = mr_call(mr_softmax(mr), x, mr_call(mr_operation(mr, "less", "x, 2"), x));
    mr_model *model = mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(y));
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 3), logf(3), 5, 0)), 0.75F, 0, 0.25F);
    model = mr_sequential(mr_input(mr, MR_SHAPE(2, 1)),
                          mr_operation(mr, "softmax", .axes = MR_SHAPE(MR_ALL_AXES)));
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 2, 1), logf(3), 0)), 0.75F, 0.25F);
}

static void an_input_casts_to_its_whole_or_boolean_type(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_array values = FLOATS(MR_SHAPE(1, 3), -1.7F, 0, 2.9F);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(3), .dtype = MR_INT32), mr_rescaling(mr, 2));
    assert_values(model_output(test, model, values), -2, 0, 4);
    model = mr_sequential(mr_input(mr, MR_SHAPE(3), .dtype = MR_BOOL), mr_rescaling(mr, 2));
    assert_values(model_output(test, model, values), 2, 0, 2);
}

static void a_tiny_vector_has_unit_length_unless_the_convention_is_coarse(void **state)
{
    fixture *test = *state;
    mr_layer *layer = mr_unit_normalization(test->mr);
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(2)), layer);
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 2), 3e-8F, 4e-8F)), 0.6F, 0.8F);
    layer->conventions = &(layer_conventions){.coarse_unit_length = true};
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 2), 3e-8F, 4e-8F)), 0.03F, 0.04F);
}

static mr_tensor *probe(fixture *test, graph *g, mr_layer *layer)
{
    lowering pass = lowering_probe(g, MR_TRAIN);
    masked input = {.tensor = graph_variable(g, SPACE_FEED, 0, MR_SHAPE(2, 3))};
    masked_list outputs;
    assert_ok(test->mr);
    assert_true(lowering_call(&pass, layer, true, &input, 1, &outputs));
    return outputs.items[0].tensor;
}

static void probabilities_keep_their_logits_for_the_loss(void **state)
{
    fixture *test = *state;
    graph g = {.memory = {.error = &test->mr->error}};
    assert_non_null(probe(test, &g, mr_dense(test->mr, 2, "softmax"))->logits);
    assert_non_null(probe(test, &g, mr_activation(test->mr, "sigmoid"))->logits);
    assert_non_null(probe(test, &g, mr_softmax(test->mr))->logits);
    arena_free(&g.memory);
}

static void activations_stay_finite_on_large_inputs(void **state)
{
    fixture *test = *state;
    for (const named_activation *row = activations; row->name; row++) {
        if (text_equal(row->name, "exponential"))
            continue;
        mr_model *model = alone(test, MR_SHAPE(4), mr_activation(test->mr, row->name));
        run_result result = model_run(
            test, model, (run_request){true, .inputs = {FLOATS(MR_SHAPE(1, 4), -1e4F, 0, 200, 1e4F)}});
        for (int i = 0; i < 4; i++)
            if (!isfinite(((const float *)result.input_gradients[0].data)[i]) ||
                !isfinite(((const float *)result.outputs[0].data)[i % result.outputs[0].shape.dims[1]]))
                fail_msg("%s is not finite at value %d", row->name, i);
    }
}

/* Zeros are common inputs, and these functions are built from pieces that meet there. */
static void smooth_activations_have_their_true_slope_at_zero(void **state)
{
    fixture *test = *state;
    const struct {
        const char *name;
        float slope;
    } cases[] = {{"softplus", 0.5F}, {"log_sigmoid", 0.5F}, {"mish", 0.6F}, {"elu", 1}, {"softsign", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_model *model = alone(test, MR_SHAPE(1), mr_activation(test->mr, cases[i].name));
        run_result result =
            model_run(test, model, (run_request){true, .inputs = {FLOATS(MR_SHAPE(1, 1), 0)}});
        assert_values(result.input_gradients[0].data, cases[i].slope);
    }
}

/* The kernel is 3x3x40x60, so its fans are 360 and 540. */
static void initializers_have_keras_deviations_and_bounds(void **state)
{
    fixture *test = *state;
    const double uniform = sqrt(3);
    const double truncated = 2 / 0.87962566;
    const struct {
        const char *name;
        double deviation, bound; /* the bound in deviations */
    } cases[] = {
        {"glorot_uniform", sqrt(2.0 / 900), uniform},
        {"glorot_normal", sqrt(2.0 / 900), truncated},
        {"he_uniform", sqrt(2.0 / 360), uniform},
        {"he_normal", sqrt(2.0 / 360), truncated},
        {"lecun_uniform", sqrt(1.0 / 360), uniform},
        {"lecun_normal", sqrt(1.0 / 360), truncated},
        {"random_uniform", 0.05 / uniform, uniform},
        {"truncated_normal", 0.1 / truncated, truncated},
        {"random_normal", 0.05, 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_layer *layer = mr_conv2d(test->mr, 60, {3}, .kernel_initializer = cases[i].name);
        const float *values = mr_model_weight(alone(test, MR_SHAPE(3, 3, 40), layer), 0).data;
        double mean = 0;
        double variance = 0;
        for (int j = 0; j < 21600; j++) {
            double scaled = values[j] / cases[i].deviation;
            assert_true(fabs(scaled) <= cases[i].bound + 1e-5);
            mean += scaled / 21600;
            variance += scaled * scaled / 21600;
        }
        assert_true(fabs(mean) < 0.03 && fabs(variance - 1) < 0.04);
    }
}

static void an_lstm_starts_orthogonal_with_its_forget_gate_open(void **state)
{
    fixture *test = *state;
    mr_model *model = alone(test, MR_SHAPE(2, 2), mr_lstm(test->mr, 2));
    assert_values(mr_model_find_weight(model, "lstm/bias").data, 0, 0, 1, 1, 0, 0, 0, 0);
    const float *rows = mr_model_find_weight(model, "lstm/recurrent_kernel").data;
    float products[4] = {0};
    for (int i = 0; i < 4 * 8; i++)
        products[i / 8] += rows[i / 16 * 8 + i % 8] * rows[i % 16];
    assert_values(products, 1, 0, 0, 1);
    model = alone(test, MR_SHAPE(2, 2), mr_lstm(test->mr, 1, .unit_forget_bias = MR_SET(false)));
    assert_values(mr_model_find_weight(model, "lstm/bias").data, 0, 0, 0, 0);
}

static void regularizers_reach_their_own_weights(void **state)
{
    fixture *test = *state;
    mr_layer *layer = mr_separable_conv2d(test->mr, 2, {1}, .depthwise_regularizer = {.l1 = 1},
                                          .pointwise_regularizer = {.l1 = 2}, .bias_regularizer = {.l1 = 3});
    mr_model *model = alone(test, MR_SHAPE(1, 1, 1), layer);
    for (size_t i = 0; i < 3; i++)
        assert_true(model->weights.items[i].weight->regularizer.l1 == (double)i + 1);
}

#define assert_refused(mr, handle, ...) \
    do { \
        assert_null(handle); \
        assert_error(mr, __VA_ARGS__); \
    } while (0)

static void operations_take_numbers_lists_and_indices(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_array x = FLOATS(MR_SHAPE(1, 2, 3), 1, 2, 3, 4, 5, 6);
    mr_shape shape = MR_SHAPE(2, 3);
    assert_values(model_output(test, alone(test, shape, mr_operation(mr, "subtract", "[1, 2, 4], x")), x), 0,
                  0, 1, -3, -3, -2);
    assert_values(model_output(test, alone(test, shape, mr_operation(mr, "clip", "x, 2, 4.5")), x), 2, 2, 3,
                  4, 4.5F, 4.5F);
    assert_values(
        model_output(test, alone(test, shape, mr_operation(mr, "get_item", .index = ":, -1, ::-2")), x), 6,
        4);
    assert_values(model_output(test, alone(test, shape, mr_operation(mr, "mean", .axes = MR_SHAPE(1))), x),
                  2.5F, 3.5F, 4.5F);
    alone(test, shape, mr_operation(mr, "get_item", .index = "..., 0, ..."));
    assert_error(mr, "ellipsis");
    alone(test, shape, mr_operation(mr, "stack", .axes = MR_SHAPE(1, 2)));
    assert_error(mr, "one axis");
    alone(test, shape, mr_operation(mr, "fft"));
    assert_error(mr, "fft");
    alone(test, shape, mr_operation(mr, "get_item", .index = ":, 2"));
    assert_error(mr, "2");
}

static void a_dense_layer_in_slices_has_the_same_outputs_and_gradients(void **state)
{
    fixture *test = *state;
    run_request request = {true, .inputs = {{.shape = MR_SHAPE(3, 10), .data = random_floats(test, 30, 1)}}};
    run_result results[2];
    for (int i = 0; i < 2; i++) {
        mr_model *model = alone(test, MR_SHAPE(10), mr_dense(test->mr, 4, "tanh", .slices = 1 + 2 * i));
        results[i] = model_run(test, model, request);
    }
    assert_close(results[1].outputs[0].data, results[0].outputs[0].data, 12, 1e-6);
    assert_close(results[1].weight_gradients[0].data, results[0].weight_gradients[0].data, 40, 1e-6);
    assert_close(results[1].input_gradients[0].data, results[0].input_gradients[0].data, 30, 1e-6);
}

static void wrappers_survive_their_description(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN, 2)),
                                    mr_bidirectional(mr, mr_gru(mr, 3, .return_sequences = true), "sum"),
                                    mr_time_distributed(mr, mr_dense(mr, 2)));
    json_t *description = model_describe(model);
    mr_model *copy = model_from_description(mr, description);
    json_decref(description);
    assert_ok(mr);
    assert_int_equal(copy->weights.count, 2 * 3 + 2);
    for (size_t i = 0; i < model->weights.count; i++)
        mr_model_set_weight(copy, mr_model_weight(model, i));
    mr_array x = {.shape = MR_SHAPE(1, 4, 2), .data = random_floats(test, 8, 1)};
    assert_close(model_output(test, copy, x), model_output(test, model, x), 8, 0);
}

static void nonsensical_options_are_refused_by_name(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_refused(mr, mr_dense(mr, 0), "Dense", "units must be given");
    assert_refused(mr, mr_dense(mr, -3, "relo"), "units is -3", "more than 0", "activation is \"relo\"");
    assert_refused(mr, mr_dense(mr, 1, .kernel_initializer = "zero"), "kernel_initializer is \"zero\"");
    assert_refused(mr, mr_dense(mr, 1, .bias_regularizer = {.l2 = NAN}), "bias_regularizer");
    assert_refused(mr, mr_conv2d(mr, 8), "kernel_size must be given");
    assert_refused(mr, mr_conv2d(mr, 8, {0, 3}, {-1}, .padding = "full"), "kernel_size is [0,3]", "strides",
                   "\"valid\" or \"same\"");
    assert_refused(mr, mr_max_pooling2d(mr, {-2}, .data_format = "NCHW"), "pool_size", "channels_last");
    assert_refused(mr, mr_dropout(mr, 1.5), "rate is 1.5", "from 0 to 1");
    assert_refused(mr, mr_dropout(mr, NAN), "rate");
    assert_refused(mr, mr_lstm(mr, 4, .recurrent_dropout = -0.1), "recurrent_dropout", "from 0 to 1");
    assert_refused(mr, mr_embedding(mr, 10), "output_dim must be given");
    assert_refused(mr, mr_batch_normalization(mr, .momentum = MR_SET(2), .epsilon = -1), "momentum",
                   "epsilon");
    assert_refused(mr, mr_zero_padding2d(mr, {{-1, 0}}), "padding", "at least 0");
    assert_refused(mr, mr_relu(mr, MR_SET(-6)), "max_value");
    assert_refused(mr, mr_reshape(mr), "target_shape must be given");
    assert_refused(mr, mr_rescaling(mr), "scale must be given");
    assert_refused(mr, mr_normalization(mr, {2, NULL}, MR_NUMBERS(-1)), "mean", "variance is -1");
    assert_null(mr_dense(NULL, 1));
    assert_null(mr_dense_ex(NULL));
    assert_null(mr_rescaling_ex(NULL));
}

static void unsuitable_shapes_are_refused_with_the_shapes(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_symbol *row = mr_input(mr, MR_SHAPE(5));
    mr_symbol *steps = mr_input(mr, MR_SHAPE(4, 3));
    mr_symbol *image = mr_input(mr, MR_SHAPE(6, 6, 3));
    assert_refused(mr, mr_call(mr_conv2d(mr, 2, {3}, .name = "first"), row), "layer \"first\"", "images",
                   "is 5");
    assert_refused(mr, mr_call(mr_conv2d(mr, 2, {7}), image), "Conv2D", "window of 7", "6x6x3");
    assert_refused(mr, mr_call(mr_conv2d(mr, 2, {1}, .groups = 2), image), "2 groups", "3 channels");
    assert_refused(mr, mr_call(mr_conv2d(mr, 2, {1}, {2}, {2}), image), "strides and dilation_rate");
    assert_refused(mr, mr_call(mr_lstm(mr, 2), row), "sequences", "is 5");
    assert_refused(mr, mr_call(mr_lstm(mr, 2), steps, row), "two states");
    assert_refused(mr, mr_call(mr_lstm(mr, 2), steps, row, row), "state is 5", "2 units");
    assert_refused(mr, mr_call(mr_reshape(mr, MR_SHAPE(5, MR_UNKNOWN)), steps), "4x3 to 5x?");
    assert_refused(mr, mr_call(mr_add(mr), row, steps), "5 and 4x3");
    assert_refused(mr, mr_call(mr_subtract(mr), row), "two inputs");
    assert_refused(mr, mr_call(mr_concatenate(mr), steps, image), "4x3 and 6x6x3");
    assert_refused(mr, mr_call(mr_dot(mr, {1}), row, steps), "5 and 4x3");
    assert_refused(mr, mr_call(mr_dense(mr, 2), row, row), "one input");
    assert_refused(mr, mr_call(mr_dropout(mr, 0.5, MR_SHAPE(1, 2)), row), "noise_shape 1x2");
    assert_refused(mr, mr_call(mr_activation(mr, "glu"), row), "even");
    assert_refused(mr, mr_call(mr_batch_normalization(mr, 2), row), "no axis 2");
    assert_refused(mr, mr_call(mr_normalization(mr, MR_NUMBERS(1)), row), "both");
    assert_refused(mr, mr_call(mr_normalization(mr, MR_NUMBERS(1, 2), MR_NUMBERS(1)), row), "2 numbers",
                   "or 5");
    assert_refused(mr, mr_call(mr_dense(mr, 2), mr_input(mr)), "scalar");
}

static json_t *extreme_value(const option *row, int choice)
{
    static const int extremes[] = {1, 2, -1, 0, 7, INT32_MAX, -INT32_MAX};
    bool is_numeric = row->kind < OPTION_NAME;
    bool is_changed = choice >= 0 || !row->fallback;
    return is_numeric && is_changed ? json_integer(choice < 0 ? 1 : extremes[choice % COUNT_OF(extremes)])
                                    : NULL;
}

static void call_on_every_rank(mr_context *mr, const layer_type *type, const json_t *config)
{
    for (int i = 0; i < 3 * MR_MAX_RANK; i++) {
        mr_scope *scope = mr_scope_begin(mr);
        mr_symbol *x = mr_input(mr, (mr_shape){i / 3, {2, 2, 2, 2, 2, 2, 2}});
        x = i % 2 ? mr_call(mr_masking(mr), x) : x;
        mr_symbol *inputs[4] = {x, i % 3 > 0 ? x : NULL, i % 3 > 1 ? x : NULL};
        mr_layer *layer = layer_from_json(mr, type, config, NULL);
        for (size_t j = 0; type->wraps && type->wraps[j]; j++)
            layer = layer_wrap(layer, mr_gru(mr, 2, .go_backwards = j));
        bool called = mr_call_ex(layer, inputs);
        assert_true(called == (mr_error_code(mr) == MR_OK));
        assert_null(strstr(mr_error_message(mr), "returned no tensor"));
        mr_error_clear(mr);
        mr_scope_end(scope);
    }
}

static void any_number_on_any_shape_works_or_gives_an_error(void **state)
{
    for (const layer_type *const *type = layer_types; *type; type++) {
        for (const option *odd = (*type)->options; odd->key; odd++) {
            for (int choice = 0; choice < (odd->kind < OPTION_NAME ? 7 : 1); choice++) {
                json_t *config = json_object();
                for (const option *row = (*type)->options; row->key; row++)
                    json_object_set_new(config, row->key, extreme_value(row, row == odd ? choice : -1));
                call_on_every_rank(((fixture *)*state)->mr, *type, config);
                json_decref(config);
            }
        }
    }
}

static void options_that_would_change_the_numbers_are_not_ignored(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    static const char *const cases[][3] = {
        {"LSTM", "{\"units\": 1, \"stateful\": true}", "stateful"},
        {"LSTM", "{\"units\": 1, \"time_major\": true}", "time_major"},
        {"Dense", "{\"units\": 1, \"lora_rank\": 4}", "lora_rank"},
        {"Dense", "{\"units\": 1, \"activation\": {\"class_name\": \"Mine\"}}", "activation"},
        {"BatchNormalization", "{\"renorm\": true}", "renorm"},
        {"BatchNormalization", "{\"axis\": [1, 2]}", "axis"},
        {"Conv2D", "{\"filters\": 1, \"kernel_size\": 1, \"groups\": null}", "groups"},
        {"Conv2D", "{\"filters\": 1, \"kernel_size\": 1, \"dilation_rate\": [2, 0]}", "dilation_rate"},
        {"Dense",
         "{\"units\": 1, \"bias_regularizer\": {\"class_name\": \"L2\", \"config\": {\"l2\": \"1\"}}}",
         "bias_regularizer"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *config = json_loads(cases[i][1], 0, NULL);
        assert_refused(mr, layer_from_json(mr, layer_type_find(cases[i][0]), config, NULL), cases[i][2]);
        json_decref(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(dropout_zeroes_its_share_and_scales_up_the_rest),
        TEST(dropout_does_nothing_outside_training),
        TEST(dropout_shares_its_noise_along_the_axes_asked_for),
        TEST(lstm_dropout_is_alike_at_every_step),
        TEST(batch_normalization_uses_its_moving_statistics_outside_training),
        TEST(padding_is_skipped_from_an_embedding_to_the_pooling),
        TEST(a_softmax_along_steps_leaves_padding_out),
        TEST(probabilities_keep_their_logits_for_the_loss),
        TEST(activations_stay_finite_on_large_inputs),
        TEST(smooth_activations_have_their_true_slope_at_zero),
        TEST(initializers_have_keras_deviations_and_bounds),
        TEST(an_lstm_starts_orthogonal_with_its_forget_gate_open),
        TEST(regularizers_reach_their_own_weights),
        TEST(operations_take_numbers_lists_and_indices),
        TEST(a_dense_layer_in_slices_has_the_same_outputs_and_gradients),
        TEST(a_softmax_takes_a_mask_or_all_the_axes),
        TEST(an_input_casts_to_its_whole_or_boolean_type),
        TEST(a_tiny_vector_has_unit_length_unless_the_convention_is_coarse),
        TEST(wrappers_survive_their_description),
        TEST(nonsensical_options_are_refused_by_name),
        TEST(unsuitable_shapes_are_refused_with_the_shapes),
        TEST(any_number_on_any_shape_works_or_gives_an_error),
        TEST(options_that_would_change_the_numbers_are_not_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
