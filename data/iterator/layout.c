/* Where the arrays of like elements lie in a block's memory. */
#include "data/iterator/layout.h"

#include <string.h>

enum {
    COLUMN_ALIGNMENT = 64,
    CACHED_BYTES = 8 << 20, /* the largest block that may stay in a cache until it is used */
};

typedef struct layout_column {
    size_t row_bytes, offset;
} layout_column;

bool layout_set(error_state *error, layout *self, const mr_element *example, int64_t rows)
{
    element_reset(&self->example);
    self->example.error = error;
    layout_column *columns = element_take(&self->example, (size_t)example->count, sizeof *columns);
    if (!columns || !element_append_copies(&self->example, example))
        return false;
    for (int i = 0; i < example->count; i++) {
        columns[i] = (layout_column){array_bytes(&example->arrays[i]), self->bytes};
        self->bytes += (columns[i].row_bytes * (size_t)rows / COLUMN_ALIGNMENT + 1) * COLUMN_ALIGNMENT;
    }
    self->columns = columns;
    return true;
}

bool layout_fits(const layout *self, const mr_element *element)
{
    if (!self->columns || element->count != self->example.count)
        return false;
    for (int i = 0; i < element->count; i++)
        if (!arrays_alike(&element->arrays[i], &self->example.arrays[i]))
            return false;
    return true;
}

static size_t offset_of(const layout *self, int64_t row, int index)
{
    return self->columns[index].offset + (size_t)row * self->columns[index].row_bytes;
}

bool layout_store(const layout *self, char *values, int64_t row, mr_element *element, stopwatch *watch)
{
    int rendered = element->lazy ? element->lazy->index : -1;
    double start = stopwatch_start(watch);
    for (int i = 0; i < element->count; i++)
        if (i != rendered && self->columns[i].row_bytes)
            memcpy(values + offset_of(self, row, i), element->arrays[i].data, self->columns[i].row_bytes);
    stopwatch_stop(watch, start);
    if (rendered < 0)
        return true;
    element->lazy->is_read_late = self->bytes > CACHED_BYTES;
    return element_materialize_into(element, values + offset_of(self, row, rendered));
}

void layout_gather(const layout *self, char *values, const origin *origins, int64_t first, int64_t count,
                   stopwatch *watch)
{
    double start = stopwatch_start(watch);
    const origin *rows = origins + first;
    for (int i = 0; count && i < self->example.count; i++)
        rows->source->kind->gather(rows->source, i, rows, count, values + offset_of(self, first, i));
    stopwatch_stop(watch, start);
}

mr_array layout_view(const layout *self, const char *values, int64_t row, int index)
{
    mr_array view = self->example.arrays[index];
    view.data = values + offset_of(self, row, index);
    return view;
}
