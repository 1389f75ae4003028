/* Options described as data. One table serves a C constructor, checkpoints, and Keras's files.
 *
 * A layer, optimizer, schedule, loss or metric keeps its options in a struct. Its table gives each field's
 * key and default as Keras 3 spells them, and ends with an empty row. */
#ifndef CORE_MODEL_OPTIONS_OPTION_H
#define CORE_MODEL_OPTIONS_OPTION_H

#include "core/base/memory.h"

#include <millrace/model.h>

#include <jansson.h>

/* Comments give the field's type. */
typedef enum option_kind {
    OPTION_INT,         /* int */
    OPTION_NUMBER,      /* double */
    OPTION_FLAG,        /* bool, false by default */
    OPTION_SWITCH,      /* mr_optional: a truth value whose default is true or null */
    OPTION_OPTIONAL,    /* mr_optional: a number for which zero is not the default */
    OPTION_INDEX,       /* mr_optional: the same for a whole number, such as an axis */
    OPTION_PAIR,        /* int[2]. One value stands for both */
    OPTION_ENDS,        /* int[2]: before and after. One value stands for both only in a file */
    OPTION_SIDES,       /* int[2][2]: top and bottom, left and right */
    OPTION_SHAPE,       /* mr_shape */
    OPTION_OPEN_SHAPE,  /* mr_shape, in which Keras spells an unknown size, or no shape at all, as null */
    OPTION_NUMBERS,     /* mr_numbers */
    OPTION_BROADCAST,   /* mr_numbers, of which a lone one stands for all and is written bare */
    OPTION_NAME,        /* const char * */
    OPTION_INITIALIZER, /* const char *: a name, which Keras may have stored as an object */
    OPTION_REGULARIZER, /* mr_regularizer */
    OPTION_CONSTRAINT,  /* mr_constraint */
    OPTION_FIXED,       /* no field: a key that is supported only at its default, or null */
    OPTION_IGNORED,     /* no field: a key that changes no result */
} option_kind;

/* What each number in an option's value may be. */
typedef enum option_range {
    RANGE_ANY,
    RANGE_POSITIVE,
    RANGE_NOT_NEGATIVE,
    RANGE_FRACTION, /* from 0 to 1 */
} option_range;

/* Which Keras accepts a key. */
typedef enum option_generation {
    IN_BOTH,
    ONLY_KERAS2,
    ONLY_KERAS3,
    IN_NEITHER,    /* it changes only how the layer is computed, so no file keeps it */
    BY_IMPORTER,   /* it stands for a difference between the generations, and only checkpoints keep it */
    ONLY_MILLRACE, /* Keras lacks it, so only checkpoints keep it */
    IN_EACH_CALL,  /* Keras takes it as an argument of the call */
} option_generation;

typedef struct option { /* NOLINT(clang-analyzer-optin.performance.Padding): ordered as rows are written */
    const char *key;
    option_kind kind;
    size_t offset;
    /* The default: JSON, or a bare word for a string. NULL makes the option required, unless it is a
     * flag or a regularizer. After defaults are applied, an mr_optional is unset only if it is null. */
    const char *fallback;
    bool (*accepts)(const char *name); /* for OPTION_NAME; NULL accepts any */
    const char *expected;              /* for messages, if it can say more than the kind does */
    option_range range;
    const char *keras2_key; /* if Keras 2 spells it differently */
    option_generation generation;
} option;

/* Starts a row for the field of the same name: {OPTION(mr_dense_options, units, OPTION_INT)}. */
#define OPTION(type, field, option_kind) .key = #field, .kind = (option_kind), .offset = offsetof(type, field)

/* For options from C: fills in the defaults, checks them, and copies strings and lists into the arena. */
bool options_complete(arena *memory, const option *table, void *options);

/* Fills zeroed options from a configuration, under either generation's keys. `others` lists keys that the
 * caller deals with, and may be NULL. One error names every key that is unknown or has an unusable value. */
bool options_from_json(arena *memory, const option *table, const json_t *config, const char *const *others,
                       void *options);

/* Every option that has a field, under Keras 3's keys. NULL if memory ran out. */
json_t *options_to_json(const option *table, const void *options);

/* The same for one generation of Keras: only the keys that it accepts, as it spells them, and none that is
 * at a default of null. */
json_t *options_to_keras(const option *table, const void *options, option_generation generation);

#endif
