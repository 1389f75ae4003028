/* The source whose examples are the rows of some arrays, wherever those are stored. */
#include "data/arrays/columns.h"

#include "core/base/cache_line.h"
#include "core/base/text/text.h"
#include "data/arrays/chunks.h"
#include "data/engine/reader.h"

#include <millrace/sources.h>

#include <string.h>

enum {
    HASHED_ROWS = 8, /* all that goes into the fingerprint of an array past the memory budget */
    MOST_ARRAYS = 1 << 16,
    MOST_ROW_BYTES = 1 << 30,
    MOST_COLUMN_MAJOR_BYTES = 1 << 30,
    LARGEST_CHUNK = 8 << 20,
    PREFETCHED_BYTES = 4096,
};

typedef struct column {
    stored_array stored;
    mr_array row;
    size_t row_bytes;
    void *owned;
    chunk_cache *chunks;
} column;

typedef struct columns {
    LIST(column) list;
    hdf5_file *file;
} columns;

static void release_storage(column *self)
{
    chunk_cache_free(self->chunks);
    hdf5_dataset_close(self->stored.dataset);
    byte_file_close(self->stored.file);
    self->chunks = NULL;
    self->stored.dataset = NULL;
    self->stored.file = NULL;
}

static void destroy(void *settings)
{
    columns *self = settings;
    for (size_t i = 0; i < self->list.count; i++) {
        release_storage(&self->list.items[i]);
        memory_free(self->list.items[i].owned);
    }
    hdf5_close(self->file);
}

static bool read_rows(error_state *error, const column *self, byte_file *file, int64_t first, int64_t count,
                      void *values)
{
    const stored_array *stored = &self->stored;
    if (self->chunks)
        return chunk_cache_read_row(error, self->chunks, first, values);
    if (stored->dataset)
        return hdf5_dataset_read_rows(error, stored->dataset, first, count, values);
    size_t bytes = (size_t)count * self->row_bytes;
    size_t offset = stored->offset + (size_t)first * self->row_bytes;
    if (!byte_file_read(error, file, offset, values, bytes))
        return false;
    if (stored->is_big_endian)
        dtype_swap_bytes(values, self->row.dtype, bytes / dtype_size(self->row.dtype));
    return true;
}

/* `files` stand in for the columns' own, and `stored` for all reading; either may be NULL. */
static bool add_row(const columns *all, byte_file *const *files, const char *stored, int64_t index,
                    mr_element *element)
{
    for (size_t i = 0; i < all->list.count; i++) {
        const column *from = &all->list.items[i];
        if (!element_append(element, &from->row))
            return false;
        const void **data = &element->arrays[element->count - 1].data;
        if (from->row.data && !stored) {
            *data = (const char *)from->row.data + (size_t)index * from->row_bytes;
            continue;
        }
        void *values = element_take(element, 1, from->row_bytes);
        if (values && stored) {
            memcpy(values, stored, from->row_bytes);
            stored += from->row_bytes;
        } else if (!values ||
                   !read_rows(element->error, from, files ? files[i] : from->stored.file, index, 1, values)) {
            return false;
        }
        *data = values;
    }
    return true;
}

static bool load_row(const invocation *self, mr_element *element)
{
    return add_row(self->settings, NULL, self->stored, self->index, element);
}

static const column *column_at(const mr_dataset *self, int place)
{
    return &((const columns *)self->settings)->list.items[place];
}

/* Each column is a part. Copying those that are in memory too saves a cache miss for each row. */
static file_extent locate(const mr_dataset *self, int part, int64_t index)
{
    size_t size = column_at(self, part)->row_bytes;
    return (file_extent){(size_t)index * size, size};
}

static bool read_stored(error_state *error, const mr_dataset *self, int part, file_extent from, void *bytes)
{
    const column *each = column_at(self, part);
    if (each->row.data)
        return memcpy(bytes, (const char *)each->row.data + from.offset, from.size) != NULL;
    return read_rows(error, each, each->stored.file, (int64_t)(from.offset / each->row_bytes),
                     (int64_t)(from.size / each->row_bytes), bytes);
}

