/* NFD, NFC, NFKD and NFKC, of the Unicode that the tokenizers library knows. */
#ifndef DATA_TOKENIZERS_UNICODE_NORMAL_FORMS_H
#define DATA_TOKENIZERS_UNICODE_NORMAL_FORMS_H

#include "data/tokenizers/base/span.h"

enum {
    FORM_COMPOSED = 1,
    FORM_COMPATIBLE = 2
};

void normal_form_append(text *out, text_span source, unsigned form);

#endif
