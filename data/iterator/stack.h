/* Stacking the elements of a batch that were not made in place. */
#ifndef DATA_ITERATOR_STACK_H
#define DATA_ITERATOR_STACK_H

#include "data/engine/dataset.h"

/* Fails if an array has too many axes to gain another. */
bool stack_has_room(error_state *error, const mr_element *row);

/* Appends copies of a row's arrays to `parts`, which holds those of the `row` rows before it. Fails if their
 * names differ. `origins` tells where each row came from, this one included. */
bool stack_add_row(mr_element *parts, const origin *origins, int64_t row, const mr_element *added);

/* Adds each stacked array to `batch`. Shapes must agree, unless `padding` gives a value to fill up with. */
bool stack_rows(const mr_element *parts, const origin *origins, int64_t rows, mr_optional padding,
                mr_element *batch);

#endif
