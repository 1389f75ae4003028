/* The command on pretrained models, as a user runs it. */
#include "tests/cli/command.h"

#include "tests/formats/hub/case.h"

#include <math.h>
#include <stdlib.h>

static command_result succeed(command_result result)
{
    if (result.status)
        fail_msg("%s", result.errors);
    return result;
}

static double loss_of(fixture *test, const char *model, const char *table)
{
    command_result result =
        succeed(run_millrace(test, "evaluate", model, "--data", case_path(test, table), "--json"));
    json_t *scores = json_loads(result.output, 0, NULL);
    double loss = json_number_value(json_object_get(scores, "loss"));
    json_decref(scores);
    return loss;
}

static void photos_in_folders_get_a_head_and_a_folder_with_their_classes(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dusk", "noon")),
               *saved = scratch_path(test, "saved/");
    const char *const *words =
        MR_NAMES("train", case_path(test, "timm_resnet_deep_stem"), "--data", photos, "--epochs", "2",
                 "--model-dir", scratch_path(test, "run"), "--save", saved);
    assert_contains(succeed(command_run(test, words)).errors, "new head for this data", "AdamW");
    const char *const *names = mr_model_class_names(mr_model_load(test->mr, saved));
    assert_true(text_lists_equal(names, MR_NAMES("dusk", "noon")));
    succeed(command_run(test, words)); /* which finds the run finished, and replaces the folder */
    assert_contains(succeed(run_millrace(test, "predict", saved, "--data", photos)).output, "0.png");
}

static void generate_prints_the_librarys_continuation(void **state)
{
    fixture *test = *state;
    json_t *answers = case_answers(test, "qwen2");
    const char *model = case_path(test, "qwen2"), *prompt = json_string_at(answers, "prompt");
    command_result result =
        succeed(run_millrace(test, "generate", model, "--prompt", prompt, "--max-new-tokens", "12"));
    assert_string_equal(result.output, arena_format(&test->memory, "%s\n", json_string_at(answers, "text")));

    result = succeed(
        run_millrace(test, "generate", model, "--prompt", prompt, "--max-new-tokens", "12", "--json"));
    json_t *printed = json_loads(result.output, 0, NULL);
    assert_true(json_equal(json_object_get(printed, "token_ids"), json_object_get(answers, "tokens")));
    json_decref(printed);
    json_decref(answers);

    assert_int_equal(run_millrace(test, "generate", model).status, 2);
    result = run_millrace(test, "generate", case_path(test, "distilbert"), "--prompt", "Rain");
    assert_int_equal(result.status, 1);
    assert_contains(result.errors, "language model");
}

static void lora_lowers_the_loss_and_its_run_exports_a_folder_or_an_adapter(void **state)
{
    fixture *test = *state;
    const char *model = case_path(test, "llama"), *run = scratch_path(test, "run"),
               *saved = scratch_path(test, "saved/");
    succeed(run_millrace(test, "train", model, "--data", case_path(test, "texts.csv"), "--lora", "2",
                         "--learning-rate", "0.02", "--epochs", "10", "--model-dir", run));
    succeed(run_millrace(test, "export", run, "--output", saved));
    double loss = loss_of(test, saved, "texts.csv");
    assert_true(loss < 0.95 * loss_of(test, model, "texts.csv"));
    assert_true(fabs(loss - loss_of(test, run, "texts.csv")) < 1e-5 * loss);
    succeed(run_millrace(test, "export", run, "--output", scratch_path(test, "adapter/"), "--save-adapter"));
    assert_true(file_exists(scratch_path(test, "adapter/adapter_model.safetensors")));
}

static void a_classifier_exports_to_onnx_but_not_to_keras(void **state)
{
    fixture *test = *state;
    const char *model = case_path(test, "roberta");
    succeed(run_millrace(test, "export", model, "--output", scratch_path(test, "model.onnx")));
    assert_true(file_exists(scratch_path(test, "model.onnx")));
    command_result result =
        run_millrace(test, "export", model, "--output", scratch_path(test, "model.keras"));
    assert_int_equal(result.status, 1);
    assert_contains(result.errors, "Keras has no such layer");
}

static void work_that_cannot_be_saved_is_refused_before_it_starts(void **state)
{
    fixture *test = *state;
    scratch_file(test, "saved/notes.txt", "mine", 4);
    command_result result =
        run_millrace(test, "train", case_path(test, "gpt2"), "--data", case_path(test, "texts.csv"),
                     "--model-dir", scratch_path(test, "run"), "--save", scratch_path(test, "saved/"));
    assert_int_not_equal(result.status, 0);
    assert_contains(result.errors, "notes.txt would be lost");
    assert_false(file_exists(scratch_path(test, "run/ckpt-2.h5")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(photos_in_folders_get_a_head_and_a_folder_with_their_classes),
        TEST(generate_prints_the_librarys_continuation),
        TEST(lora_lowers_the_loss_and_its_run_exports_a_folder_or_an_adapter),
        TEST(a_classifier_exports_to_onnx_but_not_to_keras),
        TEST(work_that_cannot_be_saved_is_refused_before_it_starts),
    };
    setenv("HF_HUB_OFFLINE", "1", true); /* a path that went wrong must not become a request */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
