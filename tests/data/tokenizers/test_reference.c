/* Each tiny tokenizer gives what transformers' AutoTokenizer gave for the same files. */
#include "core/storage/file.h"
#include "data/tokenizers/base/fields.h"
#include "tests/data/tokenizers/cases.h"

typedef struct loaded_case {
    fixture *test;
    const char *name;
    const json_t *expected;
    const tokenizer *tokenizer;
} loaded_case;

static void for_each_case(fixture *test, void (*check)(const loaded_case *))
{
    name_list names = {0};
    assert_true(folder_list(&test->memory, source_path(test, "tests/data/tokenizers/cases"), &names) &&
                names.count);
    for (size_t i = 0; i < names.count; i++) {
        json_t *described = case_file(test, arena_format(&test->memory, "cases/%s", names.items[i]));
        tokenizer *made = case_tokenizer(test, described);
        if (!made)
            fail_msg("%s: %s", names.items[i], test->error.message);
        check(&(loaded_case){test, names.items[i], described, made});
        tokenizer_free(made);
        json_decref(described);
    }
}

static token_list ids_in(fixture *test, const json_t *answer)
{
    token_list ids = {0};
    const json_t *list = json_object_get(answer, "ids");
    for (size_t i = 0; i < json_array_size(list); i++)
        assert_true(LIST_PUSH(&test->memory, &ids, (int32_t)json_integer_value(json_array_get(list, i))));
    return ids;
}

static token_list types_in(fixture *test, const json_t *answer)
{
    token_list types = {0};
    for (const char *digit = json_string_at(answer, "types"); *digit; digit++)
        assert_true(LIST_PUSH(&test->memory, &types, *digit - '0'));
    return types;
}

static encoding_request request_in(const json_t *fields)
{
    return (encoding_request){
        .first = span_of_json(json_object_get(fields, "first")),
        .second = span_of_json(json_object_get(fields, "second")),
        .adds_special = !json_object_get(fields, "plain"),
        .most = (size_t)json_integer_value(json_object_get(fields, "most")),
    };
}

static void check_encodings(const loaded_case *self)
{
    json_t *file = case_file(self->test, "requests.json"), *fields;
    size_t i;
    json_array_foreach (json_object_get(file, "requests"), i, fields) {
        const json_t *answer = json_array_get(json_object_get(self->expected, "encodings"), i);
        encoding_request request = request_in(fields);
        encoded_text got = encoded(self->test, self->tokenizer, request);
        if (!ids_equal(got.ids, ids_in(self->test, answer)) ||
            !ids_equal(got.types, types_in(self->test, answer)))
            fail_msg("%s encodes request %zu wrongly", self->name, i);
        assert_int_equal(got.was_truncated, request.most != 0);
    }
    json_decref(file);
}

static void ids_and_types_are_the_references(void **state)
{
    for_each_case(*state, check_encodings);
}

static void check_decodings(const loaded_case *self)
{
    size_t i;
    json_t *answer;
    json_array_foreach (json_object_get(self->expected, "decodings"), i, answer)
        for (int skips = 0; skips < 2; skips++) {
            text_span got = decoded(self->test, self->tokenizer, ids_in(self->test, answer), skips);
            if (!span_equal(got, span_of_json(json_object_get(answer, skips ? "plain" : "whole"))))
                fail_msg("%s decodes list %zu as \"%s\"", self->name, i, got.bytes);
        }
}

static void decoded_texts_are_the_references(void **state)
{
    for_each_case(*state, check_decodings);
}

static void check_special_tokens(const loaded_case *self)
{
    assert_int_equal(tokenizer_size(self->tokenizer),
                     json_integer_value(json_object_get(self->expected, "size")));
    assert_int_equal(tokenizer_find(self->tokenizer, "<absent>"), -1);
    const char *role;
    json_t *token;
    json_object_foreach (json_object_get(self->expected, "special"), role, token) {
        const char *got = tokenizer_special(self->tokenizer, role);
        if (!text_equal(got, json_string_value(json_array_get(token, 0))))
            fail_msg("%s has the wrong %s", self->name, role);
        if (got)
            assert_int_equal(tokenizer_find(self->tokenizer, got),
                             json_integer_value(json_array_get(token, 1)));
    }
}

static void sizes_and_special_tokens_are_the_references(void **state)
{
    for_each_case(*state, check_special_tokens);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ids_and_types_are_the_references),
        TEST(decoded_texts_are_the_references),
        TEST(sizes_and_special_tokens_are_the_references),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
