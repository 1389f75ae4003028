/* Compiling changes what it is given and no more, and what Millrace lacks blocks only its own work. */
#include "tests/core/training/answers.h"

#include "core/context/context.h"

#include <math.h>

static mr_model *model_from_text(mr_context *mr, const char *description)
{
    return model_with_setup(mr, json_loads(description, 0, NULL));
}

static const mr_model_set_loss_options *loss_of(const mr_model *model, size_t output)
{
    return model->training->outputs[output].loss.options;
}

static void an_uncompiled_model_can_only_predict(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = small_model(mr, 1);
    assert_true(json_is_null(training_describe(model)));
    assert_true(training_restore(model, json_null()));
    assert_null(mr_model_optimizer(model));
    assert_null(mr_model_loss(model, 0));
    assert_false(training_needs_labels(model, 0));
    assert_true(training_check(model, MR_PREDICT));
    assert_false(training_check(model, MR_EVALUATE));
    assert_error(mr, "no loss", "mr_model_compile");
}

static void compiling_again_changes_only_what_is_given(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = small_model(mr, 2);
    mr_model_compile(model, .loss = "BinaryCrossentropy", .metrics = MR_NAMES("accuracy", "auc"),
                     .from_logits = true);
    assert_string_equal(mr_model_optimizer(model), "RMSprop");
    mr_model_set_loss(model, .output = "b", .weight = MR_SET(0), .label_smoothing = 0.1);
    uint64_t version = model->version;
    mr_model_compile(model, mr_adam(mr, 0.005), .metrics = MR_NAMES("mse"));
    assert_true(model->version > version);
    assert_float_equal(training_optimizer_info(model).learning_rate, 0.005, 0);
    assert_string_equal(mr_model_loss(model, 1), MR_BINARY_CROSSENTROPY);
    assert_true(loss_of(model, 1)->from_logits && loss_of(model, 1)->label_smoothing == 0.1);
    assert_true(loss_of(model, 0)->label_smoothing == 0 && model->training->outputs[1].loss_weight == 0);
    assert_int_equal(model->training->outputs[0].metrics.count, 1);

    mr_model_compile(model, .metrics = MR_NAMES(NULL));
    mr_model_set_loss(model, "", "a");
    assert_false(training_needs_labels(model, 0));
    assert_true(training_needs_labels(model, 1) && training_check(model, MR_TRAIN));
}

static void state_lasts_until_the_optimizer_is_of_another_kind(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = small_model(mr, 1);
    mr_model_compile(model, mr_adam(mr, .schedule = mr_cosine_decay(mr, 0.1, 10), .beta_2 = 0.5));
    model->iterations = 7;
    mr_model_compile(model, .learning_rate = 0.25);
    assert_false(training_optimizer_info(model).has_schedule);
    assert_true(((optimizer_options *)model->training->optimizer.options)->given.beta_2 == 0.5);
    training_set_learning_rate(model, 0.5);
    mr_model_compile(model, .loss = "mae");
    assert_float_equal(training_optimizer_info(model).learning_rate, 0.5, 0);
    mr_model_compile(model, mr_optimizer_new(mr, .kind = "ADAM"));
    assert_int_equal(model->iterations, 7);

    mr_model_compile(model, mr_adam(mr, .amsgrad = true));
    assert_int_equal(model->iterations, 0);
    model->iterations = 7;
    mr_model_compile(model, mr_sgd(mr));
    assert_int_equal(model->iterations, 0);
}

static void compiling_over_and_over_keeps_nothing_old(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = small_model(mr, 1);
    mr_model_compile(model, .loss = "mse");
    const object *newest = mr->newest;
    const char *model_memory = model->base.memory.next;
    for (int i = 0; i < 100; i++) {
        mr_model_compile(model, .loss = "huber", .learning_rate = 0.1);
        mr_model_add_metric(model, "auc");
    }
    assert_ptr_equal(mr->newest, newest);
    assert_ptr_equal(model->base.memory.next, model_memory);
    assert_int_equal(model->training->outputs[0].metrics.count, 1);
}

