/* Models: their order and names, sharing, nesting, cutting, freezing, custom layers and descriptions. */
#include "core/model/description/conventions.h"
#include "core/model/description/description.h"
#include "tests/core/model_run.h"

static mr_layer *summing(mr_context *mr, int units, const char *name)
{
    return mr_dense(mr, units, .name = name, .kernel_initializer = "ones");
}

static void unnamed_layers_get_keras_names(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(4, 4, 1)), mr_conv2d(mr, 1, {1}), mr_relu(mr),
                                    mr_leaky_relu(mr), mr_elu(mr), mr_max_pooling2d(mr), mr_dense(mr, 2),
                                    mr_dense(mr, 2, .name = "dense_1"), mr_dense(mr, 2));
    assert_string_equal(layer_names(test, model),
                        "input_layer conv2d re_lu leaky_re_lu elu max_pooling2d dense dense_1 dense_2");
    assert_string_equal(mr_model_weight(model, 1).name, "conv2d/bias");
    assert_null(mr_sequential(mr_input(mr, MR_SHAPE(1)), summing(mr, 1, "a"), summing(mr, 1, "a")));
    assert_error(mr, "two layers are named \"a\"");
}

static mr_model *branching(mr_context *mr)
{
    mr_symbol *left = mr_input(mr, MR_SHAPE(2), "left");
    mr_symbol *right = mr_input(mr, MR_SHAPE(2), "right");
    mr_layer *again = summing(mr, 2, "again");
    mr_symbol *shallow = mr_call(summing(mr, 2, "shallow"), left);
    mr_symbol *deep = mr_call(again, mr_call(summing(mr, 2, "between"), mr_call(again, right)));
    mr_symbol *joined = mr_call(mr_add(mr, "joined"), shallow, deep);
    return mr_functional(MR_SYMBOLS(left, right),
                         MR_SYMBOLS(mr_call(summing(mr, 1, "side"), shallow), joined));
}

static void layers_are_in_keras_order(void **state)
{
    fixture *test = *state;
    assert_string_equal(layer_names(test, branching(test->mr)),
                        "right again left between shallow side joined");
}

static void a_shared_layer_has_one_set_of_weights_with_the_sum_of_the_gradients(void **state)
{
    fixture *test = *state;
    mr_layer *twice = mr_dense(test->mr, 1, .use_bias = MR_SET(false), .name = "twice");
    mr_model *model = mr_sequential(mr_input(test->mr, MR_SHAPE(1)), twice, twice);
    mr_model_set_weight(model, (mr_array){"twice/kernel", MR_FLOAT64, MR_SHAPE(1, 1), &(double){3}});
    assert_null(mr_model_weight(model, 1).data);
    run_result result = model_run(test, model, (run_request){true, .inputs = {FLOATS(MR_SHAPE(1, 1), 5)}});
    assert_values(result.outputs[0].data, 5 * 3 * 3);
    assert_values(result.weight_gradients[0].data, 5 * 2 * 3);
    assert_null(mr_call(twice, mr_input(test->mr, MR_SHAPE(2))));
    assert_error(test->mr, "twice", "1x1", "2x1");
}

/* One encoder applied to two inputs. */
static mr_model *siamese(mr_context *mr)
{
    mr_model *encoder = mr_sequential(mr_input(mr, MR_SHAPE(2)), summing(mr, 1, "sum"),
                                      mr_batch_normalization(mr, .momentum = MR_SET(0.5), .name = "norm"));
    mr_layer *nested = mr_model_as_layer(encoder, "encoder");
    mr_symbol *left = mr_input(mr, MR_SHAPE(2), "left");
    mr_symbol *right = mr_input(mr, MR_SHAPE(2), "right");
    mr_symbol *gap = mr_call(mr_subtract(mr), mr_call(nested, left), mr_call(nested, right));
    return mr_functional(MR_SYMBOLS(left, right), MR_SYMBOLS(mr_call(summing(mr, 1, "score"), gap)));
}

