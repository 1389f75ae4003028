/* Connecting a batch's arrays to a model's inputs and outputs, by name, while a step's graph is built. */
#include "estimator/graphs/wiring.h"

#include "estimator/state/state.h"

#include <millrace/compile.h>

#include <string.h>

static error_state *error_of(const wiring *w)
{
    return w->pass.graph->memory.error;
}

static bool check_array(const wiring *w, const mr_array *array)
{
    int64_t examples = w->step->feed.examples;
    if (array->dtype == MR_BYTES)
        return FAIL(error_of(w), MR_BAD_DATA,
                    "%s is %s bytes, but the model takes numbers; decode or tokenize it first", array->name,
                    shape_text(array->shape).text);
    if (array->shape.rank == 0)
        return FAIL(error_of(w), MR_BAD_DATA,
                    "%s is a single value, not a batch; end the input with mr_dataset_batch", array->name);
    return !examples || array->shape.dims[0] == examples ||
           FAIL(error_of(w), MR_BAD_DATA, "the arrays of a batch differ in length: %s; is the input batched?",
                batch_contents(&w->pass.graph->memory, w->batch));
}

static mr_tensor *feed_array(wiring *w, int index, bool is_label)
{
    step_program *step = w->step;
    for (size_t i = 0; i < step->feed.fields.count; i++)
        if (step->feed.fields.items[i].array == (size_t)index)
            return w->variables.items[i];
    const mr_array *array = batch_array(w->batch, (size_t)index);
    if (!check_array(w, array))
        return NULL;
    step->feed.examples = array->shape.dims[0];
    feed_field field = {(size_t)index, step->feed.size, (size_t)mr_shape_size(array->shape),
                        .is_label = is_label};
    step->feed.size += aligned_size(array->shape);
    mr_tensor *variable = graph_variable(w->pass.graph, SPACE_FEED, (int64_t)field.offset, array->shape);
    return variable && LIST_PUSH(&w->pass.graph->memory, &w->variables, variable) &&
                   LIST_PUSH(&step->memory, &step->feed.fields, field)
               ? variable
               : NULL;
}

/* `usual` is what a dataset calls the array when a model has only one of its kind; it may be NULL. */
static int find(const wiring *w, const char *group, const char *name, const char *usual)
{
    int index = batch_find(w->batch, group, name);
    return index < 0 && usual ? batch_find(w->batch, NULL, usual) : index;
}

static mr_tensor *feed_or_fail(wiring *w, int index, const char *group, const char *name)
{
    bool is_label = strcmp(group, "labels") == 0;
    if (index >= 0)
        return feed_array(w, index, is_label);
    error_set(
        error_of(w), MR_BAD_DATA,
        "the data has no %s for \"%s\"; it holds %s. Name the array %s/%s, or %s if the model has only one%s",
        is_label ? "labels" : "input", name, batch_contents(&w->pass.graph->memory, w->batch), group, name,
        is_label ? "y" : "x", is_label ? ". Files take their labels from a folder for each class" : "");
    return NULL;
}

static mr_tensor *find_for_model_fn(lowering *pass, const char *group, const char *name)
{
    wiring *w = (wiring *)pass;
    int index = find(w, group, name, name);
    mr_tensor *x = feed_or_fail(w, index, group, name);
    if (x && strcmp(group, "inputs") == 0 &&
        !model_note_feature(w->model, name, batch_array(w->batch, (size_t)index)))
        return NULL;
    return x;
}

bool wiring_start(wiring *w, lowering pass, mr_model *model, const batch *like, step_program *step)
{
    *w = (wiring){pass, model, like, .step = step};
    w->pass.find_array = find_for_model_fn;
    step->feed.size = FEED_SHARES + aligned_size(MR_SHAPE((int64_t)step->feed.share_count));
    step->feed.array_count = like->count;
    step->feed.arrays = arena_allocate(&step->memory, like->count, sizeof *step->feed.arrays);
    for (size_t i = 0; step->feed.arrays && i < like->count; i++) {
        const mr_array *array = batch_array(like, i);
        step->feed.arrays[i] =
            (mr_array){arena_string(&step->memory, array->name), array->dtype, .shape = array->shape};
    }
    return !error_of(w)->code;
}

/* As in Keras, the data may have or lack a last axis of size 1. */
static mr_shape with_rank(mr_shape shape, int rank)
{
    if (shape.rank == rank - 1)
        shape.dims[shape.rank++] = 1;
    else if (shape.rank == rank + 1 && shape.dims[rank] == 1)
        shape.dims[--shape.rank] = 0;
    return shape;
}

