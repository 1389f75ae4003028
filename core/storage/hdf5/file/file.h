/* What an hdf5_file is made of. */
#ifndef CORE_STORAGE_HDF5_FILE_FILE_H
#define CORE_STORAGE_HDF5_FILE_FILE_H

#include "core/storage/file.h"
#include "core/storage/hdf5/file/catalog.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct hdf5_file {
    int descriptor; /* -1 for a file in memory */
    char *bytes;    /* borrowed if `capacity` is 0 */
    size_t size;

    /* Of a file that is read. */
    bool is_trusted;
    hdf5_answer catalog;
    hdf5_entry *entries; /* the root is the first */
    struct {
        pthread_mutex_t lock;
        pid_t process; /* 0 if none is running */
        int socket;
    } parser;

    /* Of a file that is being built. */
    int64_t id;
    size_t capacity;
    char *spare; /* see hdf5_image_reserve */
    size_t spare_capacity;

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
