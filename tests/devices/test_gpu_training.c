/* An estimator on OpenCL: the same program as on the CPU, with only the device's name changed. */
#include "tests/devices/gpu_rig.h"

#include "estimator/estimator.h"
#include "tests/estimator/bases.h"

#include <math.h>
#include <stdlib.h>

/* Trains the image model as a fresh process would, and returns its loss over the last epoch. */
static double loss_after(fixture *test, const char *device_name, const char *folder, int64_t max_steps)
{
    mr_estimator *estimator = mr_estimator_new(image_model(test->mr), scratch_path(test, folder), device_name,
                                               .executable_cache = "off");
    const mr_train_result *result = mr_train(estimator, images, .max_steps = max_steps);
    assert_ok(test->mr);
    assert_int_equal(result->steps, result->resumed_from < 0 ? max_steps : max_steps - result->resumed_from);
    assert_int_equal(result->cache, MR_CACHE_OFF);
    if (!text_equal(device_name, "cpu"))
        gpu_assert_kernels_suit_cuda(test, estimator->steps.devices->loop);
    return result->loss;
}

static void a_run_moves_between_devices_and_agrees_with_the_cpu(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    double expected = loss_after(test, "cpu", "still", 14);
    loss_after(test, "cpu", "moved", 3);
    loss_after(test, "opencl:0", "moved", 11);
    assert_true(fabs(loss_after(test, "cpu", "moved", 14) - expected) < 1e-4 * expected);
    assert_contains(text_string(&test->log), "step 3", "step 11");
}

static void adapters_train_on_a_stored_base_as_on_the_cpu(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    const float *predictions[2];
    for (int i = 0; i < 2; i++) {
        mr_model *model = base_model(test, test->mr, (base_file){"base", .dtype = MR_BFLOAT16});
        mr_model_add_lora(model, 2, .layers = "wide");
        mr_estimator *estimator =
            mr_estimator_new(model, .device = i ? "opencl:0" : "cpu", .executable_cache = "off");
        mr_train(estimator, .dataset = base_data(test->mr, 3));
        predictions[i] = base_predictions(test, estimator);
        assert_int_equal(count_expanded(model), i); /* a third of a matrix is not worth all of its bytes */
    }
    assert_close(predictions[1], predictions[0], BASE_PREDICTIONS, 1e-4);
}

static mr_estimator *line_estimator(fixture *test, const char *model_dir, int64_t loop_length)
{
    gpu_require(test);
    return mr_estimator_new(line_model(test->mr, 0.1), model_dir, "opencl:0", loop_length,
                            .save_checkpoints_steps = model_dir ? 20 : 0,
                            .executable_cache = scratch_path(test, "cache"));
}

static const mr_train_result *train_line(mr_estimator *estimator, int64_t max_steps, mr_hook *hook)
{
    mr_dataset *points = line_data(estimator->base.context, line_y, LINE_POINTS);
    return mr_train(estimator, .dataset = mr_dataset_repeat(points, MR_FOREVER), .max_steps = max_steps,
                    .hooks = MR_HOOKS(hook));
}

static line line_after(int steps)
{
    line expected = {1, 0};
    for (int i = 0; i < steps; i++)
        line_step(&expected, 0.1, 0, LINE_POINTS, NULL);
    return expected;
}

static void a_hundred_updates_in_loops_of_ten_wait_about_ten_times(void **state)
{
    fixture *test = *state;
    mr_estimator *cold = line_estimator(test, NULL, 10);
    const mr_train_result *result = train_line(cold, 100, NULL);
    assert_line(cold->model, line_after(100));
    assert_int_equal(result->cache, MR_CACHE_MISS);
    assert_in_range(loop_count(cold->steps.devices->loop).waits, 10,
                    14); /* the weights go there and back too */
    gpu_assert_kernels_suit_cuda(test, cold->steps.devices->loop);

    mr_estimator *warm = line_estimator(test, NULL, 1);
    assert_int_equal(train_line(warm, 100, NULL)->cache, MR_CACHE_HIT);
    assert_int_equal(loop_count(warm->steps.devices->loop).kernels_built, 0);
    assert_in_range(loop_count(warm->steps.devices->loop).waits, 100, 104);
    assert_same_bytes(model_bytes(test, warm->model), model_bytes(test, cold->model));
}

