/* A learned vocabulary: how text is split, which rules a model keeps, and what is told of lost words. */
#include "tests/data/text/cases.h"

#include "core/base/random.h"
#include "data/text/splitter.h"
#include "data/tokenizers/unicode/unicode.h"

#include <stdlib.h>

#define OLD_PREPROCESSING \
    "{\"version\":1,\"steps\":[{\"stage\":\"tokenize\",\"length\":2,\"vocabulary\":[\"Да\",\"goodbad\"]}]}"

/* With a bar after each. */
static const char *tokens_of(fixture *test, token_rules rules, const char *sentence)
{
    scratch memory = {0};
    splitter tokens;
    text out = {.memory = &test->memory};
    mr_array bytes = {"x", MR_BYTES, MR_SHAPE((int64_t)strlen(sentence)), sentence};
    assert_true(splitter_start(&test->error, &memory, rules, &bytes, &tokens));
    while (splitter_next(&tokens))
        text_append(&out, "%.*s|", (int)tokens.length, tokens.token);
    scratch_free(&memory);
    return text_string(&out);
}

static void assert_words(fixture *test, const char *const *sentences, const char *expected)
{
    for (; *sentences; sentences++)
        assert_string_equal(tokens_of(test, TOKENS_WORDS, *sentences), expected);
}

static mr_dataset *texts(mr_context *mr, const char *const *sentences)
{
    static const int64_t labels[8] = {0, 1, 0, 1};
    return mr_dataset_strings(mr, sentences, (int64_t)text_count(sentences), .labels = labels);
}

static void spellings_of_a_word_agree(void **state)
{
    assert_words(*state, MR_NAMES("Ужасный", "«УЖАСНЫЙ»", "ужасны\u0438\u0306!"), "ужасный|");
    assert_words(*state, MR_NAMES("CAFÉ", "CAFE\u0301", "ｃａｆé", "ca\u00adfé", "café™"), "café|");
    assert_words(*state, MR_NAMES("Straße", "STRASSE"), "strasse|");
    assert_words(*state, MR_NAMES("İyi ışık", "İYİ IŞIK", "I\u0307yi Işık"), "iyi|işik|");
    assert_words(*state, MR_NAMES("καλός", "ΚΑΛΟΣ", "Καλός"), "καλοσ|");
    assert_words(*state, MR_NAMES("don't", "Don’t", "don´t", "'dont'"), "dont|");
    assert_words(*state, MR_NAMES("ｶﾞｽ", "ガス"), "ガ|ス|");
    assert_words(*state, MR_NAMES("جميل", "جمـــيل؟"), "جميل|");
}

static void punctuation_and_any_space_divide_words(void **state)
{
    assert_words(*state,
                 MR_NAMES("good,bad", "good—bad", "good\u00a0bad", "¿good\u3000bad?", "good\u200bbad",
                          " good...\r\n(bad)"),
                 "good|bad|");
    assert_words(*state, MR_NAMES("l'amour", "L’amour"), "l|amour|");
    assert_words(*state, MR_NAMES("", " ", "?!", "。\u0301"), "");
}

static void scripts_without_spaces_are_split_and_marks_stay_with_their_letters(void **state)
{
    assert_words(*state, MR_NAMES("好，坏", "好坏", "「好」 坏。"), "好|坏|");
    assert_words(*state, MR_NAMES("iPhone15很好"), "iphone15|很|好|");
    assert_words(*state, MR_NAMES("ดีมาก"), "ดี|ม|า|ก|");
    assert_words(*state, MR_NAMES("ល្អ ດີ ကို"), "ល្|អ|ດີ|ကို|");
    assert_words(*state, MR_NAMES("बहुत अच्छी।"), "बहुत|अच्छी|");
    assert_words(*state, MR_NAMES("كَتَبَ، 좋은 영화"), "كَتَبَ|좋은|영화|");
}

static void an_emoji_or_a_currency_is_a_word(void **state)
{
    assert_words(*state, MR_NAMES("ok👍❤", "ok 👍🏽 ❤\ufe0f"), "ok|👍|❤|");
    assert_words(*state, MR_NAMES("🇫🇷🇩🇪$5€"), "🇫🇷|🇩🇪|$|5|€|");
    assert_words(*state, MR_NAMES("a\xff-b"), "a|" REPLACEMENT_CHARACTER "|b|");
}

