/* Lazy images: noting work on an image, as long as it still fits into one pass. */
#include "data/images/lazy_image.h"

#include "data/images/resample.h"

bool holds_image(const mr_array *array)
{
    return (array->shape.rank == 2 || array->shape.rank == 3) && array->dtype != MR_BYTES &&
           mr_shape_size(array->shape) > 0;
}

bool images_coincide(const mr_array *a, const mr_array *b)
{
    return holds_image(a) && holds_image(b) && a->shape.dims[0] == b->shape.dims[0] &&
           a->shape.dims[1] == b->shape.dims[1];
}

const mr_array *image_need(mr_element *element, const char *name)
{
    const mr_array *image = element_need_numbers(element, name);
    if (!image || holds_image(image))
        return image;
    error_set(element->error, MR_INVALID_ARGUMENT,
              "\"%s\" is %s, which is not one image of height x width x channels%s", name,
              shape_text(image->shape).text,
              image->shape.rank == 4 ? "; put image stages before the batch" : "");
    return NULL;
}

static bool render(const lazy_array *lazy, mr_element *element, void *values)
{
    const lazy_image *pending = (const lazy_image *)lazy;
    double start = stopwatch_start(pending->watch);
    bool done = resample(element, pending, element->arrays[lazy->index].dtype, values);
    stopwatch_stop(pending->watch, start);
    return done;
}

/* The order in which a lazy image's work is done. */
typedef enum phase {
    PHASE_CROP,
    PHASE_RESIZE,
    PHASE_FLIP,
    PHASE_SCALE,
} phase;

static bool can_add(const lazy_image *pending, phase next)
{
    if (next >= PHASE_FLIP)
        return next == PHASE_FLIP || (!pending->values.swaps_red_and_blue && !pending->resize.keeps_type);
    return !pending->resize.interpolation && !pending->flips_rows && !pending->flips_columns &&
           !pending->values.count;
}

/* The array's lazy image, with room for work of the `next` phase. */
static lazy_image *lazy_image_of(const invocation *self, mr_element *element, const mr_array *array,
                                 phase next)
{
    lazy_image *pending =
        element->lazy && element->lazy->compute == render ? (lazy_image *)element->lazy : NULL;
    if (pending && &element->arrays[pending->base.index] == array && can_add(pending, next))
        return pending;
    pending = element_materialize(element) ? element_take(element, 1, sizeof *pending) : NULL;
    if (!pending)
        return NULL;
    *pending = (lazy_image){.base = {(int)(array - element->arrays), .compute = render},
                            .watch = self->reader->watch,
                            .pixels = array->data,
                            .dtype = array->dtype};
    const mr_shape *shape = &array->shape;
    pending->height = shape->rank >= 2 ? shape->dims[0] : 1;
    pending->channels = shape->rank >= 3 ? shape->dims[shape->rank - 1] : 1;
    pending->width = mr_shape_size(*shape) / (pending->height * pending->channels);
    pending->stride = (size_t)(pending->width * pending->channels) * dtype_size(array->dtype);
    element->arrays[pending->base.index].data = NULL;
    element->lazy = &pending->base;
    return pending;
}

static mr_array *set_size(mr_element *element, int64_t height, int64_t width)
{
    mr_array *array = &element->arrays[element->lazy->index];
    array->shape.dims[0] = height;
    array->shape.dims[1] = width;
    return array;
}

bool lazy_image_crop(const invocation *self, mr_element *element, const char *name, box kept)
{
    lazy_image *pending = lazy_image_of(self, element, mr_element_find(element, name), PHASE_CROP);
    if (!pending)
        return false;
    pending->pixels += (size_t)kept.top * pending->stride +
                       (size_t)(kept.left * pending->channels) * dtype_size(pending->dtype);
    pending->height = kept.height;
    pending->width = kept.width;
    set_size(element, kept.height, kept.width);
    return true;
}

bool lazy_image_resize(const invocation *self, mr_element *element, const char *name, resizing to)
{
    lazy_image *pending = lazy_image_of(self, element, mr_element_find(element, name), PHASE_RESIZE);
    if (!pending)
        return false;
    pending->resize = to;
    pending->watch = self->reader->watch;
    mr_array *array = set_size(element, to.height, to.width);
    array->dtype = to.keeps_type ? array->dtype : MR_FLOAT32;
    return mr_shape_size(array->shape) >= 0 ||
           FAIL(element->error, MR_UNSUPPORTED, "an image of %s is too large", shape_text(array->shape).text);
}

bool lazy_image_flip(const invocation *self, mr_element *element, const char *name, bool rows, bool columns)
{
    if (!rows && !columns)
        return true;
    lazy_image *pending = lazy_image_of(self, element, mr_element_find(element, name), PHASE_FLIP);
    if (!pending)
        return false;
    pending->flips_rows ^= rows;
    pending->flips_columns ^= columns;
    return true;
}

static bool compose(mr_element *element, scaling *first, scaling second)
{
    int64_t count = first->count > second.count ? first->count : second.count;
    float *scale = element_take(element, 2 * (size_t)count, sizeof *scale);
    if (!scale)
        return false;
    float *offset = scale + count;
    for (int64_t c = 0; c < count; c++) {
        scale[c] = first->scale[c % first->count] * second.scale[c % second.count];
        offset[c] = first->offset[c % first->count] * second.scale[c % second.count] +
                    second.offset[c % second.count];
    }
    *first = (scaling){scale, offset, count, second.swaps_red_and_blue};
    return true;
}

/* Below three axes, the last one is not a lazy image's channels, so its factors need a pass of their own. */
static bool scale_rows(const invocation *self, mr_element *element, mr_array *array, scaling values)
{
    if (!element_materialize(element))
        return false;
    mr_shape shape = array->shape;
    array->shape = MR_SHAPE(1, mr_shape_size(shape) / values.count, values.count);
    bool done = lazy_image_scale(self, element, values) && element_materialize(element);
    array->shape = shape;
    return done;
}

bool lazy_image_scale(const invocation *self, mr_element *element, scaling values)
{
    mr_array *array = element_need_numbers(element, self->name);
    if (!array)
        return false;
    const mr_shape *shape = &array->shape;
    if (values.count > 1 && (!shape->rank || shape->dims[shape->rank - 1] != values.count))
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "\"%s\" is %s, but its last axis is to be normalized with %" PRId64 " values", self->name,
                    shape_text(*shape).text, values.count);
    if (mr_shape_size(*shape) == 0)
        return element_add(element, self->name, MR_FLOAT32, *shape) != NULL;
    if (values.count > 1 && shape->rank < 3)
        return scale_rows(self, element, array, values);
    lazy_image *pending = lazy_image_of(self, element, array, PHASE_SCALE);
    if (!pending)
        return false;
    array->dtype = MR_FLOAT32;
    if (pending->values.count)
        return compose(element, &pending->values, values);
    pending->values = values;
    return true;
}
