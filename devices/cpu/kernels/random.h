/* random_element, a vector at a time. */
#ifndef DEVICES_CPU_KERNELS_RANDOM_H
#define DEVICES_CPU_KERNELS_RANDOM_H

#include "devices/cpu/kernels/set.h"

/* The part that does not depend on the position. */
typedef struct stream_seeds {
    uint32_t inner, outer;
} stream_seeds;

SPECIALIZED stream_seeds seeds_of(const float key[2], uint32_t stream)
{
    return (stream_seeds){random_scramble((uint32_t)key[0] + random_scramble(2 * stream + 1)),
                          random_scramble((uint32_t)key[1] + random_scramble(2 * stream + 2))};
}

SPECIALIZED vector vector_random(stream_seeds seeds, vector_bits positions)
{
    vector_bits bits = vector_scramble(vector_scramble(positions ^ seeds.inner) + seeds.outer) >> 8;
    return __builtin_convertvector((vector_int)bits, vector) * 0x1p-24F;
}

#endif
