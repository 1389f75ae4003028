/* train, evaluate, predict, inspect and devices, as a user runs them. */
#include "tests/cli/command.h"

#include "core/base/threads/clock.h"
#include "core/storage/file.h"

#include <jansson.h>
#include <signal.h>

/* A member of the one JSON object that a successful command printed, as JSON text. */
static const char *member(fixture *test, command_result result, const char *key)
{
    if (result.status != 0 && result.status < 128)
        fail_msg("%s", result.errors);
    json_t *object = json_loads(result.output, 0, NULL);
    char *value = json_dumps(json_object_get(object, key), JSON_ENCODE_ANY | JSON_REAL_PRECISION(4));
    assert_non_null(value);
    const char *copy = arena_string(&test->memory, value);
    memory_free(value);
    json_decref(object);
    return copy;
}

static void assert_same_files(fixture *test, const char *a, const char *b)
{
    size_t sizes[2];
    void *first = file_read(&test->error, a, SIZE_MAX, &sizes[0]);
    void *second = file_read(&test->error, b, SIZE_MAX, &sizes[1]);
    assert_int_equal(sizes[0], sizes[1]);
    assert_memory_equal(first, second, sizes[0]);
    memory_free(first);
    memory_free(second);
}

#define TRAIN(photos) \
    "train", "convnet", "--data", photos, "--rescale", "1/255", "--batch-size", "5", "--json"

static void a_trained_model_needs_no_flags_repeated(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *saved = scratch_path(test, "model.keras");
    const char *run = scratch_path(test, "run");
    command_result trained = run_millrace(test, TRAIN(photos), "--image-size", "12x12", "--epochs", "30",
                                          "--learning-rate", "0.01", "--model-dir", run, "--save", saved);
    assert_string_equal(member(test, trained, "global_step"), "90");
    assert_string_equal(member(test, trained, "examples"), "360");
    assert_string_equal(member(test, trained, "stop_reason"), "\"end_of_data\"");
    assert_string_equal(member(test, trained, "resumed_from"), "null");
    for (const char *const *model = MR_NAMES(saved, run); *model; model++) {
        assert_string_equal(
            member(test, run_millrace(test, "evaluate", *model, "--data", photos, "--json"), "accuracy"),
            "1");
        assert_contains(
            run_millrace(test, "predict", *model, "--data", scratch_path(test, "photos/light/0.png")).output,
            "0.png\tlight\t");
    }
    assert_contains(
        member(test, run_millrace(test, "predict", saved, "--data", photos, "--json"), "predictions"),
        "\"class\": \"dark\"");
    assert_contains(run_millrace(test, "evaluate", run, "--data", photos, "--follow").output,
                    "step 90: loss");
    assert_contains(member(test, run_millrace(test, "inspect", run, "--json"), "checkpoints"),
                    "\"global_step\": 90, \"sound\": true");
}

static void sigterm_takes_a_checkpoint_from_which_the_run_ends_the_same(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    pid_t child =
        program_start(test, "cli/millrace",
                      MR_NAMES(TRAIN(photos), "--augment", "flip", "--max-steps", "1000000000", "--model-dir",
                               run, "--save-checkpoints-steps", "3", "--keep", "1000"));
    for (int waited = 0; waited < 60000 && !file_exists(scratch_path(test, "run/ckpt-3.h5")); waited += 2)
        clock_sleep(0.002);
    kill(child, SIGTERM);
    command_result stopped = program_finish(test, child);
    assert_int_equal(stopped.status, 128 + SIGTERM);
    assert_string_equal(member(test, stopped, "stop_reason"), "\"interrupted\"");

    const char *reached = member(test, stopped, "global_step");
    const char *target = arena_format(&test->memory, "%.0f", text_to_number(reached, NULL) + 5);
    const char *resumed = scratch_path(test, "resumed.h5");
    const char *unbroken = scratch_path(test, "unbroken.h5");
    assert_string_equal(member(test,
                               run_millrace(test, TRAIN(photos), "--augment", "flip", "--max-steps", target,
                                            "--model-dir", run, "--save", resumed),
                               "resumed_from"),
                        reached);
    run_millrace(test, TRAIN(photos), "--augment", "flip", "--max-steps", target, "--threads", "1", "--save",
                 unbroken);
    assert_same_files(test, resumed, unbroken);
}