/* Within a longer row, the processor foresees the rest by itself. */
static void prefetch(const mr_dataset *self, const origin *rows, int64_t count)
{
    const columns *all = self->settings;
    for (const column *each = all->list.items; each < all->list.items + all->list.count; each++)
        for (const origin *row = rows; row < rows + count; row++) {
            const char *values = (const char *)each->row.data + (size_t)row->index * each->row_bytes;
            for (size_t i = 0; i < each->row_bytes && i < PREFETCHED_BYTES; i += CACHE_LINE_BYTES)
                __builtin_prefetch(values + i);
        }
}

static inline void copy_rows(char *to, const char *from, const origin *rows, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + (size_t)rows[i].index * size, size);
}

static void gather(const mr_dataset *self, int place, const origin *rows, int64_t count, void *values)
{
    const column *from = column_at(self, place);
    /* The usual sizes of labels and ids, as constants, copy without a call. */
    if (from->row_bytes == 4)
        copy_rows(values, from->row.data, rows, count, 4);
    else if (from->row_bytes == 8)
        copy_rows(values, from->row.data, rows, count, 8);
    else
        copy_rows(values, from->row.data, rows, count, from->row_bytes);
}

/* A compressed file has one position, so each reader opens it for itself. */
static bool open_files(reader *self)
{
    const columns *all = self->dataset->settings;
    byte_file **files = arena_allocate(self->how.memory, all->list.count, sizeof *files);
    *(byte_file ***)self->state = files;
    for (size_t i = 0; files && i < all->list.count; i++) {
        const byte_file *file = all->list.items[i].stored.file;
        if (file)
            files[i] = file->member ? byte_file_open_member(self->how.memory->error, file->path, file->member)
                                    : byte_file_open(self->how.memory->error, file->path, true);
    }
    return !self->how.memory->error->code;
}

static void close_files(reader *self)
{
    const columns *all = self->dataset->settings;
    byte_file **files = *(byte_file ***)self->state;
    for (size_t i = 0; files && i < all->list.count; i++)
        byte_file_close(files[i]);
}

static bool next_row(reader *self, element_plan *out)
{
    reader_issue(self, self->epoch, self->position, out);
    return add_row(self->dataset->settings, *(byte_file ***)self->state, NULL, self->position, &out->payload);
}

static uint64_t hash_borrowed(const mr_dataset *self)
{
    const columns *all = self->settings;
    uint64_t hash = 0;
    for (const column *each = all->list.items; self->borrowed && each < all->list.items + all->list.count;
         each++)
        hash = hash_bytes(hash, each->stored.array.data, array_bytes(&each->stored.array));
    return hash;
}

static const dataset_kind memory_kind = {
    .name = "read",
    .apply = load_row,
    .gather = gather,
    .prefetch = prefetch,
    .hash_whole = hash_borrowed,
    .destroy = destroy,
};
static const dataset_kind file_kind = {
    .name = "read",
    .apply = load_row,
    .locate = locate,
    .read_stored = read_stored,
    .destroy = destroy,
};
static const dataset_kind stream_kind = {
    .name = "read",
    .next = next_row,
    .state_size = sizeof(byte_file **),
    .open = open_files,
    .close = close_files,
    .destroy = destroy,
};

mr_dataset *columns_new(mr_context *mr, const char *name)
{
    return source_new(mr, &memory_kind, name, NULL, sizeof(columns));
}

void columns_keep_open(mr_dataset *self, hdf5_file *file)
{
    ((columns *)self->settings)->file = file;
}

