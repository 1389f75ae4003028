/* Fine-tuning a pretrained model: its head, its default optimizer, and the estimator's promises. */
#include "tests/formats/hub/case.h"

#include "tests/devices/gpu_rig.h"

#include <math.h>
#include <string.h>

#define BERT_RATE 5e-5

/* A table of texts with these labels, which a space separates. */
static mr_dataset *labelled(fixture *test, const char *labels)
{
    text table = {.memory = &test->memory};
    text_append(&table, "text,label\n");
    for (int length; (length = (int)strcspn(labels, " ")); labels += length + (labels[length] == ' '))
        text_append(&table, "The old mill,%.*s\n", length, labels);
    const char *name = arena_format(&test->memory, "%p.csv", (const void *)labels);
    return mr_dataset_open(test->mr, scratch_file(test, name, text_string(&table), table.length),
                           .text = "text");
}

static int64_t output_count(mr_model *model)
{
    return mr_symbol_describe(mr_model_output(model, 0)).shape.dims[1];
}

static void a_head_is_kept_if_its_classes_cover_the_datas(void **state)
{
    static const struct {
        const char *model, *labels;
        int64_t new_outputs; /* 0 if the head is kept */
    } fits[] = {
        {"distilbert", "rye oats barley", 0},
        {"distilbert", "rye oats", 0},
        {"distilbert", "0 1 2", 0},
        {"distilbert", "rye wheat", 2},
        {"distilbert", "0 1", 2},
        {"distilbert", "0 4", 2},
        {"distilbert", "1 2 3 4 5", 5},
        {"distilbert", "0.5 2", 1},
        {"xlm_roberta_scores", "0.5 2", 0},
        {"xlm_roberta_scores", "0 1", 0},
        {"xlm_roberta_scores", "0 1 2", 3},
        {"bert_pretraining", "0 1", 2},
        {"llama", "dry wet", 2},
    };
    fixture *test = *state;
    for (size_t i = 0; i < COUNT_OF(fits); i++) {
        mr_model *model = case_load(test, fits[i].model);
        mr_model *fitted = mr_model_fit_head(model, labelled(test, fits[i].labels));
        assert_ok(test->mr);
        if ((fitted == model ? 0 : output_count(fitted)) != fits[i].new_outputs)
            fail_msg("%s has the wrong head for %s", fits[i].model, fits[i].labels);
        assert_string_equal(mr_model_task(fitted), "text-classification");
    }
}

static void numbered_classes_keep_their_numbers_and_the_log_tells_of_a_new_head_once(void **state)
{
    fixture *test = *state;
    mr_dataset *data = labelled(test, "1 -1 10 1");
    for (int run = 1; run <= 2; run++) {
        mr_model *model = mr_model_fit_head(case_load(test, "distilbert"), data);
        test->log.length = 0;
        mr_train(mr_estimator_new(model, scratch_path(test, "run")), .epochs = run,
                 .dataset = mr_dataset_batch(mr_dataset_prepare(data, mr_model_preprocessing(model)), 2));
        assert_ok(test->mr);
        assert_true(text_lists_equal(mr_model_class_names(model), MR_NAMES("-1", "1", "10")));
        assert_int_equal(strstr(text_string(&test->log), "new head for this data: classifier") != NULL,
                         run == 1);
    }
}

static void folders_that_are_named_by_numbers_are_classes_of_their_own(void **state)
{
    fixture *test = *state;
    mr_dataset *photos = mr_dataset_image_files(test->mr, MR_NAMES("a.png", "b.png"), 2,
                                                (const int64_t[]){0, 1}, MR_NAMES("0", "2"));
    assert_int_equal(output_count(mr_model_fit_head(case_load(test, "vit"), photos)), 2);
}

static void an_embedding_names_no_class(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "sentences");
    const mr_prediction *first = mr_predictions_next(
        mr_predict(mr_estimator_new(model), .dataset = case_batches(test, model, "texts.csv", 2)));
    assert_non_null(first);
    assert_int_equal(first->class_index, -1);
}

static void the_loss_suits_the_labels(void **state)
{
    static const struct {
        float rows[2][2];
        const char *loss;
    } kinds[] = {{{{1, 0}, {0, 1}}, MR_CATEGORICAL_CROSSENTROPY},
                 {{{1, 0}, {1, 1}}, MR_BINARY_CROSSENTROPY},
                 {{{1, 0}, {3, -2}}, MR_MEAN_SQUARED_ERROR}};
    fixture *test = *state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        mr_array rows = {NULL, MR_FLOAT32, MR_SHAPE(2, 2), kinds[i].rows};
        mr_model *model = mr_model_fit_head(case_load(test, "vit"), mr_dataset_arrays(test->mr, rows, rows));
        assert_string_equal(mr_model_loss(model, 0), kinds[i].loss);
    }
    mr_model *ranker = mr_model_fit_head(case_load(test, "xlm_roberta_scores"), labelled(test, "0 1"));
    assert_string_equal(mr_model_loss(ranker, 0), MR_BINARY_CROSSENTROPY);
}