static void the_depth_of_prefetching_changes_no_weight_even_on_resuming(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    const char *resumed = scratch_path(test, "resumed.h5");
    const char *unbroken = scratch_path(test, "unbroken.h5");
    run_millrace(test, TRAIN(photos), "--augment", "flip", "--max-steps", "3", "--model-dir", run,
                 "--prefetch", "1");
    run_millrace(test, TRAIN(photos), "--augment", "flip", "--max-steps", "7", "--model-dir", run,
                 "--prefetch", "50", "--threads", "3", "--save", resumed);
    run_millrace(test, TRAIN(photos), "--augment", "flip", "--max-steps", "7", "--save", unbroken);
    assert_same_files(test, resumed, unbroken);
}

static void a_run_with_mixed_labels_resumes_exactly_and_its_model_takes_plain_ones(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    const char *resumed = scratch_path(test, "resumed.h5");
    const char *unbroken = scratch_path(test, "unbroken.h5");
    const char *names = "mixup,randaugment,cutmix,erase";
    run_millrace(test, TRAIN(photos), "--augment", names, "--max-steps", "2", "--model-dir", run);
    run_millrace(test, TRAIN(photos), "--augment", names, "--max-steps", "5", "--model-dir", run, "--threads",
                 "3", "--save", resumed);
    run_millrace(test, TRAIN(photos), "--augment", names, "--max-steps", "5", "--save", unbroken);
    assert_same_files(test, resumed, unbroken);
    assert_contains(run_millrace(test, "evaluate", resumed, "--data", photos).output, "accuracy");
    assert_contains(
        member(test, run_millrace(test, "data", photos, "--image-size", "4", "--augment", names, "--json"),
               "classes"),
        "dark");
}

static void a_resumed_run_keeps_the_preprocessing_that_its_flags_leave_out(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    const char *resumed = scratch_path(test, "resumed.h5");
    const char *unbroken = scratch_path(test, "unbroken.h5");
    run_millrace(test, TRAIN(photos), "--image-size", "12x12", "--max-steps", "2", "--model-dir", run);
    run_millrace(test, "train", "convnet", "--data", photos, "--batch-size", "5", "--max-steps", "5",
                 "--model-dir", run, "--save", resumed);
    run_millrace(test, TRAIN(photos), "--image-size", "12x12", "--max-steps", "5", "--save", unbroken);
    assert_same_files(test, resumed, unbroken);
}

static void a_new_head_trains_alone_and_then_with_the_rest(void **state)
{
    fixture *test = *state;
    const char *base = scratch_path(test, "base.keras");
    const char *tuned = scratch_path(test, "tuned.keras");
    const char *run = scratch_path(test, "run");
    run_millrace(test, TRAIN(scratch_photos(test, "old", MR_NAMES("a", "b"))), "--save", base);
    const char *photos = scratch_photos(test, "new", MR_NAMES("x", "y", "z"));
    mr_array before = mr_model_find_weight(mr_model_load(test->mr, base), "conv2d/kernel");
    size_t size = (size_t)mr_shape_size(before.shape) * sizeof(float);

    run_millrace(test, "train", base, "--data", photos, "--new-head", "--freeze", "*", "--max-steps", "2",
                 "--model-dir", run, "--save", tuned);
    assert_memory_equal(mr_model_find_weight(mr_model_load(test->mr, tuned), "conv2d/kernel").data,
                        before.data, size);
    command_result second = run_millrace(test, "train", base, "--data", photos, "--new-head", "--max-steps",
                                         "4", "--model-dir", run, "--save", tuned, "--json");
    assert_string_equal(member(test, second, "resumed_from"), "2");
    assert_contains(second.errors, "0 weights now, 4 before");
    mr_model *model = mr_model_load(test->mr, tuned);
    assert_memory_not_equal(mr_model_find_weight(model, "conv2d/kernel").data, before.data, size);
    assert_string_equal(mr_model_class_names(model)[2], "z");
}

