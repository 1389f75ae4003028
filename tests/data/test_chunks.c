/* Threads share a cache of chunks that is too small for them. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/base/threads/pool.h"
#include "data/arrays/chunks.h"
#include "data/engine/dataset.h"

#include <pthread.h>

enum {
    THREADS = 8,
    READS = 3000, /* by each */
    CHUNK_ROWS = 4,
    ROWS = 4 * SHUFFLED_CHUNKS * CHUNK_ROWS,
    WIDTH = 32,
};

typedef struct visitor {
    pthread_t thread;
    chunk_cache *cache;
    random_stream draws;
    int refusals, mistakes;
} visitor;

/* Every fourth read is of the chunk after the last, so that threads wait for it while it fails. */
static void *read_rows(void *argument)
{
    visitor *self = argument;
    for (int i = 0; i < READS; i++) {
        int64_t row = i % 4 ? (int64_t)random_below(&self->draws, ROWS) : ROWS + i / 4 % CHUNK_ROWS;
        error_state error = {0};
        int32_t values[WIDTH];
        bool is_read = chunk_cache_read_row(&error, self->cache, row, values);
        self->refusals += !is_read && error.code != MR_OK;
        self->mistakes += is_read != (row < ROWS);
        for (int j = 0; is_read && j < WIDTH; j++)
            self->mistakes += values[j] != row * WIDTH + j;
    }
    return NULL;
}

static hdf5_file *counting_file(fixture *test)
{
    int32_t values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = i;
    const char *path = scratch_path(test, "rows.h5");
    hdf5_file *file = hdf5_create(&test->error, path, 0);
    assert_true(hdf5_write_array(&test->error, file, "x", MR_INT32, MR_SHAPE(ROWS, WIDTH), values));
    assert_true(hdf5_save(&test->error, file, path));
    return hdf5_open(&test->error, path);
}

static void threads_get_their_own_rows_while_chunks_are_replaced_and_one_fails(void **state)
{
    fixture *test = *state;
    hdf5_file *file = counting_file(test);
    hdf5_dataset *dataset = hdf5_dataset_open(&test->error, file, "x");
    assert_non_null(dataset);
    dataset->shape.dims[0] += CHUNK_ROWS; /* which the file lacks */
    chunk_cache *cache = chunk_cache_new(&test->error, dataset, CHUNK_ROWS, WIDTH * sizeof(int32_t));
    visitor all[THREADS];
    for (int i = 0; i < THREADS; i++) {
        all[i] = (visitor){.cache = cache, .draws = {.key = (uint64_t)i}};
        assert_true(thread_start(&test->error, &all[i].thread, read_rows, &all[i]));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(all[i].mistakes, 0);
        assert_int_equal(all[i].refusals, READS / 4);
    }
    chunk_cache_free(cache);
    hdf5_dataset_close(dataset);
    hdf5_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(threads_get_their_own_rows_while_chunks_are_replaced_and_one_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
