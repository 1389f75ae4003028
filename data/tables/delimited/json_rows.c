/* JSON objects as a table's rows. */
#include "data/tables/delimited/json_rows.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"

#include <string.h>

enum {
    MOST_KEYS = 1 << 14
};

typedef struct flattening {
    arena memory;
    text path;
    const name_index *keys;
    name_index *new_keys; /* if they are being gathered, and there is no row */
    scratch *fields;
    csv_row *row;
} flattening;

static bool add_key(flattening *self)
{
    if (self->new_keys->names.count == MOST_KEYS &&
        name_index_find(self->new_keys, text_string(&self->path), self->path.length) < 0)
        return FAIL(self->memory.error, MR_UNSUPPORTED,
                    "the lines are over the limit of %d different keys; save such data as HDF5", MOST_KEYS);
    return name_index_add(self->new_keys, text_string(&self->path), self->path.length) >= 0;
}

static bool add_field(flattening *self, const json_t *value)
{
    int64_t column = name_index_find(self->keys, text_string(&self->path), self->path.length);
    const char *field = json_is_string(value) ? json_string_value(value)
                        : json_is_null(value) ? ""
                                              : json_text(&self->memory, value, JSON_ENCODE_ANY);
    if (column < 0 || !field)
        return field != NULL;
    self->row->fields[column] = scratch_copy(self->memory.error, self->fields, field, strlen(field) + 1);
    return self->row->fields[column] != NULL;
}

static bool flatten(flattening *self, json_t *value);

static bool flatten_part(flattening *self, json_t *part, const char *key, size_t index)
{
    size_t length = self->path.length;
    text_append_bytes(&self->path, ".", length > 0);
    if (key)
        text_append_bytes(&self->path, key, strlen(key));
    else
        text_append(&self->path, "%zu", index);
    bool done = !self->memory.error->code && flatten(self, part);
    self->path.length = length;
    return done;
}

static bool flatten(flattening *self, json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return self->new_keys ? add_key(self) : add_field(self, value);
    const char *key;
    size_t index;
    json_t *part;
    json_object_foreach (value, key, part)
        if (!flatten_part(self, part, key, 0))
            return false;
    json_array_foreach (value, index, part)
        if (!flatten_part(self, part, NULL, index))
            return false;
    return true;
}

/* An integer keeps its digits, which an id needs, unless it has too many. */
static bool flatten_line(flattening *self, const char *line)
{
    error_state *error = self->memory.error;
    json_error_t problem = {0};
    json_t *record = json_parse(error, line, JSON_DECODE_ANY, &problem);
    if (!record && json_error_code(&problem) == json_error_numeric_overflow)
        record = json_parse(error, line, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);
    if (!json_is_object(record))
        error_set(error, MR_BAD_DATA,
                  "it is not a JSON object%s%s%s; write each example as one, on a line of its own",
                  record ? "" : " (", record ? "" : problem.text, record ? "" : ")");
    self->path.memory = &self->memory;
    bool done = !error->code && flatten(self, record);
    json_decref(record);
    arena_free(&self->memory);
    return done;
}

bool json_row_add_keys(name_index *keys, const char *line)
{
    return flatten_line(&(flattening){.memory.error = keys->memory->error, .new_keys = keys}, line);
}

bool json_row_read(error_state *error, scratch *memory, const name_index *keys, const char *line,
                   csv_row *row)
{
    row->count = (int)keys->names.count;
    row->fields = scratch_take(error, memory, keys->names.count, sizeof *row->fields);
    char *empty = row->fields ? scratch_copy(error, memory, "", 1) : NULL;
    for (int i = 0; empty && i < row->count; i++)
        row->fields[i] = empty;
    return empty &&
           flatten_line(&(flattening){.memory.error = error, .keys = keys, .fields = memory, .row = row},
                        line);
}
