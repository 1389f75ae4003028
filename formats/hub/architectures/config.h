/* Reading the keys of a configuration. One that is missing or null has its fallback. After an error, which
 * names the key, each function still returns a harmless value. */
#ifndef FORMATS_HUB_ARCHITECTURES_CONFIG_H
#define FORMATS_HUB_ARCHITECTURES_CONFIG_H

#include "core/base/error.h"

#include <jansson.h>

typedef struct configuration {
    const json_t *keys;
    error_state *error;
} configuration;

/* The value, or NULL if it is missing or null. */
const json_t *config_value(configuration config, const char *key);

/* A whole number from 1 to 2^24; and one that may be 0 too. */
int config_size(configuration config, const char *key, int fallback);
int config_index(configuration config, const char *key, int fallback);

/* The same as a size, for the item of a list. A lone number stands for every item. */
int config_size_at(configuration config, const char *key, size_t index, int fallback);

double config_number(configuration config, const char *key, double fallback);
bool config_flag(configuration config, const char *key, bool fallback);
const char *config_text(configuration config, const char *key, const char *fallback);

/* For a key that is supported at one value only, given as JSON. */
void config_expect(configuration config, const char *key, const char *supported);

/* Refuses every key that is not among these. */
void config_allow_only(configuration config, const char *const *keys);

/* Fails, showing the key's value. */
void config_refuse(configuration config, const char *key);

#endif
