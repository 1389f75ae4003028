/* The source whose examples are whole files. */
#include "data/sources/files.h"

#include "core/storage/file.h"
#include "data/engine/reader.h"
#include "data/sources/encoding.h"

#include <millrace/sources.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE ((size_t)1 << 31)

typedef struct files {
    LIST(listed_file) list;
    file_labels labels;
    const char *encoding;
} files;

bool has_image_suffix(const char *name)
{
    static const char *const suffixes[] = {".jpg",  ".jpeg", ".jpe",  ".jfif", ".png", ".bmp", ".gif",
                                           ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (file_has_suffix(name, suffixes[i]))
            return true;
    return false;
}

listed_file *files_at(mr_dataset *self, int64_t index)
{
    return &((files *)self->settings)->list.items[index];
}

const char *files_read(mr_element *element, const char *path, size_t *size)
{
    int descriptor = file_open(element->error, path, size);
    if (descriptor < 0)
        return NULL;
    char *bytes = *size <= LARGEST_FILE ? element_take(element, *size, 1) : NULL;
    if (!bytes)
        error_set(element->error, MR_UNSUPPORTED, "%s: it is over the limit of 2 GiB for one example", path);
    bool done = bytes && file_read_at(element->error, path, descriptor, 0, bytes, *size);
    close(descriptor);
    return done ? bytes : NULL;
}

static bool add_label(const files *all, const listed_file *file, mr_element *element)
{
    if (all->labels != LABELS_QUANTITIES)
        return all->labels == LABELS_NONE || element_add_label(element, file->label);
    return element_append(element, &(mr_array){"y", MR_FLOAT32, .data = &file->quantity});
}

static bool load_file(const invocation *self, mr_element *element)
{
    const files *all = self->settings;
    const listed_file *file = &all->list.items[self->index];
    size_t size;
    if (file->fault && !self->reader->how.needs_no_labels)
        error_set(element->error, MR_BAD_DATA, "%s", file->fault);
    if (self->reader->how.needs_only_labels && all->labels != LABELS_NONE)
        return element_add_text(element, "x", "") && add_label(all, file, element);
    const char *bytes = element->error->code ? NULL : files_read(element, file->path, &size);
    if (!bytes && file->line)
        error_prefix(element->error, "%s line %" PRId64, self->name, file->line);
    if (bytes && self->reader->dataset->is.content == CONTENT_TEXT)
        bytes = encoding_to_utf8(element->error, &element->memory, file->path, all->encoding, bytes, &size);
    return bytes && element_append(element, &(mr_array){"x", MR_BYTES, MR_SHAPE((int64_t)size), bytes}) &&
           add_label(all, file, element);
}

static void describe(const mr_dataset *self, int64_t index, origin_string *out)
{
    snprintf(out->text, sizeof out->text, "%s", ((const files *)self->settings)->list.items[index].path);
}

static uint64_t identify(const mr_dataset *self, int64_t index)
{
    return hash_string(0, ((const files *)self->settings)->list.items[index].name);
}

static const dataset_kind files_kind = {
    .name = "read", .apply = load_file, .describe = describe, .identify = identify};

bool files_are_images(const mr_dataset *source)
{
    return source->kind == &files_kind && source->is.content == CONTENT_IMAGES;
}

mr_dataset *files_new(mr_context *mr, const char *name, source_content holds, const char *encoding)
{
    mr_dataset *self = source_new(mr, &files_kind, name, NULL, sizeof(files));
    if (!self)
        return NULL;
    self->is.content = holds;
    self->is.text_form = holds == CONTENT_TEXT ? TEXT_DOCUMENTS : TEXT_EXAMPLES;
    self->is.size = 0;
    ((files *)self->settings)->encoding = arena_string(&self->base.memory, encoding);
    self->reading_hash = hash_string(0, encoding ? encoding : "");
    return self;
}

bool files_add(mr_dataset *self, listed_file file, int64_t size)
{
    struct stat status;
    if (size == MR_UNKNOWN && stat(file.path, &status) == 0)
        size = status.st_size;
    self->hash = random_mix(hash_string(self->hash, file.name), (uint64_t)size);
    self->is.size++;
    dataset_add_file(self, file.path);
    return LIST_PUSH(&self->base.memory, &((files *)self->settings)->list, file);
}

mr_dataset *files_finish(mr_dataset *self, file_labels labels)
{
    if (!object_ready(self))
        return NULL;
    ((files *)self->settings)->labels = labels;
    for (int64_t i = 0; labels != LABELS_NONE && i < self->is.size; i++) {
        const listed_file *file = files_at(self, i);
        self->hash = file->fault ? hash_string(self->hash, "no label")
                     : labels == LABELS_QUANTITIES
                         ? hash_bytes(self->hash, &file->quantity, sizeof file->quantity)
                         : random_mix(self->hash, (uint64_t)file->label);
    }
    return self;
}

/* The file and its folder, which is all of a bare path that is likely to stay when the data is moved. */
static const char *last_two_parts(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *before = slash ? memrchr(path, '/', (size_t)(slash - path)) : NULL;
    return before ? before + 1 : path;
}

mr_dataset *mr_dataset_image_files_ex(const mr_dataset_image_files_options *options)
{
    mr_dataset_image_files_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.count < 0 || (given.count && !given.paths))
        return dataset_refuse(given.context, "a dataset of files needs a list of paths and their count");
    mr_dataset *self = files_new(given.context, "files", CONTENT_IMAGES, NULL);
    for (int64_t i = 0; object_ready(self) && i < given.count; i++) {
        const char *path = arena_string(&self->base.memory, given.paths[i]);
        if (!path)
            return dataset_refuse(self, "path %" PRId64 " of a dataset of files is NULL", i);
        files_add(self,
                  (listed_file){path, last_two_parts(path), .label = given.labels ? given.labels[i] : 0},
                  MR_UNKNOWN);
    }
    dataset_set_classes(self, given.labels ? given.class_names : NULL, MR_UNKNOWN);
    return files_finish(self, given.labels ? LABELS_WHOLE : LABELS_NONE);
}
