/* Tables, JSON Lines and plain text become the arrays that a pretrained text model reads. */
#include "tests/data/text/cases.h"

#include "core/base/random.h"
#include "data/preprocessing/compare.h"
#include "data/text/text_model.h"
#include "data/tokenizers/unicode/python_strings.h"

#include <string.h>

#define assert_ids(test, data, expected) \
    assert_string_equal(dataset_text(test, data, "inputs/input_ids"), expected)
#define assert_weights(test, data, expected) assert_string_equal(dataset_text(test, data, "weight"), expected)

static void an_encoder_gets_the_arrays_of_transformers(void **state)
{
    fixture *test = *state;
    json_t *all = cases_read(test, "encoded");
    for (size_t i = 0; i < json_array_size(all); i++)
        assert_case(test, json_array_get(all, i), encoder_preprocessing(test, 8));
    json_decref(all);
}

static void every_source_of_text_gives_an_encoder_the_same_ids_and_labels(void **state)
{
    fixture *test = *state;
    const char *model = encoder_preprocessing(test, 5);
    scratch_text(test, "folder/bad/1.txt", "a");
    scratch_text(test, "folder/good/2.txt", "mills");
    mr_dataset *sources[] = {
        prepared_file(test, "usual.csv", "id,text,label\n1,a,bad\n2,mills,good\n", model),
        prepared_file(test, "only.csv", "comment,label\na,bad\nmills,good\n", model),
        prepared_file(test, "lines",
                      "\xef\xbb\xbf{\"text\":\"a\",\"label\":\"bad\"}\r\n "
                      "\r\n\n{\"label\":\"good\",\"text\":\"mills\"}",
                      model),
        mr_dataset_prepare(mr_dataset_open(test->mr, scratch_path(test, "folder"), .preprocessing = model),
                           model),
        mr_dataset_prepare(mr_dataset_strings(test->mr, MR_NAMES("a", "mills"), 2,
                                              .labels = (int64_t[]){0, 1}, MR_NAMES("bad", "good")),
                           model),
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        assert_ids(test, sources[i], "[2 5 3 0 0] [2 8 9 3 0]");
        assert_labels(test, sources[i], "0 1");
        assert_string_equal(mr_dataset_class_names(sources[i])[1], "good");
    }
    assert_null(prepared_file(test, "two.csv", "title,body,label\na,b,0\n", model));
    assert_error(test->mr, "two.csv", "\"title\", \"body\"", "--text");
    assert_refused(test, mr_dataset_prepare(mr_dataset_strings(test->mr, MR_NAMES("a\xff"), 1), model),
                   "row 0", "UTF-8");
}

static void labels_in_json_lines_are_numbers_or_names_and_a_missing_one_is_a_bad_example(void **state)
{
    fixture *test = *state;
    const char *model = encoder_preprocessing(test, 4);
    assert_labels(test,
                  prepared_file(test, "whole.jsonl",
                                "{\"text\":\"a\",\"label\":7}\n{\"text\":\"a\",\"label\":true}\n", model),
                  "7 1");
    assert_labels(test,
                  prepared_file(test, "real.jsonl",
                                "{\"text\":\"a\",\"label\":2}\n{\"text\":\"a\",\"label\":0.25}\n", model),
                  "2 0.25");
    assert_labels(test, prepared_file(test, "none.jsonl", "{\"text\":\"a\",\"label\":null}\n", model),
                  "none");
    mr_dataset *faulty = prepared_file(test, "faulty.jsonl",
                                       "{\"text\":\"a\"}\n\n{\"text\":\n[1]\n{\"text\":4,\"label\":1}\n"
                                       "{\"text\":\"a\",\"label\":[1]}\n{\"text\":\"b\",\"label\":3}\n",
                                       model);
    assert_refused(test, faulty, "faulty.jsonl line 1", "no label");
    assert_labels(test, mr_dataset_skip_bad(faulty), "3");
    assert_contains(text_string(&test->log), "line 3: it is not a JSON object",
                    "line 4: it is not a JSON object", "line 5: it has no string \"text\"",
                    "line 6: its \"label\" must be");
    assert_null(mr_dataset_open(test->mr, scratch_path(test, "whole.jsonl"), .label = "stars"));
    assert_error(test->mr, "whole.jsonl", "\"stars\"");
    assert_null(mr_dataset_open(test->mr, scratch_text(test, "blank.jsonl", " \n\n")));
    assert_error(test->mr, "blank.jsonl", "blank");
}

