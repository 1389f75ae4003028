/* The block of a file that a stored weight is a view of. */
#include "estimator/state/stored_block.h"

#include "core/base/integers.h"

/* An axis of size 1 has no stride to speak of, and comes first. */
static int64_t stride_of(const weight *w, int axis)
{
    return w->shape.dims[axis] == 1 ? INT64_MAX : w->stored->strides[axis];
}

/* How many axes lie further out in the file. */
static int place_of(const weight *w, int axis)
{
    int place = 0;
    for (int other = 0; other < w->shape.rank; other++)
        place += stride_of(w, other) > stride_of(w, axis) ||
                 (stride_of(w, other) == stride_of(w, axis) && other < axis);
    return place;
}

static size_t bytes_of(const weight *w, const stored_block *block)
{
    return (size_t)mr_shape_size(block->shape) * dtype_size(w->stored->dtype);
}

/* Each axis of the block reaches to the next one out. */
static bool find_shape(const weight *w, stored_block *block)
{
    int axes[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < w->shape.rank; axis++)
        axes[block->order[axis] = place_of(w, axis)] = axis;
    int64_t stride = 1;
    for (int place = w->shape.rank; place-- > 0;) {
        int64_t size = w->shape.dims[axes[place]];
        int64_t outer = place ? stride_of(w, axes[place - 1]) : INT64_MAX;
        block->shape.dims[place] = outer == INT64_MAX ? size : outer / stride;
        if (size > block->shape.dims[place] || (size > 1 && w->stored->strides[axes[place]] != stride))
            return false;
        stride *= block->shape.dims[place];
    }
    return true;
}

bool stored_block_find(const weight *w, stored_block *block)
{
    const stored_values *stored = w->stored;
    *block = (stored_block){.shape.rank = w->shape.rank};
    if (!weight_is_large(w) || (w->shape.rank > 2 && !w->product_depth) ||
        stored->offset % dtype_size(stored->dtype) != 0 || !find_shape(w, block))
        return false;
    block->is_whole = mr_shape_size(block->shape) == mr_shape_size(w->shape);
    return bytes_of(w, block) <= stored->file->size - stored->offset;
}

bool stored_block_upload(device_loop *loop, space where, device_buffer *buffer, const weight *w)
{
    stored_block block;
    stored_block_find(w, &block);
    const uint8_t *bytes = w->stored->file->bytes + w->stored->offset;
    size_t size = bytes_of(w, &block);
    if (loop_shares_memory(loop)) {
        *buffer = loop_wrap(loop, (void *)bytes, size);
        return loop_bind(loop, where, buffer);
    }
    size_t padded = (size_t)round_up((int64_t)size, BUFFER_ALIGNMENT * sizeof(float));
    bool written =
        loop_reserve(loop, buffer, padded) && loop_write(loop, buffer, 0, bytes, size) && loop_wait(loop);
    weight_release_pages(w);
    return written && loop_bind(loop, where, buffer);
}

mr_tensor *stored_block_weight(graph *g, space where, const weight *w)
{
    stored_block block;
    stored_block_find(w, &block);
    mr_tensor *x = graph_typed_variable(g, where, 0, block.shape, w->stored->dtype);
    bool is_in_order = true;
    for (int axis = 0; axis < w->shape.rank; axis++) {
        x = mr_op_slice(x, block.order[axis], 0, w->shape.dims[axis], 1);
        is_in_order &= block.order[axis] == axis;
    }
    return is_in_order ? x : op_transpose(x, block.order);
}
