/* Connecting a batch's arrays to a model's inputs and outputs, by name, while a step's graph is built. */
#include "estimator/graphs/wiring.h"

#include "core/base/integers.h"
#include "core/compile/rewrite.h"
#include "data/engine/element.h"
#include "estimator/state/layout.h"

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

/* Its variables get their places in wiring_finish. */
static const fed_array *feed_array(wiring *w, int index, bool is_label)
{
    for (size_t i = 0; i < w->arrays.count; i++)
        if (w->arrays.items[i].index == (size_t)index)
            return &w->arrays.items[i];
    const mr_array *array = batch_array(w->batch, (size_t)index);
    if (!check_array(w, array))
        return NULL;
    graph *g = w->pass.graph;
    w->step->feed.examples = array->shape.dims[0];
    fed_array fed = {(size_t)index, is_label, graph_variable(g, SPACE_FEED, 0, array->shape), NULL};
    if (!dtype_is_float(array->dtype)) {
        fed.integers = graph_typed_variable(g, SPACE_FEED, 0, array->shape, MR_INT32);
        fed.floats = graph_integer_variable(fed.floats, fed.integers);
    }
    return fed.floats && LIST_PUSH(&g->memory, &w->arrays, fed) ? &w->arrays.items[w->arrays.count - 1]
                                                                : NULL;
}

static mr_tensor *variable_of(const fed_array *fed, bool takes_integers)
{
    return !fed ? NULL : takes_integers && fed->integers ? fed->integers : fed->floats;
}

/* `usual` is what a dataset calls the array when a model has only one of its kind; it may be NULL. */
static int find(const wiring *w, const char *group, const char *name, const char *usual)
{
    int index = batch_find(w->batch, group, name);
    return index < 0 && usual ? batch_find(w->batch, NULL, usual) : index;
}

static const fed_array *feed_or_fail(wiring *w, int index, const char *group, const char *name)
{
    bool is_label = strcmp(group, "labels") == 0;
    if (index >= 0)
        return feed_array(w, index, is_label);
    error_set(
        error_of(w), MR_BAD_DATA,
        "the data has no %s for \"%s\"; it holds %s. Name the array %s/%s, or %s if the model has only one%s",
        is_label ? "labels" : "input", name, batch_contents(&w->pass.graph->memory, w->batch), group, name,
        is_label ? "y" : "x",
        is_label ? ". Files take their labels from a folder for each class, or from --masks" : "");
    return NULL;
}

static mr_tensor *find_for_model_fn(lowering *pass, const char *group, const char *name)
{
    wiring *w = (wiring *)pass;
    int index = find(w, group, name, name);
    bool is_bool = index >= 0 && batch_array(w->batch, (size_t)index)->dtype == MR_BOOL;
    mr_tensor *x = variable_of(feed_or_fail(w, index, group, name), !is_bool);
    if (x && strcmp(group, "inputs") == 0 &&
        !model_note_feature(w->model, name, batch_array(w->batch, (size_t)index)))
        return NULL;
    return x;
}

