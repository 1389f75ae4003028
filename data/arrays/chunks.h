/* The chunks of a large HDF5 dataset that were unpacked last, so that rows are not unpacked one by one. */
#ifndef DATA_ARRAYS_CHUNKS_H
#define DATA_ARRAYS_CHUNKS_H

#include "core/storage/hdf5/hdf5.h"

typedef struct chunk_cache chunk_cache;

chunk_cache *chunk_cache_new(error_state *error, const hdf5_dataset *dataset, int64_t chunk_rows,
                             size_t row_bytes);
void chunk_cache_free(chunk_cache *self); /* NULL is ignored */

/* Threads may share a cache. */
bool chunk_cache_read_row(error_state *error, chunk_cache *self, int64_t row, void *values);

#endif