static void a_pair_is_found_remembered_and_never_silently_halved(void **state)
{
    fixture *test = *state;
    const char *model = encoder_preprocessing(test, 6);
    assert_ids(test, prepared_file(test, "usual.csv", "hypothesis,premise\nb,a\n", model), "[2 5 3 6 3 0]");
    assert_contains(text_string(&test->log), "a pair of \"premise\" and \"hypothesis\"");
    const char *path = scratch_text(test, "own.csv", "left,right,label\na,b,1\n");
    mr_dataset *own =
        mr_dataset_prepare(mr_dataset_table(test->mr, path, .text = "right", .text_pair = "left"), model);
    assert_ids(test, own, "[2 6 3 5 3 0]");
    const char *trained = mr_dataset_preprocessing(own);
    assert_ids(test, prepared_file(test, "new.jsonl", "{\"left\":\"c\",\"right\":\"a\"}", trained),
               "[2 5 3 7 3 0]");
    assert_true(preprocessing_check(trained, prepared_file(test, "single.csv", "text\na\n", model)));
    assert_non_null(mr_dataset_table(test->mr, scratch_text(test, "half.csv", "question,sentence\na,b\n")));
    assert_contains(text_string(&test->log), "trained with pairs of texts", "only \"sentence\" is read");
    prepared_file(test, "late.jsonl", "{\"text\":\"a\"}\n{\"text\":\"a\",\"text_pair\":\"b\"}", model);
    assert_contains(text_string(&test->log), "late.jsonl: \"text\" and \"text_pair\" look like a pair");
    assert_null(mr_dataset_prepare(mr_dataset_table(test->mr, path, .text = "right", .text_pair = "left")));
    assert_error(test->mr, "only a pretrained model takes pairs");
}

static void case_is_lowered_as_python_does_where_the_model_asks(void **state)
{
    fixture *test = *state;
    json_t *all = cases_read(test, "lowered");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *given = json_string_value(json_array_get(json_array_get(all, i), 0));
        assert_string_equal(python_lower(&test->memory, span_of(given)).bytes,
                            json_string_value(json_array_get(json_array_get(all, i), 1)));
    }
    json_decref(all);
    const char *model = encoder_preprocessing(test, 3);
    assert_ids(test, prepared_file(test, "cased.csv", "text\nMILL\n", model), "[2 1 3]");
    assert_ids(
        test,
        prepared_file(test, "cased.csv", "text\nMILL\n", with_option(test, model, "lower_case", json_true())),
        "[2 8 3]");
}

static const char *repeated(fixture *test, const char *piece, size_t count)
{
    text out = {.memory = &test->memory};
    for (size_t i = 0; i < count; i++)
        text_append(&out, "%s", piece);
    return text_string(&out);
}

static void batches_are_padded_with_zeros_to_a_few_lengths(void **state)
{
    fixture *test = *state;
    const char *model = encoder_preprocessing(test, 150);
    const int64_t lengths[][2] = {{3, 8},   {8, 8},     {9, 16},    {57, 64},
                                  {65, 80}, {128, 128}, {129, 150}, {400, 150}};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        mr_dataset *texts =
            mr_dataset_strings(test->mr, MR_NAMES("", repeated(test, "a ", (size_t)lengths[i][0] - 2)), 2);
        const mr_element *batch =
            mr_dataset_peek(mr_dataset_batch(mr_dataset_prepare(texts, model), 2, .padded = true, 9));
        const mr_array *mask = mr_element_find(batch, "inputs/attention_mask");
        assert_int_equal(mask->shape.dims[1], lengths[i][1]);
        for (int64_t place = 0; place < lengths[i][1]; place++)
            assert_int_equal(((const int32_t *)mask->data)[place], place < 2);
    }
}

