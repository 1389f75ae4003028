/* Folders of images or texts, with a subfolder for each class, as sources. */
#include "data/sources/folder.h"

#include "core/context/context.h"
#include "core/storage/file.h"
#include "data/sources/files.h"

#include <fnmatch.h>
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
    source_content wanted;
    name_list classes;
    found_files files;
    name_list output_folders; /* which are left out */
    size_t outputs;           /* the files of ours that were passed */
} survey;

/* The folders above one, so that a link back to any of them is not followed. */
typedef struct ancestor {
    struct stat status;
    const struct ancestor *parent;
    bool has_lock, has_progress; /* of a training run, in the folder itself */
} ancestor;

static bool is_own_ancestor(const ancestor *folder)
{
    for (const ancestor *above = folder->parent; above; above = above->parent)
        if (above->status.st_dev == folder->status.st_dev && above->status.st_ino == folder->status.st_ino)
            return true;
    return false;
}

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void notice_output(survey *self, ancestor *folder, const char *name)
{
    bool is_lock = matches(".@(lock*|target)", name);
    bool is_progress = matches("@(ckpt-[0-9]*.h5*|events.out.tfevents.*|curves.svg)", name);
    folder->has_lock |= is_lock;
    folder->has_progress |= is_progress;
    self->outputs += is_lock || is_progress || file_is_temporary(name) ||
                     matches("[!.]*.@(keras|h5|hdf5|onnx|csv|kernel|cache)", name);
}

static bool walk(survey *self, const char *path, ancestor *folder, int label);

/* Takes back a folder that holds our outputs and no examples. A model directory may hold a preview or a log.
 */
static bool walk_unless_output(survey *self, const char *path, ancestor *folder, int label)
{
    survey before = *self;
    const char *name = path + strlen(self->top);
    const char *inside = arena_format(&self->memory, "%s/", path);
    if (!inside || (label < 0 && !LIST_PUSH(&self->memory, &self->classes, name)) ||
        !walk(self, inside, folder, label < 0 ? (int)self->classes.count - 1 : label))
        return false;
    size_t examples = self->files.count - before.files.count;
    size_t outputs = self->outputs - before.outputs;
    if (folder->has_progress && examples > outputs)
        return FAIL(self->memory.error, MR_BAD_DATA,
                    "%s: this is a model directory, but it also holds %zu examples; move either elsewhere",
                    path, examples);
    if (!outputs || examples > (folder->has_progress || folder->has_lock ? outputs : 0))
        return true;
    self->files.count = before.files.count;
    self->classes.count = before.classes.count;
    self->output_folders.count = before.output_folders.count;
    return (label >= 0 && !examples) || LIST_PUSH(&self->memory, &self->output_folders, name);
}

static bool visit(survey *self, const char *path, ancestor *folder, int label)
{
    const char *name = path + strlen(self->top);
    ancestor entry = {.parent = folder};
    bool exists = stat(path, &entry.status) == 0;
    if (exists && S_ISDIR(entry.status.st_mode))
        return is_own_ancestor(&entry) || walk_unless_output(self, path, &entry, label);
    if (self->wanted == CONTENT_TEXT ? file_has_suffix(name, ".txt") : has_image_suffix(name))
        return LIST_PUSH(&self->memory, &self->files,
                         (found_file){name, exists ? entry.status.st_size : 0, label});
    notice_output(self, folder, strrchr(path, '/') + 1);
    return true;
}

static bool walk(survey *self, const char *path, ancestor *folder, int label)
{
    name_list names = {0};
    bool done = folder_list(&self->memory, path, &names);
    for (size_t i = 0; done && i < names.count; i++) {
        if (names.items[i][0] == '.' || strcmp(names.items[i], "__MACOSX") == 0) {
            notice_output(self, folder, names.items[i]);
            continue;
        }
        const char *entry = arena_format(&self->memory, "%s%s", path, names.items[i]);
        done = entry && visit(self, entry, folder, label);
    }
    return done;
}

