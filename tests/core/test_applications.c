/* The built-in networks, new heads, and the input conventions of keras.applications. */
#include "tests/core/model_run.h"

#include <stdio.h>

static int64_t count_parameters(mr_model *model)
{
    int64_t total = 0;
    for (size_t i = 0; mr_model_layer(model, i); i++)
        total += mr_model_layer(model, i)->parameters;
    return total;
}

static mr_shape output_shape(mr_model *model)
{
    return mr_symbol_describe(mr_model_output(model, 0)).shape;
}

static void assert_layout(fixture *test, mr_model *model, const char *path)
{
    assert_ok(test->mr);
    FILE *recorded = fopen(source_path(test, path), "r");
    assert_non_null(recorded);
    size_t index = 1;
    for (char line[200]; fgets(line, sizeof line, recorded); index++) {
        const mr_layer_info *layer = mr_model_layer(model, index);
        assert_non_null(layer);
        assert_string_equal(arena_format(&test->memory, "%s %s %lld %s\n", layer->name, layer->class_name,
                                         (long long)layer->parameters, shape_text(layer->output_shape).text),
                            line);
    }
    assert_null(mr_model_layer(model, index));
    assert_int_equal(fclose(recorded), 0);
}

static void networks_have_keras_layers_in_keras_order(void **state)
{
    fixture *test = *state;
    assert_layout(test, mr_resnet50(test->mr), "tests/core/layer_cases/resnet50.txt");
    assert_layout(test, mr_mobilenet_v2(test->mr, 7, MR_SHAPE(99, 64, 3), .alpha = 0.35),
                  "tests/core/layer_cases/mobilenet_v2.txt");
}

static void networks_have_keras_numbers_of_parameters(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_int_equal(count_parameters(mr_application(mr, "convnet")), 34826);
    assert_int_equal(count_parameters(mr_application(mr, "resnet50")), 25636712);
    assert_int_equal(count_parameters(mr_application(mr, "mobilenet_v2")), 3538984);
    assert_int_equal(count_parameters(mr_mobilenet_v2(mr, .alpha = 1.4)), 6156712);
    assert_int_equal(count_parameters(mr_resnet50(mr, .include_top = MR_SET(false))), 23587712);
}

static void a_network_ends_as_asked(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_shape(output_shape(mr_application(mr, "resnet50", 3, MR_SHAPE(28, 28, 1))), "?x3");
    assert_shape(output_shape(mr_resnet50(mr, .include_top = MR_SET(false))), "?x?x?x2048");
    mr_model *pooled = mr_resnet50(mr, .include_top = MR_SET(false), .pooling = "max");
    assert_string_equal(mr_symbol_describe(mr_model_output(pooled, 0)).name, "max_pool");
    assert_shape(output_shape(mr_mobilenet_v2(mr, .include_top = MR_SET(false), .pooling = "avg")), "?x1280");
}

static void bad_names_and_options_are_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_true(mr_is_application("mobilenet_v2"));
    assert_false(mr_is_application("model.h5") || mr_is_application(NULL));
    assert_null(mr_application(mr, "vgg16"));
    assert_error(mr, "vgg16", "convnet, mobilenet_v2, resnet50");
    assert_null(mr_application(mr, "convnet", .input_shape = MR_SHAPE(4, 4, 1)));
    assert_error(mr, "convnet", "larger inputs");
    assert_null(mr_mobilenet_v2(mr, .input_shape = MR_SHAPE(784)));
    assert_error(mr, "images", "784");
    assert_null(mr_resnet50(mr, -1));
    assert_error(mr, "classes is -1");
    assert_null(mr_resnet50(mr, .pooling = "mean"));
    assert_error(mr, "\"avg\" or \"max\"");
    assert_null(mr_mobilenet_v2(mr, .alpha = -1));
    assert_error(mr, "alpha");
    assert_null(mr_convnet(NULL));
}

/* A convolution called "base", and the layers that follow it. */
#define AFTER_BASE(mr, ...) \
    mr_sequential(mr_input(mr, MR_SHAPE(2, 2, 1), "x"), mr_conv2d(mr, 3, {1}, .name = "base"), __VA_ARGS__)

