/* From the chosen features of a record to the arrays of an element. */
#ifndef DATA_RECORDS_EXTRACT_H
#define DATA_RECORDS_EXTRACT_H

#include "data/records/choice.h"

typedef struct extraction {
    feature_catalog catalog;
    feature_choice choice;
    const char *encoding;   /* of the strings, or NULL */
    name_list column_names; /* of the arrays: one for each value of each chosen feature */
    name_index classes;
} extraction;

/* Call it once the choice is made. */
bool extraction_name_columns(arena *memory, extraction *self);

/* The array that the text comes in. */
const char *extraction_text_name(const extraction *self);

bool extract_inputs(const extraction *self, example record, mr_element *element);
bool extract_label(const extraction *self, example record, mr_element *element);

/* Whether a label is wanted, and is absent, empty or NaN. */
bool extraction_lacks_label(const extraction *self, example record);

/* In the arena, and "" if it is missing. NULL on failure. */
const char *extract_id(const extraction *self, example record, arena *memory);

/* A label of 0, for an example that needs none. */
bool extract_no_label(const extraction *self, mr_element *element);

/* A label of bytes as UTF-8, in the element's memory. NULL on failure. */
const char *extract_label_text(const extraction *self, example record, mr_element *element);

#endif
