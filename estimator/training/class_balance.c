/* Class weights that make up for how often each class occurs in the training input. */
#include "estimator/training/run.h"

#include "core/base/text/text.h"
#include "core/training/training.h"
#include "data/iterator/iterator.h"
#include "data/transforms/label_scan.h"

#include <string.h>

#define GIVE_NUMBERS "give the weights as numbers"

enum {
    MOST_LOGGED_CLASSES = 20
};

typedef struct census {
    error_state *error;
    mr_shape output; /* of one example */
    int64_t classes;
    mr_optional ignored;
    int64_t *counts;
} census;

/* A label that is no class of the model's is left for training to report. */
static void count_class(census *self, int64_t label)
{
    if (label >= 0 && label < self->classes && !(self->ignored.set && (double)label == self->ignored.value))
        self->counts[label]++;
}

static bool count_example(void *state, const mr_array *labels, origin from)
{
    (void)from;
    int64_t label;
    if (!labels || !label_is_class(labels, &label))
        return false;
    count_class(state, label);
    return true;
}

/* The values that make up the label of one position: a one-hot row's, or a single one. */
static int64_t label_width(const census *self, const mr_array *labels, bool is_batched)
{
    bool has_rows = self->output.rank && labels->shape.rank - is_batched == self->output.rank &&
                    labels->shape.dims[labels->shape.rank - 1] == self->classes;
    return has_rows ? self->classes : 1;
}

static const void *value_at(const mr_array *array, int64_t index)
{
    return (const char *)array->data + (size_t)index * dtype_size(array->dtype);
}

/* Where positions have weights of their own, 0 marks padding or a pixel that is ignored. */
static bool is_left_out(const mr_array *weights, int64_t position)
{
    return weights && array_value(weights, position) == 0;
}

static bool count_positions(census *self, const mr_element *element, bool is_batched)
{
    const mr_array *labels = mr_element_find(element, "y");
    const mr_array *counted = mr_element_find(element, COUNTED_PIXELS_NAME);
    const mr_array *weights = counted ? counted : mr_element_find(element, "weight");
    if (!labels)
        return FAIL(self->error, MR_BAD_DATA, "%s: it has no label \"y\" to count; " GIVE_NUMBERS,
                    mr_element_origin(element, 0));
    int64_t width = label_width(self, labels, is_batched);
    int64_t positions = mr_shape_size(labels->shape) / width;
    if (weights &&
        (self->output.rank < 2 || weights->dtype == MR_BYTES || mr_shape_size(weights->shape) != positions))
        weights = NULL;
    for (int64_t i = 0, label; i < positions; i++) {
        if (!label_is_class(&(mr_array){"y", labels->dtype, MR_SHAPE(width), value_at(labels, i * width)},
                            &label))
            return FAIL(
                self->error, MR_BAD_DATA,
                "%s: a label is neither a whole number nor one-hot, so it is not of one class; " GIVE_NUMBERS,
                mr_element_origin(element, 0));
        if (!is_left_out(weights, i))
            count_class(self, label);
    }
    return true;
}

/* Makes each element in full, as masks need. */
static void count_elements(census *self, mr_dataset *dataset, const char *const *names)
{
    memset(self->counts, 0, (size_t)self->classes * sizeof *self->counts);
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator =
        iterator_new(&(mr_iterator_new_options){.dataset = dataset, .epochs = 1, .class_names = names},
                     (reading){.skips_bad = true, .is_quiet = true});
    const mr_element *element = mr_iterator_next(iterator);
    while (element && count_positions(self, element, dataset->is.is_batched))
        element = mr_iterator_next(iterator);
    mr_scope_end(scope);
}

static bool keeps_labels(const mr_dataset *stage)
{
    return stage->inputs.count == 1 && !stage->calls_program && !text_equal(stage->kind->name, "rename") &&
           !text_equal(stage->kind->name, "slice");
}

/* Goes back past batching and repeating, so that the counts do not depend on a remainder that is dropped. */
static mr_dataset *examples_of(mr_dataset *batches)
{
    mr_dataset *stage = batches;
    while ((stage->is.is_batched || stage->is.size == MR_FOREVER) && keeps_labels(stage))
        stage = stage->inputs.items[0];
    return stage;
}

static bool open_census(census *self, arena *memory, const mr_model *model)
{
    *self = (census){.error = memory->error};
    if (model->outputs.count != 1)
        return FAIL(self->error, MR_INVALID_ARGUMENT,
                    "it needs a compiled model with one output; give example weights instead");
    self->output = shape_without_first(mr_symbol_describe(model->outputs.items[0]).shape);
    int64_t width = self->output.rank ? self->output.dims[self->output.rank - 1] : 1;
    if (width < 1 || training_output_kind(model, 0) == OUTPUT_QUANTITY)
        return FAIL(self->error, MR_INVALID_ARGUMENT,
                    "the model predicts a quantity, which has no classes; leave the class weights out");
    self->classes = width > 1 ? width : 2;
    self->ignored = training_ignored_class(model, 0);
    self->counts = arena_allocate(memory, (size_t)self->classes, sizeof *self->counts);
    return self->counts;
}

static bool take_census(census *self, const training_run *run)
{
    mr_dataset *examples = examples_of(run->dataset);
    if (dataset_live_source(examples))
        return FAIL(self->error, MR_INVALID_ARGUMENT,
                    "a stream's callback may never end, so its classes cannot be counted; " GIVE_NUMBERS);
    bool has_plain_labels =
        self->output.rank < 2 && !examples->is.is_batched && examples->is.size != MR_FOREVER;
    if (!has_plain_labels || !labels_scan(examples, run->classes, count_example, self))
        count_elements(self, examples, run->classes);
    return !self->error->code;
}

/* A class without examples takes no part, and gets 1. */
static mr_numbers weights_of(const census *self, arena *memory)
{
    double total = 0, present = 0;
    for (int64_t i = 0; i < self->classes; i++) {
        total += (double)self->counts[i];
        present += self->counts[i] > 0;
    }
    double *weights = arena_allocate(memory, (size_t)self->classes, sizeof *weights);
    for (int64_t i = 0; weights && i < self->classes; i++)
        weights[i] = self->counts[i] ? total / (present * (double)self->counts[i]) : 1;
    return (mr_numbers){weights ? (size_t)self->classes : 0, weights};
}

static void log_weights(training_run *run, const census *found)
{
    const char *const *names = run->estimator->model->signature.class_names;
    mr_numbers weights = run->options.class_weights;
    text list = {.memory = &run->memory};
    for (size_t i = 0; i < weights.count && i < MOST_LOGGED_CLASSES; i++) {
        text_append(&list, "%s%.4g for ", i ? ", " : "", weights.values[i]);
        if (i < text_count(names))
            text_append(&list, "\"%s\"", names[i]);
        else
            text_append(&list, "class %zu", i);
        text_append(&list, " (%" PRId64 ")", found->counts[i]);
    }
    mr_log(run->view.context, MR_LOG_INFO, "the balanced class weights, by the count of %s, are %s%s",
           found->output.rank < 2 ? "examples" : "positions", text_string(&list),
           weights.count > MOST_LOGGED_CLASSES ? ", ..." : "");
}

bool run_balance_classes(training_run *run)
{
    const mr_model *model = run->estimator->model;
    census found;
    if (!training_check(model, MR_TRAIN))
        return false;
    if (!open_census(&found, &run->memory, model) || !take_census(&found, run)) {
        error_prefix(run->memory.error, "balancing the classes");
        return false;
    }
    run->options.class_weights = weights_of(&found, &run->memory);
    log_weights(run, &found);
    return !run->memory.error->code;
}