static void assert_new_head(fixture *test, mr_model *model, const char *names)
{
    mr_model *tuned = mr_model_new_head(model, .classes = 5);
    assert_string_equal(layer_names(test, tuned), names);
    assert_shape(output_shape(tuned), "?x5");
}

static void a_new_head_replaces_the_classifier_and_what_follows_it(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = AFTER_BASE(mr, mr_flatten(mr), mr_dense(mr, 4, "relu"), mr_dense(mr, 2, "softmax"));
    assert_new_head(test, model, "x base flatten dense new_head");
    assert_new_head(test, mr_model_new_head(model, 3), "x base flatten dense new_head");
    assert_new_head(test,
                    AFTER_BASE(mr, mr_flatten(mr), mr_dropout(mr, 0.5), mr_dense(mr, 2), mr_softmax(mr)),
                    "x base flatten dropout new_head");
    assert_new_head(test,
                    AFTER_BASE(mr, mr_conv2d(mr, 2, {1}), mr_global_average_pooling2d(mr), mr_softmax(mr)),
                    "x base new_head_pool new_head");
    assert_new_head(test, AFTER_BASE(mr, mr_max_pooling2d(mr), mr_conv2d(mr, 2, {1}), mr_flatten(mr)),
                    "x base max_pooling2d new_head_pool new_head");
}

static void a_new_head_keeps_a_headless_base_whole(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    assert_new_head(test, AFTER_BASE(mr, mr_relu(mr)), "x base re_lu new_head_pool new_head");
    assert_new_head(test, AFTER_BASE(mr, mr_global_max_pooling2d(mr)),
                    "x base global_max_pooling2d new_head");
    assert_new_head(test, AFTER_BASE(mr, mr_flatten(mr), mr_dense(mr, 4), mr_activation(mr, "relu")),
                    "x base flatten dense activation new_head");
    assert_new_head(test, mr_sequential(mr_input(mr, MR_SHAPE(3), "x"), mr_embedding(mr, 4, 2)),
                    "x embedding new_head_pool new_head");
    mr_model *first =
        mr_sequential(mr_input(mr, MR_SHAPE(1, 4, 4)),
                      mr_conv2d(mr, 7, {1}, .activation = "relu", .data_format = "channels_first"));
    assert_shape(mr_model_find_weight(mr_model_new_head(first, 5), "new_head/kernel").shape, "7x5");
}

static void a_new_head_finds_a_classifier_in_a_nested_model(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *whole = mr_model_as_layer(AFTER_BASE(mr, mr_flatten(mr), mr_dense(mr, 2)), "whole");
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2, 2, 1), "x"), whole, mr_softmax(mr));
    assert_new_head(test, model, "x whole new_head");
    assert_int_equal(count_parameters(mr_model_new_head(model, 5)), 6 + 13 * 5);
    mr_layer *top = mr_model_as_layer(mr_sequential(mr_input(mr, MR_SHAPE(12)), mr_dense(mr, 2)), "top");
    assert_new_head(test, AFTER_BASE(mr, mr_flatten(mr), top), "x base flatten new_head");
}

static void a_new_head_shares_the_base_and_comes_out_alike_every_time(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_convnet(test->mr);
    mr_model_set_preprocessing(model, "{}");
    mr_model_set_class_names(model, MR_NAMES("old"));
    mr_model *tuned = mr_model_new_head(model, 3);
    assert_ptr_equal(mr_model_weight(tuned, 0).data, mr_model_weight(model, 0).data);
    assert_string_equal(mr_model_preprocessing(tuned), "{}");
    assert_null(mr_model_class_names(tuned));
    mr_array images = {.shape = MR_SHAPE(1, 28, 28, 1), .data = random_floats(test, 784, 1)};
    const float *y = model_output(test, tuned, images);
    assert_values(&(float){y[0] + y[1] + y[2]}, 1);
    assert_close(model_output(test, mr_model_new_head(model, 3), images), y, 3, 0);
}

