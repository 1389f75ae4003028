/* What loading says about files that are no sound model, and what saving keeps and refuses. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"
#include "core/training/setup.h"

#include <jansson.h>
#include <string.h>

static const char *case_file(fixture *test, const char *name)
{
    return source_path(test, arena_format(&test->memory, "tests/formats/keras_cases/%s", name));
}

static mr_model *load_text(fixture *test, const char *name, const char *contents)
{
    return mr_model_load(test->mr, scratch_file(test, name, contents, strlen(contents)));
}

/* Loads a configuration, written here with single quotes, beside a file without weights. */
static mr_model *load_config(fixture *test, const char *config)
{
    char *quoted = arena_string(&test->memory, config);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    hdf5_save(&test->error, hdf5_create(&test->error, "empty", 0), scratch_path(test, "model.h5"));
    return load_text(test, "model.json", quoted);
}

static mr_model *load_chain(fixture *test, const char *layers)
{
    return load_config(test,
                       arena_format(&test->memory, "{'class_name': 'Sequential', 'config': [%s]}", layers));
}

#define FIRST \
    "{'class_name': 'Dropout', 'config': {'name': 'first', 'rate': 0, 'batch_input_shape': [null, 3]}}"

static void files_that_are_no_model_are_explained(void **state)
{
    fixture *test = *state;
    const char *cases[][3] = {
        {"empty.h5", "", "empty"},
        {"pointer.h5", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"},
        {"page.keras", "\n<!DOCTYPE html>", "web page"},
        {"model.pkl", "\x80\x04", "pickle"},
        {"notes.txt", "hello", "not a model"},
        {"settings.json", "{\"hidden_size\": 8}", "not a Keras model"},
        {"half.json", "{\"class_name\": ", "cut short"},
        {"mine.json", "{\"class_name\": \"MyNet\", \"config\": {}}", "MyNet"},
        {"old.json", "{\"class_name\": \"Model\", \"keras_version\": \"1.2.2\"}", "Keras 1.2.2"},
        {"export/saved_model.pb", "\x08\x01", "SavedModel"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(load_text(test, cases[i][0], cases[i][1]));
        assert_error(test->mr, cases[i][0], cases[i][2]);
    }
    zip_save(&test->error, scratch_path(test, "photos.zip"), &(zip_content){"cat.jpg", "", 0}, 1);
    const char *paths[][2] = {
        {scratch_path(test, "export"), "SavedModel folder"},
        {test->folder, "holds no model"},
        {scratch_path(test, "absent.h5"), "check the path"},
        {scratch_path(test, "photos.zip"), "not a Keras model"},
        {case_file(test, "merge_layers_k2h5/data.h5"), "not a model"},
        {case_file(test, "weights_only/keras2.h5"), "only weights"},
        {case_file(test, "weights_only/keras3.weights.h5"), "only weights"},
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_null(mr_model_load(test->mr, paths[i][0]));
        assert_error(test->mr, paths[i][0], paths[i][1]);
    }
    assert_null(mr_model_load(test->mr, NULL));
    assert_error(test->mr, "path");
}

static void a_file_cut_anywhere_says_so(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("merge_layers_k2h5/model.h5", "merge_layers_k3zip/model.keras");
         *name; name++) {
        size_t size;
        char *bytes = file_read(&test->error, case_file(test, *name), 1 << 20, &size);
        for (size_t kept = 4; kept < size; kept = kept < size / 4 ? 2 * kept : kept + size / 7) {
            assert_null(mr_model_load(test->mr, scratch_file(test, "cut", bytes, kept)));
            assert_error(test->mr, "cut: ", "download it again");
        }
        memory_free(bytes);
    }
}

static void one_error_lists_all_that_is_unsupported(void **state)
{
    fixture *test = *state;
    assert_null(load_chain(
        test, FIRST ", {'class_name': 'Wavelet', 'config': {'name': 'a'}},"
                    "{'class_name': 'Dense', 'config': {'name': 'b', 'units': 2, 'tilt': 1}},"
                    "{'class_name': 'ReLU', 'config': {'name': 'c', 'threshold': NaN}},"
                    "{'class_name': 'Rescaling', 'config': {'name': 'e', 'scale': 2, 'dtype': 'uint8'}},"
                    "{'class_name': 'Lambda', 'config': {'name': 'd', 'function': ['x']}}"));
    assert_int_equal(mr_error_code(test->mr), MR_UNSUPPORTED);
    assert_error(test->mr, "model.json", "Wavelet", "\"b\"", "tilt", "threshold", "uint8", "Lambda",
                 "never run");
}

static void old_configurations_load(void **state)
{
    fixture *test = *state;
    mr_model *model =
        load_chain(test, FIRST ", {'class_name': 'ReLU', 'config': {'name': 'NaN', 'max_value': Infinity}}");
    assert_ok(test->mr);
    assert_string_equal(mr_symbol_describe(mr_model_input(model, 0)).name, "first_input");
    assert_string_equal(mr_symbol_describe(mr_model_output(model, 0)).name, "NaN");
    model = load_chain(test, "{'class_name': 'Sequential', 'name': 'base', 'config': [" FIRST "]}");
    assert_ok(test->mr);
    assert_int_equal(mr_symbol_describe(mr_model_input(model, 0)).shape.dims[1], 3);
}

static void a_broken_graph_is_refused(void **state)
{
    fixture *test = *state;
    const char *calls[][2] = {
        {"['y', 0, 0, {}]", "loop"},          {"['z', 0, 0, {}]", "missing call"},
        {"['x', 0, 5, {}]", "no output 5"},   {"['x', 0, 0, {'mask': ['x', 0, 0]}]", "argument mask"},
        {"['x', 0, 0, {'gain': 2}]", "gain"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_null(load_config(
            test,
            arena_format(&test->memory,
                         "{'class_name': 'Model', 'config': {'input_layers': [['x', 0, 0]], 'output_layers': "
                         "[['y', 0, 0]], 'layers': [{'class_name': 'InputLayer', 'config': {'name': 'x', "
                         "'batch_input_shape': [null, 2]}}, {'class_name': 'ReLU', 'config': {'name': 'y'}, "
                         "'inbound_nodes': [[%s]]}]}}",
                         calls[i][0])));
        assert_error(test->mr, "model.json", calls[i][1]);
    }
}

/* Replaces one value, somewhere inside, by one of another kind. */
static void mutate(json_t *value, random_stream *stream)
{
    size_t count = json_array_size(value) + json_object_size(value);
    size_t chosen = random_below(stream, count);
    void *member = json_object_iter(value);
    for (size_t i = 0; member && i < chosen; i++)
        member = json_object_iter_next(value, member);
    json_t *inner = member ? json_object_iter_value(member) : json_array_get(value, chosen);
    if (json_array_size(inner) + json_object_size(inner) && random_below(stream, 8)) {
        mutate(inner, stream);
        return;
    }
    const char *others[] = {
        "null", "0", "-1", "1", "2147483647", "\"x\"", "\"\"", "[]", "{}", "[[\"x\", 0, 0]]", "true"};
    json_t *other = json_loads(others[random_below(stream, COUNT_OF(others))], JSON_DECODE_ANY, NULL);
    assert_int_equal(member ? json_object_iter_set_new(value, member, other)
                            : json_array_set_new(value, chosen, other),
                     0);
}

static void any_wrong_value_in_a_configuration_loads_or_is_refused(void **state)
{
    fixture *test = *state;
    random_stream stream = {.key = 3};
    for (const char *const *name = MR_NAMES("nested_twice_k3zip/model.keras", "masked_lstm_k2zip/model.keras",
                                            "squeeze_and_excite_k3zip/model.keras");
         *name; name++) {
        zip_reader *zip = zip_reader_open(&test->error, case_file(test, *name));
        char *source = zip_reader_unpack(&test->error, zip, zip_reader_find(zip, "config.json"), 1 << 20);
        for (int trial = 0; trial < 200; trial++) {
            json_t *config = json_loads(source, 0, NULL);
            mutate(trial % 4 ? json_object_get(json_object_get(config, "config"), "layers") : config,
                   &stream);
            json_dump_file(config, scratch_path(test, "mutated.json"), 0);
            json_decref(config);
            mr_scope *scope = mr_scope_begin(test->mr);
            if (!mr_model_load(test->mr, scratch_path(test, "mutated.json"), case_file(test, *name))) {
                assert_int_not_equal(mr_error_code(test->mr), MR_OUT_OF_MEMORY);
                assert_error(test->mr, "mutated.json");
            }
            assert_ok(test->mr);
            mr_scope_end(scope);
        }
        memory_free(source);
        zip_reader_close(zip);
    }
}

static mr_tensor *scale(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_tensor *scaled = mr_op_multiply(inputs[0], mr_variable(builder, "factor", MR_SHAPE(2)));
    return mr_op_affine(scaled, 1, mr_builder_option(builder, "shift", 0));
}

static mr_tensor *square(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder;
    (void)user_data;
    return mr_op_square(inputs[0]);
}

static const float *predict(mr_model *model, const float *values, int64_t count)
{
    mr_array input = {.shape = MR_SHAPE(1, count), .data = values};
    const mr_array *outputs = mr_predict_arrays(mr_estimator_new(model), &input, 1);
    assert_non_null(outputs);
    return outputs[0].data;
}

static void a_program_supplies_custom_and_lambda_layers(void **state)
{
    fixture *test = *state;
    const char *path = case_file(test, "custom/model.keras");
    assert_null(mr_model_load(test->mr, path));
    assert_error(test->mr, "Scale", "Lambda", "\"square\"", "mr_register_layer");
    mr_register_layer(test->mr, "Scale", scale, NULL);
    mr_register_layer(test->mr, "square", square, NULL);
    for (int round = 0; round < 2; round++) {
        mr_model *model = mr_model_load(test->mr, path);
        assert_close(predict(model, (float[]){1, -1}, 2), ((float[]){2.5F * 2.5F, 2.5F * 2.5F}), 2, 1e-6);
        path = scratch_path(test, "again.keras");
        mr_model_save(model, path);
    }
    assert_contains(text_string(&test->log), "custom_objects");
}

static void every_activation_is_rewritten_for_keras2_or_refused_by_name(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const float values[] = {-7, -2.7F, -0.8F, -0.2F, 0.3F, 0.9F, 2.7F, 8};
    const char *path = scratch_path(test, "activation.h5");
    for (const char *const *name = MR_NAMES("celu", "hard_sigmoid", "hard_silu", "hard_swish", "hard_tanh",
                                            "leaky_relu", "log_sigmoid", "log_softmax", "relu6", "silu",
                                            "soft_shrink", "sparse_sigmoid", "tanh_shrink");
         *name; name++) {
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(8)), mr_activation(mr, *name));
        mr_model_save(model, path);
        assert_close(predict(mr_model_load(mr, path), values, 8), predict(model, values, 8), 8, 1e-6);
    }
    mr_model_save(mr_sequential(mr_input(mr, MR_SHAPE(8)), mr_dense(mr, 2, "sparsemax", .name = "top")),
                  path);
    assert_error(mr, "activation.h5", "\"top\"", "sparsemax", ".keras");
    assert_non_null(mr_model_load(mr, path));
}

