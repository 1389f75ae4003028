/* The ways in which people and programs write that a value is missing. */
#include "data/tables/fields/missing.h"

#include "data/tables/fields/number.h"

#include <string.h>
#include <strings.h>

static bool is_among(const char *field, const char *const *words)
{
    while (*field == ' ')
        field++;
    while (*words && ((**words ^ *field) & ~32 || strcasecmp(field, *words) != 0))
        words++;
    return *words != NULL;
}

/* None of these marks starts with a digit, or with another letter than N. */
bool name_is_missing(const char *field)
{
    static const char *const words[] = {
        "NA",   "N/A",  "n.a.",    "<NA>",    "NaN",   "-nan",  "null",   "(null)", "\\N",      "?",
        "-",    "--",   "---",     "–",       "—",     ".",     "#N/A",   "#NA",    "#N/A N/A", "#NV",
        "#N/D", "#Н/Д", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "",         NULL};
    int initial = *field | 32;
    if (is_digit(*field) || (initial >= 'a' && initial <= 'z' && initial != 'n'))
        return false;
    return !*field || is_among(field, words);
}

bool number_is_missing(const char *field)
{
    static const char *const words[] = {
        "None",    "nil",     "missing", "unknown",  "undefined", "not available", "no data",
        "(blank)", "n.a",     "n/d",     "n.d.",     "ND",        "k.A.",          "NaT",
        "TBD",     "…",       "inf",     "+inf",     "-inf",      "Infinity",      "-Infinity",
        "1.#IND",  "-1.#IND", "1.#QNAN", "-1.#QNAN", NULL};
    return name_is_missing(field) || field[strspn(field, "#?*-_./ ")] == '\0' || is_among(field, words);
}

bool field_is_word(const char *field)
{
    return !number_parse(field).is_number && !number_is_missing(field);
}
