/* Python's operations on strings, by which chat templates and sentence-transformers are defined. */
#ifndef DATA_TOKENIZERS_UNICODE_PYTHON_STRINGS_H
#define DATA_TOKENIZERS_UNICODE_PYTHON_STRINGS_H

#include "data/tokenizers/base/span.h"

/* str.strip and str.lower, for valid UTF-8. The second's result lies in the arena. */
text_span python_strip(text_span given);
text_span python_lower(arena *memory, text_span given);

#endif
