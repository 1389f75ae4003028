/* Accumulation and replicas equal one large batch, whatever the loss counts. */
#include "tests/estimator/jobs.h"

#include "core/base/random.h"

enum {
    SENTENCES = 11,
    LENGTH = 6,
    TAGS = 3,
};

typedef struct loss_case {
    bool has_mask, has_second_output, has_weights;
    mr_optional ignore_class;
    const char *reduction;
} loss_case;

static const loss_case cases[] = {
    {.has_mask = true},
    {.ignore_class = {true, 0}},
    {.reduction = "sum"},
    {.has_weights = true, .reduction = "mean_with_sample_weight"},
    {.has_mask = true, .has_weights = true, .ignore_class = {true, 1}},
    {.has_mask = true, .has_second_output = true},
};

/* The first two sentences are all padding, so that a whole batch can count nothing. */
static void make_sentence(mr_element *element, int64_t index, void *user_data)
{
    const loss_case *kind = user_data;
    random_stream draws = {.key = (uint64_t)index};
    int64_t *words = mr_element_set(element, "x", MR_INT64, MR_SHAPE(LENGTH));
    int64_t *tags = mr_element_set(element, "labels/tags", MR_INT64, MR_SHAPE(LENGTH));
    for (int64_t i = 0; words && tags && i < (index < 2 ? 0 : 1 + index * 5 % LENGTH); i++) {
        words[i] = 1 + (int64_t)random_below(&draws, 7);
        tags[i] = (int64_t)random_below(&draws, TAGS);
    }
    *(float *)mr_element_set(element, "labels/length", MR_FLOAT32, MR_SHAPE(1)) = (float)(index % 3);
    if (kind->has_weights)
        *(float *)mr_element_set(element, "weight", MR_FLOAT32, (mr_shape){0}) =
            (float)(1 + index * index % 7);
}

static mr_model *tagger(mr_context *mr, const loss_case *kind)
{
    mr_symbol *words = mr_input(mr, MR_SHAPE(LENGTH));
    mr_symbol *x = mr_call(mr_embedding(mr, 8, 4, .mask_zero = kind->has_mask), words);
    mr_symbol *tags = mr_call(mr_dense(mr, TAGS, "softmax", "tags", .kernel_regularizer = {.l2 = 0.1}), x);
    mr_symbol *length = mr_call(mr_dense(mr, 1, .name = "length"), mr_call(mr_flatten(mr), x));
    mr_model *model =
        mr_functional(MR_SYMBOLS(words), MR_SYMBOLS(tags, kind->has_second_output ? length : NULL));
    mr_model_compile(model, mr_sgd(mr, 0.1), MR_MEAN_SQUARED_ERROR);
    mr_model_set_loss(model, MR_SPARSE_CATEGORICAL_CROSSENTROPY, "tags", .reduction = kind->reduction,
                      .ignore_class = kind->ignore_class);
    return model;
}

typedef struct trained {
    mr_model *model;
    float loss;
} trained;

/* Two updates: of eight sentences, and of the last three. */
static trained train(mr_context *mr, const loss_case *kind, int64_t batch_size,
                     mr_estimator_new_options options)
{
    options.struct_size = sizeof options;
    options.model = tagger(mr, kind);
    mr_dataset *data =
        mr_dataset_batch(mr_dataset_generate(mr, make_sentence, SENTENCES, (void *)kind), batch_size);
    const mr_train_result *result = mr_train(mr_estimator_new_ex(&options), .dataset = data);
    assert_ok(mr);
    assert_int_equal(result->steps, 2);
    return (trained){options.model, (float)result->loss};
}

static void assert_equals_large_batch(mr_context *mr, int64_t batch_size, mr_estimator_new_options options)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        trained large = train(mr, &cases[i], 8, (mr_estimator_new_options){0});
        trained parts = train(mr, &cases[i], batch_size, options);
        assert_like_weights(parts.model, large.model, 1e-5);
        assert_close(&parts.loss, &large.loss, 1, 1e-5);
    }
}

static void accumulation_weighs_each_batch_by_what_its_loss_counts(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_equals_large_batch(mr, 2, (mr_estimator_new_options){.accumulate = 4});
    assert_equals_large_batch(
        mr, 4, (mr_estimator_new_options){.accumulate = 2, .accumulation = MR_ACCUMULATE_RUNNING_MEAN});
}

static void replicas_do_too(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    assert_equals_large_batch(mr, 4, (mr_estimator_new_options){.device = "cpu:0,cpu:1"});
    assert_equals_large_batch(mr, 2, (mr_estimator_new_options){.device = "cpu:0,cpu:1", .accumulate = 2});
}

static void stages_do_too(void **state)
{
    assert_equals_large_batch(
        ((fixture *)*state)->mr, 2,
        (mr_estimator_new_options){.device = "cpu:0,cpu:1", .stages = 2, .accumulate = 4});
}

/* Sequences of one value and of three, whose labels are 1 and 5. */
static void make_sequence(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(1 + 2 * index, 1));
    float *y = mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(1 + 2 * index, 1));
    for (int64_t i = 0; y && i < 1 + 2 * index; i++)
        y[i] = (float)(1 + 4 * index);
}

static void batches_of_other_lengths_count_by_their_positions(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN, 1)), mr_dense(mr, 1));
    mr_model_compile(model, mr_sgd(mr, 0.5), MR_MEAN_SQUARED_ERROR);
    mr_train(mr_estimator_new(model, .accumulate = 2),
             .dataset = mr_dataset_batch(mr_dataset_generate(mr, make_sequence, 2), 1));
    assert_close(mr_model_weight(model, 1).data, &(float){(1 + 3 * 5) / 4.0F}, 1, 1e-6);
}

static mr_tensor *drop_axis(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder, (void)user_data;
    return mr_op_sum(inputs[0], 1);
}

static void a_summed_loss_on_bare_scalars_is_refused(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1), mr_custom_layer(mr, "Bare", drop_axis));
    mr_model_set_loss(model, MR_MEAN_SQUARED_ERROR, .reduction = "sum");
    assert_null(mr_evaluate(mr_estimator_new(model), .dataset = line_data(mr, line_y, 4)));
    assert_error(mr, "no axis but the batch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(accumulation_weighs_each_batch_by_what_its_loss_counts),
        TEST(replicas_do_too),
        TEST(stages_do_too),
        TEST(batches_of_other_lengths_count_by_their_positions),
        TEST(a_summed_loss_on_bare_scalars_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
