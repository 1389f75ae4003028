/* A file that is read where it lies in the system's cache, for as long as any handle holds it. */
#ifndef CORE_STORAGE_MAPPED_FILE_H
#define CORE_STORAGE_MAPPED_FILE_H

#include "core/context/object.h"

typedef struct mapped_file {
    object base;
    const char *path;
    const uint8_t *bytes; /* read-only; NULL if the file is empty */
    size_t size;
    const char *absolute_path;
    uint64_t hash; /* 0 until mapped_file_hash */
} mapped_file;

mapped_file *mapped_file_open(mr_context *mr, const char *path);

/* Takes the pages of these bytes out of the process's resident memory. They come back when they are read. */
void mapped_file_release(const mapped_file *file, size_t offset, size_t size);

/* Of its content, and never 0. The first call reads the whole file, and leaves none of it resident. */
uint64_t mapped_file_hash(mapped_file *file);

#endif
