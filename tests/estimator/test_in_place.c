/* The CPU computes on a model's large weights where they lie, and frozen weights cost nothing more. */
#include "tests/estimator/jobs.h"

#include "estimator/estimator.h"

#include <math.h>

enum {
    WIDTH = 256
};

static mr_model *wide_model(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, WIDTH, "tanh", "first"),
                                    mr_dense(mr, WIDTH, "tanh", "wide"), mr_dense(mr, 1, .name = "last"));
    mr_model_compile(model, mr_adam(mr, 0.001), MR_MEAN_SQUARED_ERROR);
    return model;
}

static size_t bytes_of_its_own(const mr_estimator *estimator, int device)
{
    const device_state *state = &estimator->steps.devices[device].state;
    size_t bytes = 0;
    for (space where = 0; where < layout_end_space(&state->layout); where++)
        bytes += state->buffers[where].is_wrapped ? 0 : state->buffers[where].size;
    return bytes;
}

static float predict(mr_estimator *estimator)
{
    const mr_array *output =
        mr_predict_arrays(estimator, &(mr_array){.shape = MR_SHAPE(1, 1), .data = line_x + 1}, 1);
    assert_non_null(output);
    return *(const float *)output->data;
}

static void training_adds_only_a_gradient_to_a_large_weight_and_its_slots(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = wide_model(mr);
    const void *kernel = mr_model_find_weight(model, "wide/kernel").data;
    mr_estimator *trainer = mr_estimator_new(model), *server = mr_estimator_new(model);
    float before = predict(server);
    mr_train(trainer, .dataset = line_data(mr, line_y, 4));
    assert_ptr_equal(mr_model_find_weight(model, "wide/kernel").data, kernel);
    const size_t kernel_bytes = sizeof(float) * WIDTH * WIDTH;
    assert_in_range(bytes_of_its_own(trainer, 0), kernel_bytes, kernel_bytes + kernel_bytes / 8);
    assert_true(predict(server) != before && predict(server) == predict(trainer));
    assert_in_range(bytes_of_its_own(server, 0), 1, kernel_bytes / 8);
}

static void a_copy_and_the_weights_themselves_train_alike(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (const char *const *type = MR_NAMES("float32", "bfloat16"); *type; type++) {
        mr_estimator *estimators[2];
        for (int i = 0; i < 2; i++) {
            estimators[i] = mr_estimator_new(wide_model(mr));
            estimators[i]->steps.devices->state.may_overwrite = i;
            mr_model_set_precision(estimators[i]->model, NULL, .momentum = *type, .velocity = *type);
            mr_train(estimators[i], .dataset = line_data(mr, line_y, 4), .epochs = 1);
            mr_model_set_trainable(estimators[i]->model, "wide", false);
            mr_train(estimators[i], .dataset = line_data(mr, line_y, 4), .epochs = 2);
            mr_model_set_trainable(estimators[i]->model, "wide", true);
            mr_train(estimators[i], .dataset = line_data(mr, line_y, 4), .epochs = 3);
        }
        text copied = model_bytes(test, estimators[0]->model),
             in_place = model_bytes(test, estimators[1]->model);
        assert_same_bytes(in_place, copied);
    }
}

static size_t count_products(const mr_estimator *estimator)
{
    const program *source = &estimator->steps.programs[0]->parts.items->source;
    size_t count = 0;
    for (size_t i = 0; i < source->instructions.count; i++)
        count += source->instructions.items[i].op == OP_MATMUL;
    return count;
}

static void frozen_layers_have_no_gradient_slot_copy_or_backward_pass(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = wide_model(mr);
    mr_model_set_trainable(model, "[fw]*", false);
    mr_estimator *estimator = mr_estimator_new(model, .device = "cpu:0,cpu:1");
    mr_train(estimator, .dataset = line_data(mr, line_y, 4));
    assert_ok(mr);
    assert_int_equal(count_products(estimator), 3 + 1); /* the layers, and the last kernel's gradient */
    for (int device = 0; device < 2; device++)
        assert_in_range(bytes_of_its_own(estimator, device), 1, sizeof(float) * WIDTH * 10);
    for (size_t i = 0; i < 4; i++)
        assert_null(model->weights.items[i].slots[0]);
}

static mr_dataset *spoiled_data(fixture *test)
{
    float *labels = arena_copy(&test->memory, line_y, LINE_POINTS, sizeof *labels);
    labels[9] = NAN;
    return line_data(test->mr, labels, 2);
}

static void a_failed_run_goes_back_to_its_last_checkpoint(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = wide_model(mr), *sound = wide_model(mr);
    assert_null(mr_train(mr_estimator_new(model, test->folder, .save_checkpoints_steps = 3),
                         .dataset = spoiled_data(test)));
    assert_error(mr, "step 5", "not finite");
    mr_train(mr_estimator_new(sound), .dataset = line_data(mr, line_y, 2), .max_steps = 3);
    text got = model_bytes(test, model), expected = model_bytes(test, sound);
    assert_same_bytes(got, expected);
}