static void a_refused_call_changes_nothing(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_model *model = small_model(mr, 2);
    assert_int_equal(mr_model_compile(NULL, .loss = "mse"), MR_INVALID_ARGUMENT);
    mr_model_compile(model, .from_logits = true);
    assert_error(mr, "no loss yet");
    assert_null(model->training);

    mr_model_compile(model, mr_sgd(mr), "mse", MR_NAMES("mae"));
    json_t *before = training_describe(model);
    assert_int_equal(mr_model_compile(model, mr_adam(mr), "msee"), MR_INVALID_ARGUMENT);
    assert_error(mr, "loss \"msee\"", "mean_squared_error");
    mr_model_compile(model, .metrics = MR_NAMES("accuracy", "acuracy"));
    assert_error(mr, "metric \"acuracy\"", "accuracy");
    mr_model_compile(model, .from_logits = true);
    assert_error(mr, "MeanSquaredError", "from_logits");
    mr_model_compile(model, .learning_rate = INFINITY);
    assert_error(mr, "learning rate");
    mr_model_set_loss(model, "mae", "c");
    assert_error(mr, "no output \"c\"", "\"a\", \"b\"");
    mr_model_set_loss(model, .reduction = "none");
    assert_error(mr, "reduction");
    mr_model_set_loss(model, .weight = MR_SET(NAN));
    assert_error(mr, "finite");
    mr_model_add_metric(model, "auc", .curve = "DET");
    assert_error(mr, "ROC or PR");
    mr_model_add_metric(model, "mae", .k = 3);
    assert_error(mr, "k is not supported");
    mr_model_add_metric(model, NULL);
    assert_error(mr, "metric");
    mr_register_loss(mr, "mine", NULL, NULL);
    assert_error(mr, "a name and a function");

    mr_context *other = fixture_context(test, 1, 0);
    mr_model_compile(model, mr_adam(other));
    assert_error(mr, "another context");
    mr_context_finish(other);

    json_t *after = training_describe(model);
    assert_true(json_equal(before, after));
    json_decref(before);
    json_decref(after);
}

static void an_unknown_optimizer_blocks_only_training(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const char *const optimizers[][2] = {
        {"{\"class_name\": \"Ftrl\", \"config\": {}}", "Ftrl"},
        {"{\"class_name\": \"Adam\", \"config\": {\"use_ema\": true}}", "use_ema"},
        {"{\"class_name\": \"SGD\", \"config\": {\"learning_rate\": {\"class_name\": \"Noam\"}}}", "Noam"},
    };
    for (size_t i = 0; i < COUNT_OF(optimizers); i++) {
        mr_model *model =
            model_with_setup(mr, json_pack("{so s[{ss}]}", "optimizer", json_loads(optimizers[i][0], 0, NULL),
                                           "outputs", "loss", "mse"));
        assert_true(training_check(model, MR_EVALUATE));
        assert_false(training_check(model, MR_TRAIN));
        assert_error(mr, optimizers[i][1], "choose another");
        mr_model_compile(model, mr_adam(mr));
        assert_true(training_check(model, MR_TRAIN));
    }
}

static mr_tensor *difference(mr_tensor *labels, mr_tensor *predictions, void *user_data)
{
    (void)user_data;
    return mr_op_subtract(predictions, labels);
}

static void an_unknown_loss_blocks_scoring_unless_it_is_registered(void **state)
{
    fixture *test = *state;
    const char *description =
        "{\"outputs\": [{\"metrics\": [\"R2Score\"], \"loss\": {\"class_name\": \"Lab>Tilted\", "
        "\"config\": {\"quantile\": 0.9, \"reduction\": \"sum\"}}}]}";
    mr_model *model = model_from_text(test->mr, description);
    assert_true(training_check(model, MR_PREDICT));
    assert_false(training_check(model, MR_EVALUATE));
    assert_error(test->mr, "output \"a\"", "Tilted", "mr_register_loss");

    mr_register_loss(test->mr, "Tilted", difference, NULL);
    model = model_from_text(test->mr, description);
    assert_true(training_check(model, MR_EVALUATE));
    assert_string_equal(loss_of(model, 0)->reduction, "sum");
    assert_contains(text_string(&test->log), "R2Score", "left out");
    mr_model_compile(model, .loss = "Tilted", .from_logits = true);
    assert_error(test->mr, "Tilted", "from_logits");
}

static void older_spellings_are_understood(void **state)
{
    mr_model *model = model_from_text(
        ((fixture *)*state)->mr,
        "{\"optimizer\": {\"class_name\": \"Custom>Adam\", \"config\": {\"lr\": 0.5, \"decay\": 0.0}},"
        " \"outputs\": [{\"loss\": {\"class_name\": \"function\", \"config\": \"mean_absolute_error\"}, "
        "\"metrics\": ["
        "  {\"class_name\": \"MeanMetricWrapper\", \"config\": {\"name\": \"acc\", \"fn\": "
        "\"categorical_accuracy\"}},"
        "  {\"class_name\": \"MeanMetricWrapper\", \"config\": {\"name\": \"error\", \"fn\": \"MSE\"}}]}]}");
    assert_float_equal(training_optimizer_info(model).learning_rate, 0.5, 0);
    assert_string_equal(mr_model_loss(model, 0), MR_MEAN_ABSOLUTE_ERROR);
    const compiled_metric *metrics = model->training->outputs[0].metrics.items;
    assert_string_equal(metrics[0].part.class_name, "accuracy");
    assert_string_equal(metrics[1].part.class_name, "MeanSquaredError");
    assert_string_equal(metrics[1].name, "error");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_uncompiled_model_can_only_predict),
        TEST(compiling_again_changes_only_what_is_given),
        TEST(state_lasts_until_the_optimizer_is_of_another_kind),
        TEST(compiling_over_and_over_keeps_nothing_old),
        TEST(a_refused_call_changes_nothing),
        TEST(an_unknown_optimizer_blocks_only_training),
        TEST(an_unknown_loss_blocks_scoring_unless_it_is_registered),
        TEST(older_spellings_are_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