bool wiring_start(wiring *w, lowering pass, mr_model *model, const batch *like, step_program *step)
{
    *w = (wiring){pass, model, like, .step = step};
    w->pass.find_array = find_for_model_fn;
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
    bool is_whole = !dtype_is_float(wanted.dtype) && wanted.dtype != MR_BOOL;
    mr_tensor *x = variable_of(feed_or_fail(w, index, "inputs", wanted.name), is_whole);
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

mr_tensor *wiring_adapt_classes(const mr_model *model, size_t output, mr_tensor *labels,
                                const mr_tensor *prediction)
{
    const char *loss = mr_model_loss(model, output);
    int64_t width = tensor_dim(prediction, -1);
    if (training_loss_is_binary(model, output))
        tensor_expect_indices(labels, 2);
    if (!loss || strncmp(loss, "categorical_", strlen("categorical_")) != 0 || width == 1 ||
        tensor_size(labels) * width != tensor_size(prediction))
        return labels;
    tensor_expect_indices(labels, width);
    return mr_op_reshape(mr_op_one_hot(labels, width), prediction->shape);
}

mr_tensor *wiring_labels(wiring *w, size_t output, const mr_tensor *prediction)
{
    const char *name = w->model->output_names.items[output];
    int index = find(w, "labels", name, has_one_labelled_output(w->model) ? "y" : NULL);
    mr_tensor *labels = variable_of(feed_or_fail(w, index, "labels", name), false);
    bool are_whole = labels && !dtype_is_float(batch_array(w->batch, (size_t)index)->dtype);
    return are_whole ? wiring_adapt_classes(w->model, output, labels, prediction) : labels;
}

static mr_tensor *feed_if_present(wiring *w, int index)
{
    return index < 0 ? NULL : variable_of(feed_array(w, index, false), false);
}

mr_tensor *wiring_weights(wiring *w, size_t output)
{
    return feed_if_present(w, find(w, "weights", w->model->output_names.items[output], "weight"));
}

mr_tensor *wiring_counted_pixels(wiring *w)
{
    return feed_if_present(w, batch_find(w->batch, NULL, COUNTED_PIXELS_NAME));
}

bool wiring_check_weights(const wiring *w)
{
    for (size_t i = 0; i < w->batch->count; i++) {
        const char *name = batch_array(w->batch, i)->name;
        bool is_stray =
            strncmp(name, "weights/", strlen("weights/")) == 0 && strcmp(name, COUNTED_PIXELS_NAME) != 0;
        for (size_t output = 0; is_stray && output < w->model->outputs.count; output++)
            is_stray = batch_find(w->batch, "weights", w->model->output_names.items[output]) != (int)i;
        if (is_stray)
            return FAIL(error_of(w), MR_BAD_DATA,
                        "the array %s is named after no output of the model; rename or remove it", name);
    }
    return true;
}

static bool add_field(feed_layout *feed, arena *memory, size_t array, mr_tensor *variable, space first_space)
{
    bool has_own_space = first_space != SPACE_FEED;
    feed_field field = {array, variable->dtype, feed->size,
                        has_own_space ? first_space + (space)feed->fields.count : SPACE_FEED};
    variable->variable.space = field.space;
    variable->variable.offset = has_own_space ? 0 : (int64_t)(field.offset / dtype_size(field.dtype));
    feed->size += aligned_size(variable->shape) * dtype_size(field.dtype);
    return LIST_PUSH(memory, &feed->fields, field);
}

static bool have_same_values(const index_view *a, const index_view *b)
{
    return a->array == b->array && a->offset == b->offset && shape_equal(a->shape, b->shape) &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

static bool add_index_view(step_program *step, const fed_array *fed, const index_check *check)
{
    const mr_tensor *x = check->values;
    index_view view = {
        fed->index, x->shape, x->offset, .limit = check->limit, fed->is_label, check->drops_fractions};
    memcpy(view.strides, x->strides, sizeof view.strides);
    for (size_t i = 0; i < step->feed.indices.count; i++) {
        index_view *known = &step->feed.indices.items[i];
        if (have_same_values(known, &view) && known->limit && view.limit) {
            known->limit = smaller(known->limit, view.limit);
            known->drops_fractions &= view.drops_fractions;
            return true;
        }
    }
    return LIST_PUSH(&step->memory, &step->feed.indices, view);
}

static bool add_index_views(step_program *step, const graph *g, const fed_array *fed)
{
    for (size_t i = 0; i < g->index_checks.count; i++) {
        const index_check *check = &g->index_checks.items[i];
        const mr_tensor *variable = check->values->base;
        if ((variable == fed->floats || variable == fed->integers) && !add_index_view(step, fed, check))
            return false;
    }
    return true;
}

bool wiring_finish(const wiring *w, space first_space)
{
    graph *g = w->pass.graph;
    step_program *step = w->step;
    step->feed.size = (FEED_SHARES + aligned_size(MR_SHAPE((int64_t)step->feed.share_count))) * sizeof(float);
    const bool *needed = graph_expand(g, 0) ? graph_find_needed(g, &g->memory) : NULL;
    bool going = needed;
    for (size_t i = 0; going && i < w->arrays.count; i++) {
        const fed_array *fed = &w->arrays.items[i];
        mr_tensor *variables[] = {fed->floats, fed->integers};
        for (size_t j = 0; going && j < COUNT_OF(variables); j++)
            if (variables[j] && needed[variables[j]->id])
                going = add_field(&step->feed, &step->memory, fed->index, variables[j], first_space);
        going = going && add_index_views(step, g, fed);
    }
    return going;
}
