/* A text file with an index of its lines, or of passages of several. */
#ifndef DATA_SOURCES_LINES_H
#define DATA_SOURCES_LINES_H

#include "data/engine/dataset.h"
#include "data/sources/text_file.h"

typedef struct line_span {
    size_t offset, size;
    int64_t line; /* its first, from 1 */
} line_span;

/* It is the first member of its source's settings. */
typedef struct line_file {
    text_file text;
    LIST(line_span) spans;
} line_file;

typedef struct line_cutting {
    size_t least_bytes; /* a span ends with the first line that makes it this long, */
    size_t ample_bytes; /* or with the first space that makes it this long */
    bool drops_blank;
    bool ends_at_return; /* a carriage return alone ends a line too */
} line_cutting;

/* Indexes the source's file, and gives the source its size and its fingerprint. `encoding` may be NULL. */
bool line_file_open(mr_dataset *source, const char *encoding, line_cutting cutting);

/* A span with a NUL after it. NULL on failure. */
const char *line_file_read(error_state *error, scratch *memory, const line_file *self, int64_t index);

/* For its source's kind. */
void line_file_describe(const mr_dataset *source, int64_t index, origin_string *out);
uint64_t line_file_identify(const mr_dataset *source, int64_t index);
void line_file_close(void *settings);

/* Plain text as passages of a few kilobytes, which together are the whole file. A split divides those. */
mr_dataset *passages_source(mr_context *mr, const char *path, const char *encoding);

#endif
