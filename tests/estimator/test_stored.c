/* Weights that a file holds are read where they lie, and compute as their float32 copies do. */
#include "tests/estimator/bases.h"

#include "core/base/random.h"
#include "core/model/stored.h"
#include "estimator/estimator.h"

#include <math.h>
#include <string.h>

static const mr_dtype dtypes[] = {MR_FLOAT32, MR_FLOAT16, MR_BFLOAT16};
static const base_file usual = {"base", .dtype = MR_BFLOAT16};

static mr_tensor *hold_weight(mr_builder *builder, mr_tensor *const *inputs, void *shape)
{
    mr_variable(builder, "values", *(const mr_shape *)shape);
    return inputs[0];
}

static weight *weight_of_shape(fixture *test, mr_shape shape)
{
    mr_layer *layer =
        mr_custom_layer(test->mr, "Holder", hold_weight, arena_copy(&test->memory, &shape, 1, sizeof shape));
    mr_call(layer, mr_input(test->mr, MR_SHAPE(1)));
    assert_ok(test->mr);
    return layer->weights.items[0];
}

/* The axes lie in any order, and some have gaps between them. */
static mr_shape draw_view(random_stream *draws, stored_values *view)
{
    mr_shape shape = {.rank = (int)random_below(draws, 5)};
    int order[4] = {0};
    for (int i = 0; i < shape.rank; i++) {
        int other = (int)random_below(draws, (uint64_t)i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (int64_t i = 0, stride = 1; i < shape.rank; i++) {
        shape.dims[order[i]] = 1 + (int64_t)random_below(draws, shape.rank <= 2 ? 70 : 6);
        view->strides[order[i]] = stride;
        stride *= shape.dims[order[i]] + (random_below(draws, 3) == 0);
    }
    return shape;
}

static float value_at(const stored_values *view, mr_shape shape, int64_t index)
{
    int64_t place = 0;
    for (int axis = shape.rank; axis-- > 0; index /= shape.dims[axis])
        place += index % shape.dims[axis] * view->strides[axis];
    float aligned, value;
    size_t size = dtype_size(view->dtype);
    memcpy(&aligned, view->file->bytes + view->offset + (size_t)place * size, size);
    dtype_convert(&value, MR_FLOAT32, &aligned, view->dtype, 1);
    return value;
}

static void assert_reads_view(fixture *test, const stored_values *view, mr_shape shape)
{
    weight *w = weight_of_shape(test, shape);
    assert_true(stored_values_fit(view, shape) && weight_take_stored(w, view));
    const float *got = weight_floats(&test->memory, w, false);
    assert_null(w->values);
    for (int64_t i = 0; i < mr_shape_size(shape); i++) {
        float expected = value_at(view, shape, i);
        assert_true(isnan(expected) ? isnan(got[i])
                                    : got[i] == expected && !signbit(got[i]) == !signbit(expected));
    }
}

static void any_view_of_any_bits_converts_exactly(void **state)
{
    fixture *test = *state;
    enum {
        PATTERNS = 1 << 16
    };
    uint16_t *bits = arena_allocate(&test->memory, PATTERNS, sizeof *bits);
    for (unsigned i = 0; i < PATTERNS; i++)
        bits[i] = (uint16_t)(i * 40503);
    mapped_file *file = mapped_file_open(test->mr, scratch_file(test, "bits", bits, PATTERNS * sizeof *bits));
    assert_reads_view(test, &(stored_values){file, 0, MR_FLOAT16, {1}}, MR_SHAPE(PATTERNS));
    random_stream draws = {.key = 1};
    for (int i = 0; i < 150; i++) {
        stored_values view = {file, random_below(&draws, 9), .dtype = dtypes[i % 3]};
        mr_shape shape = draw_view(&draws, &view);
        assert_reads_view(test, &view, shape);
    }
    assert_false(stored_values_fit(&(stored_values){file, 1, MR_FLOAT16, {1}}, MR_SHAPE(PATTERNS)));
    assert_false(stored_values_fit(&(stored_values){file, 0, MR_FLOAT32, {INT64_MAX}}, MR_SHAPE(3)));
    assert_false(stored_values_fit(&(stored_values){file, 8, MR_FLOAT32, {-1}}, MR_SHAPE(2)));
}

static void prediction_neither_copies_nor_hashes_large_weights(void **state)
{
    fixture *test = *state;
    const float *expected =
        base_predictions(test, mr_estimator_new(base_model(test, test->mr, (base_file){0})));
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        mr_model *model = base_model(test, test->mr, (base_file){mr_dtype_name(dtypes[i]), dtypes[i], 4, 0});
        assert_close(base_predictions(test, mr_estimator_new(model)), expected, BASE_PREDICTIONS, 1e-4);
        assert_int_equal(count_expanded(model), 0);
        assert_int_equal(model->weights.items[0].weight->stored->file->hash, 0);
    }
    mr_model *unaligned = base_model(test, test->mr, (base_file){"unaligned", MR_FLOAT32, 3, 0});
    assert_close(base_predictions(test, mr_estimator_new(unaligned)), expected, BASE_PREDICTIONS, 1e-4);
}

static void a_weight_is_stored_until_it_changes(void **state)
{
    fixture *test = *state;
    mr_model *model = base_model(test, test->mr, usual);
    mr_estimator *estimator = mr_estimator_new(model);
    float before = *base_predictions(test, estimator);
    mr_array table = mr_model_weight(model, 0);
    assert_true(weight_is_as_stored(model->weights.items[0].weight));
    assert_int_equal(count_expanded(model), 1);
    table.data = random_floats(test, (size_t)mr_shape_size(table.shape), 1);
    mr_model_set_weight(model, table);
    assert_false(weight_is_as_stored(model->weights.items[0].weight));
    assert_true(*base_predictions(test, estimator) != before);
}

static mr_model *train_with_frozen_table(fixture *test, mr_model *model, const char *folder,
                                         int64_t max_steps)
{
    mr_model_set_trainable(model, "table", false);
    mr_estimator *estimator = mr_estimator_new(model, folder ? scratch_path(test, folder) : NULL);
    mr_train(estimator, .dataset = base_data(test->mr, 4), .max_steps = max_steps);
    return model;
}

static void without_adapters_checkpoints_need_no_other_file(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    text expected =
        model_bytes(test, train_with_frozen_table(test, base_model(test, mr, (base_file){0}), NULL, 3));
    train_with_frozen_table(test, base_model(test, mr, usual), "run", 1);
    mr_model *resumed = train_with_frozen_table(test, base_model(test, mr, usual), "run", 2);
    assert_true(weight_is_as_stored(resumed->weights.items[0].weight));
    assert_false(weight_is_as_stored(resumed->weights.items[1].weight));
    assert_true(file_remove(&test->error, scratch_path(test, usual.name)));
    mr_model *loaded = train_with_frozen_table(test, mr_model_load(mr, scratch_path(test, "run")), "run", 3);
    text got = model_bytes(test, loaded);
    assert_same_bytes(got, expected);
}

static void a_keras_file_gets_the_stored_values(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "model.keras");
    mr_model *model = base_model(test, test->mr, usual);
    mr_model_save(model, path);
    assert_int_equal(count_expanded(model), 0);
    assert_like_weights(mr_model_load(test->mr, path), base_model(test, test->mr, (base_file){0}), 0);
}

