/* Offsets for the positions of three nested axes, the last of which turns fastest. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_WALK_H
#define DEVICES_CPU_TILING_PRODUCTS_WALK_H

#include "devices/cpu/kernels/kernels.h"

typedef struct walk {
    int64_t counts[3], strides[3];
} walk;

static inline walk walk_line(int64_t count, int64_t stride)
{
    return (walk){{1, 1, count}, {0, 0, stride}};
}

int64_t walk_size(const walk *axes);

/* Merges axes where it can, so that the last is as long as possible. */
void walk_simplify(walk *axes);

/* The offset of a position, and how many positions from there lie along the last axis. */
int64_t walk_run(const walk *axes, int64_t position, int64_t *length);

void walk_offsets(const kernel_set *kernels, const walk *axes, int64_t first, int64_t count,
                  int64_t *offsets);

#endif
