/* The vector that kernels are written over. The build picks its instruction set with ISA_AVX512 or ISA_AVX2.
 *
 * Arithmetic uses the compiler's operators, which never fuse or reorder. Addresses need no alignment. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_VECTOR_H
#define DEVICES_CPU_KERNELS_VECTORS_VECTOR_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(ISA_AVX512)
#define LANES 16
#define REGISTERS 32
#elif defined(ISA_AVX2)
#define LANES 8
#define REGISTERS 16
#else
#define LANES 4
#define REGISTERS 16
#endif

/* A kernel's name in this instruction set. */
#define KERNEL(name) WITH_SUFFIX(name, KERNEL_SUFFIX)
#define WITH_SUFFIX(name, suffix) JOINED(name, suffix)
#define JOINED(name, suffix) name##_##suffix

#if LANES > 4 && !defined(ISA_EMULATED) /* the tests' emulation brings its own */
#include <immintrin.h>
#endif

/* A SPECIALIZED function's UNROLLED loops have constant bounds, so that its arrays become registers. With
 * sanitizers or emulation that would take minutes to compile, so they define KERNELS_UNSPECIALIZED. */
#if defined(KERNELS_UNSPECIALIZED)
#define SPECIALIZED static inline
#define UNROLLED
#define NOT_UNROLLED
#elif defined(__clang__)
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#define NOT_UNROLLED _Pragma("clang loop unroll(disable)")
#else
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t vector_int __attribute__((vector_size(4 * LANES)));
typedef uint32_t vector_bits __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vector __attribute__((vector_size(4 * LANES), aligned(4)));

SPECIALIZED vector vector_load(const float *from)
{
    return *(const unaligned_vector *)from;
}

SPECIALIZED void vector_store(float *to, vector x)
{
    *(unaligned_vector *)to = x;
}

SPECIALIZED vector vector_of(float value)
{
    return value - (vector){0};
}

/* The same for bits that must only be moved, since as a float they could be denormal or NaN. */
SPECIALIZED vector vector_repeating(const float *address)
{
    uint32_t bits;
    memcpy(&bits, address, sizeof bits);
    return (vector)(bits + (vector_bits){0});
}

/* Each set defines the following.
 *   vector_fma(a, b, c)               a * b + c, rounded once where the set can
 *   vector_maximum(a, b), _minimum    as SCALAR_MAXIMUM and SCALAR_MINIMUM
 *   vector_sqrt, vector_floor
 *   VECTOR_IF(a, LESS, b, yes, no)    also LESS_EQUAL and EQUAL; `no` where either side is NaN
 *   vector_load_first, _store_first   touch only `count` values, from 1 to LANES; the other lanes load as 0
 *   vector_zip(a, b, halves)          a0 b0 a1 b1 ..., as two vectors */
#if defined(ISA_AVX512)
#include "devices/cpu/kernels/vectors/vector_avx512.h"
#elif defined(ISA_AVX2)
#include "devices/cpu/kernels/vectors/vector_avx2.h"
#else
#include "devices/cpu/kernels/vectors/vector_portable.h"
#endif

/* These take any positive count, and are plain loads and stores if it is a constant that fills a vector. */
SPECIALIZED vector vector_load_up_to(const float *from, int64_t count)
{
    return count >= LANES ? vector_load(from) : vector_load_first(from, (int)count);
}

SPECIALIZED void vector_store_up_to(float *to, vector x, int64_t count)
{
    if (count >= LANES)
        vector_store(to, x);
    else
        vector_store_first(to, x, (int)count);
}

/* vector_stream stores a whole cache line without reading it, or keeping it. Other threads see it only after
 * vector_end_streams. */
SPECIALIZED bool vector_can_stream(const float *to)
{
    return sizeof(vector) == 64 && (uintptr_t)to % sizeof(vector) == 0;
}

SPECIALIZED void vector_stream(float *to, vector x)
{
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
    _mm512_stream_ps(to, x);
#else
    vector_store(to, x);
#endif
}

SPECIALIZED void vector_end_streams(void)
{
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
    _mm_sfence();
#endif
}

/* Spares the SSE code that follows a penalty on Intel's processors. Compilers see to it themselves, except in
 * a function that passes vectors to another. */
SPECIALIZED void vector_leave(void)
{
#if LANES > 4 && !defined(ISA_EMULATED)
    _mm256_zeroupper();
#endif
}

/* The larger, or NaN if either is. */
SPECIALIZED vector vector_largest(vector a, vector b)
{
    return VECTOR_IF(b, EQUAL, b, vector_maximum(a, b), b);
}

SPECIALIZED vector vector_abs(vector x)
{
    return (vector)((vector_bits)x & 0x7fffffffU);
}

/* random_scramble */
SPECIALIZED vector_bits vector_scramble(vector_bits bits)
{
    bits = (bits ^ bits >> 16) * 0x21f0aaadU;
    bits = (bits ^ bits >> 15) * 0x735a2d97U;
    return bits ^ bits >> 15;
}

/* 0, 1, 2 and so on. */
SPECIALIZED vector_int vector_lane_numbers(void)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector_int result;
    memcpy(&result, numbers, sizeof result);
    return result;
}

#endif
