/* Optimizers and schedules give Keras's numbers, in few passes over the weights. */
#include "tests/core/training/answers.h"

#include "core/training/optimizers/optimizer.h"

#include <math.h>
#include <string.h>

/* Two weights, of 20 and 3 values, in three rows. */
enum {
    ROWS = 3,
    SIZE = ROWS * 16,
    FIRST = 20,
    SECOND = 3,
    SECOND_START = 32,
};

typedef struct trainer {
    workbench bench;
    mr_tensor *weights, *gradients, *iterations, *used_rate;
} trainer;

static void trainer_open(trainer *self, fixture *test, const mr_model *model)
{
    workbench *bench = &self->bench;
    workbench_open(bench, test);
    optimizer_info info = training_optimizer_info(model);
    if (!info.class_name)
        fail_msg("%s", model->training->optimizer.problem);
    mr_shape flat = MR_SHAPE(ROWS, 16);
    update before = {.weight_count = 2};
    before.weights = self->weights = workbench_input(bench, flat, NULL);
    before.gradients = self->gradients = workbench_input(bench, flat, NULL);
    before.iterations = self->iterations = workbench_input(bench, (mr_shape){0}, NULL);
    before.row_owners = workbench_input(bench, MR_SHAPE(ROWS), (const float[]){0, 0, 1});
    before.rate =
        workbench_input(bench, (mr_shape){0}, &(float){info.has_schedule ? 1 : (float)info.learning_rate});
    for (int slot = 0; slot < info.slot_count; slot++) {
        before.slots[slot] = workbench_input(bench, flat, NULL);
        for (int i = 0; i < SIZE; i++)
            workbench_values(bench, before.slots[slot])[i] = info.initial_slots[slot];
    }
    update after = before;
    assert_true(training_update(model, &after));
    assert_true(graph_assign(before.weights, after.weights));
    for (int slot = 0; slot < info.slot_count; slot++)
        assert_true(graph_assign(before.slots[slot], after.slots[slot]));
    self->used_rate = workbench_output(bench, after.rate);
}

static void set_values(trainer *self, const mr_tensor *variable, const float *both)
{
    float *flat = workbench_values(&self->bench, variable);
    memcpy(flat, both, FIRST * sizeof *flat);
    memcpy(flat + SECOND_START, both + FIRST, SECOND * sizeof *flat);
}

/* Returns the rate that was used. */
static float trainer_step(trainer *self, int64_t done)
{
    *workbench_values(&self->bench, self->iterations) = (float)done;
    workbench_run(&self->bench);
    return *workbench_values(&self->bench, self->used_rate);
}

static mr_model *model_using(fixture *test, mr_optimizer *optimizer)
{
    mr_model *model = small_model(test->mr, 1);
    mr_model_compile(model, optimizer);
    assert_ok(test->mr);
    return model;
}

static void optimizers_step_as_keras_does(void **state)
{
    fixture *test = *state;
    json_t *answers = answers_load(test);
    mr_array gradients = answers_array(test, answers, "gradients");
    size_t index;
    json_t *recorded;
    json_array_foreach (json_object_get(answers, "optimizers"), index, recorded) {
        trainer run;
        trainer_open(&run, test, model_with_setup(test->mr, json_incref(recorded)));
        set_values(&run, run.weights, answers_array(test, answers, "start").data);
        for (int64_t done = 0; done < gradients.shape.dims[0]; done++) {
            set_values(&run, run.gradients, (const float *)gradients.data + done * (FIRST + SECOND));
            trainer_step(&run, done);
        }
        float *weights = workbench_values(&run.bench, run.weights);
        assert_true(weights[FIRST] == 0 && weights[SIZE - 1] == 0);
        memcpy(weights + FIRST, weights + SECOND_START, SECOND * sizeof *weights);
        /* Keras rounds beta_2 to a float in its bias correction, which puts each step off by 6e-6 of itself.
         * So the error goes with the steps, however small the weight that they end at. */
        const float *expected = answers_floats(test, json_object_get(recorded, "weights"));
        for (int i = 0; i < FIRST + SECOND; i++)
            if (!(fabsf(weights[i] - expected[i]) <= 8e-6f))
                fail_msg("weight %d is %.8g, not %.8g, in %.600s", i, weights[i], expected[i],
                         json_dumps(recorded, 0));
        workbench_close(&run.bench);
    }
    json_decref(answers);
}

static void schedules_give_keras_rates(void **state)
{
    fixture *test = *state;
    json_t *answers = answers_load(test);
    size_t index;
    json_t *recorded;
    json_array_foreach (json_object_get(answers, "schedules"), index, recorded) {
        json_t *setup = json_pack("{s{ss s{sO}}}", "optimizer", "class_name", "SGD", "config",
                                  "learning_rate", json_object_get(recorded, "schedule"));
        trainer run;
        trainer_open(&run, test, model_with_setup(test->mr, setup));
        float rates[18];
        for (int done = 0; done < (int)COUNT_OF(rates); done++)
            rates[done] = trainer_step(&run, done);
        answers_compare(test, recorded, "rates", rates, 2e-6);
        workbench_close(&run.bench);
    }
    json_decref(answers);
}

static void a_schedule_from_c_outlives_its_scope(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = small_model(mr, 1);
    mr_scope *scope = mr_scope_begin(mr);
    mr_model_compile(model,
                     mr_sgd(mr, .schedule = mr_exponential_decay(mr, 0.4, 10, 0.5, .staircase = true)));
    mr_scope_end(scope);
    trainer run;
    trainer_open(&run, test, model);
    assert_float_equal(trainer_step(&run, 29), 0.1, 1e-7);
    workbench_close(&run.bench);
}

