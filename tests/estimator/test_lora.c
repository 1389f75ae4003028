/* LoRA: what trains, what it computes, and the checkpoints that refer to its base. */
#include "tests/estimator/bases.h"

#include "core/model/adapters.h"
#include "estimator/estimator.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

static const base_file usual = {"base", .dtype = MR_BFLOAT16};

static mr_model *adapted(fixture *test, base_file file)
{
    mr_model *model = base_model(test, test->mr, file);
    mr_model_add_lora(model, 2);
    assert_ok(test->mr);
    return model;
}

static mr_estimator *trained(mr_estimator *estimator, int64_t batch_size, int64_t max_steps)
{
    mr_context *mr = estimator->base.context;
    mr_train(estimator, .dataset = mr_dataset_repeat(base_data(mr, batch_size), MR_FOREVER),
             .max_steps = max_steps);
    return estimator;
}

static mr_estimator *run_in(fixture *test, const char *folder, mr_model *model, int64_t max_steps)
{
    assert_ok(test->mr);
    return trained(mr_estimator_new(model, folder ? scratch_path(test, folder) : NULL), 4, max_steps);
}

static const char *trainable_names(fixture *test, const mr_model *model)
{
    text names = {.memory = &test->memory};
    for (size_t i = 0; i < model->weights.count; i++)
        if (weight_is_trainable(model->weights.items[i].weight))
            text_append(&names, "%s ", model->weights.items[i].path);
    return text_string(&names);
}

static size_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (size_t)status.st_size;
}

/* y = (w + s a b) x + c, whose gradients are worked out by hand. */
static void updates_follow_the_formula(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = line_model(mr, 0.01);
    mr_model_set_weight(model, mr_model_weight(model, 0));
    mr_model_add_lora(model, 1, .alpha = 3);
    double a = *(const float *)mr_model_weight(model, 2).data, b = 0;
    for (int i = 0; i < 3; i++) {
        double x = line_x[i], slope = 2 * ((1 + 3 * a * b) * x - line_y[i]) * x * 3, old_a = a;
        a -= 0.01 * slope * b;
        b -= 0.01 * slope * old_a;
    }
    mr_train(mr_estimator_new(model), .dataset = line_data(mr, line_y, 1), .max_steps = 3);
    assert_line(model, (line){1, 0});
    assert_true(b != 0);
    assert_close(mr_model_weight(model, 2).data, &(float){(float)a}, 1, 1e-5);
    assert_close(mr_model_weight(model, 3).data, &(float){(float)b}, 1, 1e-5);
}

static void new_adapters_change_nothing_and_start_as_in_peft(void **state)
{
    fixture *test = *state;
    const float *expected = base_predictions(test, mr_estimator_new(base_model(test, test->mr, usual)));
    mr_model *model = adapted(test, usual);
    assert_close(base_predictions(test, mr_estimator_new(model)), expected, BASE_PREDICTIONS, 1e-5);
    mr_array a = mr_model_find_weight(model, "block/attention/attention_output/kernel_lora_a");
    assert_true(shape_equal(a.shape, MR_SHAPE(512, 2)));
    assert_true(shape_equal(mr_model_find_weight(model, "block/narrow/kernel_lora_b").shape, MR_SHAPE(2, 4)));
    double largest = 0;
    for (int i = 0; i < 1024; i++)
        largest = fmax(largest, fabsf(((const float *)a.data)[i]));
    assert_true(largest <= 1 / sqrt(512) && largest > 0.98 / sqrt(512));
    assert_true(model_find_adapter(model)->settings.alpha == 4);
}

static void only_chosen_adapters_and_a_new_head_train(void **state)
{
    fixture *test = *state;
    mr_model *model = base_model(test, test->mr, usual);
    mr_model_add_lora(model, 2, .layers = "attention/[qv]*");
    assert_string_equal(
        trainable_names(test, model),
        "head/kernel head/bias block/attention/query/kernel_lora_a block/attention/query/kernel_lora_b "
        "block/attention/value/kernel_lora_a block/attention/value/kernel_lora_b ");
    mr_estimator *estimator = run_in(test, NULL, model, 1);
    assert_ok(test->mr);
    assert_int_equal(count_expanded(model), 0);
    assert_in_range(estimator->steps.devices->state.layout.gradients_size, 1, 3000);
    for (size_t i = 0; i < model->weights.count; i++)
        assert_true(!model->weights.items[i].slots[0] == weight_is_frozen(model->weights.items[i].weight));
}

