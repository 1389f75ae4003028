/* Normal forms from utf8proc's parts. Its whole would change inert characters, and takes quadratic time to
 * order a long run of marks. */
#include "data/tokenizers/unicode/normal_forms.h"

#include "data/tokenizers/unicode/unicode.h"

#include <stdlib.h>

enum {
    LONGEST_DECOMPOSITION = 18,
    HANGUL_BEFORE_TAILS = 0x11A7, /* utf8proc 2.8 swallows it after a syllable */
};

/* Decomposed characters that wait for those that follow. */
typedef struct pending {
    text *out;
    unsigned form;
    LIST(int32_t) codes;
    LIST(uint64_t) keys;
} pending;

static int combining_class(int32_t code)
{
    return utf8proc_get_property(code)->combining_class;
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* A key is the class, the place, which keeps the sort stable, and the code. */
static void order_marks(pending *self, int32_t *marks, size_t count)
{
    enum {
        CODE_BITS = 21,
        CLASS_SHIFT = 56
    };
    if (!arena_reserve(self->out->memory, &self->keys.items, &self->keys.capacity, count, sizeof(uint64_t)))
        return;
    for (size_t i = 0; i < count; i++)
        self->keys.items[i] = (uint64_t)combining_class(marks[i]) << CLASS_SHIFT | i << CODE_BITS | marks[i];
    qsort(self->keys.items, count, sizeof(uint64_t), compare_keys);
    for (size_t i = 0; i < count; i++)
        marks[i] = self->keys.items[i] & ((1 << CODE_BITS) - 1);
}

static void flush(pending *self)
{
    int32_t *codes = self->codes.items;
    size_t count = self->codes.count;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && combining_class(codes[end]);)
            end++;
        if (end - start > 1)
            order_marks(self, codes + start, end - start);
    }
    if (count && self->form & FORM_COMPOSED)
        count = (size_t)utf8proc_normalize_utf32(codes, (ssize_t)count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (size_t i = 0; i < count; i++)
        text_append_character(self->out, codes[i]);
    self->codes.count = 0;
}

static void decompose(pending *self, int32_t code)
{
    if (!arena_reserve(self->out->memory, &self->codes.items, &self->codes.capacity,
                       self->codes.count + LONGEST_DECOMPOSITION, sizeof code))
        return;
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (self->form & FORM_COMPATIBLE ? UTF8PROC_COMPAT : 0);
    self->codes.count += (size_t)utf8proc_decompose_char(code, self->codes.items + self->codes.count,
                                                         LONGEST_DECOMPOSITION, options, NULL);
}

void normal_form_append(text *out, text_span source, unsigned form)
{
    pending self = {.out = out, .form = form};
    for (size_t at = 0; at < source.length;) {
        size_t start = at, plain = utf8_ascii_length(span_from(source, at));
        if (plain > 1) { /* the last may take a mark */
            at += plain - 1;
        } else {
            int32_t code = utf8_next(source, &at);
            if (code != HANGUL_BEFORE_TAILS && !unicode_is(code, TRAIT_INERT)) {
                decompose(&self, code);
                continue;
            }
        }
        flush(&self);
        text_append_span(out, span_between(source, start, at));
    }
    flush(&self);
}
