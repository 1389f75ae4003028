/* From a JPEG's usual planes to RGB with AVX-512, 64 pixels at a time. */
#include "data/codecs/ycbcr.h"

#include "core/base/integers.h"
#include "core/base/threads/processor.h"

#include <stdio.h>

#include <jpeglib.h>

#ifdef __x86_64__

#include <immintrin.h>

#define AVX512 __attribute__((target("avx512bw,avx512vbmi")))

/* What one row of pixels is made from. The rows of chroma have their first sample repeated before it, and
 * their last after it. */
typedef struct ycbcr_row {
    const uint8_t *luma;
    const uint8_t *nearer[2], *farther[2]; /* the two rows of Cb, and of Cr, that it lies between */
} ycbcr_row;

enum {
    /* Rows are read, to no effect, up to this many samples past their end. */
    YCBCR_MARGIN = 64,
    STRIP_ROWS = 2 * DCTSIZE,
    LEAST_SMOOTHED_WIDTH = 5, /* the library only repeats the chroma of a narrower image */
};

/* JFIF's factors in 65,536ths, less the nearest whole number. */
enum {
    RED_FOR_CR = 26344,    /* 1.402 - 1 */
    GREEN_FOR_CB = -22554, /* -0.34414 */
    GREEN_FOR_CR = 18734,  /* -0.71414 + 1 */
    BLUE_FOR_CB = -14942,  /* 1.772 - 2 */
};

enum {
    PIXELS = 64,
    PREFETCH_BYTES = 2048,
};

#define FOUR(f, i) f(i), f((i) + 1), f((i) + 2), f((i) + 3)
#define SIXTEEN(f, i) FOUR(f, i), FOUR(f, (i) + 4), FOUR(f, (i) + 8), FOUR(f, (i) + 12)
#define SIXTY_FOUR(f, i) SIXTEEN(f, i), SIXTEEN(f, (i) + 16), SIXTEEN(f, (i) + 32), SIXTEEN(f, (i) + 48)

/* For each pixel, its own sample of chroma and then the nearer neighbour, counted from the one before. */
#define SAMPLE(i) (1 + (i) / 4 + (i) % 2 * ((i) / 2 % 2 * 2 - 1))
static const uint8_t samples[2][PIXELS] = {{SIXTY_FOUR(SAMPLE, 0)}, {SIXTY_FOUR(SAMPLE, 64)}};

/* Where each byte of the RGB pixels lies: in the packed reds or blues, or 64 further on, in the greens.
 * Packing takes 8 pixels from each half by turns. */
#define PICK(i) ((i) % 3 % 2 * 64 + (i) / 24 % 4 * 16 + (i) / 96 * 8 + (i) / 3 % 8)
static const uint8_t picks[3][PIXELS] = {
    {SIXTY_FOUR(PICK, 0)}, {SIXTY_FOUR(PICK, 64)}, {SIXTY_FOUR(PICK, 128)}};
static const uint64_t is_blue[3] = {0x4924924924924924, 0x2492492492492492, 0x9249249249249249};

typedef int16_t words __attribute__((vector_size(64)));
typedef int32_t doublewords __attribute__((vector_size(64)));

typedef struct colors {
    __m512i red, green, blue;
} colors;

AVX512 static inline words weigh_samples(const uint8_t *row, int half, int own, int neighbour)
{
    __m512i pairs = _mm512_permutexvar_epi8(_mm512_loadu_si512(samples[half]), _mm512_loadu_si512(row - 1));
    return (words)_mm512_maddubs_epi16(pairs, _mm512_set1_epi16((int16_t)(neighbour << 8 | own)));
}

/* The chroma of 32 pixels, about 0. Even and odd pixels round in opposite ways. */
AVX512 static inline __m512i upsample(const ycbcr_row *from, int plane, int64_t x, int half)
{
    words sum = weigh_samples(from->nearer[plane] + x / 2, half, 9, 3) +
                weigh_samples(from->farther[plane] + x / 2, half, 3, 1);
    return (__m512i)((sum + (words)_mm512_set1_epi32(7 << 16 | 8) - 128 * 16) >> 4);
}

AVX512 static inline words fraction_of(__m512i chroma, int factor)
{
    return (words)_mm512_mulhrs_epi16(chroma, _mm512_set1_epi16((int16_t)(factor / 2)));
}

AVX512 static inline __m512i green_fraction_of(__m512i pairs)
{
    __m512i factors = _mm512_set1_epi32(GREEN_FOR_CR << 16 | (uint16_t)GREEN_FOR_CB);
    return (__m512i)(((doublewords)_mm512_madd_epi16(pairs, factors) + (1 << 15)) >> 16);
}

AVX512 static inline colors convert_half(const ycbcr_row *from, int64_t x, int half)
{
    words luma = (words)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)(from->luma + x) + half));
    __m512i cb = upsample(from, 0, x, half);
    __m512i cr = upsample(from, 1, x, half);
    words green = (words)_mm512_packs_epi32(green_fraction_of(_mm512_unpacklo_epi16(cb, cr)),
                                            green_fraction_of(_mm512_unpackhi_epi16(cb, cr)));
    return (colors){(__m512i)(luma + (words)cr + fraction_of(cr, RED_FOR_CR)),
                    (__m512i)(luma - (words)cr + green),
                    (__m512i)(luma + 2 * (words)cb + fraction_of(cb, BLUE_FOR_CB))};
}

