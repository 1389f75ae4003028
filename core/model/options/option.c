/* Walking a table of options: defaults, checks, and JSON in both directions. */
#include "core/model/options/option.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/options/option_kinds.h"

#include <errno.h>
#include <float.h>

/* One pass over a table, which gathers every complaint. */
typedef struct reading {
    arena *memory;
    void *options;
    text complaints;
} reading;

static text *next_complaint(reading *pass)
{
    text_append(&pass->complaints, "%s", pass->complaints.length ? "; " : "");
    return &pass->complaints;
}

static void complain_of_value(reading *pass, const option *row, const json_t *value, const char *expected)
{
    const char *shown = value ? json_text(pass->memory, value, JSON_COMPACT) : NULL;
    text_append(next_complaint(pass), "%s is %.80s, but must be %s", row->key, shown ? shown : "unusable",
                expected);
}

static json_t *default_of(reading *pass, const option *row)
{
    json_t *value = json_parse(pass->memory->error, row->fallback, JSON_DECODE_ANY, NULL);
    value = value ? value : json_string(row->fallback);
    if (!value)
        error_out_of_memory(pass->memory->error);
    return value;
}

static const struct {
    double least, most;
    const char *expected;
} ranges[] = {
    [RANGE_ANY] = {-DBL_MAX, DBL_MAX, "finite"},
    [RANGE_POSITIVE] = {DBL_MIN, DBL_MAX, "more than 0"},
    [RANGE_NOT_NEGATIVE] = {0, DBL_MAX, "at least 0"},
    [RANGE_FRACTION] = {0, 1, "from 0 to 1"},
};

static bool is_in_range(const json_t *value, option_range range)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_in_range(json_array_get(value, i), range))
            return false;
    double number = json_number_value(value);
    return !json_is_number(value) || (number >= ranges[range].least && number <= ranges[range].most);
}

/* Looks at the field, since a file may have wrapped its numbers in objects. */
static void check_range(reading *pass, const option *row, const void *field)
{
    json_t *value = option_codec_of(row->kind)->write(field);
    if (!is_in_range(value, row->range))
        complain_of_value(pass, row, value, ranges[row->range].expected);
    json_decref(value);
}

static void read_value(reading *pass, const option *row, const json_t *value)
{
    const option_codec *codec = option_codec_of(row->kind);
    void *field = (char *)pass->options + row->offset;
    bool usable = value && codec->read(pass->memory, value, field);
    if (usable && row->accepts && !codec->is_unset(field))
        usable = row->accepts(*(const char **)field);
    if (!usable)
        complain_of_value(pass, row, value, row->expected ? row->expected : codec->expected);
    else if (row->range)
        check_range(pass, row, field);
}

static void read_default(reading *pass, const option *row)
{
    if (row->fallback) {
        json_t *value = default_of(pass, row);
        read_value(pass, row, value);
        json_decref(value);
    } else if (row->kind != OPTION_FLAG && row->kind != OPTION_REGULARIZER) {
        text_append(next_complaint(pass), "%s must be given", row->key);
    }
}

static bool finish(const reading *pass, mr_status code)
{
    if (pass->complaints.length)
        error_set(pass->memory->error, code, "%s", text_string(&pass->complaints));
    return !pass->memory->error->code;
}

bool options_complete(arena *memory, const option *table, void *options)
{
    reading pass = {memory, options, {.memory = memory}};
    for (const option *row = table; row->key; row++) {
        const option_codec *codec = option_codec_of(row->kind);
        const void *field = (char *)options + row->offset;
        if (codec && codec->is_unset(field)) {
            read_default(&pass, row);
        } else if (codec) { /* a trip through JSON checks the value and copies it */
            errno = 0;
            json_t *value = codec->write(field);
            if (!value)
                json_blame_memory(memory->error);
            read_value(&pass, row, value);
            json_decref(value);
        }
    }
    return finish(&pass, MR_INVALID_ARGUMENT);
}

static void check_fixed(reading *pass, const option *row, const json_t *value)
{
    json_t *fixed = default_of(pass, row);
    bool same_number = json_is_number(fixed) && json_is_number(value) &&
                       json_number_value(fixed) == json_number_value(value);
    if (!json_is_null(value) && !same_number && !json_equal(fixed, value))
        complain_of_value(pass, row, value, row->fallback);
    json_decref(fixed);
}

static bool is_known(const char *key, const option *table, const char *const *others)
{
    for (const option *row = table; row->key; row++)
        if (text_equal(key, row->key) || text_equal(key, row->keras2_key))
            return true;
    for (; others && *others; others++)
        if (text_equal(key, *others))
            return true;
    return false;
}

static void read_row(reading *pass, const option *row, const json_t *value)
{
    const option_codec *codec = option_codec_of(row->kind);
    if (!codec) {
        if (row->kind == OPTION_FIXED && value)
            check_fixed(pass, row, value);
        return;
    }
    if (value)
        read_value(pass, row, value);
    bool is_word = row->kind == OPTION_NAME || row->kind == OPTION_INITIALIZER;
    if (!value || (is_word && codec->is_unset((char *)pass->options + row->offset)))
        read_default(pass, row);
}

bool options_from_json(arena *memory, const option *table, const json_t *config, const char *const *others,
                       void *options)
{
    reading pass = {memory, options, {.memory = memory}};
    for (const option *row = table; row->key; row++) {
        const json_t *value = json_object_get(config, row->key);
        read_row(&pass, row, value || !row->keras2_key ? value : json_object_get(config, row->keras2_key));
    }
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)config, key, value) {
        if (!json_is_null(value) && !is_known(key, table, others))
            text_append(next_complaint(&pass), "the option %.80s is not supported", key);
    }
    return finish(&pass, MR_UNSUPPORTED);
}

json_t *options_to_json(const option *table, const void *options)
{
    json_t *config = json_object();
    for (const option *row = table; config && row->key; row++) {
        const option_codec *codec = option_codec_of(row->kind);
        if (codec && row->generation != IN_NEITHER &&
            json_object_set_new(config, row->key, codec->write((const char *)options + row->offset))) {
            json_decref(config);
            return NULL;
        }
    }
    return config;
}

json_t *options_to_keras(const option *table, const void *options, option_generation generation)
{
    json_t *config = json_object();
    for (const option *row = table; row->key; row++) {
        const option_codec *codec = option_codec_of(row->kind);
        const void *field = (const char *)options + row->offset;
        if (!codec || (row->generation && row->generation != generation) ||
            (text_equal(row->fallback, "null") && codec->is_unset(field)))
            continue;
        const char *key = generation == ONLY_KERAS2 && row->keras2_key ? row->keras2_key : row->key;
        config = json_with(config, key, codec->write(field));
    }
    return config;
}
