/* Widening the two 16-bit floating-point types, which is exact. */
#ifndef CORE_BASE_NARROW_FLOATS_H
#define CORE_BASE_NARROW_FLOATS_H

#include <stdint.h>
#include <string.h>

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float float_of_bfloat16(uint32_t bits)
{
    return float_of_bits(bits << 16);
}

/* No step has a subnormal operand, which a thread that flushes them would lose. */
static inline float float_of_half(uint32_t half)
{
    uint32_t magnitude = half & 0x7fff;
    uint32_t bias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    float value =
        magnitude < 0x400 ? (float)magnitude * 0x1p-24F : float_of_bits((magnitude << 13) + (bias << 23));
    return half >> 15 ? -value : value;
}

#endif