/* The two stages of docs/models.md, stopped after `steps` in all. Returns the base's kernel. */
static const float *fine_tune(fixture *test, const char *folder, int64_t steps)
{
    mr_context *mr = test->mr;
    static const int32_t labels[] = {0, 1, 2, 1, 0, 2};
    mr_array images = {.shape = MR_SHAPE(6, 2, 2, 1), .data = random_floats(test, 24, 1)};
    mr_dataset *data = mr_dataset_arrays(mr, images, {NULL, MR_INT32, MR_SHAPE(6), labels});
    data = mr_dataset_batch(mr_dataset_repeat(data, MR_FOREVER), 3);
    mr_model *old = AFTER_BASE(mr, mr_batch_normalization(mr), mr_flatten(mr), mr_dense(mr, 2, "softmax"));
    mr_model *model = mr_model_new_head(old, 3);
    mr_model_set_trainable(model, "*", false);
    mr_model_set_trainable(model, "new_head", true);
    mr_model_compile(model, mr_adam(mr), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_estimator *estimator = mr_estimator_new(model, .model_dir = scratch_path(test, folder));
    mr_train(estimator, .dataset = data, .max_steps = steps < 3 ? steps : 3);
    if (steps > 3) {
        mr_model_set_trainable(model, "*", true);
        mr_model_compile(model, .learning_rate = 0.1);
        mr_train(estimator, .dataset = data, .max_steps = steps);
    }
    assert_ok(mr);
    return mr_model_weight(old, 0).data;
}

static void fine_tuning_trains_the_base_once_unfrozen_and_resumes_in_either_stage(void **state)
{
    fixture *test = *state;
    const float *first = mr_model_weight(AFTER_BASE(test->mr, mr_flatten(test->mr)), 0).data;
    assert_close(fine_tune(test, "broken", 2), first, 3, 0);
    assert_memory_not_equal(fine_tune(test, "broken", 5), first, 3 * sizeof *first);
    const float *resumed = fine_tune(test, "broken", 8);
    assert_close(resumed, fine_tune(test, "unbroken", 8), 3, 0);
}

static void a_new_head_needs_classes_and_one_output(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_null(mr_model_new_head(mr_convnet(mr)));
    assert_error(mr, "classes");
    mr_symbol *x = mr_input(mr, MR_SHAPE(1));
    assert_null(mr_model_new_head(mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(x, x)), 2));
    assert_error(mr, "one output", "mr_model_cut");
    assert_null(mr_model_new_head(NULL, 2));
}

static void architectures_are_recognised_even_when_nested(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_string_equal(mr_model_input_convention(mr_model_new_head(mr_resnet50(mr), 2)), "caffe");
    assert_null(mr_model_input_convention(mr_convnet(mr)));
    assert_null(mr_model_input_convention(NULL));
    mr_symbol *x = mr_input(mr, MR_SHAPE(96, 96, 3));
    mr_layer *base = mr_model_as_layer(mr_mobilenet_v2(mr, .include_top = MR_SET(false)), NULL);
    assert_string_equal(mr_model_input_convention(mr_sequential(x, base)), "tf");
    assert_null(mr_model_input_convention(mr_sequential(x, mr_rescaling(mr, 2, -1), base)));
    mr_model *efficient =
        mr_sequential(x, mr_rescaling(mr, 1.0 / 255), mr_conv2d(mr, 1, {1}, .name = "stem_conv"),
                      mr_conv2d(mr, 1, {1}, .name = "block1a_project_conv"));
    assert_string_equal(mr_model_input_convention(efficient), "raw");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(networks_have_keras_layers_in_keras_order),
        TEST(networks_have_keras_numbers_of_parameters),
        TEST(a_network_ends_as_asked),
        TEST(bad_names_and_options_are_refused),
        TEST(a_new_head_replaces_the_classifier_and_what_follows_it),
        TEST(a_new_head_keeps_a_headless_base_whole),
        TEST(a_new_head_finds_a_classifier_in_a_nested_model),
        TEST(a_new_head_shares_the_base_and_comes_out_alike_every_time),
        TEST(fine_tuning_trains_the_base_once_unfrozen_and_resumes_in_either_stage),
        TEST(a_new_head_needs_classes_and_one_output),
        TEST(architectures_are_recognised_even_when_nested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
