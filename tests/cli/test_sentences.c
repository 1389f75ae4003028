/* The command on texts: what predict takes them from, and the flags for tokens and buckets. */
#include "tests/cli/command.h"

#include "tests/data/samples.h"

#include <jansson.h>
#include <stdio.h>

static const char *saved_model(fixture *test, int64_t length)
{
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(length)), mr_embedding(mr, 8, 4, .mask_zero = true),
                                    mr_global_average_pooling1d(mr), mr_dense(mr, 2, "softmax"));
    mr_model_compile(model, mr_adam(mr, 0.1), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_model_save(model, scratch_path(test, "model.keras"));
    return scratch_path(test, "model.keras");
}

static const char *reviews(fixture *test)
{
    return scratch_text(test, "reviews.csv", "text,label\n很好,yes\nочень плохо,no\n");
}

static const char *trained_model(fixture *test)
{
    const char *path = scratch_path(test, "trained.keras");
    assert_int_equal(run_millrace(test, "train", saved_model(test, MR_UNKNOWN), "--data", reviews(test),
                                  "--bucket", "--epochs", "20", "--save", path)
                         .status,
                     0);
    return path;
}

static void assert_classes(fixture *test, command_result result, const char *expected)
{
    json_t *printed = json_loads(result.output, 0, NULL);
    const json_t *rows = json_object_get(printed, "predictions");
    text got = {.memory = &test->memory};
    for (size_t i = 0; i < json_array_size(rows); i++)
        text_append(&got, "%s ", json_string_value(json_object_get(json_array_get(rows, i), "class")));
    json_decref(printed);
    assert_string_equal(result.status ? result.errors : text_string(&got), expected);
}

static command_result predict_input(fixture *test, const char *model, const char *input)
{
    assert_non_null(freopen(scratch_text(test, "input", input), "r", stdin));
    return run_millrace(test, "predict", model, "--data", "-", "--json");
}

static void predict_takes_a_sentence_a_text_file_or_standard_input(void **state)
{
    fixture *test = *state;
    const char *model = trained_model(test);
    assert_classes(test, run_millrace(test, "predict", model, "--sentence", "«Плохо»", "--json"), "no ");
    const char *lines = scratch_text(test, "lines.txt", "Text, 好好\n\"плохо\n好\n");
    assert_classes(test, run_millrace(test, "predict", model, "--data", lines, "--json"), "yes no yes ");
    const char *table = scratch_text(test, "table.txt", "id\ttext\n1\t好\n");
    assert_classes(test, run_millrace(test, "predict", model, "--data", table, "--json"), "yes ");
    command_result piped = predict_input(test, model, "плохо\r\n好");
    assert_classes(test, piped, "no yes ");
    assert_contains(piped.output, "standard input line 2");
    assert_contains(predict_input(test, model, "").errors, "standard input", "empty");
    assert_contains(predict_input(test, model, "text,label\n好,yes\n").errors, "holds a table");
    assert_contains(predict_input(test, model, "{\"text\": \"好\"}\n").errors, "JSON Lines");
    assert_contains(predict_input(test, model, "other words\n").errors, "unknown to the vocabulary");
    assert_contains(run_millrace(test, "train", model, "--data", reviews(test), "--tokens", "bytes").errors,
                    "\"words\", not \"bytes\"");
}

static void a_programs_model_takes_texts_of_any_lengths(void **state)
{
    fixture *test = *state;
    const char *path = saved_model(test, MR_UNKNOWN);
    mr_model *model = mr_model_load(test->mr, path);
    mr_dataset *words = mr_dataset_tokenize(mr_dataset_table(test->mr, reviews(test)));
    mr_train(mr_estimator_new(model), .dataset = mr_dataset_bucket(words, 2), .epochs = 20);
    mr_model_save(model, path);
    assert_classes(test, predict_input(test, path, "плохо\n很好好\n"), "no yes ");
    assert_contains(run_millrace(test, "predict", path, "--sentence", "好", "--class-names", "yes,no").errors,
                    "knows output 0 as \"no\"");
}

static void a_model_that_cannot_take_the_texts_says_why(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, 12);
    assert_contains(run_millrace(test, "predict", model, "--sentence", "a").errors, "no vocabulary");
    assert_int_equal(run_millrace(test, "predict", model, "--sentence", "a", "--data", "-").status, 2);
    assert_contains(run_millrace(test, "train", model, "--data", reviews(test), "--bucket").errors,
                    "exactly 12 tokens");
    assert_contains(
        run_millrace(test, "train", model, "--data", reviews(test), "--tokens", "characters", "--quiet")
            .errors,
        "embedding has room for only 6 of the 11");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(predict_takes_a_sentence_a_text_file_or_standard_input),
        TEST(a_programs_model_takes_texts_of_any_lengths),
        TEST(a_model_that_cannot_take_the_texts_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
