/* The chunks of a large HDF5 dataset that were unpacked last. */
#include "data/arrays/chunks.h"

#include "data/engine/dataset.h"

#include <pthread.h>
#include <string.h>

typedef struct chunk {
    int64_t first_row; /* -1 if it holds nothing */
    uint64_t last_use;
    char *values;
} chunk;

struct chunk_cache {
    const hdf5_dataset *dataset;
    int64_t chunk_rows;
    size_t row_bytes;
    pthread_mutex_t lock;
    uint64_t uses;
    /* After a skip or a split, each run of rows that a shuffle moves lies across two chunks. */
    chunk held[2 * SHUFFLED_CHUNKS + 2];
};

chunk_cache *chunk_cache_new(error_state *error, const hdf5_dataset *dataset, int64_t chunk_rows,
                             size_t row_bytes)
{
    chunk_cache *self = memory_allocate(error, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (chunk_cache){.dataset = dataset, .chunk_rows = chunk_rows, .row_bytes = row_bytes};
    pthread_mutex_init(&self->lock, NULL);
    for (size_t i = 0; i < COUNT_OF(self->held); i++)
        self->held[i].first_row = -1;
    return self;
}

void chunk_cache_free(chunk_cache *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < COUNT_OF(self->held); i++)
        memory_free(self->held[i].values);
    pthread_mutex_destroy(&self->lock);
    memory_free(self);
}

static chunk *find_or_read(error_state *error, chunk_cache *self, int64_t first_row)
{
    chunk *oldest = self->held;
    for (chunk *each = self->held; each < self->held + COUNT_OF(self->held); each++) {
        if (each->first_row == first_row)
            return each;
        oldest = each->last_use < oldest->last_use ? each : oldest;
    }
    if (!oldest->values)
        oldest->values = memory_resize(error, NULL, (size_t)self->chunk_rows, self->row_bytes);
    int64_t left = self->dataset->shape.dims[0] - first_row;
    bool done = oldest->values &&
                hdf5_dataset_read_rows(error, self->dataset, first_row,
                                       left < self->chunk_rows ? left : self->chunk_rows, oldest->values);
    oldest->first_row = done ? first_row : -1;
    return done ? oldest : NULL;
}

bool chunk_cache_read_row(error_state *error, chunk_cache *self, int64_t row, void *values)
{
    pthread_mutex_lock(&self->lock);
    chunk *found = find_or_read(error, self, row - row % self->chunk_rows);
    if (found) {
        found->last_use = ++self->uses;
        memcpy(values, found->values + (size_t)(row - found->first_row) * self->row_bytes, self->row_bytes);
    }
    pthread_mutex_unlock(&self->lock);
    return found != NULL;
}
