/* Iterators: reading a dataset, and stopping and continuing at any element. */
#ifndef MILLRACE_ITERATOR_H
#define MILLRACE_ITERATOR_H

#include <millrace/dataset.h>

typedef struct mr_iterator mr_iterator;

/* The elements are the same with any number of threads. The iterator is freed with its scope. */
typedef struct mr_iterator_new_options {
    size_t struct_size;
    mr_dataset *dataset;
    int64_t epochs; /* end after this many in all, or MR_FOREVER. Default: as the dataset says */
    /* Numbers the labels by this list. A label without a name is named by its number, if any class here is. A
     * class that has examples and is not in the list is an error. */
    const char *const *class_names;
    bool profile; /* measure each stage's time */
} mr_iterator_new_options;
MR_API mr_iterator *mr_iterator_new_ex(const mr_iterator_new_options *options);
#define mr_iterator_new(...) MR_CALL(mr_iterator_new, .dataset = __VA_ARGS__)

/* The next element, which lasts until the next call of this or of mr_iterator_restore. NULL at the end and
 * on failure. A failure leaves the iterator just after the last element that it returned. */
MR_API const mr_element *mr_iterator_next(mr_iterator *iterator);

/* The cursor that follows the last element returned: a few dozen portable bytes, which last until the next
 * call of this. It works while an error is pending, so that the work before a bad example can be kept. */
MR_API const void *mr_iterator_save(mr_iterator *iterator, size_t *size);

/* Whether a cursor is sound and comes from the same sources, stages and seeds. Threads, prefetch, the number
 * of epochs, the last batch stage and the folder that the data lies in may differ. It raises no error. */
MR_API bool mr_iterator_accepts(const mr_iterator *iterator, const void *saved, size_t size);

/* Continues from a cursor, with no example lost or repeated. Fails for one that it does not accept. */
MR_API mr_status mr_iterator_restore(mr_iterator *iterator, const void *saved, size_t size);

/* The bad examples that mr_dataset_skip_bad has left out, in every epoch up to the cursor. */
MR_API int64_t mr_iterator_skipped(const mr_iterator *iterator);

/* With `profile`, the name of the stage at `index` and the seconds that all threads have spent in it.
 * NULL past the last stage. */
MR_API const char *mr_iterator_stage(const mr_iterator *iterator, size_t index, double *seconds);

/* Gathers the remaining elements in memory, as rows, and writes them as an HDF5 file that mr_dataset_open
 * reads. "x" becomes float32, whole labels "y" become int64, and class names are stored as "classes". The
 * file says how it was prepared. It replaces only a file of examples that the dataset does not read. */
MR_API mr_status mr_iterator_write(mr_iterator *iterator, const char *path);

#endif
