/* Finding what a dataset's labels are. */
#include "estimator/model_files/label_survey.h"

#include "data/augmentation/mixed_labels.h"
#include "data/engine/dataset.h"
#include "data/engine/names.h"

#include <millrace/compile.h>
#include <millrace/iterator.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_WHOLE 1e15 /* that can name a class */

enum {
    MOST_CLASSES = 1 << 20,
    ENDLESS_SAMPLE = 10000, /* elements that stand for an epoch without end */
};

typedef struct census {
    arena *memory;
    label_survey *found;
    const char *name;   /* of the labels' array */
    name_index spelled; /* each different label, while they may be classes */
    bool sum_to_one;
} census;

mr_shape example_shape(const mr_dataset *dataset, const mr_array *array)
{
    return dataset->is.is_batched ? shape_without_first(array->shape) : array->shape;
}

/* Mixing keeps each example's own class beside the shares. */
static const char *labels_name(mr_dataset *dataset)
{
    return mr_element_find(mr_dataset_peek(dataset), MIX_CLASS_NAME) ? MIX_CLASS_NAME : "y";
}

mr_shape labels_shape(mr_dataset *dataset)
{
    const mr_array *labels = mr_element_find(mr_dataset_peek(dataset), labels_name(dataset));
    return labels ? example_shape(dataset, labels) : (mr_shape){0};
}

static void note_value(census *self, double value, const mr_element *element, int64_t row)
{
    label_survey *found = self->found;
    bool is_rounded = mr_element_find(element, self->name)->dtype == MR_FLOAT32 && fabs(value) >= 0x1p23;
    bool is_whole = value == floor(value) && fabs(value) < LARGEST_WHOLE && !is_rounded;
    found->are_whole &= is_whole;
    found->lowest = fmin(found->lowest, value);
    found->highest = fmax(found->highest, value);
    if (isinf(value))
        error_set(self->memory->error, MR_BAD_DATA,
                  "%s: its label is %g; correct it, or leave the example out",
                  mr_element_origin(element, row), value);
    if (!found->misfit && !(is_whole && value >= 0 && value < MOST_CLASSES))
        found->misfit =
            arena_format(self->memory, "%s: the label %g", mr_element_origin(element, row), value);
}

static void note_class(census *self, double label)
{
    label_survey *found = self->found;
    found->is_quantity |= !found->are_whole || self->spelled.names.count > MOST_CLASSES;
    if (found->is_quantity)
        return;
    char name[24];
    int length = snprintf(name, sizeof name, "%" PRId64, (int64_t)label);
    name_index_add(&self->spelled, name, (size_t)length);
}

/* Welford's update, which loses no digits to a large mean. */
static void moments_add(moments *self, double value, int64_t count)
{
    double step = value - self->mean;
    self->mean += step / (double)count;
    self->variance += (step * (value - self->mean) - self->variance) / (double)count;
}

static void note_example(census *self, const mr_element *element, int64_t row, int64_t size)
{
    label_survey *found = self->found;
    const mr_array *labels = mr_element_find(element, self->name);
    double sum = 0;
    for (int64_t i = 0; i < size; i++)
        sum += array_value(labels, row * size + i);
    if (isnan(sum))
        return;
    found->examples++;
    for (int64_t i = 0; i < size; i++) {
        double value = array_value(labels, row * size + i);
        note_value(self, value, element, row);
        if (found->targets)
            moments_add(&found->targets[i], value, found->examples);
    }
    self->sum_to_one &= fabs(sum - 1) < 1e-3;
    if (!found->row_size)
        note_class(self, sum);
}

/* A label that is missing is a gap in a series, or else for training to report. */
static bool note_element(census *self, const mr_dataset *dataset, const mr_element *element)
{
    const mr_array *y = mr_element_find(element, self->name);
    if (!y || y->dtype == MR_BYTES)
        return true;
    mr_shape shape = example_shape(dataset, y), first = self->found->shape;
    if (self->found->targets && mr_shape_size(shape) != mr_shape_size(first))
        return FAIL(self->memory->error, MR_BAD_DATA,
                    "%s: its labels are %s, but the first example's are %s; give each as many",
                    mr_element_origin(element, 0), shape_text(shape).text, shape_text(first).text);
    for (int64_t row = 0; row < (dataset->is.is_batched ? y->shape.dims[0] : 1); row++)
        note_example(self, element, row, mr_shape_size(shape));
    return !self->memory->error->code;
}

