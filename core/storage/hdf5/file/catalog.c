/* Checking the parser's catalog of a file, and finding things in it. */
#include "core/storage/hdf5/file/file.h"

#include <stdlib.h>
#include <string.h>

static const char *take_padded(hdf5_answer *rest, uint64_t size)
{
    if (size >= rest->size || hdf5_padded(size) > rest->size || rest->bytes[size])
        return NULL;
    const char *taken = rest->bytes;
    *rest = (hdf5_answer){rest->bytes + hdf5_padded(size), rest->size - hdf5_padded(size)};
    return taken;
}

static bool take_entry(hdf5_answer *rest, hdf5_entry *entry)
{
    if (rest->size < sizeof *entry->facts)
        return false;
    entry->facts = (const hdf5_facts *)rest->bytes;
    *rest = (hdf5_answer){rest->bytes + sizeof *entry->facts, rest->size - sizeof *entry->facts};
    entry->name = take_padded(rest, entry->facts->name_size);
    entry->contents = take_padded(rest, entry->facts->contents_size);
    return entry->name && entry->contents;
}

static bool is_within(hdf5_range range, size_t count)
{
    return range.first <= count && range.count <= count - range.first;
}

static bool is_sound(const hdf5_entry *entries, size_t count, const hdf5_facts *facts)
{
    if (!is_within(facts->members, count) || !is_within(facts->attributes, count))
        return false;
    const hdf5_entry *members = entries + facts->members.first;
    for (size_t i = 1; i < facts->members.count; i++)
        if (strcmp(members[i - 1].name, members[i].name) >= 0)
            return false;
    return true;
}

bool hdf5_catalog_adopt(error_state *error, hdf5_file *file, hdf5_answer catalog)
{
    file->catalog = catalog;
    file->entries = memory_allocate(error, catalog.size / sizeof(hdf5_facts) + 1, sizeof *file->entries);
    if (!file->entries)
        return false;
    size_t count = 0;
    bool sound = catalog.size > 0;
    while (sound && catalog.size)
        sound = take_entry(&catalog, &file->entries[count++]);
    for (size_t i = 0; sound && i < count; i++)
        sound = is_sound(file->entries, count, file->entries[i].facts);
    return sound || hdf5_damaged(error, file, "its groups are in disorder");
}

/* The key runs up to the next slash. */
static int compare_name(const void *key, const void *entry)
{
    const char *name = ((const hdf5_entry *)entry)->name;
    size_t length = strcspn(key, "/");
    int order = strncmp(key, name, length);
    return order ? order : -(name[length] != '\0');
}

static const hdf5_entry *find_path(const hdf5_file *file, const char *path)
{
    const hdf5_entry *entry = file->entries;
    while (entry && entry->facts->kind != HDF5_EXTERNAL_LINK && *(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        hdf5_range members = entry->facts->members;
        if (length != 1 || *path != '.')
            entry = bsearch(path, file->entries + members.first, members.count, sizeof *entry, compare_name);
        path += length;
    }
    return entry;
}

const hdf5_entry *hdf5_catalog_find(const hdf5_file *file, const char *path, const char *name)
{
    const hdf5_entry *owner = path ? find_path(file, path) : NULL;
    if (!owner || !name || owner->facts->kind == HDF5_EXTERNAL_LINK)
        return owner;
    const hdf5_entry *attributes = file->entries + owner->facts->attributes.first;
    for (size_t i = 0; i < owner->facts->attributes.count; i++)
        if (strcmp(attributes[i].name, name) == 0)
            return &attributes[i];
    return NULL;
}

const hdf5_entry *hdf5_catalog_need(error_state *error, const hdf5_file *file, const char *path,
                                    const char *name, hdf5_kind kind)
{
    const hdf5_entry *entry = hdf5_catalog_find(file, path, name);
    if (entry && entry->facts->kind == (int32_t)kind)
        return entry;
    if (error->code)
        return NULL;
    if (!entry && name)
        error_set(error, MR_BAD_DATA, "the file lacks its attribute \"%s\"", name);
    else if (!entry || entry->facts->kind == HDF5_DANGLING_LINK)
        error_set(error, MR_BAD_DATA, "the file lacks it");
    else if (entry->facts->kind == HDF5_EXTERNAL_LINK)
        error_set(error, MR_UNSUPPORTED,
                  "this is an external link, which is never followed; copy the data into the file");
    else
        error_set(error, MR_BAD_DATA, "a %s is needed here", kind == HDF5_GROUP ? "group" : "dataset");
    hdf5_prefix_error(error, file, path);
    return NULL;
}