static void without_a_checkpoint_a_failed_run_leaves_a_model_that_refuses_work(void **state)
{
    fixture *test = *state;
    mr_model *model = wide_model(test->mr);
    const char *first = scratch_path(test, "first.keras");
    mr_model_save(model, first);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_null(mr_train(estimator, .dataset = spoiled_data(test)));
    assert_error(test->mr, "step 5", "not finite");
    mr_model_save(model, scratch_path(test, "model.keras"));
    assert_error(test->mr, "not finite");
    assert_null(mr_model_find_weight(model, "wide/kernel").data);
    assert_error(test->mr, "in place", "load the weights");
    assert_null(mr_evaluate(mr_estimator_new(model), .dataset = spoiled_data(test)));
    assert_error(test->mr, "in place");
    assert_null(mr_train(estimator, .dataset = spoiled_data(test), .max_steps = 2));
    assert_error(test->mr, "in place");

    mr_model_load_weights(model, first);
    mr_train(estimator, .dataset = spoiled_data(test), .max_steps = 2);
    mr_model *fresh = mr_model_load(test->mr, first);
    mr_train(mr_estimator_new(fresh), .dataset = spoiled_data(test), .max_steps = 2);
    assert_ok(test->mr);
    assert_like_weights(model, fresh, 0);
}

typedef struct watcher {
    mr_estimator *server;
    float predictions[3];
} watcher;

static void watch(mr_run *run, void *user_data)
{
    watcher *self = user_data;
    self->predictions[run->global_step - 1] = predict(self->server);
}

static void a_hook_never_finds_the_model_partly_updated(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = wide_model(mr);
    watcher seen = {.server = mr_estimator_new(model)};
    mr_train(mr_estimator_new(model), .dataset = line_data(mr, line_y, 4),
             .hooks = MR_HOOKS(
                 mr_hook_new(mr, "watch", .after_steps = watch, .every_steps = 1, .user_data = &seen)));
    mr_estimator *stopped = mr_estimator_new(wide_model(mr));
    mr_train(stopped, .dataset = line_data(mr, line_y, 4), .max_steps = 2);
    assert_true(seen.predictions[1] == predict(stopped));
}

typedef struct onlooker {
    mr_model *model;
    mr_estimator *follower;
    float first_weight;
} onlooker;

static void look_on(mr_run *run, void *user_data)
{
    onlooker *self = user_data;
    self->first_weight = *(const float *)mr_model_weight(self->model, 0).data;
    mr_evaluate(self->follower, .dataset = line_data(run->context, line_y, 4));
}

static void a_hook_gets_the_current_weights_unasked_and_cannot_undo_them(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1, .kernel_initializer = "ones"));
        mr_model_compile(models[i], mr_sgd(mr, 0.01), "mse");
    }
    const char *folder = scratch_path(test, "run");
    onlooker seen = {models[0], .follower = mr_estimator_new(models[0], .model_dir = folder)};
    mr_estimator *trainer = mr_estimator_new(models[0], .model_dir = folder);
    mr_train(trainer, .dataset = line_data(mr, line_y, 4), .max_steps = 1);
    mr_train(trainer, .dataset = line_data(mr, line_y, 4), .max_steps = 3,
             .hooks = MR_HOOKS(
                 mr_hook_new(mr, "look", .after_steps = look_on, .every_steps = 2, .user_data = &seen)));
    mr_estimator *plain = mr_estimator_new(models[1]);
    mr_train(plain, .dataset = line_data(mr, line_y, 4), .max_steps = 2);
    assert_ok(mr);
    assert_true(seen.first_weight == *(const float *)mr_model_weight(models[1], 0).data);
    mr_train(plain, .dataset = line_data(mr, line_y, 4), .max_steps = 3);
    assert_like_weights(models[0], models[1], 0);
}

static void replace_optimizer(mr_run *run, void *user_data)
{
    mr_model_compile(user_data, run->global_step % 2 ? mr_sgd(run->context) : mr_adam(run->context));
}

static void a_hook_may_free_the_slots(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = wide_model(mr);
    mr_hook *hook =
        mr_hook_new(mr, "replace", .after_steps = replace_optimizer, .every_steps = 1, .user_data = model);
    assert_non_null(
        mr_train(mr_estimator_new(model), .dataset = line_data(mr, line_y, 4), .hooks = MR_HOOKS(hook)));
}

static void a_benchmark_leaves_large_weights_alone(void **state)
{
    fixture *test = *state;
    mr_model *model = wide_model(test->mr);
    text before = model_bytes(test, model);
    mr_benchmark(mr_estimator_new(model), .dataset = line_data(test->mr, line_y, 4),
                 .iterations_per_loop = MR_NUMBERS(1), .repeats = 2, .seconds = 0.001);
    text after = model_bytes(test, model);
    assert_same_bytes(after, before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(training_adds_only_a_gradient_to_a_large_weight_and_its_slots),
        TEST(a_copy_and_the_weights_themselves_train_alike),
        TEST(frozen_layers_have_no_gradient_slot_copy_or_backward_pass),
        TEST(a_failed_run_goes_back_to_its_last_checkpoint),
        TEST(without_a_checkpoint_a_failed_run_leaves_a_model_that_refuses_work),
        TEST(a_hook_never_finds_the_model_partly_updated),
        TEST(a_hook_gets_the_current_weights_unasked_and_cannot_undo_them),
        TEST(a_hook_may_free_the_slots),
        TEST(a_benchmark_leaves_large_weights_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