static bool shape_suits(mr_shape given, mr_shape wanted)
{
    for (int axis = 0; axis < wanted.rank; axis++)
        if (wanted.dims[axis] != MR_UNKNOWN && wanted.dims[axis] != given.dims[axis])
            return false;
    return given.rank == wanted.rank;
}

mr_tensor *wiring_input(wiring *w, size_t input)
{
    mr_array wanted = mr_symbol_describe(w->model->inputs.items[input]);
    int index = find(w, "inputs", wanted.name, w->model->inputs.count == 1 ? "x" : NULL);
    index = index < 0 ? batch_find(w->batch, NULL, wanted.name) : index;
    if (index >= 0) {
        const mr_array *given = batch_array(w->batch, (size_t)index);
        if (given->dtype == MR_BYTES ||
            !shape_suits(with_rank(given->shape, wanted.shape.rank), wanted.shape)) {
            error_set(error_of(w), MR_BAD_DATA,
                      "the model's input \"%s\" takes batches of %s %s, but %s is %s %s; %s", wanted.name,
                      shape_text(wanted.shape).text, mr_dtype_name(wanted.dtype), given->name,
                      shape_text(given->shape).text, mr_dtype_name(given->dtype),
                      given->dtype == MR_BYTES ? "decode or tokenize it first"
                                               : "resize or reshape the examples, and batch them");
            return NULL;
        }
    }
    mr_tensor *x = feed_or_fail(w, index, "inputs", wanted.name);
    x = mr_op_reshape(x, with_rank(mr_tensor_shape(x), wanted.shape.rank));
    return dtype_is_narrow(wanted.dtype) ? mr_op_cast(x, wanted.dtype) : x;
}

static bool has_one_labelled_output(const mr_model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->outputs.count; i++)
        count += training_needs_labels(model, i);
    return count == 1;
}

/* Class numbers, as a folder of classes gives them, suit the losses that want probabilities too. */
static mr_tensor *adapt_classes(const mr_model *model, size_t output, mr_tensor *labels,
                                const mr_tensor *prediction)
{
    const char *loss = mr_model_loss(model, output);
    int64_t width = tensor_dim(prediction, -1);
    if (training_loss_is_binary(model, output))
        tensor_expect_indices(labels, 2);
    if (strncmp(loss, "categorical_", strlen("categorical_")) != 0 || width == 1 ||
        tensor_size(labels) * width != tensor_size(prediction))
        return labels;
    tensor_expect_indices(labels, width);
    return mr_op_reshape(mr_op_one_hot(labels, width), prediction->shape);
}

mr_tensor *wiring_labels(wiring *w, size_t output, const mr_tensor *prediction)
{
    const char *name = w->model->output_names.items[output];
    int index = find(w, "labels", name, has_one_labelled_output(w->model) ? "y" : NULL);
    mr_tensor *labels = feed_or_fail(w, index, "labels", name);
    bool are_whole = labels && !dtype_is_float(batch_array(w->batch, (size_t)index)->dtype);
    return are_whole && mr_model_loss(w->model, output) ? adapt_classes(w->model, output, labels, prediction)
                                                        : labels;
}

mr_tensor *wiring_weights(wiring *w, size_t output)
{
    int index = find(w, "weights", w->model->output_names.items[output], "weight");
    return index < 0 ? NULL : feed_array(w, index, false);
}

bool wiring_check_weights(const wiring *w)
{
    for (size_t i = 0; i < w->batch->count; i++) {
        const char *name = batch_array(w->batch, i)->name;
        bool is_stray = strncmp(name, "weights/", strlen("weights/")) == 0;
        for (size_t output = 0; is_stray && output < w->model->outputs.count; output++)
            is_stray = batch_find(w->batch, "weights", w->model->output_names.items[output]) != (int)i;
        if (is_stray)
            return FAIL(error_of(w), MR_BAD_DATA,
                        "the array %s is named after no output of the model; rename or remove it", name);
    }
    return true;
}

void wiring_finish(const wiring *w)
{
    const graph *g = w->pass.graph;
    for (size_t next = 0; next < g->index_checks.count; next++) {
        index_check check = g->index_checks.items[next];
        for (size_t i = 0; i < w->variables.count && !check.drops_fractions; i++) {
            int64_t *limit = &w->step->feed.fields.items[i].index_limit;
            if (check.values == w->variables.items[i] && (!*limit || check.limit < *limit))
                *limit = check.limit;
        }
    }
}