static void characters_are_those_of_the_words_and_bytes_are_as_they_come(void **state)
{
    fixture *test = *state;
    assert_string_equal(tokens_of(test, TOKENS_CHARACTERS, " It’s,  E\u0301 की好坏!"),
                        "i|t|s| |é| |की|好|坏|");
    mr_dataset *bytes = mr_dataset_prepare(texts(test->mr, MR_NAMES("A é")), .tokens = "bytes");
    assert_yields(test, bytes, "[67 34 197 171]");
    assert_int_equal(mr_dataset_vocabulary_size(bytes), 258);
    assert_yields(test,
                  mr_dataset_prepare(texts(test->mr, MR_NAMES("\xff")), mr_dataset_preprocessing(bytes)),
                  "[257 0 0 0]");
    assert_null(mr_dataset_tokenize(texts(test->mr, MR_NAMES("a")), .max_tokens = 100, .tokens = "bytes"));
    assert_error(test->mr, "at least 258");
    assert_null(mr_dataset_tokenize(texts(test->mr, MR_NAMES("a")), .tokens = "letters"));
    assert_error(test->mr, "\"letters\"", "characters");
}

static void random_texts_give_the_same_words_in_capitals_and_in_each_normal_form(void **state)
{
    static const int32_t firsts[] = {0x20,  0x41,  0x61,  0xC0,   0x130,  0x300, 0x390,
                                     0x410, 0x915, 0xE01, 0x304B, 0xAC00, 0xFF21};
    fixture *test = *state;
    random_stream draws = {.key = 1};
    for (int i = 0; i < 300; i++) {
        text plain = {.memory = &test->memory}, capitals = {.memory = &test->memory};
        for (int j = 0; j < 12; j++) {
            int32_t code = firsts[random_below(&draws, COUNT_OF(firsts))] + (int32_t)random_below(&draws, 26);
            text_append_character(&plain, code);
            text_append_character(&capitals, utf8proc_toupper(code));
        }
        const uint8_t *bytes = (const uint8_t *)text_string(&plain);
        char *composed = (char *)utf8proc_NFC(bytes), *decomposed = (char *)utf8proc_NFKD(bytes);
        assert_words(test, MR_NAMES(text_string(&capitals), composed, decomposed),
                     tokens_of(test, TOKENS_WORDS, text_string(&plain)));
        free(composed);
        free(decomposed);
    }
}

static void an_old_entry_and_a_given_vocabulary_keep_the_rules_of_keras(void **state)
{
    fixture *test = *state;
    mr_dataset *raw = texts(test->mr, MR_NAMES("Да good,bad", "да"));
    mr_dataset *old = mr_dataset_prepare(raw, OLD_PREPROCESSING);
    assert_yields(test, old, "[2 3] [1 0]");
    assert_string_equal(mr_dataset_preprocessing(old), OLD_PREPROCESSING);
    assert_yields(test, mr_dataset_tokenize(raw, .vocabulary = MR_NAMES("да", "goodbad")), "[1 3] [2]");
    assert_yields(test, mr_dataset_tokenize(raw, .vocabulary = MR_NAMES("да", "bad"), .tokens = "words"),
                  "[2 1 3] [2]");
    mr_dataset_tokenize_options compiled_earlier = {offsetof(mr_dataset_tokenize_options, tokens),
                                                    .dataset = raw};
    assert_yields(test, mr_dataset_tokenize_ex(&compiled_earlier), "[3 4] [2]");
}

static mr_model *classifier(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(3)), mr_embedding(mr, 16, 2, .name = "words"),
                                    mr_flatten(mr, .name = "flat"), mr_dense(mr, 2, "softmax", "head"));
    mr_model_compile(model, mr_sgd(mr, 0.5), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    return model;
}

static mr_dataset *reviews(mr_context *mr, const char *tokens)
{
    mr_dataset *data = texts(mr, MR_NAMES("Да, good-ish", "нет", "да да", "Нет bad"));
    return mr_dataset_batch(mr_dataset_shuffle(mr_dataset_tokenize(data, .length = 3, .tokens = tokens)), 1);
}

static void a_run_under_the_rules_of_keras_resumes_in_a_program_that_names_none(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_context *other = fixture_context(test, 1, 7), *later = fixture_context(test, 1, 7),
               *earlier = fixture_context(test, 1, 7);
    mr_model *unbroken = classifier(other), *resumed = classifier(later);
    const char *run = scratch_path(test, "run");
    mr_train(mr_estimator_new(unbroken), .dataset = reviews(other, "keras"), .epochs = 2);
    mr_train(mr_estimator_new(classifier(earlier), run), .dataset = reviews(earlier, "keras"), .epochs = 2,
             .max_steps = 3);
    assert_int_equal(mr_context_finish(earlier), 0);
    mr_train(mr_estimator_new(resumed, run), .dataset = reviews(later, NULL), .epochs = 2);
    assert_ok(later);
    assert_memory_equal(mr_model_weight(resumed, 0).data, mr_model_weight(unbroken, 0).data,
                        sizeof(float[16][2]));
    assert_int_equal(mr_context_finish(other) + mr_context_finish(later), 0);

    mr_estimator *estimator = mr_estimator_new(mr_model_load(mr, run));
    assert_non_null(mr_evaluate(estimator, .dataset = reviews(mr, NULL)));
    assert_non_null(mr_predictions_next(mr_predict(estimator, .dataset = reviews(mr, NULL))));
    assert_null(mr_evaluate(estimator, .dataset = reviews(mr, "words")));
    assert_error(mr, "split into other tokens");
}

