/* Which layouts can be read, and their geometry. */
#include "core/storage/hdf5/file/layout.h"

#include <inttypes.h>
#include <string.h>

static bool damaged(error_state *error, const char *cause)
{
    return FAIL(error, MR_BAD_DATA, "the file is damaged: %s; copy or download it again", cause);
}

static bool keeps_to_its_file(error_state *error, const hdf5_layout *layout)
{
    if (layout->storage == HDF5_VIRTUAL)
        return FAIL(error, MR_UNSUPPORTED,
                    "this is a virtual dataset, which reads other files; copy the data into the file");
    if (layout->storage == HDF5_EXTERNAL_STORAGE)
        return FAIL(error, MR_UNSUPPORTED,
                    "its values are in external storage, which is never read; copy them into the file");
    if (layout->storage < 0 || layout->storage > HDF5_VIRTUAL || layout->filter_count < 0 ||
        layout->filter_count > HDF5_MOST_FILTERS)
        return damaged(error, "its storage is of no known kind");
    for (int i = 0; i < layout->filter_count; i++)
        if (layout->filters[i] > HDF5_SCALE_OFFSET)
            return FAIL(error, MR_UNSUPPORTED,
                        "it needs the filter plugin %d, and plugins are never loaded; save it with gzip "
                        "or without compression",
                        layout->filters[i]);
    return true;
}

bool hdf5_layout_check_text(error_state *error, const hdf5_layout *layout)
{
    if (!keeps_to_its_file(error, layout))
        return false;
    if (!layout->count)
        return true;
    if (layout->type != HDF5_TEXT)
        return FAIL(error, MR_UNSUPPORTED, "text is needed here");
    return (layout->width && layout->width <= HDF5_MOST_TEXT_BYTES &&
            layout->count <= HDF5_MOST_TEXT_BYTES / (layout->width + 2 * sizeof(char *))) ||
           FAIL(error, MR_UNSUPPORTED, "its text is over the limit of %d bytes", HDF5_MOST_TEXT_BYTES);
}

static bool check_type(error_state *error, const hdf5_layout *layout)
{
    if (layout->type == HDF5_TEXT || layout->type == HDF5_RECORDS)
        return FAIL(error, MR_UNSUPPORTED, "it holds %s, and plain numbers are needed",
                    layout->type == HDF5_TEXT ? "text" : "records or sequences");
    return (layout->type >= 0 && layout->type <= MR_BOOL && layout->width == dtype_size(layout->type)) ||
           FAIL(error, MR_UNSUPPORTED, "its numbers are of an unusual type; save them as float32");
}

static bool check_shape(error_state *error, const hdf5_layout *layout)
{
    if (layout->rank < 0 || layout->rank > MR_MAX_RANK)
        return FAIL(error, MR_UNSUPPORTED, "its %" PRId64 " axes are over the limit of %d", layout->rank,
                    MR_MAX_RANK);
    mr_shape shape = hdf5_layout_shape(layout);
    if (mr_shape_size(shape) < 0 || mr_shape_size(shape_without_first(shape)) < 0)
        return FAIL(error, MR_UNSUPPORTED, "its shape, %s, is over the limit of %" PRId64 " values",
                    shape_text(shape).text, MOST_ARRAY_VALUES);
    return layout->count == (uint64_t)mr_shape_size(shape) || damaged(error, "its shape is impossible");
}

/* The format keeps a chunk under 4 GiB. */
static bool has_sound_chunks(const hdf5_layout *layout)
{
    uint64_t room = UINT32_MAX / layout->width;
    for (int axis = 0; axis < layout->rank; axis++)
        room = layout->chunk[axis] > 0 ? room / (uint64_t)layout->chunk[axis] : 0;
    return layout->rank && room;
}

bool hdf5_layout_check_array(error_state *error, const hdf5_layout *layout)
{
    if (!keeps_to_its_file(error, layout) || !check_type(error, layout) || !check_shape(error, layout))
        return false;
    if (hdf5_layout_is_chunked(layout))
        return has_sound_chunks(layout) || damaged(error, "its chunks do not fit its shape");
    uint64_t size = layout->count * layout->width;
    return layout->storage == HDF5_UNWRITTEN || layout->size == size ||
           (layout->storage == HDF5_PLAIN && layout->size > size) ||
           damaged(error, "its values do not fill its shape");
}

mr_shape hdf5_layout_shape(const hdf5_layout *layout)
{
    mr_shape shape = {.rank = (int)layout->rank};
    memcpy(shape.dims, layout->dims, (size_t)shape.rank * sizeof *shape.dims);
    return shape;
}

size_t hdf5_layout_row_bytes(const hdf5_layout *layout)
{
    return (size_t)mr_shape_size(shape_without_first(hdf5_layout_shape(layout))) * layout->width;
}

bool hdf5_layout_is_chunked(const hdf5_layout *layout)
{
    return layout->storage == HDF5_CHUNKED || layout->storage == HDF5_CHUNKED_WITH_RAW_EDGES;
}

bool hdf5_layout_needs_library(const hdf5_layout *layout)
{
    bool needs = layout->storage == HDF5_CHUNKED_WITH_RAW_EDGES;
    for (int i = 0; layout->storage == HDF5_CHUNKED && i < layout->filter_count; i++)
        needs |= layout->filters[i] < HDF5_DEFLATE || layout->filters[i] > HDF5_FLETCHER32;
    return needs;
}

size_t hdf5_layout_chunk_bytes(const hdf5_layout *layout)
{
    size_t bytes = layout->width;
    for (int axis = 0; axis < layout->rank; axis++)
        bytes *= (size_t)layout->chunk[axis];
    return bytes;
}

static uint64_t chunks_along(const hdf5_layout *layout, int axis)
{
    return ((uint64_t)layout->dims[axis] + (uint64_t)layout->chunk[axis] - 1) / (uint64_t)layout->chunk[axis];
}

uint64_t hdf5_layout_chunks_from(const hdf5_layout *layout, int axis)
{
    uint64_t count = 1;
    for (; axis < layout->rank; axis++)
        count *= chunks_along(layout, axis);
    return count;
}

void hdf5_layout_chunk_origin(const hdf5_layout *layout, uint64_t number, int64_t origin[MR_MAX_RANK])
{
    for (int axis = (int)layout->rank - 1; axis >= 0; axis--) {
        origin[axis] = (int64_t)(number % chunks_along(layout, axis)) * layout->chunk[axis];
        number /= chunks_along(layout, axis);
    }
}
