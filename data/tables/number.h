/* Numbers as any locale writes them: with a decimal point or comma, and with digits in groups. */
#ifndef DATA_TABLES_NUMBER_H
#define DATA_TABLES_NUMBER_H

#include <stdbool.h>

typedef struct written_number {
    bool is_number;
    char decimal_mark;  /* the one that its writer must have used, or 0 if it does not show */
    char doubtful_mark; /* in "1,234" or "1.234", which may be decimal or part a group; else 0 */
    double value;       /* with a doubtful mark taken as decimal */
} written_number;

written_number number_parse(const char *field);

#endif
