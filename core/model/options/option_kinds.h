/* How each kind of option is told apart from zero, read from JSON and written to it. */
#ifndef CORE_MODEL_OPTIONS_OPTION_KINDS_H
#define CORE_MODEL_OPTIONS_OPTION_KINDS_H

#include "core/model/options/option.h"

typedef struct option_codec {
    const char *expected; /* for messages */
    bool (*is_unset)(const void *field);
    /* False if the value is unusable. Running out of memory leaves an error in the arena. */
    bool (*read)(arena *memory, const json_t *value, void *field);
    json_t *(*write)(const void *field); /* NULL for a value that JSON cannot hold */
} option_codec;

/* NULL for the kinds that have no field. */
const option_codec *option_codec_of(option_kind kind);

/* Keras stores a tuple or an array as an object around the list. This is the list, or else the value. */
const json_t *option_unwrap(const json_t *value);

#endif