static void another_length_agrees_with_the_model_and_another_tokenizer_does_not(void **state)
{
    fixture *test = *state;
    const char *model = encoder_preprocessing(test, 8);
    mr_dataset *texts = mr_dataset_strings(test->mr, MR_NAMES("a b c"), 1);
    assert_ids(test, mr_dataset_prepare(texts, model, .length = 4), "[2 5 6 3]");
    assert_true(preprocessing_check(model, mr_dataset_prepare(texts, model, .length = 4)));
    json_t *parsed = json_loads(model, 0, NULL);
    const char *respelled = json_text(&test->memory, parsed, JSON_INDENT(1) | JSON_SORT_KEYS);
    json_decref(parsed);
    assert_true(preprocessing_check(respelled, mr_dataset_prepare(texts, model)));
    assert_null(mr_dataset_prepare(texts, model, .length = 513));
    assert_error(test->mr, "513", "512 positions");
    assert_false(preprocessing_check(model, mr_dataset_prepare(texts, decoder_preprocessing(test, 8, NULL))));
    assert_error(test->mr, "another tokenizer");
    assert_false(preprocessing_check(model, mr_dataset_prepare(texts)));
    assert_error(test->mr, "another tokenizer");
    assert_ptr_equal(text_model_open(test->mr, model),
                     text_model_open(test->mr, encoder_preprocessing(test, 4)));
}

static void a_language_model_predicts_each_row_and_ignores_its_label(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 4, NULL);
    mr_dataset *rows = prepared_file(test, "rows.csv", "text,label\nx,good\nabc,\nabcdef,bad\n", model);
    assert_int_equal(mr_dataset_size(rows), 3);
    assert_null(mr_dataset_class_names(rows));
    assert_ids(test, mr_dataset_batch(rows, 3), "[0 0 0 0 97 98 0 0 97 98 99 0]");
    assert_labels(test, rows, "[0 0 0 0] [98 99 0 0] [98 99 100 0]");
    assert_weights(test, rows, "[0 0 0 0] [1 1 0 0] [1 1 1 0]");
    assert_labels(test, prepared_file(test, "rows.jsonl", "{\"text\":\"abc\",\"label\":[]}", model),
                  "[98 99 0 0]");
    assert_null(prepared_file(test, "short.csv", "text\nx\ny\n", model));
    assert_error(test->mr, "short.csv", "nothing to learn");
}

static void only_a_completion_and_its_end_token_are_learned(void **state)
{
    fixture *test = *state;
    json_t *all = cases_read(test, "completions");
    for (size_t i = 0; i < json_array_size(all); i++)
        assert_case(test, json_array_get(all, i), decoder_preprocessing(test, 16, NULL));
    json_decref(all);
}

static void what_is_cut_away_is_counted_once_and_losing_everything_is_an_error(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 4, NULL);
    const char *lost = "{\"prompt\":\"abcd\",\"completion\":\"e\"}\n";
    const char *lines =
        arena_format(&test->memory, "%s%s", lost,
                     "{\"prompt\":\"ab\",\"completion\":\"cde\"}\n{\"prompt\":\"a\",\"completion\":\"b\"}\n");
    mr_dataset *epochs =
        mr_dataset_repeat(mr_dataset_batch(prepared_file(test, "cut.jsonl", lines, model), 2), 2);
    assert_weights(test, epochs, "[0 0 0 0 0 1 1 0] [1 1 0 0] [0 0 0 0 0 1 1 0] [1 1 0 0]");
    dataset_text(test, epochs, "y");
    assert_contains(text_string(&test->log), "cut.jsonl: 2 of the 3 texts", "4 tokens",
                    "1 of the 3 examples");
    assert_null(strstr(strstr(text_string(&test->log), "truncated") + 1, "truncated"));
    assert_null(prepared_file(test, "lost.jsonl", lost, model));
    assert_error(test->mr, "lost.jsonl", "nothing to learn", "--sequence-length");
}

