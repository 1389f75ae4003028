/* The tiny pretrained models in cases/. */
#include "tests/formats/hub/case.h"

#include "core/base/array.h"

#include <string.h>

const char *case_path(fixture *test, const char *name)
{
    return source_path(test, arena_format(&test->memory, "tests/formats/hub/cases/%s", name));
}

mr_model *case_load(fixture *test, const char *name)
{
    mr_model *model = mr_model_load(test->mr, case_path(test, name));
    assert_ok(test->mr);
    return model;
}

static void copy_folder(fixture *test, const char *from, const char *to)
{
    name_list names = {0};
    assert_true(folder_list(&test->memory, from, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *source = arena_format(&test->memory, "%s/%s", from, names.items[i]);
        const char *target = arena_format(&test->memory, "%s/%s", to, names.items[i]);
        if (file_is_folder(source)) {
            copy_folder(test, source, target);
            continue;
        }
        size_t size;
        void *bytes = file_read(&test->error, source, SIZE_MAX, &size);
        scratch_file(test, target, bytes, size);
        memory_free(bytes);
    }
}

const char *case_copy(fixture *test, const char *name)
{
    const char *folder = scratch_path(test, "copy");
    remove_folder(folder);
    copy_folder(test, case_path(test, name), "copy");
    return folder;
}

static const char *with_double_quotes(fixture *test, const char *content)
{
    char *copy = arena_string(&test->memory, content);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

void write_quoted(fixture *test, const char *folder, const char *name, const char *content)
{
    FILE *file = fopen(arena_format(&test->memory, "%s/%s", folder, name), "w");
    assert_non_null(file);
    assert_true(fputs(with_double_quotes(test, content), file) >= 0);
    assert_int_equal(fclose(file), 0);
}

json_t *read_json(fixture *test, const char *folder, const char *name)
{
    json_t *content = json_load_file(arena_format(&test->memory, "%s/%s", folder, name), 0, NULL);
    assert_non_null(content);
    return content;
}

const char *case_copy_with(fixture *test, const char *name, const char *keys)
{
    const char *folder = case_copy(test, name);
    json_t *config = read_json(test, folder, "config.json");
    assert_int_equal(json_object_update_new(config, json_loads(with_double_quotes(test, keys), 0, NULL)), 0);
    assert_int_equal(json_dump_file(config, scratch_path(test, "copy/config.json"), 0), 0);
    json_decref(config);
    return folder;
}

json_t *case_answers(fixture *test, const char *name)
{
    return read_json(test, case_path(test, "."), arena_format(&test->memory, "%s.json", name));
}

mr_dataset *case_batches(fixture *test, mr_model *model, const char *table, int64_t batch_size)
{
    const char *preprocessing = mr_model_preprocessing(model);
    mr_dataset *source = mr_dataset_open(test->mr, case_path(test, table), .preprocessing = preprocessing);
    return mr_dataset_batch(mr_dataset_prepare(source, preprocessing), batch_size);
}

static void append_floats(fixture *test, float_list *list, mr_array values)
{
    for (int64_t i = 0; i < mr_shape_size(values.shape); i++)
        assert_true(LIST_PUSH(&test->memory, list, ((const float *)values.data)[i]));
}

float_list floats_of_json(fixture *test, const json_t *numbers)
{
    float_list list = {0};
    for (size_t i = 0; i < json_array_size(numbers); i++)
        assert_true(LIST_PUSH(&test->memory, &list, (float)json_number_value(json_array_get(numbers, i))));
    return list;
}

float_list case_predict(fixture *test, mr_estimator *estimator, mr_dataset *batches)
{
    float_list list = {0};
    mr_predictions *stream = mr_predict(estimator, .dataset = batches);
    for (const mr_prediction *one; (one = mr_predictions_next(stream));)
        append_floats(test, &list, one->outputs[0]);
    assert_ok(test->mr);
    return list;
}

float_list all_weights(fixture *test, mr_model *model)
{
    float_list list = {0};
    for (size_t i = 0; mr_model_weight(model, i).data; i++)
        append_floats(test, &list, mr_model_weight(model, i));
    assert_ok(test->mr);
    return list;
}

file_tensors folder_tensors(fixture *test, const char *folder)
{
    file_tensors tensors = {0};
    assert_true(safetensors_read_folder(test->mr, &test->memory, folder, &tensors));
    return tensors;
}

file_tensors saved_tensors(fixture *test, mr_model *model, const char *name)
{
    mr_model_save(model, scratch_path(test, name));
    assert_ok(test->mr);
    return folder_tensors(test, scratch_path(test, name));
}

const file_tensor *find_tensor(file_tensors tensors, const char *name)
{
    for (size_t i = 0; i < tensors.count; i++)
        if (text_equal(tensors.items[i].name, name))
            return &tensors.items[i];
    return NULL;
}

float_list tensor_floats(fixture *test, const file_tensor *tensor)
{
    assert_non_null(tensor);
    size_t count = (size_t)mr_shape_size(tensor->shape);
    float *values = arena_allocate(&test->memory, count, sizeof *values);
    dtype_convert(values, MR_FLOAT32, tensor->file->bytes + tensor->offset, tensor->dtype, count);
    return (float_list){.items = values, .count = count};
}
