/* Printing names that come from files, so that they cannot steer the terminal or break a line. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stddef.h>

/* As mr_printable, for free. NULL if memory ran out. */
char *printable_name(const char *name);

/* The same for text, whose line ends and tabs stay. */
void print_lines(const char *bytes, size_t length);

/* Adds spaces up to `width`. */
void print_name(const char *name, int width);

#endif
