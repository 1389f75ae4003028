/* Reading arrays from an HDF5 file. HDF5 converts no number: it trusts a damaged type too far. */
#include "core/storage/hdf5/array.h"
#include "core/storage/hdf5/parser/parser.h"

#include <inttypes.h>
#include <string.h>

enum {
    LARGEST_ANSWER = 64 << 20 /* of rows from the parser, unless one row is larger */
};

static bool lies_in_file(const hdf5_array *array)
{
    const hdf5_layout *layout = array->layout;
    size_t size = (size_t)array->rows * array->row_size;
    if (layout->storage == HDF5_PLAIN)
        return layout->offset <= array->file->size && size <= array->file->size - layout->offset;
    if (layout->storage == HDF5_COMPACT)
        return array->contents.size == size;
    return !hdf5_layout_is_chunked(layout) || hdf5_chunks_are_sound(array);
}

static hdf5_array *array_new(error_state *error, hdf5_file *file, const char *path, const hdf5_layout *layout)
{
    size_t length = strlen(path) + 1;
    hdf5_array *array = memory_allocate(error, 1, sizeof *array + length);
    if (!array)
        return NULL;
    *array = (hdf5_array){
        .base = {layout->type, hdf5_layout_shape(layout),
                 hdf5_layout_is_chunked(layout) ? layout->chunk[0] : 0, layout->filter_count > 0},
        .file = file,
        .layout = layout,
        .rows = layout->rank ? layout->dims[0] : 1,
        .row_size = hdf5_layout_row_bytes(layout),
    };
    memcpy(array->path, path, length);
    return array;
}

hdf5_dataset *hdf5_dataset_open(error_state *error, hdf5_file *file, const char *path)
{
    const hdf5_entry *entry = hdf5_catalog_need(error, file, path, NULL, HDF5_VALUES);
    if (!entry || error->code)
        return NULL;
    if (!hdf5_layout_check_array(error, &entry->facts->layout)) {
        hdf5_prefix_error(error, file, path);
        return NULL;
    }
    hdf5_array *array = array_new(error, file, path, &entry->facts->layout);
    if (!array)
        return NULL;
    if (hdf5_read_contents(error, file, path, entry, &array->contents) &&
        (lies_in_file(array) || hdf5_damaged(error, file, "an array's values lie outside it")))
        return &array->base;
    hdf5_dataset_close(&array->base);
    return NULL;
}

void hdf5_dataset_close(hdf5_dataset *dataset)
{
    if (!dataset)
        return;
    hdf5_array *array = (hdf5_array *)dataset;
    hdf5_stop_parser(array->file);
    memory_free(array->contents.owned);
    memory_free(array);
}

static bool ask_for_rows(error_state *error, const hdf5_array *array, int64_t first, int64_t count,
                         char *values)
{
    int64_t most = LARGEST_ANSWER / (int64_t)array->row_size + 1;
    for (int64_t done = 0; done < count; done += most) {
        hdf5_question question = {HDF5_ROWS, first + done, count - done < most ? count - done : most};
        hdf5_answer rows;
        if (!hdf5_ask(error, array->file, question, array->path, &rows))
            return false;
        bool is_whole = rows.size == (size_t)question.count * array->row_size;
        if (is_whole)
            memcpy(values + (size_t)done * array->row_size, rows.bytes, rows.size);
        memory_free(rows.bytes);
        if (!is_whole)
            return hdf5_damaged(error, array->file, "an array's shape changed while it was read");
    }
    return true;
}

static bool read_stored(error_state *error, const hdf5_array *array, int64_t first, int64_t count,
                        void *values)
{
    const hdf5_layout *layout = array->layout;
    size_t start = (size_t)first * array->row_size;
    size_t size = (size_t)count * array->row_size;
    if (layout->storage == HDF5_PLAIN)
        return hdf5_read_bytes(error, array->file, layout->offset + start, values, size);
    if (hdf5_layout_needs_library(layout))
        return ask_for_rows(error, array, first, count, values);
    if (layout->storage == HDF5_CHUNKED)
        return hdf5_chunks_read(error, array, first, count, values);
    if (layout->storage == HDF5_COMPACT)
        memcpy(values, array->contents.bytes + start, size);
    else
        hdf5_fill(layout, values, size);
    return true;
}

bool hdf5_dataset_read_rows(error_state *error, const hdf5_dataset *dataset, int64_t first, int64_t count,
                            void *values)
{
    const hdf5_array *array = (const hdf5_array *)dataset;
    if (first < 0 || count < 0 || count > array->rows - first)
        return FAIL(error, MR_INVALID_ARGUMENT, "%s: \"%s\" has only %" PRId64 " rows", array->file->name,
                    array->path, array->rows);
    size_t size = (size_t)count * array->row_size;
    if (!size)
        return true;
    if (!read_stored(error, array, first, count, values))
        return false;
    if (array->layout->is_swapped)
        dtype_swap_bytes(values, dataset->dtype, size / dtype_size(dataset->dtype));
    for (size_t i = 0; dataset->dtype == MR_BOOL && i < size; i++)
        ((uint8_t *)values)[i] = ((uint8_t *)values)[i] != 0;
    return true;
}

bool hdf5_dataset_read(error_state *error, const hdf5_dataset *dataset, mr_dtype dtype, void *values)
{
    int64_t rows = ((const hdf5_array *)dataset)->rows;
    if (dtype == dataset->dtype)
        return hdf5_dataset_read_rows(error, dataset, 0, rows, values);
    size_t count = (size_t)mr_shape_size(dataset->shape);
    void *stored = memory_resize(error, NULL, count, dtype_size(dataset->dtype));
    bool read = stored && hdf5_dataset_read_rows(error, dataset, 0, rows, stored);
    if (read)
        dtype_convert(values, dtype, stored, dataset->dtype, count);
    memory_free(stored);
    return read;
}

bool hdf5_read_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype, mr_shape shape,
                     void *values)
{
    hdf5_dataset *dataset = hdf5_dataset_open(error, file, path);
    if (!dataset)
        return false;
    bool read = shape_equal(dataset->shape, shape)
                    ? hdf5_dataset_read(error, dataset, dtype, values)
                    : FAIL(error, MR_BAD_DATA, "%s: \"%s\" has the shape %s, and %s is needed", file->name,
                           path, shape_text(dataset->shape).text, shape_text(shape).text);
    hdf5_dataset_close(dataset);
    return read;
}
