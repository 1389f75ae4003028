/* A contact sheet of a dataset's first images, to see what a model would be given. */
#include "data/codecs/codec.h"
#include "data/images/lazy_image.h"

#include "core/storage/file.h"
#include "data/iterator/iterator.h"
#include "data/transforms/partners.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_IMAGES = 64,
    LARGEST_CELL = 160, /* pixels along the longer side */
    SMALLEST_CELL = 96,
    GAP = 4,
    BACKGROUND = 48,
};

typedef struct thumbnail {
    int64_t height, width;
    float *rgb;
} thumbnail;

typedef struct sheet {
    arena memory;
    thumbnail images[MOST_IMAGES];
    int count;
    int64_t cell_height, cell_width;
    float lowest, highest;
} sheet;

/* Small images grow by a whole factor, so that each of their pixels shows. */
static bool add_image(sheet *self, mr_dtype dtype, mr_shape shape, const char *values)
{
    int64_t channels = shape.rank == 3 ? shape.dims[2] : 1;
    int64_t side = shape.dims[0] > shape.dims[1] ? shape.dims[0] : shape.dims[1];
    int64_t shown = side > LARGEST_CELL ? LARGEST_CELL : side * ((SMALLEST_CELL + side - 1) / side);
    thumbnail *image = &self->images[self->count++];
    image->height = (shape.dims[0] * shown + side - 1) / side;
    image->width = (shape.dims[1] * shown + side - 1) / side;
    image->rgb = arena_allocate(&self->memory, (size_t)(image->height * image->width), 3 * sizeof(float));
    for (int64_t i = 0; image->rgb && i < image->height * image->width * 3; i++) {
        int64_t y = i / 3 / image->width * shape.dims[0] / image->height;
        int64_t x = i / 3 % image->width * shape.dims[1] / image->width;
        int64_t place = (y * shape.dims[1] + x) * channels + (channels < 3 ? 0 : i % 3);
        float *value = &image->rgb[i];
        dtype_convert(value, MR_FLOAT32, values + (size_t)place * dtype_size(dtype), dtype, 1);
        self->lowest = isfinite(*value) ? fminf(self->lowest, *value) : self->lowest;
        self->highest = isfinite(*value) ? fmaxf(self->highest, *value) : self->highest;
    }
    self->cell_height = image->height + GAP > self->cell_height ? image->height + GAP : self->cell_height;
    self->cell_width = image->width + GAP > self->cell_width ? image->width + GAP : self->cell_width;
    return image->rgb != NULL;
}

static bool add_images(sheet *self, const mr_array *x, bool is_batch)
{
    mr_array row = x ? *x : (mr_array){0};
    row.shape = is_batch ? shape_without_first(row.shape) : row.shape;
    if (!x || x->dtype == MR_BYTES || row.shape.rank < 2 || row.shape.rank > 3 ||
        mr_shape_size(row.shape) < 1)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT, "a preview needs decoded images in \"x\"");
    for (int64_t i = 0; i < (is_batch ? x->shape.dims[0] : 1) && self->count < MOST_IMAGES; i++)
        if (!add_image(self, row.dtype, row.shape, (const char *)row.data + (size_t)i * array_bytes(&row)))
            return false;
    return true;
}

static bool gather(sheet *self, mr_dataset *dataset)
{
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator =
        iterator_new(&(mr_iterator_new_options){.dataset = dataset}, (reading){.is_quiet = true});
    for (const mr_element *element; self->count < MOST_IMAGES && (element = mr_iterator_next(iterator));)
        add_images(self, mr_element_find(element, "x"), dataset->is.is_batched);
    mr_scope_end(scope);
    return object_ready(dataset);
}

static void paint(const sheet *self, const thumbnail *image, uint8_t *corner, int64_t stride)
{
    float range = self->highest > self->lowest ? self->highest - self->lowest : 1;
    for (int64_t y = 0; y < image->height; y++) {
        for (int64_t i = 0; i < image->width * 3; i++) {
            float level = (image->rgb[y * image->width * 3 + i] - self->lowest) / range * 255 + 0.5F;
            dtype_convert(&corner[y * stride + i], MR_UINT8, &level, MR_FLOAT32, 1);
        }
    }
}

