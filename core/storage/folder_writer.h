/* Replacing a folder whole or not at all. */
#ifndef CORE_STORAGE_FOLDER_WRITER_H
#define CORE_STORAGE_FOLDER_WRITER_H

#include "core/storage/file.h"

/* A folder that replaces `path`, or what it links to, and keeps its owners and permissions. All that the old
 * one held is lost, so the caller decides whether it may be replaced. */
typedef struct folder_writer {
    error_state *error;
    arena memory;
    const char *temporary; /* an empty folder beside the target; fill it with file_writer and folder_create */
    const char *path, *target;
    const char *claim; /* a temporary file, which tells others whether the writer is alive */
    int descriptor;    /* of the claim */
} folder_writer;

/* Makes any parents that are missing, and removes what dead writers left beside the folder. After a
 * successful open, call either commit or abandon. A failed commit has abandoned the folder. */
bool folder_writer_open(folder_writer *writer, error_state *error, const char *path);

/* Swaps the folders, syncs their parent and removes the old one. A file system that cannot swap, such as NFS,
 * takes two renames: a crash between them leaves the old folder under a name that ends with ".previous". */
bool folder_writer_commit(folder_writer *writer);
void folder_writer_abandon(folder_writer *writer);

#endif
