/* The part of vector.h that is particular to AVX2 with FMA. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_VECTOR_AVX2_H
#define DEVICES_CPU_KERNELS_VECTORS_VECTOR_AVX2_H

#define COMPARE_LESS _CMP_LT_OQ
#define COMPARE_LESS_EQUAL _CMP_LE_OQ
#define COMPARE_EQUAL _CMP_EQ_OQ
#define VECTOR_IF(a, test, b, yes, no) _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, COMPARE_##test))

SPECIALIZED vector vector_fma(vector a, vector b, vector c)
{
    return _mm256_fmadd_ps(a, b, c);
}

SPECIALIZED vector vector_maximum(vector a, vector b)
{
    return _mm256_max_ps(b, a);
}

SPECIALIZED vector vector_minimum(vector a, vector b)
{
    return _mm256_min_ps(b, a);
}

SPECIALIZED vector vector_sqrt(vector x)
{
    return _mm256_sqrt_ps(x);
}

SPECIALIZED vector vector_floor(vector x)
{
    return _mm256_floor_ps(x);
}

SPECIALIZED __m256i first_lanes(int count)
{
    return (__m256i)((vector_int){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

SPECIALIZED vector vector_load_first(const float *from, int count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

SPECIALIZED void vector_store_first(float *to, vector x, int count)
{
    _mm256_maskstore_ps(to, first_lanes(count), x);
}

SPECIALIZED void vector_zip(vector a, vector b, vector halves[2])
{
    vector low = _mm256_unpacklo_ps(a, b);
    vector high = _mm256_unpackhi_ps(a, b);
    halves[0] = _mm256_permute2f128_ps(low, high, 0x20);
    halves[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

#endif
