/* Printing names that come from files. */
#include "terminal.h"

#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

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