static float moved_mean(fixture *test, mr_model *model)
{
    run_request request = {
        true, .inputs = {FLOATS(MR_SHAPE(2, 2), 1, 2, 2, 3), FLOATS(MR_SHAPE(2, 2), 4, 4, 6, 6)}};
    return *(const float *)model_run(test, model, request).new_weights[4].data;
}

static void a_nested_model_counts_once_and_moves_its_statistics_at_each_call(void **state)
{
    fixture *test = *state;
    mr_model *model = siamese(test->mr);
    assert_string_equal(layer_names(test, model), "left right encoder subtract score");
    const mr_layer_info *encoder = mr_model_layer(model, 2);
    assert_string_equal(encoder->class_name, "Sequential");
    assert_int_equal(encoder->parameters, 7);
    assert_int_equal(encoder->trainable_parameters, 5);
    assert_string_equal(mr_model_weight(model, 4).name, "encoder/norm/moving_mean");
    assert_true(moved_mean(test, model) == (4.0F / 2 + 10) / 2);
}

static void freezing_reaches_inside_nested_models(void **state)
{
    fixture *test = *state;
    mr_model *model = siamese(test->mr);
    mr_model_set_trainable(model, "enc*", false);
    assert_int_equal(mr_model_layer(model, 2)->trainable_parameters, 0);
    assert_int_equal(mr_model_layer(model, 4)->trainable_parameters, 2);
    assert_true(moved_mean(test, model) == 0);
    mr_model_set_trainable(model, "sum", true);
    assert_int_equal(mr_model_layer(model, 2)->trainable_parameters, 3);
    assert_int_equal(mr_model_set_trainable(model, "decoder", false), MR_INVALID_ARGUMENT);
    assert_error(test->mr, "no layer", "decoder");
}

static void a_mask_passes_through_a_nested_model(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *inner = mr_sequential(mr_input(mr, MR_SHAPE(3, 1)), mr_rescaling(mr, 2, 1));
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(3, 1)), mr_masking(mr),
                                    mr_model_as_layer(inner, NULL), mr_global_average_pooling1d(mr));
    assert_values(model_output(test, model, FLOATS(MR_SHAPE(1, 3, 1), 1, 0, 3)), 5);
}

static void a_cut_model_shares_its_weights(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *whole = mr_sequential(mr_input(mr, MR_SHAPE(1), "x"), summing(mr, 1, "a"), summing(mr, 1, "b"));
    mr_model *part = mr_model_cut(whole, "a");
    assert_string_equal(layer_names(test, part), "x a");
    mr_model_set_weight(whole, (mr_array){"a/bias", MR_FLOAT32, MR_SHAPE(1), &(float){10}});
    assert_values(model_output(test, part, FLOATS(MR_SHAPE(1, 1), 2)), 12);
    assert_null(mr_model_cut(whole, "c"));
    assert_error(mr, "no layer \"c\"");
}

static void a_cut_model_needs_only_the_inputs_that_it_reads(void **state)
{
    fixture *test = *state;
    mr_model *part = mr_model_cut(branching(test->mr), "between");
    assert_string_equal(layer_names(test, part), "right again between");
    assert_null(mr_model_input(part, 1));
}

static void unknown_sizes_stay_unknown_and_known_ones_are_found(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_symbol *x = mr_call(mr_conv2d(mr, 5, {3}, {2}), mr_input(mr, MR_SHAPE(MR_UNKNOWN, 9, 3)));
    assert_shape(mr_symbol_describe(x).shape, "?x?x4x5");
    assert_shape(mr_symbol_describe(mr_call(mr_global_max_pooling2d(mr), x)).shape, "?x5");
    assert_null(mr_call(mr_dense(mr, 2), mr_call(mr_flatten(mr), x)));
    assert_error(mr, "Dense", "unknown");
}

static void a_model_must_be_connected_to_its_inputs(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = mr_input(mr, MR_SHAPE(1));
    mr_symbol *y = mr_call(mr_add(mr), x, mr_input(mr, MR_SHAPE(1)));
    assert_null(mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(y)));
    assert_error(mr, "not among the model's inputs");
    assert_null(mr_functional(MR_SYMBOLS(y), MR_SYMBOLS(y)));
    assert_error(mr, "mr_input");
    assert_null(mr_symbol_sibling(y, 1));
    assert_error(mr, "no output 1");
    mr_context *other = fixture_context(test, 1, 0);
    assert_null(mr_call(mr_flatten(mr), mr_input(other, MR_SHAPE(1))));
    assert_error(mr, "another context");
    assert_int_equal(mr_context_finish(other), 0);
}

