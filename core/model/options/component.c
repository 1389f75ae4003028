/* Finding a component's type by name, and its options in JSON. */
#include "core/model/options/component.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/options/option_kinds.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static bool has_name(const component_type *type, const char *name, int (*compare)(const char *, const char *))
{
    for (size_t i = 0; i < COUNT_OF(type->names) && type->names[i]; i++)
        if (compare(type->names[i], name) == 0)
            return true;
    return compare(type->class_name, name) == 0;
}

const component_type *component_type_find(const component_family *family, const char *name)
{
    const component_type *in_another_case = NULL;
    for (const component_type *const *type = family->types; name && *type; type++) {
        if (has_name(*type, name, strcmp))
            return *type;
        if (!in_another_case && has_name(*type, name, strcasecmp))
            in_another_case = *type;
    }
    return in_another_case;
}

const char *component_class_name(const json_t *source)
{
    const char *name =
        json_is_string(source) ? json_string_value(source) : json_string_at(source, "class_name");
    const json_t *config = json_object_get(source, "config");
    if (text_equal(name, "function") && config)
        return component_class_name(config);
    if (text_equal(name, "MeanMetricWrapper") || text_equal(name, "LossFunctionWrapper")) {
        /* Keras 2 stores its guess at what this name means, which is wrong until it has seen labels. */
        const char *own = json_string_at(config, "name");
        if (text_equal(own, "accuracy") || text_equal(own, "acc"))
            return own;
        if (json_object_get(config, "fn"))
            return component_class_name(json_object_get(config, "fn"));
    }
    static const char package[] = "Custom>";
    if (name && strncmp(name, package, strlen(package)) == 0)
        return name + strlen(package);
    return name ? name : "(unnamed)";
}

const char *component_name(const json_t *source)
{
    const char *name = json_string_at(json_object_get(source, "config"), "name");
    return name ? name : component_class_name(source);
}

static bool store(arena *memory, const json_t *source, component *part)
{
    part->stored = json_text(memory, source, JSON_COMPACT);
    return part->stored;
}

/* Makes the pending complaint the component's problem. */
static bool set_aside(arena *memory, const json_t *source, component *part)
{
    if (memory->error->code != MR_UNSUPPORTED)
        return false;
    part->type = NULL;
    part->problem = arena_string(memory, memory->error->message);
    error_clear(memory->error);
    return store(memory, source, part) && (part->problem || error_out_of_memory(memory->error));
}

static void complain_of_name(arena *memory, const component *part)
{
    if (strncmp(part->class_name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0) {
        error_set(memory->error, MR_UNSUPPORTED,
                  "the %s \"%.200s\" is the program's own, and not Keras's of that name", part->family->noun,
                  part->class_name + strlen(OWN_PREFIX));
        return;
    }
    text choices = {.memory = memory};
    for (const component_type *const *type = part->family->types; *type; type++)
        text_append(&choices, "%s%s", choices.length ? ", " : "",
                    (*type)->names[0] ? (*type)->names[0] : (*type)->class_name);
    error_set(memory->error, MR_UNSUPPORTED, "the %s \"%.200s\" is not one that Millrace has (%s)",
              part->family->noun, part->class_name, text_string(&choices));
}

static bool has_key(const option *table, const char *key)
{
    while (table->key && !text_equal(table->key, key))
        table++;
    return table->key;
}

/* A copy that has a name, and only the keys in `kept` if that is given. */
static json_t *named_config(const json_t *source, const option *kept)
{
    json_t *config = json_pack("{ss}", "name", component_name(source));
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(source, "config"), key, value) {
        if (text_equal(key, "name") || text_equal(key, "fn") || (kept && !has_key(kept, key)))
            continue;
        /* A null usually asks for the default, but this one is a choice. */
        bool is_unreduced = text_equal(key, "reduction") && json_is_null(value);
        if (json_object_set_new(config, key, is_unreduced ? json_string("none") : json_incref(value))) {
            json_decref(config);
            return NULL;
        }
    }
    return config;
}

