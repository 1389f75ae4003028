/* The usual resize with AVX2 or AVX-512: 16 values at a time, whose bytes are shuffled out of two input rows.
 */
#include "data/images/bilinear.h"

#include "core/base/cache_line.h"
#include "core/base/threads/processor.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <stdalign.h>
#include <string.h>

enum {
    LANES = 16,
    ZERO_BYTE = 0x80, /* what a shuffle takes for none */
};

/* How some consecutive values of every output row are made. */
typedef struct group {
    alignas(CACHE_LINE_BYTES)
        uint8_t picks[2][LANES][sizeof(int32_t)]; /* the left and right input's place in its load */
    float weights[2][LANES];
    float scale[LANES], offset[LANES];
    int64_t loads[4]; /* where each starts in a row */
    int64_t first;    /* of the values */
} group;

/* One output row. */
typedef struct row {
    const group *groups, *end;
    const char *upper, *lower;
    const float *weights;
    float *values;
    bool streams; /* past the caches, which saves reading each line before it is written */
} row;

typedef struct kernel {
    int load_lanes; /* values that share one load, which has four bytes for each */
    void (*render)(row self);
} kernel;

/* False if one load cannot reach all the inputs of its values. */
static bool plan_load(group *self, int load, int lanes, const int64_t *inputs, const lazy_image *from)
{
    int64_t loaded_bytes = lanes * (int64_t)sizeof(int32_t);
    int64_t start = from->width * from->channels - loaded_bytes;
    for (int lane = load * lanes; lane < (load + 1) * lanes; lane++)
        start = inputs[lane] < start ? inputs[lane] : start;
    self->loads[load] = start;
    for (int lane = load * lanes; lane < (load + 1) * lanes; lane++) {
        if (inputs[lane] + from->channels - start >= loaded_bytes)
            return false;
        self->picks[0][lane][0] = (uint8_t)(inputs[lane] - start);
        self->picks[1][lane][0] = (uint8_t)(inputs[lane] + from->channels - start);
    }
    return start >= 0;
}

static bool plan_group(group *self, int load_lanes, const lazy_image *from, const taps *columns,
                       const float *scale, const float *offset)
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
    for (int load = 0; load * load_lanes < LANES; load++)
        if (!plan_load(self, load, load_lanes, inputs, from))
            return false;
    return true;
}

__attribute__((target("avx2"))) static void render_avx2(row self)
{
    float above = self.weights[0], below = self.weights[1];
    for (const group *next = self.groups; next < self.end; next++) {
        for (int lane = 0; lane < LANES; lane += 8) {
            const int64_t *loads = next->loads + lane / 4;
            __m256i top = _mm256_loadu2_m128i((const void *)(self.upper + loads[1]),
                                              (const void *)(self.upper + loads[0]));
            __m256i bottom = _mm256_loadu2_m128i((const void *)(self.lower + loads[1]),
                                                 (const void *)(self.lower + loads[0]));
            __m256 sides[2];
            for (int side = 0; side < 2; side++) {
                __m256i picks = _mm256_load_si256((const void *)next->picks[side][lane]);
                __m256 blend = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(top, picks)) * above +
                               _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bottom, picks)) * below;
                sides[side] = blend * _mm256_load_ps(next->weights[side] + lane);
            }
            __m256 result = (sides[0] + sides[1]) * _mm256_load_ps(next->scale + lane) +
                            _mm256_load_ps(next->offset + lane);
            if (self.streams)
                _mm256_stream_ps(self.values + next->first + lane, result);
            else
                _mm256_storeu_ps(self.values + next->first + lane, result);
        }
    }
}

__attribute__((target("avx512bw,avx512vbmi"))) static void render_avx512(row self)
{
    const __mmask64 low_bytes = 0x1111111111111111;
    float above = self.weights[0], below = self.weights[1];
    for (const group *next = self.groups; next < self.end; next++) {
        __m512i top = _mm512_loadu_si512(self.upper + *next->loads);
        __m512i bottom = _mm512_loadu_si512(self.lower + *next->loads);
        __m512 sides[2];
        for (int side = 0; side < 2; side++) {
            __m512i picks = _mm512_load_si512(next->picks[side]);
            __m512 blend =
                _mm512_cvtepi32_ps(_mm512_maskz_permutexvar_epi8(low_bytes, picks, top)) * above +
                _mm512_cvtepi32_ps(_mm512_maskz_permutexvar_epi8(low_bytes, picks, bottom)) * below;
            sides[side] = blend * _mm512_load_ps(next->weights[side]);
        }
        __m512 result = (sides[0] + sides[1]) * _mm512_load_ps(next->scale) + _mm512_load_ps(next->offset);
        if (self.streams)
            _mm512_stream_ps(self.values + next->first, result);
        else
            _mm512_storeu_ps(self.values + next->first, result);
    }
}

static void render_rows(const lazy_image *from, const taps *rows, kernel by, row next)
{
    int64_t height = from->resize.height;
    int64_t row_values = from->resize.width * from->channels;
    next.streams =
        from->base.is_read_late && row_values % LANES == 0 && (uintptr_t)next.values % CACHE_LINE_BYTES == 0;
    for (int64_t y = 0; y < height; y++, next.values += row_values) {
        /* Rows are short and are taken with gaps, which the processor does not foresee. */
        const char *ahead = from->pixels + (size_t)rows->first[y + 2 < height ? y + 2 : y] * from->stride;
        for (size_t i = 0; i < 2 * from->stride; i += CACHE_LINE_BYTES)
            __builtin_prefetch(ahead + i);
        next.upper = from->pixels + (size_t)rows->first[y] * from->stride;
        next.lower = next.upper + from->stride;
        next.weights = rows->weights + 2 * y;
        by.render(next);
    }
    _mm_sfence(); /* nothing else orders streamed stores */
}

bool bilinear_render(mr_element *element, const lazy_image *from, const taps *rows, const taps *columns,
                     const float *scale, const float *offset, float *values)
{
    static const kernel kernels[] = {{LANES, render_avx512}, {4, render_avx2}};
    const resizing *to = &from->resize;
    int64_t row_values = to->width * from->channels;
    if (from->dtype != MR_UINT8 || rows->count != 2 || columns->count != 2 || row_values < LANES ||
        to->content.height < to->height || to->content.width < to->width || !processor_offers(PROCESSOR_AVX2))
        return false;
    int64_t count = (row_values + LANES - 1) / LANES;
    char *room = element_take(element, (size_t)count + 1, sizeof(group));
    if (!room)
        return false;
    group *groups = (group *)(room + -(uintptr_t)room % alignof(group));
    bool has_avx512 = processor_offers(PROCESSOR_AVX512_VBMI);
    for (const kernel *by = kernels + !has_avx512; by < kernels + COUNT_OF(kernels); by++) {
        bool fits = true;
        for (int64_t i = 0; fits && i < count; i++) {
            groups[i].first =
                i + 1 < count ? i * LANES : row_values - LANES; /* the last overlaps its neighbour */
            fits = plan_group(&groups[i], by->load_lanes, from, columns, scale, offset);
        }
        if (fits) {
            render_rows(from, rows, *by, (row){groups, groups + count, .values = values});
            return true;
        }
    }
    return false;
}

#else

bool bilinear_render(mr_element *element, const lazy_image *from, const taps *rows, const taps *columns,
                     const float *scale, const float *offset, float *values)
{
    (void)element, (void)from, (void)rows, (void)columns, (void)scale, (void)offset, (void)values;
    return false;
}

#endif