static void documents_are_packed_with_an_end_token_between_them(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 4, NULL);
    scratch_text(test, "books/1.txt", "abc");
    scratch_text(test, "books/2.txt", "");
    scratch_text(test, "books/more/3.txt", "\xff");
    scratch_text(test, "books/more/4.txt", "def");
    mr_dataset *packed = mr_dataset_prepare(
        mr_dataset_open(test->mr, scratch_path(test, "books"), .preprocessing = model), model);
    assert_refused(test, packed, "3.txt", "UTF-8");
    packed = mr_dataset_skip_bad(packed);
    assert_ids(test, packed, "[97 98 99 260] [100 101 0 0]");
    assert_labels(test, packed, "[98 99 260 100] [101 102 0 0]");
    assert_weights(test, packed, "[1 1 1 1] [1 1 0 0]");
    assert_labels(test,
                  prepared_file(test, "marked.txt",
                                "\xef\xbb\xbf"
                                "a,b\nc",
                                model),
                  "[44 98 10 99]");
    assert_null(prepared_file(test, "letter.txt", "a", model));
    assert_error(test->mr, "letter.txt", "nothing to learn");
}

/* The decoder, with a tokenizer that itself puts "</s>" after each text. */
static const char *closing_decoder(fixture *test, int length)
{
    json_t *files = cases_read(test, "decoder");
    json_t *parts = json_loads(json_string_at(files, "tokenizer.json"), 0, NULL);
    json_t *processor = json_object_get(parts, "post_processor");
    json_array_append_new(json_object_get(processor, "single"),
                          json_pack("{s{ss si}}", "SpecialToken", "id", "</s>", "type_id", 0));
    json_object_set_new(processor, "special_tokens", json_pack("{s{s[i]}}", "</s>", "ids", 260));
    files = json_with(files, "tokenizer.json", json_string(json_text(&test->memory, parts, 0)));
    json_decref(parts);
    return with_option(test, decoder_preprocessing(test, length, NULL), "files", files);
}

static void a_tokenizer_that_ends_each_text_gets_no_second_end_token(void **state)
{
    fixture *test = *state;
    const char *model = closing_decoder(test, 4);
    scratch_text(test, "books/1.txt", "ab");
    scratch_text(test, "books/2.txt", "c");
    mr_dataset *books = mr_dataset_open(test->mr, scratch_path(test, "books"), .preprocessing = model);
    assert_labels(test, mr_dataset_prepare(books, model), "[98 260 99 260]");
}

static void a_language_model_reads_the_key_that_it_was_trained_on(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 2, NULL);
    const char *both = "{\"text\":\"ab\",\"body\":\"cd\"}";
    mr_dataset *source = mr_dataset_open(test->mr, scratch_text(test, "a.jsonl", both), .text = "body",
                                         .preprocessing = model);
    const char *trained = mr_dataset_preprocessing(mr_dataset_prepare(source, model));
    assert_labels(test, prepared_file(test, "b.jsonl", both, trained), "[100 0]");
    assert_labels(test, prepared_file(test, "c.jsonl", "{\"text\":\"ab\"}", trained), "[98 0]");
    assert_labels(test, prepared_file(test, "d.jsonl", "{\"prompt\":\"e\",\"completion\":\"f\"}", trained),
                  "[102 0]");
}

