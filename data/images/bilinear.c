/* The usual resize with AVX2: eight values at a time, whose bytes are shuffled out of the two input rows. */
#include "data/images/bilinear.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <stdalign.h>
#include <string.h>

enum {
    CACHE_LINE = 64,
    LANES = 8,
    HALF = 4,          /* values that share one load */
    LOADED_BYTES = 16, /* by it */
    ZERO_BYTE = 0x80,  /* what a shuffle takes for none */
};

/* How some consecutive values of every output row are made. */
typedef struct group {
    alignas(32) uint8_t picks[2][LANES][sizeof(int32_t)]; /* the left and right input's place in its load */
    float weights[2][LANES];
    float scale[LANES], offset[LANES];
    int64_t loads[2]; /* where each half's load starts in a row */
    int64_t first;    /* of the values */
} group;

/* False if one load cannot reach all the inputs of a half. */
static bool plan_half(group *self, int half, const int64_t *inputs, const lazy_image *from)
{
    int64_t start = from->width * from->channels - LOADED_BYTES;
    for (int lane = half * HALF; lane < (half + 1) * HALF; lane++)
        start = inputs[lane] < start ? inputs[lane] : start;
    self->loads[half] = start;
    for (int lane = half * HALF; lane < (half + 1) * HALF; lane++) {
        if (inputs[lane] + from->channels - start >= LOADED_BYTES)
            return false;
        self->picks[0][lane][0] = (uint8_t)(inputs[lane] - start);
        self->picks[1][lane][0] = (uint8_t)(inputs[lane] + from->channels - start);
    }
    return start >= 0;
}

static bool plan_group(group *self, const lazy_image *from, const taps *columns, const float *scale,
                       const float *offset)
{
    int64_t inputs[LANES];
    int64_t x = self->first / from->channels;
    int64_t place = self->first % from->channels;
    memset(self->picks, ZERO_BYTE, sizeof self->picks);
    for (int lane = 0; lane < LANES; lane++) {
        int64_t channel = from->values.swaps_red_and_blue ? 2 - place : place;
        inputs[lane] = columns->first[x] * from->channels + channel;
        self->weights[0][lane] = columns->weights[2 * x];
        self->weights[1][lane] = columns->weights[2 * x + 1];
        self->scale[lane] = scale[channel];
        self->offset[lane] = offset[channel];
        place = place + 1 < from->channels ? place + 1 : 0;
        x += place == 0;
    }
    return plan_half(self, 0, inputs, from) && plan_half(self, 1, inputs, from);
}

__attribute__((target("avx2"))) static void render_row(const group *groups, int64_t count, const char *upper,
                                                       const char *lower, const float *weights, float *values)
{
    __m256 above = _mm256_set1_ps(weights[0]);
    __m256 below = _mm256_set1_ps(weights[1]);
    for (const group *next = groups; next < groups + count; next++) {
        __m256i top = _mm256_loadu2_m128i((const void *)(upper + next->loads[1]),
                                          (const void *)(upper + next->loads[0]));
        __m256i bottom = _mm256_loadu2_m128i((const void *)(lower + next->loads[1]),
                                             (const void *)(lower + next->loads[0]));
        __m256 sides[2];
        for (int side = 0; side < 2; side++) {
            __m256i picks = _mm256_load_si256((const void *)next->picks[side]);
            __m256 blend = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(top, picks)) * above +
                           _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bottom, picks)) * below;
            sides[side] = blend * _mm256_load_ps(next->weights[side]);
        }
        _mm256_storeu_ps(values + next->first,
                         (sides[0] + sides[1]) * _mm256_load_ps(next->scale) + _mm256_load_ps(next->offset));
    }
}

bool bilinear_render(mr_element *element, const lazy_image *from, const taps *rows, const taps *columns,
                     const float *scale, const float *offset, float *values)
{
    const resizing *to = &from->resize;
    int64_t row_values = to->width * from->channels;
    if (from->dtype != MR_UINT8 || rows->count != 2 || columns->count != 2 || row_values < LANES ||
        to->content.height < to->height || to->content.width < to->width || !__builtin_cpu_supports("avx2"))
        return false;
    int64_t count = (row_values + LANES - 1) / LANES;
    char *room = element_take(element, (size_t)count + 1, sizeof(group));
    if (!room)
        return false;
    group *groups = (group *)(room + -(uintptr_t)room % alignof(group));
    for (int64_t i = 0; i < count; i++) {
        groups[i].first =
            i + 1 < count ? i * LANES : row_values - LANES; /* the last overlaps its neighbour */
        if (!plan_group(&groups[i], from, columns, scale, offset))
            return false;
    }
    for (int64_t y = 0; y < to->height; y++) {
        const char *upper = from->pixels + (size_t)rows->first[y] * from->stride;
        /* Rows are short and are taken with gaps, which the processor does not foresee. */
        const char *ahead = from->pixels + (size_t)rows->first[y + 2 < to->height ? y + 2 : y] * from->stride;
        for (size_t i = 0; i < 2 * from->stride; i += CACHE_LINE)
            __builtin_prefetch(ahead + i);
        render_row(groups, count, upper, upper + from->stride, rows->weights + 2 * y,
                   values + y * row_values);
    }
    return true;
}

#else

bool bilinear_render(mr_element *element, const lazy_image *from, const taps *rows, const taps *columns,
                     const float *scale, const float *offset, float *values)
{
    (void)element, (void)from, (void)rows, (void)columns, (void)scale, (void)offset, (void)values;
    return false;
}

#endif