/* The loss has a weight of 0, so decay alone moves the weights. */
static void weight_decay_can_spare_biases(void **state)
{
    static const layer_conventions sparing = {.spares_vectors = true};
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_layer *first =
        mr_dense(mr, 1, .name = "first", .kernel_initializer = "ones", .bias_initializer = "ones");
    mr_layer *second =
        mr_dense(mr, 1, .name = "second", .kernel_initializer = "ones", .bias_initializer = "ones");
    first->conventions = &sparing;
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), first, second);
    mr_model_compile(model, mr_adamw(mr, 0.5, .weight_decay = 0.5), MR_MEAN_SQUARED_ERROR);
    mr_array arrays[] = {{"x", MR_FLOAT32, MR_SHAPE(1, 1), line_x},
                         {"y", MR_FLOAT32, MR_SHAPE(1, 1), line_y},
                         {"weight", MR_FLOAT32, MR_SHAPE(1), &(float){0}}};
    mr_train(mr_estimator_new(model),
             .dataset = mr_dataset_batch(mr_dataset_arrays(mr, .arrays = arrays, .count = 3), 1));
    assert_ok(mr);
    const float expected[] = {0.75F, 1, 0.75F, 0.75F};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_close(mr_model_weight(model, i).data, &expected[i], 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_view_of_any_bits_converts_exactly), TEST(prediction_neither_copies_nor_hashes_large_weights),
        TEST(a_weight_is_stored_until_it_changes),   TEST(without_adapters_checkpoints_need_no_other_file),
        TEST(a_keras_file_gets_the_stored_values),   TEST(weight_decay_can_spare_biases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
