/* Every layer against what Keras 3 and Keras 2 computed: see layer_cases/generate.py. */
#include "core/layers/registry.h"
#include "core/model/description/conventions.h"
#include "core/model/description/description.h"
#include "tests/core/model_run.h"

#include <math.h>
#include <string.h>

static json_t *load_cases(fixture *test)
{
    json_t *cases = json_load_file(source_path(test, "tests/core/layer_cases/layers.json"), 0, NULL);
    assert_true(json_array_size(cases) > 0);
    return cases;
}

static const char *class_of(const json_t *recorded)
{
    return json_string_value(json_object_get(recorded, "class"));
}

static mr_layer *layer_of(fixture *test, const json_t *recorded)
{
    const layer_type *type = layer_type_find(class_of(recorded));
    const json_t *config = json_object_get(recorded, "config");
    assert_non_null(type);
    mr_layer *layer = layer_from_json(test->mr, type, config,
                                      MR_NAMES("trainable", "activity_regularizer", "batch_input_shape"));
    assert_ok(test->mr);
    if (json_integer_value(json_object_get(recorded, "keras")) == 2)
        layer->conventions = &keras2_conventions;
    layer->trainable = json_is_true(json_object_get(config, "trainable"));
    return layer;
}

static float *pattern(fixture *test, mr_shape shape, size_t seed)
{
    float *values = arena_allocate(&test->memory, (size_t)mr_shape_size(shape), sizeof *values);
    for (int64_t i = 0; i < mr_shape_size(shape); i++)
        values[i] = (float)(2 * sin(1.3 * (double)seed + 2.1 * (double)i + 0.37 * (double)(i * i) + 0.4));
    return values;
}

static mr_shape shape_of(const json_t *sizes)
{
    mr_shape shape = {.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = json_integer_value(json_array_get(sizes, axis));
    return shape;
}

/* Of two rows; NULL for JSON's null. */
static const float *mask_of(fixture *test, const json_t *rows)
{
    size_t width = json_array_size(json_array_get(rows, 0));
    float *mask = width ? arena_allocate(&test->memory, 2 * width, sizeof *mask) : NULL;
    for (size_t i = 0; i < 2 * width; i++)
        mask[i] = (float)json_number_value(json_array_get(json_array_get(rows, i / width), i % width));
    return mask;
}

static mr_array input_of(fixture *test, const char *class_name, mr_shape shape, size_t seed)
{
    float *values = pattern(test, shape, seed);
    for (int64_t i = 0; i < mr_shape_size(shape); i++) {
        if (text_equal(class_name, "Embedding"))
            values[i] = floorf(1.49F * fabsf(values[i]));
        if (text_equal(class_name, "Masking"))
            values[i] = fmaxf(values[i], 0);
    }
    return (mr_array){.shape = shape, .data = values};
}

static mr_model *model_of(fixture *test, const json_t *recorded, run_request *request)
{
    mr_symbol *inputs[MOST_RUN_ENDS + 1] = {0};
    mr_symbol *outputs[MOST_RUN_ENDS + 1] = {0};
    size_t i;
    const json_t *end;
    json_array_foreach (json_object_get(recorded, "inputs"), i, end) {
        mr_shape shape = shape_of(json_object_get(end, "shape"));
        inputs[i] = mr_input(test->mr, shape);
        request->inputs[i] = input_of(test, class_of(recorded), shape_with_first(2, shape), i);
        request->masks[i] = mask_of(test, json_object_get(end, "mask"));
    }
    mr_layer *layer = layer_of(test, recorded);
    /* Keras 3 hands no mask to a recurrent layer with an initial state. */
    call_mask masks[MOST_RUN_ENDS] = {
        {.source = i > 1 && layer->type->is_recurrent && layer->conventions != &keras2_conventions
                       ? MASK_UNUSED
                       : MASK_OWN}};
    mr_symbol *first = layer_connect_masked(layer, inputs, i, (mr_optional){0}, masks);
    json_array_foreach (json_object_get(recorded, "outputs"), i, end) {
        outputs[i] = mr_symbol_sibling(first, i);
        request->upstream[i] = pattern(test, shape_of(json_object_get(end, "shape")), 20 + i);
    }
    mr_model *model = mr_functional(inputs, outputs);
    assert_ok(test->mr);
    return model;
}

static void set_weights(fixture *test, mr_model *model, const json_t *shapes)
{
    assert_int_equal(model->weights.count, json_array_size(shapes));
    for (size_t i = 0; i < model->weights.count; i++) {
        const char *name = model->weights.items[i].path;
        mr_shape shape = shape_of(json_array_get(shapes, i));
        float *values = pattern(test, shape, 10 + i);
        for (int64_t j = 0; j < mr_shape_size(shape); j++)
            values[j] = (strstr(name, "variance") ? fabsf(values[j]) : values[j]) / 2;
        mr_model_set_weight(model, (mr_array){name, MR_FLOAT32, shape, values});
    }
}

/* Says what differs, and goes on, so that one run shows every fault. */
static bool matches(const json_t *recorded, const char *what, mr_array got, const json_t *expected)
{
    size_t count = got.data ? (size_t)mr_shape_size(got.shape) : 0;
    bool same = count == json_array_size(expected);
    for (size_t i = 0; same && i < count; i++) {
        double value = json_number_value(json_array_get(expected, i));
        same = fabs(((const float *)got.data)[i] - value) <= 2e-5 * fmax(1, fabs(value));
    }
    if (!same) {
        char line[900] = ""; /* CMocka cuts a longer message, and its line break with it */
        json_dumpb(recorded, line, sizeof line - 1, JSON_COMPACT);
        print_error("the %s differs in %s\n", what, line);
    }
    return same;
}

static bool training_matches(const json_t *recorded, const mr_model *model, const run_result *result)
{
    const json_t *gradients = json_object_get(recorded, "gradients");
    bool same = true;
    size_t next = 0;
    size_t moved = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *own = model->weights.items[i].weight;
        if (weight_is_trainable(own))
            same &=
                matches(recorded, own->name, result->weight_gradients[i], json_array_get(gradients, next++));
        if (strstr(own->name, "moving"))
            same &= matches(recorded, own->name, result->new_weights[i],
                            json_array_get(json_object_get(recorded, "moving"), moved++));
    }
    for (size_t i = 0; next < json_array_size(gradients); i++)
        same &= matches(recorded, "gradient", result->input_gradients[i], json_array_get(gradients, next++));
    return same;
}

