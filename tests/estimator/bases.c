/* A small pretrained model for the estimator's tests, whose weights come from a mapped file. */
#include "tests/estimator/bases.h"

#include "core/base/random.h"
#include "core/model/model.h"
#include "core/model/stored.h"

#include <string.h>

enum {
    WORDS = 512,
    WIDTH = 128,
    LENGTH = 3,
};

mr_model *unweighted_model(mr_context *mr)
{
    mr_symbol *x = mr_input(mr, MR_SHAPE(LENGTH, WIDTH));
    mr_symbol *y = mr_call(mr_multi_head_attention(mr, 2, 256, .name = "attention"), x, x);
    y = mr_call(mr_dense(mr, 512, "tanh", "wide"), mr_call(mr_add(mr), x, y));
    y = mr_call(mr_einsum_dense(mr, "abc,cde->abde", MR_SHAPE(LENGTH, 2, 2), .name = "narrow"), y);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(LENGTH), .dtype = MR_INT32),
                                    mr_embedding(mr, WORDS, WIDTH, .name = "table"),
                                    mr_model_as_layer(mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(y)), "block"),
                                    mr_flatten(mr), mr_dense(mr, 2, .name = "head"));
    mr_model_compile(model, mr_sgd(mr, 0.02, .momentum = 0.9), MR_MEAN_SQUARED_ERROR);
    return model;
}

static int64_t columns_of(const weight *w)
{
    return mr_shape_size(w->shape) / (w->product_depth ? w->product_depth : 1);
}

/* Returns how many values the weight spreads over. */
static size_t choose_strides(const weight *w, int64_t *strides, int64_t *of_rows, int64_t *of_columns)
{
    int64_t size = mr_shape_size(w->shape);
    bool is_third = w->product_depth && text_equal(w->layer->name, "wide");
    *of_rows = is_third ? 3 * columns_of(w) : 1;
    *of_columns = w->product_depth && !is_third ? w->product_depth : 1;
    int64_t inner = 1;
    for (int axis = w->shape.rank; axis-- > 0; inner *= w->shape.dims[axis])
        strides[axis] = inner < columns_of(w) ? inner * *of_columns : inner / columns_of(w) * *of_rows;
    return (size_t)(is_third ? 3 * size : size);
}

/* Multiples of 1/1024, which all three types hold exactly, in the type that is asked for. */
static uint8_t *list_levels(fixture *test, mr_dtype dtype)
{
    uint8_t *levels = arena_allocate(&test->memory, 256, sizeof(float));
    for (size_t i = 0; i < 256; i++)
        dtype_convert(levels + i * dtype_size(dtype), dtype, &(float){((float)i - 128) / 1024}, MR_FLOAT32,
                      1);
    return levels;
}

static size_t place_weight(weight *w, stored_values *view, const uint8_t *levels, uint64_t key, uint8_t *file)
{
    int64_t of_rows, of_columns, columns = columns_of(w);
    size_t size = dtype_size(view->dtype);
    size_t count = choose_strides(w, view->strides, &of_rows, &of_columns);
    for (int64_t i = 0, end = file ? mr_shape_size(w->shape) : 0; i < end; i++)
        memcpy(file + view->offset + (size_t)(i / columns * of_rows + i % columns * of_columns) * size,
               levels + random_mix(key, (uint64_t)i) % 256 * size, size);
    return count * size;
}

static void set_weight(weight *w, uint64_t key)
{
    float *values = weight_storage(w);
    for (int64_t i = 0, end = mr_shape_size(w->shape); i < end; i++)
        values[i] = ((float)(random_mix(key, (uint64_t)i) % 256) - 128) / 1024;
}

mr_model *base_model(fixture *test, mr_context *mr, base_file file)
{
    mr_model *model = unweighted_model(mr);
    assert_ok(mr);
    size_t count = model->weights.count - 2, end = file.start;
    for (size_t i = 0; !file.name && i < count; i++)
        set_weight(model->weights.items[i].weight, random_mix(file.seed, i));
    if (!file.name)
        return model;
    const char *path = scratch_path(test, file.name);
    uint8_t *bytes = file_exists(path) ? NULL : arena_allocate(&test->memory, 1 << 20, sizeof(float));
    const uint8_t *levels = list_levels(test, file.dtype);
    stored_values *views = arena_allocate(&test->memory, count, sizeof *views);
    for (size_t i = 0; i < count; i++) {
        views[i] = (stored_values){.offset = end, .dtype = file.dtype};
        end +=
            place_weight(model->weights.items[i].weight, &views[i], levels, random_mix(file.seed, i), bytes);
    }
    mapped_file *mapped = mapped_file_open(mr, bytes ? scratch_file(test, file.name, bytes, end) : path);
    for (size_t i = 0; i < count; i++) {
        views[i].file = mapped;
        assert_true(weight_take_stored(model->weights.items[i].weight, &views[i]));
    }
    return model;
}

static void make_example(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    random_stream draws = {.key = (uint64_t)index};
    int32_t *ids = mr_element_set(element, "x", MR_INT32, MR_SHAPE(LENGTH));
    float *targets = mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(2));
    for (int i = 0; ids && i < LENGTH; i++)
        ids[i] = (int32_t)random_below(&draws, WORDS);
    for (int i = 0; targets && i < 2; i++)
        targets[i] = (float)random_uniform(&draws);
}

mr_dataset *base_data(mr_context *mr, int64_t batch_size)
{
    return mr_dataset_batch(mr_dataset_generate(mr, make_example, 12), batch_size);
}

const float *base_predictions(fixture *test, mr_estimator *estimator)
{
    static const int32_t ids[] = {0, 511, 7, 300, 300, 41, 9, 130, 255};
    const mr_array *output =
        mr_predict_arrays(estimator, &(mr_array){NULL, MR_INT32, MR_SHAPE(3, LENGTH), ids}, 1);
    assert_ok(test->mr);
    assert_non_null(output);
    return arena_copy(&test->memory, output->data, BASE_PREDICTIONS, sizeof(float));
}

size_t count_expanded(const mr_model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->weights.count; i++)
        count += model->weights.items[i].weight->values && weight_is_large(model->weights.items[i].weight);
    return count;
}