static void a_gpu_reports_its_launches_memory_and_kernels(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    mr_estimator *estimator =
        mr_estimator_new(line_model(test->mr, 0.1), .device = "opencl:0", .profile = true,
                         .executable_cache = scratch_path(test, "cache"));
    mr_train_result one = *train_line(estimator, 1, NULL);
    assert_true(one.launches >= 2); /* the batch's program and the update's */
    assert_in_range(one.device_bytes, 2 * LINE_POINTS * sizeof(float), 1 << 20);

    const mr_train_result *three = train_line(estimator, 4, NULL);
    assert_int_equal(three->launches, 3 * one.launches);
    double unexplained = 0;
    for (size_t i = 0; i < three->profile->count; i++)
        unexplained += three->profile->values[i];
    for (size_t i = 0; i < three->kernels->count; i++)
        unexplained -= three->kernels->values[i];
    assert_true(mr_score(three->kernels, "reduce") > 0 && fabs(unexplained) < 1e-9);

    const mr_benchmark_result *timed =
        mr_benchmark(estimator, .dataset = line_data(test->mr, line_y, LINE_POINTS),
                     .iterations_per_loop = MR_NUMBERS(2), .repeats = 2, .seconds = 0.001);
    assert_ok(test->mr);
    assert_true(timed->recommended->launches_per_step == (double)one.launches);
    assert_true(timed->recommended->device_bytes > one.device_bytes); /* the ring has two batches */
    assert_contains(timed->table, "launches/step", "device MiB");
}

static void stages_and_replicas_on_two_devices_agree_with_the_cpu(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    mr_model *expected = trained_on(test, "cpu", 1, 4);
    assert_like_weights(trained_on(test, "opencl:0,opencl:1", 2, 4), expected, 1e-5);
    assert_like_weights(trained_on(test, "cpu,opencl:1", 2, 4), expected, 1e-5);
    assert_like_weights(trained_on(test, "opencl:0,opencl:1", 1, 2), expected, 1e-5);
    assert_null(mr_estimator_new(expected, .device = "cpu,opencl:0"));
    assert_error(test->mr, "one kind");
}

static bool fail_to_launch(gpu_device *self, gpu_kernel *kernel, const kernel_call *call)
{
    (void)kernel, (void)call;
    return gpu_fail(self, "a launch", "unplugged");
}

typedef struct saboteur {
    gpu_device *device;
    gpu_driver broken;
} saboteur;

static void break_driver(mr_run *run, void *user_data)
{
    (void)run;
    saboteur *self = user_data;
    self->broken = *self->device->driver;
    self->broken.launch = fail_to_launch;
    self->device->driver = &self->broken;
}

static void after_a_failure_of_the_driver_the_last_checkpoint_is_good(void **state)
{
    fixture *test = *state;
    const char *folder = scratch_path(test, "run");
    mr_estimator *failing = line_estimator(test, folder, 10);
    saboteur *plan = arena_allocate(&test->memory, 1, sizeof *plan);
    plan->device = (gpu_device *)loop_device(failing->steps.devices->loop);
    assert_null(train_line(failing, 50,
                           mr_hook_new(test->mr, "saboteur", .after_steps = break_driver, .user_data = plan,
                                       .every_steps = 30)));
    assert_error(test->mr, "opencl:0", "unplugged");

    mr_estimator *resumed = line_estimator(test, folder, 10);
    assert_int_equal(train_line(resumed, 50, NULL)->resumed_from, 20);
    assert_line(resumed->model, line_after(50));
}

static void sparse_tables_train_as_on_the_cpu(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    gpu_require(test);
    for (int accumulate = 1; accumulate <= 2; accumulate++) {
        mr_model *models[2];
        for (int i = 0; i < 2; i++) {
            models[i] = rating_model(mr, mr_adam(mr, 0.01, .epsilon = 1e-3, .lazy = true));
            mr_train(mr_estimator_new(models[i], .device = i ? "cpu" : "opencl:0", .accumulate = accumulate,
                                      .executable_cache = "off"),
                     .dataset = ratings(mr, 15));
        }
        assert_like_weights(models[0], models[1], 1e-3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sparse_tables_train_as_on_the_cpu),
        TEST(a_run_moves_between_devices_and_agrees_with_the_cpu),
        TEST(adapters_train_on_a_stored_base_as_on_the_cpu),
        TEST(a_hundred_updates_in_loops_of_ten_wait_about_ten_times),
        TEST(a_gpu_reports_its_launches_memory_and_kernels),
        TEST(stages_and_replicas_on_two_devices_agree_with_the_cpu),
        TEST(after_a_failure_of_the_driver_the_last_checkpoint_is_good),
    };
    setenv("POCL_DEVICES", "pthread pthread", 1);
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
