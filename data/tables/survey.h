/* The pass over a table when it is opened: which rows are examples, where they lie, and what they hold. */
#ifndef DATA_TABLES_SURVEY_H
#define DATA_TABLES_SURVEY_H

#include "data/tables/rows.h"

/* Gives the source its size, its fingerprint and its classes, and shows the columns their fields. With named
 * columns, it lists the examples that have no label, in the source's memory. */
bool table_survey(mr_dataset *source, const table_request *request, slot_list *unlabeled);

#endif
