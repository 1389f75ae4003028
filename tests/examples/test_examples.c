/* Each example runs, on small data, and does what it says. */
#include "tests/cli/command.h"

#include "core/storage/file.h"
#include "tests/data/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h> /* needs stdio.h first */

static command_result check_success(command_result result)
{
    if (result.status != 0)
        fail_msg("%s", result.errors);
    return result;
}

#define run_example(test, name, ...) \
    check_success(program_finish((test), program_start((test), "examples/" name, MR_NAMES(__VA_ARGS__))))

/* Twenty images, each as bright as its class is high. */
static void write_idx(fixture *test, const char *part)
{
    enum {
        COUNT = 20,
        PIXELS = 28 * 28
    };
    uint8_t images[16 + COUNT * PIXELS] = {0, 0, 8, 3, 0, 0, 0, COUNT, 0, 0, 0, 28, 0, 0, 0, 28};
    uint8_t labels[8 + COUNT] = {0, 0, 8, 1, 0, 0, 0, COUNT};
    for (size_t i = 0; i < COUNT; i++) {
        labels[8 + i] = (uint8_t)(i % 10);
        memset(images + 16 + i * PIXELS, 25 * labels[8 + i], PIXELS);
    }
    scratch_file(test, arena_format(&test->memory, "%s-images-idx3-ubyte.gz", part), images, sizeof images);
    scratch_file(test, arena_format(&test->memory, "%s-labels-idx1-ubyte.gz", part), labels, sizeof labels);
}

static void fashion_mnist_trains_and_carries_on(void **state)
{
    fixture *test = *state;
    write_idx(test, "train");
    write_idx(test, "t10k");
    run_example(test, "fashion_mnist", test->folder, scratch_path(test, "run"), "1");
    command_result second = run_example(test, "fashion_mnist", test->folder, scratch_path(test, "run"), "2");
    assert_contains(second.errors, "resuming from step 1");
    assert_contains(second.output, "Accuracy on 20 test images");
}

static void export_onnx_scales_a_grid_and_writes_the_model(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "grid.onnx");
    const char *sum = strstr(run_example(test, "export_onnx", path).output, "up to ");
    assert_non_null(sum);
    assert_close(&(float){strtof(sum + 6, NULL)}, &(float){0.3F * 200 * 400 * 640}, 1, 1e-3);
    assert_true(file_exists(path));
}

static void resnet50_trains_evaluates_and_saves(void **state)
{
    fixture *test = *state;
    scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    text rows = {.memory = &test->memory};
    for (int i = 0; i < 6; i++)
        text_append(&rows, "photos/dark/%d.png,dark\nphotos/light/%d.png,light\n", i, i);
    const char *list = scratch_text(test, "list.csv", text_string(&rows));
    const char *saved = scratch_path(test, "out.keras");
    assert_contains(
        run_example(test, "resnet50", list, list, scratch_path(test, "run"), saved, "1", "8").errors,
        "ended at step 1", "evaluated 12 examples");
    assert_true(file_exists(saved));
    assert_true(file_exists(scratch_path(test, "run/ckpt-1.h5")));
}

