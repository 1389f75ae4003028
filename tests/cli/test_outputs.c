/* What the command writes: it destroys nothing, and says what it is. */
#include "tests/cli/command.h"

#include "core/base/threads/clock.h"
#include "core/storage/hdf5/hdf5.h"
#include "tests/data/samples.h"

#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define ROWS "a,b,label\n1,0,x\n0,1,y\n-1,-1,z\n"

static const char *saved_model(fixture *test, const char *name, const char *activation)
{
    mr_context *mr = test->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 4, activation), mr_dense(mr, 3, "softmax"));
    mr_model_compile(model, mr_adam(mr, 0.05), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    assert_int_equal(mr_model_save(model, scratch_path(test, name)), MR_OK);
    return scratch_path(test, name);
}

static text contents(fixture *test, const char *path)
{
    size_t size;
    char *bytes = file_read(&test->error, path, SIZE_MAX / 2, &size);
    text copy = {.memory = &test->memory};
    assert_non_null(bytes);
    text_append_bytes(&copy, bytes, size);
    memory_free(bytes);
    return copy;
}

static void assert_survives(fixture *test, const char *path, const char *const *words)
{
    text before = contents(test, path);
    command_result refused = command_run(test, words);
    assert_int_equal(refused.status, 1);
    assert_contains(refused.errors, "replace");
    assert_null(strstr(refused.errors, "epoch 1"));
    text after = contents(test, path);
    assert_int_equal(after.length, before.length);
    assert_memory_equal(after.bytes, before.bytes, before.length);
}

static void no_output_replaces_an_input_or_a_file_of_another_kind(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.h5", "relu"), *other = saved_model(test, "other.h5", "relu");
    const char *table = scratch_text(test, "rows.csv", "example,b\n1,2\n"),
               *rows = scratch_text(test, "t.csv", ROWS);
    const char *data = scratch_path(test, "data.h5"), *link = scratch_path(test, "link.h5");
    const char *notes = scratch_text(test, "notes.keras", "my notes");
    const char *weights = saved_model(test, "only.weights.h5", "relu");
    run_millrace(test, "data", rows, "--output", data);
    assert_int_equal(symlink(data, link), 0);
    assert_survives(test, model, MR_NAMES("predict", model, "--data", rows, "--output", model));
    assert_survives(test, table, MR_NAMES("predict", model, "--data", table, "--output", table));
    assert_survives(test, rows, MR_NAMES("predict", model, "--data", table, "--output", rows));
    assert_survives(test, table, MR_NAMES("predict", model, "--data", rows, "--output", table));
    assert_survives(test, data, MR_NAMES("predict", model, "--data", rows, "--output", link));
    assert_survives(test, data, MR_NAMES("data", data, "--output", link));
    assert_survives(test, model, MR_NAMES("data", rows, "--output", model));
    assert_survives(test, data, MR_NAMES("train", model, "--data", data, "--save", data));
    assert_survives(test, notes, MR_NAMES("train", model, "--data", rows, "--save", notes));
    assert_survives(test, other,
                    MR_NAMES("train", model, "--data", rows, "--warm-start", other, "--save", other));
    assert_survives(test, rows, MR_NAMES("train", model, "--data", rows, "--history", rows));
    assert_survives(test, model, MR_NAMES("export", model, "--output", model));
    assert_survives(test, weights, MR_NAMES("predict", model, "--data", rows, "--output", weights));
    assert_survives(test, rows, MR_NAMES("bench", model, "--data", data, "--plot", rows));
}

static void an_output_replaces_an_earlier_one_and_training_its_own_model(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.h5", "relu"), *rows = scratch_text(test, "t.csv", ROWS);
    for (const char *const *epochs = MR_NAMES("1", "2"); *epochs; epochs++) {
        assert_int_equal(run_millrace(test, "train", model, "--data", rows, "--epochs", *epochs,
                                      "--model-dir", scratch_path(test, "run"), "--save", model)
                             .status,
                         0);
        for (const char *const *name = MR_NAMES("out.csv", "out.h5"); *name; name++)
            assert_int_equal(
                run_millrace(test, "predict", model, "--data", rows, "--output", scratch_path(test, *name))
                    .status,
                0);
        for (const char *const *name = MR_NAMES("m.keras", "m.onnx", "m.weights.h5"); *name; name++)
            assert_int_equal(
                run_millrace(test, "export", model, "--output", scratch_path(test, *name)).status, 0);
    }
}

