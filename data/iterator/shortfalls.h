/* Counting the texts that were truncated, are mostly unknown or have nothing to learn, as they are handed on.
 */
#ifndef DATA_ITERATOR_SHORTFALLS_H
#define DATA_ITERATOR_SHORTFALLS_H

#include "data/engine/dataset.h"

/* Start one with its dataset. Rows are counted in order, so threads and prefetching change nothing. */
typedef struct shortfall_counts {
    const mr_dataset *dataset;
    mr_context *log; /* NULL to be quiet */
    int64_t epoch, examples, truncated, without_target, mostly_unknown;
} shortfall_counts;

/* Reports an epoch once the next has begun. */
void shortfalls_count(shortfall_counts *self, int64_t epoch, unsigned shortfalls);

/* Tells the counts so far, if there is anything to tell and nothing was told of this dataset before. */
void shortfalls_report(shortfall_counts *self);

#endif
