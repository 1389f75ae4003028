/* What an open hdf5_dataset is made of. */
#ifndef CORE_STORAGE_HDF5_ARRAY_H
#define CORE_STORAGE_HDF5_ARRAY_H

#include "core/storage/hdf5/contents.h"
#include "core/storage/hdf5/hdf5.h"

typedef struct hdf5_array {
    hdf5_dataset base;
    hdf5_file *file;
    const hdf5_layout *layout;
    hdf5_contents contents;
    int64_t rows;
    size_t row_size;
    char path[];
} hdf5_array;

/* Whether the contents are chunks in order that lie inside the file. */
bool hdf5_chunks_are_sound(const hdf5_array *array);

/* Reads one row or more, in the file's byte order and without the HDF5 library. */
bool hdf5_chunks_read(error_state *error, const hdf5_array *array, int64_t first, int64_t count,
                      void *values);

/* Sets `size` bytes to the value of what was never written. */
void hdf5_fill(const hdf5_layout *layout, char *values, size_t size);

#endif