static const char *random_prose(fixture *test, size_t size, uint64_t seed)
{
    static const char *const pieces[] = {"th", "y", " ", "\n", "\n\n", "\xc3\xa9", "mill", "."};
    text out = {.memory = &test->memory};
    for (uint64_t i = 0; out.length < size; i++) {
        const char *piece = pieces[random_mix(seed, i) % COUNT_OF(pieces)];
        text_append_bytes(&out, piece, strlen(piece));
    }
    return text_string(&out);
}

static token_list targets_of(fixture *test, mr_dataset *data)
{
    token_list targets = {0};
    mr_iterator *iterator = mr_iterator_new(data);
    for (const mr_element *element; (element = mr_iterator_next(iterator));) {
        const mr_array *y = mr_element_find(element, "y");
        const float *weights = mr_element_find(element, "weight")->data;
        for (int64_t i = 0; i < y->shape.dims[0] && weights[i] == 1; i++)
            assert_true(LIST_PUSH(&test->memory, &targets, ((const int32_t *)y->data)[i]));
    }
    return targets;
}

static void assert_packed_as_a_whole(fixture *test, size_t size, const char *model)
{
    const char *prose = random_prose(test, size, size);
    encoded_text whole;
    assert_true(text_model_encode(text_model_open(test->mr, model), &test->memory,
                                  (encoding_request){span_of(prose), .adds_special = true}, &whole));
    token_list targets = targets_of(test, prepared_file(test, "prose.txt", prose, model));
    assert_int_equal(targets.count, whole.ids.count - 1);
    assert_memory_equal(targets.items, whole.ids.items + 1, targets.count * sizeof *targets.items);
}

static void each_token_of_a_plain_text_is_a_target_once(void **state)
{
    for (int i = 1; i <= 4; i++)
        assert_packed_as_a_whole(*state, 3001 * (size_t)i, decoder_preprocessing(*state, 7 * i, NULL));
}

static void a_text_that_is_tokenized_in_parts_has_the_tokens_of_the_whole(void **state)
{
    assert_packed_as_a_whole(*state, 1100000, decoder_preprocessing(*state, 512, NULL));
    assert_packed_as_a_whole(*state, 1100000, closing_decoder(*state, 512));
}

static void a_split_divides_a_plain_text_by_passages(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 64, NULL);
    const char *prose = random_prose(test, 30000, 1);
    mr_dataset *source =
        mr_dataset_open(test->mr, scratch_text(test, "prose", prose), .preprocessing = model);
    size_t dots = 0;
    for (const char *dot = prose + 1; (dot = strchr(dot, '.')); dot++)
        dots++;
    for (int side = 0; side < 2; side++) {
        token_list targets = targets_of(test, mr_dataset_prepare(mr_dataset_split(source, 0.4, side), model));
        assert_true(targets.count > 1000);
        for (size_t i = 0; i < targets.count; i++)
            dots -= targets.items[i] == '.';
    }
    assert_true(dots <= 1); /* the first token of the second side is no target */
}

static void what_a_run_remembers_opens_the_same_input_again(void **state)
{
    fixture *test = *state;
    const char *pair = "{\"text\":\"a b\",\"text_pair\":\"c\",\"label\":\"x\"}";
    const char *chat = "{\"messages\":[{\"role\":\"assistant\",\"content\":\"a\"}]}";
    const char *const inputs[][3] = {
        {"words.jsonl", pair, NULL},
        {"pairs.jsonl", pair, encoder_preprocessing(test, 8)},
        {"pairs.csv", "text1,text2,label\na,b,0\n", encoder_preprocessing(test, 8)},
        {"chat.jsonl", chat, decoder_preprocessing(test, 99, "llama")},
        {"rows.csv", "text,label\nab,0\n", decoder_preprocessing(test, 8, NULL)},
        {"prose.txt", "ab", decoder_preprocessing(test, 8, NULL)},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        mr_dataset *first = prepared_file(test, inputs[i][0], inputs[i][1], inputs[i][2]);
        const char *remembered = preprocessing_merged(&test->memory, inputs[i][2], first);
        mr_dataset *again = prepared_file(test, inputs[i][0], inputs[i][1], remembered);
        assert_string_equal(mr_dataset_preprocessing(again), remembered);
        assert_int_equal(dataset_fingerprint(again, NULL), dataset_fingerprint(first, NULL));
    }
}

