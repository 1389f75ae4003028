/* Loads the tiny tokenizers that make_cases.py trains. */
#include "tests/data/tokenizers/cases.h"

json_t *case_file(fixture *test, const char *name)
{
    const char *path = source_path(test, arena_format(&test->memory, "tests/data/tokenizers/%s", name));
    json_t *parsed = json_load_file(path, JSON_ALLOW_NUL, NULL);
    assert_non_null(parsed);
    return parsed;
}

tokenizer *case_tokenizer(fixture *test, const json_t *described)
{
    json_t *files = json_copy(json_object_get(described, "files")), *content;
    const char *name;
    json_object_foreach (files, name, content)
        if (!json_is_string(content))
            json_object_set_new(files, name, json_string(json_text(&test->memory, content, JSON_COMPACT)));
    tokenizer *made = tokenizer_new(&test->error, files, json_string_at(described, "model_type"));
    json_decref(files);
    return made;
}

tokenizer *sound_tokenizer(fixture *test, const char *name)
{
    json_t *described = case_file(test, arena_format(&test->memory, "cases/%s.json", name));
    tokenizer *made = case_tokenizer(test, described);
    json_decref(described);
    assert_string_equal(test->error.message, "");
    return made;
}

encoded_text encoded(fixture *test, const tokenizer *self, encoding_request request)
{
    encoded_text result;
    if (!tokenizer_encode(self, &test->memory, &request, &result))
        fail_msg("%s", test->error.message);
    return result;
}

text_span decoded(fixture *test, const tokenizer *self, token_list ids, bool skips_special)
{
    text out = {.memory = &test->memory};
    assert_true(tokenizer_decode(self, ids.items, ids.count, skips_special, &out));
    return span_of_text(&out);
}

bool ids_equal(token_list a, token_list b)
{
    return a.count == b.count && (!a.count || !memcmp(a.items, b.items, a.count * sizeof *a.items));
}
