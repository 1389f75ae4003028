/* Names, such as those of classes, columns or words: comparing them, and finding one quickly in a list. */
#ifndef DATA_ENGINE_NAMES_H
#define DATA_ENGINE_NAMES_H

#include "core/storage/file.h"

/* Start one as `name_index classes = {.memory = arena}`. Names hold no NUL. */
typedef struct name_index {
    arena *memory;
    name_list names;
    uint32_t *buckets; /* a name's place plus one, or 0 */
    size_t bucket_count;
} name_index;

/* The first place of a name, or -1. */
int64_t name_index_find(const name_index *index, const char *name, size_t length);

/* Copies a name to the end of the list. */
bool name_index_append(name_index *index, const char *name, size_t length);

/* The place of a name, which is appended if it is new. -1 on failure. */
int64_t name_index_add(name_index *index, const char *name, size_t length);

/* Sorts the list bytewise, which changes the places. */
void name_index_sort(name_index *index);

/* Whether two names are the same but for letter case, and the kind of gap between their words. */
bool names_match(const char *a, const char *b);

/* For qsort on strings. */
int names_compare(const void *a, const void *b);

#endif