static void a_save_that_cannot_succeed_is_refused_before_training(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.keras", "squareplus"),
               *rows = scratch_text(test, "t.csv", ROWS);
    scratch_text(test, "folder.keras/file", "");
    for (const char *const *name = MR_NAMES("keras2.h5", "folder.keras", "ckpt-3.h5"); *name; name++) {
        command_result refused =
            run_millrace(test, "train", model, "--data", rows, "--save", scratch_path(test, *name));
        assert_int_equal(refused.status, 1);
        assert_contains(refused.errors, *name);
        assert_null(strstr(refused.errors, "epoch 1"));
    }
    assert_false(file_exists(scratch_path(test, "keras2.h5")));
}

static void weights_that_are_not_finite_are_never_saved(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_load(test->mr, saved_model(test, "model.keras", "relu"));
    mr_model_set_weight(model, (mr_array){"dense/bias", MR_FLOAT32, MR_SHAPE(4), (float[4]){0, INFINITY}});
    for (const char *const *name = MR_NAMES("m.keras", "m.h5", "m.weights.h5", "m.onnx"); *name; name++) {
        assert_int_equal(mr_model_save(model, scratch_path(test, *name)), MR_NOT_FINITE);
        assert_error(test->mr, *name, "dense/bias");
        assert_false(file_exists(scratch_path(test, *name)));
    }
}

static void a_finished_run_on_other_data_is_not_saved_as_this_datas(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.keras", "relu"), *run = scratch_path(test, "run");
    const char *pets = scratch_text(test, "pets.csv", "a,b,label\n3,0,cat\n0,3,dog\n");
    run_millrace(test, "train", model, "--data", scratch_text(test, "t.csv", ROWS), "--max-steps", "2",
                 "--model-dir", run);
    command_result refused = run_millrace(test, "train", model, "--data", pets, "--max-steps", "2",
                                          "--model-dir", run, "--save", scratch_path(test, "pets.keras"));
    assert_int_equal(refused.status, 1);
    assert_contains(refused.errors, "other data");
    assert_false(file_exists(scratch_path(test, "pets.keras")));
}

/* The validation labels are others, so the first evaluation is the best. */
static void a_signal_saves_the_best_model_and_the_result_says_which(void **state)
{
    fixture *test = *state;
    const char *held = scratch_text(test, "held.csv", "a,b,label\n1,0,y\n0,1,z\n-1,-1,x\n");
    const char *saved = scratch_path(test, "saved.keras"), *history = scratch_path(test, "history.csv");
    pid_t child =
        program_start(test, "cli/millrace",
                      MR_NAMES("train", saved_model(test, "model.keras", "linear"), "--data",
                               scratch_text(test, "t.csv", ROWS), "--validation-data", held, "--epochs",
                               "1000000000", "--history", history, "--save", saved, "--json", "--quiet"));
    while (!file_exists(history) || !strstr(text_string((text[]){contents(test, history)}), "\n50,"))
        clock_sleep(0.005);
    for (int repeat = 0; repeat < 1000; repeat++) /* as `timeout` and launchers repeat it */
        kill(child, SIGTERM);
    json_t *result = json_loads(program_finish(test, child).output, 0, NULL);
    json_t *scores =
        json_loads(run_millrace(test, "evaluate", saved, "--data", held, "--json").output, 0, NULL);
    json_t *best = json_object_get(result, "saved");
    assert_in_range(json_integer_value(json_object_get(best, "global_step")), 1, 10);
    assert_true(json_equal(json_object_get(best, "evaluation"), scores));
    json_decref(result);
    json_decref(scores);
}

static void a_warm_start_brings_its_vocabulary_to_the_command(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_embedding(mr, 4, 4), mr_flatten(mr),
                                    mr_dense(mr, 2, "softmax"));
    mr_model_compile(model, mr_adam(mr, 0.05), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    const char *path = scratch_path(test, "model.keras"), *old = scratch_path(test, "old");
    mr_model_save(model, path);
    run_millrace(test, "train", path, "--data",
                 scratch_text(test, "old.csv", "text,label\ngood,pos\ngood,pos\nbad,neg\n"), "--epochs", "50",
                 "--model-dir", old);
    const char *fresh = scratch_text(test, "new.csv", "text,label\ngood,pos\nbad,neg\nbad,neg\n");
    assert_contains(run_millrace(test, "train", path, "--data", fresh, "--warm-start", old).output,
                    "accuracy 1\n");
}

