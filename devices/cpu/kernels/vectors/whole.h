/* Vectors of int32, which travel as the bits of floats, and of bools, which are stored as bytes. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_WHOLE_H
#define DEVICES_CPU_KERNELS_VECTORS_WHOLE_H

#include "devices/cpu/kernels/vectors/narrow.h"

typedef uint8_t vector_bytes __attribute__((vector_size(LANES)));

SPECIALIZED vector vector_to_integer(vector x)
{
    vector_int fits = vector_abs(x) < 0x1p31F;
    vector whole = (vector)((vector_int)vector_floor(x) & fits);
    return (vector)bits_if(fits, (vector_bits) __builtin_convertvector(whole, vector_int),
                           (vector_bits)(NO_INTEGER + (vector_int){0}));
}

SPECIALIZED vector vector_from_integer(vector x)
{
    return (vector)bits_if((vector_int)x == NO_INTEGER, (vector_bits)vector_of(NAN),
                           (vector_bits) __builtin_convertvector((vector_int)x, vector));
}

SPECIALIZED vector integer_comparison(int op, vector_int a, vector_int b)
{
    vector_int holds = op == SCALAR_LESS_INTEGERS ? a < b : op == SCALAR_EQUAL_INTEGERS ? a == b : a <= b;
    return (vector)(holds & (a != NO_INTEGER) & (vector_int)vector_of(1));
}

static __attribute__((noinline, unused)) vector integer_arithmetic(int op, vector_int a, vector_int b)
{
    for (int i = 0; i < LANES; i++) {
        int64_t left = a[i];
        int64_t exact = op == SCALAR_ADD_INTEGERS        ? left + b[i]
                        : op == SCALAR_SUBTRACT_INTEGERS ? left - b[i]
                                                         : left * b[i];
        bool fits = a[i] != NO_INTEGER && b[i] != NO_INTEGER && exact >= -INT32_MAX && exact <= INT32_MAX;
        a[i] = fits ? (int32_t)exact : NO_INTEGER;
    }
    return (vector)a;
}

/* Each lane's byte to the lowest of four, and back. Compilers do not find the instructions. */
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
#define FROM_BYTES(x) ((vector_int)_mm512_cvtepu8_epi32((__m128i)(x)))
#define TO_BYTES(x) ((vector_bytes)_mm512_cvtepi32_epi8((__m512i)(x)))
#elif defined(ISA_AVX2) && !defined(ISA_EMULATED)
#define FROM_BYTES(x) ((vector_int)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)(x))))
#define TO_BYTES(x) \
    ((vector_bytes)_mm_cvtsi128_si64(_mm_packus_epi16((__m128i)SHORTENED(x), _mm_setzero_si128())))
#else
#define FROM_BYTES(x) __builtin_convertvector(x, vector_int)
#define TO_BYTES(x) __builtin_convertvector(x, vector_bytes)
#endif

/* These take any positive count, as vector_load_up_to does. */
SPECIALIZED vector bools_load_up_to(const uint8_t *from, int64_t count)
{
    vector_bytes x = {0};
    if (count >= LANES)
        memcpy(&x, from, sizeof x);
    else
        for (int i = 0; i < count; i++)
            x[i] = from[i];
    return __builtin_convertvector(FROM_BYTES(x), vector);
}

SPECIALIZED void bools_store_up_to(uint8_t *to, vector truths, int64_t count)
{
    vector_int whole = __builtin_convertvector(truths, vector_int);
    vector_bytes x = TO_BYTES(whole);
    if (count >= LANES)
        memcpy(to, &x, sizeof x);
    else
        for (int i = 0; i < count; i++)
            to[i] = x[i];
}

#endif
