/* A file that is read where it lies in the system's cache, for as long as any handle holds it. */
#ifndef CORE_STORAGE_MAPPED_FILE_H
#define CORE_STORAGE_MAPPED_FILE_H

#include "core/context/object.h"

typedef struct mapped_file {
    object base;
    const char *path;
    const uint8_t *bytes; /* read-only; NULL if the file is empty */
    size_t size;
} mapped_file;

mapped_file *mapped_file_open(mr_context *mr, const char *path);

#endif
