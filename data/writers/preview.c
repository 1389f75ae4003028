/* A contact sheet of a dataset's first images, to see what a model would be given. */
#include "data/codecs/codec.h"
#include "data/images/lazy_image.h"

#include "core/base/integers.h"
#include "core/storage/file.h"
#include "data/iterator/iterator.h"
#include "data/masks/legend.h"
#include "data/writers/place.h"

#include <string.h>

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
    uint8_t *mask; /* its colours, or NULL */
} thumbnail;

typedef struct sheet {
    arena memory;
    thumbnail images[MOST_IMAGES];
    int count;
    int64_t cell_height, cell_width;
    float lowest, highest;
    bool has_masks; /* each lies to the right of its image */
} sheet;

/* The place in an image of this shape of a thumbnail's pixel. */
static int64_t place_of(const thumbnail *image, mr_shape shape, int64_t pixel)
{
    int64_t y = pixel / image->width * shape.dims[0] / image->height;
    int64_t x = pixel % image->width * shape.dims[1] / image->width;
    return y * shape.dims[1] + x;
}

/* Small images grow by a whole factor, so that each of their pixels shows. */
static bool add_image(sheet *self, const mr_array *x)
{
    mr_shape shape = x->shape;
    int64_t channels = image_channels(x);
    int64_t side = larger(larger(shape.dims[0], shape.dims[1]), 1);
    int64_t shown = side > LARGEST_CELL ? LARGEST_CELL : side * ((SMALLEST_CELL + side - 1) / side);
    thumbnail *image = &self->images[self->count++];
    image->height = (shape.dims[0] * shown + side - 1) / side;
    image->width = (shape.dims[1] * shown + side - 1) / side;
    image->rgb = arena_allocate(&self->memory, (size_t)(image->height * image->width), 3 * sizeof(float));
    for (int64_t i = 0; image->rgb && i < image->height * image->width * 3; i++) {
        float value =
            (float)array_value(x, place_of(image, shape, i / 3) * channels + (channels < 3 ? 0 : i % 3));
        image->rgb[i] = value;
        self->lowest = isfinite(value) ? fminf(self->lowest, value) : self->lowest;
        self->highest = isfinite(value) ? fmaxf(self->highest, value) : self->highest;
    }
    self->cell_height = image->height + GAP > self->cell_height ? image->height + GAP : self->cell_height;
    self->cell_width = image->width + GAP > self->cell_width ? image->width + GAP : self->cell_width;
    return image->rgb != NULL;
}

static bool covers(const mr_array *map, const mr_array *image)
{
    return map->data && images_coincide(map, image) && image_channels(map) == 1;
}

/* For the image that was added last. A pixel that does not count is white. */
static bool add_mask(sheet *self, const mr_array *classes, const mr_array *weights)
{
    thumbnail *image = &self->images[self->count - 1];
    image->mask = arena_allocate(&self->memory, (size_t)(image->height * image->width), 3);
    for (int64_t i = 0; image->mask && i < image->height * image->width; i++) {
        int64_t place = place_of(image, classes->shape, i);
        legend_color((int64_t)fmin(array_value(classes, place), MASK_VALUE_COUNT), image->mask + 3 * i);
        if (covers(weights, classes) && array_value(weights, place) == 0)
            memset(image->mask + 3 * i, UINT8_MAX, 3);
    }
    self->has_masks = true;
    return image->mask != NULL;
}

/* One example's share of an array; one without data if there is no such array. */
static mr_array row_of(const mr_element *element, const char *name, bool is_batch, int64_t index)
{
    const mr_array *all = mr_element_find(element, name);
    mr_array row = all ? *all : (mr_array){0};
    if (all && is_batch && all->shape.rank) {
        row.shape = shape_without_first(row.shape);
        row.data = (const char *)row.data + (size_t)index * array_bytes(&row);
    }
    return row;
}

static bool add_examples(sheet *self, const mr_element *element, bool is_batch)
{
    mr_array first = row_of(element, "x", is_batch, 0);
    if (!holds_image(&first))
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT, "a preview needs decoded images in \"x\"");
    int64_t count = is_batch ? mr_element_find(element, "x")->shape.dims[0] : 1;
    for (int64_t i = 0; i < count && self->count < MOST_IMAGES; i++) {
        mr_array x = row_of(element, "x", is_batch, i);
        mr_array y = row_of(element, "y", is_batch, i);
        mr_array weights = row_of(element, COUNTED_PIXELS_NAME, is_batch, i);
        bool has_mask = covers(&y, &x) && !dtype_is_float(y.dtype);
        if (!add_image(self, &x) || (has_mask && !add_mask(self, &y, &weights)))
            return false;
    }
    return true;
}

static bool gather(sheet *self, mr_dataset *dataset)
{
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator =
        iterator_new(&(mr_iterator_new_options){.dataset = dataset}, (reading){.is_quiet = true});
    for (const mr_element *element; self->count < MOST_IMAGES && (element = mr_iterator_next(iterator));)
        add_examples(self, element, dataset->is.is_batched);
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
        if (image->mask)
            memcpy(corner + y * stride + self->cell_width * 3, image->mask + y * image->width * 3,
                   (size_t)image->width * 3);
    }
}

static bool save_sheet(sheet *self, const char *path)
{
    if (!self->count)
        return FAIL(self->memory.error, MR_BAD_DATA, "%s: there are no images to show", path);
    int cells = self->has_masks ? 2 : 1;
    int columns = (int)ceil(sqrt((double)self->count / cells));
    decoded page = {.height = (self->count + columns - 1) / columns * self->cell_height + GAP,
                    .width = self->cell_width * columns * cells + GAP,
                    .channels = 3};
    page.pixels = arena_allocate(&self->memory, (size_t)(page.height * page.width), 3);
    if (!page.pixels)
        return false;
    memset(page.pixels, BACKGROUND, (size_t)(page.height * page.width) * 3);
    for (int i = 0; i < self->count; i++) {
        int64_t top = GAP + i / columns * self->cell_height;
        int64_t left = GAP + i % columns * self->cell_width * cells;
        paint(self, &self->images[i], page.pixels + (top * page.width + left) * 3, page.width * 3);
    }
    size_t size;
    const void *bytes = png_encode(&self->memory, &page, &size);
    return bytes && file_replace(self->memory.error, path, bytes, size);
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
        dataset_check_place(dataset, path, "the preview") && gather(&self, dataset))
        save_sheet(&self, path);
    arena_free(&self.memory);
    return object_status(dataset);
}
