/* What the HDF5 library can tell of a dataset or an attribute: its layout, its strings, its chunks and its
 * rows. */
#include "core/storage/hdf5/parser/session.h"

#include <string.h>

enum {
    MOST_IN_CATALOG = 4096 /* strings or chunks of one dataset */
};

typedef struct source {
    hdf5_session *session;
    hdf5_call *call;
    hid_t id, type, space;
    bool is_attribute;
    hdf5_layout layout;
} source;

static int32_t number_type(source *self, hid_t type)
{
    H5T_order_t host_order = H5Tget_order(H5T_NATIVE_INT32);
    self->layout.is_swapped = H5Tget_order(type) != host_order;
    H5Tset_order(type, host_order);
    for (mr_dtype dtype = 0; dtype < MR_BOOL; dtype++)
        if (dtype_size(dtype) == H5Tget_size(type) && H5Tequal(type, hdf5_type(self->call, dtype)) > 0)
            return dtype;
    return HDF5_UNUSUAL_NUMBERS;
}

static int32_t type_of(source *self)
{
    H5T_class_t class = H5Tget_class(self->type);
    bool is_byte = self->layout.width == 1;
    if (class == H5T_STRING)
        return HDF5_TEXT;
    /* h5py stores booleans in the first way, and PyTables in the second. */
    if (is_byte && ((class == H5T_ENUM && H5Tget_nmembers(self->type) == 2) || class == H5T_BITFIELD))
        return MR_BOOL;
    if (class == H5T_ENUM)
        return number_type(self, hdf5_keep(self->call, H5Tget_super(self->type)));
    if (class == H5T_INTEGER || class == H5T_FLOAT)
        return number_type(self, hdf5_keep(self->call, H5Tcopy(self->type)));
    return HDF5_RECORDS;
}

static bool describe_shape(source *self)
{
    hdf5_layout *layout = &self->layout;
    hsize_t dims[H5S_MAX_RANK], most[H5S_MAX_RANK];
    layout->rank = H5Sget_simple_extent_dims(self->space, dims, most);
    if (!hdf5_succeeded(self->call, layout->rank))
        return false;
    layout->count = (uint64_t)H5Sget_simple_extent_npoints(self->space);
    for (int axis = 0; axis < layout->rank && axis < MR_MAX_RANK; axis++) {
        if (dims[axis] > most[axis])
            return hdf5_damaged(self->call->error, self->call->file, "an array is larger than it can be");
        layout->dims[axis] = (int64_t)dims[axis];
    }
    if (H5Sget_simple_extent_type(self->space) == H5S_NULL)
        layout->rank = 1;
    return true;
}

static hdf5_storage describe_chunks(source *self, hid_t creation)
{
    hsize_t chunk[H5S_MAX_RANK] = {0};
    bool fits = H5Pget_chunk(creation, H5S_MAX_RANK, chunk) == self->layout.rank;
    for (int axis = 0; fits && axis < MR_MAX_RANK; axis++)
        self->layout.chunk[axis] = (int64_t)chunk[axis];
    unsigned options = 0;
    H5Pget_chunk_opts(creation, &options);
    return options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS ? HDF5_CHUNKED_WITH_RAW_EDGES : HDF5_CHUNKED;
}

static hdf5_storage storage_of(source *self, hid_t creation)
{
    H5D_layout_t kind = H5Pget_layout(creation);
    if (kind == H5D_VIRTUAL)
        return HDF5_VIRTUAL;
    if (H5Pget_external_count(creation) > 0)
        return HDF5_EXTERNAL_STORAGE;
    if (kind == H5D_CHUNKED)
        return describe_chunks(self, creation);
    self->layout.offset = H5Dget_offset(self->id);
    self->layout.size = H5Dget_storage_size(self->id);
    return kind == H5D_COMPACT ? HDF5_COMPACT : self->layout.size ? HDF5_PLAIN : HDF5_UNWRITTEN;
}

