/* Weights whose values lie in a mapped file. */
#include "core/model/stored.h"

#include "core/base/array.h"
#include "core/base/integers.h"
#include "core/base/narrow_floats.h"
#include "core/base/random.h"
#include "core/model/adapters.h"

#include <string.h>

enum {
    BLOCK = 32 /* rows and columns that are converted together, so that a transposition stays in the cache */
};

/* A view in which neighbouring axes that run on evenly have become one. It has at least two. */
typedef struct joined_view {
    mr_dtype dtype;
    int rank;
    int64_t sizes[MR_MAX_RANK + 2], strides[MR_MAX_RANK + 2];
} joined_view;

static joined_view join_axes(const weight *w)
{
    joined_view view = {w->stored->dtype, .rank = 2, .sizes = {1, 1}};
    for (int axis = 0; axis < w->shape.rank; axis++) {
        int64_t size = w->shape.dims[axis];
        int64_t stride = w->stored->strides[axis];
        if (size == 1)
            continue;
        if (view.sizes[view.rank - 1] > 1 && view.strides[view.rank - 1] != size * stride)
            view.sizes[view.rank++] = 1;
        view.sizes[view.rank - 1] *= size;
        view.strides[view.rank - 1] = stride;
    }
    return view;
}

static inline uint16_t narrow_at(const uint8_t *bytes, int64_t index)
{
    uint16_t bits;
    memcpy(&bits, bytes + index * (int64_t)sizeof bits, sizeof bits);
    return bits;
}

static void convert_row(float *restrict to, const uint8_t *from, mr_dtype dtype, int64_t count,
                        int64_t stride)
{
    if (dtype == MR_BFLOAT16)
        for (int64_t i = 0; i < count; i++)
            to[i] = float_of_bfloat16(narrow_at(from, i * stride));
    else if (dtype == MR_FLOAT16)
        for (int64_t i = 0; i < count; i++)
            to[i] = float_of_half(narrow_at(from, i * stride));
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(&to[i], from + i * stride * (int64_t)sizeof *to, sizeof *to);
}

/* The view's last two axes. Returns the end of what it wrote. */
static float *convert_matrix(float *to, const uint8_t *from, const joined_view *view)
{
    const int64_t *sizes = &view->sizes[view->rank - 2];
    const int64_t *strides = &view->strides[view->rank - 2];
    int64_t value_size = (int64_t)dtype_size(view->dtype);
    int64_t width = strides[1] == 1 ? sizes[1] : BLOCK;
    for (int64_t top = 0; top < sizes[0]; top += BLOCK)
        for (int64_t left = 0; left < sizes[1]; left += width)
            for (int64_t row = top; row < smaller(top + BLOCK, sizes[0]); row++)
                convert_row(to + row * sizes[1] + left,
                            from + (row * strides[0] + left * strides[1]) * value_size, view->dtype,
                            smaller(width, sizes[1] - left), strides[1]);
    return to + sizes[0] * sizes[1];
}

static float *convert_from_axis(float *to, const uint8_t *from, const joined_view *view, int axis)
{
    if (axis == view->rank - 2)
        return convert_matrix(to, from, view);
    int64_t step = view->strides[axis] * (int64_t)dtype_size(view->dtype);
    for (int64_t i = 0; i < view->sizes[axis]; i++)
        to = convert_from_axis(to, from + i * step, view, axis + 1);
    return to;
}

static void convert(const weight *w, float *values)
{
    joined_view view = join_axes(w);
    convert_from_axis(values, w->stored->file->bytes + w->stored->offset, &view, 0);
    weight_release_pages(w);
}

/* The bytes from the first value to the end of the last. False if they cannot be counted. */
static bool find_span(const stored_values *stored, mr_shape shape, size_t *span)
{
    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        size_t reach;
        if (stored->strides[axis] < 0 ||
            __builtin_mul_overflow(shape.dims[axis] - 1, stored->strides[axis], &reach) ||
            __builtin_add_overflow(count, reach, &count))
            return false;
    }
    return !__builtin_mul_overflow(count, dtype_size(stored->dtype), span);
}

bool stored_values_fit(const stored_values *stored, mr_shape shape)
{
    size_t span;
    return (stored->dtype == MR_FLOAT32 || dtype_is_narrow(stored->dtype)) &&
           find_span(stored, shape, &span) && stored->offset <= stored->file->size &&
           span <= stored->file->size - stored->offset;
}

void weight_release_pages(const weight *w)
{
    size_t span;
    if (find_span(w->stored, w->shape, &span))
        mapped_file_release(w->stored->file, w->stored->offset, span);
}

static bool has_view(const weight *w, const stored_values *view)
{
    const stored_values *own = w->stored;
    return own && own->file == view->file && own->offset == view->offset && own->dtype == view->dtype &&
           memcmp(own->strides, view->strides, (size_t)w->shape.rank * sizeof *own->strides) == 0;
}

bool weight_take_stored(weight *changed, const stored_values *stored)
{
    if (!has_view(changed, stored)) { /* so that following a run's checkpoints does not grow the layer */
        const stored_values *copy = arena_copy(&changed->layer->base.memory, stored, 1, sizeof *stored);
        if (!copy || !object_hold(changed->layer, stored->file))
            return false;
        changed->stored = copy;
    }
    changed->is_spoiled = false;
    changed->version++;
    if (changed->values)
        convert(changed, changed->values);
    return true;
}

uint64_t weight_view_hash(const weight *w)
{
    uint64_t hash = random_mix(w->stored->offset, w->stored->dtype);
    for (int axis = 0; axis < w->shape.rank; axis++)
        hash = random_mix(hash, (uint64_t)w->stored->strides[axis]);
    return hash;
}

bool weight_expand(weight *w)
{
    if (w->values || !w->stored)
        return true;
    w->values =
        memory_allocate_aligned(w->layer->base.memory.error, (size_t)mr_shape_size(w->shape), sizeof(float));
    if (w->values)
        convert(w, w->values);
    return w->values;
}

void weight_read(const weight *w, bool merges_adapter, float *values)
{
    if (w->values)
        memcpy(values, w->values, (size_t)mr_shape_size(w->shape) * sizeof *values);
    else
        convert(w, values);
    if (merges_adapter && w->adapter)
        adapter_merge(w->adapter, values);
}

const float *weight_floats(arena *memory, const weight *w, bool merges_adapter)
{
    if (w->values && !(merges_adapter && w->adapter))
        return w->values;
    float *values = arena_allocate(memory, (size_t)mr_shape_size(w->shape), sizeof *values);
    if (values)
        weight_read(w, merges_adapter, values);
    return values;
}
