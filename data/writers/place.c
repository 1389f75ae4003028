/* Keeping the images that we write out of the folders that a dataset reads. */
#include "data/writers/place.h"

#include "data/masks/source.h"
#include "data/transforms/partners.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_folder(const char *path, const struct stat *folder)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == folder->st_dev && status.st_ino == folder->st_ino;
}

/* Whether a source's examples come from a folder itself. That of a class may be a link to anywhere. */
static bool is_read_by(arena *memory, const struct stat *folder, const mr_dataset *source)
{
    if (masks_folder(source))
        return is_same_folder(source->name, folder) || is_same_folder(masks_folder(source), folder);
    for (int i = 0; i < source->is.class_count; i++) {
        const char *path = arena_format(memory, "%s/%s", source->name, source->is.class_names[i]);
        if (path && is_same_folder(path, folder))
            return true;
    }
    return !source->is.class_count && is_same_folder(source->name, folder);
}

/* A new folder in the source's own would be a class. */
static bool would_be_read(arena *memory, const mr_dataset *source, const char *path)
{
    char *copy = arena_string(memory, path);
    const char *folder = copy ? dirname(copy) : NULL;
    struct stat status;
    bool is_new = false;
    for (; folder == copy && copy && strlen(copy) > 1 && !file_exists(copy); folder = dirname(copy))
        is_new = true;
    for (; folder && stat(folder, &status) == 0; is_new = false) {
        if (is_read_by(memory, &status, source) || (is_new && is_same_folder(source->name, &status)))
            return true;
        folder = arena_format(memory, "%s/..", folder);
        folder = folder && is_same_folder(folder, &status) ? NULL : folder;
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
