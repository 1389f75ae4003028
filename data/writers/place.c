/* Keeping the images that we write out of the folders that a dataset reads. */
#include "data/writers/place.h"

#include "data/masks/source.h"
#include "data/transforms/partners.h"

#include <libgen.h>
#include <string.h>

/* Whether a source's examples come from a folder itself. That of a class may be a link to anywhere. */
static bool is_read_by(arena *memory, const char *folder, const mr_dataset *source)
{
    if (masks_folder(source))
        return file_is_same(source->name, folder) || file_is_same(masks_folder(source), folder);
    for (int i = 0; i < source->is.class_count; i++) {
        const char *path = arena_format(memory, "%s/%s", source->name, source->is.class_names[i]);
        if (path && file_is_same(path, folder))
            return true;
    }
    return !source->is.class_count && file_is_same(source->name, folder);
}

/* A new folder in the source's own would be a class. */
static bool would_be_read(arena *memory, const mr_dataset *source, const char *path)
{
    char *copy = arena_string(memory, path);
    const char *folder = copy ? dirname(copy) : NULL;
    bool is_new = false;
    for (; folder == copy && copy && strlen(copy) > 1 && !file_exists(copy); folder = dirname(copy))
        is_new = true;
    for (; folder && file_exists(folder); is_new = false) {
        if (is_read_by(memory, folder, source) || (is_new && file_is_same(source->name, folder)))
            return true;
        const char *parent = arena_format(memory, "%s/..", folder);
        folder = parent && file_is_same(parent, folder) ? NULL : parent;
    }
    return false;
}

bool dataset_check_place(const mr_dataset *dataset, const char *path, const char *what)
{
    for (size_t i = 0; i < dataset->inputs.count; i++)
        if (!dataset_check_place(dataset->inputs.items[i], path, what))
            return false;
    arena memory = {.error = dataset_error(dataset)};
    if ((masks_folder(dataset) || source_is_folder(dataset)) && would_be_read(&memory, dataset, path))
        error_set(memory.error, MR_INVALID_ARGUMENT,
                  "%s: there %s would become an example of %s; write it outside that folder", path, what,
                  dataset->name);
    arena_free(&memory);
    return object_ready(dataset);
}
