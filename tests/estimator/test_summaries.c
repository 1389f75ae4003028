/* Event files, the learning curves and the CSV history, above all after a crash. */
#include "tests/estimator/jobs.h"

#include "core/storage/file.h"
#include "estimator/summaries/events.h"
#include "estimator/summaries/plot.h"

#include <math.h>
#include <string.h>

#define RATE 0.05

/* A run on the line, in epochs of three batches, by a context of its own. */
typedef struct job {
    const char *name; /* of its folder */
    int64_t max_steps, epochs, iterations_per_loop, evaluate_every;
    const char *metric;
} job;

static void train(fixture *test, job wanted)
{
    mr_context *mr = fixture_context(test, 1, 0);
    const char *folder = scratch_path(test, wanted.name);
    mr_model *model = line_model(mr, RATE);
    if (wanted.metric)
        mr_model_compile(model, mr_sgd(mr, RATE), MR_MEAN_SQUARED_ERROR, MR_NAMES(wanted.metric));
    mr_estimator *estimator = mr_estimator_new(
        model, folder, .iterations_per_loop = wanted.iterations_per_loop, .keep_checkpoints = 100);
    mr_dataset *data = line_data(mr, line_y, 4);
    mr_hook *history = mr_csv_history(mr, arena_format(&test->memory, "%s/history.csv", folder));
    mr_train(estimator, .dataset = data, .max_steps = wanted.max_steps,
             .epochs = wanted.epochs ? wanted.epochs : 1000000, .hooks = MR_HOOKS(history),
             .evaluate = wanted.evaluate_every, .evaluation_dataset = wanted.evaluate_every ? data : NULL,
             .evaluate_every_steps = wanted.evaluate_every);
    assert_ok(mr);
    mr_context_finish(mr);
}

/* Leaves the folder as a kill before that checkpoint would have. */
static void lose_checkpoint(fixture *test, const char *name, int64_t step)
{
    for (const mr_checkpoint_info *const *info = mr_checkpoints(test->mr, scratch_path(test, name)); *info;
         info++)
        if ((*info)->global_step == step)
            assert_true(file_remove(&test->error, (*info)->path));
}

static text contents(fixture *test, const char *name)
{
    size_t size;
    char *bytes = file_read(&test->error, scratch_path(test, name), SIZE_MAX / 2, &size);
    assert_string_equal(test->error.message, "");
    text copy = {.memory = &test->memory};
    text_append_bytes(&copy, bytes, size);
    memory_free(bytes);
    return copy;
}

static const char *only_file(fixture *test, const char *folder)
{
    name_list names;
    assert_true(folder_list(&test->memory, scratch_path(test, folder), &names));
    assert_int_equal(names.count, 1);
    return arena_format(&test->memory, "%s/%s", folder, names.items[0]);
}

static event_scalars scalars_of(fixture *test, const char *folder, const char *tag)
{
    event_scalars all;
    event_scalars chosen = {0};
    assert_true(events_read(&test->memory, scratch_path(test, folder), &all));
    for (size_t i = 0; i < all.count; i++)
        if (text_equal(all.items[i].tag, tag))
            assert_true(LIST_PUSH(&test->memory, &chosen, all.items[i]));
    return chosen;
}

/* "step:value step:value ..." */
static const char *series(fixture *test, const char *folder, const char *tag, bool with_values)
{
    event_scalars scalars = scalars_of(test, folder, tag);
    text out = {.memory = &test->memory};
    for (size_t i = 0; i < scalars.count; i++) {
        text_append(&out, "%s%d", i ? " " : "", (int)scalars.items[i].step);
        if (with_values)
            text_append(&out, ":%a", scalars.items[i].value);
    }
    return text_string(&out);
}

static double next_loss(line *model, int step)
{
    return line_step(model, RATE, step % 3 * 4, step % 3 == 2 ? 3 : 4, NULL);
}