static void first_weights_depend_on_the_seed_alone(void **state)
{
    fixture *test = *state;
    mr_context *contexts[] = {fixture_context(test, 1, 5), fixture_context(test, 2, 5),
                              fixture_context(test, 1, 6)};
    const float *kernels[3];
    for (int i = 0; i < 3; i++) {
        mr_context *mr = contexts[i];
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 2), mr_dense(mr, 2));
        kernels[i] = mr_model_weight(model, 2).data;
        assert_memory_not_equal(kernels[i], mr_model_weight(model, 0).data, 4 * sizeof(float));
    }
    assert_memory_equal(kernels[0], kernels[1], 4 * sizeof(float));
    assert_memory_not_equal(kernels[0], kernels[2], 4 * sizeof(float));
    for (int i = 0; i < 3; i++)
        assert_int_equal(mr_context_finish(contexts[i]), 0);
}

/* gain * dense(x), which also counts its batches and penalizes its output. */
static mr_tensor *gate(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_tensor *gain = mr_variable(builder, "gain", MR_SHAPE(1), "ones");
    mr_tensor *batches = mr_variable(builder, "batches", MR_SHAPE(1), "zeros", .non_trainable = true);
    mr_assign(builder, batches, mr_op_affine(batches, 1, 1));
    mr_tensor *y = mr_apply(builder, summing(mr_builder_context(builder), 1, "inner"), inputs[0]);
    mr_add_loss(builder, y);
    return mr_op_multiply(y, gain);
}

static void a_custom_layer_has_weights_gradients_and_state(void **state)
{
    fixture *test = *state;
    mr_model *model =
        mr_sequential(mr_input(test->mr, MR_SHAPE(2)), mr_custom_layer(test->mr, "MyGate", gate));
    assert_string_equal(mr_model_weight(model, 2).name, "my_gate/inner/kernel");
    run_result result =
        model_run(test, model, (run_request){true, .inputs = {FLOATS(MR_SHAPE(2, 2), 1, 2, 3, 4)}});
    assert_values(result.outputs[0].data, 3, 7);
    assert_values(result.weight_gradients[0].data, 10);
    assert_values(result.weight_gradients[2].data, 4, 6);
    assert_values(result.new_weights[1].data, 1);
    assert_true(result.added_loss == 5);
}

static void a_description_gives_the_same_model(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *models[] = {branching(mr), siamese(mr),
                          mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_custom_layer(mr, "MyGate", gate))};
    mr_register_layer(mr, "MyGate", gate, NULL);
    mr_model_set_trainable(models[1], "norm", false);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        json_t *first = model_describe(models[i]);
        mr_model *copy = model_from_description(mr, first);
        assert_string_equal(layer_names(test, copy), layer_names(test, models[i]));
        assert_int_equal(copy->weights.count, models[i]->weights.count);
        json_t *second = model_describe(copy);
        assert_true(json_equal(first, second));
        json_decref(first);
        json_decref(second);
    }
}

static void a_changed_architecture_is_named_but_freezing_is_no_change(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    json_t *descriptions[3];
    for (int i = 0; i < 3; i++) {
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, i < 2 ? 3 : 4));
        mr_model_set_trainable(model, "*", i != 1);
        descriptions[i] = model_describe(model);
    }
    assert_true(descriptions_match(&mr->error, descriptions[1], descriptions[0]));
    assert_false(descriptions_match(&mr->error, descriptions[2], descriptions[0]));
    assert_error(mr, "dense", "units is 4 here, but was 3");
    for (int i = 0; i < 3; i++)
        json_decref(descriptions[i]);
}