static bool take_survey(survey *self, const char *path, source_content wanted)
{
    ancestor top = {0};
    self->wanted = wanted;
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

static mr_dataset *source_of(mr_context *mr, const char *path, survey *found, const char *encoding)
{
    found_files *list = &found->files;
    const char *noun = found->wanted == CONTENT_TEXT ? ".txt files" : "images";
    for (size_t i = 0; i < found->output_folders.count; i++)
        mr_log(mr, MR_LOG_WARNING, "%s%s: left out this folder, which holds models or other outputs",
               found->top, found->output_folders.items[i]);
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
    mr_dataset *self = files_new(mr, path, found->wanted, found->wanted == CONTENT_TEXT ? encoding : NULL);
    for (size_t i = loose; object_ready(self) && i < list->count; i++) {
        const found_file *file = &list->items[i];
        const char *whole = arena_format(&self->base.memory, "%s%s", found->top, file->name);
        if (whole)
            files_add(self, (listed_file){whole, whole + strlen(found->top), .label = file->label},
                      file->size);
    }
    dataset_set_classes(self, found->classes.count ? found->classes.items : NULL,
                        (int64_t)found->classes.count);
    return files_finish(self, found->classes.count ? LABELS_WHOLE : LABELS_NONE);
}

/* Whether texts lie in more than one class folder, as a stray note would not. */
static bool has_text_classes(const survey *found)
{
    int label = -1;
    for (size_t i = 0; i < found->files.count; i++) {
        int other = found->files.items[i].label;
        if (label >= 0 && other >= 0 && other != label)
            return true;
        label = other >= 0 ? other : label;
    }
    return false;
}

/* Texts are taken if `prefers` them, or, for CONTENT_BYTES, if they are clearly what the folder is for. */
static mr_dataset *open_folder(mr_context *mr, const char *path, source_content prefers, const char *encoding)
{
    if (!path || !object_ready(mr))
        return dataset_refuse(mr, "a source needs a path, and it is NULL");
    survey images = {.memory.error = &mr->error};
    survey texts = {.memory.error = &mr->error};
    bool done = prefers == CONTENT_TEXT || take_survey(&images, path, CONTENT_IMAGES);
    if (done && prefers != CONTENT_IMAGES && !images.files.count)
        done = take_survey(&texts, path, CONTENT_TEXT);
    survey *found = prefers == CONTENT_TEXT || has_text_classes(&texts) ? &texts : &images;
    mr_dataset *self = done ? source_of(mr, path, found, encoding) : NULL;
    arena_free(&images.memory);
    arena_free(&texts.memory);
    return self;
}

mr_dataset *folder_source(const mr_dataset_open_options *options, bool expects_text)
{
    return open_folder(options->context, options->path, expects_text ? CONTENT_TEXT : CONTENT_BYTES,
                       options->encoding);
}

mr_dataset *documents_source(const mr_dataset_open_options *options)
{
    mr_context *mr = options->context;
    survey texts = {.memory.error = &mr->error};
    bool done = take_survey(&texts, options->path, CONTENT_TEXT);
    texts.classes.count = 0;
    if (done && !texts.files.count)
        done = FAIL(&mr->error, MR_BAD_DATA, "%s: there are no .txt files in this folder", options->path);
    mr_dataset *self = done ? source_of(mr, options->path, &texts, options->encoding) : NULL;
    arena_free(&texts.memory);
    return self;
}

bool folder_find_images(arena *memory, const char *path, folder_files *found)
{
    survey images = {.memory.error = memory->error};
    bool done = take_survey(&images, path, CONTENT_IMAGES);
    *found = (folder_files){.top = arena_string(memory, images.top)};
    for (size_t i = 0; done && i < images.files.count; i++) {
        const char *whole = arena_format(memory, "%s%s", images.top, images.files.items[i].name);
        done = whole && LIST_PUSH(memory, &found->paths, whole);
    }
    arena_free(&images.memory);
    if (done)
        name_list_sort(&found->paths);
    return !memory->error->code;
}

mr_dataset *mr_dataset_image_folder(mr_context *mr, const char *path)
{
    return open_folder(mr, path, CONTENT_IMAGES, NULL);
}

mr_dataset *mr_dataset_text_folder(mr_context *mr, const char *path)
{
    return open_folder(mr, path, CONTENT_TEXT, NULL);
}
