/* Resizing as Pillow does: one axis after the other, in whole numbers, rounded to 8 bits after each. */
#include "data/images/pillow.h"

#include "core/base/integers.h"
#include "core/base/threads/processor.h"
#include "data/images/pillow_taps.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    BLOCK = 32,         /* values whose sums stay in registers; also the rows of a strip */
    MOST_UPRIGHT = 100, /* an image that is more times as high as wide has its height reduced first */
};

typedef struct plane {
    uint8_t *pixels;
    int64_t height, width;
    size_t stride; /* bytes from one row to the next */
} plane;

/* The resampling of one axis. Its first input is the first of `from`, whatever the taps call it. */
typedef struct pass {
    plane from, to;
    size_t channels;
    const pillow_taps *taps;
    uint8_t *strip; /* only along rows: room for BLOCK rows of `from` and of `to`, turned into columns */
} pass;

INLINE void blend_block(const uint8_t *from, size_t stride, pillow_taps taps, uint8_t *restrict to,
                        size_t count)
{
    int32_t sums[BLOCK];
    for (size_t i = 0; i < count; i++)
        sums[i] = 1 << (WEIGHT_BITS - 1);
    for (int64_t tap = 0; tap < taps.count; tap++, from += stride)
        for (size_t i = 0; i < count; i++)
            sums[i] += from[i] * taps.weights[tap];
    for (size_t i = 0; i < count; i++) {
        int32_t level = sums[i] >> WEIGHT_BITS;
        level = level < 0 ? 0 : level;
        to[i] = (uint8_t)(level > UINT8_MAX ? UINT8_MAX : level);
    }
}

/* Makes `lines` lines of `length` values, each from the lines that its taps name. */
INLINE void blend_lines(const pillow_taps *taps, const uint8_t *from, size_t from_stride, uint8_t *to,
                        size_t to_stride, int64_t lines, size_t length)
{
    for (int64_t line = 0; line < lines; line++, to += to_stride) {
        const uint8_t *first = from + (size_t)(taps[line].first - taps[0].first) * from_stride;
        size_t done = 0;
        for (; done + BLOCK <= length; done += BLOCK)
            blend_block(first + done, from_stride, taps[line], to + done, BLOCK);
        if (done < length)
            blend_block(first + done, from_stride, taps[line], to + done, length - done);
    }
}

INLINE void transpose(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride, int64_t rows,
                      int64_t columns, size_t pixel)
{
    for (size_t y = 0; y < (size_t)rows; y++)
        for (size_t x = 0; x < (size_t)columns; x++)
            memcpy(to + x * to_stride + y * pixel, from + y * from_stride + x * pixel, pixel);
}

/* A strip of rows is turned, so that its columns are lines that vectors can blend. */
INLINE void resample_rows(pass self, size_t pixel)
{
    size_t stride = BLOCK * pixel;
    uint8_t *blended = self.strip + (size_t)self.from.width * stride;
    for (int64_t top = 0; top < self.to.height; top += BLOCK) {
        int64_t rows = smaller(self.to.height - top, BLOCK);
        transpose(self.from.pixels + (size_t)top * self.from.stride, self.from.stride, self.strip, stride,
                  rows, self.from.width, pixel);
        blend_lines(self.taps, self.strip, stride, blended, stride, self.to.width, (size_t)rows * pixel);
        transpose(blended, stride, self.to.pixels + (size_t)top * self.to.stride, self.to.stride,
                  self.to.width, rows, pixel);
    }
}

/* The usual numbers of channels, as constants, copy without a call. */
INLINE void run_portably(pass self)
{
    if (!self.strip)
        blend_lines(self.taps, self.from.pixels, self.from.stride, self.to.pixels, self.to.stride,
                    self.to.height, (size_t)self.to.width * self.channels);
    else if (self.channels == 3)
        resample_rows(self, 3);
    else if (self.channels == 1)
        resample_rows(self, 1);
    else
        resample_rows(self, self.channels);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void run_with_avx2(pass self)
{
    run_portably(self);
}
#endif

static void run(pass self)
{
#ifdef __x86_64__
    if (processor_offers(PROCESSOR_AVX2)) {
        run_with_avx2(self);
        return;
    }
#endif
    run_portably(self);
}

static plane part_of(plane whole, box part, size_t channels)
{
    return (plane){whole.pixels + (size_t)part.top * whole.stride + (size_t)part.left * channels, part.height,
                   part.width, whole.stride};
}

static bool run_both(mr_element *element, plane from, plane to, size_t channels, const pillow_taps *rows,
                     const pillow_taps *columns, bool is_height_first)
{
    plane between = {.height = is_height_first ? to.height : from.height,
                     .width = is_height_first ? from.width : to.width};
    between.stride = (size_t)between.width * channels;
    between.pixels = element_take(element, (size_t)between.height, between.stride);
    uint8_t *strip = element_take(element, (size_t)(from.width + to.width), BLOCK * channels);
    if (!between.pixels || !strip)
        return false;
    run((pass){from, between, channels, is_height_first ? rows : columns, is_height_first ? NULL : strip});
    run((pass){between, to, channels, is_height_first ? columns : rows, is_height_first ? strip : NULL});
    return true;
}

/* The part of the result that the content covers. */
static box visible_part(resizing to)
{
    return (box){larger(to.content.top, 0), larger(to.content.left, 0), smaller(to.content.height, to.height),
                 smaller(to.content.width, to.width)};
}

static int64_t inputs_read(const pillow_taps *taps, int64_t count)
{
    return taps[count - 1].first + taps[count - 1].count - taps[0].first;
}

bool pillow_resize(mr_element *element, const mr_array *image, resizing to)
{
    if (!image->data && !element_materialize(element))
        return false;
    size_t channels = (size_t)image_channels(image);
    mr_shape shape = image->shape;
    plane from = {(uint8_t *)image->data, shape.dims[0], shape.dims[1], (size_t)shape.dims[1] * channels};
    box seen = visible_part(to);
    const pillow_taps *rows = pillow_taps_make(element, to.interpolation, from.height, to.content.height,
                                               seen.top - to.content.top, seen.height);
    const pillow_taps *columns = pillow_taps_make(element, to.interpolation, from.width, to.content.width,
                                                  seen.left - to.content.left, seen.width);
    shape.dims[0] = to.height;
    shape.dims[1] = to.width;
    plane result = {element_add(element, image->name, MR_UINT8, shape), to.height, to.width,
                    (size_t)to.width * channels};
    if (!rows || !columns || !result.pixels)
        return false;
    if (seen.height < to.height || seen.width < to.width)
        memset(result.pixels, 0, (size_t)to.height * result.stride);
    box read = {rows[0].first, columns[0].first, inputs_read(rows, seen.height),
                inputs_read(columns, seen.width)};
    return run_both(element, part_of(from, read, channels), part_of(result, seen, channels), channels, rows,
                    columns, from.height > MOST_UPRIGHT * from.width && to.content.height < from.height);
}