static bool describe_storage(source *self)
{
    hdf5_layout *layout = &self->layout;
    hid_t creation = hdf5_keep(self->call, H5Dget_create_plist(self->id));
    layout->filter_count = H5Pget_nfilters(creation);
    if (!hdf5_succeeded(self->call, layout->filter_count))
        return false;
    for (int i = 0; i < layout->filter_count && i < HDF5_MOST_FILTERS; i++)
        layout->filters[i] = (uint16_t)H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
    layout->storage = storage_of(self, creation);
    if (layout->type >= 0 && layout->width <= sizeof layout->fill)
        H5Pget_fill_value(creation, self->type,
                          layout->fill); /* which fails if there is none, and leaves zero */
    return true;
}

static bool describe(source *self, hdf5_session *session, hdf5_call *call, hid_t id)
{
    bool is_attribute = H5Iget_type(id) == H5I_ATTR;
    *self = (source){session,
                     call,
                     id,
                     hdf5_keep(call, is_attribute ? H5Aget_type(id) : H5Dget_type(id)),
                     hdf5_keep(call, is_attribute ? H5Aget_space(id) : H5Dget_space(id)),
                     .is_attribute = is_attribute};
    if (self->type < 0 || self->space < 0)
        return false;
    self->layout.width = H5Tget_size(self->type);
    self->layout.type = type_of(self);
    return describe_shape(self) && (is_attribute || describe_storage(self)) && !call->error->code;
}

/* Strings of variable length can all point at the same stored bytes, so their total needs a limit. */
typedef struct string_pool {
    arena memory;
    size_t used;
} string_pool;

static void *allocate_string(size_t size, void *data)
{
    string_pool *pool = data;
    pool->used += size;
    return pool->used <= HDF5_MOST_TEXT_BYTES ? arena_allocate(&pool->memory, size, 1) : NULL;
}

static void keep_string(void *string, void *data)
{
    (void)string;
    (void)data;
}

static bool read_cells(const source *self, string_pool *pool, void *cells)
{
    hdf5_call *call = self->call;
    if (self->is_attribute)
        return hdf5_succeeded(call, H5Aread(self->id, self->type, cells));
    hid_t transfer = hdf5_keep(call, H5Pcreate(H5P_DATASET_XFER));
    return hdf5_succeeded(call,
                          H5Pset_vlen_mem_manager(transfer, allocate_string, pool, keep_string, NULL)) &&
           hdf5_succeeded(call, H5Dread(self->id, self->type, H5S_ALL, H5S_ALL, transfer, cells));
}

static bool add_bytes(hdf5_session *session, const void *bytes, size_t size, size_t zeros)
{
    void *added = hdf5_session_extend(session, size + zeros);
    return added && memcpy(added, bytes, size);
}

static bool add_strings(const source *self)
{
    size_t count = self->layout.count, width = self->layout.width;
    hdf5_session_restart_timer(self->session, count * width);
    bool is_variable = H5Tis_variable_str(self->type) > 0;
    string_pool pool = {.memory = {.error = self->call->error}};
    char *cells = arena_allocate(&pool.memory, count, width);
    bool read = cells && read_cells(self, &pool, cells);
    for (size_t i = 0; cells && i < count; i++) {
        char *cell = is_variable ? ((char **)cells)[i] : cells + i * width;
        const char *string = cell ? cell : "";
        read = read &&
               add_bytes(self->session, string, is_variable ? strlen(string) : strnlen(string, width), 1);
        if (is_variable && self->is_attribute)
            H5free_memory(cell);
    }
    arena_free(&pool.memory);
    return read;
}

