/* The kernels that slide a window over images. */
#ifndef DEVICES_CPU_KERNELS_WINDOWS_H
#define DEVICES_CPU_KERNELS_WINDOWS_H

#include "devices/cpu/kernels/expressions.h"

/* windows/depthwise.c and windows/pooling.c */

/* A cell of a window: where it lies in the source, and in the weights. */
typedef struct tap {
    int64_t source, weight;
} tap;

/* A rectangle of evenly spaced pixels, whose windows all have the same cells inside the source. */
typedef struct window_run {
    int64_t rows, pixels, channels;
    int64_t source_steps[2], target_steps[2]; /* between rows, and between pixels */
    const tap *taps;
    int64_t tap_count;
    int64_t first_outside; /* how many taps come before the first cell that holds `fill`; -1 if none does */
    float fill;
    mr_dtype dtype;  /* of a pooling's inputs. All else is float32 */
    bool overwrites; /* unpool does, instead of adding. Its windows then must not overlap */
} window_run;

/* `target` has a pixel for each window, and `extra` is the weights or a gradient:
 *   depthwise            target = sum of source * extra over the taps
 *   depthwise_gradient   extra += sum of source * target over the pixels
 *   max_pool             target = the largest source
 *   pool_cells           extra = the first tap that equals the target, or -1; an int32 for each target
 *   unpool               source += target at those taps */
typedef void window_kernel(const window_run *run, void *source, void *target, void *extra);

/* windows/depthwise_gradients.c */

enum {
    MOST_PULLED_CELLS = 3 /* of a window, that reach one pixel along an axis */
};

/* The `extra` of depthwise_gradients. The source is the gradient of the convolution's result, and the target
 * lies in the formula's result. For each of its pixels:
 *   images = gate * gate_scale + gate_shift, clamped to the bounds
 *   of_weights += source * images, at each tap
 *   the formula is taken, with the sum of source * weights over the taps as `first` */
typedef struct depthwise_formula {
    channel_formula formula;
    const float *weights;
    float *of_weights;
    int64_t fetched; /* the next offset to fetch in the gate and the result. The kernel advances it */
    bool streams;    /* the result, which no cache would hold until it is read */
} depthwise_formula;

/* windows/pixelwise.c */

enum {
    /* Values after a map's pixels, which kernels may read, or write in the target. */
    MAP_MARGIN = 4 * MOST_LANES
};

/* A map holds the pixels of one channel. The target has one for each filter. Taps lead into the source's.
 *   convolve_maps    target[f][p] = sum of source[taps[k].source + p] * weights[k * filters + f] over k
 *   correlate_maps   weights[taps[k].weight + f] gets, or grows by, the sum over p, in whole vectors, of
 *                    source[taps[k].source + p] * target[f][p] */
typedef struct map_product {
    const float *source;
    float *target, *weights;
    const tap *taps;
    int64_t depth, filters, pixels, target_stride;
    bool accumulates;
    lookahead *ahead;
} map_product;

typedef void map_kernel(const map_product *product);

#endif
