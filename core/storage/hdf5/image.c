/* The bytes of an HDF5 file that is being built in memory, and the driver through which HDF5 writes them. */
#include "core/storage/hdf5/image.h"

#include <string.h>

typedef struct built_file {
    H5FD_t base;
    hdf5_file *file;
    haddr_t end; /* of the addresses that HDF5 has given out */
} built_file;

static bool reserve_bytes(error_state *error, hdf5_file *file, size_t size)
{
    if (size <= file->capacity)
        return true;
    size_t capacity = size + size / 2; /* pages that are never touched cost nothing */
    char *bytes = memory_resize(error, file->bytes, capacity, 1);
    if (!bytes)
        return false;
    file->bytes = bytes;
    file->capacity = capacity;
    return true;
}

bool hdf5_image_reserve(error_state *error, hdf5_file *file, size_t size)
{
    hdf5_extent *extents = memory_resize(error, file->extents, file->extent_count + 1, sizeof *extents);
    file->extents = extents ? extents : file->extents;
    return extents && reserve_bytes(error, file, size);
}

static bool lengthen(hdf5_file *file, size_t size)
{
    if (size <= file->size)
        return true;
    if (!reserve_bytes(&(error_state){0}, file, size - file->extent_bytes))
        return false;
    memset(file->bytes + (file->size - file->extent_bytes), 0, size - file->size);
    file->size = size;
    return true;
}

/* The bytes from an offset within the file up to the next start or end of an extent. */
static file_piece piece_at(const hdf5_file *file, size_t offset, bool *is_extent)
{
    size_t end = file->size, left_out = file->extent_bytes;
    for (size_t i = file->extent_count; i-- > 0;) {
        const hdf5_extent *extent = &file->extents[i];
        if (offset >= extent->offset + extent->size)
            break;
        *is_extent = offset >= extent->offset;
        if (*is_extent)
            return (file_piece){extent->bytes + (offset - extent->offset),
                                extent->offset + extent->size - offset};
        end = extent->offset;
        left_out -= extent->size;
    }
    *is_extent = false;
    return (file_piece){file->bytes + (offset - left_out), end - offset};
}

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t most)
{
    (void)name;
    (void)flags;
    (void)most;
    hdf5_file *file = *(hdf5_file *const *)H5Pget_driver_info(access);
    *file->built = (built_file){.file = file};
    return &file->built->base;
}

static herr_t driver_close(H5FD_t *opened)
{
    (void)opened;
    return 0;
}

static herr_t driver_query(const H5FD_t *opened, unsigned long *flags)
{
    (void)opened;
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
}

static haddr_t driver_get_end(const H5FD_t *opened, H5FD_mem_t type)
{
    (void)type;
    return ((const built_file *)opened)->end;
}

static herr_t driver_set_end(H5FD_t *opened, H5FD_mem_t type, haddr_t end)
{
    (void)type;
    ((built_file *)opened)->end = end;
    return 0;
}

static haddr_t driver_get_size(const H5FD_t *opened, H5FD_mem_t type)
{
    (void)type;
    return ((const built_file *)opened)->file->size;
}

static herr_t driver_read(H5FD_t *opened, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                          void *bytes)
{
    (void)type;
    (void)transfer;
    const hdf5_file *file = ((built_file *)opened)->file;
    size_t done = 0;
    while (done < size && offset + done < file->size) {
        file_piece next = piece_at(file, offset + done, &(bool){false});
        size_t count = next.size < size - done ? next.size : size - done;
        memcpy((char *)bytes + done, next.bytes, count);
        done += count;
    }
    memset((char *)bytes + done, 0, size - done);
    return 0;
}

static bool add_extent(hdf5_file *file, hdf5_extent added)
{
    if (!lengthen(file, added.offset))
        return false;
    file->extents[file->extent_count++] = added;
    file->extent_bytes += added.size;
    file->size += added.size;
    file->lasting = NULL;
    return true;
}

/* An array is written once, so nothing else falls on an extent. */
static herr_t driver_write(H5FD_t *opened, H5FD_mem_t type, hid_t transfer, haddr_t offset, size_t size,
                           const void *bytes)
{
    (void)type;
    (void)transfer;
    hdf5_file *file = ((built_file *)opened)->file;
    if (!size)
        return 0;
    if (bytes == file->lasting && offset >= file->size)
        return add_extent(file, (hdf5_extent){offset, size, bytes}) ? 0 : -1;
    if (!lengthen(file, offset + size))
        return -1;
    bool is_extent;
    file_piece room = piece_at(file, offset, &is_extent);
    if (is_extent || room.size < size)
        return -1;
    memcpy((char *)room.bytes, bytes, size);
    return 0;
}

static herr_t driver_truncate(H5FD_t *opened, hid_t transfer, hbool_t is_closing)
{
    (void)transfer;
    (void)is_closing;
    built_file *self = (built_file *)opened;
    if (!lengthen(self->file, self->end))
        return -1;
    self->file->size = self->end;
    return 0;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED + 1,
#endif
    .name = "millrace_image",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .fapl_size = sizeof(hdf5_file *),
    .open = driver_open,
    .close = driver_close,
    .query = driver_query,
    .get_eoa = driver_get_end,
    .set_eoa = driver_set_end,
    .get_eof = driver_get_size,
    .read = driver_read,
    .write = driver_write,
    .truncate = driver_truncate,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

bool hdf5_image_create(hdf5_call *call, hid_t creation)
{
    hdf5_file *file = call->file;
    file->built = memory_allocate(call->error, 1, sizeof *file->built);
    if (!file->built)
        return false;
    hid_t access = hdf5_keep(call, H5Pcreate(H5P_FILE_ACCESS));
    file->driver = H5FDregister(&driver);
    if (!hdf5_succeeded(call, H5Pset_driver(access, file->driver, &file)))
        return false;
    file->id = H5Fcreate("/dev/null/image", H5F_ACC_TRUNC, creation, access);
    return hdf5_succeeded(call, file->id);
}

bool hdf5_image_list(arena *memory, const hdf5_file *file, piece_list *pieces)
{
    *pieces = (piece_list){0};
    for (size_t offset = 0; offset < file->size;) {
        bool is_extent;
        file_piece next = piece_at(file, offset, &is_extent);
        if (!is_extent)
            next.bytes = arena_copy(memory, next.bytes, next.size, 1);
        if (!next.bytes || !LIST_PUSH(memory, pieces, next))
            return false;
        offset += next.size;
    }
    return true;
}

void hdf5_image_free(hdf5_file *file)
{
    if (file->driver >= 0) {
        hdf5_call call = hdf5_enter(NULL, file, NULL);
        if (file->id >= 0)
            H5Fclose(file->id);
        H5FDunregister(file->driver);
        hdf5_leave(&call);
    }
    if (file->capacity)
        memory_free(file->bytes);
    memory_free(file->extents);
    memory_free(file->built);
}