static mr_dataset *shuffled_batches(mr_context *mr, const char *path, const char *model, const char *cache)
{
    mr_dataset *data = mr_dataset_prepare(mr_dataset_open(mr, path, .preprocessing = model), model);
    data = mr_dataset_shuffle(cache ? mr_dataset_cache(data, cache) : data);
    return mr_dataset_repeat(mr_dataset_batch(data, 3), 2);
}

static void batches_resume_exactly_whatever_the_threads_or_a_cache(void **state)
{
    fixture *test = *state;
    const char *model = decoder_preprocessing(test, 40, NULL);
    text lines = {.memory = &test->memory};
    for (uint64_t i = 0; i < 20; i++)
        text_append(&lines, "{\"prompt\":\"%d\",\"completion\":\"%s\"}\n", (int)i,
                    repeated(test, "x", random_mix(5, i) % 45));
    const char *paths[] = {scratch_text(test, "lines.jsonl", text_string(&lines)),
                           scratch_text(test, "prose.txt", random_prose(test, 900, 2))};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        mr_context *one = fixture_context(test, 1, 9);
        mr_context *three = fixture_context(test, 3, 9);
        const char *whole = dataset_text(test, shuffled_batches(one, paths[i], model, NULL), "y");
        assert_labels(test, shuffled_batches(three, paths[i], model, scratch_path(test, "cache")), whole);
        mr_iterator *first = mr_iterator_new(shuffled_batches(one, paths[i], model, NULL));
        size_t passed = 0;
        for (int step = 0; step < 4; step++)
            passed += strlen(array_text(test, mr_element_find(mr_iterator_next(first), "y"))) + 1;
        size_t size;
        const void *place = mr_iterator_save(first, &size);
        mr_iterator *second = mr_iterator_new(shuffled_batches(three, paths[i], model, NULL));
        assert_int_equal(mr_iterator_restore(second, place, size), MR_OK);
        assert_string_equal(iterator_text(test, second, "y"), whole + passed);
        mr_context_finish(one);
        mr_context_finish(three);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_encoder_gets_the_arrays_of_transformers),
        TEST(every_source_of_text_gives_an_encoder_the_same_ids_and_labels),
        TEST(labels_in_json_lines_are_numbers_or_names_and_a_missing_one_is_a_bad_example),
        TEST(a_pair_is_found_remembered_and_never_silently_halved),
        TEST(case_is_lowered_as_python_does_where_the_model_asks),
        TEST(batches_are_padded_with_zeros_to_a_few_lengths),
        TEST(another_length_agrees_with_the_model_and_another_tokenizer_does_not),
        TEST(a_language_model_predicts_each_row_and_ignores_its_label),
        TEST(only_a_completion_and_its_end_token_are_learned),
        TEST(what_is_cut_away_is_counted_once_and_losing_everything_is_an_error),
        TEST(documents_are_packed_with_an_end_token_between_them),
        TEST(a_tokenizer_that_ends_each_text_gets_no_second_end_token),
        TEST(a_language_model_reads_the_key_that_it_was_trained_on),
        TEST(each_token_of_a_plain_text_is_a_target_once),
        HUGE_TEST(a_text_that_is_tokenized_in_parts_has_the_tokens_of_the_whole),
        TEST(a_split_divides_a_plain_text_by_passages),
        TEST(what_a_run_remembers_opens_the_same_input_again),
        TEST(batches_resume_exactly_whatever_the_threads_or_a_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
