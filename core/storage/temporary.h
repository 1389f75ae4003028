/* Temporary files. A name tells who made the file, so that those of dead processes can be removed. */
#ifndef CORE_STORAGE_TEMPORARY_H
#define CORE_STORAGE_TEMPORARY_H

#include "core/storage/file.h"

#include <limits.h>
#include <sys/types.h>

/* Makes a file beside `target` under a name that no other process or host has. Returns a descriptor, which
 * must stay open for as long as the file is in use, or -1 with errno set. */
int temporary_create(const char *target, mode_t mode, char path[PATH_MAX]);

/* A folder whose name is a temporary file's and this lasts as long as that file. */
#define TEMPORARY_FOLDER_SUFFIX ".folder"

typedef enum temporary_state {
    TEMPORARY_ABANDONED,
    TEMPORARY_RECENT, /* its maker is out of sight, on another host or in another container */
    TEMPORARY_IN_USE,
} temporary_state;

/* The liveliest of a folder's temporary files whose names begin with `prefix`, but for the one called
 * `except`. One counts as recent for `seconds` after its last change. */
temporary_state temporary_survey(const char *folder, const char *prefix, const char *except, int seconds);

/* Removes a folder's abandoned temporary files and their folders, as far as it can. */
void temporary_sweep(const char *folder);

#endif