AVX512 static void convert_row(const ycbcr_row *row, int64_t width, uint8_t *pixels)
{
    const ycbcr_row from = *row; /* or each store of bytes might change it */
    for (int64_t x = 0; x < width; x += PIXELS) {
        colors first = convert_half(&from, x, 0), second = convert_half(&from, x, 1);
        colors all = {_mm512_packus_epi16(first.red, second.red),
                      _mm512_packus_epi16(first.green, second.green),
                      _mm512_packus_epi16(first.blue, second.blue)};
        for (int64_t third = 0, left = 3 * (width - x); third < 3 && left > 0; third++, left -= PIXELS) {
            __m512i places = _mm512_loadu_si512(picks[third]);
            __m512i bytes = _mm512_mask_permutexvar_epi8(_mm512_permutex2var_epi8(all.red, places, all.green),
                                                         is_blue[third], places, all.blue);
            uint8_t *to = pixels + 3 * x + PIXELS * third;
            __builtin_prefetch(to + PREFETCH_BYTES);
            _mm512_mask_storeu_epi8(to, left < PIXELS ? ((uint64_t)1 << left) - 1 : UINT64_MAX, bytes);
        }
    }
}

bool ycbcr_suits(const struct jpeg_decompress_struct *jpeg)
{
    bool has = processor_offers(PROCESSOR_AVX512_VBMI) && jpeg->jpeg_color_space == JCS_YCbCr &&
               jpeg->image_width >= LEAST_SMOOTHED_WIDTH;
    for (int i = 0; has && i < jpeg->num_components; i++)
        has = jpeg->comp_info[i].h_samp_factor == (i ? 1 : 2) &&
              jpeg->comp_info[i].v_samp_factor == (i ? 1 : 2);
    return has;
}

/* The last two strips of a plane. A strip's last row of pixels needs chroma from the next. */
typedef struct plane {
    JSAMPROW rows[2 * STRIP_ROWS];
    int64_t strip_rows, height, width;
} plane;

static bool plane_allocate(mr_element *element, plane *self, const jpeg_component_info *component)
{
    *self = (plane){.strip_rows = component->v_samp_factor * DCTSIZE,
                    .height = component->downsampled_height,
                    .width = component->downsampled_width};
    size_t stride = (size_t)round_up(self->width, YCBCR_MARGIN) + YCBCR_MARGIN;
    uint8_t *bytes = element_take(element, 2 * (size_t)self->strip_rows + 1, stride);
    for (int64_t i = 0; bytes && i < 2 * self->strip_rows; i++)
        self->rows[i] = bytes + YCBCR_MARGIN - (uintptr_t)bytes % YCBCR_MARGIN + (size_t)i * stride;
    return bytes != NULL;
}

/* A row outside the plane is its nearest. */
static JSAMPARRAY plane_row(plane *self, int64_t y)
{
    return &self->rows[smaller(larger(y, 0), self->height - 1) & (2 * self->strip_rows - 1)];
}

static void read_strip(struct jpeg_decompress_struct *jpeg, plane *planes)
{
    JSAMPARRAY strips[3];
    for (int i = 0; i < 3; i++)
        strips[i] = plane_row(&planes[i], jpeg->output_scanline / STRIP_ROWS * planes[i].strip_rows);
    jpeg_read_raw_data(jpeg, strips, STRIP_ROWS);
    for (int i = 1; i < 3; i++) {
        for (JSAMPARRAY row = strips[i]; row < strips[i] + planes[i].strip_rows; row++) {
            (*row)[-1] = (*row)[0];
            (*row)[planes[i].width] = (*row)[planes[i].width - 1];
        }
    }
}

bool ycbcr_read(mr_element *element, struct jpeg_decompress_struct *jpeg, const decoded *image)
{
    plane planes[3];
    for (int i = 0; i < 3; i++)
        if (!plane_allocate(element, &planes[i], &jpeg->comp_info[i]))
            return false;
    for (int64_t y = 0; y < image->height; y++) {
        if (smaller(y + 1, image->height - 1) >= jpeg->output_scanline)
            read_strip(jpeg, planes);
        ycbcr_row row = {.luma = *plane_row(planes, y)};
        for (int i = 0; i < 2; i++) {
            row.nearer[i] = *plane_row(&planes[1 + i], y / 2);
            row.farther[i] = *plane_row(&planes[1 + i], y / 2 + (y % 2 ? 1 : -1));
        }
        convert_row(&row, image->width, image->pixels + 3 * y * image->width);
    }
    return true;
}

#else

bool ycbcr_suits(const struct jpeg_decompress_struct *jpeg)
{
    (void)jpeg;
    return false;
}

bool ycbcr_read(mr_element *element, struct jpeg_decompress_struct *jpeg, const decoded *image)
{
    (void)element, (void)jpeg, (void)image;
    return false;
}

#endif
