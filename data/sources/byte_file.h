/* The bytes of a plain file, a gzip file or a zip archive's member, by offset. Errors name the file. */
#ifndef DATA_SOURCES_BYTE_FILE_H
#define DATA_SOURCES_BYTE_FILE_H

#include "core/storage/file.h"

/* What a source may keep in memory of one array or table. Where the only other way is to read it as a stream,
 * which cannot be shuffled fully, it may keep more. */
#define MEMORY_BUDGET ((size_t)64 << 20)
#define STREAM_MEMORY_BUDGET ((size_t)256 << 20)

typedef struct byte_file {
    const char *path;
    const char *member; /* NULL outside an archive */
    size_t size;        /* SIZE_MAX for gzip, which does not tell */
    bool is_compressed; /* going back then starts again, and only one thread may read */
} byte_file;

/* Each returns NULL on failure. The strings are not copied. The first unpacks gzip if it is allowed to. */
byte_file *byte_file_open(error_state *error, const char *path, bool may_be_gzip);
byte_file *byte_file_open_member(error_state *error, const char *path, const char *member);
void byte_file_close(byte_file *file); /* NULL is ignored */

/* Reads `size` bytes, or as many as there are, which `got` tells. Threads may share a file that is not
 * compressed, unless it is a member within the memory budget. */
bool byte_file_read_some(error_state *error, byte_file *file, size_t offset, void *bytes, size_t size,
                         size_t *got);

/* Fails, saying that the file is truncated, if it has fewer. */
bool byte_file_read(error_state *error, byte_file *file, size_t offset, void *bytes, size_t size);
bool byte_file_truncated(error_state *error, const byte_file *file);

/* Checks the checksums of a gzip file or an archive's member, by reading what has not been read in order. */
bool byte_file_verify(error_state *error, byte_file *file);

/* Serves a plain file from memory from now on, if it is within the budget. */
bool byte_file_keep(error_state *error, byte_file *file);

#endif
