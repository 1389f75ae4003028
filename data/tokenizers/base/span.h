/* Stretches of text, and lists of ids. */
#ifndef DATA_TOKENIZERS_BASE_SPAN_H
#define DATA_TOKENIZERS_BASE_SPAN_H

#include "core/base/text/text.h"

#include <stdint.h>
#include <string.h>

typedef struct text_span {
    const char *bytes; /* UTF-8 */
    size_t length;
} text_span;

typedef LIST(int32_t) token_list;

static inline text_span span_of(const char *string)
{
    return (text_span){string, strlen(string)};
}

static inline text_span span_of_text(const text *source)
{
    return (text_span){source->length ? source->bytes : "", source->length};
}

static inline text_span span_between(text_span whole, size_t start, size_t end)
{
    return (text_span){whole.bytes + start, end - start};
}

static inline text_span span_from(text_span whole, size_t start)
{
    return span_between(whole, start, whole.length);
}

static inline bool span_starts_with(text_span whole, text_span start)
{
    return whole.length >= start.length && (!start.length || !memcmp(whole.bytes, start.bytes, start.length));
}

static inline bool span_equal(text_span a, text_span b)
{
    return a.length == b.length && span_starts_with(a, b);
}

/* The place of the first `part` at or after `from`, or the length of the whole. */
static inline size_t span_find(text_span whole, text_span part, size_t from)
{
    const char *found = memmem(whole.bytes + from, whole.length - from, part.bytes, part.length);
    return found ? (size_t)(found - whole.bytes) : whole.length;
}

static inline void text_append_span(text *out, text_span span)
{
    text_append_bytes(out, span.bytes, span.length);
}

/* Appends the source with `content` in place of each `old`, which is not empty. */
static inline void text_append_replacing(text *out, text_span source, text_span old, text_span content)
{
    size_t done = 0;
    for (size_t at; (at = span_find(source, old, done)) < source.length; done = at + old.length) {
        text_append_span(out, span_between(source, done, at));
        text_append_span(out, content);
    }
    text_append_span(out, span_from(source, done));
}

#endif
