/* Printing names that come from files, so that they cannot steer the terminal or break a line. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

/* As mr_printable, for free. NULL if memory ran out. */
char *printable_name(const char *name);

/* Adds spaces up to `width`. */
void print_name(const char *name, int width);

#endif
