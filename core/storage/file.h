/* Files: the one seam that reading and durable writing pass through. Every error names the path. */
#ifndef CORE_STORAGE_FILE_H
#define CORE_STORAGE_FILE_H

#include "core/base/memory.h"

/* Sets the error "PATH: cannot ACTION: " with errno's cause and a remedy. Returns false. */
bool file_fail(error_state *error, const char *path, const char *action);

/* Reads a whole file of at most `limit` bytes, and adds a NUL after them. Free it with memory_free. */
void *file_read(error_state *error, const char *path, size_t limit, size_t *size);

/* Opens a regular file for reading, and returns a descriptor to close, or -1. */
int file_open(error_state *error, const char *path, size_t *size);

typedef struct file_part {
    int descriptor;
    size_t start, size;
} file_part;

/* Reads exactly `size` bytes. Threads may share the descriptor. */
bool file_read_at(error_state *error, const char *path, int descriptor, size_t offset, void *bytes,
                  size_t size);

/* Reads a file's start into `head`, which has room for `*size` bytes, and sets that to how many there were.
 */
bool file_read_head(error_state *error, const char *path, void *head, size_t *size);

bool file_exists(const char *path);
bool file_is_in(arena *memory, const char *folder, const char *name);
bool file_is_folder(const char *path);

/* Whether both exist and are one file or folder, under whatever names. */
bool file_is_same(const char *first, const char *second);

/* Whether the path ends with `suffix`, in any letter case. */
bool file_has_suffix(const char *path, const char *suffix);

/* A file that replaces `path`, or what it links to, whole or not at all, and keeps its owners and
 * permissions. Its bytes go to a temporary file beside it. Opening one removes what dead writers left in that
 * folder. */
typedef struct file_writer {
    error_state *error;
    arena memory;
    const char *path, *target, *temporary; /* the target is the path with its links followed */
    int descriptor;
} file_writer;

/* After a successful open, call either commit or abandon. A failed commit has abandoned the file. */
bool file_writer_open(file_writer *writer, error_state *error, const char *path);
bool file_writer_append(file_writer *writer, const void *bytes, size_t size);
bool file_writer_commit(file_writer *writer); /* syncs, renames, and syncs the folder */
void file_writer_abandon(file_writer *writer);

/* Opens, appends and commits. */
bool file_replace(error_state *error, const char *path, const void *bytes, size_t size);

/* For a log, which grows in place: makes the file if need be, and returns a descriptor to close, or -1. */
int file_open_to_append(error_state *error, const char *path);
bool file_append(error_state *error, const char *path, int descriptor, const void *bytes, size_t size);
bool file_sync(error_state *error, const char *path, int descriptor);

/* Whether a name is that of a writer's temporary file, which a crash may leave behind. */
bool file_is_temporary(const char *name);

/* Fails now if a file could not be written to `path` later. */
bool file_check_writable(error_state *error, const char *path);

bool file_rename(error_state *error, const char *from, const char *to);
bool file_remove(error_state *error, const char *path); /* a missing file is no error */

/* Swaps two names of one folder in one step. False with no error if the file system cannot. */
bool file_exchange(error_state *error, const char *first, const char *second);

/* Makes a folder and any of its parents that are missing. */
bool folder_create(error_state *error, const char *path);

/* Removes a folder with all that is in it, as far as it can, and returns whether it is gone. It follows no
 * link and enters no other file system. */
bool folder_discard(const char *path);

typedef LIST(const char *) name_list;
void name_list_sort(name_list *names); /* bytewise */

/* The names in a folder, sorted, without "." and "..". */
bool folder_list(arena *memory, const char *path, name_list *names);

#endif