static void assert_near(double got, double expected)
{
    assert_close(&(float){(float)got}, &(float){(float)expected}, 1, 1e-4);
}

static void records_have_the_standard_checksum(void **state)
{
    (void)state;
    uint8_t record[TFRECORD_HEADER_BYTES + 9 + TFRECORD_CHECKSUM_BYTES];
    for (int i = 0; i < 9; i++)
        record[TFRECORD_HEADER_BYTES + i] = (uint8_t)('1' + i);
    tfrecord_tables tables;
    tfrecord_fill_tables(&tables);
    tfrecord_wrap(&tables, record, 9);
    const uint32_t check_value = 0xe3069283; /* of CRC-32C */
    uint32_t masked = (check_value >> 15 | check_value << 17) + 0xa282ead8;
    for (int i = 0; i < TFRECORD_CHECKSUM_BYTES; i++)
        assert_int_equal(record[TFRECORD_HEADER_BYTES + 9 + i], masked >> 8 * i & 255);
    size_t size;
    assert_non_null(tfrecord_unwrap(NULL, record, sizeof record, &size));
    for (size_t cut = 0; cut < sizeof record; cut++)
        assert_null(tfrecord_unwrap(&tables, record, cut, &size));
}

static void events_hold_the_scores_of_steps_epochs_and_evaluations(void **state)
{
    fixture *test = *state;
    train(test, (job){"run", .epochs = 2, .iterations_per_loop = 100, .evaluate_every = 4});
    assert_string_equal(series(test, "run/train", "mae", false), "1 2 3 4 5 6");
    assert_string_equal(series(test, "run/train", "epoch_mae", false), "3 6");
    assert_string_equal(series(test, "run/validation", "mae", false), "4 6");
    line model = {1, 0};
    double epoch_sums[2] = {0};
    for (int step = 0; step < 6; step++) {
        double loss = next_loss(&model, step);
        epoch_sums[step / 3] += loss * (step % 3 == 2 ? 3 : 4) / LINE_POINTS;
        assert_near(scalars_of(test, "run/train", "loss").items[step].value, loss);
        assert_near(scalars_of(test, "run/train", "learning_rate").items[step].value, RATE);
        assert_true(scalars_of(test, "run/train", "examples_per_second").items[step].value > 0);
    }
    assert_near(scalars_of(test, "run/train", "epoch_loss").items[1].value, epoch_sums[1]);
    assert_near(scalars_of(test, "run/validation", "loss").items[1].value,
                line_step(&model, 0, 0, LINE_POINTS, NULL));
    assert_contains(contents(test, "run/curves.svg").bytes, "step 6", ">loss<", ">mae<", ">validation<");
}

static void long_runs_thin_out_to_means(void **state)
{
    fixture *test = *state;
    train(test, (job){"run", .max_steps = 8193});
    event_scalars losses = scalars_of(test, "run/train", "loss");
    assert_int_equal(losses.count, 512 + 4 * 256 + 1);
    assert_int_equal(losses.items[losses.count - 1].step, 8193);
    line model = {1, 0};
    int step = 0;
    for (size_t i = 0; i < losses.count; i++) {
        double sum = 0;
        int examples = 0;
        for (; step < losses.items[i].step; step++) {
            sum += next_loss(&model, step) * (step % 3 == 2 ? 3 : 4);
            examples += step % 3 == 2 ? 3 : 4;
        }
        assert_near(losses.items[i].value, sum / examples);
    }
    assert_in_range(contents(test, "run/curves.svg").length, 1000, 30000);
}

