/* Writing weights as the tensors of a safetensors file. */
#include "formats/hub/write_weights.h"

#include "core/base/integers.h"
#include "core/base/text/text.h"
#include "core/model/stored.h"
#include "formats/hub/safetensors.h"

#include <stdlib.h>
#include <string.h>

/* Larger types come first, so that every tensor is aligned. */
static int compare_tensors(const void *a, const void *b)
{
    const placed_weight *left = a, *right = b;
    if (dtype_size(left->dtype) != dtype_size(right->dtype))
        return dtype_size(left->dtype) > dtype_size(right->dtype) ? -1 : 1;
    return strcmp(left->place.name, right->place.name);
}

static void agree_on_types(const placed_weights *weights)
{
    for (placed_weight *one = weights->items; one < weights->items + weights->count; one++)
        for (placed_weight *other = weights->items;
             one->place.parts > 1 && other < weights->items + weights->count; other++)
            if (one->dtype != other->dtype && text_equal(one->place.name, other->place.name))
                one->dtype = other->dtype = MR_FLOAT32;
}

/* Rows are taken a few at a time, so that a transposition fills whole lines of the cache. */
static void scatter(const float *values, mr_shape shape, const tensor_place *place, float *tensor)
{
    enum {
        BLOCK = 16
    };
    int last = shape.rank - 1;
    int64_t columns = shape.dims[last], rows = mr_shape_size(shape) / columns;
    for (int64_t first = 0; first < rows; first += BLOCK) {
        int64_t starts[BLOCK], count = smaller(BLOCK, rows - first);
        for (int64_t i = 0; i < count; i++) {
            starts[i] = place->offset;
            for (int64_t axis = last - 1, rest = first + i; axis >= 0; rest /= shape.dims[axis--])
                starts[i] += rest % shape.dims[axis] * place->strides[axis];
        }
        for (int64_t column = 0; column < columns; column++)
            for (int64_t i = 0; i < count; i++)
                tensor[starts[i] + column * place->strides[last]] = values[(first + i) * columns + column];
    }
}

static bool keeps_order(const placed_weight *part)
{
    mr_shape shape = part->weight->shape;
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; stride *= shape.dims[axis--])
        if (part->place.strides[axis] != stride)
            return false;
    return mr_shape_size(part->place.shape) == stride;
}

static const float *assemble(arena *scratch, const placed_weight *parts, size_t count)
{
    if (parts->weight && keeps_order(parts))
        return weight_floats(scratch, parts->weight, true);
    float *tensor = arena_allocate(scratch, (size_t)mr_shape_size(parts->place.shape), sizeof *tensor);
    for (const placed_weight *part = parts; tensor && part < parts + count && part->weight; part++) {
        const float *values = weight_floats(scratch, part->weight, true);
        if (!values)
            return NULL;
        scatter(values, part->weight->shape, &part->place, tensor);
    }
    return tensor;
}

static bool append_values(file_writer *out, const float *values, const placed_weight *tensor)
{
    enum {
        PIECE = 1 << 16
    };
    int64_t *converted = memory_allocate(out->error, PIECE, sizeof *converted);
    float *back = memory_allocate(out->error, PIECE, sizeof *back);
    for (int64_t done = 0, size = mr_shape_size(tensor->place.shape); done < size && !out->error->code;
         done += PIECE) {
        int64_t count = smaller(PIECE, size - done);
        dtype_convert(converted, tensor->dtype, values + done, MR_FLOAT32, (size_t)count);
        dtype_convert(back, MR_FLOAT32, converted, tensor->dtype, (size_t)count);
        if (floats_are_finite(back, MR_SHAPE(count)))
            file_writer_append(out, converted, (size_t)count * dtype_size(tensor->dtype));
        else
            error_set(out->error, MR_NOT_FINITE, "the weight %s is not finite in %s, so it was not saved",
                      tensor->place.name, mr_dtype_name(tensor->dtype));
    }
    memory_free(converted);
    memory_free(back);
    return !out->error->code;
}

/* How many weights from this one on belong to its tensor. */
static size_t count_parts(const placed_weights *weights, size_t first)
{
    size_t end = first + 1;
    while (end < weights->count &&
           text_equal(weights->items[end].place.name, weights->items[first].place.name))
        end++;
    return end - first;
}

static bool append_tensors(file_writer *out, const placed_weights *weights)
{
    file_tensors tensors = {0};
    for (size_t i = 0; i < weights->count; i += count_parts(weights, i)) {
        const placed_weight *first = &weights->items[i];
        (void)LIST_PUSH(&out->memory, &tensors,
                        (file_tensor){first->place.name, .dtype = first->dtype, first->place.shape});
    }
    bool going = !out->error->code && safetensors_begin(out, &tensors);
    for (size_t i = 0; going && i < weights->count; i += count_parts(weights, i)) {
        arena scratch = {.error = out->error};
        const float *values = assemble(&scratch, &weights->items[i], count_parts(weights, i));
        going = values && append_values(out, values, &weights->items[i]);
        arena_free(&scratch);
    }
    return going;
}

bool hub_write_weights(arena *memory, const char *path, placed_weights *weights)
{
    file_writer out;
    if (!path || !file_writer_open(&out, memory->error, path))
        return false;
    agree_on_types(weights);
    if (weights->count)
        qsort(weights->items, weights->count, sizeof *weights->items, compare_tensors);
    if (append_tensors(&out, weights))
        return file_writer_commit(&out);
    file_writer_abandon(&out);
    return false;
}