static void predictions_in_hdf5_name_their_examples(void **state)
{
    fixture *test = *state;
    const char *out = scratch_path(test, "out.h5");
    run_millrace(test, "predict", saved_model(test, "model.keras", "relu"), "--data",
                 scratch_text(test, "new.csv", "a,b\n1,0\nx,1\n-1,-1\n"), "--skip-bad", "--output", out);
    hdf5_file *file = hdf5_open(&test->error, out);
    name_list examples = {0};
    assert_true(hdf5_read_strings(&test->memory, file, "examples", NULL, &examples));
    hdf5_close(file);
    assert_int_equal(examples.count, 2);
    assert_contains(examples.items[1], "new.csv line 4");
}

static void prediction_needs_no_sound_labels(void **state)
{
    fixture *test = *state;
    const char *rows = scratch_text(test, "new.csv", "a,b,label\n1,0,4\n0,1,NA\n1,1,\n2,2,5\n");
    command_result result =
        run_millrace(test, "predict", saved_model(test, "model.keras", "relu"), "--data", rows);
    assert_contains(result.output, "line 2", "line 3", "line 4", "line 5");
}

static void an_output_inside_a_class_is_refused(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("a", "b"));
    const char *run = scratch_path(test, "photos/run");
    assert_true(folder_create(&test->error, run));
    assert_contains(run_millrace(test, "train", "convnet", "--data", photos, "--model-dir", run).errors,
                    "as a class");
}

static void the_encoding_of_text_can_be_given(void **state)
{
    fixture *test = *state;
    const char *rows = scratch_text(test, "t.csv", "a,label\n1,\xea\xee\xf2\n2,b\n");
    assert_contains(run_millrace(test, "data", rows).errors, "line 2", "--encoding");
    assert_contains(run_millrace(test, "data", rows, "--encoding", "windows-1251").output, "кот");
}

static void names_cannot_steer_the_terminal_or_spoil_the_json(void **state)
{
    fixture *test = *state;
    const char *photos =
        scratch_photos(test, "photos", MR_NAMES("\x1b[31m\xc2\x9b", "\xed\xa0\x80 two\nlines é"));
    const char *model = scratch_path(test, "model.keras");
    const char *const *const calls[] = {MR_NAMES("train", "convnet", "--data", photos, "--save", model),
                                        MR_NAMES("predict", model, "--data", photos),
                                        MR_NAMES("data", photos), MR_NAMES("inspect", model)};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        command_result result = command_run(test, calls[i]);
        const char *all = arena_format(&test->memory, "%s%s", result.output, result.errors);
        assert_contains(all, "\\x1b[31m\\xc2\\x9b", "\\xed\\xa0\\x80 two\\x0alines é");
        assert_null(strchr(all, '\x1b'));
    }
    json_t *parsed = json_loads(run_millrace(test, "data", photos, "--json").output, 0, NULL);
    assert_int_equal(json_object_size(json_object_get(parsed, "classes")), 2);
    json_decref(parsed);
}

static void predicted_quantities_replace_earlier_ones(void **state)
{
    fixture *test = *state;
    const char *out = scratch_text(test, "out.csv", "example,dense_7\nrow 0,-1.25e-05\n");
    assert_int_equal(run_millrace(test, "predict", saved_model(test, "model.keras", "relu"), "--data",
                                  scratch_text(test, "t.csv", ROWS), "--output", out)
                         .status,
                     0);
}

static void class_names_are_checked_and_never_dropped(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.keras", "relu"), *run = scratch_path(test, "run");
    const char *rows = scratch_text(test, "t.csv", "a,b,label\n1,0,0\n0,1,1\n-1,-1,2\n");
    const char *const names[][2] = {
        {"cat,dog", "2 names"}, {"cat,dog,cat", "twice"}, {"cat,dog,eel", "stand for \"dog\""}};
    assert_int_equal(
        run_millrace(test, "train", model, "--data", rows, "--model-dir", run, "--class-names", "cat,ant,eel")
            .status,
        0);
    assert_string_equal(mr_model_class_names(mr_model_load(test->mr, run))[1], "ant");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        command_result refused = run_millrace(test, "train", model, "--data", rows, "--model-dir", run,
                                              "--epochs", "2", "--class-names", names[i][0]);
        assert_int_equal(refused.status, 1);
        assert_contains(refused.errors, names[i][1]);
    }
}

