/* The contents of a catalog's entry, which the parser is asked for if the catalog leaves them out. */
#ifndef CORE_STORAGE_HDF5_CONTENTS_H
#define CORE_STORAGE_HDF5_CONTENTS_H

#include "core/storage/hdf5/file/file.h"

typedef struct hdf5_contents {
    const char *bytes;
    size_t size;
    void *owned; /* for memory_free */
} hdf5_contents;

bool hdf5_read_contents(error_state *error, hdf5_file *file, const char *path, const hdf5_entry *entry,
                        hdf5_contents *contents);

#endif
