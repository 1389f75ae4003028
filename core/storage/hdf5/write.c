/* Building an HDF5 file in memory, where HDF5 cannot meet a full disk. */
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/hdf5/image.h"

#include <string.h>

enum {
    ROOM_FOR_STRUCTURE = 1 << 18, /* more than one call adds in groups, headers and heaps */
    ROOM_PER_STRING = 64,
    LEAST_EXTENT = 1 << 14, /* bytes: a smaller array is not worth a write of its own */
};

static bool make_room(hdf5_call *call, size_t size)
{
    hsize_t used = 0;
    return hdf5_succeeded(call, H5Fget_filesize(call->file->id, &used)) &&
           hdf5_image_reserve(call->error, call->file,
                              used - call->file->extent_bytes + size + ROOM_FOR_STRUCTURE);
}

static hid_t without_times(hdf5_call *call, hid_t class)
{
    hid_t creation = hdf5_keep(call, H5Pcreate(class));
    H5Pset_obj_track_times(creation, false);
    return creation;
}

static hid_t with_parents(hdf5_call *call)
{
    hid_t links = hdf5_keep(call, H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, true);
    return links;
}

hdf5_file *hdf5_create(error_state *error, const char *name, size_t user_block)
{
    hdf5_file *file = hdf5_file_new(error, name);
    if (!file)
        return NULL;
    hdf5_call call = hdf5_enter(error, file, NULL);
    hid_t creation = without_times(&call, H5P_FILE_CREATE);
    bool created = hdf5_image_reserve(error, file, user_block + ROOM_FOR_STRUCTURE) &&
                   hdf5_succeeded(&call, H5Pset_userblock(creation, user_block)) &&
                   hdf5_image_create(&call, creation);
    hdf5_leave(&call);
    if (created)
        return file;
    hdf5_close(file);
    return NULL;
}

bool hdf5_write_group(error_state *error, hdf5_file *file, const char *path)
{
    hdf5_call call = hdf5_enter(error, file, path);
    hid_t links = with_parents(&call);
    hid_t creation = without_times(&call, H5P_GROUP_CREATE);
    bool written = H5Lexists(file->id, path, H5P_DEFAULT) > 0 ||
                   (make_room(&call, 0) &&
                    hdf5_keep(&call, H5Gcreate2(file->id, path, links, creation, H5P_DEFAULT)) >= 0);
    hdf5_leave(&call);
    return written;
}

static hid_t new_space(hdf5_call *call, mr_shape shape)
{
    hsize_t dims[MR_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        dims[axis] = (hsize_t)shape.dims[axis];
    return hdf5_keep(call, H5Screate_simple(shape.rank, dims, NULL));
}

static bool write_values(hdf5_call *call, const char *name, hid_t type, mr_shape shape, const void *values)
{
    hid_t file = call->file->id;
    hid_t space = new_space(call, shape);
    bool is_empty = mr_shape_size(shape) == 0;
    if (name) {
        hid_t attribute = hdf5_keep(call, H5Acreate_by_name(file, call->path, name, type, space, H5P_DEFAULT,
                                                            H5P_DEFAULT, H5P_DEFAULT));
        return attribute >= 0 && (is_empty || hdf5_succeeded(call, H5Awrite(attribute, type, values)));
    }
    hid_t links = with_parents(call);
    hid_t creation = without_times(call, H5P_DATASET_CREATE);
    hid_t dataset = hdf5_keep(call, H5Dcreate2(file, call->path, type, space, links, creation, H5P_DEFAULT));
    return dataset >= 0 &&
           (is_empty || hdf5_succeeded(call, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values)));
}

static bool write_array(error_state *error, hdf5_file *file, const char *path, mr_array array, bool lasts)
{
    hdf5_call call = hdf5_enter(error, file, path);
    int64_t count = mr_shape_size(array.shape);
    size_t size = (size_t)count * dtype_size(array.dtype);
    file->lasting = lasts && size >= LEAST_EXTENT ? array.data : NULL;
    bool written =
        count < 0 ? hdf5_fail(&call, MR_INVALID_ARGUMENT, "its shape is unknown or too large")
                  : make_room(&call, file->lasting ? 0 : size) &&
                        write_values(&call, NULL, hdf5_type(&call, array.dtype), array.shape, array.data);
    file->lasting = NULL;
    hdf5_leave(&call);
    return written;
}

