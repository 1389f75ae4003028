/* Calling mr_train and mr_predict again and again. */
#include "tests/estimator/jobs.h"

#include <math.h>

/* It predicts 0 whatever it learns, so the loss of one example is the square of its label. */
static mr_model *silent_model(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1, .use_bias = MR_SET(false)));
    mr_model_compile(model, mr_sgd(mr), MR_MEAN_SQUARED_ERROR);
    return model;
}

static void set_label(mr_element *element, double label)
{
    mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(1));
    *(float *)mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(1)) = (float)label;
}

static void note_labels(mr_run *run, void *labels)
{
    for (size_t i = 0; i < run->loss_count; i++)
        text_append(labels, "%.0f ", sqrtf(run->losses[i]));
}

static mr_hook *label_log(mr_context *mr, text *labels)
{
    return mr_hook_new(mr, "labels", .after_loop = note_labels, .user_data = labels);
}

static void make_numbered(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    set_label(element, (double)index);
}

static bool keep_all(mr_element *element, void *user_data)
{
    (void)element, (void)user_data;
    return true;
}

static void steps_start_another_pass_once_the_input_is_used_up(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (int has_size = 0; has_size < 2; has_size++) {
        text labels = {.memory = &test->memory};
        mr_dataset *data = mr_dataset_generate(mr, make_numbered, 3);
        data = mr_dataset_batch(has_size ? data : mr_dataset_filter(data, keep_all), 1);
        const char *folder = scratch_path(test, has_size ? "sized" : "unsized");
        const int64_t steps[] = {1, 2, 1, 5, 2};
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            mr_train(mr_estimator_new(silent_model(mr), folder), .dataset = data, .steps = steps[i],
                     .hooks = MR_HOOKS(label_log(mr, &labels)));
            text_append(&labels, "| ");
        }
        assert_string_equal(text_string(&labels), "0 | 1 2 | 0 | 1 2 | 0 1 | ");
    }
}

static void make_random(mr_element *element, int64_t index, void *user_data)
{
    (void)index, (void)user_data;
    set_label(element, 1000 * mr_element_random(element));
}

static void each_round_draws_new_random_numbers_and_resumes_with_them(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *sources[] = {mr_dataset_shuffle(mr_dataset_generate(mr, make_numbered, 1000), .seed = 7),
                             mr_dataset_generate(mr, make_random, 1000)};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        mr_dataset *data = mr_dataset_batch(sources[i], 1);
        text rounds[2] = {{.memory = &test->memory}, {.memory = &test->memory}};
        mr_estimator *unbroken = mr_estimator_new(silent_model(mr));
        for (int round = 0; round < 2; round++)
            mr_train(unbroken, .dataset = data, .steps = 4, .round = 1 + round,
                     .hooks = MR_HOOKS(label_log(mr, &rounds[round])));
        assert_string_not_equal(text_string(&rounds[0]), text_string(&rounds[1]));

        text resumed = {.memory = &test->memory};
        const char *folder = scratch_path(test, i ? "random" : "shuffled");
        mr_train(mr_estimator_new(silent_model(mr), folder), .dataset = data, .steps = 4, .round = 1);
        for (int steps = 2; steps <= 4; steps += 2)
            mr_train(mr_estimator_new(silent_model(mr), folder), .dataset = data, .steps = steps, .round = 2,
                     .hooks = MR_HOOKS(label_log(mr, &resumed)));
        assert_string_equal(text_string(&resumed), text_string(&rounds[1]));
    }
}

typedef struct sensor {
    int64_t taken;
    bool is_filtered, is_shuffled, says_live;
} sensor;

static bool read_sensor(mr_element *element, int64_t position, void *user_data)
{
    (void)position;
    set_label(element, (double)((sensor *)user_data)->taken++);
    return true;
}

static bool is_even(mr_element *element, void *user_data)
{
    (void)user_data;
    return (int)*(const float *)mr_element_find(element, "y")->data % 2 == 0;
}

static mr_dataset *sensor_batches(mr_context *mr, const mr_input_request *request)
{
    sensor *source = request->user_data;
    mr_dataset *data = mr_dataset_stream(mr, read_sensor, source, .live = source->says_live);
    data = source->is_filtered ? mr_dataset_filter(data, is_even) : data;
    data = source->is_shuffled ? mr_dataset_shuffle(data, .buffer_size = 10) : data;
    return mr_dataset_batch(data, 3);
}