static void a_saved_model_is_complete_and_always_the_same(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 2, .name = "block/top layer"));
    mr_model_set_class_names(model, MR_NAMES("crème", "Latin-1 \xe9"));
    mr_model_set_preprocessing(model, "{\"version\": 1}");
    const char *names[][2] = {{"model.keras", "block_top layer"}, {"MODEL.H5", "block/top_layer"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = scratch_path(test, names[i][0]);
        char *bytes[2];
        size_t sizes[2];
        for (int round = 0; round < 2; round++) {
            assert_int_equal(mr_model_save(model, path), MR_OK);
            bytes[round] = file_read(&test->error, path, 1 << 20, &sizes[round]);
        }
        assert_memory_equal(bytes[0], bytes[1], sizes[0]);
        mr_model *loaded = mr_model_load(mr, scratch_file(test, "misnamed.bin", bytes[0], sizes[0]));
        memory_free(bytes[0]);
        memory_free(bytes[1]);
        assert_ok(mr);
        assert_string_equal(mr_model_class_names(loaded)[1], "Latin-1 \xe9");
        assert_null(mr_model_class_names(loaded)[2]);
        assert_string_equal(mr_model_preprocessing(loaded), "{\"version\": 1}");
        assert_string_equal(mr_symbol_describe(mr_model_output(loaded, 0)).name, names[i][1]);
    }
    mr_model_save(model, scratch_path(test, "model.pt"));
    assert_error(mr, "model.pt", ".keras", ".h5");
    mr_model_save(model, scratch_path(test, "absent/model.keras"));
    assert_error(mr, "absent/model.keras", "cannot write");
}

