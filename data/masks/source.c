/* The source of images with their masks. */
#include "data/masks/source.h"

#include "core/base/text/text.h"
#include "data/engine/plan.h"
#include "data/masks/survey.h"
#include "data/preprocessing/remember.h"
#include "data/sources/files.h"
#include "data/sources/folder.h"
#include "data/transforms/partners.h"

#include <millrace/masks.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct masked_images {
    folder_files images, masks; /* partners have the same place */
    mask_legend legend;
} masked_images;

static bool load_pair(const invocation *self, mr_element *element)
{
    const masked_images *all = self->settings;
    size_t size;
    mask_file mask;
    const char *bytes = files_read(element, all->images.paths.items[self->index], &size);
    return bytes && element_append(element, &(mr_array){"x", MR_BYTES, MR_SHAPE((int64_t)size), bytes}) &&
           mask_file_read(element, all->masks.paths.items[self->index], &mask) &&
           legend_apply(&all->legend, &mask, element);
}

static void describe(const mr_dataset *self, int64_t index, origin_string *out)
{
    const masked_images *all = self->settings;
    snprintf(out->text, sizeof out->text, "%s", all->images.paths.items[index]);
}

static uint64_t identify(const mr_dataset *self, int64_t index)
{
    const masked_images *all = self->settings;
    return hash_string(0, folder_file_name(&all->images, (size_t)index));
}

static const dataset_kind masks_kind = {
    .name = "masks", .apply = load_pair, .describe = describe, .identify = identify};

const char *masks_folder(const mr_dataset *source)
{
    return source->kind == &masks_kind ? ((const masked_images *)source->settings)->masks.top : NULL;
}

/* The way from one folder down to another, such as "masks/". "" if they are one, and else NULL. */
static const char *way_down(arena *memory, const char *outer, const char *inner)
{
    char above[PATH_MAX], below[PATH_MAX];
    if (!realpath(outer, above) || !realpath(inner, below))
        return NULL;
    size_t length = strlen(above);
    if (strncmp(above, below, length) != 0 || (below[length] && below[length] != '/'))
        return NULL;
    return below[length] ? arena_format(memory, "%s/", below + length + 1) : "";
}

/* Where one folder lies within the other, or they are one, a file belongs to only one of them. */
static bool keep_own_files(arena *memory, folder_files *own, const folder_files *other, bool are_masks)
{
    const char *way = way_down(memory, own->top, other->top);
    size_t kept = 0;
    for (size_t i = 0; i < own->paths.count; i++) {
        const char *name = folder_file_name(own, i);
        if (!way || (*way ? strncmp(name, way, strlen(way)) != 0 : is_named_as_mask(name) == are_masks))
            own->paths.items[kept++] = own->paths.items[i];
    }
    own->paths.count = kept;
    return kept || FAIL(memory->error, MR_BAD_DATA, "%s: there are no %s in this folder%s", own->top,
                        are_masks ? "masks" : "images",
                        way && !*way ? "; beside its image, a mask needs a name such as 1_mask.png" : "");
}

static void note_files(mr_dataset *self, const folder_files *files)
{
    for (size_t i = 0; i < files->paths.count; i++) {
        struct stat status;
        uint64_t size = stat(files->paths.items[i], &status) == 0 ? (uint64_t)status.st_size : 0;
        self->hash = random_mix(hash_string(self->hash, folder_file_name(files, i)), size);
        dataset_add_file(self, files->paths.items[i]);
    }
}

static bool find_pairs(mr_dataset *self, const char *masks)
{
    masked_images *all = self->settings;
    arena *memory = &self->base.memory;
    if (!folder_find_images(memory, self->name, &all->images) ||
        !folder_find_images(memory, masks, &all->masks) ||
        !keep_own_files(memory, &all->images, &all->masks, false) ||
        !keep_own_files(memory, &all->masks, &all->images, true) ||
        !partners_arrange(memory->error, &all->images, &all->masks))
        return false;
    note_files(self, &all->images);
    note_files(self, &all->masks);
    self->is.size = (int64_t)all->images.paths.count;
    self->is.content = CONTENT_IMAGES;
    return object_ready(self);
}

static void name_classes(mr_dataset *self, mask_legend *legend, const char *const *given)
{
    size_t count = legend->values.count;
    if (given && text_count(given) != count) {
        dataset_refuse(self, "there are %zu class names, but the masks' classes are the %zu values %s",
                       text_count(given), count, legend_text(&self->base.memory, legend));
        return;
    }
    const char *const *names = given ? given : legend->names;
    const char **numbers = names ? NULL : arena_allocate(&self->base.memory, count, sizeof *numbers);
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = mask_value_text(&self->base.memory, legend->values.items[i]);
    if (object_ready(self))
        dataset_set_classes(self, names ? names : numbers, (int64_t)count);
    legend->names = names ? self->is.class_names : NULL;
}

mr_dataset *mr_dataset_masks_ex(const mr_dataset_masks_options *options)
{
    mr_dataset_masks_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.masks || given.classes < 0)
        return dataset_refuse(given.context, "masks need a folder, and a count of classes from 0 up");
    mr_dataset *self = source_new(given.context, &masks_kind, given.images, NULL, sizeof(masked_images));
    masked_images *all = self ? self->settings : NULL;
    if (!self || !find_pairs(self, given.masks) ||
        !legend_recall(&self->base.memory, given.preprocessing, &all->legend))
        return NULL;
    int64_t classes = given.classes ? given.classes : (int64_t)text_count(given.class_names);
    if (!survey_masks(self, given.masks, all->masks.paths, classes == 1 ? 2 : classes, &all->legend))
        return NULL;
    name_classes(self, &all->legend, given.class_names);
    if (object_ready(self))
        dataset_remember(self, legend_entry(&all->legend));
    return dataset_finish(self);
}
