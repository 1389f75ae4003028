/* Writing an iterator's elements as an HDF5 file. */
#include "core/storage/hdf5/hdf5.h"
#include "core/base/text/text.h"
#include "core/storage/output/check.h"
#include "data/iterator/iterator.h"
#include "data/iterator/stack.h"
#include "data/preprocessing/remember.h"

#include <millrace/preprocessing.h>

#include <string.h>

/* All the rows of one array so far. */
typedef struct pile {
    mr_array row; /* without data */
    char *values;
    size_t bytes, capacity;
} pile;

typedef struct piles {
    arena memory;
    pile *items;
    int count;
    int64_t rows;
} piles;

static mr_array row_of(const mr_array *array, bool is_batch)
{
    return (mr_array){array->name, array->dtype, is_batch ? shape_without_first(array->shape) : array->shape,
                      NULL};
}

static bool start_piles(piles *all, const mr_element *element, bool is_batch)
{
    all->items = arena_allocate(&all->memory, (size_t)element->count, sizeof *all->items);
    for (; all->items && all->count < element->count; all->count++) {
        mr_array *row = &all->items[all->count].row;
        *row = row_of(&element->arrays[all->count], is_batch);
        row->name = arena_string(&all->memory, row->name);
        if (row->dtype == MR_BYTES)
            return FAIL(all->memory.error, MR_INVALID_ARGUMENT,
                        "\"%s\" holds bytes; decode or tokenize it first", element->arrays[all->count].name);
    }
    return !all->memory.error->code && (is_batch || stack_has_room(all->memory.error, element));
}

static bool add_rows(piles *all, const mr_element *element, bool is_batch)
{
    error_state *error = all->memory.error;
    int64_t rows = is_batch && element->count ? element->arrays[0].shape.dims[0] : 1;
    for (pile *to = all->items; to < all->items + all->count; to++) {
        const mr_array *array = element->count == all->count ? mr_element_find(element, to->row.name) : NULL;
        mr_array row = array ? row_of(array, is_batch) : (mr_array){0};
        if (!array || !arrays_alike(&row, &to->row) || (is_batch && array->shape.dims[0] != rows))
            return FAIL(error, MR_BAD_DATA, "%s: its \"%s\" is not %s %s like the first; resize or pad them",
                        mr_element_origin(element, 0), to->row.name, shape_text(to->row.shape).text,
                        mr_dtype_name(to->row.dtype));
        size_t bytes = array_bytes(array);
        if (!to->values || to->bytes + bytes > to->capacity) {
            char *values = memory_resize(error, to->values, 2, to->bytes + bytes);
            if (!values)
                return false;
            to->values = values;
            to->capacity = 2 * (to->bytes + bytes);
        }
        memcpy(to->values + to->bytes, array->data, bytes);
        to->bytes += bytes;
    }
    all->rows += rows;
    return true;
}

static bool holds_whole_labels(const pile *from, int64_t rows)
{
    if (strcmp(from->row.name, "y") != 0 || from->row.shape.rank > 1 || mr_shape_size(from->row.shape) != 1)
        return false;
    for (int64_t row = 0; row < rows; row++) {
        double label;
        dtype_convert(&label, MR_FLOAT64, from->values + (size_t)row * dtype_size(from->row.dtype),
                      from->row.dtype, 1);
        if (label != trunc(label) || fabs(label) > 0x1p63)
            return false;
    }
    return true;
}

static bool write_pile(error_state *error, hdf5_file *file, const pile *from, int64_t rows)
{
    const mr_array *row = &from->row;
    bool is_labels = holds_whole_labels(from, rows);
    mr_shape shape = is_labels ? MR_SHAPE(rows) : shape_with_first(rows, row->shape);
    mr_dtype dtype = is_labels ? MR_INT64 : strcmp(row->name, "x") == 0 ? MR_FLOAT32 : row->dtype;
    if (dtype == row->dtype)
        return hdf5_write_array(error, file, row->name, dtype, shape, from->values);
    size_t count = from->bytes / dtype_size(row->dtype);
    void *values = memory_resize(error, NULL, count, dtype_size(dtype));
    if (values)
        dtype_convert(values, dtype, from->values, row->dtype, count);
    bool written = values && hdf5_write_array(error, file, row->name, dtype, shape, values);
    memory_free(values);
    return written;
}

static bool write_file(const piles *all, const mr_iterator *from, const char *path)
{
    const char *const *class_names = from->class_names;
    const char *prepared = mr_dataset_preprocessing((mr_dataset *)from->dataset);
    error_state *error = all->memory.error;
    if (!all->rows)
        return FAIL(error, MR_BAD_DATA, "%s: there are no examples to write", path);
    hdf5_file *file = hdf5_create(error, path, 0);
    if (!file)
        return false;
    for (int i = 0; i < all->count && !error->code; i++)
        write_pile(error, file, &all->items[i], all->rows);
    size_t class_count = text_count(class_names);
    if (class_count && !error->code)
        hdf5_write_strings(error, file, "classes", NULL, class_names, class_count);
    if (prepared && !error->code)
        hdf5_write_string(error, file, "/", PREPARED_ATTRIBUTE, prepared);
    return hdf5_save(error, file, path);
}

mr_status mr_iterator_write(mr_iterator *iterator, const char *path)
{
    if (!path)
        dataset_refuse(iterator, "mr_iterator_write needs a path, and it is NULL");
    if (!object_ready(iterator) || !dataset_check_output(iterator->dataset, path) ||
        !output_check(iterator->base.memory.error, path, FILE_OF_EXAMPLES))
        return object_status(iterator);
    piles all = {.memory.error = iterator->base.memory.error};
    bool is_batch = iterator->dataset->is.is_batched;
    for (const mr_element *element; (element = mr_iterator_next(iterator));)
        if (all.items || start_piles(&all, element, is_batch))
            add_rows(&all, element, is_batch);
    if (object_ready(iterator))
        write_file(&all, iterator, path);
    for (int i = 0; i < all.count; i++)
        memory_free(all.items[i].values);
    arena_free(&all.memory);
    return object_status(iterator);
}