static void tokens_that_are_not_the_models_are_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *raw = texts(test->mr, MR_NAMES("a"));
    assert_null(mr_dataset_prepare(raw, OLD_PREPROCESSING, .tokens = "words"));
    assert_error(test->mr, "\"keras\", not \"words\"", "--new-preprocessing");
    assert_null(mr_dataset_prepare(raw, encoder_preprocessing(test, 8), .tokens = "bytes"));
    assert_error(test->mr, "its own tokenizer");
}

static void unknown_words_and_cut_sentences_are_reported_once(void **state)
{
    fixture *test = *state;
    const char *remembered = mr_dataset_preprocessing(mr_dataset_prepare(texts(test->mr, MR_NAMES("a b c"))));
    dataset_text(test, mr_dataset_prepare(texts(test->mr, MR_NAMES("a b c", "a x", "b", "x")), remembered),
                 "x");
    assert_string_equal(text_string(&test->log), "");
    mr_dataset *foreign = mr_dataset_prepare(texts(test->mr, MR_NAMES("x y a", "z", "a b c a")), remembered);
    dataset_text(test, foreign, "x");
    assert_contains(text_string(&test->log), "2 of the 3 texts read are mostly words that are unknown",
                    "1 of the 3 texts read were truncated to 3 tokens");
    size_t told = test->log.length;
    dataset_text(test, foreign, "x");
    assert_int_equal(test->log.length, told);
}

static void a_vocabulary_that_is_cut_to_fit_a_model_is_reported(void **state)
{
    fixture *test = *state;
    mr_dataset *raw = texts(test->mr, MR_NAMES("a a a b", "b c d a"));
    assert_int_equal(mr_dataset_vocabulary_size(mr_dataset_prepare(raw, .embedding_rows = 6)), 6);
    assert_string_equal(text_string(&test->log), "");
    assert_int_equal(mr_dataset_vocabulary_size(mr_dataset_prepare(raw, .embedding_rows = 4)), 4);
    assert_contains(text_string(&test->log), "embedding has room for only 2 of the 4", "25% of the text");
}

static void every_line_of_a_text_file_is_an_example(void **state)
{
    fixture *test = *state;
    const char *path = scratch_text(test, "lines.txt", "\xef\xbb\xbftext\r\n\n\"a\",\rb\n\nc");
    mr_dataset *lines = mr_dataset_tokenize(mr_dataset_text_lines(test->mr, path), .tokens = "bytes");
    assert_yields(test, lines, "[118 103 122 118] [] [36 99 36 46] [100] [] [101]");
    assert_contains(mr_element_origin(mr_dataset_peek(mr_dataset_skip(lines, 3)), 0), "lines.txt line 4");
    path = scratch_text(test, "latin.txt", "a\n\xe9\n");
    assert_yields(test,
                  mr_dataset_tokenize(mr_dataset_text_lines(test->mr, path, "latin1"), .tokens = "bytes"),
                  "[99] [197 171]");
    assert_null(mr_dataset_text_lines(test->mr, path));
    assert_error(test->mr, "latin.txt line 2", "--encoding");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(spellings_of_a_word_agree),
        TEST(punctuation_and_any_space_divide_words),
        TEST(scripts_without_spaces_are_split_and_marks_stay_with_their_letters),
        TEST(an_emoji_or_a_currency_is_a_word),
        TEST(characters_are_those_of_the_words_and_bytes_are_as_they_come),
        TEST(random_texts_give_the_same_words_in_capitals_and_in_each_normal_form),
        TEST(an_old_entry_and_a_given_vocabulary_keep_the_rules_of_keras),
        TEST(a_run_under_the_rules_of_keras_resumes_in_a_program_that_names_none),
        TEST(tokens_that_are_not_the_models_are_refused),
        TEST(unknown_words_and_cut_sentences_are_reported_once),
        TEST(a_vocabulary_that_is_cut_to_fit_a_model_is_reported),
        TEST(every_line_of_a_text_file_is_an_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
