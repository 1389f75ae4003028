/* Where the tokenizers library and the Unicode of our own libraries disagree. */
#ifndef DATA_TOKENIZERS_UNICODE_REVISIONS_H
#define DATA_TOKENIZERS_UNICODE_REVISIONS_H

#include <stddef.h>
#include <stdint.h>

typedef struct revision {
    int32_t first, last;
    unsigned traits;
    int32_t stand_in; /* an old character of the same category and length in UTF-8; 0 if none is needed */
    int32_t to_lower; /* what to add for the lower case; 0 if utf8proc knows */
} revision;

extern const uint8_t ascii_traits[128];
extern const revision unicode_revisions[]; /* in order */
extern const size_t unicode_revision_count;

#endif
