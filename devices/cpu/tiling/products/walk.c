/* Offsets for the positions of three nested axes. */
#include "devices/cpu/tiling/products/walk.h"

int64_t walk_size(const walk *axes)
{
    return axes->counts[0] * axes->counts[1] * axes->counts[2];
}

void walk_simplify(walk *axes)
{
    walk merged = walk_line(1, 0);
    for (int from = 2, to = 2; from >= 0; from--) {
        if (axes->counts[from] == 1)
            continue;
        if (merged.counts[to] != 1 && axes->strides[from] != merged.counts[to] * merged.strides[to])
            to--;
        if (merged.counts[to] == 1)
            merged.strides[to] = axes->strides[from];
        merged.counts[to] *= axes->counts[from];
    }
    *axes = merged;
}

int64_t walk_run(const walk *axes, int64_t position, int64_t *length)
{
    int64_t line = position < axes->counts[2] ? 0 : position / axes->counts[2];
    int64_t plane = line < axes->counts[1] ? 0 : line / axes->counts[1];
    int64_t along = position - line * axes->counts[2];
    *length = axes->counts[2] - along;
    return plane * axes->strides[0] + (line - plane * axes->counts[1]) * axes->strides[1] +
           along * axes->strides[2];
}

void walk_offsets(const kernel_set *kernels, const walk *axes, int64_t first, int64_t count, int64_t *offsets)
{
    for (int64_t done = 0, length; done < count; done += length) {
        int64_t offset = walk_run(axes, first + done, &length);
        length = smaller(length, count - done);
        kernels->enumerate(offsets + done, offset, axes->strides[2], length);
    }
}