bool columns_wants(const char *name)
{
    static const char *const prefixes[] = {"inputs/", "labels/", "weights/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return strcmp(name, "x") == 0 || strcmp(name, "y") == 0 || strcmp(name, "weight") == 0;
}

static bool reorder(error_state *error, column *self)
{
    const mr_array *array = &self->stored.array;
    size_t size = dtype_size(array->dtype);
    size_t count = (size_t)mr_shape_size(array->shape);
    char *values = memory_resize(error, NULL, count, size);
    for (size_t i = 0; values && i < count; i++) {
        size_t rest = i;
        size_t place = 0;
        for (int axis = array->shape.rank - 1; axis >= 0; axis--) {
            place = place * (size_t)array->shape.dims[axis] + rest % (size_t)array->shape.dims[axis];
            rest /= (size_t)array->shape.dims[axis];
        }
        memcpy(values + i * size, (const char *)self->owned + place * size, size);
    }
    memory_free(self->owned);
    self->owned = values;
    return values != NULL;
}

/* Before any row is used, since a run may read them in any order, and only some. */
static bool verify(error_state *error, const stored_array *stored)
{
    return !stored->file || byte_file_verify(error, stored->file);
}

static bool read_if_small(mr_dataset *source, column *self)
{
    error_state *error = dataset_error(source);
    const stored_array *stored = &self->stored;
    size_t bytes = array_bytes(&stored->array);
    if (stored->file && (stored->offset > stored->file->size || bytes > stored->file->size - stored->offset))
        return byte_file_truncated(error, stored->file);
    if (stored->is_column_major && bytes > MOST_COLUMN_MAJOR_BYTES)
        return FAIL(error, MR_UNSUPPORTED, "%s: \"%s\" is over 1 GiB in Fortran order; save it in C order",
                    source->name, self->row.name);
    bool is_stream = stored->file && stored->file->is_compressed;
    if (!stored->is_column_major && bytes > (is_stream ? STREAM_MEMORY_BUDGET : MEMORY_BUDGET))
        return verify(error, stored);
    self->owned = memory_allocate_aligned(error, bytes, 1);
    if (!self->owned || !read_rows(error, self, stored->file, 0, stored->array.shape.dims[0], self->owned) ||
        !verify(error, stored) || (stored->is_column_major && !reorder(error, self)))
        return false;
    self->row.data = self->owned;
    release_storage(self);
    return true;
}

static bool check_column(mr_dataset *source, const column *added)
{
    error_state *error = dataset_error(source);
    const columns *all = source->settings;
    const mr_array *array = &added->stored.array;
    const mr_array *first = &all->list.items->stored.array;
    int64_t row_values = mr_shape_size(added->row.shape);
    if (array->shape.rank < 1 || mr_shape_size(array->shape) < 0 || row_values < 0 ||
        row_values > MOST_ROW_BYTES / (int64_t)dtype_size(array->dtype))
        return FAIL(error, MR_BAD_DATA,
                    "%s: \"%s\" is %s, but must have a row of at most 1 GiB for each example", source->name,
                    array->name, shape_text(array->shape).text);
    if (array->shape.dims[0] != first->shape.dims[0])
        return FAIL(error, MR_BAD_DATA,
                    "%s: \"%s\" has %" PRId64 " rows, but \"%s\" has %" PRId64
                    "; each needs one for every example",
                    source->name, first->name, first->shape.dims[0], array->name, array->shape.dims[0]);
    if (!row_values && (added->stored.file || added->stored.dataset)) /* it could claim any number of rows */
        return FAIL(error, MR_BAD_DATA, "%s: \"%s\" is %s, so its rows hold nothing; save it again",
                    source->name, array->name, shape_text(array->shape).text);
    for (const column *other = all->list.items; other < added; other++)
        if (strcmp(other->row.name, array->name) == 0)
            return FAIL(error, MR_BAD_DATA, "%s: two arrays are called \"%s\"", source->name, array->name);
    return true;
}

bool columns_add(mr_dataset *self, stored_array stored)
{
    columns *all = self->settings;
    stored.array.name = arena_string(&self->base.memory, stored.array.name);
    column fresh = {.stored = stored, .row = stored.array};
    fresh.row.shape = shape_without_first(stored.array.shape);
    if (!object_ready(self) || !LIST_PUSH(&self->base.memory, &all->list, fresh)) {
        release_storage(&fresh);
        return false;
    }
    column *added = &all->list.items[all->list.count - 1];
    if (!check_column(self, added))
        return false;
    added->row_bytes = array_bytes(&added->row);
    self->is.size = stored.array.shape.dims[0];
    return (!stored.dataset && !stored.file) || read_if_small(self, added);
}

static void note_column(mr_dataset *source, const column *self)
{
    const mr_array *array = &self->stored.array;
    dataset_note(source, "%s %s %s", array->name, mr_dtype_name(array->dtype), shape_text(array->shape).text);
    if (array_bytes(array) <= MEMORY_BUDGET) {
        dataset_note_bytes(source, self->row.data, array_bytes(array));
        return;
    }
    void *row = memory_resize(dataset_error(source), NULL, 1, self->row_bytes);
    int samples = self->stored.file && self->stored.file->is_compressed ? 1 : HASHED_ROWS;
    for (int sample = 0; row && sample < samples; sample++) {
        int64_t index = (source->is.size - 1) * sample / (HASHED_ROWS - 1);
        if (self->row.data)
            dataset_note_bytes(source, (const char *)self->row.data + (size_t)index * self->row_bytes,
                               self->row_bytes);
        else if (read_rows(dataset_error(source), self, self->stored.file, index, 1, row))
            dataset_note_bytes(source, row, self->row_bytes);
    }
    memory_free(row);
}

/* The arrays that stay in HDF5 chunks are all read in runs that suit the widest. */
static void plan_chunks(mr_dataset *self)
{
    columns *all = self->settings;
    size_t widest = 0;
    for (column *each = all->list.items; each < all->list.items + all->list.count; each++) {
        if (!each->stored.dataset || !each->stored.dataset->chunk_rows || each->row_bytes <= widest)
            continue;
        widest = each->row_bytes;
        int64_t most = LARGEST_CHUNK / (int64_t)widest + 1;
        self->is.chunk_rows =
            each->stored.dataset->chunk_rows < most ? each->stored.dataset->chunk_rows : most;
    }
    for (column *each = all->list.items; each < all->list.items + all->list.count; each++)
        if (each->stored.dataset && each->stored.dataset->chunk_rows)
            each->chunks = chunk_cache_new(dataset_error(self), each->stored.dataset, self->is.chunk_rows,
                                           each->row_bytes);
}

static mr_dataset *refuse_contents(mr_dataset *self, const name_list *present)
{
    text names = {.memory = &self->base.memory};
    for (size_t i = 0; present && i < present->count && i < 10; i++)
        text_append(&names, "%s\"%s\"", i ? ", " : ", only ", present->items[i]);
    error_set(dataset_error(self), MR_BAD_DATA,
              "%s: there is no array \"x\" or \"inputs/NAME\"%s; save the examples as \"x\" and the labels "
              "as \"y\"",
              self->name, text_string(&names));
    return NULL;
}

mr_dataset *columns_finish(mr_dataset *self, const name_list *present)
{
    if (!object_ready(self))
        return NULL;
    const columns *all = self->settings;
    bool has_input = false;
    bool is_in_memory = true;
    for (size_t i = 0; i < all->list.count; i++) {
        const column *each = &all->list.items[i];
        note_column(self, each);
        has_input |= !present || is_input_name(each->row.name);
        is_in_memory &= each->row.data != NULL;
        self->is.is_stream |= each->stored.file && each->stored.file->is_compressed;
    }
    if (!has_input)
        return refuse_contents(self, present);
    self->kind = self->is.is_stream ? &stream_kind : is_in_memory ? &memory_kind : &file_kind;
    plan_chunks(self);
    self->stored_parts = self->kind == &file_kind && !self->is.chunk_rows ? (int)all->list.count : 0;
    return dataset_finish(self);
}

static void add_borrowed(mr_dataset *self, mr_array array, const char *name)
{
    if (!name || !dtype_is_valid(array.dtype) || array.shape.rank > MR_MAX_RANK ||
        (!array.data && mr_shape_size(array.shape) != 0)) {
        dataset_refuse(self, "each array of a dataset needs a name, a known type, a shape and its values");
        return;
    }
    dataset_note_borrowed(self, NULL, array.data);
    array.name = name;
    array.data = array.data ? array.data : "";
    columns_add(self, (stored_array){.array = array});
}

mr_dataset *mr_dataset_arrays_ex(const mr_dataset_arrays_options *options)
{
    mr_dataset_arrays_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.count > MOST_ARRAYS || (given.count && !given.arrays))
        return dataset_refuse(given.context,
                              "a dataset of arrays has a count of %zu; give a list of up to %d", given.count,
                              MOST_ARRAYS);
    mr_dataset *self = columns_new(given.context, "arrays");
    if (!self)
        return NULL;
    if (given.x.data || given.x.shape.rank)
        add_borrowed(self, given.x, "x");
    if (given.y.data || given.y.shape.rank)
        add_borrowed(self, given.y, "y");
    for (size_t i = 0; i < given.count; i++)
        add_borrowed(self, given.arrays[i], given.arrays[i].name);
    dataset_set_classes(self, given.class_names, MR_UNKNOWN);
    return columns_finish(self, NULL);
}
