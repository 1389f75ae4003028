/* Models that Keras saved predict, score and train as Keras recorded, also after we have saved them.
 *
 * keras_cases/recorder.py gives the layout of a case. Arguments: [FOLDER OF CASES [PATTERN]]. */
#include "tests/support/support.h"

#include "core/model/description/description.h"
#include "core/model/model.h"
#include "core/storage/hdf5/hdf5.h"

#include <fnmatch.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

typedef struct keras_case {
    fixture *test;
    const char *folder;
    json_t *facts;
    mr_dataset *rows;
} keras_case;

static const char *file_of(const keras_case *c, const char *name)
{
    return arena_format(&c->test->memory, "%s/%s", c->folder, name);
}

static double fact(const keras_case *c, const char *key)
{
    return json_number_value(json_object_get(c->facts, key));
}

static mr_model *load(const keras_case *c, const char *path)
{
    mr_model *model = mr_model_load(
        c->test->mr, path ? path : file_of(c, json_string_value(json_object_get(c->facts, "model"))));
    assert_ok(c->test->mr);
    return model;
}

static mr_dataset *batches(const keras_case *c)
{
    return mr_dataset_batch(c->rows, (int64_t)fact(c, "batch_size"));
}

static void expect_predictions(const keras_case *c, mr_model *model, const char *group, double tolerance)
{
    fixture *test = c->test;
    const char *written = scratch_path(test, "predictions.h5");
    mr_predictions_write(mr_predict(mr_estimator_new(model), .dataset = batches(c)), written);
    assert_ok(test->mr);
    hdf5_file *ours = hdf5_open(&test->error, written);
    hdf5_file *theirs = hdf5_open(&test->error, file_of(c, "expected.h5"));
    name_list names;
    assert_true(hdf5_list(&test->memory, theirs, group, &names) && names.count);
    for (size_t i = 0; i < names.count; i++) {
        hdf5_dataset *recorded = hdf5_dataset_open(
            &test->error, theirs, arena_format(&test->memory, "%s/%s", group, names.items[i]));
        size_t count = (size_t)mr_shape_size(recorded->shape);
        float *values = arena_allocate(&test->memory, 2 * count, sizeof *values);
        hdf5_dataset_read(&test->error, recorded, MR_FLOAT32, values + count);
        hdf5_read_array(&test->error, ours, arena_format(&test->memory, "outputs/%s", names.items[i]),
                        MR_FLOAT32, recorded->shape, values);
        hdf5_dataset_close(recorded);
        assert_string_equal(test->error.message, "");
        assert_close(values, values + count, count, tolerance);
    }
    hdf5_close(ours);
    hdf5_close(theirs);
}

static void expect_scores(const keras_case *c, mr_model *model)
{
    json_t *recorded = json_object_get(c->facts, "evaluate");
    const mr_scores *scores = recorded ? mr_evaluate(mr_estimator_new(model), .dataset = batches(c)) : NULL;
    assert_ok(c->test->mr);
    const char *name;
    json_t *value;
    json_object_foreach (recorded, name, value) {
        double expected = json_number_value(value);
        if (!(fabs(mr_score(scores, name) - expected) <= fact(c, "tolerance") * fmax(fabs(expected), 1e-6)))
            fail_msg("%s is %.8g, expected %.8g", name, mr_score(scores, name), expected);
    }
}

static void train(const keras_case *c, mr_model *model, int64_t first_step, int64_t steps)
{
    int64_t accumulate = (int64_t)fmax(fact(c, "accumulate"), 1);
    mr_dataset *stream = mr_dataset_skip(mr_dataset_repeat(batches(c), MR_FOREVER), first_step * accumulate);
    if (steps)
        mr_train(mr_estimator_new(model, .accumulate = accumulate), .dataset = stream, .max_steps = steps);
    assert_ok(c->test->mr);
}