static bool case_matches(fixture *test, const json_t *recorded)
{
    run_request request = {.training = true};
    mr_model *model = model_of(test, recorded, &request);
    set_weights(test, model, json_object_get(recorded, "weights"));
    run_result result = model_run(test, model, request);
    bool same = matches(recorded, "mask", result.mask, json_object_get(recorded, "mask"));
    size_t i;
    const json_t *output;
    json_array_foreach (json_object_get(recorded, "outputs"), i, output) {
        assert_shape(result.outputs[i].shape, shape_text(shape_of(json_object_get(output, "shape"))).text);
        same &= matches(recorded, "output", result.outputs[i], json_object_get(output, "values"));
    }
    return training_matches(recorded, model, &result) && same;
}

static void outputs_masks_gradients_and_statistics_are_keras(void **state)
{
    json_t *cases = load_cases(*state);
    size_t wrong = 0;
    for (size_t i = 0; i < json_array_size(cases); i++)
        wrong += !case_matches(*state, json_array_get(cases, i));
    json_decref(cases);
    assert_int_equal(wrong, 0);
}

static void every_layer_survives_its_description(void **state)
{
    fixture *test = *state;
    json_t *cases = load_cases(test);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        json_t *first = model_describe(model_of(test, json_array_get(cases, i), &(run_request){0}));
        mr_model *copy = model_from_description(test->mr, first);
        assert_ok(test->mr);
        json_t *second = model_describe(copy);
        assert_true(json_equal(first, second));
        json_decref(first);
        json_decref(second);
    }
    json_decref(cases);
}

static bool has_case_like(fixture *test, const json_t *cases, const mr_layer *layer)
{
    json_t *ours = layer_to_json(layer);
    json_object_set_new(ours, "name", json_string("layer"));
    bool found = false;
    for (size_t i = 0; !found && i < json_array_size(cases); i++) {
        const json_t *recorded = json_array_get(cases, i);
        if (!text_equal(class_of(recorded), layer_class_name(layer)))
            continue;
        json_t *theirs = layer_to_json(layer_of(test, recorded));
        found = json_equal(ours, theirs);
        json_decref(theirs);
    }
    json_decref(ours);
    return found;
}