/* Its outputs are its inputs. */
static const char *echoing_model(fixture *test, int width, const char *loss, bool from_logits)
{
    mr_model *model =
        mr_sequential(mr_input(test->mr, MR_SHAPE(width)), mr_rescaling(test->mr, 1, .name = "out"));
    mr_model_compile(model, .loss = loss, .from_logits = from_logits);
    mr_model_save(model, scratch_path(test, "echo.keras"));
    return scratch_path(test, "echo.keras");
}

/* The logits are the logarithms of 1, 5 and 2. */
static void the_likeliest_classes_are_ranked_in_every_output(void **state)
{
    fixture *test = *state;
    const char *model = echoing_model(test, 3, MR_SPARSE_CATEGORICAL_CROSSENTROPY, true);
    const char *rows = scratch_text(test, "t.csv", "a,b,c\n0,1.60943791,0.69314718\n");
    const char *names = scratch_text(test, "names.txt", "ant\r\ntench, Tinca tinca\r\nant\r\n\r\n");
    const char *table = scratch_path(test, "out.csv"), *arrays = scratch_path(test, "out.h5");
    assert_contains(run_millrace(test, "predict", model, "--data", rows, "--top-k", "9").output,
                    "\t1\t0.6250\t2\t0.2500\t0\t0.1250\n");
    assert_contains(
        run_millrace(test, "predict", model, "--data", rows, "--top-k", "2", "--class-names", names, "--json")
            .output,
        "\"top\": [{\"class_index\": 1, ", "\"tench, Tinca tinca\"}, {\"class_index\": 2, ", "\"ant\"}]");
    run_millrace(test, "predict", model, "--data", rows, "--top-k", "2", "--class-names", names, "--output",
                 table);
    assert_contains(contents(test, table).bytes, "example,class,score,class_2,score_2,",
                    ",\"tench, Tinca tinca\",0.62", ",ant,0.2");
    run_millrace(test, "predict", model, "--data", rows, "--top-k", "2", "--output", arrays);
    hdf5_file *file = hdf5_open(&test->error, arrays);
    assert_true(hdf5_has(file, "top/classes") && hdf5_has(file, "top/scores"));
    hdf5_close(file);
}