static void read_labels(census *self, mr_dataset *dataset)
{
    int64_t left = mr_dataset_epoch_size(dataset) == MR_FOREVER ? ENDLESS_SAMPLE : INT64_MAX;
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = mr_iterator_new(dataset, .epochs = 1);
    const mr_element *element = mr_iterator_next(iterator);
    while (element && note_element(self, dataset, element) && --left)
        element = mr_iterator_next(iterator);
    mr_scope_end(scope);
}

static int compare_as_numbers(const void *a, const void *b)
{
    long long left = strtoll(*(const char *const *)a, NULL, 10);
    long long right = strtoll(*(const char *const *)b, NULL, 10);
    return (left > right) - (left < right);
}

static bool survey_numbers(arena *memory, mr_dataset *dataset, bool is_quantity, label_survey *found)
{
    int64_t size = mr_shape_size(found->shape);
    found->row_size = size == 1 ? 0 : size;
    found->is_quantity = is_quantity && size == 1;
    found->are_whole = true;
    found->lowest = INFINITY;
    found->highest = -INFINITY;
    if (size == 1 || found->shape.rank == 1)
        found->targets = arena_allocate(memory, (size_t)size, sizeof *found->targets);
    census self = {memory, found, labels_name(dataset), {.memory = memory}, .sum_to_one = true};
    read_labels(&self, dataset);
    if (!found->examples)
        return FAIL(memory->error, MR_BAD_DATA,
                    "%s: no label is a number; fill them in, or choose another column",
                    dataset_first_source(dataset)->name);
    if (found->row_size)
        found->row_loss = is_quantity || found->lowest < 0 || found->highest > 1 ? MR_MEAN_SQUARED_ERROR
                          : self.sum_to_one                                      ? MR_CATEGORICAL_CROSSENTROPY
                                                                                 : MR_BINARY_CROSSENTROPY;
    else if (!found->is_quantity)
        found->classes = self.spelled.names;
    if (found->classes.count)
        qsort(found->classes.items, found->classes.count, sizeof *found->classes.items, compare_as_numbers);
    return !memory->error->code;
}

bool label_survey_take(arena *memory, mr_dataset *dataset, bool is_quantity, label_survey *found)
{
    const char *const *names = mr_dataset_class_names(dataset);
    *found = (label_survey){.are_named = names};
    if (names && is_quantity)
        return FAIL(memory->error, MR_BAD_DATA,
                    "the labels are names, such as \"%s\", and no quantity; choose a loss for classes",
                    *names);
    for (; names && *names; names++)
        (void)LIST_PUSH(memory, &found->classes, *names);
    if (found->are_named)
        return !memory->error->code;

    const mr_element *first = mr_dataset_peek(dataset);
    const mr_array *y = first ? mr_element_find(first, "y") : NULL;
    if (!y || !mr_shape_size(y->shape))
        return FAIL(memory->error, MR_BAD_DATA,
                    "%s: there are no labels to size the model by; put each class's files in a folder of its "
                    "own, name the column of labels with --label or .label, or add an array y",
                    dataset_first_source(dataset)->name);
    found->shape = labels_shape(dataset);
    return survey_numbers(memory, dataset, is_quantity, found);
}

bool labels_hardly_repeat(const label_survey *found, size_t many)
{
    return !found->are_named && found->classes.count > many &&
           3 * found->classes.count > 2 * (size_t)found->examples;
}

int labels_count_places(error_state *error, const label_survey *found)
{
    if (found->row_size > MOST_CLASSES)
        error_set(error, MR_BAD_DATA, "a label has %" PRId64 " values, but there can be only %d classes",
                  found->row_size, MOST_CLASSES);
    if (found->misfit && !found->row_size)
        error_set(error, MR_BAD_DATA, "%s is not a class; classes are whole numbers from 0 to %d",
                  found->misfit, MOST_CLASSES - 1);
    return error->code        ? 0
           : found->are_named ? (int)found->classes.count
           : found->row_size  ? (int)found->row_size
                              : (int)found->highest + 1;
}

mr_model *labels_compile_places(mr_model *model, const label_survey *found)
{
    if (!object_ready(model))
        return NULL;
    const char *loss = found->row_size ? MR_CATEGORICAL_CROSSENTROPY : MR_SPARSE_CATEGORICAL_CROSSENTROPY;
    mr_model_compile(model, mr_adam(((const object *)model)->context), loss, MR_NAMES("accuracy"));
    return object_ready(model) ? model : NULL;
}
