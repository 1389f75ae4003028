/* Numbers as any locale writes them: with a decimal point or comma, and with digits in groups. */
#ifndef DATA_TABLES_FIELDS_NUMBER_H
#define DATA_TABLES_FIELDS_NUMBER_H

#include "core/base/error.h"

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

typedef struct written_number {
    double value; /* with a doubtful mark taken as decimal */
    int exponent; /* of its last digit's place */
    bool is_number;
    char decimal_mark;  /* the one that its writer must have used, or 0 if it does not show */
    char doubtful_mark; /* in "1,234" or "1.234", which may be decimal or part a group; else 0 */
    bool is_percent;    /* so that the value is yet to be divided */
} written_number;

written_number number_parse(const char *field);

/* Quicker, for the usual field: whether it is digits with at most a sign and a decimal point, and means that
 * in a column which has such points. */
bool number_parse_plain(const char *field, double *value);

/* A number with a currency's sign or a percent sign, or in an accountant's brackets. */
written_number amount_parse(const char *field);

/* The decimal marks that some numbers are seen to use. */
typedef struct marks {
    bool point, comma;
} marks;

static inline void marks_notice(marks *seen, written_number number)
{
    seen->point |= number.decimal_mark == '.';
    seen->comma |= number.decimal_mark == ',';
}

/* The value of the number in `field`, whose doubt is settled by other numbers and by the file's separator.
 * Fails if they leave it open, or if it is too large for float32. */
bool number_settle(error_state *error, const char *field, written_number number, marks seen, char separator,
                   double *value);

#endif
