/* Pipeline stages and recomputation change where and when a model is computed, but not the result. */
#include "tests/estimator/jobs.h"

#include "core/base/random.h"
#include "estimator/estimator.h"

enum {
    LAYERS = 9,
    WIDTH = 6,
};

static mr_layer *random_layer(mr_context *mr, random_stream *draws, mr_layer *shared)
{
    switch (random_below(draws, 5)) {
    case 0:
        return mr_batch_normalization(mr);
    case 1:
        return mr_dropout(mr, 0.2);
    case 2:
        return shared;
    default:
        return mr_dense(mr, WIDTH, "tanh", .kernel_regularizer = {.l2 = 0.01});
    }
}

/* Layers with skip connections, of which one is called several times. */
static mr_model *random_model(mr_context *mr, uint64_t seed)
{
    random_stream draws = {.key = seed};
    mr_symbol *input = mr_input(mr, MR_SHAPE(8, 8, 3));
    mr_layer *shared = random_below(&draws, 2) ? mr_dense(mr, WIDTH, "sigmoid") : mr_batch_normalization(mr);
    mr_symbol *made[LAYERS] = {mr_call(mr_dense(mr, WIDTH, "tanh"), mr_call(mr_flatten(mr), input))};
    for (int i = 1; i < LAYERS; i++) {
        made[i] = mr_call(random_layer(mr, &draws, shared), made[i - 1]);
        if (random_below(&draws, 2))
            made[i] = mr_call(mr_add(mr), made[i], made[random_below(&draws, (uint64_t)i)]);
        made[i] = mr_call(mr_activation(mr, "tanh"), made[i]);
    }
    mr_model *model =
        mr_functional(MR_SYMBOLS(input), MR_SYMBOLS(mr_call(mr_dense(mr, 3, "softmax"), made[LAYERS - 1])));
    mr_model_compile(model, mr_sgd(mr, 0.1, .momentum = 0.5, .global_clipnorm = seed % 2 ? 0.3 : 0),
                     MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

static void assert_like_predictions(mr_estimator *got, mr_estimator *expected)
{
    mr_predictions *ours = mr_predict(got, images);
    mr_predictions *theirs = mr_predict(expected, images);
    for (const mr_prediction *next; (next = mr_predictions_next(theirs));)
        assert_close(mr_predictions_next(ours)->outputs[0].data, next->outputs[0].data, 3, 1e-4);
    assert_null(mr_predictions_next(ours));
}

static void random_models_and_mappings_give_what_one_device_does(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (uint64_t seed = 0; seed < 30; seed++) {
        mr_scope *scope = mr_scope_begin(mr);
        random_stream draws = {.key = ~seed};
        double mapping[8];
        size_t stages = 2 + random_below(&draws, COUNT_OF(mapping) - 1);
        for (size_t i = 0; i < stages; i++)
            mapping[i] = (double)random_below(&draws, 3);
        int64_t accumulate = seed ? 1 + (int64_t)random_below(&draws, 6) : 40;
        mr_estimator *whole = mr_estimator_new(random_model(mr, seed), .accumulate = accumulate);
        mr_estimator *cut =
            mr_estimator_new(random_model(mr, seed), .device = "cpu:0,cpu:1,cpu:2", .accumulate = accumulate,
                             .stages = (int)stages, {stages, mapping}, seed % 3, seed % 4 == 0);
        double loss = mr_train(whole, images, .max_steps = 3)->loss;
        const mr_train_result *result = mr_train(cut, images, .max_steps = 3);
        assert_like_weights(cut->model, whole->model, 1e-3);
        assert_float_equal(result->loss, loss, 1e-5);
        loss = mr_score(mr_evaluate(whole, images), "loss");
        assert_float_equal(mr_score(mr_evaluate(cut, images), "loss"), loss, 1e-4);
        assert_like_predictions(cut, whole);
        mr_scope_end(scope);
    }
}

static text trained_in_stages(fixture *test, const char *folder, mr_stage_schedule schedule, int64_t steps)
{
    mr_model *model = image_model(test->mr);
    mr_model_set_stage(model, "re_lu", 1);
    mr_model_set_stage(model, "drop*", 2);
    mr_train(mr_estimator_new(model, folder, "cpu:0,cpu:1", .accumulate = 5,
                              .device_mapping = MR_NUMBERS(0, 1, 0), schedule),
             images, .max_steps = steps);
    return model_bytes(test, model);
}

static void every_schedule_and_a_resumed_run_give_the_same_bytes(void **state)
{
    fixture *test = *state;
    text expected = trained_in_stages(test, NULL, MR_STAGES_SEQUENTIAL, 6);
    assert_contains(text_string(&test->log), "stage 1 runs re_lu to flatten on cpu:1");
    trained_in_stages(test, scratch_path(test, "run"), MR_STAGES_GROUPED, 2);
    text resumed = trained_in_stages(test, scratch_path(test, "run"), MR_STAGES_INTERLEAVED, 6);
    assert_same_bytes(resumed, expected);
}

static mr_model *deep_model(mr_context *mr, int depth, int64_t width)
{
    mr_symbol *input = mr_input(mr, MR_SHAPE(8, 8, 3));
    mr_symbol *x = input;
    for (int i = 0; i < depth; i++)
        x = mr_call(mr_conv2d(mr, width, {3}, .padding = "same", .activation = "tanh"), x);
    x = mr_call(mr_dense(mr, 3, "softmax"), mr_call(mr_global_average_pooling2d(mr), x));
    mr_model *model = mr_functional(MR_SYMBOLS(input), MR_SYMBOLS(x));
    mr_model_compile(model, mr_sgd(mr, 0.1), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    return model;
}

static void balanced_stages_each_hold_only_their_own_weights(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *estimator =
        mr_estimator_new(deep_model(mr, 9, 32), .device = "cpu:0,cpu:1", .profile = true, .stages = 2);
    const mr_train_result *result = mr_train(estimator, images, .max_steps = 1);
    assert_ok(mr);
    size_t layer = 3 * 3 * 32 * 32 + 32;
    assert_int_equal(estimator->steps.devices[0].state.layout.weights_size, 3 * 3 * 3 * 32 + 32 + 4 * layer);
    assert_int_equal(estimator->steps.devices[1].state.layout.weights_size,
                     4 * layer + 32 * 3 + BUFFER_ALIGNMENT);
    assert_int_equal(result->stage_count, 2);
    assert_string_equal(result->stages[1]->device, "cpu:1");
    assert_true(result->stages[1]->seconds > 0 && result->stages[1]->idle_share > 0);
}

static void recomputation_halves_the_activations_of_a_deep_model(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_estimator *keeping = mr_estimator_new(deep_model(mr, 36, 8));
    mr_estimator *repeating = mr_estimator_new(deep_model(mr, 36, 8), .recompute = true);
    mr_train(keeping, images, .max_steps = 2);
    mr_train(repeating, images, .max_steps = 2);
    assert_like_weights(repeating->model, keeping->model, 1e-5);
    assert_true(2 * repeating->steps.programs[0]->parts.items->source.arena_bytes <
                keeping->steps.programs[0]->parts.items->source.arena_bytes);
}

static void a_placement_that_cannot_work_is_refused_with_the_reason(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = image_model(mr);
    assert_null(mr_estimator_new(model, .stages = 3, .device_mapping = MR_NUMBERS(0, 0)));
    assert_error(mr, "2 entries", "3 stages");
    assert_null(
        mr_estimator_new(model, .device = "cpu:0,cpu:1", .stages = 2, .device_mapping = MR_NUMBERS(0, 2)));
    assert_error(mr, "stage 1 on device 2");
    assert_null(mr_estimator_new(model, .device_mapping = MR_NUMBERS(0, 0)));
    assert_error(mr, "not cut into stages");
    assert_null(mr_estimator_new(model, .stages = 8));
    assert_error(mr, "only 7 layers");
    mr_model_set_stage(model, "nothing", 1);
    assert_error(mr, "no layer for stage 1", "nothing");
    mr_model_set_stage(model, "flatten", 2);
    assert_null(mr_estimator_new(model));
    assert_error(mr, "stage 1 of 3 would have no layer");
    mr_model_set_stage(model, "dense", 1);
    assert_null(mr_estimator_new(model));
    assert_error(mr, "\"dense\" is placed in stage 1, before its input \"dropout\"");
    assert_null(mr_in_stage(64, mr_flatten(mr)));
    assert_error(mr, "0 to 63");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_models_and_mappings_give_what_one_device_does),
        TEST(every_schedule_and_a_resumed_run_give_the_same_bytes),
        TEST(balanced_stages_each_hold_only_their_own_weights),
        TEST(recomputation_halves_the_activations_of_a_deep_model),
        TEST(a_placement_that_cannot_work_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