static void a_head_can_be_asked_for_and_needs_labels(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "distilbert");
    mr_model *fresh = mr_model_fit_head(model, labelled(test, "0 1 2"), .is_new = true);
    assert_true(fresh && fresh != model);
    assert_memory_equal(mr_model_find_weight(fresh, "pre_classifier/kernel").data,
                        mr_model_find_weight(model, "pre_classifier/kernel").data, sizeof(float[8][8]));
    mr_model *scorer = mr_model_fit_head(model, labelled(test, "0 1 2"), .is_quantity = true);
    assert_int_equal(output_count(scorer), 1);
    assert_string_equal(mr_model_loss(scorer, 0), MR_MEAN_SQUARED_ERROR);

    assert_null(mr_model_fit_head(model, labelled(test, "7 7")));
    assert_error(test->mr, "of one class");
    text prices = {.memory = &test->memory};
    for (int i = 0; i < 200; i++)
        text_append(&prices, "%d ", 7 * i);
    assert_null(mr_model_fit_head(model, labelled(test, text_string(&prices))));
    assert_error(test->mr, "200 different numbers", "--loss mse");
    assert_null(mr_model_fit_head(model, mr_dataset_open(test->mr, case_path(test, "texts.csv"),
                                                         .preprocessing = mr_model_preprocessing(model))));
    assert_error(test->mr, "no labels");
    mr_model *plain = mr_sequential(mr_input(test->mr, MR_SHAPE(2)), mr_dense(test->mr, 2));
    assert_null(mr_model_task(plain));
    assert_null(mr_model_fit_head(plain, labelled(test, "0 1")));
    assert_error(test->mr, "only a pretrained model");
}

/* The default optimizer */

enum {
    RUN_STEPS = 25,
    WARM_UP_STEPS = 3
};

static void note_rate(mr_run *run, void *rates)
{
    ((float *)rates)[run->global_step - 1] = (float)run->learning_rate;
}

static void assert_rates(fixture *test, mr_model *model, double peak, bool follows_run)
{
    float rates[RUN_STEPS] = {0}, expected[RUN_STEPS];
    for (int step = 0; step < RUN_STEPS; step++) {
        double factor =
            fmin((step + 1.0) / WARM_UP_STEPS, (RUN_STEPS - step) / (RUN_STEPS - WARM_UP_STEPS + 1.0));
        expected[step] = (float)(follows_run ? peak * factor : peak);
    }
    mr_hook *hook =
        mr_hook_new(test->mr, "rates", .after_steps = note_rate, .every_steps = 1, .user_data = rates);
    mr_train(mr_estimator_new(model), .dataset = case_batches(test, model, "labelled.csv", CASE_EXAMPLES),
             .epochs = RUN_STEPS, .hooks = MR_HOOKS(hook));
    assert_ok(test->mr);
    assert_close(rates, expected, RUN_STEPS, 1e-5);
}

static void the_default_rate_warms_up_and_decays_until_an_optimizer_replaces_it(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "distilbert");
    assert_string_equal(mr_model_optimizer(model), "AdamW");
    assert_rates(test, model, BERT_RATE, true);

    model = case_load(test, "distilbert");
    mr_model_compile(model, .learning_rate = 1e-3);
    assert_rates(test, model, 1e-3, true);

    model = case_load(test, "distilbert");
    mr_model_compile(model, mr_adamw(test->mr, 1e-3));
    assert_rates(test, model, 1e-3, false);
}

static void weight_decay_spares_biases_and_norms(void **state)
{
    fixture *test = *state;
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = case_load(test, "llama_sharded");
        mr_model_compile(models[i], mr_adamw(test->mr, 0.1, .weight_decay = i ? 0.5 : 1e-20));
        mr_train(mr_estimator_new(models[i]),
                 .dataset = case_batches(test, models[i], "texts.csv", CASE_EXAMPLES));
    }
    assert_ok(test->mr);
    for (size_t i = 0; mr_model_weight(models[0], i).data; i++) {
        mr_array plain = mr_model_weight(models[0], i), decayed = mr_model_weight(models[1], i);
        size_t count = (size_t)mr_shape_size(plain.shape);
        assert_int_equal(first_difference(decayed.data, plain.data, count, 1e-6) < count,
                         plain.shape.rank > 1);
    }
}

/* The estimator's promises */

typedef struct job {
    const char *model, *table;
    int lora_rank;
    const char *folder, *device;
    int64_t batch_size, accumulate, stop_at;
    bool keeps_optimizer;
} job;

static void stop_estimator(mr_run *run, void *estimator)
{
    (void)run;
    mr_estimator_stop(estimator);
}

