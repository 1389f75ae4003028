/* Embeddings whose gradients are rows: they get the dense numbers, or those of a lazy optimizer. */
#include "tests/estimator/jobs.h"

#include "estimator/estimator.h"

#include <math.h>

enum {
    STEPS = 4
};

static size_t sparse_tables(const mr_estimator *estimator)
{
    size_t count = 0;
    for (int i = 0; i < steps_replica_devices(&estimator->steps); i++)
        count += estimator->steps.devices[i].state.layout.tables.count;
    return count;
}

typedef struct setting {
    mr_estimator_new_options estimator;
    mr_optimizer_new_options optimizer;
    const char *precision;
} setting;

static mr_estimator *estimator_for(mr_context *mr, setting chosen)
{
    chosen.optimizer.struct_size = sizeof chosen.optimizer;
    chosen.optimizer.context = mr;
    chosen.optimizer.learning_rate = 0.1;
    chosen.estimator.struct_size = sizeof chosen.estimator;
    chosen.estimator.model = rating_model(mr, mr_optimizer_new_ex(&chosen.optimizer));
    mr_model_set_precision(chosen.estimator.model, chosen.precision, .loss_scale = 0x1p18);
    return mr_estimator_new_ex(&chosen.estimator);
}

static void assert_dense_numbers(mr_context *mr, setting chosen)
{
    mr_scope *scope = mr_scope_begin(mr);
    mr_estimator *sparse = estimator_for(mr, chosen);
    chosen.optimizer.weight_decay = NO_DECAY;
    mr_estimator *dense = estimator_for(mr, chosen);
    const mr_train_result *got = mr_train(sparse, .dataset = ratings(mr, 8), .epochs = 2);
    const mr_train_result *expected = mr_train(dense, .dataset = ratings(mr, 8), .epochs = 2);
    assert_ok(mr);
    assert_int_equal(sparse_tables(sparse), 2);
    assert_int_equal(sparse_tables(dense), 0);
    assert_int_equal(got->skipped_steps, expected->skipped_steps);
    assert_true(chosen.precision ? got->skipped_steps > 0 && got->skipped_steps < got->steps
                                 : !got->skipped_steps);
    assert_float_equal(got->loss, expected->loss, 1e-3);
    assert_like_weights(sparse->model, dense->model, chosen.precision ? 1e-2 : 1e-4);
    mr_scope_end(scope);
}

static void rows_give_the_dense_numbers_however_batches_are_combined(void **state)
{
    const mr_estimator_new_options ways[] = {
        {.accumulate = 1},
        {.accumulate = 3},
        {.accumulate = 3, .accumulation = MR_ACCUMULATE_SUM},
        {.accumulate = 3, .accumulation = MR_ACCUMULATE_RUNNING_MEAN},
        {.device = "cpu:0,cpu:1,cpu:2"},
        {.device = "cpu:0,cpu:1", .accumulate = 2},
        {.device = "cpu:0,cpu:1", .stages = 2},
        {.device = "cpu:0,cpu:1", .stages = 4, .accumulate = 2, .recompute = true},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        for (const char *const *kind = MR_NAMES("sgd", "adagrad"); *kind; kind++)
            assert_dense_numbers(((fixture *)*state)->mr, (setting){ways[i], .optimizer.kind = *kind});
}

/* A penalty too small to change a number makes the gradient dense. */
static mr_estimator *huge_table_trained(mr_context *mr, double penalty, int64_t accumulate)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2), .dtype = MR_INT32),
                                    mr_embedding(mr, 1 << 19, TABLE_WIDTH, .embeddings_initializer = "ones",
                                                 .embeddings_regularizer = {.l2 = penalty}),
                                    mr_flatten(mr), mr_dense(mr, 1));
    mr_model_compile(model, mr_adamw(mr, 0.1, .weight_decay = 0.1, .global_clipnorm = 1),
                     MR_MEAN_SQUARED_ERROR);
    mr_estimator *estimator = mr_estimator_new(model, .accumulate = accumulate);
    mr_train(estimator, .dataset = ratings(mr, 8), .max_steps = 3);
    return estimator;
}

