/* Files of weights alone go into models built in C, and beside an architecture's JSON. */
#include "tests/support/support.h"

#include "core/storage/hdf5/hdf5.h"

#include <hdf5.h>
#include <string.h>

static const char *stored(fixture *test, const char *name)
{
    return source_path(test, arena_format(&test->memory, "tests/formats/keras_cases/weights_only/%s", name));
}

/* The model of keras_cases/generate.py, with another head if asked. */
static mr_model *classifier(mr_context *mr, int classes, const char *head)
{
    return mr_sequential(mr_input(mr, MR_SHAPE(4), "x"), mr_dense(mr, 5, "tanh", .name = "hidden"),
                         mr_batch_normalization(mr, .name = "norm"), mr_dense(mr, classes, .name = head));
}

static void expect_weights(fixture *test, mr_model *model, size_t count)
{
    assert_ok(test->mr);
    hdf5_file *file = hdf5_open(&test->error, stored(test, "expected.h5"));
    for (size_t i = 0; i < count; i++) {
        mr_array ours = mr_model_weight(model, i);
        float theirs[20];
        assert_true(hdf5_read_array(&test->error, file, ours.name, MR_FLOAT32, ours.shape, theirs));
        assert_close(ours.data, theirs, (size_t)mr_shape_size(ours.shape), 0);
    }
    hdf5_close(file);
}

static void every_layout_loads_in_order(void **state)
{
    fixture *test = *state;
    for (const char *const *name =
             MR_NAMES("keras2.h5", "keras3.weights.h5", "keras2_archive.weights.h5", "windows.weights.h5");
         *name; name++) {
        mr_model *model = classifier(test->mr, 3, "head");
        mr_model_load_weights(model, stored(test, *name));
        expect_weights(test, model, 8);
    }
}

static void a_new_head_is_kept_when_asked_and_refused_otherwise(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("keras2.h5", "keras3.weights.h5"); *name; name++) {
        mr_model *model = classifier(test->mr, 7, "head");
        float before = *(const float *)mr_model_weight(model, 0).data;
        assert_int_equal(mr_model_load_weights(model, stored(test, *name)), MR_BAD_DATA);
        assert_error(test->mr, *name, "layer \"head\"", "kernel is 5x7, the file has 5x3");
        assert_true(*(const float *)mr_model_weight(model, 0).data == before);
        mr_model_load_weights(model, stored(test, *name), .skip_mismatch = true);
        expect_weights(test, model, 6);

        model = classifier(test->mr, 3, "renamed");
        mr_model_load_weights(model, stored(test, *name), .by_name = true);
        expect_weights(test, model, 6);
        assert_contains(text_string(&test->log), "warning", "layers: head", "layers: renamed");
    }
}

static void no_weight_in_the_file_is_passed_over_silently(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (const char *const *name = MR_NAMES("keras2.h5", "keras3.weights.h5"); *name; name++) {
        mr_model *body = mr_model_cut(classifier(mr, 3, "head"), "norm");
        mr_model_load_weights(body, stored(test, *name));
        assert_error(mr, "2 layers with weights, the file has 3", "by_name");
        mr_model_load_weights(body, stored(test, *name), .by_name = true);
        expect_weights(test, body, 6);
        mr_model_load_weights(mr_sequential(mr_input(mr, MR_SHAPE(4)), mr_dense(mr, 5)), stored(test, *name),
                              .by_name = true);
        assert_error(mr, "no layer of the model");
    }
}

static void an_architecture_finds_its_weights(void **state)
{
    fixture *test = *state;
    expect_weights(test, mr_model_load(test->mr, stored(test, "keras2.json")), 8);
    expect_weights(test, mr_model_load(test->mr, stored(test, "keras3.json")), 8);

    size_t size;
    char *bytes = file_read(&test->error, stored(test, "keras3.json"), 1 << 20, &size);
    const char *alone = scratch_file(test, "unzipped/config.json", bytes, size);
    memory_free(bytes);
    assert_null(mr_model_load(test->mr, alone));
    assert_error(test->mr, "config.json", "without weights");
    mr_model *model = mr_model_load(test->mr, alone, .weights = stored(test, "keras2.h5"));
    expect_weights(test, model, 8);
    mr_model_save(model, scratch_path(test, "unzipped/model.weights.h5"));
    expect_weights(test, mr_model_load(test->mr, scratch_path(test, "unzipped")), 8);
}

static void a_whole_model_serves_as_weights(void **state)
{
    fixture *test = *state;
    mr_model *source = mr_model_load(test->mr, stored(test, "keras3.json"));
    for (const char *const *name = MR_NAMES("whole.keras", "whole.h5"); *name; name++) {
        mr_model_save(source, scratch_path(test, *name));
        mr_model *model = classifier(test->mr, 3, "head");
        mr_model_load_weights(model, scratch_path(test, *name), .by_name = true);
        expect_weights(test, model, 8);
    }
}

static void groups_that_link_to_themselves_are_refused(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "loop.weights.h5");
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t group = H5Gcreate2(file, "layers", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    for (const char *const *name = MR_NAMES("left", "right"); *name; name++)
        assert_true(H5Lcreate_hard(file, "layers", group, *name, H5P_DEFAULT, H5P_DEFAULT) >= 0);
    H5Gclose(group);
    H5Fclose(file);
    mr_model_load_weights(classifier(test->mr, 3, "head"), path);
    assert_error(test->mr, "loop.weights.h5", "no end");
}

static void no_weight_of_a_nested_model_is_passed_over_silently(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *whole = mr_model_as_layer(classifier(mr, 3, "head"), "base");
    mr_layer *less = mr_model_as_layer(mr_sequential(mr_input(mr, MR_SHAPE(4)), mr_dense(mr, 5)), "base");
    for (const char *const *name = MR_NAMES("nested.h5", "nested.weights.h5"); *name; name++) {
        const char *path = scratch_path(test, *name);
        mr_model_save(mr_sequential(mr_input(mr, MR_SHAPE(4)), whole), path);
        mr_model_load_weights(mr_sequential(mr_input(mr, MR_SHAPE(4)), less), path);
        assert_error(mr, "\"base\"", "another architecture");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_layout_loads_in_order),
        TEST(a_new_head_is_kept_when_asked_and_refused_otherwise),
        TEST(no_weight_in_the_file_is_passed_over_silently),
        TEST(an_architecture_finds_its_weights),
        TEST(a_whole_model_serves_as_weights),
        TEST(groups_that_link_to_themselves_are_refused),
        TEST(no_weight_of_a_nested_model_is_passed_over_silently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
