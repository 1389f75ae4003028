/* The ways in which people and programs write that a value is missing. */
#ifndef DATA_TABLES_FIELDS_MISSING_H
#define DATA_TABLES_FIELDS_MISSING_H

#include <stdbool.h>

/* Whether a field is empty, or is one of the ways to say that there is no number. */
bool number_is_missing(const char *field);

/* Whether it is one of those ways that people seldom choose as a name. */
bool name_is_missing(const char *field);

/* Whether it is neither a number nor missing. */
bool field_is_word(const char *field);

#endif