static bool read_options(arena *memory, const json_t *source, const option *kept, component *part)
{
    json_t *config = named_config(source, kept);
    part->options = arena_allocate(memory, 1, part->family->options_size);
    if (!config)
        error_out_of_memory(memory->error);
    else if (part->options && options_from_json(memory, part->type->options, config, NULL, part->options)) {
        const char *fault = part->type->check ? part->type->check(part->options) : NULL;
        if (fault)
            error_set(memory->error, MR_UNSUPPORTED, "%s", fault);
    }
    json_decref(config);
    error_prefix(memory->error, "the %s %.200s", part->family->noun, part->class_name);
    return !memory->error->code || set_aside(memory, source, part);
}

bool component_from_json(arena *memory, const component_family *family, const json_t *source, component *part)
{
    *part = (component){0};
    if (!source || json_is_null(source))
        return true;
    const char *name = component_class_name(source);
    part->family = family;
    part->type = component_type_find(family, name);
    part->class_name = part->type ? part->type->class_name : arena_string(memory, name);
    if (part->type)
        return read_options(memory, source, NULL, part);
    if (part->class_name)
        complain_of_name(memory, part);
    return set_aside(memory, source, part);
}

bool component_from_foreign_json(arena *memory, const component_family *family, const component_type *type,
                                 const json_t *source, component *part)
{
    *part = (component){family, type, .class_name = arena_string(memory, component_class_name(source))};
    return part->class_name && store(memory, source, part) &&
           read_options(memory, source, type->options, part);
}

static bool is_set(const option *row, const void *options)
{
    const option_codec *codec = option_codec_of(row->kind);
    return codec && !codec->is_unset((const char *)options + row->offset);
}

json_t *component_to_json(const component *part)
{
    if (part->stored)
        return json_loads(part->stored, JSON_DECODE_ANY, NULL);
    if (!part->type)
        return json_null();
    json_t *config = options_to_json(part->type->options, part->options);
    for (const option *row = part->type->options; row->key; row++)
        if (text_equal(row->fallback, "null") && !is_set(row, part->options))
            json_object_del(config, row->key);
    return json_pack("{ss so}", "class_name", part->class_name, "config", config);
}

/* The row of `own`, which may be NULL, that has the same field as `row`; else `row` itself. */
static const option *own_row(const component_type *own, const option *row)
{
    for (const option *same = own ? own->options : NULL; same && same->key; same++)
        if (option_codec_of(same->kind) && same->offset == row->offset)
            return same;
    return row;
}

static bool add_options(error_state *error, const component_family *family, const char *name,
                        const void *options, json_t *config)
{
    const component_type *own = component_type_find(family, name);
    for (const component_type *const *type = family->types; *type; type++) {
        for (const option *row = (*type)->options; row->key; row++) {
            if (!is_set(row, options))
                continue;
            const char *key = own_row(own, row)->key;
            json_t *value = option_codec_of(row->kind)->write((const char *)options + row->offset);
            if (json_object_set_new(config, key, value) == 0)
                continue;
            json_blame_memory(error);
            return FAIL(error, MR_INVALID_ARGUMENT, "the %s %.200s: %s has an unusable value", family->noun,
                        name, key);
        }
    }
    return true;
}

json_t *component_request(error_state *error, const component_family *family, const char *name,
                          const json_t *config, const void *options)
{
    errno = 0;
    json_t *merged = json_is_object(config) ? json_deep_copy(config) : json_object();
    json_t *request = NULL;
    if (merged && add_options(error, family, name, options, merged))
        request = json_object_size(merged) ? json_pack("{ss sO}", "class_name", name, "config", merged)
                                           : json_string(name);
    json_decref(merged);
    if (!request) {
        json_blame_memory(error);
        error_set(error, MR_INVALID_ARGUMENT, "the %s needs a name, in UTF-8", family->noun);
    }
    return request;
}

bool component_require(error_state *error, const component *part)
{
    return !part->problem || FAIL(error, MR_INVALID_ARGUMENT, "%s", part->problem);
}