static void class_names_are_read_from_lines_or_json(void **state)
{
    fixture *test = *state;
    const char *const sound[] = {"\xef\xbb\xbf a, b \nc", "[\"a, b\", \"c\"]",
                                 "{\"1\": [\"n02\", \"c\"], \"0\": [\"n01\", \"a, b\"]}"};
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_true(text_lists_equal(mr_class_names_read(test->mr, scratch_text(test, "names", sound[i])),
                                     MR_NAMES("a, b", "c")));
    const char *const faults[][3] = {{"names", "a\n\nb\n", "line 2 is empty"},
                                     {"names", "\n", "no class names"},
                                     {"names", "a\n\xff", "line 2"},
                                     {"names", "{\"0\": \"a\", \"2\": \"b\"}", "class 1"},
                                     {"names.json", "[\"a\",", "not JSON"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_null(mr_class_names_read(test->mr, scratch_text(test, faults[i][0], faults[i][1])));
        assert_error(test->mr, "names", faults[i][2]);
    }
}

static void a_price_keeps_its_digits_and_is_not_ranked(void **state)
{
    fixture *test = *state;
    const char *model = echoing_model(test, 1, "mse", false), *out = scratch_path(test, "out.csv");
    const char *rows = scratch_text(test, "t.csv", "a\n1234567\n25000000\n1234.5625\n");
    assert_contains(run_millrace(test, "predict", model, "--data", rows).output, ": 1234567\n",
                    ": 25000000\n", ": 1234.562\n");
    for (int run = 0; run < 2; run++)
        assert_int_equal(run_millrace(test, "predict", model, "--data", rows, "--output", out).status, 0);
    assert_contains(run_millrace(test, "predict", model, "--data", rows, "--top-k", "2").errors, "--top-k");
}

static void every_output_carries_the_examples_ids(void **state)
{
    fixture *test = *state;
    const char *model = echoing_model(test, 2, MR_SPARSE_CATEGORICAL_CROSSENTROPY, true);
    const char *rows = scratch_text(test, "t.csv", "a,key,b\n1,007,0\n0,\"=x,y\",1\n");
    const char *table = scratch_path(test, "out.csv"), *arrays = scratch_path(test, "out.h5");
    assert_contains(run_millrace(test, "predict", model, "--data", rows, "--id", "key").output,
                    "line 2\t007\t");
    assert_contains(run_millrace(test, "predict", model, "--data", rows, "--id", "key", "--json").output,
                    "\"id\": \"007\"", "\"id\": \"=x,y\"");
    for (int run = 0; run < 2; run++)
        assert_int_equal(
            run_millrace(test, "predict", model, "--data", rows, "--id", "key", "--output", table).status, 0);
    assert_contains(contents(test, table).bytes, "example,id,class,score,", "line 2,007,0,",
                    "line 3,\"'=x,y\",1,");
    run_millrace(test, "predict", model, "--data", rows, "--id", "key", "--output", arrays);
    hdf5_file *file = hdf5_open(&test->error, arrays);
    name_list ids = {0};
    assert_true(hdf5_read_strings(&test->memory, file, "ids", NULL, &ids));
    hdf5_close(file);
    assert_int_equal(ids.count, 2);
    assert_string_equal(ids.items[1], "=x,y");
}

static void the_preprocessing_changes_only_on_purpose(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.keras", "relu"), *rows = scratch_text(test, "t.csv", ROWS);
    run_millrace(test, "train", model, "--data", rows, "--rescale", "0.5", "--save", model);
    assert_contains(run_millrace(test, "train", model, "--data", rows, "--rescale", "2").errors,
                    "another scaling");
    assert_int_equal(
        run_millrace(test, "train", model, "--data", rows, "--new-preprocessing", "--save", model).status, 0);
    assert_null(strstr(mr_model_preprocessing(mr_model_load(test->mr, model)), "rescale"));
}

/* The validation loss rises in every step. */
static void the_direction_of_a_score_can_be_given(void **state)
{
    fixture *test = *state;
    const char *held = scratch_text(test, "held.csv", "a,b,label\n1,0,y\n0,1,z\n-1,-1,x\n");
    command_result trained =
        run_millrace(test, "train", saved_model(test, "model.keras", "linear"), "--data",
                     scratch_text(test, "t.csv", ROWS), "--validation-data", held, "--epochs", "30",
                     "--monitor-mode", "max", "--save", scratch_path(test, "worst.keras"));
    assert_contains(trained.output, "worst.keras: step 30,");
}

static void a_round_that_is_past_leaves_its_saved_model_alone(void **state)
{
    fixture *test = *state;
    const char *model = saved_model(test, "model.keras", "relu"), *rows = scratch_text(test, "t.csv", ROWS);
    const char *run = scratch_path(test, "run"), *first = scratch_path(test, "first.keras");
    const char *const *round_1 =
        MR_NAMES("train", model, "--data", rows, "--model-dir", run, "--round", "1", "--save", first);
    command_run(test, round_1);
    text before = contents(test, first);
    run_millrace(test, "train", model, "--data", rows, "--model-dir", run, "--round", "2");
    assert_int_equal(command_run(test, round_1).status, 0);
    assert_memory_equal(contents(test, first).bytes, before.bytes, before.length);
    remove_folder(first);
    assert_contains(command_run(test, round_1).errors, "first.keras was not written");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_output_replaces_an_input_or_a_file_of_another_kind),
        TEST(an_output_replaces_an_earlier_one_and_training_its_own_model),
        TEST(a_save_that_cannot_succeed_is_refused_before_training),
        TEST(weights_that_are_not_finite_are_never_saved),
        TEST(a_finished_run_on_other_data_is_not_saved_as_this_datas),
        TEST(a_signal_saves_the_best_model_and_the_result_says_which),
        TEST(a_warm_start_brings_its_vocabulary_to_the_command),
        TEST(predictions_in_hdf5_name_their_examples),
        TEST(prediction_needs_no_sound_labels),
        TEST(an_output_inside_a_class_is_refused),
        TEST(the_encoding_of_text_can_be_given),
        TEST(names_cannot_steer_the_terminal_or_spoil_the_json),
        TEST(predicted_quantities_replace_earlier_ones),
        TEST(class_names_are_checked_and_never_dropped),
        TEST(the_likeliest_classes_are_ranked_in_every_output),
        TEST(class_names_are_read_from_lines_or_json),
        TEST(a_price_keeps_its_digits_and_is_not_ranked),
        TEST(every_output_carries_the_examples_ids),
        TEST(the_preprocessing_changes_only_on_purpose),
        TEST(the_direction_of_a_score_can_be_given),
        TEST(a_round_that_is_past_leaves_its_saved_model_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