static void a_layer_takes_the_conventions_that_its_run_had(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *gate = mr_activation(mr, "hard_sigmoid", .name = "gate");
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), gate);
    json_t *before = model_describe(model);
    gate->conventions = &keras2_conventions;
    json_t *now = model_describe(model);
    assert_true(descriptions_match(&mr->error, now, before));
    assert_true(model_take_conventions(model, before));
    assert_false(gate->conventions->steep_hard_sigmoid);
    assert_contains(text_string(&test->log), "\"gate\"", "as in Keras 3");
    json_decref(before);
    json_decref(now);
}

static void a_layer_stored_as_of_keras2_has_its_hard_sigmoid(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    json_t *stored =
        model_describe(mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_activation(mr, "hard_sigmoid")));
    json_object_set_new(json_array_get(json_object_get(stored, "layers"), 1), "keras2", json_true());
    mr_model *model = model_from_description(mr, stored);
    mr_array input = {.shape = MR_SHAPE(1, 1), .data = (float[]){1}};
    assert_close(mr_predict_arrays(mr_estimator_new(model), &input, 1)->data, ((float[]){0.7F}), 1, 1e-6);
    json_t *again = model_describe(model);
    assert_true(json_equal(again, stored));
    json_decref(stored);
    json_decref(again);
}

/* From a state of 10.5, it adds each step and 100. The last step is padding. */
static float sum_of_steps(fixture *test, mr_model *model)
{
    for (const char *const *name = MR_NAMES("sum/kernel", "sum/recurrent_kernel"); *name; name++)
        mr_model_set_weight(model, (mr_array){*name, MR_FLOAT32, MR_SHAPE(1, 1), (float[]){1}});
    mr_model_set_weight(model, (mr_array){"sum/bias", MR_FLOAT32, MR_SHAPE(1), (float[]){100}});
    run_request request = {.inputs = {FLOATS(MR_SHAPE(1, 3, 1), 2, 3, -1), FLOATS(MR_SHAPE(1, 1), 10.5F)}};
    return *(const float *)model_run(test, model, request).outputs[0].data;
}

static void padding_is_skipped_beside_an_initial_state_except_in_format_1(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *x = mr_input(mr, MR_SHAPE(3, 1));
    mr_symbol *start = mr_input(mr, MR_SHAPE(1), .dtype = MR_INT32);
    mr_layer *sum = mr_simple_rnn(mr, 1, .activation = "linear", .name = "sum");
    mr_symbol *y = mr_call(sum, mr_call(mr_masking(mr, -1), x), start);
    mr_model *model = mr_functional(MR_SYMBOLS(x, start), MR_SYMBOLS(y));
    assert_float_equal(sum_of_steps(test, model), 215, 0);

    json_t *now = model_describe(model);
    json_t *old = json_deep_copy(now);
    for (size_t i = 0; i < model->calls.count; i++) {
        json_object_del(json_array_get(json_object_get(json_object_get(old, "model"), "calls"), i), "masks");
        json_object_del(json_object_get(json_array_get(json_object_get(old, "layers"), i), "config"),
                        "casts");
    }
    assert_true(descriptions_match(&mr->error, now, old));
    assert_float_equal(sum_of_steps(test, model_from_description(mr, old)), 315.5F, 0);
    json_decref(now);
    json_decref(old);
}

static mr_tensor *negate(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder;
    (void)user_data;
    return mr_op_negative(inputs[0]);
}

static void a_custom_layer_with_a_built_in_name_stays_custom(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    json_t *description =
        model_describe(mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_custom_layer(mr, "ReLU", negate)));
    assert_null(model_from_description(mr, description));
    assert_error(mr, "ReLU", "mr_register_layer");
    mr_register_layer(mr, "ReLU", negate, NULL);
    assert_values(model_output(test, model_from_description(mr, description), FLOATS(MR_SHAPE(1, 1), 2)), -2);
    json_decref(description);
}

static void nesting_that_multiplies_the_calls_is_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_identity(mr));
    for (int depth = 0; model && depth < MOST_NESTING; depth++) {
        mr_layer *inner = mr_model_as_layer(model, NULL);
        model = mr_sequential(mr_input(mr, MR_SHAPE(1)), inner, inner);
    }
    assert_error(mr, "calls layers", "limit");
}

