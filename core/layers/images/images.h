/* What the layers that resize and warp images share. Images have their channels last. */
#ifndef CORE_LAYERS_IMAGES_IMAGES_H
#define CORE_LAYERS_IMAGES_IMAGES_H

#include "core/base/text/text.h"
#include "core/layers/parts.h"

/* clang-format off */
#define IMAGE_FORMAT_OPTION(type) {DATA_FORMAT_OPTION(type), .generation = ONLY_KERAS3}
#define RANDOM_IMAGE_OPTIONS(type) IMAGE_FORMAT_OPTION(type), {.key = "seed", .kind = OPTION_IGNORED}
/* clang-format on */

/* N,1,1: for each image, a number from a factor's range, which one number gives around 0. */
mr_tensor *draw_factors(mr_builder *builder, const mr_tensor *images, mr_numbers factor);

/* How a warp fills its pixels. */
typedef struct sampler {
    const char *fill_mode, *interpolation;
    double fill_value;
} sampler;

/* The images' values at these rows and columns, which broadcast to N,H,W and need not be whole. */
mr_tensor *sample_images(mr_tensor *images, mr_tensor *rows, mr_tensor *columns, sampler how);

#endif
