/* Printing the parts of a result as JSON. */
#include "json.h"

#include <stdio.h>

void print_json_string(const char *string)
{
    putchar('"');
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        if (*next < ' ' || *next == '"' || *next == '\\')
            printf("\\u%04x", *next);
        else
            putchar(*next);
    }
    putchar('"');
}