static void the_vocabulary_layer_is_adapted_only_when_asked(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1, .name = "lm_head"));
    mr_model_set_weight(model, mr_model_weight(model, 0));
    mr_model_add_lora(model, 2);
    assert_error(mr, "would adapt nothing");
    mr_model_add_lora(model, 2, .layers = "*");
    assert_string_equal(trainable_names(test, model), "lm_head/kernel_lora_a lm_head/kernel_lora_b ");
}

static void requests_that_cannot_be_met_are_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model_add_lora(unweighted_model(mr), 2);
    assert_error(mr, "would adapt nothing", "load weights first");
    mr_model *model = base_model(test, mr, usual);
    mr_model_add_lora(model, 0);
    assert_error(mr, "rank must be");
    mr_model_add_lora(model, 2, NAN);
    assert_error(mr, "alpha must be");
    mr_model_add_lora(model, 2, .layers = "table");
    assert_error(mr, "would adapt nothing", "\"table\"");
    mr_estimator *early = mr_estimator_new(model, .stages = 2);
    mr_model_add_lora(model, 2);
    trained(early, 4, 1);
    assert_error(mr, "before making the estimator");
    mr_model_add_lora(model, 3);
    assert_error(mr, "adapters already", "rank 2");
    mr_model_add_lora(model, 2, .layers = "wide");
    assert_error(mr, "adapters already", "the usual layers");
}

static void files_and_warm_starts_get_the_merged_kernels(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_estimator *estimator = run_in(test, "run", adapted(test, usual), 3);
    const float *expected = base_predictions(test, estimator);
    mr_estimator *warm = mr_estimator_new(unweighted_model(mr), .warm_start_from = scratch_path(test, "run"));
    assert_close(base_predictions(test, warm), expected, BASE_PREDICTIONS, 1e-4);
    for (const char *const *name = MR_NAMES("merged.h5", "merged.keras"); *name; name++) {
        mr_model_save(estimator->model, scratch_path(test, *name));
        assert_like_weights(mr_model_load(mr, scratch_path(test, *name)), warm->model, 0);
    }
    size_t sizes[2];
    const char *exports[2];
    for (int i = 0; i < 2; i++) {
        mr_model_save(i ? warm->model : estimator->model, scratch_path(test, "merged.onnx"));
        exports[i] = file_read(&test->error, scratch_path(test, "merged.onnx"), SIZE_MAX / 2, &sizes[i]);
    }
    assert_true(sizes[0] == sizes[1] && memcmp(exports[0], exports[1], sizes[0]) == 0);
    memory_free((void *)exports[0]);
    memory_free((void *)exports[1]);
    mr_model_load_weights(estimator->model, scratch_path(test, "merged.keras"));
    assert_close(base_predictions(test, estimator), expected, BASE_PREDICTIONS, 1e-4);
}

static void every_way_of_training_agrees(void **state)
{
    fixture *test = *state;
    const float *before = base_predictions(test, mr_estimator_new(adapted(test, usual)));
    const float *expected = base_predictions(test, run_in(test, NULL, adapted(test, (base_file){0}), 3));
    assert_true(first_difference(before, expected, BASE_PREDICTIONS, 0.1) < BASE_PREDICTIONS);
    mr_estimator *others[] = {
        trained(mr_estimator_new(adapted(test, usual), .recompute = true), 4, 3),
        trained(mr_estimator_new(adapted(test, usual), .accumulate = 2), 2, 3),
        trained(mr_estimator_new(adapted(test, usual), .device = "cpu:0,cpu:1"), 2, 3),
        trained(mr_estimator_new(adapted(test, usual), .device = "cpu:0,cpu:1", .stages = 2, .accumulate = 2),
                2, 3),
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_close(base_predictions(test, others[i]), expected, BASE_PREDICTIONS, 1e-4);
    for (const char *const *policy = MR_NAMES("mixed_bfloat16", "mixed_float16"); *policy; policy++) {
        mr_model *model = adapted(test, usual);
        mr_model_set_precision(model, *policy, .loss_scale = 256);
        assert_close(base_predictions(test, run_in(test, NULL, model, 3)), expected, BASE_PREDICTIONS, 0.03);
    }
}

static void a_run_resumes_to_the_same_bits_wherever_its_base_lies(void **state)
{
    fixture *test = *state;
    text expected = model_bytes(test, run_in(test, NULL, adapted(test, usual), 4)->model);
    run_in(test, "run", adapted(test, usual), 1);
    assert_in_range(size_of(scratch_path(test, "run/ckpt-1.h5")), 1, size_of(scratch_path(test, "base")) / 8);
    assert_true(file_rename(&test->error, scratch_path(test, "base"), scratch_path(test, "moved")));
    run_in(test, "run", adapted(test, (base_file){"moved", .dtype = MR_BFLOAT16}), 3);
    mr_model *loaded = mr_model_load(test->mr, scratch_path(test, "run"));
    mr_model_add_lora(loaded, 2);
    run_in(test, "run", loaded, 4);
    assert_int_equal(count_expanded(loaded), 0);
    text got = model_bytes(test, loaded);
    assert_same_bytes(got, expected);
}

static void another_base_or_other_adapters_are_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    run_in(test, "run", adapted(test, usual), 1);
    run_in(test, "run", adapted(test, (base_file){"other", MR_BFLOAT16, .seed = 1}), 2);
    assert_error(mr, "started from other weights");
    mr_model *model = base_model(test, mr, usual);
    run_in(test, "run", model, 2);
    assert_error(mr, "0 LoRA adapters here, but there were 6");
    mr_model_add_lora(model, 2, 1);
    run_in(test, "run", model, 2);
    assert_error(mr, "alpha is 1.0 here, but was 4.0");
    assert_true(file_rename(&test->error, scratch_path(test, "other"), scratch_path(test, "base")));
    assert_null(mr_model_load(mr, scratch_path(test, "run")));
    assert_error(mr, scratch_path(test, "base"), "has changed");
    assert_true(file_remove(&test->error, scratch_path(test, "base")));
    assert_null(mr_model_load(mr, scratch_path(test, "run")));
    assert_error(mr, scratch_path(test, "base"), "is gone", "put that file back");
}