static void a_resumed_run_has_the_records_of_an_unbroken_one(void **state)
{
    fixture *test = *state;
    train(test, (job){"whole", .epochs = 5, .evaluate_every = 1});
    for (int stop = 1; stop <= 15; stop++) {
        const char *name = arena_format(&test->memory, "run%d", stop);
        int crash = stop + 4 < 15 ? stop + 4 : 15;
        train(test, (job){name, stop, .epochs = 5, .iterations_per_loop = 2, .evaluate_every = 1});
        if (crash > stop) {
            train(test, (job){name, crash, .epochs = 5, .iterations_per_loop = 3, .evaluate_every = 1});
            lose_checkpoint(test, name, crash);
        }
        train(test, (job){name, .epochs = 5, .iterations_per_loop = 7, .evaluate_every = 1});
        train(test, (job){name, .epochs = 5, .iterations_per_loop = 7, .evaluate_every = 1});
        const char *const kinds[][2] = {{"train", "loss"}, {"train", "epoch_mae"}, {"validation", "loss"}};
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            const char *folder = arena_format(&test->memory, "%s/%s", name, kinds[i][0]);
            only_file(test, folder);
            assert_string_equal(
                series(test, folder, kinds[i][1], true),
                series(test, arena_format(&test->memory, "whole/%s", kinds[i][0]), kinds[i][1], true));
        }
        assert_string_equal(contents(test, arena_format(&test->memory, "%s/history.csv", name)).bytes,
                            contents(test, "whole/history.csv").bytes);
    }
}

static void torn_ends_and_unfinished_copies_are_harmless(void **state)
{
    fixture *test = *state;
    train(test, (job){"run", .max_steps = 2});
    train(test, (job){"run", .max_steps = 3});
    lose_checkpoint(test, "run", 3);
    const char *name = only_file(test, "run/train");
    text events = contents(test, name);
    scratch_file(test, name, events.bytes, events.length - 5);
    scratch_file(test, "run/train/events.out.tfevents.9000000000.millrace", events.bytes, 100);
    text history = contents(test, "run/history.csv");
    text_append(&history, "1,1,tra");
    scratch_file(test, "run/history.csv", history.bytes, history.length);
    train(test, (job){"run", .max_steps = 5});
    assert_string_equal(series(test, "run/train", "loss", false), "1 2 3 4 5");
    assert_contains(only_file(test, "run/train"), "9000000001");
    assert_contains(contents(test, "run/history.csv").bytes,
                    "step,epoch,phase,learning_rate,loss,mae\n3,1,train,");
}

static void follow(fixture *test)
{
    mr_context *mr = fixture_context(test, 1, 0);
    mr_estimator *follower = mr_estimator_new(line_model(mr, RATE), scratch_path(test, "run"));
    double loss = mr_score(mr_evaluate(follower, .dataset = line_data(mr, line_y, 5)), "loss");
    event_scalars losses = scalars_of(test, "run/evaluation", "loss");
    if (losses.count)
        assert_near(losses.items[losses.count - 1].value, loss);
    assert_int_equal(mr_context_finish(mr), 0);
}

static void evaluations_of_checkpoints_are_recorded_once(void **state)
{
    fixture *test = *state;
    follow(test);
    assert_false(file_exists(scratch_path(test, "run")));
    for (int step = 2; step <= 6; step += 2) {
        train(test, (job){"run", .max_steps = step});
        follow(test);
        follow(test);
    }
    assert_string_equal(series(test, "run/evaluation", "loss", false), "2 4 6");
    assert_contains(contents(test, "run/curves.svg").bytes, ">train<", ">evaluation<");
    lose_checkpoint(test, "run", 6);
    train(test, (job){"run", .max_steps = 5});
    assert_string_equal(series(test, "run/evaluation", "loss", false), "2 4");
}

static void a_second_test_set_gets_a_series_of_its_own(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    train(test, (job){"run", .max_steps = 2});
    follow(test);
    const char *first = series(test, "run/evaluation", "loss", true);
    mr_evaluate(mr_estimator_new(line_model(mr, RATE), scratch_path(test, "run")),
                .dataset = line_data(mr, line_x, 4));
    assert_string_equal(series(test, "run/evaluation", "loss", true), first);
    assert_contains(contents(test, "run/curves.svg").bytes, ">evaluation<", ">evaluation-");
}