static void with_validation_the_best_model_is_the_one_saved(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("a", "b"));
    const char *swapped =
        scratch_photos(test, "swapped", MR_NAMES("b", "a")); /* so learning makes it worse */
    const char *best = scratch_path(test, "best.keras");
    command_result trained =
        run_millrace(test, TRAIN(photos), "--validation-data", swapped, "--early-stopping", "4", "--epochs",
                     "500", "--learning-rate", "0.01", "--save", best);
    assert_string_equal(member(test, trained, "stop_reason"), "\"early_stopping\"");
    const char *loss =
        member(test, run_millrace(test, "evaluate", best, "--data", swapped, "--json"), "loss");
    assert_contains(trained.errors, arena_format(&test->memory, "whose loss of %s was the best", loss));
}

static void classes_are_stratified_and_balanced_on_the_training_split(void **state)
{
    fixture *test = *state;
    static const char rows[] = "a,label\n1,no\n2,no\n3,no\n4,no\n5,no\n6,no\n7,yes\n8,yes\n";
    command_result trained =
        run_millrace(test, "train", "mlp", "--data", scratch_file(test, "rows.csv", rows, sizeof rows - 1),
                     "--validation-split", "0.5", "--stratify", "--class-weights", "balanced");
    assert_contains(trained.errors, "0.6667 for \"no\" (3), 2 for \"yes\" (1)");
}

static void a_pretrained_network_warns_of_input_in_another_range(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *path = scratch_path(test, "mobilenet.keras");
    mr_model_save(mr_mobilenet_v2(test->mr, 2, MR_SHAPE(32, 32, 3), .alpha = 0.35), path);
    assert_contains(run_millrace(test, "predict", path, "--data", photos).errors, "warning",
                    "--preprocess tf");
    assert_string_equal(run_millrace(test, "predict", path, "--data", photos, "--preprocess", "tf").errors,
                        "");
}

static void mistakes_are_found_before_any_training(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const struct {
        const char *flag, *value;
        int status;
        const char *words;
    } mistakes[] = {
        {"--accumulate", "0", 2, "--accumulate"},
        {"--batch-size", "0", 2, "--batch-size"},
        {"--early-stopping", "2", 2, "--validation-data"},
        {"--class-weights", "1,x", 2, "--class-weights"},
        {"--save", "model.txt", 1, ".keras"},
        {"--save", scratch_path(test, "missing/model.h5"), 1, "missing"},
        {"--model-dir", scratch_path(test, "photos/dark/0.png/run"), 1, "0.png"},
        {"--optimizer", "newton", 1, "newton"},
        {"--device", "abacus", 1, "cpu:0"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        command_result refused = run_millrace(test, TRAIN(photos), "--max-steps", "1000000000",
                                              mistakes[i].flag, mistakes[i].value);
        assert_int_equal(refused.status, mistakes[i].status);
        assert_contains(refused.errors, mistakes[i].words);
        assert_string_equal(refused.output, "");
    }
}

static void a_corrupt_image_is_named_after_a_checkpoint_of_the_work_so_far(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    scratch_file(test, "photos/light/9.png", "\x89PNG\r\n\x1a\n", 8);
    command_result failed = run_millrace(test, TRAIN(photos), "--no-shuffle", "--model-dir", run);
    assert_int_equal(failed.status, 1);
    assert_contains(failed.errors, "light/9.png", "truncated", "ckpt-2.h5");
    command_result skipping =
        run_millrace(test, TRAIN(photos), "--no-shuffle", "--model-dir", run, "--skip-bad");
    assert_string_equal(member(test, skipping, "examples"), "2");
}

static void names_in_another_encoding_are_trained_on_and_give_valid_json(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("ros\xe9", "thé"));
    const char *run = scratch_path(test, "run");
    run_millrace(test, TRAIN(photos), "--model-dir", run);
    assert_string_equal(member(test, run_millrace(test, "inspect", run, "--json"), "classes"),
                        "[\"ros\\\\xe9\", \"thé\"]");
}

