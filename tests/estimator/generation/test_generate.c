/* mr_generate on a small model with random weights, against the same model run on whole texts. */
#include "tests/estimator/generation/tiny_model.h"

#include "core/base/text/json.h"
#include "core/model/model.h"
#include "data/sources/encoding.h"
#include "data/text/text_model.h"

#include <math.h>
#include <string.h>

/* The first three are special. The last five are the bytes of "é" and "€", in one of two spellings. */
#define LETTERS "<s>", "<|im_start|>", "<|im_end|>", "a", "b", "c", "ab", "bca", "?"
static const char *const byte_level_tokens[] = {LETTERS, "Ã", "©", "â", "Ĥ", "¬"};
static const char *const byte_fallback_tokens[] = {LETTERS, "<0xC3>", "<0xA9>", "<0xE2>", "<0x82>", "<0xAC>"};

enum {
    TOKEN_START,
    TOKEN_TURN,
    TOKEN_END,
    TOKEN_A,
    TOKEN_B,
    TOKEN_C,
    TOKEN_UNKNOWN = 8,
    VOCABULARY = COUNT_OF(byte_level_tokens),
    POSITIONS = 40,
};

static const char *dump(fixture *test, json_t *value)
{
    const char *dumped = json_text(&test->memory, value, 0);
    json_decref(value);
    assert_non_null(dumped);
    return dumped;
}

static const char *tokenizer_file(fixture *test, bool falls_back)
{
    const char *const *tokens = falls_back ? byte_fallback_tokens : byte_level_tokens;
    json_t *ids = json_object();
    json_t *added = json_array();
    for (int id = 0; id < VOCABULARY; id++)
        ids = json_with(ids, tokens[id], json_integer(id));
    for (int id = 0; id < TOKEN_A; id++)
        added = json_appended(added, json_pack("{si ss sb sb}", "id", id, "content", tokens[id], "special",
                                               true, "normalized", false));
    return dump(test, json_pack("{so s{ss} s{ss so s[] ss}}", "added_tokens", added, "decoder", "type",
                                falls_back ? "ByteFallback" : "ByteLevel", "model", "type", "BPE", "vocab",
                                ids, "merges", "unk_token", "?"));
}

static void set_tokenizer(fixture *test, mr_model *model, bool falls_back)
{
    const char *template =
        "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";
    json_t *step = json_pack("{ss s{ss ss ss} si si sb}", "stage", "subwords", "files", "tokenizer.json",
                             tokenizer_file(test, falls_back), "tokenizer_config.json",
                             "{\"tokenizer_class\": \"PreTrainedTokenizerFast\"}", "chat_template.jinja",
                             template, "length", POSITIONS, "positions", POSITIONS, "predicts_next", true);
    mr_model_set_preprocessing(model, dump(test, json_pack("{si s[o]}", "version", 1, "steps", step)));
}

static void set_config(fixture *test, mr_model *model, const char *file, const char *contents)
{
    model->signature.pretrained = dump(test, json_pack("{s{ss}}", "files", file, contents));
}

#define CONFIGURE(test, model, contents) set_config(test, model, "generation_config.json", contents)

static mr_model *language_model(fixture *test)
{
    static tiny_design design = {VOCABULARY, .layers = 2};
    mr_model *model = tiny_model(test->mr, &design);
    set_tokenizer(test, model, false);
    assert_ok(test->mr);
    return model;
}

static token_list tokens_of(fixture *test, const mr_generation *result)
{
    assert_ok(test->mr);
    return (token_list){arena_copy(&test->memory, result->tokens, result->token_count, sizeof(int32_t)),
                        .count = result->token_count};
}

static bool are_equal(token_list a, token_list b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count * sizeof *a.items) == 0;
}

