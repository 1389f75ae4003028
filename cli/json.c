/* Printing the parts of a result as JSON. */
#include "json.h"

#include <math.h>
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
