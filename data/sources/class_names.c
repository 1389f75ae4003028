/* Reading the names of a model's classes from a file of lines, or of JSON. */
#include "core/base/text/json.h"
#include "core/context/context.h"
#include "core/storage/file.h"
#include "data/sources/encoding.h"

#include <millrace/predict.h>

#include <stdio.h>
#include <string.h>

#define LARGEST_FILE ((size_t)64 << 20)

static const char blanks[] = " \t\r\n";

/* Line N names class N - 1, so an empty one cannot be passed over. */
static bool read_lines(arena *memory, char *next, name_list *names)
{
    while (next[strspn(next, blanks)]) {
        char *name = next + strspn(next, " \t");
        char *end = name + strcspn(name, "\r\n");
        next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        while (end > name && strchr(blanks, end[-1]))
            end--;
        *end = '\0';
        if (!*name)
            return FAIL(memory->error, MR_BAD_DATA, "line %zu is empty; give it a name, or remove it",
                        names->count + 1);
        if (!LIST_PUSH(memory, names, name))
            return false;
    }
    return true;
}

/* Keras lists an id before each name. */
static bool read_json(arena *memory, const json_t *all, name_list *names)
{
    for (size_t i = 0; i < json_array_size(all) + json_object_size(all); i++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        const json_t *entry = json_is_array(all) ? json_array_get(all, i) : json_object_get(all, key);
        const char *name = json_string_value(json_array_size(entry) == 2 ? json_array_get(entry, 1) : entry);
        if (!name || !*name)
            return FAIL(memory->error, MR_BAD_DATA,
                        "class %zu has no name; give a list of names, or {\"0\": NAME, \"1\": NAME, ...}", i);
        if (!LIST_PUSH(memory, names, arena_string(memory, name)))
            return false;
    }
    return true;
}

static bool read_names(arena *memory, const char *path, char *contents, name_list *names)
{
    json_error_t problem = {0};
    json_t *all = json_parse(memory->error, contents, JSON_REJECT_DUPLICATES, &problem);
    if (all)
        read_json(memory, all, names);
    else if (file_has_suffix(path, ".json"))
        error_set(memory->error, MR_BAD_DATA, "line %d is not JSON (%s); fetch the file again", problem.line,
                  problem.text);
    else
        read_lines(memory, contents, names);
    json_decref(all);
    if (!names->count)
        error_set(memory->error, MR_BAD_DATA, "there are no class names; put one on each line");
    error_prefix(memory->error, "%s", path);
    return !memory->error->code && LIST_PUSH(memory, names, NULL);
}

const char *const *mr_class_names_read(mr_context *mr, const char *path)
{
    if (!object_ready(mr))
        return NULL;
    if (!path) {
        error_set(&mr->error, MR_INVALID_ARGUMENT, "mr_class_names_read needs a path, and it is NULL");
        return NULL;
    }
    size_t size;
    scratch converted = {0};
    char *bytes = file_read(&mr->error, path, LARGEST_FILE, &size);
    const char *utf8 = bytes ? encoding_to_utf8(&mr->error, &converted, path, NULL, bytes, &size) : NULL;
    char *contents = utf8 ? arena_format(&mr->base.memory, "%.*s", (int)size, utf8) : NULL;
    scratch_free(&converted);
    memory_free(bytes);
    name_list names = {0};
    return contents && read_names(&mr->base.memory, path, contents, &names) ? names.items : NULL;
}
