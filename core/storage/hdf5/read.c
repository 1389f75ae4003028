/* Reading the groups and strings of an HDF5 file. */
#include "core/storage/hdf5/library.h"

#include <string.h>

enum {
    MOST_STRING_BYTES = 1 << 30 /* in one attribute or dataset */
};

bool hdf5_has(hdf5_file *file, const char *path)
{
    error_state error = {0};
    hdf5_call call = hdf5_enter(&error, file, path);
    htri_t exists = H5Lexists(file->id, path, file->link_access);
    bool has = exists > 0 || file->met_external_link;
    hdf5_leave(&call);
    return has;
}

bool hdf5_is_group(hdf5_file *file, const char *path)
{
    error_state error = {0};
    hdf5_call call = hdf5_enter(&error, file, path);
    bool is_group = H5Iget_type(hdf5_keep(&call, H5Oopen(file->id, path, file->link_access))) == H5I_GROUP;
    hdf5_leave(&call);
    return is_group;
}

bool hdf5_has_attribute(hdf5_file *file, const char *path, const char *name)
{
    hdf5_call call = hdf5_enter(NULL, file, path);
    bool has = H5Aexists_by_name(file->id, path, name, file->link_access) > 0 || file->met_external_link;
    hdf5_leave(&call);
    return has;
}

typedef struct listing {
    arena *memory;
    name_list *names;
} listing;

static bool add_string(const listing *list, const char *string, size_t most)
{
    size_t length = strnlen(string, most);
    char *copy = arena_allocate(list->memory, length + 1, 1);
    return copy && LIST_PUSH(list->memory, list->names, memcpy(copy, string, length));
}

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *list)
{
    (void)group;
    (void)link;
    return add_string(list, name, MOST_STRING_BYTES) ? 0 : -1;
}

bool hdf5_list(arena *memory, hdf5_file *file, const char *group, name_list *names)
{
    *names = (name_list){0};
    hdf5_call call = hdf5_enter(memory->error, file, group);
    hid_t object = hdf5_keep(&call, H5Oopen(file->id, group, file->link_access));
    bool listed = H5Iget_type(object) == H5I_GROUP
                      ? hdf5_succeeded(&call, H5Literate(object, H5_INDEX_NAME, H5_ITER_INC, NULL, add_link,
                                                         &(listing){memory, names}))
                      : hdf5_fail(&call, MR_BAD_DATA, "a group is needed here");
    hdf5_leave(&call);
    return listed;
}

/* An attribute or a dataset. */
typedef struct string_source {
    hid_t id, type, space;
    bool is_attribute;
} string_source;

static string_source open_strings(hdf5_call *call, const char *name)
{
    if (!name) {
        hid_t id = hdf5_open_dataset(call);
        return (string_source){id, hdf5_keep(call, H5Dget_type(id)), hdf5_keep(call, H5Dget_space(id)),
                               false};
    }
    hid_t id = hdf5_keep(
        call, H5Aopen_by_name(call->file->id, call->path, name, H5P_DEFAULT, call->file->link_access));
    return (string_source){id, hdf5_keep(call, H5Aget_type(id)), hdf5_keep(call, H5Aget_space(id)), true};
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
    return pool->used <= MOST_STRING_BYTES ? arena_allocate(&pool->memory, size, 1) : NULL;
}

static void keep_string(void *string, void *data)
{
    (void)string;
    (void)data;
}

static bool read_cells(hdf5_call *call, string_source source, string_pool *pool, void *cells)
{
    if (source.is_attribute)
        return hdf5_succeeded(call, H5Aread(source.id, source.type, cells));
    hid_t transfer = hdf5_keep(call, H5Pcreate(H5P_DATASET_XFER));
    return hdf5_succeeded(call,
                          H5Pset_vlen_mem_manager(transfer, allocate_string, pool, keep_string, NULL)) &&
           hdf5_succeeded(call, H5Dread(source.id, source.type, H5S_ALL, H5S_ALL, transfer, cells));
}

static bool read_strings(hdf5_call *call, string_source source, const listing *list)
{
    hssize_t count = H5Sget_simple_extent_npoints(source.space);
    if (count <= 0)
        return hdf5_succeeded(call, count);
    if (H5Tget_class(source.type) != H5T_STRING)
        return hdf5_fail(call, MR_UNSUPPORTED, "text is needed here");
    bool is_variable = H5Tis_variable_str(source.type) > 0;
    size_t width = H5Tget_size(source.type);
    if (!width || (size_t)count > MOST_STRING_BYTES / (width + 2 * sizeof(char *)))
        return hdf5_fail(call, MR_UNSUPPORTED, "its text is over the limit of %d bytes", MOST_STRING_BYTES);
    string_pool pool = {.memory = {.error = call->error}};
    char *cells = arena_allocate(&pool.memory, (size_t)count, width);
    bool read = cells && read_cells(call, source, &pool, cells);
    for (hssize_t i = 0; cells && i < count; i++) {
        char *string = is_variable ? ((char **)cells)[i] : cells + (size_t)i * width;
        read = read && add_string(list, string ? string : "", is_variable ? MOST_STRING_BYTES : width);
        if (is_variable && source.is_attribute)
            H5free_memory(string);
    }
    arena_free(&pool.memory);
    return read;
}

bool hdf5_read_strings(arena *memory, hdf5_file *file, const char *path, const char *name, name_list *strings)
{
    *strings = (name_list){0};
    hdf5_call call = hdf5_enter(memory->error, file, path);
    bool read = read_strings(&call, open_strings(&call, name), &(listing){memory, strings});
    hdf5_leave(&call);
    return read;
}

const char *hdf5_read_string(arena *memory, hdf5_file *file, const char *path, const char *name)
{
    name_list strings;
    if (!hdf5_read_strings(memory, file, path, name, &strings))
        return NULL;
    if (strings.count == 1)
        return strings.items[0];
    error_set(memory->error, MR_BAD_DATA, "%s: \"%s\" holds %zu strings where one is needed", file->name,
              name ? name : path, strings.count);
    return NULL;
}
