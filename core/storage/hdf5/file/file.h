/* What an hdf5_file is made of. */
#ifndef CORE_STORAGE_HDF5_FILE_FILE_H
#define CORE_STORAGE_HDF5_FILE_FILE_H

#include "core/storage/file.h"
#include "core/storage/hdf5/file/catalog.h"

#include <pthread.h>
#include <sys/types.h>

/* A stretch of a file that is being built whose bytes stay with the caller. */
typedef struct hdf5_extent {
    size_t offset, size;
    const char *bytes;
} hdf5_extent;

typedef struct hdf5_file {
    int descriptor; /* -1 for a file in memory */
    char *bytes;    /* borrowed if `capacity` is 0 */
    size_t size;

    /* Of a file that is read. */
    size_t start; /* in what the descriptor reads */
    bool is_trusted;
    hdf5_answer catalog;
    hdf5_entry *entries; /* the root is the first */
    struct {
        pthread_mutex_t lock;
        pid_t process; /* 0 if none is running */
        int socket;
    } parser;

    /* Of a file that is being built. Its `bytes` leave out the extents, which its `size` counts. */
    int64_t id, driver;
    struct built_file *built; /* the driver's */
    size_t capacity;
    hdf5_extent *extents; /* in order */
    size_t extent_count, extent_bytes;
    const void *lasting; /* values that may become an extent */

    char name[];
} hdf5_file;

hdf5_file *hdf5_file_new(error_state *error, const char *name);

/* Fails if they do not lie inside the file. Threads may share it. */
bool hdf5_read_bytes(error_state *error, const hdf5_file *file, uint64_t offset, void *bytes, size_t size);

/* Puts the file's name and the path, which may be NULL, before the error. Returns false. */
bool hdf5_prefix_error(error_state *error, const hdf5_file *file, const char *path);

/* Sets the error, and returns false. */
bool hdf5_damaged(error_state *error, const hdf5_file *file, const char *cause);

/* catalog.c */

/* Checks a catalog and makes it the file's, which owns its bytes in any case. */
bool hdf5_catalog_adopt(error_state *error, hdf5_file *file, hdf5_answer catalog);

/* The entry at a path, or its attribute if `name` is not NULL; NULL if there is none. An external link stands
 * for all that may lie behind it. */
const hdf5_entry *hdf5_catalog_find(const hdf5_file *file, const char *path, const char *name);

/* Likewise, but it is an error unless there is one of this kind. */
const hdf5_entry *hdf5_catalog_need(error_state *error, const hdf5_file *file, const char *path,
                                    const char *name, hdf5_kind kind);

#endif
