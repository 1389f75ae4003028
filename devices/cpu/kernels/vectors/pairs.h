/* Pairs of bfloat16 values in the place of floats. With ISA_BFLOAT16, products take them. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_PAIRS_H
#define DEVICES_CPU_KERNELS_VECTORS_PAIRS_H

#include "devices/cpu/kernels/vectors/narrow.h"

#if defined(ISA_BFLOAT16)
#define IS_PAIRED true
#define factor_at vector_repeating
#define multiply_add(a, b, sum) _mm512_dpbf16_ps(sum, (__m512bh)(a), (__m512bh)(b))
#else
#define IS_PAIRED false
#define factor_at(address) vector_of(*(address))
#define multiply_add vector_fma
#endif

/* One vector as bfloat16, and then another. */
typedef uint16_t vector_pair __attribute__((vector_size(4 * LANES)));

SPECIALIZED vector_pair pair_rounded(vector first, vector second)
{
#if defined(ISA_BFLOAT16) && !defined(ISA_EMULATED)
    return (vector_pair)_mm512_cvtne2ps_pbh(second, first);
#else
    const vector_narrow halves[] = {vector_narrowed(first, MR_BFLOAT16),
                                    vector_narrowed(second, MR_BFLOAT16)};
    vector_pair both;
    memcpy(&both, halves, sizeof both);
    return both;
#endif
}

/* Each lane gets its value of the first vector as its lower half, and that of the second as its upper half.
 */
SPECIALIZED vector pair_zipped(vector_pair both)
{
#if defined(ISA_BFLOAT16) && !defined(ISA_EMULATED)
    return (vector)_mm512_permutexvar_epi16((__m512i)(vector_lane_numbers() * 0x10001 + (LANES << 16)),
                                            (__m512i)both);
#else
    vector_pair zipped = {0};
    for (int i = 0; i < 2 * LANES; i++)
        zipped[i] = both[i / 2 + i % 2 * LANES];
    return (vector)zipped;
#endif
}

/* All ones in the first `count` lanes of both vectors, and 0 in the others. */
SPECIALIZED vector_pair first_of_pair(int64_t count)
{
    vector_pair lanes = {0};
    for (int i = 0; i < 2 * LANES; i++)
        lanes[i] = i % LANES;
    return (vector_pair)(lanes < (uint16_t)count);
}

/* The second vector goes `distance` floats after the first. */
SPECIALIZED void pair_store_apart(float *to, int64_t distance, vector_pair both)
{
#if defined(ISA_BFLOAT16) && !defined(ISA_EMULATED)
    _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256((__m512i)both));
    _mm256_storeu_si256((__m256i *)(to + distance), _mm512_extracti64x4_epi64((__m512i)both, 1));
#else
    memcpy(to, &both, sizeof both / 2);
    memcpy(to + distance, (const char *)&both + sizeof both / 2, sizeof both / 2);
#endif
}

#endif
