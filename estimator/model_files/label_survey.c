/* Finding what a dataset's labels are. */
#include "estimator/model_files/label_survey.h"

#include "data/engine/dataset.h"

#include <millrace/compile.h>
#include <millrace/iterator.h>

#include <math.h>
#include <stdlib.h>

/* Past so many, whole numbers that hardly repeat are no classes. */
enum {
    MOST_LONE_CLASSES = 100
};

typedef LIST(double) number_list;

/* Stops at a fraction. */
static void read_labels(arena *memory, mr_dataset *dataset, number_list *labels, label_survey *found)
{
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(dataset, MR_FLOAT64, "y"), .epochs = 1);
    for (const mr_element *example; !found->is_quantity && (example = mr_iterator_next(iterator));) {
        double label = *(const double *)mr_element_find(example, "y")->data;
        found->is_quantity = label != floor(label);
        (void)LIST_PUSH(memory, labels, label + 0); /* without a sign on zero */
    }
    mr_scope_end(scope);
}

static const char *loss_of_rows(mr_dataset *dataset)
{
    bool are_chances = true, sum_to_one = true;
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(dataset, MR_FLOAT64, "y"), .epochs = 1);
    for (const mr_element *example; are_chances && (example = mr_iterator_next(iterator));) {
        const mr_array *y = mr_element_find(example, "y");
        double sum = 0;
        for (const double *value = y->data, *end = value + mr_shape_size(y->shape); value < end; value++) {
            are_chances &= *value >= 0 && *value <= 1;
            sum += *value;
        }
        sum_to_one &= fabs(sum - 1) < 1e-3;
    }
    mr_scope_end(scope);
    return !are_chances ? MR_MEAN_SQUARED_ERROR
           : sum_to_one ? MR_CATEGORICAL_CROSSENTROPY
                        : MR_BINARY_CROSSENTROPY;
}

static int compare_numbers(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static bool list_classes(arena *memory, number_list labels, name_list *classes)
{
    if (labels.count)
        qsort(labels.items, labels.count, sizeof *labels.items, compare_numbers);
    for (size_t i = 0; i < labels.count; i++)
        if ((i == 0 || labels.items[i] != labels.items[i - 1]) &&
            !LIST_PUSH(memory, classes, arena_format(memory, "%.0f", labels.items[i])))
            return false;
    return classes->count <= MOST_LONE_CLASSES || 3 * classes->count <= 2 * labels.count ||
           FAIL(memory->error, MR_BAD_DATA,
                "%zu examples have %zu different numbers for labels, which is too many for classes; for a "
                "quantity, "
                "give --loss mse or .is_quantity",
                labels.count, classes->count);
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
    if (!y)
        return FAIL(
            memory->error, MR_BAD_DATA,
            "the data has no labels to make a head for; put each class's files in a folder of its own, or "
            "name the column of labels with --label or .label");
    if (mr_shape_size(y->shape) != 1) {
        found->row_size = mr_shape_size(y->shape);
        found->row_loss = is_quantity ? MR_MEAN_SQUARED_ERROR : loss_of_rows(dataset);
        return !memory->error->code;
    }
    number_list labels = {0};
    found->is_quantity = is_quantity;
    read_labels(memory, dataset, &labels, found);
    return !memory->error->code && (found->is_quantity || list_classes(memory, labels, &found->classes));
}
