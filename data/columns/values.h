/* The value in a column's array, as a number or as a category. Failures are left on the element. */
#ifndef DATA_COLUMNS_VALUES_H
#define DATA_COLUMNS_VALUES_H

#include "data/engine/element.h"

/* NULL if the array is no column. */
const char *column_name_of(const mr_array *array);
bool column_holds_dates(const mr_array *array);

/* NaN if it is missing. */
bool column_number(mr_element *element, const mr_array *array, double *value);

/* One spelling for each category, whatever its letter case, normal form or way of writing a number. It is ""
 * for a missing one, and NULL on failure. */
const char *column_category(mr_element *element, const mr_array *array);

#endif
