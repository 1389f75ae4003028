/* Searches for a text or a regular expression, as Oniguruma does for the tokenizers library. */
#ifndef DATA_TOKENIZERS_UNICODE_PATTERN_H
#define DATA_TOKENIZERS_UNICODE_PATTERN_H

#include "data/tokenizers/base/span.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct pattern {
    text_span literal;
    pcre2_code *expression; /* NULL for a literal */
} pattern;

/* Refuses syntax that Oniguruma reads otherwise than PCRE2. Free the pattern before the arena. */
bool pattern_compile(arena *memory, text_span source, pattern *out);
void pattern_free(pattern *self);

/* One thread's search. Start it as {.copy.memory = arena}, and use it for one subject after another. */
typedef struct pattern_search {
    size_t start, end; /* of the last match */
    bool has_matched;
    text_span subject;
    text copy; /* of the subject, if it needs stand-ins */
    pcre2_match_data *match;
    pcre2_match_context *limits;
} pattern_search;

bool pattern_begin(const pattern *self, pattern_search *search, text_span subject);

/* False at the end, and after an error. */
bool pattern_next(const pattern *self, pattern_search *search);

#endif
