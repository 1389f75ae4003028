/* Reading an epoch's labels without making its inputs. */
#ifndef DATA_TRANSFORMS_LABEL_SCAN_H
#define DATA_TRANSFORMS_LABEL_SCAN_H

#include "data/engine/dataset.h"

/* Gets an example's "y", or NULL. False ends the scan. */
typedef bool label_visitor(void *state, const mr_array *labels, origin from);

/* Leaves out the transforms that only change an input, so no image is decoded unless a callback follows that
 * may look at it. A bad example is passed over, to be reported when it is read in earnest. `class_names` is
 * as for an iterator. Returns whether the epoch's end was reached. */
bool labels_scan(const mr_dataset *examples, const char *const *class_names, label_visitor *visit,
                 void *state);

/* Whether labels are one whole number, or a one-hot row, whose place is then the number. */
bool label_is_class(const mr_array *labels, int64_t *number);

#endif
