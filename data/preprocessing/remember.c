/* Preprocessing as JSON: how a transform leaves its entry, and how the entries are read back. */
#include "data/preprocessing/remember.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"

#include <millrace/preprocessing.h>

#include <string.h>

enum {
    PREPROCESSING_VERSION = 1
};

static void keep_entry(mr_dataset *self, json_t *entry)
{
    const char *name = self->inputs.count ? self->name : "x";
    if (!entry || (strcmp(name, "x") != 0 && json_object_set_new(entry, "name", json_string(name)) != 0)) {
        json_blame_memory(dataset_error(self));
        error_set(dataset_error(self), MR_INVALID_ARGUMENT,
                  "the options of a %s stage cannot be kept: a text is not UTF-8", self->kind->name);
        return;
    }
    const char *spelled = json_text(&self->base.memory, entry, JSON_COMPACT);
    self->hash = hash_string(self->hash, spelled ? spelled : "");
    self->remembered = is_input_name(name) ? spelled : NULL;
}

void dataset_remember(mr_dataset *self, json_t *entry)
{
    if (self)
        keep_entry(self, entry);
    json_decref(entry);
}

void dataset_set_prepared(mr_dataset *self, const char *preprocessing)
{
    json_t *transforms = remembered_parse(dataset_error(self), preprocessing);
    if (json_array_size(transforms)) {
        self->remembered = json_text(&self->base.memory, transforms, JSON_COMPACT | JSON_EMBED);
        self->is.prepared = arena_string(&self->base.memory, preprocessing);
    }
    json_decref(transforms);
}

json_t *json_strings(const char *const *strings, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < count; i++) {
        if (json_array_append_new(list, json_string(strings[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

/* Those of the first input that has any. Transforms of an array that has become a label are no example's. */
static void append_transforms(text *out, const mr_dataset *transform)
{
    for (size_t i = 0; !transform->makes_input_a_label && !out->length && i < transform->inputs.count; i++)
        append_transforms(out, transform->inputs.items[i]);
    if (transform->remembered && out->length)
        text_append(out, ",%s", transform->remembered);
    else if (transform->remembered)
        text_append(out, "{\"version\":%d,\"steps\":[%s", PREPROCESSING_VERSION, transform->remembered);
}

const char *mr_dataset_preprocessing(mr_dataset *dataset)
{
    if (object_ready(dataset) && !dataset->preprocessing) {
        text out = {.memory = &dataset->base.memory};
        append_transforms(&out, dataset);
        if (out.length)
            text_append(&out, "]}");
        dataset->preprocessing = out.length && object_ready(dataset) ? text_string(&out) : NULL;
    }
    return object_ready(dataset) ? dataset->preprocessing : NULL;
}

json_t *remembered_parse(error_state *error, const char *preprocessing)
{
    json_t *whole = preprocessing ? json_parse(error, preprocessing, 0, NULL)
                                  : json_pack("{si s[]}", "version", PREPROCESSING_VERSION, "steps");
    if (!whole && !preprocessing)
        error_out_of_memory(error);
    json_t *transforms = json_object_get(whole, "steps");
    if (remembered_integer(whole, "version") > PREPROCESSING_VERSION)
        error_set(error, MR_UNSUPPORTED,
                  "the saved preprocessing needs a newer Millrace than " MILLRACE_VERSION);
    else if (remembered_integer(whole, "version") < 1 || !json_is_array(transforms))
        error_set(error, MR_BAD_DATA, "the saved preprocessing is not a text from mr_dataset_preprocessing");
    transforms = error->code ? NULL : json_incref(transforms);
    json_decref(whole);
    return transforms;
}

/* Past an object that holds only strings, from within it. NULL if it never ends. */
static const char *end_of_object(const char *next)
{
    for (bool is_in_string = false; *next; next++) {
        if (*next == '\\' && next[1])
            next++;
        else if (*next == '"')
            is_in_string = !is_in_string;
        else if (*next == '}' && !is_in_string)
            return next + 1;
    }
    return NULL;
}

json_t *remembered_skim(error_state *error, const char *preprocessing)
{
    const char *start = preprocessing ? strstr(preprocessing, "\"files\":{") : NULL;
    const char *end = start ? end_of_object(start) : NULL;
    if (!end)
        return remembered_parse(error, preprocessing);
    arena memory = {.error = error};
    text outline = {.memory = &memory};
    text_append_bytes(&outline, preprocessing, (size_t)(start - preprocessing));
    text_append(&outline, "\"files\":\"%" PRIx64 "\"%s", hash_bytes(0, start, (size_t)(end - start)), end);
    json_t *transforms = remembered_parse(error, text_string(&outline));
    arena_free(&memory);
    return transforms;
}

const char *remembered_text(arena *memory, json_t *transforms)
{
    json_t *whole = json_pack("{si sO}", "version", PREPROCESSING_VERSION, "steps", transforms);
    const char *spelled = json_text(memory, whole, JSON_COMPACT);
    json_decref(whole);
    return spelled;
}

bool remembered_is(const json_t *entry, const char *transform)
{
    return text_equal(json_string_at(entry, "stage"), transform);
}

json_t *remembered_find(const json_t *transforms, const char *transform)
{
    for (size_t i = 0; i < json_array_size(transforms); i++)
        if (remembered_is(json_array_get(transforms, i), transform))
            return json_array_get(transforms, i);
    return NULL;
}

uint64_t remembered_hash_files(const json_t *entry)
{
    uint64_t hash = 0;
    const char *name;
    const json_t *contents;
    json_object_foreach (json_object_get(entry, "files"), name, contents)
        hash += hash_bytes(hash_string(0, name), json_string_value(contents), json_string_length(contents));
    return hash;
}

int remembered_integer(const json_t *entry, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(entry, key));
    return number < 0 || number > INT32_MAX ? -1 : (int)number;
}

const char *const *remembered_strings(arena *memory, const json_t *entry, const char *key)
{
    const json_t *list = json_object_get(entry, key);
    const char **strings = arena_allocate(memory, json_array_size(list) + 1, sizeof *strings);
    for (size_t i = 0; strings && i < json_array_size(list); i++)
        if (!(strings[i] = json_string_value(json_array_get(list, i))))
            error_set(memory->error, MR_BAD_DATA, "the saved preprocessing has a \"%s\" that is not text",
                      key);
    return strings;
}
