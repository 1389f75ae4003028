/* Printing the parts of a result as JSON. */
#include "json.h"

#include <math.h>
#include <stdio.h>

/* The bytes of the UTF-8 character that starts here; 0 if there is none. */
static int character_length(const unsigned char *start)
{
    int length = *start < 0x80   ? 1
                 : *start < 0xc2 ? 0
                 : *start < 0xe0 ? 2
                 : *start < 0xf0 ? 3
                 : *start < 0xf5 ? 4
                                 : 0;
    for (int i = 1; i < length; i++)
        if ((start[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* A file's name may be in another encoding. Its stray bytes are taken for Latin-1, to keep the JSON valid. */
void print_json_string(const char *string)
{
    putchar('"');
    for (const unsigned char *next = (const unsigned char *)string; *next;) {
        int length = character_length(next);
        if (!length || *next < ' ' || *next == '"' || *next == '\\')
            printf("\\u%04x", *next);
        else
            fwrite(next, 1, (size_t)length, stdout);
        next += length ? length : 1;
    }
    putchar('"');
}

void print_json_number(double number)
{
    printf(isfinite(number) ? "%.9g" : "null", number);
}

void print_json_members(const mr_scores *scores)
{
    for (size_t i = 0; i < scores->count; i++) {
        printf("%s", i ? ", " : "");
        print_json_string(scores->names[i]);
        printf(": ");
        print_json_number(scores->values[i]);
    }
}

void print_json_scores(const mr_scores *scores)
{
    printf("%s", scores ? "{" : "null");
    if (scores) {
        print_json_members(scores);
        printf("}");
    }
}

void print_json_output(const char *path)
{
    printf("{\"output\": ");
    print_json_string(path);
    printf("}\n");
}