static void a_new_run_sets_the_summaries_and_the_history_of_an_earlier_one_aside(void **state)
{
    fixture *test = *state;
    train(test, (job){"run", .epochs = 2});
    const char *history = contents(test, "run/history.csv").bytes;
    lose_checkpoint(test, "run", 6);
    train(test, (job){"run", .epochs = 1});
    assert_string_equal(series(test, "run/train", "loss", false), "1 2 3");
    assert_string_equal(series(test, "run/earlier-1/train", "loss", false), "1 2 3 4 5 6");
    assert_string_equal(contents(test, "run/history-1.csv").bytes, history);
    train(test, (job){"run", .epochs = 2});
    lose_checkpoint(test, "run", 6);
    train(test, (job){"run", .epochs = 2});
    assert_false(file_exists(scratch_path(test, "run/history-2.csv")));
}

static void a_failure_to_write_only_warns(void **state)
{
    fixture *test = *state;
    scratch_file(test, "run/train", "", 0);
    scratch_file(test, "run/evaluation", "", 0);
    train(test, (job){"run", .max_steps = 9});
    const char *warning = strstr(test->log.bytes, "without summaries");
    assert_non_null(warning);
    assert_contains(warning, "run/train");
    assert_null(strstr(warning + 1, "without summaries"));
    follow(test);
    assert_contains(test->log.bytes, "lack this evaluation", "run/evaluation");
}

static void the_history_has_a_row_for_each_epoch_and_evaluation(void **state)
{
    fixture *test = *state;
    train(test, (job){"run", .epochs = 1, .evaluate_every = 2});
    train(test, (job){"run", .epochs = 2, .metric = "mse"});
    line model = {1, 0};
    double first_epoch = 0;
    for (int step = 0; step < 3; step++)
        first_epoch += next_loss(&model, step) * (step == 2 ? 3 : 4) / LINE_POINTS;
    const char *rows = contents(test, "run/history.csv").bytes;
    assert_contains(rows, "step,epoch,phase,learning_rate,loss,mae,mse\n2,1,validation,0.05,",
                    ",\n3,1,train,0.05,", ",\n3,1,validation,0.05,", ",\n6,2,train,0.05,");
    assert_near(text_to_number(strstr(rows, "train,0.05,") + strlen("train,0.05,"), NULL), first_epoch);
}

static void epochs_that_end_just_before_bad_input_are_recorded(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    int64_t failing = 40;
    mr_estimator *estimator =
        mr_estimator_new(image_model(mr), scratch_path(test, "run"), .iterations_per_loop = 100);
    mr_hook *history = mr_csv_history(mr, scratch_path(test, "history.csv"));
    mr_train(estimator, images, &failing, .steps_per_epoch = 1, .hooks = MR_HOOKS(history));
    assert_error(mr, "unreadable");
    assert_contains(contents(test, "history.csv").bytes, "\n1,1,train,");
    assert_contains(series(test, "run/train", "loss", false), "1");
}

static void the_history_leaves_other_files_alone(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_hook *history = mr_csv_history(mr, scratch_file(test, "data.csv", "x,y\n1,2\n", 8));
    mr_train(mr_estimator_new(line_model(mr, RATE)), .dataset = line_data(mr, line_y, 4),
             .hooks = MR_HOOKS(history));
    assert_error(mr, "data.csv", "not a history");
    assert_string_equal(contents(test, "data.csv").bytes, "x,y\n1,2\n");
    assert_null(mr_csv_history(mr));
    assert_error(mr, "path");
}

static void oddly_named_metric(mr_builder *builder, void *user_data)
{
    mr_tensor *x = mr_feature(builder, "x");
    mr_add_loss(builder, x);
    mr_add_metric(builder, user_data, x);
}

