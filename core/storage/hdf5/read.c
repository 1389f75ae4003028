/* Reading the groups and strings of an HDF5 file. */
#include "core/storage/hdf5/contents.h"
#include "core/storage/hdf5/hdf5.h"

#include <string.h>

bool hdf5_has(hdf5_file *file, const char *path)
{
    return hdf5_catalog_find(file, path, NULL);
}

bool hdf5_is_group(hdf5_file *file, const char *path)
{
    const hdf5_entry *entry = hdf5_catalog_find(file, path, NULL);
    return entry && entry->facts->kind == HDF5_GROUP;
}

bool hdf5_has_attribute(hdf5_file *file, const char *path, const char *name)
{
    return name && hdf5_catalog_find(file, path, name);
}

static bool add_string(arena *memory, name_list *list, const char *string)
{
    const char *copy = arena_string(memory, string);
    return copy && LIST_PUSH(memory, list, copy);
}

bool hdf5_list(arena *memory, hdf5_file *file, const char *group, name_list *names)
{
    *names = (name_list){0};
    const hdf5_entry *entry = hdf5_catalog_need(memory->error, file, group, NULL, HDF5_GROUP);
    bool listed = entry != NULL;
    for (size_t i = 0; listed && i < entry->facts->members.count; i++)
        listed = add_string(memory, names, file->entries[entry->facts->members.first + i].name);
    return listed;
}

bool hdf5_read_strings(arena *memory, hdf5_file *file, const char *path, const char *name, name_list *strings)
{
    *strings = (name_list){0};
    error_state *error = memory->error;
    const hdf5_entry *entry = hdf5_catalog_need(error, file, path, name, HDF5_VALUES);
    if (!entry || error->code)
        return false;
    if (!hdf5_layout_check_text(error, &entry->facts->layout))
        return hdf5_prefix_error(error, file, path);
    hdf5_contents text;
    bool read = hdf5_read_contents(error, file, path, entry, &text);
    for (size_t start = 0; read && start < text.size; start += strlen(text.bytes + start) + 1)
        read = add_string(memory, strings, text.bytes + start);
    memory_free(text.owned);
    return read;
}

const char *hdf5_read_string(arena *memory, hdf5_file *file, const char *path, const char *name)
{
    name_list strings;
    if (!hdf5_read_strings(memory, file, path, name, &strings))
        return NULL;
    if (strings.count == 1)
        return strings.items[0];
    error_set(memory->error, MR_BAD_DATA, "%s: \"%s\" holds %zu strings where one is needed", file->name,
              name ? name : path, strings.count);
    return NULL;
}
