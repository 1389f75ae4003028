/* The mark that some editors put at the start of a UTF-8 file. */
#ifndef CORE_BASE_TEXT_BYTE_ORDER_MARK_H
#define CORE_BASE_TEXT_BYTE_ORDER_MARK_H

#include <string.h>

static inline const char *after_byte_order_mark(const char *contents)
{
    return strncmp(contents, "\xef\xbb\xbf", 3) == 0 ? contents + 3 : contents;
}

#endif