static void a_live_stream_gives_only_what_is_trained_on(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const struct {
        sensor source;
        bool has_rounds;
        int64_t most_taken; /* for 20 batches */
    } cases[] = {
        {{0}, false, 60},
        {{0}, true, 60},
        {{.is_filtered = true}, false, 120},
        {{.is_filtered = true}, true, 120},
        {{.is_shuffled = true}, false, 70},
        {{.is_shuffled = true, .says_live = true}, true, 70},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sensor source = cases[i].source;
        mr_estimator *estimator = mr_estimator_new(silent_model(mr));
        for (int call = 1; call <= 20; call++)
            assert_int_equal(mr_train(estimator, sensor_batches, &source, .steps = 1,
                                      .round = cases[i].has_rounds ? call : 0)
                                 ->examples,
                             3);
        assert_in_range(source.taken, 60, cases[i].most_taken);
    }
}

static void a_stream_that_says_it_is_live_is_not_replayed_by_another_process(void **state)
{
    fixture *test = *state;
    sensor source = {.says_live = true};
    for (int process = 0; process < 3; process++)
        mr_train(mr_estimator_new(silent_model(test->mr), scratch_path(test, "run")), sensor_batches, &source,
                 .steps = 2);
    assert_int_equal(source.taken, 3 * 2 * 3);
}

/* Like a file: only position 0 moves it back. */
static bool read_tape(mr_element *element, int64_t position, void *user_data)
{
    int64_t *place = user_data;
    *place = position ? *place : 0;
    set_label(element, (double)*place);
    return (*place)++ < 5;
}

static void a_stream_that_an_evaluation_has_rewound_is_read_up_to_its_place_again(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    int64_t place = 0;
    text labels = {.memory = &test->memory};
    mr_dataset *data = mr_dataset_batch(mr_dataset_stream(mr, read_tape, &place), 1);
    mr_estimator *estimator = mr_estimator_new(silent_model(mr));
    for (int call = 0; call < 2; call++) {
        mr_train(estimator, .dataset = data, .steps = 2, .hooks = MR_HOOKS(label_log(mr, &labels)));
        assert_int_equal(mr_evaluate(estimator, .dataset = data)->examples, 5);
    }
    assert_string_equal(text_string(&labels), "0 1 2 3 ");
}

static void noise(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_add_prediction(builder, "y", mr_op_random_uniform(builder, mr_tensor_shape(mr_feature(builder, "x"))));
}

static void each_predicted_batch_draws_new_random_numbers(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator = mr_estimator_new(mr_model_from_fn(mr, noise, NULL));
    float drawn[2 * LINE_POINTS + 2];
    size_t count = 0;
    for (int call = 0; call < 2; call++) {
        mr_predictions *stream = mr_predict(estimator, .dataset = line_data(mr, line_y, 1));
        for (const mr_prediction *next; (next = mr_predictions_next(stream));)
            drawn[count++] = *(const float *)next->outputs->data;
        const mr_array x = {.shape = MR_SHAPE(1, 1), .data = line_x};
        drawn[count++] = *(const float *)mr_predict_arrays(estimator, &x, 1)->data;
    }
    assert_int_equal(count, COUNT_OF(drawn));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            assert_true(drawn[i] != drawn[j]);
}

/* Like a queue: it is empty after every four examples. */
static bool read_bursts(mr_element *element, int64_t position, void *user_data)
{
    return position < 4 && read_sensor(element, position, user_data);
}

static void each_round_reads_the_next_part_of_a_live_stream_that_ends(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (int way = 0; way < 6; way++) {
        sensor source = {0};
        mr_dataset *data =
            way & 1 ? mr_dataset_stream(mr, read_bursts, &source, .live = true)
                    : mr_dataset_take(mr_dataset_stream(mr, read_sensor, &source, .live = true), 4);
        data = way & 4 ? mr_dataset_shuffle(data, .buffer_size = 3) : data;
        mr_estimator *estimator = mr_estimator_new(silent_model(mr));
        for (int round = 1; round <= 3; round++)
            mr_train(estimator, .dataset = mr_dataset_batch(data, 2), .round = round, .steps = way & 2);
        assert_ok(mr);
        assert_int_equal(source.taken, 12);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(steps_start_another_pass_once_the_input_is_used_up),
        TEST(each_round_draws_new_random_numbers_and_resumes_with_them),
        TEST(a_live_stream_gives_only_what_is_trained_on),
        TEST(a_stream_that_says_it_is_live_is_not_replayed_by_another_process),
        TEST(a_stream_that_an_evaluation_has_rewound_is_read_up_to_its_place_again),
        TEST(each_predicted_batch_draws_new_random_numbers),
        TEST(each_round_reads_the_next_part_of_a_live_stream_that_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
