/* The part of vector.h that is particular to AVX-512. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_VECTOR_AVX512_H
#define DEVICES_CPU_KERNELS_VECTORS_VECTOR_AVX512_H

#define COMPARE_LESS _CMP_LT_OQ
#define COMPARE_LESS_EQUAL _CMP_LE_OQ
#define COMPARE_EQUAL _CMP_EQ_OQ
#define VECTOR_IF(a, test, b, yes, no) _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, COMPARE_##test), no, yes)

SPECIALIZED vector vector_fma(vector a, vector b, vector c)
{
    return _mm512_fmadd_ps(a, b, c);
}

SPECIALIZED vector vector_maximum(vector a, vector b)
{
    return _mm512_max_ps(b, a);
}

SPECIALIZED vector vector_minimum(vector a, vector b)
{
    return _mm512_min_ps(b, a);
}

SPECIALIZED vector vector_sqrt(vector x)
{
    return _mm512_sqrt_ps(x);
}

SPECIALIZED vector vector_floor(vector x)
{
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF);
}

SPECIALIZED vector vector_load_first(const float *from, int count)
{
    return _mm512_maskz_loadu_ps((uint16_t)((1U << count) - 1), from);
}

SPECIALIZED void vector_store_first(float *to, vector x, int count)
{
    _mm512_mask_storeu_ps(to, (uint16_t)((1U << count) - 1), x);
}

SPECIALIZED void vector_zip(vector a, vector b, vector halves[2])
{
    const vector_int low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    halves[0] = _mm512_permutex2var_ps(a, (__m512i)low, b);
    halves[1] = _mm512_permutex2var_ps(a, (__m512i)(low + 8), b);
}

#endif