static void a_frozen_custom_layer_is_frozen_throughout_when_it_is_loaded(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_register_layer(mr, "MyGate", gate, NULL);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_custom_layer(mr, "MyGate", gate));
    mr_model_set_trainable(model, "my_gate", false);
    json_t *description = model_describe(model);
    assert_int_equal(mr_model_layer(model_from_description(mr, description), 1)->trainable_parameters, 0);
    json_decref(description);
}

static mr_tensor *two_steps(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_context *mr = mr_builder_context(builder);
    return mr_apply(builder, mr_dense(mr, 1, .name = "second"),
                    mr_apply(builder, mr_dense(mr, 3, .name = "first"), inputs[0]));
}

static void the_layers_that_a_custom_one_applies_keep_their_settings_when_it_is_loaded(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_register_layer(mr, "TwoSteps", two_steps, NULL);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_custom_layer(mr, "TwoSteps", two_steps));
    mr_model_set_trainable(model, "first", false);
    mr_model_set_precision(model, "mixed_float16", .layers = "second");
    json_t *description = model_describe(model);
    mr_model *loaded = model_from_description(mr, description);
    assert_int_equal(mr_model_layer(loaded, 1)->trainable_parameters, 3 + 1);
    assert_true(mr_model_loss_scale(loaded) > 1);
    json_decref(description);
}

static mr_tensor *reuse_a_name(mr_builder *builder, mr_tensor *const *inputs, void *activation)
{
    mr_context *mr = mr_builder_context(builder);
    mr_tensor *x = mr_apply(builder, mr_dense(mr, 2, "relu", "step"), inputs[0]);
    return mr_apply(builder, mr_dense(mr, 2, activation, "step"), x);
}

static void applied_layers_of_one_name_must_be_alike(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_symbol *x = mr_input(mr, MR_SHAPE(2));
    assert_non_null(mr_call(mr_custom_layer(mr, "Twice", reuse_a_name, (char[]){"relu"}), x));
    assert_null(mr_call(mr_custom_layer(mr, "Twice", reuse_a_name, (char[]){"softmax"}), x));
    assert_error(mr, "two different layers", "step");
}

static void listing_the_weights_again_takes_no_more_memory(void **state)
{
    mr_model *model = siamese(((fixture *)*state)->mr);
    const char *unused = model->base.memory.next;
    assert_true(model_list_weights(model));
    assert_ptr_equal(model->base.memory.next, unused);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(unnamed_layers_get_keras_names),
        TEST(layers_are_in_keras_order),
        TEST(a_shared_layer_has_one_set_of_weights_with_the_sum_of_the_gradients),
        TEST(a_nested_model_counts_once_and_moves_its_statistics_at_each_call),
        TEST(freezing_reaches_inside_nested_models),
        TEST(a_mask_passes_through_a_nested_model),
        TEST(a_cut_model_shares_its_weights),
        TEST(a_cut_model_needs_only_the_inputs_that_it_reads),
        TEST(unknown_sizes_stay_unknown_and_known_ones_are_found),
        TEST(a_model_must_be_connected_to_its_inputs),
        TEST(first_weights_depend_on_the_seed_alone),
        TEST(a_custom_layer_has_weights_gradients_and_state),
        TEST(a_description_gives_the_same_model),
        TEST(a_changed_architecture_is_named_but_freezing_is_no_change),
        TEST(a_layer_takes_the_conventions_that_its_run_had),
        TEST(a_layer_stored_as_of_keras2_has_its_hard_sigmoid),
        TEST(padding_is_skipped_beside_an_initial_state_except_in_format_1),
        TEST(a_custom_layer_with_a_built_in_name_stays_custom),
        TEST(nesting_that_multiplies_the_calls_is_refused),
        TEST(the_layers_that_a_custom_one_applies_keep_their_settings_when_it_is_loaded),
        TEST(a_frozen_custom_layer_is_frozen_throughout_when_it_is_loaded),
        TEST(applied_layers_of_one_name_must_be_alike),
        TEST(listing_the_weights_again_takes_no_more_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
