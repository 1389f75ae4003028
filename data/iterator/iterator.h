/* The inside of an iterator. */
#ifndef DATA_ITERATOR_ITERATOR_H
#define DATA_ITERATOR_ITERATOR_H

#include "data/iterator/collector.h"

#include <millrace/iterator.h>

/* As it is saved, in little-endian order. */
typedef struct cursor {
    char magic[4];
    uint32_t version;
    uint64_t fingerprint;
    int64_t epoch, slot, skipped;
    uint64_t checksum; /* of the rest */
} cursor;

/* Where a pipeline ends in a batch transform and a tail that only changes batches, the iterator drives that
 * transform's collector itself. Its cursor then counts examples, and so holds for any batch size. */
struct mr_iterator {
    object base;
    const mr_dataset *dataset;
    const char *const *class_names;
    reader *tail; /* NULL without such a batch transform */
    collector *collector;
    collector single; /* the collector without one */
    int64_t end_epoch;
    int64_t pass_epochs; /* in one pass over the dataset, or MR_FOREVER */
    cursor now, saved;
    stopwatch_list profile;
};

/* As mr_iterator_new, where `how` may ask to skip bad examples, to be quiet or to read nothing ahead. */
mr_iterator *iterator_new(const mr_iterator_new_options *options, reading how);

/* Drops what was read ahead, to read from the cursor until `end_epoch`. */
void iterator_go_to_cursor(mr_iterator *self);

#endif