/* From zeroed slots and a gradient of 1, the step depends on the count alone. */
static double step_after(fixture *test, const mr_model *model, int64_t done)
{
    trainer run;
    trainer_open(&run, test, model);
    *workbench_values(&run.bench, run.gradients) = 1;
    trainer_step(&run, done);
    double change = -*workbench_values(&run.bench, run.weights);
    workbench_close(&run.bench);
    return change;
}

static void bias_corrections_are_accurate_early_and_late(void **state)
{
    fixture *test = *state;
    mr_model *model = model_using(test, mr_adam(test->mr, 1, .beta_2 = 0.99999));
    for (int64_t t = 1; t < 100000000; t *= 7) {
        double rate = sqrt(1 - pow(0.99999, (double)t)) / (1 - pow(0.9, (double)t));
        assert_float_equal(step_after(test, model, t - 1) / (rate * 0.1 / (sqrt(1e-5) + 1e-7)), 1, 2e-6);
    }
}

static void nadam_finds_its_product_from_the_count(void **state)
{
    (void)state;
    const optimizer_type *nadam = (const optimizer_type *)component_type_find(&optimizer_family, "nadam");
    for (int legacy = 0; legacy < 2; legacy++) {
        optimizer_options options = {.given.beta_1 = MR_SET(0.99), .is_legacy_optimizer = legacy};
        double product = 1;
        for (int t = 1; t <= 200; t++) {
            product *= 0.99 * (1 - 0.5 * pow(0.96, legacy ? 0.004 * t : t));
            assert_true(fabs(nadam->keras.momentum_product(&options, t) / product - 1) < 1e-6);
        }
    }
}

static void padding_stays_zero_even_without_epsilon(void **state)
{
    fixture *test = *state;
    for (const component_type *const *type = optimizer_family.types; *type; type++) {
        json_t *config =
            text_equal((*type)->class_name, "SGD") ? json_object() : json_pack("{sf}", "epsilon", 0.0);
        json_t *setup =
            json_pack("{s{ss so}}", "optimizer", "class_name", (*type)->class_name, "config", config);
        trainer run;
        trainer_open(&run, test, model_with_setup(test->mr, setup));
        trainer_step(&run, 0);
        assert_true(*workbench_values(&run.bench, run.weights) == 0);
        for (size_t i = 0; i < run.bench.state.count; i++)
            assert_true(isfinite(run.bench.state.items[i]));
        workbench_close(&run.bench);
    }
}

static int passes_over_weights(fixture *test, mr_optimizer *optimizer)
{
    trainer run;
    trainer_open(&run, test, model_using(test, optimizer));
    trainer_step(&run, 0);
    const program *compiled = &run.bench.compiled;
    int passes = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++)
        passes +=
            mr_shape_size(instruction_outputs(compiled, &compiled->instructions.items[i])->shape) == SIZE;
    workbench_close(&run.bench);
    return passes;
}

static void an_update_is_one_pass_and_one_for_each_norm(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (const component_type *const *type = optimizer_family.types; *type; type++) {
        mr_optimizer *optimizer =
            mr_optimizer_new(mr, .kind = (*type)->class_name, .weight_decay = 0.1, .clipvalue = 1);
        assert_int_equal(passes_over_weights(test, optimizer),
                         text_equal((*type)->class_name, "Lamb") ? 3 : 1);
    }
    assert_int_equal(passes_over_weights(test, mr_adam(mr, .amsgrad = true)), 1);
    assert_int_equal(passes_over_weights(test, mr_sgd(mr, .momentum = 0.9)), 1);
    assert_int_equal(passes_over_weights(test, mr_rmsprop(mr, .momentum = 0.9, .centered = true)), 1);
    assert_int_equal(passes_over_weights(test, mr_adam(mr, .clipnorm = 1)), 2);
    assert_int_equal(passes_over_weights(test, mr_adamw(mr, .global_clipnorm = 1)), 2);
}

static void nonsensical_options_are_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_null(mr_adam(NULL));
    assert_null(mr_optimizer_new(mr, .kind = "adum"));
    assert_error(mr, "adum", "adam, adamw");
    assert_null(mr_optimizer_new(mr));
    assert_error(mr, "optimizer", "sgd");
    assert_null(mr_adam(mr, .momentum = 0.9));
    assert_error(mr, "Adam", "momentum is not supported");
    assert_null(mr_adam(mr, -1));
    assert_error(mr, "learning_rate", "negative");
    assert_null(mr_adam(mr, NAN));
    assert_error(mr, "learning_rate", "unusable");
    assert_null(mr_adam(mr, .beta_2 = 1));
    assert_error(mr, "beta_2", "below 1");
    assert_null(mr_sgd(mr, .clipnorm = 1, .clipvalue = 1));
    assert_error(mr, "only one of");
    assert_null(mr_sgd(mr, 0.1, mr_cosine_decay(mr, 0.1, 10)));
    assert_error(mr, "not both");
    assert_null(mr_exponential_decay(mr, 0.1, 10));
    assert_error(mr, "ExponentialDecay", "decay_rate must be given");
    assert_null(mr_cosine_decay(mr, 0.1, -10));
    assert_error(mr, "CosineDecay", "above 0");
    assert_null(mr_piecewise_constant_decay(mr, .boundaries = MR_NUMBERS(3), .values = MR_NUMBERS(0.1)));
    assert_error(mr, "one more of values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(optimizers_step_as_keras_does),
        TEST(schedules_give_keras_rates),
        TEST(a_schedule_from_c_outlives_its_scope),
        TEST(bias_corrections_are_accurate_early_and_late),
        TEST(nadam_finds_its_product_from_the_count),
        TEST(padding_stays_zero_even_without_epsilon),
        TEST(an_update_is_one_pass_and_one_for_each_norm),
        TEST(nonsensical_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
