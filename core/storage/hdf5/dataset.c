/* Reading arrays from an HDF5 file. HDF5 converts no number: it trusts a damaged type too far. */
#include "core/storage/hdf5/library.h"

#include <inttypes.h>
#include <string.h>

typedef struct open_dataset {
    hdf5_dataset base;
    hdf5_file *file;
    hid_t id;
    bool is_swapped;
    haddr_t offset; /* of plain values in the file, or HADDR_UNDEF */
    int64_t rows;
    size_t row_size;
    char path[];
} open_dataset;

static bool keeps_to_its_file(hdf5_call *call, hid_t creation)
{
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        return hdf5_fail(call, MR_UNSUPPORTED,
                         "this is a virtual dataset, which reads other files; copy the data into the file");
    if (H5Pget_external_count(creation) > 0)
        return hdf5_fail(call, MR_UNSUPPORTED,
                         "its values are in external storage, which is never read; copy them into the file");
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter > H5Z_FILTER_SCALEOFFSET)
            return hdf5_fail(call, MR_UNSUPPORTED,
                             "it needs the filter plugin %d, and plugins are never loaded; save it with gzip "
                             "or without compression",
                             filter);
    }
    return true;
}

hid_t hdf5_open_dataset(hdf5_call *call)
{
    hid_t id = hdf5_keep(call, H5Oopen(call->file->id, call->path, call->file->link_access));
    if (H5Iget_type(id) != H5I_DATASET) {
        hdf5_fail(call, MR_BAD_DATA, "a dataset is needed here");
        return H5I_INVALID_HID;
    }
    hid_t creation = hdf5_keep(call, H5Dget_create_plist(id));
    return creation >= 0 && keeps_to_its_file(call, creation) ? id : H5I_INVALID_HID;
}

static bool describe_type(hdf5_call *call, open_dataset *dataset)
{
    hid_t type = hdf5_keep(call, H5Dget_type(dataset->id));
    H5T_class_t class = H5Tget_class(type);
    bool is_bool = class == H5T_ENUM && H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2;
    if (class == H5T_ENUM)
        type = hdf5_keep(call, H5Tget_super(type));
    else if (class == H5T_INTEGER || class == H5T_FLOAT)
        type = hdf5_keep(call, H5Tcopy(type));
    else if (class != H5T_BITFIELD || H5Tget_size(type) != 1) /* PyTables stores booleans as such bits */
        return hdf5_fail(call, MR_UNSUPPORTED, "it holds %s, and plain numbers are needed",
                         class == H5T_STRING ? "text" : "records or sequences");
    dataset->base.dtype = MR_BOOL;
    if (is_bool || class == H5T_BITFIELD)
        return true;
    H5T_order_t host_order = H5Tget_order(H5T_NATIVE_INT32);
    dataset->is_swapped = H5Tget_order(type) != host_order;
    H5Tset_order(type, host_order);
    for (mr_dtype dtype = 0; dtype < MR_BOOL; dtype++) {
        dataset->base.dtype = dtype;
        if (dtype_size(dtype) == H5Tget_size(type) && H5Tequal(type, hdf5_type(call, dtype)) > 0)
            return true;
    }
    return hdf5_fail(call, MR_UNSUPPORTED, "its numbers are of an unusual type; save them as float32");
}

static bool describe_shape(hdf5_call *call, open_dataset *dataset)
{
    hid_t space = hdf5_keep(call, H5Dget_space(dataset->id));
    hsize_t dims[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, dims, NULL);
    if (!hdf5_succeeded(call, rank))
        return false;
    if (rank > MR_MAX_RANK)
        return hdf5_fail(call, MR_UNSUPPORTED, "its %d axes are over the limit of %d", rank, MR_MAX_RANK);
    mr_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = (int64_t)dims[axis];
    if (H5Sget_simple_extent_type(space) == H5S_NULL)
        shape = MR_SHAPE(0);
    int64_t row_values = mr_shape_size(shape_without_first(shape));
    if (mr_shape_size(shape) < 0 || row_values < 0)
        return hdf5_fail(call, MR_UNSUPPORTED, "its shape, %s, is over the limit of %" PRId64 " values",
                         shape_text(shape).text, MOST_ARRAY_VALUES);
    dataset->base.shape = shape;
    dataset->rows = shape.rank ? shape.dims[0] : 1;
    dataset->row_size = (size_t)row_values * dtype_size(dataset->base.dtype);
    return true;
}

