/* A text that is continued through the caches, against the model run on all of it. */
#include "tests/estimator/generation/tiny_model.h"

#include "core/base/random.h"
#include "estimator/estimator.h"
#include "estimator/generation/decoder.h"
#include "tests/devices/gpu_rig.h"

enum {
    VOCABULARY = 37
};

static const int32_t *random_tokens(fixture *test, size_t count)
{
    int32_t *tokens = arena_allocate(&test->memory, count, sizeof *tokens);
    for (size_t i = 0; i < count; i++)
        tokens[i] = (int32_t)(random_mix(count, i) % VOCABULARY);
    return tokens;
}

static decoder *open_decoder(mr_estimator *estimator)
{
    assert_true(steps_prepare(&estimator->steps, MR_PREDICT, (mr_numbers){0}));
    return decoder_new(&estimator->steps);
}

/* Returns the logits after the prompt, and after each later token. */
static float *continue_text(fixture *test, decoder *self, const int32_t *tokens, size_t prompt, size_t length)
{
    float *logits = arena_allocate(&test->memory, length - prompt + 1, VOCABULARY * sizeof(float));
    for (size_t read = 0, end = prompt; end <= length; end += read == end) {
        size_t taken = decoder_read(self, tokens + read, end - read, logits + (end - prompt) * VOCABULARY);
        assert_ok(test->mr);
        assert_true(taken > 0);
        read += taken;
    }
    decoder_forget(self);
    return logits;
}

static void check_text(fixture *test, mr_estimator *estimator, decoder *self, size_t prompt, size_t length)
{
    const int32_t *tokens = random_tokens(test, length);
    assert_close(continue_text(test, self, tokens, prompt, length),
                 tiny_logits(estimator, tokens, length) + (prompt - 1) * VOCABULARY,
                 (length - prompt + 1) * VOCABULARY, 2e-5);
}

static void cached_logits_are_those_of_the_whole_text(void **state)
{
    /* Prompts with and without padding, caches that grow, and the last position. */
    static const size_t texts[][2] = {
        {1, 4}, {2, 3}, {3, 5}, {17, 19}, {126, 131}, {258, 259}, {299, TINY_POSITIONS}};
    fixture *test = *state;
    tiny_design design = {VOCABULARY, .layers = 2};
    mr_estimator *estimator = mr_estimator_new(tiny_model(test->mr, &design));
    decoder *self = open_decoder(estimator);
    assert_int_equal(decoder_vocabulary(self, 1), VOCABULARY);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_text(test, estimator, self, texts[i][0], texts[i][1]);
}

static void logits_depend_on_neither_threads_nor_earlier_texts(void **state)
{
    fixture *test = *state;
    tiny_design design = {VOCABULARY, .layers = 2};
    const float *logits[2];
    for (int i = 0; i < 2; i++) {
        mr_context *mr = fixture_context(test, 1 + 2 * i, 7);
        decoder *self = open_decoder(mr_estimator_new(tiny_model(mr, &design)));
        if (i)
            continue_text(test, self, random_tokens(test, 140), 139, 140);
        logits[i] = continue_text(test, self, random_tokens(test, 100), 98, 100);
        assert_int_equal(mr_context_finish(mr), 0);
    }
    assert_memory_equal(logits[0], logits[1], 3 * sizeof(float) * VOCABULARY);
}

static void the_caches_work_on_opencl(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    tiny_design design = {VOCABULARY, .layers = 1}; /* each kernel takes long to build */
    mr_model *model = tiny_model(test->mr, &design);
    decoder *self = open_decoder(mr_estimator_new(model, .device = "opencl:0"));
    check_text(test, mr_estimator_new(model), self, 4, 6);
}

static void layers_that_no_cache_serves_are_refused(void **state)
{
    fixture *test = *state;
    tiny_design designs[] = {{VOCABULARY, .layers = 1, .is_not_causal = true},
                             {VOCABULARY, .layers = 1, .hides_builder = true}};
    for (size_t i = 0; i < COUNT_OF(designs); i++) {
        decoder *self = open_decoder(mr_estimator_new(tiny_model(test->mr, &designs[i])));
        assert_int_equal(decoder_vocabulary(self, 1), 0);
        assert_error(test->mr, "causal");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cached_logits_are_those_of_the_whole_text),
        TEST(logits_depend_on_neither_threads_nor_earlier_texts),
        TEST(the_caches_work_on_opencl),
        TEST(layers_that_no_cache_serves_are_refused),
    };
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
