/* Vectors of float16 and bfloat16 values: loading, storing and rounding them. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_NARROW_H
#define DEVICES_CPU_KERNELS_VECTORS_NARROW_H

#include "core/graph/operation.h"
#include "devices/cpu/kernels/vectors/vector.h"

typedef uint16_t vector_narrow __attribute__((vector_size(2 * LANES)));

SPECIALIZED vector_bits bits_if(vector_int mask, vector_bits yes, vector_bits no)
{
    return ((vector_bits)mask & yes) | (~(vector_bits)mask & no);
}

/* Each lane's 16 bits to the low half of 32, and back. Compilers do not find the instructions. */
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
#define EXTENDED(x) ((vector_bits)_mm512_cvtepu16_epi32((__m256i)(x)))
#define SHORTENED(x) ((vector_narrow)_mm512_cvtepi32_epi16((__m512i)(x)))
#define FROM_FLOAT16(x) _mm512_cvtph_ps((__m256i)(x))
#define TO_FLOAT16(x) ((vector_narrow)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#elif defined(ISA_AVX2) && !defined(ISA_EMULATED)
#define EXTENDED(x) ((vector_bits)_mm256_cvtepu16_epi32((__m128i)(x)))
#define SHORTENED(x) \
    ((vector_narrow)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)(x)), \
                                     _mm256_extracti128_si256((__m256i)(x), 1)))
#define FROM_FLOAT16(x) _mm256_cvtph_ps((__m128i)(x))
#define TO_FLOAT16(x) ((vector_narrow)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#else
#define EXTENDED(x) __builtin_convertvector(x, vector_bits)
#define SHORTENED(x) __builtin_convertvector(x, vector_narrow)
#define FROM_FLOAT16(x) from_float16(EXTENDED(x))
#define TO_FLOAT16(x) SHORTENED(to_float16(x))

static inline vector from_float16(vector_bits half)
{
    vector_int size = (vector_int)(half & 0x7fff);
    vector_bits moved = (vector_bits)size << 13;
    vector_bits tiny = (vector_bits)(__builtin_convertvector(size, vector) * 0x1p-24F);
    vector_bits finite = bits_if(size < 0x400, tiny, moved + 0x38000000);
    return (vector)(bits_if(size < 0x7c00, finite, moved | 0x7f800000) | (half & 0x8000) << 16);
}

/* Adding a half leaves a tiny value's multiple of 2^-24 in the lowest bits. */
static inline vector_bits to_float16(vector x)
{
    vector_bits size = (vector_bits)vector_abs(x);
    vector_bits tiny = (vector_bits)(vector_abs(x) + 0.5F) - 0x3f000000;
    vector_bits finite = bits_if(size < 0x38800000, tiny, (size - 0x37fff001 + (size >> 13 & 1)) >> 13);
    vector_bits beyond = ((vector_bits)(size > 0x7f800000) & 0x200) | 0x7c00;
    return bits_if(size < 0x477ff000, finite, beyond) | ((vector_bits)x >> 16 & 0x8000);
}
#endif

SPECIALIZED vector vector_widened(vector_narrow x, mr_dtype dtype)
{
    return dtype == MR_FLOAT16 ? (vector)FROM_FLOAT16(x) : (vector)(EXTENDED(x) << 16);
}

/* The nearest bfloat16, in the upper half of each lane. */
SPECIALIZED vector_bits bfloat16_bits(vector x)
{
    vector_bits bits = (vector_bits)x;
    vector nearest = (vector)(bits + 0x7fff + (bits >> 16 & 1));
    return (vector_bits)VECTOR_IF(x, EQUAL, x, nearest, vector_of(NAN));
}

SPECIALIZED vector_narrow vector_narrowed(vector x, mr_dtype dtype)
{
    if (dtype == MR_FLOAT16)
        return TO_FLOAT16(x);
    vector_bits upper = bfloat16_bits(x) >> 16;
    return SHORTENED(upper);
}

SPECIALIZED vector vector_rounded(vector x, mr_dtype dtype)
{
    return dtype == MR_FLOAT16 ? vector_widened(TO_FLOAT16(x), dtype)
                               : (vector)(bfloat16_bits(x) & 0xffff0000U);
}

/* To bfloat16, where the caller knows that the processor has the instruction, and the compiler does not. */
SPECIALIZED vector_narrow vector_narrowed_natively(vector x)
{
#if defined(ISA_AVX512) && !defined(ISA_EMULATED)
    vector_narrow result;
    __asm__("vcvtneps2bf16 %1, %0" : "=x"(result) : "v"(x));
    return result;
#else
    return vector_narrowed(x, MR_BFLOAT16);
#endif
}

/* These take any positive count, as vector_load_up_to does. */
SPECIALIZED vector_narrow narrow_load_up_to(const uint16_t *from, int64_t count)
{
    vector_narrow x = {0};
    if (count >= LANES)
        memcpy(&x, from, sizeof x);
    else
        for (int i = 0; i < count; i++)
            x[i] = from[i];
    return x;
}

SPECIALIZED void narrow_store_up_to(uint16_t *to, vector_narrow x, int64_t count)
{
    if (count >= LANES)
        memcpy(to, &x, sizeof x);
    else
        for (int i = 0; i < count; i++)
            to[i] = x[i];
}

/* The same at an offset among values that are float32 or narrow. */
SPECIALIZED vector typed_load_up_to(const void *values, int64_t offset, mr_dtype dtype, int64_t count)
{
    if (dtype == MR_FLOAT32)
        return vector_load_up_to((const float *)values + offset, count);
    return vector_widened(narrow_load_up_to((const uint16_t *)values + offset, count), dtype);
}

/* SCALAR_DITHER_FLOAT16 or SCALAR_DITHER_BFLOAT16. Below its least normal value, float16 has the steps that
 * it has just above, so a tiny value is lifted there. */
SPECIALIZED vector vector_dithered(vector x, vector seed, mr_dtype dtype)
{
    int lacking = dtype == MR_FLOAT16 ? 13 : 16;
    vector_bits noise = vector_scramble((vector_bits)x + vector_scramble((vector_bits)seed + 1));
    vector least = vector_of(dtype == MR_FLOAT16 ? 0x1p-14F : 0);
    vector lift = VECTOR_IF(vector_abs(x), LESS, least, least, vector_of(0));
    vector_bits size = ((vector_bits)(vector_abs(x) + lift) + (noise >> (32 - lacking))) >> lacking
                                                                                                << lacking;
    vector result = (vector)((vector_bits)((vector)size - lift) | ((vector_bits)x & 0x80000000U));
    return VECTOR_IF(x, EQUAL, x, result, x);
}

#endif