static void a_layer_in_two_models_stays_one_or_is_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *twice = mr_dense(mr, 2, .name = "twice");
    mr_layer *inner = mr_model_as_layer(mr_sequential(mr_input(mr, MR_SHAPE(2)), twice), "inner");
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), inner, twice);
    mr_model_save(model, scratch_path(test, "model.h5"));
    mr_model *loaded = mr_model_load(mr, scratch_path(test, "model.h5"));
    assert_non_null(mr_model_weight(loaded, 1).data);
    assert_null(mr_model_weight(loaded, 2).data);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(mr, "\"twice\"", "share", ".h5");
    assert_false(file_exists(scratch_path(test, "model.keras")));
}

static const char *layer_names(fixture *test, mr_model *model)
{
    text names = {.memory = &test->memory};
    for (size_t i = 0; mr_model_layer(model, i); i++)
        text_append(&names, "%s ", mr_model_layer(model, i)->name);
    return text_string(&names);
}

/* Keras 3 lists dense_1 first in this model, since the operators of its mask make it the deeper one. */
static void saved_layers_are_in_the_order_that_masks_give_them_in_keras3(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_load(test->mr, case_file(test, "masks_reorder_layers_k3zip/model.keras"));
    for (int round = 0; round < 2; round++) {
        mr_model_save(model, scratch_path(test, "model.keras"));
        model = mr_model_load(test->mr, scratch_path(test, "model.keras"));
        assert_string_equal(layer_names(test, model),
                            "x dense_1 dense masking activation identity lstm lstm_1 y ");
    }
}

