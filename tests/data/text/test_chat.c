/* Chats get the ids of apply_chat_template, with the replies as targets, and other templates are refused. */
#include "tests/data/text/cases.h"

#include "core/base/random.h"
#include "data/text/chat.h"
#include "data/text/jinja/template.h"

#include <string.h>
#include <time.h>

#define GREETING \
    "{\"messages\":[{\"role\":\"user\",\"content\":\"a\"},{\"role\":\"assistant\",\"content\":\"b\"}]}\n"

static void only_the_replies_and_their_end_tokens_are_learned(void **state)
{
    fixture *test = *state;
    json_t *all = cases_read(test, "chats");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        const char *model = decoder_preprocessing(test, 128, json_string_at(one, "template"));
        assert_case(test, one, with_option(test, model, "date", cases_read(test, "date")));
    }
    json_decref(all);
}

static void a_prompt_for_generation_has_the_ids_of_transformers(void **state)
{
    fixture *test = *state;
    json_t *all = cases_read(test, "prompts");
    json_t *date = cases_read(test, "date");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        const char *name = json_string_at(one, "template");
        const text_model *model = text_model_open(test->mr, decoder_preprocessing(test, 128, name));
        const chat_format *chat = chat_format_new(&test->memory, model, json_string_value(date));
        token_list ids = {0};
        assert_true(chat && chat_prompt(chat, &test->memory, json_string_at(one, "system"), "hi", &ids));
        const json_t *expected = json_object_get(one, "ids");
        assert_int_equal(ids.count, json_array_size(expected));
        for (size_t j = 0; j < ids.count; j++)
            assert_int_equal(ids.items[j], json_integer_value(json_array_get(expected, j)));
        assert_int_equal(
            chat_end_token(chat),
            tokenizer_find(model->tokenizer, text_equal(name, "chatml") ? "<|im_end|>" : "<|eot_id|>"));
    }
    json_decref(all);
    json_decref(date);
}

static void a_template_sees_the_token_of_every_role(void **state)
{
    fixture *test = *state;
    json_t *templates = cases_read(test, "templates");
    const char *source =
        arena_format(&test->memory, "{{ cls_token }}%s", json_string_at(templates, "chatml"));
    json_decref(templates);
    json_t *files = json_with(cases_read(test, "decoder"), "chat_template.jinja", json_string(source));
    files = json_with(files, "tokenizer_config.json", json_string("{\"cls_token\": \"<s>\"}"));
    const text_model *model =
        text_model_open(test->mr, with_option(test, decoder_preprocessing(test, 128, NULL), "files", files));
    const chat_format *chat = chat_format_new(&test->memory, model, NULL);
    token_list ids = {0};
    assert_true(chat && chat_prompt(chat, &test->memory, NULL, "hi", &ids));
    assert_true(ids.count && ids.items[0] == tokenizer_find(model->tokenizer, "<s>"));
}

static void the_date_that_a_template_writes_is_remembered(void **state)
{
    fixture *test = *state;
    const char *dated = decoder_preprocessing(test, 128, "llama");
    char before[16];
    char after[16];
    strftime(before, sizeof before, "%d %b %Y", localtime(&(time_t){time(NULL)}));
    const char *remembered = mr_dataset_preprocessing(prepared_file(test, "chat.jsonl", GREETING, dated));
    strftime(after, sizeof after, "%d %b %Y", localtime(&(time_t){time(NULL)}));
    assert_true(strstr(remembered, before) || strstr(remembered, after));
    assert_null(
        strstr(mr_dataset_preprocessing(prepared_file(test, "rows.csv", "text\nab\n", dated)), "\"date\""));
}

static void a_template_of_another_format_is_refused_by_name_but_only_for_chats(void **state)
{
    fixture *test = *state;
    const char *const refusals[][2] = {
        {NULL, "no chat template"},
        {"{% for m in messages %}[INST]{{ m.content }}{% endfor %}", "Mistral"},
        {"{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}<|im_end|>\n{% endfor %}",
         "variant of ChatML"},
        {"{% macro turn(m) %}{% endmacro %}<|im_start|>", "{% macro turn(m) %}"},
        {"{{ messages|join }}", "messages|join"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const char *model = decoder_preprocessing(test, 128, refusals[i][0]);
        assert_non_null(prepared_file(test, "texts.jsonl", "{\"text\":\"ab\"}", model));
        assert_null(prepared_file(test, "chat.jsonl", GREETING, model));
        assert_error(test->mr, "chat.jsonl line 1", refusals[i][1]);
    }
}

static void a_chat_that_cannot_be_rendered_faithfully_is_a_bad_example(void **state)
{
    fixture *test = *state;
    const char *const faults[][2] = {
        {"{\"messages\":[]}", "not empty"},
        {"{\"messages\":[{\"from\":\"human\"}]}", "message 1: it needs a \"role\""},
        {"{\"messages\":[{\"role\":\"tool\",\"content\":\"\"}]}", "\"tool\""},
        {"{\"messages\":[{\"role\":\"assistant\",\"content\":\"\",\"tool_calls\":[1]}]}", "\"tool_calls\""},
        {"{\"messages\":[{\"role\":\"assistant\",\"content\":\"\",\"weight\":2}]}", "0 or 1"},
        {"{\"messages\":[{\"role\":\"user\",\"content\":\"\"}],\"tools\":[1]}", "\"tools\""},
        {"{\"messages\":[{\"role\":\"user\",\"content\":\"\"}],\"system\":\"Be brief\"}", "\"system\""},
        {"{\"prompt\":\"a\",\"completion\":[]}", "both"},
        {"{\"prompt\":\"a\"}", "\"completion\""},
    };
    const char *model = decoder_preprocessing(test, 128, "chatml");
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        mr_dataset *data =
            prepared_file(test, "bad.jsonl", arena_format(&test->memory, GREETING "%s", faults[i][0]), model);
        assert_refused(test, data, "bad.jsonl line 2", faults[i][1]);
        dataset_text(test, mr_dataset_skip_bad(data), "y");
        assert_ok(test->mr);
    }
}