/* A chunk that was never written cannot be told from a damaged one, except by counting. */
static bool add_chunks(const source *self)
{
    hdf5_session *session = self->session;
    hsize_t left = 0;
    if (!hdf5_succeeded(self->call, H5Dget_num_chunks(self->id, self->space, &left)))
        return false;
    uint64_t count = hdf5_layout_chunks_from(&self->layout, 0);
    for (uint64_t number = 0; left && number < count; number++) {
        int64_t origin[MR_MAX_RANK];
        hdf5_layout_chunk_origin(&self->layout, number, origin);
        hsize_t start[MR_MAX_RANK];
        memcpy(start, origin, sizeof start);
        hdf5_chunk *chunk = &session->sought;
        *chunk = (hdf5_chunk){.number = number};
        if (H5Dread_chunk(self->id, H5P_DEFAULT, start, &chunk->skipped_filters, chunk) < 0)
            continue;
        if (!add_bytes(session, chunk, sizeof *chunk, 0))
            return false;
        if (--left % MOST_IN_CATALOG == 0)
            hdf5_session_restart_timer(session, 0);
    }
    return !left || hdf5_damaged(session->error, session->file, "some chunks of an array cannot be found");
}

static bool add_rows(const source *self, int64_t first, int64_t count)
{
    const hdf5_layout *layout = &self->layout;
    hsize_t start[MR_MAX_RANK] = {(hsize_t)first};
    hsize_t sizes[MR_MAX_RANK] = {(hsize_t)count};
    for (int axis = 1; axis < layout->rank; axis++)
        sizes[axis] = (hsize_t)layout->dims[axis];
    size_t row_bytes = hdf5_layout_row_bytes(layout);
    hdf5_session_restart_timer(self->session, (size_t)(count + layout->chunk[0]) *
                                                  row_bytes); /* whole chunks are unpacked */
    hdf5_call *call = self->call;
    void *values = hdf5_session_extend(self->session, (size_t)count * row_bytes);
    hid_t to = hdf5_keep(call, H5Screate_simple((int)layout->rank, sizes, NULL));
    return values &&
           (!layout->rank || hdf5_succeeded(call, H5Sselect_hyperslab(self->space, H5S_SELECT_SET, start,
                                                                      NULL, sizes, NULL))) &&
           hdf5_succeeded(call, H5Dread(self->id, self->type, to, self->space, H5P_DEFAULT, values));
}

/* What cannot be used has no contents. That is no damage, and is refused only if somebody asks for it. */
bool hdf5_answer_values(hdf5_session *session, hdf5_call *call, hid_t id, bool may_defer, hdf5_facts *facts)
{
    source self;
    if (!describe(&self, session, call, id))
        return false;
    facts->kind = HDF5_VALUES;
    facts->layout = self.layout;
    const hdf5_layout *layout = &self.layout;
    error_state refusal;
    error_clear(&refusal);
    if (layout->count && hdf5_layout_check_text(&refusal, layout)) {
        facts->is_deferred = may_defer && layout->count > MOST_IN_CATALOG;
        return facts->is_deferred || add_strings(&self);
    }
    if (!layout->count || self.is_attribute || !hdf5_layout_check_array(&refusal, layout))
        return true;
    if (layout->storage == HDF5_COMPACT)
        return add_rows(&self, 0, layout->rank ? layout->dims[0] : 1);
    if (layout->storage != HDF5_CHUNKED || hdf5_layout_needs_library(layout))
        return true;
    facts->is_deferred = may_defer && hdf5_layout_chunks_from(layout, 0) > MOST_IN_CATALOG;
    return facts->is_deferred || add_chunks(&self);
}

static bool answer_rows(hdf5_session *session, hdf5_call *call, hid_t id, hdf5_question question)
{
    source self;
    return describe(&self, session, call, id) &&
           (hdf5_layout_check_array(call->error, &self.layout) ||
            hdf5_prefix_error(call->error, call->file, call->path)) &&
           add_rows(&self, question.first, question.count);
}

bool hdf5_answer_dataset(hdf5_session *session, hdf5_question question, const char *path)
{
    hdf5_session_restart_timer(session, 0);
    hdf5_call call = hdf5_enter(session->error, session->file, path);
    hid_t id = hdf5_keep(&call, H5Oopen(session->id, path, session->link_access));
    bool answered = id >= 0 && (question.topic == HDF5_ROWS
                                    ? answer_rows(session, &call, id, question)
                                    : hdf5_answer_values(session, &call, id, false, &(hdf5_facts){0}));
    hdf5_leave(&call);
    return answered;
}
