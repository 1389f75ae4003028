/* A tf.train.Example: named lists of bytes, floats or integers. */
#ifndef DATA_RECORDS_EXAMPLE_H
#define DATA_RECORDS_EXAMPLE_H

#include "data/engine/element.h"

typedef enum feature_kind {
    FEATURE_EMPTY,
    FEATURE_BYTES,
    FEATURE_FLOATS,
    FEATURE_INTEGERS,
    FEATURE_SEQUENCE, /* a feature list of a tf.train.SequenceExample, which has only its name here */
} feature_kind;

typedef struct feature {
    const char *name;
    feature_kind kind;
    int64_t count;
    mr_array values; /* the numbers; of bytes, the first string */
} feature;

typedef struct example {
    feature *features;
    size_t count;
} example;

/* The result lies in the element's memory. */
bool example_parse(mr_element *element, const uint8_t *bytes, size_t size, example *parsed);

/* Its features' names in quotes, for a message. */
typedef struct name_listing {
    char text[512];
} name_listing;

name_listing example_names(example features);

#endif
