/* The chunks of a large HDF5 dataset that were unpacked last. */
#include "data/arrays/chunks.h"

#include "core/base/integers.h"
#include "data/engine/dataset.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef struct chunk {
    pthread_rwlock_t lock;     /* held for writing while it is filled */
    _Atomic int64_t first_row; /* -1 if it holds nothing */
    _Atomic uint64_t last_use; /* counted in misses, so that a hit seldom writes it */
    char *values;
} chunk;

struct chunk_cache {
    const hdf5_dataset *dataset;
    int64_t chunk_rows;
    size_t row_bytes;
    pthread_mutex_t choosing; /* which chunk to replace */
    _Atomic uint64_t misses;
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
    pthread_mutex_init(&self->choosing, NULL);
    for (size_t i = 0; i < COUNT_OF(self->held); i++) {
        pthread_rwlock_init(&self->held[i].lock, NULL);
        self->held[i].first_row = -1;
    }
    return self;
}

void chunk_cache_free(chunk_cache *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < COUNT_OF(self->held); i++) {
        pthread_rwlock_destroy(&self->held[i].lock);
        memory_free(self->held[i].values);
    }
    pthread_mutex_destroy(&self->choosing);
    memory_free(self);
}

static chunk *find(chunk_cache *self, int64_t first_row)
{
    for (chunk *each = self->held; each < self->held + COUNT_OF(self->held); each++)
        if (each->first_row == first_row)
            return each;
    return NULL;
}

/* Returns the oldest chunk, renamed and locked for writing; or NULL if another thread has just done that. */
static chunk *replace_oldest(chunk_cache *self, int64_t first_row)
{
    pthread_mutex_lock(&self->choosing);
    chunk *oldest = find(self, first_row) ? NULL : self->held;
    for (chunk *each = self->held; oldest && each < self->held + COUNT_OF(self->held); each++)
        oldest = each->last_use < oldest->last_use ? each : oldest;
    if (oldest) {
        pthread_rwlock_wrlock(&oldest->lock);
        oldest->last_use = ++self->misses;
        oldest->first_row = first_row;
    }
    pthread_mutex_unlock(&self->choosing);
    return oldest;
}

static bool fill(error_state *error, const chunk_cache *self, chunk *empty)
{
    if (!empty->values)
        empty->values = memory_resize(error, NULL, (size_t)self->chunk_rows, self->row_bytes);
    int64_t rows = smaller(self->dataset->shape.dims[0] - empty->first_row, self->chunk_rows);
    if (empty->values && hdf5_dataset_read_rows(error, self->dataset, empty->first_row, rows, empty->values))
        return true;
    empty->first_row = -1;
    return false;
}

/* Returns the chunk, locked; or NULL on failure. Threads fill different chunks at the same time. */
static chunk *lock_chunk(error_state *error, chunk_cache *self, int64_t first_row)
{
    for (;;) {
        chunk *found = find(self, first_row);
        if (found) {
            pthread_rwlock_rdlock(&found->lock);
            if (found->first_row == first_row)
                return found;
            pthread_rwlock_unlock(&found->lock);
        } else if ((found = replace_oldest(self, first_row))) {
            if (fill(error, self, found))
                return found;
            pthread_rwlock_unlock(&found->lock);
            return NULL;
        }
    }
}

bool chunk_cache_read_row(error_state *error, chunk_cache *self, int64_t row, void *values)
{
    int64_t place = row % self->chunk_rows;
    chunk *found = lock_chunk(error, self, row - place);
    if (!found)
        return false;
    if (found->last_use != self->misses)
        found->last_use = self->misses;
    memcpy(values, found->values + (size_t)place * self->row_bytes, self->row_bytes);
    pthread_rwlock_unlock(&found->lock);
    return true;
}