static void a_huge_table_keeps_no_dense_gradient_even_under_adam(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (int64_t accumulate = 1; accumulate <= 2; accumulate++) {
        mr_scope *scope = mr_scope_begin(mr);
        mr_estimator *spread = huge_table_trained(mr, 0, accumulate);
        mr_estimator *dense = huge_table_trained(mr, NO_DECAY, accumulate);
        assert_like_weights(spread->model, dense->model, 1e-5);
        assert_in_range(spread->steps.devices->state.layout.gradients_size, 1, 100);
        assert_int_equal(sparse_tables(dense), 0);
        mr_scope_end(scope);
    }
}

static void rows_give_the_dense_numbers_under_clipping_and_loss_scaling(void **state)
{
    const setting limits[] = {
        {.optimizer = {.kind = "sgd", .clipvalue = 0.01}},
        {.optimizer = {.kind = "sgd", .clipnorm = 0.01}},
        {.optimizer = {.kind = "adagrad", .global_clipnorm = 0.1}},
        {.optimizer = {.kind = "adagrad"}, .precision = "mixed_float16"},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        setting chosen = limits[i];
        assert_dense_numbers(((fixture *)*state)->mr, chosen);
        chosen.estimator = (mr_estimator_new_options){.device = "cpu:0,cpu:1", .stages = 3, .accumulate = 2};
        assert_dense_numbers(((fixture *)*state)->mr, chosen);
    }
}

/* The loss is the mean square of the rows that are looked up. */
static mr_model *lookup_model(mr_context *mr, mr_optimizer *optimizer, mr_embedding_options table)
{
    table.struct_size = sizeof table;
    table.context = mr;
    table.input_dim = table.input_dim ? table.input_dim : 4;
    table.output_dim = 1;
    table.embeddings_initializer = "ones";
    mr_model *model = mr_sequential(mr_input(mr, (mr_shape){0}), mr_embedding_ex(&table));
    mr_model_compile(model, optimizer, MR_MEAN_SQUARED_ERROR);
    return model;
}

static mr_dataset *lookups(mr_context *mr, const int32_t *ids, int64_t count)
{
    static const float zeros[2 * STEPS];
    return mr_dataset_batch(mr_dataset_arrays(mr, .x = {NULL, MR_INT32, MR_SHAPE(count), ids},
                                              .y = {.shape = MR_SHAPE(count, 1), .data = zeros}),
                            2);
}

/* As in LazyAdam, the bias correction follows the optimizer's count, not the row's. */
static float adam_row(const int32_t *ids, int32_t row, bool is_lazy)
{
    double value = 1, momentum = 0, velocity = 0;
    for (int t = 1; t <= STEPS; t++, ids += 2) {
        double gradient = value * ((ids[0] == row) + (ids[1] == row));
        if (is_lazy && gradient == 0)
            continue;
        momentum += 0.1 * (gradient - momentum);
        velocity += 0.001 * (gradient * gradient - velocity);
        value -= 0.1 * sqrt(1 - pow(0.999, t)) / (1 - pow(0.9, t)) * momentum / (sqrt(velocity) + 1e-7);
    }
    return (float)value;
}

static void a_lazy_optimizer_moves_only_the_rows_of_each_update(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const int32_t ids[2 * STEPS] = {0, 1, 1, 1, 2, 1, 0, 2};
    for (int is_lazy = 0; is_lazy < 2; is_lazy++) {
        mr_model *model = lookup_model(mr, mr_adam(mr, 0.1, .lazy = is_lazy), (mr_embedding_options){0});
        mr_train(mr_estimator_new(model), .dataset = lookups(mr, ids, COUNT_OF(ids)));
        float expected[4];
        for (int32_t row = 0; row < 4; row++)
            expected[row] = adam_row(ids, row, is_lazy);
        assert_ok(mr);
        assert_close(mr_model_weight(model, 0).data, expected, 4, 1e-5);
    }
}

