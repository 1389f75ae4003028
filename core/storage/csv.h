/* Writing the cells of a CSV file. */
#ifndef CORE_STORAGE_CSV_H
#define CORE_STORAGE_CSV_H

#include "core/base/text/text.h"

/* Appends a cell that stays text: quoted if it needs to be, and after an apostrophe if a spreadsheet would
 * run it as a formula. NULL is an empty cell. */
void csv_append_text(text *out, const char *cell);

#endif