static void expect_training(const keras_case *c, mr_model *model, int64_t first_step)
{
    int64_t steps = (int64_t)fact(c, "steps");
    train(c, model, first_step, steps - first_step);
    if (steps)
        expect_predictions(c, model, "trained", fact(c, "train_tolerance"));
}

/* Returns the model as loaded from its new file, and says whether saving warned of a difference. */
static mr_model *saved_and_loaded(const keras_case *c, mr_model *model, const char *name, bool *warned)
{
    const char *path = scratch_path(c->test, name);
    size_t logged = c->test->log.length;
    mr_model_save(model, path);
    *warned = strstr(text_string(&c->test->log) + logged, "warning");
    return load(c, path);
}

static void check_saving(const keras_case *c, const char *name)
{
    bool warned;
    mr_model *model = saved_and_loaded(c, load(c, NULL), name, &warned);
    expect_predictions(c, model, "outputs", fact(c, "tolerance"));
    if (warned || IS_SANITIZED) /* the sanitizers see trained models saved in test_keras_saving.c */
        return;
    expect_scores(c, model);
    int64_t half = (int64_t)fact(c, "steps") / 2;
    train(c, model, 0, half);
    expect_training(c, saved_and_loaded(c, model, name, &warned), half);
}

/* As a checkpoint keeps the architecture. */
static void check_description(const keras_case *c)
{
    mr_model *model = load(c, NULL);
    json_t *description = model_describe(model);
    mr_model *copy = model_from_description(c->test->mr, description);
    json_decref(description);
    for (size_t i = 0; i < model->weights.count; i++)
        mr_model_set_weight(copy, mr_model_weight(model, i));
    expect_predictions(c, copy, "outputs", fact(c, "tolerance"));
}

static void check_case(void **state)
{
    keras_case *c = *state;
    mr_model *model = load(c, NULL);
    assert_null(strstr(text_string(&c->test->log), "warning"));
    expect_predictions(c, model, "outputs", fact(c, "tolerance"));
    expect_scores(c, model);
    expect_training(c, model, 0);
    for (const char *const *name = MR_NAMES("saved.keras", "saved.h5"); *name; name++) {
        if (text_equal(*name, json_string_value(json_object_get(c->facts, "refused")))) {
            assert_int_equal(mr_model_save(model, scratch_path(c->test, *name)), MR_UNSUPPORTED);
            assert_error(c->test->mr, "save the model as");
        } else if (!IS_SANITIZED ||
                   file_has_suffix(*name, ".h5") == strlen(basename(c->folder)) % 2) { /* half each */
            check_saving(c, *name);
        }
    }
    check_description(c);
}

static int start_case(void **state)
{
    keras_case *c = *state;
    if (fixture_setup((void **)&c->test) != 0)
        return -1;
    c->facts = json_load_file(file_of(c, "case.json"), 0, NULL);
    c->rows = mr_dataset_array_file(c->test->mr, file_of(c, "data.h5"));
    return c->facts && c->rows ? 0 : -1;
}

static int end_case(void **state)
{
    keras_case *c = *state;
    json_decref(c->facts);
    return fixture_teardown((void **)&c->test);
}

int main(int argc, char **argv)
{
    fixture lister = {.memory = {.error = &lister.error}};
    arena *memory = &lister.memory;
    const char *root = argc > 1 ? argv[1] : source_path(&lister, "tests/formats/keras_cases");
    name_list names;
    folder_list(memory, root, &names);
    struct CMUnitTest *tests = arena_allocate(memory, names.count, sizeof *tests);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        keras_case c = {.folder = arena_format(memory, "%s/%s", root, names.items[i])};
        if (file_exists(arena_format(memory, "%s/case.json", c.folder)) &&
            (argc < 3 || fnmatch(argv[2], names.items[i], 0) == 0))
            tests[count++] = (struct CMUnitTest){names.items[i], check_case, start_case, end_case,
                                                 arena_copy(memory, &c, 1, sizeof c)};
    }
    int failed = _cmocka_run_group_tests("keras_cases", tests, count, NULL, NULL);
    arena_free(memory);
    return failed || !count;
}
