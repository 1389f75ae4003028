/* Where the arrays of like elements lie in a block's memory: a column for each array, row after row. */
#ifndef DATA_ITERATOR_LAYOUT_H
#define DATA_ITERATOR_LAYOUT_H

#include "data/engine/reader.h"

/* Start one as zero. Free its example's memory. */
typedef struct layout {
    mr_element example;
    struct layout_column *columns; /* NULL until it is set */
    size_t bytes;                  /* of a block */
} layout;

bool layout_set(error_state *error, layout *self, const mr_element *example, int64_t rows);

/* Whether an element has the example's names, types and shapes. */
bool layout_fits(const layout *self, const mr_element *element);

/* Copies an element that fits to its row, and computes its lazy array there. Copying is timed by `watch`. */
bool layout_store(const layout *self, char *values, int64_t row, mr_element *element, stopwatch *watch);

/* Fills some rows from a source that can `gather`, and whose examples fit. `origins` starts with row 0's. */
void layout_gather(const layout *self, char *values, const origin *origins, int64_t first, int64_t count,
                   stopwatch *watch);

/* The example's array at `index`, with the data of a row. */
mr_array layout_view(const layout *self, const char *values, int64_t row, int index);

#endif
