/* The backends that are built in, and the devices that they find. */
#include "devices/registry.h"

#include <millrace/devices.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const backend *const backends[] = {&cpu_backend};

const mr_device_info *const *mr_devices(mr_context *mr)
{
    object *owner = object_new(mr, sizeof *owner, NULL);
    if (!owner)
        return NULL;
    arena *memory = &owner->memory;
    LIST(const mr_device_info *) found = {0};
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        device_description description;
        for (int index = 0; backends[i]->describe(index, &description); index++) {
            mr_device_info info = {arena_format(memory, "%s:%d", backends[i]->name, index),
                                   arena_string(memory, description.text), description.memory_bytes};
            (void)LIST_PUSH(memory, &found, arena_copy(memory, &info, 1, sizeof info));
        }
    }
    return LIST_PUSH(memory, &found, NULL) && object_ready(mr) ? found.items : NULL;
}

/* The index that a name gives for this backend, or -1 if it names another. */
static int index_in(const char *name, const backend *kind)
{
    size_t length = strlen(kind->name);
    if (strncmp(name, kind->name, length) != 0)
        return -1;
    if (!name[length])
        return 0;
    if (name[length] != ':' || !isdigit((unsigned char)name[length + 1]))
        return -1;
    char *end;
    long index = strtol(name + length + 1, &end, 10);
    return *end || index > 1 << 20 ? -1 : (int)index;
}

static void report_missing(mr_context *mr, const char *name)
{
    mr_scope *scope = mr_scope_begin(mr);
    arena scratch = {.error = &mr->error};
    text present = {.memory = &scratch};
    for (const mr_device_info *const *info = mr_devices(mr); info && *info; info++)
        text_append(&present, "%s%s", present.length ? ", " : "", (*info)->name);
    error_set(&mr->error, MR_DEVICE_ERROR, "there is no device \"%s\"; choose one of %s", name,
              text_string(&present));
    arena_free(&scratch);
    mr_scope_end(scope);
}

device *device_open(mr_context *mr, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        int index = index_in(name, backends[i]);
        device_description description;
        if (index >= 0 && backends[i]->describe(index, &description))
            return backends[i]->open(mr, index);
    }
    report_missing(mr, name);
    return NULL;
}