/* Each token must have the largest logit when the model sees all the text before it. */
static void check_greedy(fixture *test, mr_estimator *judge, const int32_t *prompt, size_t length,
                         token_list added)
{
    int32_t *all = arena_allocate(&test->memory, length + added.count, sizeof *all);
    memcpy(mempcpy(all, prompt, length * sizeof *all), added.items, added.count * sizeof *all);
    const float *logits = tiny_logits(judge, all, length + added.count) + (length - 1) * VOCABULARY;
    for (size_t i = 0; i < added.count; i++, logits += VOCABULARY)
        for (int token = 0; token < VOCABULARY; token++)
            assert_true(logits[token] <= logits[added.items[i]] + 1e-5);
}

static const int32_t cab[] = {TOKEN_C, TOKEN_A, TOKEN_B};

static void the_likeliest_tokens_follow_until_a_limit(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = mr_estimator_new(language_model(test));
    const mr_generation *result = mr_generate(estimator, "cab", 12);
    token_list tokens = tokens_of(test, result);
    assert_int_equal(result->end, MR_END_MAX_NEW_TOKENS);
    assert_int_equal(result->prompt_token_count, 3);
    assert_int_equal(tokens.count, 12);
    check_greedy(test, estimator, cab, 3, tokens);

    result = mr_generate(estimator, "cab");
    assert_int_equal(result->end, MR_END_POSITIONS);
    assert_int_equal(result->token_count, POSITIONS - 3);
    assert_int_equal(mr_generate(estimator, arena_format(&test->memory, "%0*d", POSITIONS, 0))->token_count,
                     0);
    assert_null(mr_generate(estimator, arena_format(&test->memory, "%0*d", POSITIONS + 1, 0)));
    assert_error(test->mr, "41 tokens", "at most 40");
}

static void the_seed_decides_the_draws(void **state)
{
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    token_list first =
        tokens_of(test, mr_generate(estimator, "a", .temperature = MR_SET(2), .seed = MR_SET(5)));
    assert_false(are_equal(
        first, tokens_of(test, mr_generate(estimator, "a", .temperature = MR_SET(2), .seed = MR_SET(6)))));
    CONFIGURE(test, model, "{\"do_sample\": true, \"temperature\": 2}");
    assert_true(are_equal(first, tokens_of(test, mr_generate(estimator, "a", .seed = MR_SET(5)))));
    check_greedy(test, estimator, cab, 3,
                 tokens_of(test, mr_generate(estimator, "cab", .temperature = MR_SET(0))));
    check_greedy(test, estimator, cab, 3, tokens_of(test, mr_generate(estimator, "cab", .top_k = MR_SET(1))));
    CONFIGURE(test, model, "{\"temperature\": 2, \"min_p\": 0.1, \"max_length\": 9}");
    token_list greedy = tokens_of(test, mr_generate(estimator, "cab"));
    assert_int_equal(greedy.count, 6);
    check_greedy(test, estimator, cab, 3, greedy);
}

static void an_end_token_is_listed_and_ends_the_text(void **state)
{
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    token_list endless = tokens_of(test, mr_generate(estimator, "a", .temperature = MR_SET(100)));
    for (size_t i = 0; i < endless.count; i++)
        if (endless.items[i] == TOKEN_TURN || endless.items[i] == TOKEN_END)
            endless.count = i + 1;
    const char *const *stops[] = {NULL, NULL, MR_NAMES("<|im_start|>")};
    const char *configs[] = {"{\"eos_token_id\": [2, 1]}", "{\"eos_token_id\": [2, 1]}",
                             "{\"eos_token_id\": 2}"};
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        set_config(test, model, i ? "generation_config.json" : "config.json", configs[i]);
        const mr_generation *result =
            mr_generate(estimator, "a", .temperature = MR_SET(100), .stop = stops[i]);
        assert_true(are_equal(tokens_of(test, result), endless));
        assert_int_equal(result->end, MR_END_TOKEN);
        assert_null(strchr(result->text, '<'));
    }
}