static void names_stay_text(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    char name[] = "=a,<b>&\"\xff";
    mr_model *model = mr_model_from_fn(mr, oddly_named_metric, name);
    mr_model_compile(model, mr_sgd(mr));
    mr_estimator *estimator = mr_estimator_new(model, scratch_path(test, "run"));
    mr_hook *history = mr_csv_history(mr, scratch_path(test, "history.csv"));
    for (int epochs = 1; epochs <= 2; epochs++)
        mr_train(estimator, .dataset = line_data(mr, line_y, 4), .epochs = epochs,
                 .hooks = MR_HOOKS(history));
    assert_ok(mr);
    assert_contains(contents(test, "history.csv").bytes, ",loss,\"'=a,<b>&\"\"\xff\"\n3,1,train,");
    assert_contains(contents(test, "run/curves.svg").bytes, ">=a,&#60;b&#62;&#38;\"\\xff<");
}

static void any_numbers_can_be_plotted(void **state)
{
    fixture *test = *state;
    const double values[] = {0, 1, -1, 1 + 1e-9, 1e-45, 3e38, -3e38, NAN, INFINITY};
    plot figure = {.title = "", .x_label = ""};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(values); i++) {
        plot_panel panel = {.title = ""};
        plot_add(&test->memory, &panel, i, (plot_point){.x = 1, .y = values[i / COUNT_OF(values)]});
        plot_add(&test->memory, &panel, i, (plot_point){.x = 1e18, .y = values[i % COUNT_OF(values)]});
        assert_true(LIST_PUSH(&test->memory, &figure.panels, panel));
    }
    assert_true(plot_save(&test->error, &figure, scratch_path(test, "plot.svg")));
    const char *picture = contents(test, "plot.svg").bytes;
    assert_null(strstr(picture, "nan"));
    assert_null(strstr(picture, "inf"));
}

static void a_run_that_resumes_does_not_adopt_another_runs_history(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const char *folder = scratch_path(test, "run"), *path = scratch_path(test, "history.csv");
    mr_dataset *data = line_data(mr, line_y, 4);
    mr_train(mr_estimator_new(line_model(mr, RATE), folder), .dataset = data, .epochs = 2);
    mr_train(mr_estimator_new(line_model(mr, 0.01)), .dataset = data,
             .hooks = MR_HOOKS(mr_csv_history(mr, path)));
    for (int round = 0; round <= 1; round++)
        mr_train(mr_estimator_new(line_model(mr, RATE), folder), .dataset = data, .epochs = round ? 1 : 3,
                 .round = round, .hooks = MR_HOOKS(mr_csv_history(mr, path)));
    assert_ok(mr);
    assert_contains(contents(test, "history-1.csv").bytes, "\n3,1,train,0.01,");
    assert_contains(contents(test, "history.csv").bytes, "\n9,3,train,", "\n12,1,train,");
    assert_null(strstr(contents(test, "history.csv").bytes, "\n3,"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(records_have_the_standard_checksum),
        TEST(events_hold_the_scores_of_steps_epochs_and_evaluations),
        TEST(long_runs_thin_out_to_means),
        TEST(a_resumed_run_has_the_records_of_an_unbroken_one),
        TEST(torn_ends_and_unfinished_copies_are_harmless),
        TEST(evaluations_of_checkpoints_are_recorded_once),
        TEST(a_second_test_set_gets_a_series_of_its_own),
        TEST(a_new_run_sets_the_summaries_and_the_history_of_an_earlier_one_aside),
        TEST(a_failure_to_write_only_warns),
        TEST(the_history_has_a_row_for_each_epoch_and_evaluation),
        TEST(epochs_that_end_just_before_bad_input_are_recorded),
        TEST(the_history_leaves_other_files_alone),
        TEST(names_stay_text),
        TEST(any_numbers_can_be_plotted),
        TEST(a_run_that_resumes_does_not_adopt_another_runs_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