static bool describe_storage(hdf5_call *call, open_dataset *dataset)
{
    size_t size = (size_t)dataset->rows * dataset->row_size;
    size_t file_size = call->file->size;
    dataset->offset = H5Dget_offset(dataset->id);
    hsize_t stored = dataset->offset == HADDR_UNDEF ? 0 : H5Dget_storage_size(dataset->id);
    if (stored)
        return (stored >= size && dataset->offset <= file_size && size <= file_size - dataset->offset) ||
               hdf5_fail(call, MR_BAD_DATA, "the file is damaged: these values lie outside it");
    dataset->offset = HADDR_UNDEF;
    hid_t creation = hdf5_keep(call, H5Dget_create_plist(dataset->id));
    H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_COMPACT && H5Dget_storage_size(dataset->id) != size)
        return hdf5_fail(call, MR_BAD_DATA, "the file is damaged: these values do not fill their shape");
    hsize_t chunk[H5S_MAX_RANK] = {0};
    if (layout == H5D_CHUNKED && H5Pget_chunk(creation, H5S_MAX_RANK, chunk) != dataset->base.shape.rank)
        return hdf5_fail(call, MR_BAD_DATA, "the file is damaged: its chunks do not fit its shape");
    dataset->base.chunk_rows = (int64_t)chunk[0];
    dataset->base.is_compressed = H5Pget_nfilters(creation) > 0;
    return hdf5_succeeded(call, layout);
}

hdf5_dataset *hdf5_dataset_open(error_state *error, hdf5_file *file, const char *path)
{
    size_t length = strlen(path) + 1;
    open_dataset *dataset = memory_allocate(error, 1, sizeof *dataset + length);
    if (!dataset)
        return NULL;
    dataset->file = file;
    memcpy(dataset->path, path, length);
    hdf5_call call = hdf5_enter(error, file, path);
    dataset->id = hdf5_open_dataset(&call);
    bool opened = dataset->id >= 0 && describe_type(&call, dataset) && describe_shape(&call, dataset) &&
                  describe_storage(&call, dataset) && hdf5_succeeded(&call, H5Iinc_ref(dataset->id));
    hdf5_leave(&call);
    if (opened)
        return &dataset->base;
    memory_free(dataset);
    return NULL;
}

void hdf5_dataset_close(hdf5_dataset *dataset)
{
    if (!dataset)
        return;
    open_dataset *open = (open_dataset *)dataset;
    hdf5_call call = hdf5_enter(NULL, open->file, NULL);
    H5Oclose(open->id);
    hdf5_leave(&call);
    memory_free(open);
}

static bool read_with_library(error_state *error, const open_dataset *dataset, int64_t first, int64_t count,
                              void *values)
{
    const mr_shape *shape = &dataset->base.shape;
    hsize_t start[MR_MAX_RANK] = {(hsize_t)first};
    hsize_t sizes[MR_MAX_RANK] = {(hsize_t)count};
    for (int axis = 1; axis < shape->rank; axis++)
        sizes[axis] = (hsize_t)shape->dims[axis];
    hdf5_call call = hdf5_enter(error, dataset->file, dataset->path);
    hid_t type = hdf5_keep(&call, H5Dget_type(dataset->id));
    hid_t from = hdf5_keep(&call, H5Dget_space(dataset->id));
    hid_t to = hdf5_keep(&call, H5Screate_simple(shape->rank, sizes, NULL));
    bool read = (!shape->rank || hdf5_succeeded(&call, H5Sselect_hyperslab(from, H5S_SELECT_SET, start, NULL,
                                                                           sizes, NULL))) &&
                hdf5_succeeded(&call, H5Dread(dataset->id, type, to, from, H5P_DEFAULT, values));
    hdf5_leave(&call);
    return read;
}

static bool read_plain(error_state *error, const hdf5_file *file, size_t offset, void *values, size_t size)
{
    if (file->descriptor >= 0)
        return file_read_at(error, file->name, file->descriptor, offset, values, size);
    memcpy(values, file->bytes + offset, size);
    return true;
}

bool hdf5_dataset_read_rows(error_state *error, const hdf5_dataset *dataset, int64_t first, int64_t count,
                            void *values)
{
    const open_dataset *open = (const open_dataset *)dataset;
    if (first < 0 || count < 0 || count > open->rows - first)
        return FAIL(error, MR_INVALID_ARGUMENT, "%s: \"%s\" has only %" PRId64 " rows", open->file->name,
                    open->path, open->rows);
    size_t size = (size_t)count * open->row_size;
    if (!size)
        return true;
    if (open->offset == HADDR_UNDEF
            ? !read_with_library(error, open, first, count, values)
            : !read_plain(error, open->file, open->offset + (size_t)first * open->row_size, values, size))
        return false;
    if (open->is_swapped)
        dtype_swap_bytes(values, dataset->dtype, size / dtype_size(dataset->dtype));
    for (size_t i = 0; dataset->dtype == MR_BOOL && i < size; i++)
        ((uint8_t *)values)[i] = ((uint8_t *)values)[i] != 0;
    return true;
}

bool hdf5_dataset_read(error_state *error, const hdf5_dataset *dataset, mr_dtype dtype, void *values)
{
    int64_t rows = ((const open_dataset *)dataset)->rows;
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