/* Each of these has a case that Keras made from the same arguments. */
static void every_constructor_has_keras_defaults(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const mr_layer *layers[] = {
        mr_activation(mr, "relu"),
        mr_add(mr),
        mr_average(mr),
        mr_average_pooling2d(mr, .strides = {2}),
        mr_batch_normalization(mr),
        mr_concatenate(mr),
        mr_conv2d(mr, 2, {3}),
        mr_dense(mr, 2),
        mr_depthwise_conv2d(mr, {2}),
        mr_dot(mr, {-1}),
        mr_dropout(mr, 0),
        mr_elu(mr),
        mr_embedding(mr, 3, 2),
        mr_flatten(mr),
        mr_global_average_pooling1d(mr),
        mr_global_average_pooling2d(mr),
        mr_global_max_pooling1d(mr),
        mr_global_max_pooling2d(mr),
        mr_identity(mr),
        mr_leaky_relu(mr),
        mr_lstm(mr, 2),
        mr_masking(mr),
        mr_max_pooling2d(mr, .strides = {2}),
        mr_maximum(mr),
        mr_minimum(mr),
        mr_multiply(mr),
        mr_normalization(mr),
        mr_relu(mr),
        mr_rescaling(mr, 0.25),
        mr_reshape(mr, MR_SHAPE(MR_UNKNOWN, 2)),
        mr_separable_conv2d(mr, 3, {2}),
        mr_softmax(mr),
        mr_spatial_dropout1d(mr, 0),
        mr_spatial_dropout2d(mr, 0),
        mr_subtract(mr),
        mr_zero_padding2d(mr),
        mr_alpha_dropout(mr, 0),
        mr_average_pooling1d(mr, .strides = 2),
        mr_center_crop(mr, 2, 2),
        mr_conv1d(mr, 2, 3),
        mr_conv1d_transpose(mr, 2, 2),
        mr_conv2d_transpose(mr, 1, {2}),
        mr_cropping1d(mr),
        mr_cropping2d(mr, {{1, 0}, {0, 2}}),
        mr_depthwise_conv1d(mr, 2),
        mr_einsum_dense(mr, "ab,bc->ac", MR_SHAPE(2)),
        mr_gaussian_dropout(mr, 0),
        mr_gaussian_noise(mr, 0),
        mr_group_normalization(mr),
        mr_gru(mr, 2),
        mr_layer_normalization(mr),
        mr_max_pooling1d(mr, .strides = 2),
        mr_multi_head_attention(mr, 2, 2, .value_dim = 2),
        mr_permute(mr, MR_SHAPE(2, 1)),
        mr_prelu(mr),
        mr_random_brightness(mr, MR_NUMBERS(0.002, 0.002)),
        mr_random_contrast(mr, MR_NUMBERS(0, 0)),
        mr_random_crop(mr, 2, 2),
        mr_random_flip(mr),
        mr_random_rotation(mr, MR_NUMBERS(0.25, 0.25)),
        mr_random_translation(mr, MR_NUMBERS(0.5, 0.5), MR_NUMBERS(-0.3, -0.3)),
        mr_random_zoom(mr, MR_NUMBERS(0.3, 0.3)),
        mr_repeat_vector(mr, 2),
        mr_resizing(mr, 2, 5),
        mr_separable_conv1d(mr, 3, 2),
        mr_simple_rnn(mr, 2),
        mr_unit_normalization(mr),
        mr_up_sampling1d(mr),
        mr_up_sampling2d(mr),
        mr_zero_padding1d(mr),
    };
    assert_ok(mr);
    json_t *cases = load_cases(test);
    for (const layer_type *const *type = layer_types; *type; type++) {
        /* These are tested in whole models, or Keras lacks them. */
        bool found = (*type)->wraps || (*type)->keras.is_unknown ||
                     text_is_among((*type)->class_name, MR_NAMES("InputLayer", "Operation"));
        for (size_t i = 0; !found && i < COUNT_OF(layers); i++)
            found = layers[i]->type == *type && has_case_like(test, cases, layers[i]);
        if (!found)
            fail_msg("no constructor of %s gives the options of a case", (*type)->class_name);
    }
    json_decref(cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(outputs_masks_gradients_and_statistics_are_keras),
        TEST(every_layer_survives_its_description),
        TEST(every_constructor_has_keras_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
