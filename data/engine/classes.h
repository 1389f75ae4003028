/* Matching classes by name, and giving a source's labels the numbers that its reader's classes call for.
 *
 * A label without a name is named by its number, so 7 in a list and a folder 007/ are one class. */
#ifndef DATA_ENGINE_CLASSES_H
#define DATA_ENGINE_CLASSES_H

#include "data/engine/dataset.h"
#include "data/engine/names.h"

/* Whether a name is a whole number, in digits with an optional sign. */
bool class_is_number(const char *name, int64_t *number);

typedef struct class_list {
    name_index names;
    name_index numbers; /* each name as its number is plainly spelled, or "" */
    bool has_numbers;
} class_list;

bool class_list_open(class_list *self, arena *memory, const char *const *names);

/* The place of the class with this name, or else of one that is named by the same number; -1 if none is. */
int64_t class_list_find(const class_list *self, const char *name);

/* For a source's reader, as it is opened. */
bool classes_prepare(reader *source);

/* Called after every invocation, with its reader. Does nothing where the numbers agree already. */
bool classes_renumber(const reader *source, mr_element *element);

#endif
