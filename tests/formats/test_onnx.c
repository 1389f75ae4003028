/* What an ONNX file declares, and what the export refuses. onnx_runtimes.py checks what the files compute. */
#include "tests/support/support.h"

#include "core/storage/file.h"
#include "formats/onnx/convert/onnx.pb-c.h"

#include <glob.h>

static void append_ends(text *out, Onnx__ValueInfoProto *const *ends, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Onnx__TypeProto__Tensor *type = ends[i]->type->tensor_type;
        text_append(
            out, "%s %s", ends[i]->name,
            protobuf_c_enum_descriptor_get_value(&onnx__tensor_proto__data_type__descriptor, type->elem_type)
                ->name);
        for (size_t axis = 0; axis < type->shape->n_dim; axis++) {
            const Onnx__TensorShapeProto__Dimension *dim = type->shape->dim[axis];
            if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
                text_append(out, " %d", (int)dim->dim_value);
            else
                text_append(out, " %s", dim->value_case ? dim->dim_param : "?");
        }
        text_append(out, "; ");
    }
}

/* "inputs -> outputs | operators | metadata" */
static const char *exported(fixture *test, mr_model *model)
{
    const char *path = scratch_path(test, "model.onnx");
    mr_model_save(model, path);
    assert_ok(test->mr);
    size_t size;
    uint8_t *bytes = file_read(&test->error, path, SIZE_MAX / 2, &size);
    Onnx__ModelProto *message = onnx__model_proto__unpack(NULL, size, bytes);
    assert_non_null(message);
    text out = {.memory = &test->memory};
    append_ends(&out, message->graph->input, message->graph->n_input);
    text_append(&out, "-> ");
    append_ends(&out, message->graph->output, message->graph->n_output);
    text_append(&out, "|");
    for (size_t i = 0; i < message->graph->n_node; i++)
        text_append(&out, " %s", message->graph->node[i]->op_type);
    text_append(&out, " |");
    for (size_t i = 0; i < message->n_metadata_props; i++)
        text_append(&out, " %s=%s", message->metadata_props[i]->key, message->metadata_props[i]->value);
    onnx__model_proto__free_unpacked(message, NULL);
    memory_free(bytes);
    return text_string(&out);
}

static void a_classifier_is_a_few_plain_operators_with_its_classes(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(4), .name = "x"), mr_dense(mr, 3, .activation = "relu"),
                      mr_dropout(mr, 0.5), mr_dense(mr, 2, .activation = "softmax", .name = "y"));
    mr_model_set_class_names(model, MR_NAMES("\"caf\xc3\xa9\"", "caf\xe9"));
    mr_model_set_preprocessing(model, "{}");
    assert_string_equal(
        exported(test, model),
        "x FLOAT batch 4; -> y FLOAT batch 2; | MatMul Add Relu MatMul Add Softmax Identity | "
        "class_names=[\"\\\"caf\xc3\xa9\\\"\", \"caf%E9\"] preprocessing={}");
}

static void names_order_and_types_are_kept(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *z = mr_input(mr, MR_SHAPE(2), "z", MR_UINT8);
    mr_symbol *a = mr_input(mr, MR_SHAPE(2), "a", MR_FLOAT16);
    mr_symbol *unused = mr_input(mr, MR_SHAPE(1), "unused", MR_BOOL);
    mr_symbol *sum = mr_call(mr_add(mr, .name = "sum"), z, a);
    mr_symbol *whole = mr_call(mr_operation(mr, "cast", .dtype = "int64", .name = "whole"), sum);
    mr_symbol *half = mr_call(mr_dense(mr, 1, .name = "half"), sum);
    mr_symbol *best = mr_call(mr_operation(mr, "argmax", .keepdims = true, .name = "best"), sum);
    mr_symbol *wide = mr_call(mr_operation(mr, "cast", .dtype = "float32", .name = "wide"), half);
    mr_model *model = mr_functional(MR_SYMBOLS(z, a, unused), MR_SYMBOLS(whole, sum, half, z, best, wide));
    mr_model_set_precision(model, "mixed_float16", .layers = "[!s]*");
    assert_contains(exported(test, model),
                    "z UINT8 batch 2; a FLOAT16 batch 2; unused BOOL batch 1; -> whole INT64 "
                    "batch 2; sum FLOAT batch 2; half FLOAT16 batch 1; z UINT8 batch 2; best INT64 batch 1; "
                    "wide FLOAT batch 1; |");
}

