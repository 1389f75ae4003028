/* Text as people's programs save it, turned into UTF-8. */
#ifndef DATA_SOURCES_ENCODING_H
#define DATA_SOURCES_ENCODING_H

#include "data/engine/scratch.h"

typedef enum encoding {
    ENCODING_BYTES, /* UTF-8, or Windows-1252 where it is not valid as that */
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
} encoding;

/* Tells the encoding from a text's first bytes, and the size of its byte order mark. */
encoding encoding_detect(const uint8_t *head, size_t size, size_t *mark_bytes);

/* Returns a copy that ends with NUL, and changes `size` to its length. NULL on failure. */
char *encoding_to_utf8(error_state *error, scratch *memory, encoding from, const uint8_t *bytes,
                       size_t *size);

bool utf8_is_valid(const uint8_t *bytes, size_t size);

#endif