static const char *render(fixture *test, json_t *variables, const char *source)
{
    error_clear(&test->error);
    arena memory = {.error = &test->error};
    const parsed_template *parsed = template_parse(&memory, source);
    const char *rendered =
        arena_string(&test->memory, parsed ? template_render(parsed, &memory, variables, "") : NULL);
    arena_free(&memory);
    assert_true(!rendered == (test->error.code != MR_OK));
    error_clear(&test->error);
    return rendered;
}

static void templates_render_as_in_jinja(void **state)
{
    fixture *test = *state;
    json_t *variables = cases_read(test, "variables");
    json_t *all = cases_read(test, "renderings");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *rendered =
            render(test, variables, json_string_value(json_array_get(json_array_get(all, i), 0)));
        assert_non_null(rendered);
        assert_string_equal(rendered, json_string_value(json_array_get(json_array_get(all, i), 1)));
    }
    json_decref(all);
    json_decref(variables);
}

static void what_a_template_may_mean_otherwise_is_refused(void **state)
{
    fixture *test = *state;
    static const char *const sources[] = {
        "{% for m in messages if m.role %}{% endfor %}",
        "{% for m in messages %}{% else %}{% endfor %}",
        "{% for m in messages %}{{ loop.previtem }}{% endfor %}",
        "{% set a.b = 1 %}",
        "{% if true %}",
        "{{ 'a' + missing }}",
        "{{ 'a' if 1 == true }}",
        "{{ 'a' if 1 < 2 < 3 }}",
        "{{ '\\u0041' }}",
        "{{ none }}",
        "{{ 1.5 }}",
        "{{ 'a' ",
        "{{ strftime_now('%Y') }}",
        "{{ raise_exception('no') }}",
    };
    json_t *variables = cases_read(test, "variables");
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (render(test, variables, sources[i]))
            fail_msg("%s was rendered", sources[i]);
    json_decref(variables);
}

static void a_template_that_runs_away_is_stopped(void **state)
{
    fixture *test = *state;
    text loops = {.memory = &test->memory};
    text brackets = {.memory = &test->memory};
    for (int i = 0; i < 100; i++) {
        text_append(&loops, "%s", i < 50 ? "{% for m in messages %}" : "{% endfor %}");
        text_append(&brackets, "%s", i ? "((((((((" : "{{");
    }
    text_append(&brackets, "}}");
    json_t *variables = cases_read(test, "variables");
    assert_null(render(test, variables, text_string(&loops)));
    assert_null(render(test, variables, text_string(&brackets)));
    json_decref(variables);
}

static void a_damaged_template_is_rendered_or_refused(void **state)
{
    fixture *test = *state;
    static const char signs[] = "{}%#-+'\"\\()[]|.: \n0";
    json_t *variables = cases_read(test, "variables");
    json_t *templates = cases_read(test, "templates");
    for (uint64_t seed = 0; seed < 400; seed++) {
        char *source = arena_string(&test->memory, json_string_at(templates, seed % 2 ? "llama" : "chatml"));
        source[random_mix(seed, 0) % strlen(source)] = signs[random_mix(seed, 1) % sizeof signs];
        render(test, variables, source);
    }
    json_decref(variables);
    json_decref(templates);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_replies_and_their_end_tokens_are_learned),
        TEST(a_prompt_for_generation_has_the_ids_of_transformers),
        TEST(a_template_sees_the_token_of_every_role),
        TEST(the_date_that_a_template_writes_is_remembered),
        TEST(a_template_of_another_format_is_refused_by_name_but_only_for_chats),
        TEST(a_chat_that_cannot_be_rendered_faithfully_is_a_bad_example),
        TEST(templates_render_as_in_jinja),
        TEST(what_a_template_may_mean_otherwise_is_refused),
        HUGE_TEST(a_template_that_runs_away_is_stopped),
        TEST(a_damaged_template_is_rendered_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