static void a_pretrained_model_trains_further_and_finds_its_kernels_in_the_cache(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *base = scratch_path(test, "base.h5");
    const char *saved = scratch_path(test, "out.keras");
    mr_model *model =
        mr_sequential(mr_input(test->mr, MR_SHAPE(16, 16, 3)), mr_rescaling(test->mr, 1.0 / 128, -1),
                      mr_global_average_pooling2d(test->mr), mr_dense(test->mr, 2, "softmax"));
    mr_model_compile(model, mr_sgd(test->mr, 1), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_model_save(model, base);
    assert_contains(run_example(test, "pretrained", base, photos, saved, "off", "cpu", "40").output,
                    "dark/0.png: class", "After 40 steps the loss is 0.0");
    assert_non_null(mr_model_load(test->mr, saved));

    if (!strstr(run_millrace(test, "devices").output, "opencl:0"))
        return;
    const char *cache = scratch_path(test, "cache");
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* PoCL's compiler leaks */
    assert_contains(run_example(test, "pretrained", base, photos, saved, cache, "opencl:0", "1").output,
                    "compiled");
    assert_contains(run_example(test, "pretrained", base, photos, saved, cache, "opencl:0", "1").output,
                    "in the cache");
    unsetenv("LSAN_OPTIONS");
}

static void write_light_jpeg(fixture *test, const char *name)
{
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = jpeg.image_height = 40;
    jpeg.input_components = 1;
    jpeg.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    unsigned char row[40];
    memset(row, 230, sizeof row);
    while (jpeg.next_scanline < jpeg.image_height)
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    scratch_file(test, name, bytes, size);
    free(bytes);
}

static void a_fine_tuned_model_classifies_a_jpeg_by_itself(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *base = scratch_path(test, "base.keras");
    const char *tuned = scratch_path(test, "tuned.keras");
    mr_model_save(mr_convnet(test->mr, 7, MR_SHAPE(12, 12, 3)), base);
    run_example(test, "fine_tune", base, photos, photos, scratch_path(test, "run"), tuned, "60");
    command_result again =
        run_example(test, "fine_tune", base, photos, photos, scratch_path(test, "run"), tuned, "60");
    assert_contains(again.errors, "round 1 is past", "nothing is left to train at step 120",
                    "accuracy 1.0000");
    assert_null(strstr(again.errors, "training ended"));
    write_light_jpeg(test, "photo.jpg");
    assert_contains(run_example(test, "classify_jpeg", tuned, scratch_path(test, "photo.jpg")).output,
                    "light (");
}

static const char *scratch_sentences(fixture *test)
{
    const char *const words[2][3] = {{"rain", "clouds", "wind"}, {"soup", "bread", "cheese"}};
    text table = {.memory = &test->memory};
    text_append(&table, "text,label\n");
    for (int i = 0; i < 120; i++)
        text_append(&table, "\"More %s, and %s on day %d.\",%s\n", words[i % 2][i % 3],
                    words[i % 2][i / 6 % 3], i, i % 2 ? "food" : "weather");
    return scratch_file(test, "table.csv", table.bytes, table.length);
}

static void the_text_classifier_classifies_a_new_sentence_from_its_file(void **state)
{
    fixture *test = *state;
    assert_contains(run_example(test, "text_classifier", scratch_sentences(test),
                                scratch_path(test, "text.keras"), "Some BREAD with cheese!")
                        .output,
                    "food (");
}

/* Bright images are all of one class, and dark ones all of the other. */
static void segmentation_learns_masks_and_writes_its_own(void **state)
{
    fixture *test = *state;
    for (int i = 0; i < 8; i++) {
        scratch_image(test, arena_format(&test->memory, "images/%d.png", i), 6, 8, i % 2 ? 250 : 10);
        scratch_image(test, arena_format(&test->memory, "masks/%d_mask.png", i), 6, 8, i % 2 ? 255 : 0);
    }
    const char *out = scratch_path(test, "out/");
    command_result result =
        run_example(test, "segmentation", scratch_path(test, "images"), scratch_path(test, "masks"), out);
    assert_contains(result.output, "mean IoU 1.000");
    const mr_element *mask =
        mr_dataset_peek(mr_dataset_decode_image(mr_dataset_image_folder(test->mr, out), 1));
    assert_int_equal(mr_shape_size(mr_element_find(mask, "x")->shape), 6 * 8);
}

static void the_table_example_learns_from_words_and_gaps(void **state)
{
    fixture *test = *state;
    text rows = {.memory = &test->memory};
    text_append(&rows, "sky,wind,outing\n");
    for (int i = 0; i < 120; i++)
        text_append(&rows, "%s,%.0d,%s\n", i % 2 ? "clear" : "grey", i % 31,
                    /* 0 leaves a gap */ i % 2 ? "walk" : "stay");
    const char *table = scratch_file(test, "days.csv", rows.bytes, rows.length);
    command_result result = run_example(test, "table", table, "outing", table);
    assert_contains(result.output, "accuracy 1.000", "line 2: stay", "line 3: walk");
}

static void the_forecast_continues_a_cycle(void **state)
{
    fixture *test = *state;
    text rows = {.memory = &test->memory};
    text_append(&rows, "sales\n");
    for (int i = 0; i < 240; i++)
        text_append(&rows, "%d\n", 1000 + 100 * (i % 4));
    command_result result =
        run_example(test, "forecast", scratch_file(test, "sales.csv", rows.bytes, rows.length), "sales");
    for (int step = 1; step <= 3; step++) {
        const char *line = strstr(result.output, arena_format(&test->memory, "step %d: ", step));
        assert_non_null(line);
        assert_float_equal(text_to_number(line + strlen("step 1: "), NULL), 900 + 100 * step, 30);
    }
}

static void a_pretrained_encoder_is_fine_tuned_and_resumes(void **state)
{
    fixture *test = *state;
    const char *base = source_path(test, "tests/formats/hub/cases/bert_pretraining");
    const char *table = scratch_sentences(test), *saved = scratch_path(test, "sentiment/");
    assert_contains(run_example(test, "sentiment", base, table, scratch_path(test, "run"), saved).output,
                    "has an accuracy of");
    assert_contains(run_example(test, "sentiment", base, table, scratch_path(test, "run"), saved).errors,
                    "nothing is left to train");
    assert_true(
        text_lists_equal(mr_model_class_names(mr_model_load(test->mr, saved)), MR_NAMES("food", "weather")));
}

static void a_language_model_is_tuned_on_chats_and_replies(void **state)
{
    static const char chat[] = "{\"messages\": [{\"role\": \"user\", \"content\": \"Rain\"}, "
                               "{\"role\": \"assistant\", \"content\": \"The old mill\"}]}\n";
    fixture *test = *state;
    const char *saved = scratch_path(test, "tuned/");
    command_result result = run_example(test, "chat", source_path(test, "tests/formats/hub/cases/llama_chat"),
                                        scratch_file(test, "chats.jsonl", chat, strlen(chat)), saved, "Rain");
    const mr_generation *reply = mr_generate(mr_estimator_new(mr_model_load(test->mr, saved)), "Rain",
                                             .chat = true, .max_new_tokens = 100);
    assert_true(reply && reply->length);
    assert_string_equal(result.output, arena_format(&test->memory, "%s\n", reply->text));
}

static void the_pipelined_lstm_learns_to_classify_sentences(void **state)
{
    fixture *test = *state;
    command_result result = run_example(test, "pipelined_lstm", scratch_sentences(test), "30");
    assert_contains(result.errors, "stage 2 runs dense_1 on cpu:1",
                    "stage 3 runs concatenate to dense_2 on cpu:0");
    assert_contains(result.output, "100.0%");
}

static void two_replicas_in_one_process_learn_as_two_ranks_do(void **state)
{
    fixture *test = *state;
    const char *expected = run_example(test, "replicas", "cpu:0,cpu:1", "100").output;
    assert_contains(expected, "After 6400 examples", "error is 0.0");
    pid_t launcher = ranks_start(test, 2, "examples/replicas", MR_NAMES("cpu", "100"));
    assert_string_equal(check_success(program_finish(test, launcher)).output, expected);
}

static void the_model_fn_learns_the_spiral(void **state)
{
    fixture *test = *state;
    assert_true(text_to_number(run_example(test, "model_fn", NULL).output + strlen("accuracy "), NULL) >
                0.95);
}

static void early_stopping_stops_early(void **state)
{
    fixture *test = *state;
    assert_contains(run_example(test, "early_stopping", NULL).output, "stopped early");
}

static void resume_ends_with_the_same_bits(void **state)
{
    fixture *test = *state;
    assert_contains(run_example(test, "resume", test->folder).output, "the same bits");
}

static void the_service_ends_up_answering_with_the_last_round(void **state)
{
    fixture *test = *state;
    assert_contains(run_example(test, "serve", test->folder, scratch_path(test, "served.keras")).output,
                    "round 3 answered");
}

static void the_sweep_recommends_a_loop_length(void **state)
{
    fixture *test = *state;
    assert_contains(run_example(test, "sweep", NULL).output, "iterations_per_loop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fashion_mnist_trains_and_carries_on),
        TEST(export_onnx_scales_a_grid_and_writes_the_model),
        HUGE_TEST(resnet50_trains_evaluates_and_saves),
        TEST(a_pretrained_model_trains_further_and_finds_its_kernels_in_the_cache),
        TEST(a_fine_tuned_model_classifies_a_jpeg_by_itself),
        TEST(the_text_classifier_classifies_a_new_sentence_from_its_file),
        TEST(segmentation_learns_masks_and_writes_its_own),
        TEST(the_table_example_learns_from_words_and_gaps),
        TEST(the_forecast_continues_a_cycle),
        TEST(a_pretrained_encoder_is_fine_tuned_and_resumes),
        TEST(a_language_model_is_tuned_on_chats_and_replies),
        TEST(the_pipelined_lstm_learns_to_classify_sentences),
        TEST(two_replicas_in_one_process_learn_as_two_ranks_do),
        TEST(the_model_fn_learns_the_spiral),
        TEST(early_stopping_stops_early),
        TEST(resume_ends_with_the_same_bits),
        TEST(the_service_ends_up_answering_with_the_last_round),
        TEST(the_sweep_recommends_a_loop_length),
    };
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
