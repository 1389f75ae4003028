/* A file's bytes as a list of pieces, so that large arrays can be written from where they lie. */
#ifndef CORE_STORAGE_PIECES_H
#define CORE_STORAGE_PIECES_H

#include "core/storage/file.h"

typedef struct file_piece {
    const void *bytes;
    size_t size;
} file_piece;
typedef LIST(file_piece) piece_list;

/* A copy of them all, for memory_free. */
void *pieces_join(error_state *error, piece_list pieces, size_t *size);

bool pieces_append(file_writer *writer, piece_list pieces);

/* As file_replace. */
bool pieces_save(error_state *error, const char *path, piece_list pieces);

#endif
