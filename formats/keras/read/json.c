/* The JSON that Keras writes: parsing it, and looking into its objects. */
#include "formats/keras/read/reader.h"

#include "core/base/text/byte_order_mark.h"
#include "core/base/text/json.h"
#include "core/model/options/option_kinds.h"

#include <string.h>

/* NaN becomes a string, so that an option which has it is refused by name. */
static const struct {
    const char *python, *json;
} spellings[] = {{"Infinity", "1e308"}, {"NaN", "\"NaN\""}};

static const char *as_strict_json(arena *memory, const char *source)
{
    text strict = {.memory = memory};
    const char *copied = source;
    bool in_string = false;
    for (const char *c = source; *c; c++) {
        if (in_string && c[0] == '\\' && c[1])
            c++;
        else if (*c == '"')
            in_string = !in_string;
        for (size_t i = 0; !in_string && c >= copied && i < COUNT_OF(spellings); i++) {
            size_t length = strlen(spellings[i].python);
            if (strncmp(c, spellings[i].python, length) != 0)
                continue;
            text_append_bytes(&strict, copied, (size_t)(c - copied));
            text_append(&strict, "%s", spellings[i].json);
            copied = c + length;
        }
    }
    text_append_bytes(&strict, copied, strlen(copied));
    return text_string(&strict);
}

json_t *keras_parse(arena *memory, const char *source, const char *what)
{
    if (!source)
        return NULL;
    source = after_byte_order_mark(source);
    if (strstr(source, spellings[0].python) || strstr(source, spellings[1].python))
        source = as_strict_json(memory, source);
    json_error_t problem;
    json_t *parsed = json_parse(memory->error, source, JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (!parsed)
        error_set(memory->error, MR_BAD_DATA,
                  "%s is damaged or cut short: %s; copy or download the file again", what, problem.text);
    return parsed;
}

const json_t *keras_get(const json_t *members, const char *key)
{
    const json_t *value = option_unwrap(json_object_get(members, key));
    return json_is_null(value) ? NULL : value;
}

const char *keras_class_name(const json_t *members)
{
    const char *name = json_string_at(members, "class_name");
    const char *package_end = name ? strrchr(name, '>') : NULL;
    return package_end ? package_end + 1 : name ? name : "";
}
