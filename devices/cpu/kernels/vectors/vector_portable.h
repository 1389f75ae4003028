/* The rest of vector.h in plain C, which compilers turn into NEON or SSE2. */
#ifndef DEVICES_CPU_KERNELS_VECTORS_VECTOR_PORTABLE_H
#define DEVICES_CPU_KERNELS_VECTORS_VECTOR_PORTABLE_H

#define COMPARE_LESS(a, b) ((a) < (b))
#define COMPARE_LESS_EQUAL(a, b) ((a) <= (b))
#define COMPARE_EQUAL(a, b) ((a) == (b))
#define VECTOR_IF(a, test, b, yes, no) vector_choose(COMPARE_##test(a, b), yes, no)

SPECIALIZED vector vector_choose(vector_int mask, vector yes, vector no)
{
    return (vector)((mask & (vector_int)yes) | (~mask & (vector_int)no));
}

SPECIALIZED vector vector_fma(vector a, vector b, vector c)
{
    return a * b + c;
}

SPECIALIZED vector vector_maximum(vector a, vector b)
{
    return vector_choose(b > a, b, a);
}

SPECIALIZED vector vector_minimum(vector a, vector b)
{
    return vector_choose(b < a, b, a);
}

SPECIALIZED vector vector_sqrt(vector x)
{
    return (vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

SPECIALIZED vector vector_floor(vector x)
{
    return (vector){floorf(x[0]), floorf(x[1]), floorf(x[2]), floorf(x[3])};
}

SPECIALIZED vector vector_load_first(const float *from, int count)
{
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

SPECIALIZED void vector_store_first(float *to, vector x, int count)
{
    for (int i = 0; i < LANES; i++)
        if (i < count)
            to[i] = x[i];
}

SPECIALIZED void vector_zip(vector a, vector b, vector halves[2])
{
    halves[0] = (vector){a[0], b[0], a[1], b[1]};
    halves[1] = (vector){a[2], b[2], a[3], b[3]};
}

#endif