static void an_empty_prompt_is_the_start_token_and_a_chat_is_its_template(void **state)
{
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_null(mr_generate(estimator, ""));
    assert_error(test->mr, "empty");
    CONFIGURE(test, model, "{\"bos_token_id\": 0}");
    check_greedy(test, estimator, (int32_t[]){TOKEN_START}, 1,
                 tokens_of(test, mr_generate(estimator, "", 5)));

    token_list reply = tokens_of(test, mr_generate(estimator, "b", 5, .system = "c"));
    const char *written =
        "<|im_start|>system\nc<|im_end|>\n<|im_start|>user\nb<|im_end|>\n<|im_start|>assistant\n";
    assert_true(are_equal(
        reply, tokens_of(test, mr_generate(estimator, written, 5, .stop = MR_NAMES("<|im_end|>")))));
}

typedef struct listener {
    text heard;
    int pieces, most;
    mr_estimator *to_stop;
} listener;

static bool listen(const char *piece, size_t length, void *user_data)
{
    listener *self = user_data;
    assert_true(length > 0 && strlen(piece) == length && utf8_is_valid((const uint8_t *)piece, length));
    text_append_bytes(&self->heard, piece, length);
    if (++self->pieces == self->most)
        mr_estimator_stop(self->to_stop);
    return self->pieces != self->most || self->to_stop;
}

/* The text of the first tokens, up to any stop string. Returns whether there is one. */
static bool decode_up_to(const tokenizer *words, const int32_t *tokens, size_t count,
                         const char *const *stops, text *out)
{
    assert_true(tokenizer_decode(words, tokens, count, true, out));
    size_t length = out->length;
    for (const char *const *stop = stops; *stop; stop++) {
        const char *found = strstr(text_string(out), *stop);
        if (found && (size_t)(found - out->bytes) < out->length)
            out->length = (size_t)(found - out->bytes);
    }
    return out->length < length;
}

static void pieces_are_whole_characters_and_add_up_to_the_text_before_any_stop(void **state)
{
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    const char *const *stops = MR_NAMES("aab", "cc", "bé");
    int stopped = 0;
    for (int seed = 0; seed < 120; seed++) {
        if (seed == 60)
            set_tokenizer(test, model, true);
        listener ear = {.heard = {.memory = &test->memory}};
        const mr_generation *result =
            mr_generate(estimator, "a", 25, .temperature = MR_SET(100), .seed = MR_SET(seed), .stop = stops,
                        .on_text = listen, .user_data = &ear);
        assert_ok(test->mr);
        const tokenizer *words = text_model_open(test->mr, mr_model_preprocessing(model))->tokenizer;
        text expected = {.memory = &test->memory};
        text before = expected;
        bool has_stop = decode_up_to(words, result->tokens, result->token_count, stops, &expected);
        assert_false(decode_up_to(words, result->tokens, result->token_count - 1, stops, &before));
        assert_int_equal(result->end, has_stop ? MR_END_STOP_STRING : MR_END_MAX_NEW_TOKENS);
        assert_int_equal(result->length, expected.length);
        assert_memory_equal(result->text, text_string(&expected), expected.length);
        assert_string_equal(text_string(&ear.heard), result->text);
        assert_true(has_stop || ear.pieces > 1);
        stopped += has_stop;
    }
    assert_in_range(stopped, 10, 110);
}

static void the_callback_or_a_stop_request_ends_the_text(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = mr_estimator_new(language_model(test));
    for (int asks = 0; asks < 2; asks++) {
        listener ear = {{.memory = &test->memory}, .most = 2, asks ? estimator : NULL};
        const mr_generation *result =
            mr_generate(estimator, "a", .temperature = MR_SET(100), .on_text = listen, .user_data = &ear);
        assert_int_equal(result->end, MR_END_INTERRUPTED);
        assert_string_equal(text_string(&ear.heard), result->text);
    }
    assert_int_equal(mr_generate(estimator, "a", 3)->end, MR_END_MAX_NEW_TOKENS);
}

