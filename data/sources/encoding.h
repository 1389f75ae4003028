/* Text is UTF-8, or what its byte order mark or its reader declares. iconv does the rest. */
#ifndef DATA_SOURCES_ENCODING_H
#define DATA_SOURCES_ENCODING_H

#include "data/engine/scratch.h"

typedef struct text_encoding {
    const char *name;  /* iconv's, or NULL for UTF-8 */
    size_t mark_bytes; /* before the text */
} text_encoding;

/* That of a text which starts with `head`. `declared` may be NULL. */
text_encoding encoding_of(const void *head, size_t size, const char *declared);

/* Fails if iconv does not know the name, which may be NULL. */
bool encoding_check_name(error_state *error, const char *path, const char *name);

/* A file's contents as UTF-8, in `memory` or where they lie. Changes `size` to match. NULL on failure. */
const char *encoding_to_utf8(error_state *error, scratch *memory, const char *path, const char *declared,
                             const char *bytes, size_t *size);

/* How many bytes at the start are whole characters of UTF-8, none of them NUL. */
size_t utf8_text_length(const char *bytes, size_t size);
bool utf8_is_valid(const uint8_t *bytes, size_t size);

/* The place in a text that is read in pieces. Start one as zero. */
typedef struct line_counter {
    int64_t ended;
    char last;
} line_counter;

void lines_count(line_counter *lines, const char *bytes, size_t size);

/* Fails, saying that what follows the counted lines is not text in the encoding `name`. */
bool encoding_refuse(error_state *error, const char *path, const char *name, line_counter lines);

#endif
