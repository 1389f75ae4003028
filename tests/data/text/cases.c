/* The tokenizers and the expected tokens that make_cases.py has written. */
#include "tests/data/text/cases.h"

#include "core/base/array.h"
#include "data/preprocessing/remember.h"

json_t *cases_read(fixture *test, const char *key)
{
    json_t *all = json_load_file(source_path(test, "tests/data/text/cases.json"), 0, NULL);
    json_t *member = json_incref(json_object_get(all, key));
    json_decref(all);
    assert_non_null(member);
    return member;
}

static const char *preprocessing_of(fixture *test, json_t *files, int length, bool predicts_next)
{
    json_t *steps =
        json_pack("[{ss so ss si si sb sb sb}]", "stage", "subwords", "files", files, "model_type",
                  predicts_next ? "llama" : "bert", "length", length, "positions", 512, "predicts_next",
                  predicts_next, "token_types", !predicts_next, "lower_case", false);
    const char *preprocessing = remembered_text(&test->memory, steps);
    json_decref(steps);
    return preprocessing;
}

const char *encoder_preprocessing(fixture *test, int length)
{
    return preprocessing_of(test, cases_read(test, "encoder"), length, false);
}

const char *decoder_preprocessing(fixture *test, int length, const char *chat_template)
{
    json_t *files = cases_read(test, "decoder");
    if (chat_template) {
        json_t *templates = cases_read(test, "templates");
        const char *named = json_string_at(templates, chat_template);
        files = json_with(files, "chat_template.jinja", json_string(named ? named : chat_template));
        json_decref(templates);
    }
    return preprocessing_of(test, files, length, true);
}

const char *with_option(fixture *test, const char *preprocessing, const char *key, json_t *value)
{
    json_t *steps = remembered_parse(&test->error, preprocessing);
    json_t *entry = remembered_find(steps, "subwords");
    assert_int_equal(value ? json_object_set_new(entry, key, value) : json_object_del(entry, key), 0);
    const char *changed = remembered_text(&test->memory, steps);
    json_decref(steps);
    return changed;
}

mr_dataset *prepared_file(fixture *test, const char *name, const char *contents, const char *preprocessing)
{
    const char *path = scratch_text(test, name, contents);
    return mr_dataset_prepare(mr_dataset_open(test->mr, path, .preprocessing = preprocessing), preprocessing);
}

void assert_case(fixture *test, const json_t *one, const char *preprocessing)
{
    const char *line = json_text(&test->memory, json_object_get(one, "line"), 0);
    const mr_element *element = mr_dataset_peek(prepared_file(test, "case.jsonl", line, preprocessing));
    assert_ok(test->mr);
    json_t *arrays = json_object_get(one, "arrays");
    assert_int_equal(mr_element_count(element), json_object_size(arrays));
    const char *name;
    const json_t *values;
    json_object_foreach (arrays, name, values) {
        const mr_array *array = mr_element_find(element, name);
        assert_non_null(array);
        assert_int_equal(array->dtype, text_equal(name, "weight") ? MR_FLOAT32 : MR_INT32);
        text expected = {.memory = &test->memory};
        for (size_t i = 0; i < json_array_size(values) || i < (size_t)array->shape.dims[0]; i++)
            text_append(&expected, "%s%d", i ? " " : "[", (int)json_integer_value(json_array_get(values, i)));
        text_append(&expected, "]");
        assert_string_equal(array_text(test, array), text_string(&expected));
    }
}
