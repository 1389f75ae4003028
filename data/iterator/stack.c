/* Stacking the elements of a batch that were not made in place. */
#include "data/iterator/stack.h"

#include <string.h>

bool stack_has_room(error_state *error, const mr_element *row)
{
    for (int i = 0; i < row->count; i++)
        if (row->arrays[i].shape.rank == MR_MAX_RANK)
            return FAIL(error, MR_UNSUPPORTED, "\"%s\" has %d axes, which leaves none for the batch",
                        row->arrays[i].name, MR_MAX_RANK);
    return true;
}

bool stack_add_row(mr_element *parts, const origin *origins, int64_t row, const mr_element *added)
{
    if (!row)
        return stack_has_room(parts->error, added) && element_append_copies(parts, added);
    int width = (int)(parts->count / row);
    if (parts->count > INT32_MAX / 4)
        return FAIL(parts->error, MR_UNSUPPORTED, "a batch of over %" PRId64 " examples is too large", row);
    for (int i = 0; i < width || i < added->count; i++) {
        const mr_array *array = i < width ? mr_element_find(added, parts->arrays[i].name) : NULL;
        if (!array)
            return FAIL(parts->error, MR_BAD_DATA,
                        "%s: its arrays have other names than those of %s, so they cannot share a batch",
                        origin_text(origins[row]).text, origin_text(origins[0]).text);
        if (!element_append_copies(parts, &(mr_element){.arrays = (mr_array *)array, .count = 1}))
            return false;
    }
    return true;
}

static bool refuse_row(error_state *error, const mr_array *array, origin from, const mr_array *first,
                       origin first_from)
{
    const char *advice = array->dtype != first->dtype ? "cast them to one type"
                         : array->dtype == MR_BYTES   ? "decode or tokenize them before batching"
                         : array->shape.rank == 3
                             ? "resize the images, with --image-size or mr_dataset_resize"
                             : "pad them, or batch with .padded";
    return FAIL(error, MR_BAD_DATA, "%s: its \"%s\" is %s %s, but that of %s is %s %s; %s",
                origin_text_with_partner(from).text, array->name, shape_text(array->shape).text,
                mr_dtype_name(array->dtype), origin_text_with_partner(first_from).text,
                shape_text(first->shape).text, mr_dtype_name(first->dtype), advice);
}

/* Copies an array into the corner of a larger one. */
static void copy_into(char *to, const int64_t *room, const char *from, const int64_t *dims, int rank,
                      size_t size)
{
    size_t to_stride = size;
    size_t from_stride = size;
    for (int axis = 1; axis < rank; axis++) {
        to_stride *= (size_t)room[axis];
        from_stride *= (size_t)dims[axis];
    }
    if (to_stride == from_stride) {
        memcpy(to, from, from_stride * (rank ? (size_t)dims[0] : 1));
        return;
    }
    for (size_t i = 0; i < (size_t)dims[0]; i++)
        copy_into(to + i * to_stride, room + 1, from + i * from_stride, dims + 1, rank - 1, size);
}

bool stack_rows(const mr_element *parts, const origin *origins, int64_t rows, mr_optional padding,
                mr_element *batch)
{
    int64_t width = parts->count / rows;
    for (const mr_array *first = parts->arrays; first && first < parts->arrays + width; first++) {
        mr_array largest = *first;
        for (int64_t row = 1; row < rows; row++) {
            const mr_array *array = &first[row * width];
            bool can_pad =
                padding.set && array->dtype == first->dtype && array->shape.rank == first->shape.rank;
            if (!can_pad && !arrays_alike(array, first))
                return refuse_row(batch->error, array, origins[row], first, origins[0]);
            for (int axis = 0; axis < array->shape.rank; axis++)
                if (array->shape.dims[axis] > largest.shape.dims[axis])
                    largest.shape.dims[axis] = array->shape.dims[axis];
        }
        mr_shape shape = shape_with_first(rows, largest.shape);
        char *values = element_add(batch, first->name, first->dtype, shape);
        if (!values)
            return false;
        if (padding.set)
            values_fill(values, first->dtype, (size_t)mr_shape_size(shape), padding.value);
        for (int64_t row = 0; row < rows; row++) {
            const mr_array *array = &first[row * width];
            copy_into(values + (size_t)row * array_bytes(&largest), largest.shape.dims, array->data,
                      array->shape.dims, array->shape.rank, dtype_size(array->dtype));
        }
    }
    return true;
}
