/* Gives a source's labels the numbers that its reader's classes call for. */
#include "data/engine/classes.h"

#include "data/engine/reader.h"

bool classes_renumber(const reader *source, mr_element *element)
{
    if (!source->numbering)
        return true;
    const traits *is = &source->dataset->is;
    const mr_array *y = mr_element_find(element, "y");
    int64_t label = -1;
    if (y && !dtype_is_float(y->dtype) && mr_shape_size(y->shape) == 1)
        dtype_convert(&label, MR_INT64, y->data, y->dtype, 1);
    if (label < 0 || label >= is->class_count)
        return FAIL(element->error, MR_BAD_DATA,
                    "its label is not the number of one of its classes, so it cannot be matched by name");
    if (source->numbering[label] < 0)
        return FAIL(element->error, MR_BAD_DATA,
                    "its class \"%s\" is not among the known classes; rename that class or leave it out",
                    is->class_names[label]);
    return element_add_label(element, source->numbering[label]);
}
