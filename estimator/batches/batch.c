/* A batch of named arrays, from a dataset or from the caller. */
#include "estimator/batches/batch.h"

#include "core/base/text/text.h"

#include <string.h>

bool batch_of_arrays(arena *memory, const mr_model *model, const mr_array *arrays, size_t count,
                     batch *result)
{
    if (!arrays || !count)
        return FAIL(memory->error, MR_INVALID_ARGUMENT, "there are no input arrays");
    mr_array *named = arena_copy(memory, arrays, count, sizeof *arrays);
    for (size_t i = 0; named && i < count; i++) {
        if (mr_shape_size(named[i].shape) == 0)
            return FAIL(memory->error, MR_INVALID_ARGUMENT,
                        "input array %zu is %s, so it is empty; give at least one example", i,
                        shape_text(named[i].shape).text);
        if (!named[i].data || !dtype_is_valid(named[i].dtype) || mr_shape_size(named[i].shape) < 0)
            return FAIL(memory->error, MR_INVALID_ARGUMENT, "input array %zu needs data, a type and a shape",
                        i);
        if (!named[i].name)
            named[i].name = i < model->inputs.count ? model->inputs.items[i]->call->layer->name : "x";
    }
    *result = (batch){.count = count, .arrays = named};
    return named;
}

bool batch_like_inputs(arena *memory, const mr_model *model, int64_t examples, batch *result)
{
    if (model->function)
        return FAIL(memory->error, MR_INVALID_ARGUMENT, "a model_fn has no shapes of its own; give an input");
    mr_array *arrays = arena_allocate(memory, model->inputs.count, sizeof *arrays);
    for (size_t i = 0; arrays && i < model->inputs.count; i++) {
        arrays[i] = mr_symbol_describe(model->inputs.items[i]);
        arrays[i].shape.dims[0] = examples;
        if (mr_shape_size(arrays[i].shape) < 0)
            return FAIL(memory->error, MR_INVALID_ARGUMENT,
                        "the input \"%s\" is %s, so its size must come from data; give an input",
                        arrays[i].name, shape_text(arrays[i].shape).text);
    }
    *result = (batch){.count = model->inputs.count, .arrays = arrays};
    return arrays;
}

int batch_find(const batch *b, const char *group, const char *name)
{
    size_t length = group ? strlen(group) : 0;
    for (size_t i = 0; i < b->count; i++) {
        const char *candidate = batch_array(b, i)->name;
        if (group && (strncmp(candidate, group, length) != 0 || candidate[length] != '/'))
            continue;
        if (strcmp(group ? candidate + length + 1 : candidate, name) == 0)
            return (int)i;
    }
    return -1;
}

const char *batch_contents(arena *memory, const batch *b)
{
    text list = {.memory = memory};
    for (size_t i = 0; i < b->count; i++) {
        const mr_array *array = batch_array(b, i);
        text_append(&list, "%s%s (%s %s)", i ? ", " : "", array->name, shape_text(array->shape).text,
                    mr_dtype_name(array->dtype));
    }
    return b->count ? text_string(&list) : "nothing";
}