static void open_sizes_are_tied_only_where_the_model_ties_them(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_symbol *inputs[5] = {0};
    for (int i = 0; i < 4; i++)
        inputs[i] = mr_input(mr, MR_SHAPE(MR_UNKNOWN, 2), .name = MR_NAMES("a", "b", "c", "d")[i]);
    mr_symbol *y =
        mr_call(mr_multi_head_attention(mr, 1, 2, .name = "y"), mr_call(mr_add(mr), inputs[0], inputs[2]),
                mr_call(mr_add(mr), inputs[1], inputs[3]));
    assert_contains(exported(test, mr_functional(inputs, MR_SYMBOLS(y))),
                    "a FLOAT batch a_axis1 2; b FLOAT batch b_axis1 2; c FLOAT batch a_axis1 2; "
                    "d FLOAT batch b_axis1 2; -> y FLOAT batch a_axis1 2;");
}

static void doubling(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_add_prediction(builder, "twice", mr_op_affine(mr_feature(builder, "x"), 2, 0));
}

static void a_model_fn_exports_once_it_has_seen_its_features(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_from_fn(test->mr, doubling, NULL);
    mr_model_save(model, scratch_path(test, "early.onnx"));
    assert_error(test->mr, "early.onnx", "\"x\"", "train or predict");
    mr_predict_arrays(mr_estimator_new(model),
                      &(mr_array){"x", MR_INT32, MR_SHAPE(1, 3), (int32_t[]){1, 2, 3}}, 1);
    assert_contains(exported(test, model), "x INT32 batch 3; -> twice FLOAT batch 3; | Cast Mul");
}

static void sizes_that_cannot_be_followed_are_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *path = scratch_path(test, "crop.onnx");
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN, MR_UNKNOWN, 3)),
                                    mr_center_crop(mr, 9, 9, .name = "middle"));
    assert_int_equal(mr_model_save(model, path), MR_UNSUPPORTED);
    assert_error(mr, "crop.onnx", "\"middle\"", "fixed sizes");
    assert_false(file_exists(path));
    model = mr_sequential(mr_input(mr, MR_SHAPE(20, 30, 3)), mr_model_as_layer(model, "fixed"));
    assert_contains(exported(test, model), "fixed FLOAT batch 9 9 3");
}

static mr_model *sliced(mr_context *mr, const char *index)
{
    return mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN, 1)),
                         mr_operation(mr, "get_item", .index = index, .name = "cut"),
                         mr_global_average_pooling1d(mr));
}

static void a_slice_of_an_open_axis_is_held_to_its_length(void **state)
{
    fixture *test = *state;
    assert_contains(exported(test, sliced(test->mr, ":, -64:")), "Slice Reshape ReduceSum");
    assert_contains(text_string(&test->log), "warning", "\"cut\" takes 64 positions");
    mr_model_save(sliced(test->mr, ":, :300"), scratch_path(test, "cut.onnx"));
    assert_error(test->mr, "\"cut\"", "fixed sizes");
    mr_model_save(sliced(test->mr, ":, -100000:"), scratch_path(test, "cut.onnx"));
    assert_error(test->mr, "\"cut\"", "fixed sizes");
}

static void attention_runs_over_images_of_open_size(void **state)
{
    fixture *test = *state;
    mr_symbol *x = mr_input(test->mr, MR_SHAPE(MR_UNKNOWN, MR_UNKNOWN, 2), "x");
    mr_symbol *y = mr_call(mr_multi_head_attention(test->mr, 2, 2, .name = "y"), x, x);
    assert_contains(exported(test, mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(y))),
                    "y FLOAT batch x_axis1 x_axis2 2");
}

static void every_keras_case_exports(void **state)
{
    fixture *test = *state;
    glob_t found;
    assert_int_equal(glob(source_path(test, "tests/formats/keras_cases/*_k[23]*/model.*"), 0, NULL, &found),
                     0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        mr_scope *scope = mr_scope_begin(test->mr);
        assert_contains(exported(test, mr_model_load(test->mr, found.gl_pathv[i])), " batch");
        mr_scope_end(scope);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_classifier_is_a_few_plain_operators_with_its_classes),
        TEST(names_order_and_types_are_kept),
        TEST(open_sizes_are_tied_only_where_the_model_ties_them),
        TEST(a_model_fn_exports_once_it_has_seen_its_features),
        TEST(sizes_that_cannot_be_followed_are_refused),
        TEST(a_slice_of_an_open_axis_is_held_to_its_length),
        TEST(attention_runs_over_images_of_open_size),
        TEST(every_keras_case_exports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
