/* An HDF5 file's groups, datasets and attributes as plain data, which the parser makes and nobody trusts.
 *
 * A catalog is a run of entries, the root's first. Each is its facts, its name and its contents, and the last
 * two are each followed by zeros, at least one, up to a multiple of eight bytes. */
#ifndef CORE_STORAGE_HDF5_FILE_CATALOG_H
#define CORE_STORAGE_HDF5_FILE_CATALOG_H

#include "core/storage/hdf5/file/layout.h"

/* From the parser. A zero follows the bytes, which are for memory_free. */
typedef struct hdf5_answer {
    char *bytes;
    size_t size;
} hdf5_answer;

typedef enum hdf5_kind {
    HDF5_GROUP,
    HDF5_VALUES, /* a dataset or an attribute */
    HDF5_NAMED_TYPE,
    HDF5_EXTERNAL_LINK,
    HDF5_DANGLING_LINK,
} hdf5_kind;

typedef struct hdf5_range {
    uint32_t first, count; /* of entries */
} hdf5_range;

typedef struct hdf5_facts {
    int32_t kind;
    int32_t is_deferred; /* the contents are large, so they come only when they are asked for */
    hdf5_range members;  /* sorted by name; all links to a group share them */
    hdf5_range attributes;
    uint64_t name_size, contents_size;
    hdf5_layout layout;
} hdf5_facts;

/* The contents are strings that each end with a zero, compact values, or hdf5_chunks in order. */
typedef struct hdf5_entry {
    const hdf5_facts *facts;
    const char *name, *contents;
} hdf5_entry;

static inline size_t hdf5_padded(size_t size)
{
    return size + 8 - size % 8;
}

#endif
