/* Folders of images or texts, with a subfolder for each class, as sources. */
#include "core/base/context.h"
#include "core/storage/file.h"
#include "data/sources/files.h"
#include "data/sources/formats.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct found_file {
    const char *name; /* from the top folder */
    int64_t size;
    int label; /* -1 beside the class folders */
} found_file;

typedef LIST(found_file) found_files;

typedef struct survey {
    arena memory;
    const char *top; /* ends with a slash */
    name_list classes;
    found_files images, texts;
} survey;

/* The folders above one, so that a link back to any of them is not followed. */
typedef struct ancestor {
    struct stat status;
    const struct ancestor *parent;
} ancestor;

static bool is_own_ancestor(const ancestor *folder)
{
    for (const ancestor *above = folder->parent; above; above = above->parent)
        if (above->status.st_dev == folder->status.st_dev && above->status.st_ino == folder->status.st_ino)
            return true;
    return false;
}

static bool walk(survey *self, const char *path, const ancestor *folder, int label);

static bool visit(survey *self, const char *path, const ancestor *folder, int label)
{
    const char *name = path + strlen(self->top);
    ancestor entry = {.parent = folder};
    bool exists = stat(path, &entry.status) == 0;
    if (!exists || !S_ISDIR(entry.status.st_mode)) {
        found_files *list = has_image_suffix(name)          ? &self->images
                            : file_has_suffix(name, ".txt") ? &self->texts
                                                            : NULL;
        return !list ||
               LIST_PUSH(&self->memory, list, (found_file){name, exists ? entry.status.st_size : 0, label});
    }
    if (is_own_ancestor(&entry))
        return true;
    if (label < 0 && !LIST_PUSH(&self->memory, &self->classes, name))
        return false;
    const char *inside = arena_format(&self->memory, "%s/", path);
    return inside && walk(self, inside, &entry, label < 0 ? (int)self->classes.count - 1 : label);
}

static bool walk(survey *self, const char *path, const ancestor *folder, int label)
{
    name_list names = {0};
    bool done = folder_list(&self->memory, path, &names);
    for (size_t i = 0; done && i < names.count; i++) {
        if (names.items[i][0] == '.' || strcmp(names.items[i], "__MACOSX") == 0)
            continue;
        const char *entry = arena_format(&self->memory, "%s%s", path, names.items[i]);
        done = entry && visit(self, entry, folder, label);
    }
    return done;
}

static bool take_survey(survey *self, const char *path)
{
    ancestor top = {0};
    self->top = arena_format(&self->memory, "%s%s", path, !*path || file_has_suffix(path, "/") ? "" : "/");
    if (stat(path, &top.status) != 0)
        return folder_list(&self->memory, path, &self->classes); /* which tells why */
    return self->top && walk(self, self->top, &top, -1);
}

static int compare_files(const void *a, const void *b)
{
    const found_file *first = a;
    const found_file *second = b;
    return first->label != second->label ? first->label - second->label : strcmp(first->name, second->name);
}

static mr_dataset *source_of(mr_context *mr, const char *path, survey *found, source_content holds)
{
    found_files *list = holds == CONTENT_TEXT ? &found->texts : &found->images;
    const char *noun = holds == CONTENT_TEXT ? ".txt files" : "images";
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_files);
    size_t loose = 0;
    while (found->classes.count && loose < list->count && list->items[loose].label < 0)
        loose++;
    if (loose)
        mr_log(mr, MR_LOG_WARNING,
               "%s: left out %zu of the %s, such as %s, for lying beside the class folders", path, loose,
               noun, list->items->name);
    if (loose == list->count)
        error_set(&mr->error, MR_BAD_DATA,
                  "%s: there are no %s in %s; put them in a subfolder for each class", path, noun,
                  loose ? "its subfolders" : "this folder");
    mr_dataset *self = files_new(mr, path, holds);
    for (size_t i = loose; object_ready(self) && i < list->count; i++) {
        const found_file *file = &list->items[i];
        const char *whole = arena_format(&self->base.memory, "%s%s", found->top, file->name);
        if (whole)
            files_add(self, (listed_file){whole, whole + strlen(found->top), file->label, 0}, file->size);
    }
    dataset_set_classes(self, found->classes.items, (int64_t)found->classes.count);
    return files_finish(self, found->classes.count > 0);
}

/* Whether texts lie in more than one class folder, as a stray note would not. */
static bool has_text_classes(const survey *found)
{
    int label = -1;
    for (size_t i = 0; i < found->texts.count; i++) {
        int other = found->texts.items[i].label;
        if (label >= 0 && other >= 0 && other != label)
            return true;
        label = other >= 0 ? other : label;
    }
    return false;
}

/* Texts are taken if `prefers` them, or, for CONTENT_BYTES, if they are clearly what the folder is for. */
static mr_dataset *open_folder(mr_context *mr, const char *path, source_content prefers)
{
    if (!path || !object_ready(mr))
        return dataset_refuse(mr, "a source needs a path, and it is NULL");
    survey found = {.memory.error = &mr->error};
    mr_dataset *self = NULL;
    if (take_survey(&found, path)) {
        if (prefers == CONTENT_BYTES)
            prefers = !found.images.count && has_text_classes(&found) ? CONTENT_TEXT : CONTENT_IMAGES;
        self = source_of(mr, path, &found, prefers);
    }
    arena_free(&found.memory);
    return self;
}

mr_dataset *folder_source(mr_context *mr, const char *path, bool expects_text)
{
    return open_folder(mr, path, expects_text ? CONTENT_TEXT : CONTENT_BYTES);
}

mr_dataset *mr_dataset_image_folder(mr_context *mr, const char *path)
{
    return open_folder(mr, path, CONTENT_IMAGES);
}

mr_dataset *mr_dataset_text_folder(mr_context *mr, const char *path)
{
    return open_folder(mr, path, CONTENT_TEXT);
}
