/* What features some records have. */
#ifndef DATA_RECORDS_CATALOG_H
#define DATA_RECORDS_CATALOG_H

#include "data/engine/names.h"
#include "data/records/example.h"

enum {
    MOST_FEATURE_NAMES = 1 << 16
};

/* Of the records in which a feature has any values. */
typedef struct feature_facts {
    feature_kind kind; /* the first one's; but floats if integers and floats are mixed */
    int64_t fewest, most;
    bool is_image;    /* the first one is an encoded image */
    bool has_phrases; /* some string holds a space */
} feature_facts;

/* Start one as `feature_catalog found = {.names.memory = arena}`. A feature is known by its place. */
typedef struct feature_catalog {
    name_index names;
    LIST(feature_facts) facts;
} feature_catalog;

bool catalog_add(feature_catalog *self, example record);

/* The place of the feature with this name, or else of the only one that names_match takes for it; or -1. */
int catalog_find(const feature_catalog *self, const char *name);

/* The same for the first of some names that there is. */
int catalog_find_any(const feature_catalog *self, const char *const *names);

/* All places, in the order of their names, since a record's own order means nothing. NULL on failure. */
int *catalog_order(const feature_catalog *self, arena *memory);

name_listing catalog_names(const feature_catalog *self, arena *memory);

static inline const char *catalog_name(const feature_catalog *self, int place)
{
    return place < 0 ? NULL : self->names.names.items[place];
}

#endif
