/* Included before the kernels to run their intrinsics through SIMDe, on a processor that lacks them. */
#ifndef TESTS_DEVICES_EMULATION_H
#define TESTS_DEVICES_EMULATION_H

#define ISA_EMULATED
#define KERNELS_UNSPECIALIZED
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/blend.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/permutex2var.h>
#include <simde/x86/avx512/roundscale.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/fma.h>

#include <string.h>

/* SIMDe 0.7 has no masked loads and stores of 512 bits, and those of 256 touch all the lanes. */
static inline void copy_lanes(void *to, const void *from, unsigned mask)
{
    for (size_t lane = 0; mask >> lane; lane++)
        if (mask >> lane & 1)
            memcpy((float *)to + lane, (const float *)from + lane, sizeof(float));
}

static inline simde__m512 masked_load_512(unsigned mask, const float *from)
{
    simde__m512 x = simde_mm512_setzero_ps();
    copy_lanes(&x, from, mask);
    return x;
}

static inline simde__m256 masked_load_256(unsigned mask, const float *from)
{
    simde__m256 x = simde_mm256_setzero_ps();
    copy_lanes(&x, from, mask);
    return x;
}

/* Nor has it VDPBF16PS, which adds the product of each lane's upper halves, then that of its lower ones. */
static inline simde__m512 dot_pairs(simde__m512 sum, simde__m512 a, simde__m512 b)
{
    typedef uint32_t lanes __attribute__((vector_size(64)));
    sum += (simde__m512)((lanes)a & 0xffff0000U) * (simde__m512)((lanes)b & 0xffff0000U);
    return sum + (simde__m512)((lanes)a << 16) * (simde__m512)((lanes)b << 16);
}

/* Its multiply-add may round the product, which costs accuracy that the processor keeps. A double holds it.
 */
#define DEFINE_MULTIPLY_ADD(name, type) \
    static inline type name(type a, type b, type c) \
    { \
        typedef double wide __attribute__((vector_size(2 * sizeof(type)))); \
        wide product = __builtin_convertvector(a, wide) * __builtin_convertvector(b, wide); \
        return __builtin_convertvector(product + __builtin_convertvector(c, wide), type); \
    }
DEFINE_MULTIPLY_ADD(multiply_add_512, simde__m512)
DEFINE_MULTIPLY_ADD(multiply_add_256, simde__m256)

/* Nor has it the estimate of an inverse root, which has 14 good bits. */
static inline simde__m512 rough_inverse_root(simde__m512 x)
{
    typedef uint32_t lanes __attribute__((vector_size(64)));
    return (simde__m512)((lanes)(1 / simde_mm512_sqrt_ps(x)) & 0xfffffe00U);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the intrinsics' names */
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm256_maskload_ps
#undef _mm256_maskstore_ps
#undef _mm512_fmadd_ps
#undef _mm256_fmadd_ps
#define _mm512_fmadd_ps multiply_add_512
#define _mm256_fmadd_ps multiply_add_256
#define MASK_BITS(mask) simde_mm256_movemask_ps(simde_mm256_castsi256_ps(mask))
#define _mm512_maskz_loadu_ps(mask, from) masked_load_512(mask, from)
#define _mm512_mask_storeu_ps(to, mask, x) copy_lanes(to, &(x), mask)
#define _mm256_maskload_ps(from, mask) masked_load_256(MASK_BITS(mask), from)
#define _mm256_maskstore_ps(to, mask, x) copy_lanes(to, &(x), MASK_BITS(mask))
#define _mm512_rsqrt14_ps rough_inverse_root
#define __m512bh simde__m512
#define _mm512_dpbf16_ps dot_pairs
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