static void tied(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *table = mr_variable(builder, "table", MR_SHAPE(4, 4));
    mr_tensor *rows = mr_op_take(table, mr_feature(builder, "x"));
    mr_add_prediction(builder, "rows", rows);
    if (mr_builder_mode(builder) == MR_TRAIN)
        mr_add_loss(builder, mr_op_matmul(rows, table));
}

static void assert_refused(mr_context *mr, mr_estimator *estimator, const char *cause)
{
    assert_null(mr_train(estimator, .dataset = lookups(mr, (const int32_t[]){0, 1}, 2)));
    assert_error(mr, "lazy", cause);
}

static void a_table_that_cannot_be_lazy_is_refused_with_the_cause(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_optimizer *adam = mr_adam(mr, .lazy = true);
    assert_refused(
        mr, mr_estimator_new(lookup_model(mr, adam, (mr_embedding_options){.embeddings_regularizer.l2 = 1})),
        "regularizer");
    assert_refused(mr,
                   mr_estimator_new(lookup_model(
                       mr, adam, (mr_embedding_options){.embeddings_constraint.kind = "non_neg"})),
                   "constraint");
    assert_refused(
        mr, mr_estimator_new(lookup_model(mr, mr_lamb(mr, .lazy = true), (mr_embedding_options){0})), "norm");
    mr_model *model = mr_model_from_fn(mr, tied, NULL);
    mr_model_compile(model, mr_adam(mr), .lazy = true);
    mr_estimator *estimator = mr_estimator_new(model);
    assert_non_null(mr_predict_arrays(estimator, &(mr_array){"x", MR_INT32, MR_SHAPE(1), &(int32_t){0}}, 1));
    assert_refused(mr, estimator, "tied");
}

static void a_lazy_run_resumes_exactly_with_any_threads_and_loop_length(void **state)
{
    fixture *test = *state;
    setting chosen = {.estimator.accumulate = 2,
                      .optimizer = {.kind = "adamw", .global_clipnorm = 0.1, .lazy = true}};
    mr_estimator *whole = estimator_for(test->mr, chosen);
    mr_train(whole, .dataset = ratings(test->mr, 8), .epochs = 3);
    text expected = model_bytes(test, whole->model);

    mr_context *other = fixture_context(test, 3, test->mr->seed);
    chosen.estimator.model_dir = test->folder;
    chosen.estimator.iterations_per_loop = 2;
    mr_train(estimator_for(other, chosen), .dataset = ratings(other, 8), .epochs = 3, .max_steps = 3);
    mr_model *loaded = mr_model_load(other, test->folder);
    mr_train(mr_estimator_new(loaded, test->folder, .accumulate = 2), .dataset = ratings(other, 8),
             .epochs = 3);
    text got = model_bytes(test, loaded);
    assert_same_bytes(got, expected);
    mr_model_save(loaded, scratch_path(test, "model.keras"));
    assert_contains(text_string(&test->log), "Keras has no lazy");
    assert_int_equal(mr_context_finish(other), 0);
}

static int64_t largest_pass(const program *source)
{
    int64_t most = 0;
    for (size_t i = 0; i < source->instructions.count; i++) {
        const instruction *kernel = &source->instructions.items[i];
        int operands = kernel->op == OP_GATHER || kernel->op == OP_STORE_ROWS
                           ? 0
                           : kernel->input_count + kernel->output_count;
        for (int j = 0; j < operands; j++) {
            int64_t size = mr_shape_size(instruction_inputs(source, kernel)[j].shape);
            most = size > most ? size : most;
        }
    }
    return most;
}