bool hdf5_write_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype, mr_shape shape,
                      const void *values)
{
    return write_array(error, file, path, (mr_array){NULL, dtype, shape, values}, false);
}

bool hdf5_refer_to_array(error_state *error, hdf5_file *file, const char *path, mr_dtype dtype,
                         mr_shape shape, const void *values)
{
    return write_array(error, file, path, (mr_array){NULL, dtype, shape, values}, true);
}

static bool write_strings(error_state *error, hdf5_file *file, const char *path, const char *name,
                          const char *const *strings, mr_shape shape)
{
    size_t size = 0;
    for (int64_t i = 0; i < mr_shape_size(shape); i++)
        size += 2 * strlen(strings[i]) + ROOM_PER_STRING; /* the heaps that hold strings grow by doubling */
    hdf5_call call = hdf5_enter(error, file, path);
    hid_t type = hdf5_keep(&call, H5Tcopy(H5T_C_S1));
    bool written = hdf5_succeeded(&call, H5Tset_size(type, H5T_VARIABLE)) &&
                   hdf5_succeeded(&call, H5Tset_cset(type, H5T_CSET_UTF8)) && make_room(&call, size) &&
                   write_values(&call, name, type, shape, strings);
    hdf5_leave(&call);
    return written;
}

bool hdf5_write_string(error_state *error, hdf5_file *file, const char *path, const char *name,
                       const char *string)
{
    return write_strings(error, file, path, name, &string, (mr_shape){0});
}

/* With one width the dataset is a plain array, which tools can compare byte for byte like any other. */
static bool write_padded_strings(error_state *error, hdf5_file *file, const char *path,
                                 const char *const *strings, size_t count)
{
    size_t width = 1;
    for (size_t i = 0; i < count; i++)
        width = strlen(strings[i]) > width ? strlen(strings[i]) : width;
    char *cells = memory_allocate(error, count, width);
    if (!cells)
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(cells + i * width, strings[i], strnlen(strings[i], width));
    hdf5_call call = hdf5_enter(error, file, path);
    hid_t type = hdf5_keep(&call, H5Tcopy(H5T_C_S1));
    bool written = hdf5_succeeded(&call, H5Tset_size(type, width)) &&
                   hdf5_succeeded(&call, H5Tset_strpad(type, H5T_STR_NULLPAD)) &&
                   hdf5_succeeded(&call, H5Tset_cset(type, H5T_CSET_UTF8)) &&
                   make_room(&call, count * width) &&
                   write_values(&call, NULL, type, MR_SHAPE((int64_t)count), cells);
    hdf5_leave(&call);
    memory_free(cells);
    return written;
}

bool hdf5_write_strings(error_state *error, hdf5_file *file, const char *path, const char *name,
                        const char *const *strings, size_t count)
{
    return name ? write_strings(error, file, path, name, strings, MR_SHAPE((int64_t)count))
                : write_padded_strings(error, file, path, strings, count);
}

static bool complete(error_state *error, hdf5_file *file)
{
    if (!file || error->code)
        return false;
    hdf5_call call = hdf5_enter(error, file, NULL);
    bool is_closed = make_room(&call, 0) && hdf5_succeeded(&call, H5Fflush(file->id, H5F_SCOPE_LOCAL)) &&
                     hdf5_succeeded(&call, H5Fclose(file->id));
    if (is_closed)
        file->id = H5I_INVALID_HID;
    hdf5_leave(&call);
    return is_closed;
}

bool hdf5_finish_in_pieces(arena *memory, hdf5_file *file, piece_list *pieces)
{
    bool listed = complete(memory->error, file) && hdf5_image_list(memory, file, pieces);
    hdf5_close(file);
    return listed;
}

void *hdf5_finish(error_state *error, hdf5_file *file, size_t *size)
{
    void *bytes = NULL;
    if (file && file->extent_count) {
        error_set(error, MR_INVALID_ARGUMENT, "%s: it refers to arrays, so it must be finished in pieces",
                  file->name);
    } else if (complete(error, file)) {
        bytes = file->bytes;
        *size = file->size;
        file->capacity = 0;
    }
    hdf5_close(file);
    return bytes;
}

bool hdf5_save(error_state *error, hdf5_file *file, const char *path)
{
    size_t size = 0;
    void *bytes = hdf5_finish(error, file, &size);
    bool saved = bytes && file_replace(error, path, bytes, size);
    memory_free(bytes);
    return saved;
}
