/* The value in a column's array, as a number or as a category. Failures are left on the element. */
#ifndef DATA_COLUMNS_VALUES_H
#define DATA_COLUMNS_VALUES_H

#include "data/engine/element.h"
#include "data/sources/text_arrays.h"

/* Of an array that is a column. */
static inline bool column_holds_dates(const mr_array *array)
{
    return *array->name == *DATE_PREFIX;
}

/* NULL if the array is no column. */
static inline const char *column_name_of(const mr_array *array)
{
    const char *prefix = column_holds_dates(array) ? DATE_PREFIX : COLUMN_PREFIX, *name = array->name;
    for (; *prefix && *prefix == *name; prefix++)
        name++;
    return *prefix ? NULL : name;
}

/* NaN if it is missing. */
bool column_number(mr_element *element, const mr_array *array, double *value);

/* One spelling for each category, whatever its letter case or normal form. It is ""
 * for a missing one, and NULL on failure. */
const char *column_category(mr_element *element, const mr_array *array);

/* "7" for "007" and "7.0", as a spreadsheet or pandas may have rewritten it, and "1" for "true". */
const char *category_plainly(mr_element *element, const char *category);

#endif
