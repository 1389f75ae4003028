/* The ways to encode one column, each made from what was learned of it. That is a JSON object:
 *
 *   "name", and "as" one of these, with:
 *   "number"   "mean", "deviation", "flags_missing"; its "range", or in a series "leaves_gaps" for a window
 * to fill "date"     the first three, in seconds, and "parts" "one_hot"  "categories", which follow the place
 * for any other; "is_open" if training had many others "ids"      "categories", from id 1 on "hashed"
 * "buckets" "unused"   "reason" */
#ifndef DATA_COLUMNS_ENCODERS_H
#define DATA_COLUMNS_ENCODERS_H

#include "data/engine/element.h"
#include "data/engine/names.h"

#include <jansson.h>

enum {
    MOST_HASH_BUCKETS = 1 << 20,
    MOST_FEATURES = 1 << 24,
};

typedef struct column_encoder {
    const char *name, *taken_as;
    /* NULL if the column is unused. `out` is its part of the features, which is zeroed. */
    bool (*encode)(const struct column_encoder *self, mr_element *element, const mr_array *array, float *out);
    /* NULL, or whether a value is unlike those of training. Failures are left on the element. */
    bool (*is_strange)(const struct column_encoder *self, mr_element *element, const mr_array *array);
    int width;
    double mean, scale, least, most;
    bool flags_missing, leaves_gaps;
    unsigned date_parts;
    name_index categories, plain_categories;
    const char *id_array; /* if that is what it gives, and no features */
} column_encoder;

bool column_encoder_make(arena *memory, const json_t *learned, column_encoder *out);

#endif