static bool save_sheet(sheet *self, const char *path)
{
    if (!self->count)
        return FAIL(self->memory.error, MR_BAD_DATA, "%s: there are no images to show", path);
    int columns = (int)ceil(sqrt(self->count));
    decoded page = {.height = (self->count + columns - 1) / columns * self->cell_height + GAP,
                    .width = columns * self->cell_width + GAP,
                    .channels = 3};
    page.pixels = arena_allocate(&self->memory, (size_t)(page.height * page.width), 3);
    if (!page.pixels)
        return false;
    memset(page.pixels, BACKGROUND, (size_t)(page.height * page.width) * 3);
    for (int i = 0; i < self->count; i++) {
        int64_t top = GAP + i / columns * self->cell_height;
        int64_t left = GAP + i % columns * self->cell_width;
        paint(self, &self->images[i], page.pixels + (top * page.width + left) * 3, page.width * 3);
    }
    size_t size;
    const void *bytes = png_encode(&self->memory, &page, &size);
    return bytes && file_replace(self->memory.error, path, bytes, size);
}

static bool is_same_folder(const char *path, const struct stat *folder)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == folder->st_dev && status.st_ino == folder->st_ino;
}

/* Whether a source's examples come from a folder itself. That of a class may be a link to anywhere. */
static bool is_read_by(arena *memory, const struct stat *folder, const mr_dataset *source)
{
    for (int i = 0; i < source->is.class_count; i++) {
        const char *path = arena_format(memory, "%s/%s", source->name, source->is.class_names[i]);
        if (path && is_same_folder(path, folder))
            return true;
    }
    return !source->is.class_count && is_same_folder(source->name, folder);
}

/* Fails if the dataset reads the folder of `path`, or one above it. */
static bool check_place(arena *memory, const mr_dataset *dataset, const char *path)
{
    for (size_t i = 0; i < dataset->inputs.count; i++)
        if (!check_place(memory, dataset->inputs.items[i], path))
            return false;
    char *copy = source_is_folder(dataset) ? arena_format(memory, "%s", path) : NULL;
    struct stat status;
    for (const char *folder = copy ? dirname(copy) : NULL; folder && stat(folder, &status) == 0;) {
        if (is_read_by(memory, &status, dataset))
            return FAIL(memory->error, MR_INVALID_ARGUMENT,
                        "%s: there the preview would become an example of %s; write it outside that folder",
                        path, dataset->name);
        folder = arena_format(memory, "%s/..", folder);
        folder = folder && is_same_folder(folder, &status) ? NULL : folder;
    }
    return !memory->error->code;
}

static bool check_kind(error_state *error, const char *path)
{
    static const char signature[4] = "\x89PNG";
    if (!file_exists(path))
        return true;
    char head[sizeof signature] = "";
    size_t size = sizeof head;
    return file_read_head(error, path, head, &size) &&
           (!size || memcmp(head, signature, sizeof head) == 0 ||
            FAIL(error, MR_INVALID_ARGUMENT,
                 "%s: the preview would replace a file that is no PNG image; choose another name", path));
}

mr_status mr_dataset_preview(mr_dataset *dataset, const char *path)
{
    if (!path)
        dataset_refuse(dataset, "a preview needs a path, and it is NULL");
    if (!object_ready(dataset))
        return object_status(dataset);
    sheet self = {.memory.error = dataset_error(dataset), .lowest = INFINITY, .highest = -INFINITY};
    if (dataset_check_output(dataset, path) && check_kind(self.memory.error, path) &&
        check_place(&self.memory, dataset, path) && gather(&self, dataset))
        save_sheet(&self, path);
    arena_free(&self.memory);
    return object_status(dataset);
}
