/* What holds for any text: round trips, truncation, huge words, and threads that share a tokenizer. */
#include "core/base/random.h"
#include "data/tokenizers/unicode/unicode.h"
#include "tests/data/tokenizers/cases.h"

#include <pthread.h>

static const char *const kinds[] = {"bert", "gpt2", "qwen2", "llama2", "xlm_roberta", "unigram"};

static text_span random_text(fixture *test, uint64_t seed, size_t parts)
{
    static const char *const usual[] = {" ",    " ",     "  ",   "\n",  "the", " mill",
                                        "er's", "Wheel", "1887", "...", "é",   "\u0301"};
    enum {
        FIRST_SURROGATE = 0xD800,
        SURROGATES = 0x800,
        CODES = 0x110000
    };
    random_stream draws = {.key = seed};
    text out = {.memory = &test->memory};
    for (size_t i = 0; i < parts; i++) {
        int32_t code = (int32_t)random_below(&draws, i % 2 ? 0x300 : CODES - SURROGATES);
        if (random_below(&draws, 4))
            text_append(&out, "%s", usual[random_below(&draws, COUNT_OF(usual))]);
        else
            text_append_character(&out, code < FIRST_SURROGATE ? code : code + SURROGATES);
    }
    return span_of_text(&out);
}

static text_span repeated(fixture *test, const char *part, size_t times)
{
    text out = {.memory = &test->memory};
    for (size_t i = 0; i < times; i++)
        text_append_span(&out, span_of(part));
    return span_of_text(&out);
}

static token_list plain_ids(fixture *test, const tokenizer *self, text_span source)
{
    return encoded(test, self, (encoding_request){.first = source}).ids;
}

static void byte_level_ids_decode_to_the_same_text(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("gpt2", "llama3"); *name; name++) {
        tokenizer *self = sound_tokenizer(test, *name);
        for (uint64_t seed = 0; seed < 200; seed++) {
            text_span source = random_text(test, seed, seed);
            assert_true(span_equal(decoded(test, self, plain_ids(test, self, source), false), source));
        }
        tokenizer_free(self);
    }
}

static void a_truncated_text_has_the_first_ids_of_the_whole(void **state)
{
    fixture *test = *state;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        tokenizer *self = sound_tokenizer(test, kinds[kind]);
        text_span source = random_text(test, kind, 100);
        token_list whole = plain_ids(test, self, source);
        for (size_t most = 1; most <= whole.count; most++) {
            encoded_text cut = encoded(test, self, (encoding_request){source, .most = most});
            assert_true(ids_equal(cut.ids, (token_list){whole.items, .count = most}));
            assert_int_equal(cut.was_truncated, most < whole.count);
        }
        tokenizer_free(self);
    }
}

static void a_long_text_has_the_ids_of_its_sentences(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("bert", "xlm_roberta"); *name; name++) {
        tokenizer *self = sound_tokenizer(test, *name);
        text whole = {.memory = &test->memory};
        token_list expected = {0};
        for (uint64_t seed = 0; seed < 100; seed++) {
            text sentence = {.memory = &test->memory};
            text_append(&sentence, "a%s. ", random_text(test, seed, 40).bytes);
            text_append_span(&whole, span_of_text(&sentence));
            token_list ids = plain_ids(test, self, span_of_text(&sentence));
            for (size_t i = 0; i < ids.count; i++)
                assert_true(LIST_PUSH(&test->memory, &expected, ids.items[i]));
        }
        assert_true(ids_equal(plain_ids(test, self, span_of_text(&whole)), expected));
        tokenizer_free(self);
    }
}

/* Quadratic time would take hours. */
static void huge_words_and_runs_are_encoded(void **state)
{
    fixture *test = *state;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        tokenizer *self = sound_tokenizer(test, kinds[kind]);
        for (const char *const *part = MR_NAMES("ll", "  ", " \n", "\u0301\u0323", "<ne"); *part; part++) {
            text_span source = repeated(test, *part, 100000);
            token_list ids = plain_ids(test, self, source);
            if (text_equal(kinds[kind], "gpt2"))
                assert_true(span_equal(decoded(test, self, ids, false), source));
        }
        tokenizer_free(self);
    }
}

static void a_character_left_incomplete_decodes_to_a_replacement(void **state)
{
    fixture *test = *state;
    tokenizer *self = sound_tokenizer(test, "gpt2");
    token_list ids = plain_ids(test, self, span_of("a🌾"));
    ids.count--;
    assert_string_equal(decoded(test, self, ids, false).bytes, "a" REPLACEMENT_CHARACTER);
    tokenizer_free(self);
}

typedef struct worker {
    const tokenizer *tokenizer;
    text_span source;
    token_list expected;
    bool agrees;
} worker;

static void *encode_repeatedly(void *argument)
{
    worker *self = argument;
    error_state error = {0};
    arena memory = {.error = &error};
    encoded_text got;
    for (int i = 0; i < 10 && self->agrees; i++)
        self->agrees =
            tokenizer_encode(self->tokenizer, &memory, &(encoding_request){.first = self->source}, &got) &&
            ids_equal(got.ids, self->expected);
    arena_free(&memory);
    return NULL;
}

static void threads_share_a_tokenizer(void **state)
{
    enum {
        THREADS = 3
    };
    fixture *test = *state;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        tokenizer *self = sound_tokenizer(test, kinds[kind]);
        worker workers[THREADS];
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; i++) {
            text_span source = random_text(test, i, 500);
            workers[i] = (worker){self, source, plain_ids(test, self, source), true};
            assert_int_equal(pthread_create(&threads[i], NULL, encode_repeatedly, &workers[i]), 0);
        }
        for (size_t i = 0; i < THREADS; i++)
            assert_true(pthread_join(threads[i], NULL) == 0 && workers[i].agrees);
        tokenizer_free(self);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(byte_level_ids_decode_to_the_same_text),
        TEST(a_truncated_text_has_the_first_ids_of_the_whole),
        TEST(a_long_text_has_the_ids_of_its_sentences),
        HUGE_TEST(huge_words_and_runs_are_encoded),
        TEST(a_character_left_incomplete_decodes_to_a_replacement),
        TEST(threads_share_a_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
