/* A text file as UTF-8, by offset. One in another encoding is converted whole, in memory. */
#ifndef DATA_SOURCES_TEXT_FILE_H
#define DATA_SOURCES_TEXT_FILE_H

#include "data/engine/scratch.h"
#include "data/sources/byte_file.h"

#define STANDARD_INPUT_NAME "standard input"

typedef struct text_file {
    const char *path; /* not copied */
    size_t size;
    byte_file *stored;
    const char *converted; /* NULL if it is stored as UTF-8 */
    scratch memory;
} text_file;

/* `declared` is its encoding, or NULL. Close the file even after a failure. */
bool text_file_open(error_state *error, const char *path, const char *declared, text_file *file);

/* Likewise for the rest of standard input, which it reads now. */
bool text_file_open_input(error_state *error, const char *declared, text_file *file);
void text_file_close(text_file *file);

/* Reads it through, and fails with the line of anything that is not text. */
bool text_file_check(error_state *error, const text_file *file);

/* Reads `size` bytes, or as many as there are, which `got` tells. Threads may share the file. */
bool text_file_read(error_state *error, const text_file *file, size_t offset, void *bytes, size_t size,
                    size_t *got);

#endif
