/* 3x3 convolutions and their gradients by Winograd's method, with a quarter of the multiplications.
 *
 * The result is cut into squares of 4x4. Both inputs are transformed into 36 planes, which have a row for
 * each square (or a kernel's channel); the planes are multiplied pair by pair; and the products are
 * transformed back. A tile takes a block of squares at a time through all of that, so its planes stay in
 * cache.
 *
 * The input's gradient is itself a convolution, with the kernel turned around. Where a small result has many
 * fewer squares than the input, it goes back through the forward steps instead, and adds squares of 6x6. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_WINOGRAD_H
#define DEVICES_CPU_TILING_PRODUCTS_WINOGRAD_H

#include "devices/cpu/tiling/windows.h"

enum {
    KERNEL_ROWS = MOST_LANES /* that are transformed at once */
};

/* One group's channels or filters, cut so that each tile takes one slice. */
typedef struct slicing {
    int64_t size, width, count;
} slicing;

typedef struct winograd {
    slicing channels, filters; /* of the first operand, and of the images on the other side */
    int other;                 /* those images' operand */
    int64_t before[2], squares[2], square_count;
    bool goes_back;                  /* through the forward steps */
    int64_t unit;                    /* the squares that must be in one tile */
    int64_t block;                   /* the squares that are transformed at once */
    int64_t ranges;                  /* of squares, one for each tile */
    planes inputs, outputs, kernels; /* their layouts, for one slice */
} winograd;

static inline int64_t count_squares(const int64_t *images)
{
    return images[0] * divide_up(images[1], WINOGRAD_OUTPUT) * divide_up(images[2], WINOGRAD_OUTPUT);
}

/* winograd_tiles.c */

void winograd_kernel_tile(const work *at, int64_t tile); /* transforms the kernel, for the next */
void winograd_convolution_tile(const work *at, int64_t tile);
void winograd_kernel_gradient_tile(const work *at, int64_t tile);

#endif