static void the_cpu_is_always_among_the_devices(void **state)
{
    fixture *test = *state;
    assert_contains(member(test, run_millrace(test, "devices", "--json"), "devices"), "\"cpu:0\"");
}

static void training_leaves_other_programs_files_in_its_directory(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *download = scratch_file(test, "run/data.zip.1.partial", "x", 1);
    assert_int_equal(run_millrace(test, TRAIN(photos), "--model-dir", scratch_path(test, "run")).status, 0);
    assert_true(file_exists(download));
}

static void weights_that_are_given_beat_those_of_a_model_directory(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *run = scratch_path(test, "run");
    const char *early = scratch_path(test, "early.keras");
    run_millrace(test, TRAIN(photos), "--model-dir", run, "--max-steps", "1", "--save", early);
    run_millrace(test, TRAIN(photos), "--model-dir", run, "--max-steps", "9");
    const char *loss =
        member(test, run_millrace(test, "evaluate", early, "--data", photos, "--json"), "loss");
    command_result mixed =
        run_millrace(test, "evaluate", run, "--weights", early, "--data", photos, "--json");
    assert_string_equal(member(test, mixed, "loss"), loss);
    assert_contains(run_millrace(test, "evaluate", early, "--weights", run, "--data", photos).errors,
                    "warm start");
    assert_contains(run_millrace(test, "evaluate", early, "-data", photos).errors, "--data");
}

static void lazy_applies_to_the_models_own_optimizer(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "table.keras");
    mr_model *model =
        mr_sequential(mr_input(test->mr, MR_SHAPE(1)), mr_embedding(test->mr, 4, 1), mr_flatten(test->mr));
    mr_model_compile(model, mr_lamb(test->mr), MR_MEAN_SQUARED_ERROR);
    mr_model_save(model, path);
    static const char rows[] = "id,label\n0,0.5\n3,0.25\n";
    const char *table = scratch_file(test, "ids.csv", rows, sizeof rows - 1);
    assert_int_equal(run_millrace(test, "train", path, "--data", table, "--epochs", "1").status, 0);
    assert_contains(run_millrace(test, "train", path, "--data", table, "--epochs", "1", "--lazy").errors,
                    "the optimizer is lazy", "embedding/embeddings");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(training_leaves_other_programs_files_in_its_directory),
        TEST(weights_that_are_given_beat_those_of_a_model_directory),
        TEST(lazy_applies_to_the_models_own_optimizer),
        TEST(a_trained_model_needs_no_flags_repeated),
        TEST(sigterm_takes_a_checkpoint_from_which_the_run_ends_the_same),
        TEST(the_depth_of_prefetching_changes_no_weight_even_on_resuming),
        TEST(a_run_with_mixed_labels_resumes_exactly_and_its_model_takes_plain_ones),
        TEST(a_resumed_run_keeps_the_preprocessing_that_its_flags_leave_out),
        TEST(a_new_head_trains_alone_and_then_with_the_rest),
        TEST(with_validation_the_best_model_is_the_one_saved),
        TEST(classes_are_stratified_and_balanced_on_the_training_split),
        TEST(a_pretrained_network_warns_of_input_in_another_range),
        TEST(mistakes_are_found_before_any_training),
        TEST(a_corrupt_image_is_named_after_a_checkpoint_of_the_work_so_far),
        TEST(names_in_another_encoding_are_trained_on_and_give_valid_json),
        TEST(the_cpu_is_always_among_the_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