static void no_instruction_passes_over_a_table(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    for (int accumulate = 1; accumulate <= 2; accumulate++) {
        mr_estimator *estimator =
            estimator_for(mr, (setting){.estimator.accumulate = accumulate,
                                        .optimizer = {.kind = "adam", .global_clipnorm = 1, .lazy = true},
                                        .precision = "mixed_float16"});
        mr_train(estimator, .dataset = ratings(mr, 8), .max_steps = 1);
        assert_ok(mr);
        const step_runner *steps = &estimator->steps;
        assert_in_range(largest_pass(&steps->programs[0]->parts.items->source), 1, TABLE_ROWS);
        assert_in_range(largest_pass(&steps->updates[0]->devices->update.source), 1, TABLE_ROWS);
        assert_in_range(steps->devices->state.layout.gradients_size, 1, TABLE_ROWS);
    }
}

static void a_row_that_is_not_finite_stops_training(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = lookup_model(mr, mr_sgd(mr, 3e38, .lazy = true), (mr_embedding_options){0});
    assert_null(mr_train(mr_estimator_new(model), .dataset = lookups(mr, (const int32_t[]){1, 1}, 2)));
    assert_error(mr, "step 1: a gradient or its update");
}

/* Only the ids 1 and 2 have a row. */
static void shifted(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *ids = mr_op_affine(mr_feature(builder, "x"), 1, -1);
    mr_tensor *rows = mr_op_take(mr_variable(builder, "table", MR_SHAPE(2), "ones"), ids);
    mr_add_loss(builder, mr_op_where(mr_op_equal(rows, rows), rows, mr_op_scalar(rows, 0)));
}

static void computed_ids_outside_the_table_change_nothing(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    const int32_t ids[] = {0, 3, 4, 5, 6, 2};
    for (int accumulate = 1; accumulate <= 3; accumulate += 2) {
        mr_model *model = mr_model_from_fn(mr, shifted, NULL);
        mr_model_compile(model, mr_sgd(mr, 1, .lazy = true));
        mr_train(mr_estimator_new(model, .accumulate = accumulate, .accumulation = MR_ACCUMULATE_SUM),
                 .dataset = lookups(mr, ids, COUNT_OF(ids)));
        assert_ok(mr);
        assert_close(mr_model_weight(model, 0).data, ((float[]){1, 0.5F}), 2, 0);
    }
}

static void more_ids_than_rows_still_give_the_dense_numbers(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const int32_t ids[] = {0, 1, 1, 1, 2, 0};
    const float *targets = random_floats(test, (size_t)COUNT_OF(ids) << 14, 1);
    mr_model *models[2];
    for (int i = 0; i < 2; i++) {
        models[i] = mr_sequential(mr_input(mr, MR_SHAPE(6)), mr_embedding(mr, 4, 1 << 14));
        mr_model_compile(models[i], mr_adagrad(mr, 1000, .weight_decay = i * NO_DECAY),
                         MR_MEAN_SQUARED_ERROR);
        mr_dataset *data = mr_dataset_arrays(mr, .x = {NULL, MR_INT32, MR_SHAPE(1, 6), ids},
                                             .y = {.shape = MR_SHAPE(1, 6, 1 << 14), .data = targets});
        mr_train(mr_estimator_new(models[i]), .dataset = mr_dataset_batch(data, 1), .epochs = 2);
    }
    assert_like_weights(models[0], models[1], 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rows_give_the_dense_numbers_however_batches_are_combined),
        HUGE_TEST(a_huge_table_keeps_no_dense_gradient_even_under_adam),
        TEST(rows_give_the_dense_numbers_under_clipping_and_loss_scaling),
        TEST(more_ids_than_rows_still_give_the_dense_numbers),
        TEST(computed_ids_outside_the_table_change_nothing),
        TEST(a_lazy_optimizer_moves_only_the_rows_of_each_update),
        TEST(a_table_that_cannot_be_lazy_is_refused_with_the_cause),
        TEST(a_lazy_run_resumes_exactly_with_any_threads_and_loop_length),
        TEST(no_instruction_passes_over_a_table),
        TEST(a_row_that_is_not_finite_stops_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