static void an_unknown_loss_stops_only_what_needs_it(void **state)
{
    fixture *test = *state;
    mr_model *model =
        load_config(test, "{'class_name': 'Sequential', 'config': [" FIRST "], 'compile_config': "
                          "{'optimizer': {'class_name': 'Lion', 'config': {}}, 'loss': 'dice_bce'}}");
    assert_close(predict(model, (float[]){1, 2, 3}, 3), ((float[]){1, 2, 3}), 3, 0);
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_contains(text_string(&test->log), "saved uncompiled", "Lion");
}

static void the_custom_layers_of_keras_applications_are_built_in(void **state)
{
    fixture *test = *state;
    mr_model *model = load_config(
        test,
        "{'class_name': 'Model', 'config': {'input_layers': [['x', 0, 0]], 'output_layers': [['y', 0, 0]], "
        "'layers': [{'class_name': 'InputLayer', 'config': {'name': 'x', 'batch_input_shape': [null, 2]}}, "
        "{'class_name': 'CustomScaleLayer', 'config': {'name': 'y', 'scale': 0.5}, "
        "'inbound_nodes': [[['x', 0, 0, {}], ['x', 0, 0, {}]]]}]}}");
    assert_close(predict(model, (float[]){2, -4}, 2), ((float[]){3, -6}), 2, 0);
}