/* Trains for three epochs as a fresh process would, and returns the weights. */
static float_list run_job(fixture *test, job given)
{
    mr_scope *scope = mr_scope_begin(test->mr);
    mr_model *model = mr_model_load(test->mr, given.model);
    if (given.lora_rank)
        mr_model_add_lora(model, given.lora_rank);
    if (!given.keeps_optimizer)
        mr_model_compile(model, mr_sgd(test->mr, 0.02));
    mr_estimator *estimator =
        mr_estimator_new(model, given.folder ? scratch_path(test, given.folder) : NULL, given.device,
                         .accumulate = given.accumulate, .executable_cache = "off");
    mr_hook *stopper = given.stop_at ? mr_hook_new(test->mr, "stop", .after_steps = stop_estimator,
                                                   .every_steps = given.stop_at, .user_data = estimator)
                                     : NULL;
    const mr_train_result *result =
        mr_train(estimator, .dataset = case_batches(test, model, given.table, given.batch_size), .epochs = 3,
                 .hooks = MR_HOOKS(stopper));
    assert_ok(test->mr);
    assert_int_equal(result->stop_reason == MR_STOP_INTERRUPTED, given.stop_at > 0);
    float_list weights = all_weights(test, model);
    mr_scope_end(scope);
    return weights;
}

static void assert_resumes_exactly(fixture *test, job given)
{
    given.keeps_optimizer = true;
    float_list expected = run_job(test, given);
    given.folder = "run";
    given.stop_at = 2;
    run_job(test, given);
    given.stop_at = 0;
    float_list got = run_job(test, given);
    assert_int_equal(got.count, expected.count);
    assert_memory_equal(got.items, expected.items, got.count * sizeof(float));

    got = all_weights(test, mr_model_load(test->mr, scratch_path(test, "run")));
    assert_memory_equal(got.items, expected.items, expected.count * sizeof(float));
    remove_folder(scratch_path(test, "run"));
}

static void a_stopped_run_resumes_to_the_same_bits(void **state)
{
    fixture *test = *state;
    const char *bert = case_copy_with(test, "bert_pairs",
                                      "{'hidden_dropout_prob': 0.1, 'attention_probs_dropout_prob': 0.1}");
    assert_resumes_exactly(test, (job){bert, "pairs.csv", .batch_size = 2});
    assert_resumes_exactly(
        test, (job){case_path(test, "resnet_basic"), "photos.csv", .batch_size = 2, .accumulate = 2});
    assert_resumes_exactly(test,
                           (job){case_path(test, "llama"), "texts.csv", .lora_rank = 2, .batch_size = 2});
    assert_resumes_exactly(
        test, (job){case_path(test, "gpt2"), "texts.csv", .device = "cpu:0,cpu:1", .batch_size = 1});
}

static void assert_trains_alike(fixture *test, job given, job other)
{
    other.model = given.model;
    other.table = given.table;
    other.lora_rank = given.lora_rank;
    float_list expected = run_job(test, given);
    assert_close(run_job(test, other).items, expected.items, expected.count, 1e-4);
}

static void accumulation_and_replicas_equal_one_large_batch(void **state)
{
    fixture *test = *state;
    job jobs[] = {{case_path(test, "roberta"), "labelled.csv", .batch_size = CASE_EXAMPLES},
                  {case_path(test, "llama"), "texts.csv", .lora_rank = 2, .batch_size = CASE_EXAMPLES}};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_trains_alike(test, jobs[i], (job){.batch_size = 2, .accumulate = 3});
        assert_trains_alike(test, jobs[i], (job){.device = "cpu:0,cpu:1", .batch_size = 3});
    }
}

/* One model only, since each takes long to compile. */
static void opencl_trains_as_the_cpu_does(void **state)
{
    fixture *test = *state;
    gpu_require(test);
    job llama = {case_path(test, "llama"), "texts.csv", .batch_size = CASE_EXAMPLES};
    assert_trains_alike(test, llama, (job){.device = "opencl:0", .batch_size = CASE_EXAMPLES});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_head_is_kept_if_its_classes_cover_the_datas),
        TEST(numbered_classes_keep_their_numbers_and_the_log_tells_of_a_new_head_once),
        TEST(folders_that_are_named_by_numbers_are_classes_of_their_own),
        TEST(an_embedding_names_no_class),
        TEST(the_loss_suits_the_labels),
        TEST(a_head_can_be_asked_for_and_needs_labels),
        TEST(the_default_rate_warms_up_and_decays_until_an_optimizer_replaces_it),
        TEST(weight_decay_spares_biases_and_norms),
        TEST(a_stopped_run_resumes_to_the_same_bits),
        TEST(accumulation_and_replicas_equal_one_large_batch),
        HUGE_TEST(opencl_trains_as_the_cpu_does),
    };
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
