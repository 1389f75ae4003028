/* A sparse table's gradient on the host, added up over the batches of an update. */
#include "estimator/sparse/row_sums.h"

#include "core/graph/operation.h"

#include <string.h>

enum {
    LEAST_CAPACITY = 64
};

/* The entry of the hash table that has this index, or the free one for it. */
static uint32_t *entry_of(const row_sums *sums, int32_t index)
{
    size_t mask = 2 * sums->capacity - 1;
    size_t at = random_scramble((uint32_t)index) & mask;
    while (sums->places[at] && sums->indices[sums->places[at] - 1] != index)
        at = (at + 1) & mask;
    return &sums->places[at];
}

static bool reserve(error_state *error, row_sums *sums, size_t count)
{
    if (count <= sums->capacity)
        return true;
    size_t capacity = LEAST_CAPACITY;
    while (capacity < count)
        capacity *= 2;
    int32_t *indices = memory_resize(error, sums->indices, capacity, sizeof *indices);
    sums->indices = indices ? indices : sums->indices;
    float *values = memory_resize(error, sums->values, capacity, sums->width * sizeof *values);
    sums->values = values ? values : sums->values;
    uint32_t *places = indices && values ? memory_allocate(error, 2 * capacity, sizeof *places) : NULL;
    if (!places)
        return false;
    memory_free(sums->places);
    sums->places = places;
    sums->capacity = capacity;
    for (uint32_t i = 0; i < sums->count; i++)
        *entry_of(sums, indices[i]) = i + 1;
    return true;
}

static void add_row(row_sums *sums, int32_t index, const float *restrict row, float factor)
{
    uint32_t *entry = entry_of(sums, index);
    if (!*entry) {
        memset(sums->values + sums->count * sums->width, 0, sums->width * sizeof *row);
        sums->indices[sums->count++] = index;
        *entry = (uint32_t)sums->count;
    }
    float *restrict sum = sums->values + (*entry - 1) * sums->width;
    for (size_t i = 0; i < sums->width; i++)
        sum[i] += row[i] * factor;
}

bool row_sums_add(error_state *error, row_sums *sums, const int32_t *indices, const float *values,
                  size_t count, float factor)
{
    for (size_t i = 0; i < count; i++) {
        if (indices[i] < 0 || indices[i] >= sums->table_rows)
            continue;
        if (!reserve(error, sums, sums->count + 1))
            return false;
        add_row(sums, indices[i], values + i * sums->width, factor);
    }
    return true;
}

bool row_sums_finish(error_state *error, row_sums *sums, size_t length)
{
    if (!reserve(error, sums, length))
        return false;
    for (size_t i = sums->count; i < length; i++)
        sums->indices[i] = NO_INTEGER;
    memset(sums->values + sums->count * sums->width, 0, (length - sums->count) * sums->width * sizeof(float));
    row_sums_clear(sums);
    return true;
}

void row_sums_clear(row_sums *sums)
{
    if (sums->count)
        memset(sums->places, 0, 2 * sums->capacity * sizeof *sums->places);
    sums->count = 0;
}

void row_sums_free(row_sums *sums)
{
    memory_free(sums->indices);
    memory_free(sums->values);
    memory_free(sums->places);
    *sums = (row_sums){sums->table_rows, .width = sums->width};
}
