/* Winograd's method spreads the rounding errors of a value over its whole square. Beside a stand-in for
 * missing data, such as -9999 or NaN, those would drown the other windows. Such a square is uneven, and is
 * computed directly.
 *
 * Each function takes squares of the result, or of the upstream for a kernel's gradient, and one group's
 * channels and filters or a part. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_OUTLIERS_H
#define DEVICES_CPU_TILING_PRODUCTS_OUTLIERS_H

#include "devices/cpu/tiling/plan.h"

/* For a convolution or its input's gradient, once the result is there. */
void outliers_convolve_again(const work *at, range squares, range channels, range filters);

/* For a kernel's gradient. The first zeroes, in the planes of these squares, each channel that has an
 * outlier, and tells whether there was one. The second adds what was so left out. */
bool outliers_leave_out(const work *at, range squares, range channels, planes inputs);
void outliers_add_to_gradient(const work *at, range squares, range channels, range filters, float *gradient);

#endif
