/* Winograd's method leaves a square's rounding errors in all its pixels. Where a window holds only zeros, as
 * on a black background, those would decide whether a ReLU with a bias of 0 passes its gradient. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_BLANK_WINDOWS_H
#define DEVICES_CPU_TILING_PRODUCTS_BLANK_WINDOWS_H

#include "devices/cpu/tiling/plan.h"

/* For a 3x3 convolution of stride 1 or its input's gradient: in some squares of the result, makes these
 * filters exactly 0 wherever the window has only zeros in these channels. */
void clear_blank_windows(const work *at, range squares, range channels, range filters);

#endif