static void a_base_that_no_file_holds_is_in_the_checkpoint(void **state)
{
    fixture *test = *state;
    text expected = model_bytes(test, run_in(test, "run", adapted(test, (base_file){0}), 1)->model);
    text got = model_bytes(test, mr_model_load(test->mr, scratch_path(test, "run")));
    assert_same_bytes(got, expected);
}

static mr_estimator *keep_first_step(fixture *test, const char *folder, int64_t max_steps)
{
    mr_context *mr = test->mr;
    mr_estimator *estimator = mr_estimator_new(adapted(test, usual), scratch_path(test, folder),
                                               .warm_start_from = scratch_path(test, "earlier"));
    mr_train_and_evaluate(estimator, .dataset = base_data(mr, 4), .max_steps = max_steps,
                          .evaluation_dataset = base_data(mr, 4), .evaluate_every_steps = 1,
                          .hooks = MR_HOOKS(mr_keep_best(mr, .monitor = "loss", .maximize = MR_SET(true))));
    assert_ok(mr);
    return estimator;
}

static void a_warm_start_that_repeats_parts_of_the_base_resumes_with_its_best_weights(void **state)
{
    fixture *test = *state;
    run_in(test, "earlier", adapted(test, usual), 1);
    mr_model *expected = keep_first_step(test, "whole", 2)->model;
    keep_first_step(test, "run", 1);
    assert_like_weights(keep_first_step(test, "run", 2)->model, expected, 0);
}

static void keeping_the_best_copies_no_base(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_estimator *estimator = mr_estimator_new(adapted(test, usual), scratch_path(test, "run"));
    mr_train_and_evaluate(estimator, .dataset = base_data(mr, 4), .evaluation_dataset = base_data(mr, 4),
                          .evaluate_every_steps = 1,
                          .hooks = MR_HOOKS(mr_keep_best(mr, .monitor = "loss", .maximize = MR_SET(true))));
    assert_contains(text_string(&test->log), "the model has the weights of step 1");
    assert_int_equal(count_expanded(estimator->model), 0);
    assert_in_range(size_of(scratch_path(test, "run/ckpt-3.h5")), 1, size_of(scratch_path(test, "base")) / 6);
    assert_like_weights(estimator->model, run_in(test, NULL, adapted(test, usual), 1)->model, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(updates_follow_the_formula),
        TEST(new_adapters_change_nothing_and_start_as_in_peft),
        TEST(only_chosen_adapters_and_a_new_head_train),
        TEST(the_vocabulary_layer_is_adapted_only_when_asked),
        TEST(requests_that_cannot_be_met_are_refused),
        TEST(files_and_warm_starts_get_the_merged_kernels),
        TEST(every_way_of_training_agrees),
        TEST(a_run_resumes_to_the_same_bits_wherever_its_base_lies),
        TEST(another_base_or_other_adapters_are_refused),
        TEST(a_base_that_no_file_holds_is_in_the_checkpoint),
        TEST(a_warm_start_that_repeats_parts_of_the_base_resumes_with_its_best_weights),
        TEST(keeping_the_best_copies_no_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
