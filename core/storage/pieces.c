/* A file's bytes as a list of pieces. */
#include "core/storage/pieces.h"

#include <string.h>

void *pieces_join(error_state *error, piece_list pieces, size_t *size)
{
    *size = 0;
    for (size_t i = 0; i < pieces.count; i++)
        *size += pieces.items[i].size;
    char *bytes = memory_allocate_aligned(error, *size, 1);
    char *next = bytes;
    for (size_t i = 0; bytes && i < pieces.count; i++)
        next = mempcpy(next, pieces.items[i].bytes, pieces.items[i].size);
    return bytes;
}

bool pieces_append(file_writer *writer, piece_list pieces)
{
    for (size_t i = 0; i < pieces.count; i++)
        if (!file_writer_append(writer, pieces.items[i].bytes, pieces.items[i].size))
            return false;
    return true;
}

bool pieces_save(error_state *error, const char *path, piece_list pieces)
{
    file_writer writer;
    if (!file_writer_open(&writer, error, path))
        return false;
    if (pieces_append(&writer, pieces))
        return file_writer_commit(&writer);
    file_writer_abandon(&writer);
    return false;
}
