/* Dividing an iterator's batches among ranks. */
#ifndef DATA_ITERATOR_SHARE_H
#define DATA_ITERATOR_SHARE_H

#include <millrace/iterator.h>

/* Of every `period` batches, `count` from `first` on. All zero is the whole. */
typedef struct batch_share {
    int64_t first, count, period;
} batch_share;

static inline bool share_has(batch_share own, int64_t position)
{
    return !own.period ||
           (position % own.period >= own.first && position % own.period < own.first + own.count);
}

/* Before reading: divides the examples before any is decoded or dropped. Another rank's batch, and one whose
 * examples were all dropped, comes as an element without arrays. A pipeline that does not end in a batch
 * transform still makes every element. */
void iterator_share(mr_iterator *self, batch_share own);

/* A hash that ranks have in common when they are at the same place in the same input. */
uint64_t iterator_place(const mr_iterator *self);

#endif