static void an_operator_may_be_called_twice(void **state)
{
    fixture *test = *state;
    mr_model *model = load_config(
        test, "{'class_name': 'Model', 'config': {'input_layers': [['x', 0, 0]], 'output_layers': "
              "[['y', 1, 0]], 'layers': [{'class_name': 'InputLayer', 'config': {'name': 'x', "
              "'batch_input_shape': [null, 2]}}, {'class_name': 'TFOpLambda', 'config': {'name': 'y', "
              "'function': 'math.negative'}, 'inbound_nodes': [['x', 0, 0, {}], ['x', 0, 0, {}]]}]}}");
    assert_close(predict(model, (float[]){1, -2}, 2), ((float[]){-1, 2}), 2, 0);
}

static void an_activation_with_weights_is_refused(void **state)
{
    fixture *test = *state;
    assert_null(load_chain(test, FIRST ", {'class_name': 'Activation', 'config': {'name': 'a', 'activation': "
                                       "{'class_name': 'BatchNormalization', 'config': {}}}}"));
    assert_error(test->mr, "\"a\"", "activation has weights");
}

static mr_model *load_version(fixture *test, const char *version, const char *layer, const char *compiled)
{
    return load_config(test,
                       arena_format(&test->memory,
                                    "{'class_name': 'Sequential', 'keras_version': '%s', 'config': [" FIRST
                                    ", %s], 'compile_config': {%s}}",
                                    version, layer, compiled));
}

#define ACTIVATION(function) \
    "{'class_name': 'Activation', 'config': {'name': 'a', 'activation': " function "}}"
#define FUNCTION(name) "{'module': 'builtins', 'class_name': 'function', 'config': '" name "'}"

