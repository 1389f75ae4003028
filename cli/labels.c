/* Finding how many classes a source's labels have, to size a classifier for it. */
#include "labels.h"

#include <math.h>

enum {
    MOST_CLASSES = 1 << 20
};

labels survey_labels(mr_context *mr, const flags *given, mr_dataset *source)
{
    labels found = {.classes = mr_dataset_class_count(source)};
    if (found.classes)
        return found;
    mr_scope *scope = mr_scope_begin(mr);
    mr_dataset *readable = given->skip_bad ? mr_dataset_skip_bad(source) : source;
    const mr_element *first = mr_dataset_peek(readable);
    if (!first || !mr_element_find(first, "y"))
        mr_error_raise(
            mr,
            "%s: there are no labels to take the classes from; put each class's files in a folder of "
            "its own, or add an array y",
            given->data);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_cast(readable, MR_FLOAT32, "y"), .epochs = 1);
    for (const mr_element *example; !found.are_one_hot && (example = mr_iterator_next(iterator));) {
        const mr_array *y = mr_element_find(example, "y");
        found.are_one_hot = mr_shape_size(y->shape) > 1;
        float highest = found.are_one_hot ? (float)mr_shape_size(y->shape) - 1 : *(const float *)y->data;
        if (!(highest >= 0 && highest < MOST_CLASSES) || highest != floorf(highest))
            mr_error_raise(mr, "%s: the label %g is not a class; classes are whole numbers from 0 to %d",
                           mr_element_origin(example, 0), highest, MOST_CLASSES - 1);
        else if (highest >= (float)found.classes)
            found.classes = (int)highest + 1;
    }
    mr_scope_end(scope);
    return found;
}
