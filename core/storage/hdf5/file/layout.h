/* What an HDF5 dataset or attribute holds, and how its values are stored. */
#ifndef CORE_STORAGE_HDF5_FILE_LAYOUT_H
#define CORE_STORAGE_HDF5_FILE_LAYOUT_H

#include "core/base/array.h"
#include "core/base/error.h"

enum {
    HDF5_MOST_FILTERS = 32,
    HDF5_MOST_TEXT_BYTES = 1 << 30, /* in one attribute or dataset */
};

/* Beside the values of mr_dtype. */
enum {
    HDF5_TEXT = -1,
    HDF5_RECORDS = -2,
    HDF5_UNUSUAL_NUMBERS = -3,
};

typedef enum hdf5_storage {
    HDF5_PLAIN,
    HDF5_COMPACT,
    HDF5_UNWRITTEN,
    HDF5_CHUNKED,
    HDF5_CHUNKED_WITH_RAW_EDGES,
    HDF5_EXTERNAL_STORAGE,
    HDF5_VIRTUAL,
} hdf5_storage;

/* The format's own numbers. Those after these belong to plugins. */
typedef enum hdf5_filter {
    HDF5_DEFLATE = 1,
    HDF5_SHUFFLE,
    HDF5_FLETCHER32,
    HDF5_SZIP,
    HDF5_NBIT,
    HDF5_SCALE_OFFSET,
} hdf5_filter;

/* It comes from the parser, so any field may hold anything until one of the checks below has passed. */
typedef struct hdf5_layout {
    int32_t type, is_swapped;
    int32_t storage, filter_count;
    uint16_t filters[HDF5_MOST_FILTERS]; /* in the order of writing */
    int64_t rank, dims[MR_MAX_RANK], chunk[MR_MAX_RANK];
    uint64_t count, width; /* of the values, and of each in bytes */
    uint64_t offset, size; /* of what is stored, if it is plain or compact */
    uint8_t fill[8];       /* what was never written, in the file's byte order */
} hdf5_layout;

typedef struct hdf5_chunk {
    uint64_t number; /* in the grid of chunks, by rows */
    uint64_t offset;
    uint32_t size;
    uint32_t skipped_filters; /* a bit for each */
} hdf5_chunk;

/* Whether the values can be read as strings, or as an array. The errors name no file. */
bool hdf5_layout_check_text(error_state *error, const hdf5_layout *layout);
bool hdf5_layout_check_array(error_state *error, const hdf5_layout *layout);

/* The rest is for an array that has passed its check. */
mr_shape hdf5_layout_shape(const hdf5_layout *layout);
size_t hdf5_layout_row_bytes(const hdf5_layout *layout);
bool hdf5_layout_is_chunked(const hdf5_layout *layout);

/* Whether only the HDF5 library can unpack its chunks. */
bool hdf5_layout_needs_library(const hdf5_layout *layout);

size_t hdf5_layout_chunk_bytes(const hdf5_layout *layout);

/* The number of chunks in the grid of this axis and those after it. */
uint64_t hdf5_layout_chunks_from(const hdf5_layout *layout, int axis);
void hdf5_layout_chunk_origin(const hdf5_layout *layout, uint64_t number, int64_t origin[MR_MAX_RANK]);

#endif
