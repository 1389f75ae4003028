/* Printing names that come from files. */
#include "terminal.h"

#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *printable_name(const char *name)
{
    size_t size = mr_printable(NULL, 0, name) + 1;
    char *copy = malloc(size);
    mr_printable(copy, size, name);
    return copy;
}

void print_name(const char *name, int width)
{
    char *spelled = printable_name(name);
    printf("%-*s", width > 0 ? width : 0, spelled ? spelled : "?");
    free(spelled);
}

void print_lines(const char *bytes, size_t length)
{
    for (const char *end = bytes + length; bytes < end; bytes++) {
        size_t plain = strcspn(bytes, "\n\t");
        char *part = strndup(bytes, plain);
        print_name(part ? part : "?", 0);
        free(part);
        bytes += plain;
        if (bytes < end && *bytes)
            putchar(*bytes);
    }
}