static void a_layer_or_activation_of_the_program_is_not_taken_for_keras(void **state)
{
    fixture *test = *state;
    const char *cases[][3] = {
        {"3.15.1", "{'module': null, 'class_name': 'Flatten', 'config': {'name': 'a'}}", "Flatten"},
        {"3.15.1", "{'module': 'my_keras.ops.layers', 'class_name': 'Add', 'config': {'name': 'a'}}", "Add"},
        {"2.19.0", "{'class_name': 'LayerNormalization', 'config': {'name': 'a'}}", "LayerNormalization"},
        {"2.19.0", "{'class_name': 'Flatten', 'config': {'name': 'a'}}", "Flatten"},
        {"3.15.1", ACTIVATION(FUNCTION("hard_swish")), "hard_swish"},
        {"2.19.0", ACTIVATION("'hard_swish'"), "hard_swish"},
        {"2.2.4", ACTIVATION("'gelu'"), "gelu"},
        {"3.15.1",
         ACTIVATION(
             "'relu', 'activity_regularizer': {'module': null, 'class_name': 'L2', 'config': {'l2': 1}}"),
         "L2"},
        {"2.4.0",
         ACTIVATION("'relu', 'activity_regularizer': {'class_name': 'L2', 'config': {'strength': 1}}"), "L2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(load_version(test, cases[i][0], cases[i][1], ""));
        assert_error(test->mr, "\"a\"", cases[i][2], "program's own");
    }
    assert_non_null(load_version(test, "2.4.0", ACTIVATION("'gelu'"), ""));
    assert_non_null(load_version(test, "2.1.0", "{'class_name': 'Flatten', 'config': {'name': 'a'}}", ""));
}

static mr_tensor *own_loss(mr_tensor *labels, mr_tensor *predictions, void *user_data)
{
    (void)user_data;
    return mr_op_subtract(labels, predictions);
}

static void training_code_of_the_program_is_not_taken_for_keras(void **state)
{
    fixture *test = *state;
    const struct {
        const char *version, *compiled;
        bool is_own;
    } cases[] = {
        {"3.15.1", "'loss': " FUNCTION("huber_loss"), true},
        {"3.15.1", "'loss': " FUNCTION("mse"), true},
        {"3.15.1", "'loss': " FUNCTION("Custom>huber"), true},
        {"3.15.1", "'loss': " FUNCTION("huber"), false},
        {"3.15.1", "'loss': {'module': null, 'class_name': 'Huber', 'config': {}}", true},
        {"3.15.1", "'loss': {'module': 'keras.losses', 'class_name': 'Huber', 'config': {}}", false},
        {"2.19.0", "'loss': {'class_name': 'Huber', 'config': {'reduction': 'auto'}}", true},
        {"2.19.0", "'loss': {'class_name': 'Custom>Hinge', 'config': {}}", true},
        {"2.19.0", "'metrics': ['precision']", true},
        {"3.15.1", "'metrics': ['precision']", false},
        {"3.15.1", "'metrics': ['rmse']", true},
        {"2.19.0", "'metrics': [{'class_name': 'MeanMetricWrapper', 'config': {'name': 'mse', 'fn': 'mse'}}]",
         true},
        {"2.19.0", "'optimizer': {'class_name': 'Addons>AdamW', 'config': {}}", true},
        {"2.12.0", "'optimizer': {'class_name': 'Custom>Adam', 'config': {'is_legacy_optimizer': false}}",
         false},
        {"3.15.1",
         "'optimizer': {'class_name': 'SGD', 'config': {'learning_rate': {'module': null, 'class_name': "
         "'CosineDecay', 'config': {'initial_learning_rate': 1, 'decay_steps': 9}}}}",
         true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_model *model = load_version(test, cases[i].version, ACTIVATION("'relu'"), cases[i].compiled);
        assert_ok(test->mr);
        const compiled_output *output = model->training->outputs;
        bool is_unknown = model->training->optimizer.problem || output->loss.problem ||
                          (output->metrics.count && output->metrics.items[0].part.problem);
        if (is_unknown != cases[i].is_own)
            fail_msg("%s", cases[i].compiled);
    }
    mr_register_loss(test->mr, "huber_loss", own_loss, NULL);
    assert_non_null(
        load_version(test, "3.15.1", ACTIVATION("'relu'"), cases[0].compiled)->training->outputs->loss.type);
}

static void an_architecture_may_start_with_a_byte_order_mark(void **state)
{
    fixture *test = *state;
    assert_non_null(load_config(test, "\xef\xbb\xbf\r\n{'class_name': 'Sequential', 'config': [" FIRST "]}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(files_that_are_no_model_are_explained),
        TEST(a_file_cut_anywhere_says_so),
        TEST(one_error_lists_all_that_is_unsupported),
        TEST(old_configurations_load),
        TEST(a_broken_graph_is_refused),
        TEST(any_wrong_value_in_a_configuration_loads_or_is_refused),
        TEST(a_program_supplies_custom_and_lambda_layers),
        TEST(every_activation_is_rewritten_for_keras2_or_refused_by_name),
        TEST(a_saved_model_is_complete_and_always_the_same),
        TEST(a_layer_in_two_models_stays_one_or_is_refused),
        TEST(saved_layers_are_in_the_order_that_masks_give_them_in_keras3),
        TEST(an_unknown_loss_stops_only_what_needs_it),
        TEST(the_custom_layers_of_keras_applications_are_built_in),
        TEST(an_operator_may_be_called_twice),
        TEST(an_activation_with_weights_is_refused),
        TEST(a_layer_or_activation_of_the_program_is_not_taken_for_keras),
        TEST(training_code_of_the_program_is_not_taken_for_keras),
        TEST(an_architecture_may_start_with_a_byte_order_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
