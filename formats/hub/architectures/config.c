/* Reading the keys of a configuration. */
#include "formats/hub/architectures/config.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"

#include <math.h>

enum {
    MOST_SIZE = 1 << 24
};

const json_t *config_value(configuration config, const char *key)
{
    return json_member(config.keys, key);
}

static void complain(configuration config, mr_status code, const char *key, const char *problem)
{
    arena scratch = {.error = config.error};
    const json_t *value = config_value(config, key);
    const char *spelled = value ? json_text(&scratch, value, JSON_ENCODE_ANY) : "missing";
    error_set(config.error, code, "%s is %.200s, %s", key, spelled ? spelled : "", problem);
    arena_free(&scratch);
}

void config_refuse(configuration config, const char *key)
{
    complain(config, MR_UNSUPPORTED, key, "which is not supported");
}

void config_allow_only(configuration config, const char *const *keys)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)config.keys, key, value)
        if (!text_is_among(key, keys))
            config_refuse(config, key);
}

static int whole_number(configuration config, const char *key, const json_t *value, int least, int fallback)
{
    double number = json_number_value(value);
    if (json_is_number(value) && number >= least && number <= MOST_SIZE && number == floor(number))
        return (int)number;
    if (value)
        complain(config, MR_BAD_DATA, key,
                 least ? "but must be a whole number from 1 to 2^24"
                       : "but must be a whole number up to 2^24");
    return fallback;
}

int config_size(configuration config, const char *key, int fallback)
{
    return whole_number(config, key, config_value(config, key), 1, fallback);
}

int config_index(configuration config, const char *key, int fallback)
{
    return whole_number(config, key, config_value(config, key), 0, fallback);
}

int config_size_at(configuration config, const char *key, size_t index, int fallback)
{
    const json_t *value = config_value(config, key);
    if (json_is_array(value) && index >= json_array_size(value))
        complain(config, MR_BAD_DATA, key, "which is too short");
    return whole_number(config, key, json_is_array(value) ? json_array_get(value, index) : value, 1,
                        fallback);
}

double config_number(configuration config, const char *key, double fallback)
{
    const json_t *value = config_value(config, key);
    if (value && !json_is_number(value))
        complain(config, MR_BAD_DATA, key, "but must be a number");
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool config_flag(configuration config, const char *key, bool fallback)
{
    const json_t *value = config_value(config, key);
    if (value && !json_is_boolean(value))
        complain(config, MR_BAD_DATA, key, "but must be true or false");
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

const char *config_text(configuration config, const char *key, const char *fallback)
{
    const json_t *value = config_value(config, key);
    if (value && !json_is_string(value))
        complain(config, MR_BAD_DATA, key, "but must be text");
    return json_is_string(value) ? json_string_value(value) : fallback;
}

void config_expect(configuration config, const char *key, const char *supported)
{
    const json_t *value = config_value(config, key);
    json_t *wanted = value ? json_parse(config.error, supported, JSON_DECODE_ANY, NULL) : NULL;
    bool are_numbers = json_is_number(value) && json_is_number(wanted);
    if (value &&
        !(are_numbers ? json_number_value(value) == json_number_value(wanted) : json_equal(value, wanted)))
        config_refuse(config, key);
    json_decref(wanted);
}