static void what_would_change_the_text_is_refused_by_name(void **state)
{
    static const char *const configs[][2] = {
        {"{\"num_beams\": 4, \"suppress_tokens\": [1], \"min_length\": 0}",
         "sets num_beams, suppress_tokens,"},
        {"{\"do_sample\": true, \"min_p\": 0.1}", "min_p"},
        {"{\"do_sample\": 1}", "do_sample"},
        {"{\"eos_token_id\": [2, \"x\"]}", "eos_token_id"},
        {"{\"repetition_penalty\": 0}", "repetition_penalty"},
        {"{\"max_length\": 1}", "max_length"},
        {"[", "generation_config.json"},
    };
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_null(mr_generate(estimator, "a", .top_p = MR_SET(1.5)));
    assert_error(test->mr, "top_p");
    assert_null(mr_generate(estimator, "a", -1));
    assert_error(test->mr, "max_new_tokens");
    assert_null(mr_generate(estimator, "a", .stop = MR_NAMES("")));
    assert_error(test->mr, "stop string");
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        CONFIGURE(test, model, configs[i][0]);
        assert_null(mr_generate(estimator, "a"));
        assert_error(test->mr, configs[i][1]);
    }
}

static void logits_that_are_not_finite_are_an_error(void **state)
{
    fixture *test = *state;
    mr_model *model = language_model(test);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_non_null(mr_generate(estimator, "a", 1));
    float bias[VOCABULARY] = {[TOKEN_UNKNOWN] = NAN};
    mr_model_set_weight(model, (mr_array){"head/bias", MR_FLOAT32, MR_SHAPE(VOCABULARY), bias});
    assert_null(mr_generate(estimator, "a"));
    assert_error(test->mr, "not finite");
}

static mr_estimator *adapted_estimator(fixture *test)
{
    mr_model *model = language_model(test);
    for (size_t i = 0; mr_model_weight(model, i).data; i++) /* so that they count as pretrained */
        mr_model_set_weight(model, mr_model_weight(model, i));
    mr_model_add_lora(model, 2);
    mr_model_compile(model, mr_adam(test->mr, 0.1), MR_SPARSE_CATEGORICAL_CROSSENTROPY, .from_logits = true);
    return mr_estimator_new(model, .model_dir = scratch_path(test, "run"));
}

static void a_checkpoint_with_adapters_continues_what_it_has_learned(void **state)
{
    fixture *test = *state;
    int32_t learned[] = {TOKEN_C, TOKEN_A, TOKEN_B, TOKEN_B, TOKEN_C, TOKEN_A};
    mr_dataset *texts = mr_dataset_arrays(test->mr, .x = {NULL, MR_INT32, MR_SHAPE(1, 5), learned},
                                          .y = {NULL, MR_INT32, MR_SHAPE(1, 5), learned + 1});
    mr_estimator *trainer = adapted_estimator(test);
    assert_string_not_equal(mr_generate(trainer, "cab", 3)->text, "bca");
    mr_train(trainer, .dataset = mr_dataset_batch(texts, 1), .epochs = 40);
    assert_ok(test->mr);
    assert_string_equal(mr_generate(trainer, "cab", 3)->text, "bca");
    assert_string_equal(mr_generate(adapted_estimator(test), "cab", 3)->text, "bca");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_likeliest_tokens_follow_until_a_limit),
        TEST(the_seed_decides_the_draws),
        TEST(an_end_token_is_listed_and_ends_the_text),
        TEST(an_empty_prompt_is_the_start_token_and_a_chat_is_its_template),
        TEST(pieces_are_whole_characters_and_add_up_to_the_text_before_any_stop),
        TEST(the_callback_or_a_stop_request_ends_the_text),
        TEST(what_would_change_the_text_is_refused_by_name),
        TEST(logits_that_are_not_finite_are_an_error),
        TEST(a_checkpoint_with_adapters_continues_what_it_has_learned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
