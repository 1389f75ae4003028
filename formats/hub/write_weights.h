/* Writing weights as the tensors of a safetensors file. */
#ifndef FORMATS_HUB_WRITE_WEIGHTS_H
#define FORMATS_HUB_WRITE_WEIGHTS_H

#include "formats/hub/places.h"

/* A weight, with any adapter merged, and where it goes. What no weight fills of a tensor is 0. */
typedef struct placed_weight {
    const weight *weight; /* or NULL, for a tensor of zeros */
    tensor_place place;
    mr_dtype dtype; /* a tensor whose weights differ in this is float32 */
} placed_weight;

typedef LIST(placed_weight) placed_weights;

/* Sorts the list. Fails for a value that is not finite in its type. */
bool hub_write_weights(arena *memory, const char *path, placed_weights *weights);

#endif
