/* The source whose examples are the rows of some arrays, wherever those are stored. */
#ifndef DATA_ARRAYS_COLUMNS_H
#define DATA_ARRAYS_COLUMNS_H

#include "core/storage/hdf5/hdf5.h"
#include "data/engine/dataset.h"
#include "data/sources/byte_file.h"

/* An array whose values are in its `data`, in an HDF5 dataset, or in a file from `offset` on. */
typedef struct stored_array {
    mr_array array;
    hdf5_dataset *dataset;
    byte_file *file;
    size_t offset;
    bool is_big_endian, is_column_major;
} stored_array;

/* `name` is a path, or says what the arrays are. */
mr_dataset *columns_new(mr_context *mr, const char *name);

/* The source closes this file when it is freed. */
void columns_keep_open(mr_dataset *self, hdf5_file *file);

/* Takes over the dataset or the file, even on failure, and reads a small array at once. */
bool columns_add(mr_dataset *self, stored_array stored);

/* Whether an array in a file has a name that a model reads. */
bool columns_wants(const char *name);

/* Fails if no array was added, and then lists those that are `present`, which may be NULL. */
mr_dataset *columns_finish(mr_dataset *self, const name_list *present);

#endif
