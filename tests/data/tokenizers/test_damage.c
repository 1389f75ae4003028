/* Damaged and unsupported tokenizer files, and texts that cannot be encoded, give errors that say why. */
#include "tests/data/tokenizers/cases.h"

typedef struct file_change {
    const char *name;  /* of the case */
    const char *path;  /* a file, then keys, with slashes between */
    const char *value; /* in JSON with ' for "; NULL removes what is there */
    const char *words[2];
} file_change;

static tokenizer *changed_tokenizer(fixture *test, const file_change *change)
{
    json_t *described = case_file(test, arena_format(&test->memory, "cases/%s.json", change->name));
    json_t *parent = json_object_get(described, "files");
    const char *key = change->path;
    for (const char *slash; (slash = strchr(key, '/')); key = slash + 1)
        parent = json_object_getn(parent, key, (size_t)(slash - key));
    char *value = arena_string(&test->memory, change->value);
    for (char *quote = value; quote && (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_int_equal(value ? json_object_set_new(parent, key, json_loads(value, JSON_DECODE_ANY, NULL))
                           : json_object_del(parent, key),
                     0);
    tokenizer *made = case_tokenizer(test, described);
    json_decref(described);
    return made;
}

static void expect_error(fixture *test, mr_status code, const char *const words[2])
{
    assert_contains(test->error.message, words[0], words[1]);
    assert_int_equal(test->error.code, code);
    error_clear(&test->error);
}

static void expect_refusals(fixture *test, const file_change *changes, size_t count, mr_status code)
{
    for (size_t i = 0; i < count; i++) {
        if (changed_tokenizer(test, &changes[i]))
            fail_msg("%s was accepted as %s", changes[i].value, changes[i].path);
        expect_error(test, code, changes[i].words);
    }
}

static void damaged_files_are_errors(void **state)
{
    static const file_change changes[] = {
        {"bert", "tokenizer.json", "'{\\'model\\': {'", {"tokenizer.json", "line 1"}},
        {"bert", "tokenizer.json", "[]", {"tokenizer.json", "JSON object"}},
        {"bert", "tokenizer.json", NULL, {"vocab.txt", "missing"}},
        {"bert", "tokenizer.json/model/vocab", "[]", {"tokenizer.json: model", "vocab"}},
        {"bert", "tokenizer.json/model/vocab/the", "-1", {"tokenizer.json", "whole number"}},
        {"bert", "tokenizer.json/model/vocab/the", "4000000000", {"tokenizer.json", "whole number"}},
        {"bert", "tokenizer.json/model/vocab/the", "0", {"tokenizer.json", "two tokens have the id 0"}},
        {"bert", "tokenizer.json/added_tokens", "[{'id': 1}]", {"added", "content"}},
        {"bert", "tokenizer.json/added_tokens", "{}", {"tokenizer.json", "added_tokens"}},
        {"bert", "tokenizer_config.json", "''", {"tokenizer_config.json", "line 1"}},
        {"bert", "tokenizer_config.json/do_lower_case", "'yes'", {"tokenizer_config.json", "do_lower_case"}},
        {"bert",
         "tokenizer_config.json/truncation_side",
         "'up'",
         {"tokenizer_config.json", "truncation_side"}},
        {"bert", "tokenizer_config.json/cls_token", "null", {"tokenizer_config.json", "cls_token"}},
        {"bert",
         "tokenizer_config.json/added_tokens_decoder",
         "{'x': {}}",
         {"tokenizer_config.json", "\"x\""}},
        {"bert",
         "tokenizer_config.json/added_tokens_decoder",
         "[]",
         {"tokenizer_config.json", "added_tokens_decoder"}},
        {"gpt2", "tokenizer.json/model/merges", "['h e', 'the']", {"tokenizer.json", "merge 2"}},
        {"gpt2", "tokenizer.json/model/merges", "[['q', 'z']]", {"merge 1", "not in the vocabulary"}},
        {"merge_list", "merges.txt", NULL, {"merges.txt", "missing"}},
        {"merge_list", "merges.txt", "'t h e'", {"merges.txt", "merge 1"}},
        {"word_list", "vocab.txt", "''", {"vocab.txt", "vocab"}},
        {"word_piece", "tokenizer.json/model", NULL, {"tokenizer.json", "model"}},
        {"word_piece", "tokenizer.json/post_processor/cls", "['[CLS]', 999]", {"post_processor", "999"}},
        {"llama2", "tokenizer.json/post_processor/special_tokens", "{}", {"post_processor", "<s>"}},
        {"unigram", "tokenizer.json/model/unk_id", "999", {"tokenizer.json", "unk_id"}},
        {"unigram",
         "tokenizer.json/model/vocab",
         "[['a', 0], ['b', 0], ['c'], ['d', 0]]",
         {"entry 2", "score"}},
        {"unigram", "tokenizer.json/pre_tokenizer/replacement", "''", {"pre_tokenizer", "one character"}},
        {"unigram",
         "tokenizer.json/normalizer",
         "{'type': 'Precompiled', 'precompiled_charsmap': 'AAEAAA=='}",
         {"normalizer", "precompiled_charsmap"}},
        {"unigram",
         "tokenizer.json/normalizer",
         "{'type': 'Replace', 'pattern': {'Regex': '(a'}, 'content': ''}",
         {"normalizer", "(a"}},
    };
    expect_refusals(*state, changes, COUNT_OF(changes), MR_BAD_DATA);
}

#define SPLIT_AT(pattern) "{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '" pattern "'}}"

static void what_would_change_the_ids_is_refused_by_name(void **state)
{
    static const file_change changes[] = {
        {"llama3", "tokenizer.json/model/type", "'WordLevel'", {"model", "WordLevel"}},
        {"llama3", "tokenizer.json/model/dropout", "0.1", {"model", "dropout"}},
        {"llama3", "tokenizer.json/normalizer", "{'type': 'ByteLevel'}", {"normalizer", "ByteLevel"}},
        {"llama3",
         "tokenizer.json/pre_tokenizer/type",
         "'UnicodeScripts'",
         {"pre_tokenizer", "UnicodeScripts"}},
        {"llama3", "tokenizer.json/post_processor/type", "'Other'", {"post_processor", "Other"}},
        {"llama3", "tokenizer.json/decoder/type", "'CTC'", {"decoder", "CTC"}},
        {"llama3", "tokenizer.json/pre_tokenizer", SPLIT_AT("a\\\\w"), {"a\\w", "byte 2"}},
        {"llama3", "tokenizer.json/pre_tokenizer", SPLIT_AT("[a[b]]"), {"[a[b]]", "byte 3"}},
        {"llama3", "tokenizer.json/pre_tokenizer", SPLIT_AT("a{1,3}+"), {"a{1,3}+", "byte 6"}},
        {"llama3", "tokenizer.json", NULL, {"tokenizer.json", "missing"}},
        {"llama3",
         "tokenizer_config.json/tokenizer_class",
         "'T5Tokenizer'",
         {"tokenizer_config.json", "T5Tokenizer"}},
        {"llama3",
         "tokenizer_config.json/auto_map",
         "{'AutoTokenizer': ['a.B', null]}",
         {"auto_map", "code"}},
        {"llama3",
         "tokenizer_config.json/fix_mistral_regex",
         "true",
         {"tokenizer_config.json", "fix_mistral_regex"}},
        {"unigram",
         "tokenizer.json/pre_tokenizer/prepend_scheme",
         "'first'",
         {"prepend_scheme", "normalizer"}},
    };
    expect_refusals(*state, changes, COUNT_OF(changes), MR_UNSUPPORTED);
}

static void expect_failure(fixture *test, const file_change *change, const char *source, mr_status code)
{
    tokenizer *self = changed_tokenizer(test, change);
    assert_non_null(self);
    encoded_text out;
    assert_false(tokenizer_encode(self, &test->memory, &(encoding_request){.first = span_of(source)}, &out));
    expect_error(test, code, change->words);
    tokenizer_free(self);
}

static void a_pattern_that_backtracks_without_end_is_stopped(void **state)
{
    file_change change = {
        "llama3", "tokenizer.json/pre_tokenizer", SPLIT_AT("(a|aa)+$"), {"pattern", "too much work"}};
    expect_failure(*state, &change, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab",
                   MR_UNSUPPORTED);
}

static void a_normalizer_cannot_fill_the_memory(void **state)
{
    fixture *test = *state;
    const char *step =
        "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaaaaaaaaaaaaaaaaaaaaaa'}";
    const char *steps = arena_format(&test->memory, "[%s, %s, %s]", step, step, step);
    file_change change = {
        "unigram", "tokenizer.json/normalizer/normalizers", steps, {"tokenizer", "times as long"}};
    expect_failure(test, &change, "a", MR_BAD_DATA);
}

static void an_unknown_character_needs_a_token_for_it(void **state)
{
    file_change change = {"unigram", "tokenizer.json/model/unk_id", "null", {"does not know", "unknown"}};
    expect_failure(*state, &change, "the \U0001F33E", MR_BAD_DATA);
}

static void a_byte_level_tokenizer_that_names_llamas_class_keeps_its_spaces(void **state)
{
    fixture *test = *state;
    file_change change = {"llama3", "tokenizer_config.json/tokenizer_class", .value = "'LlamaTokenizerFast'"};
    tokenizer *self = changed_tokenizer(test, &change);
    encoded_text got = encoded(test, self, (encoding_request){.first = span_of("the old mill")});
    assert_string_equal(decoded(test, self, got.ids, false).bytes, "the old mill");
    tokenizer_free(self);
}

static void text_that_is_not_utf8_is_an_error(void **state)
{
    static const char *const texts[] = {
        "ab\xE9",         "ab\x80",         "ab\xC0\xAF",        "ab\xE0\x80\xAF",
        "ab\xED\xA0\x80", "ab\xF0\x9F\x8C", "ab\xF4\x90\x80\x80"};
    fixture *test = *state;
    tokenizer *self = sound_tokenizer(test, "gpt2");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        encoding_request request = {span_of(i % 2 ? "sound" : texts[i]), span_of(i % 2 ? texts[i] : "sound"),
                                    .most = 1};
        encoded_text out;
        assert_false(tokenizer_encode(self, &test->memory, &request, &out));
        expect_error(test, MR_BAD_DATA, MR_NAMES("not UTF-8", "byte 3"));
    }
    tokenizer_free(self);
}

static void a_length_must_hold_the_special_tokens(void **state)
{
    fixture *test = *state;
    tokenizer *self = sound_tokenizer(test, "bert");
    encoding_request request = {span_of("the"), span_of("mill"), .adds_special = true, .most = 3};
    assert_int_equal(encoded(test, self, request).ids.count, 3);
    request.most = 2;
    encoded_text out;
    assert_false(tokenizer_encode(self, &test->memory, &request, &out));
    expect_error(test, MR_INVALID_ARGUMENT, MR_NAMES("length of 2", "3 special tokens"));
    tokenizer_free(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(damaged_files_are_errors),
        TEST(what_would_change_the_ids_is_refused_by_name),
        TEST(a_pattern_that_backtracks_without_end_is_stopped),
        TEST(a_normalizer_cannot_fill_the_memory),
        TEST(an_unknown_character_needs_a_token_for_it),
        TEST(a_byte_level_tokenizer_that_names_llamas_class_keeps_its_spaces),
        TEST(text_that_is_not_utf8_is_an_error),
        TEST(a_length_must_hold_the_special_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
