/* What Keras answered for optimizers, losses and metrics: see generate.py. */
#include "tests/core/training/answers.h"

#include <math.h>

json_t *answers_load(fixture *test)
{
    json_t *answers = json_load_file(source_path(test, "tests/core/training/answers.json"), 0, NULL);
    assert_non_null(answers);
    return answers;
}

static size_t count_of(const json_t *numbers)
{
    return json_is_array(numbers) ? json_array_size(numbers) : 1;
}

float *answers_floats(fixture *test, const json_t *numbers)
{
    assert_non_null(numbers);
    float *values = arena_allocate(&test->memory, count_of(numbers), sizeof *values);
    for (size_t i = 0; i < count_of(numbers); i++)
        values[i] = (float)json_number_value(json_is_array(numbers) ? json_array_get(numbers, i) : numbers);
    return values;
}

mr_array answers_array(fixture *test, const json_t *answers, const char *name)
{
    size_t index;
    json_t *stored;
    json_array_foreach (json_object_get(answers, "arrays"), index, stored) {
        if (!text_equal(json_string_value(json_object_get(stored, "name")), name))
            continue;
        mr_array array = {name, .data = answers_floats(test, json_object_get(stored, "values"))};
        const json_t *shape = json_object_get(stored, "shape");
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            array.shape.dims[array.shape.rank++] = json_integer_value(json_array_get(shape, axis));
        return array;
    }
    return (mr_array){0};
}

void answers_compare(fixture *test, const json_t *recorded, const char *key, const float *got,
                     double tolerance)
{
    const float *expected = answers_floats(test, json_object_get(recorded, key));
    size_t count = count_of(json_object_get(recorded, key));
    size_t i = first_difference(got, expected, count, tolerance);
    if (i < count)
        fail_msg("%s[%zu] is %.8g, not %.8g, in %.600s", key, i, got[i], expected[i],
                 json_dumps(recorded, 0));
}

mr_model *small_model(mr_context *mr, int outputs)
{
    mr_symbol *x = mr_input(mr, MR_SHAPE(2));
    mr_symbol *a = mr_call(mr_dense(mr, 3, .name = "a"), x);
    mr_symbol *b = outputs == 2 ? mr_call(mr_dense(mr, 1, .name = "b"), x) : NULL;
    return mr_functional(MR_SYMBOLS(x), MR_SYMBOLS(a, b));
}

mr_model *model_with_setup(mr_context *mr, json_t *description)
{
    mr_model *model = small_model(mr, 1);
    training_restore(model, description);
    assert_ok(mr);
    json_t *described = training_describe(model);
    assert_true(training_restore(model, described));
    json_decref(described);
    json_decref(description);
    return model;
}
