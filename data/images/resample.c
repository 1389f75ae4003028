/* Rendering a lazy image: each output row is blended from input rows, then from the columns of that blend. */
#include "data/images/resample.h"

#include "core/base/threads/processor.h"
#include "data/images/bilinear.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Up to four channels of one pixel. Rows have room for it to reach past their ends. */
enum {
    LANES = 4
};
typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

typedef struct pass {
    lazy_image from; /* uint8 or float32, unless pixels are only moved */
    resizing to;     /* with the content's place after flipping */
    taps rows, columns;
    float *scale, *offset; /* for each channel */
    float *blend, *line;   /* one row before and after its columns are resampled */
} pass;

static bool plan_geometry(mr_element *element, pass *self)
{
    const lazy_image *from = &self->from;
    box *content = &self->to.content;
    taps rows;
    taps columns;
    if (from->flips_rows)
        content->top = self->to.height - content->top - content->height;
    if (from->flips_columns)
        content->left = self->to.width - content->left - content->width;
    if (!taps_make(element, &self->to, from->height, content->height, from->flips_rows, &rows) ||
        !taps_make(element, &self->to, from->width, content->width, from->flips_columns, &columns))
        return false;
    self->rows = rows;
    self->columns = columns;
    return true;
}

INLINE void move_row(const pass *self, const char *from, char *to, size_t pixel)
{
    for (int64_t x = 0; x < self->to.content.width; x++)
        memcpy(to + (size_t)x * pixel, from + (size_t)self->columns.first[x] * pixel, pixel);
}

static void move_pixels(const pass *self, char *values)
{
    const box *content = &self->to.content;
    size_t pixel = (size_t)self->from.channels * dtype_size(self->from.dtype);
    if (content->height < self->to.height || content->width < self->to.width)
        memset(values, 0, (size_t)(self->to.height * self->to.width) * pixel);
    for (int64_t y = 0; y < content->height; y++) {
        const char *from = self->from.pixels + (size_t)self->rows.first[y] * self->from.stride;
        char *to = values + (size_t)((content->top + y) * self->to.width + content->left) * pixel;
        /* The usual sizes, as constants, copy without a call. */
        if (pixel == 1)
            move_row(self, from, to, 1);
        else if (pixel == 3)
            move_row(self, from, to, 3);
        else
            move_row(self, from, to, pixel);
    }
}

INLINE float value_at(const char *row, int64_t i, bool is_bytes)
{
    return is_bytes ? (float)((const uint8_t *)row)[i] : ((const float *)row)[i];
}

INLINE void blend_rows(const pass *self, int64_t y, bool is_bytes, float *restrict blend)
{
    int64_t count = self->from.width * self->from.channels;
    size_t stride = self->from.stride;
    const char *row = self->from.pixels + (size_t)self->rows.first[y] * stride;
    const float *weights = self->rows.weights + y * self->rows.count;
    int64_t tap = 2 - self->rows.count % 2;
    if (tap == 1)
        for (int64_t i = 0; i < count; i++)
            blend[i] = value_at(row, i, is_bytes) * weights[0];
    else
        for (int64_t i = 0; i < count; i++)
            blend[i] =
                value_at(row, i, is_bytes) * weights[0] + value_at(row + stride, i, is_bytes) * weights[1];
    for (row += (size_t)tap * stride; tap < self->rows.count; tap += 2, row += 2 * stride)
        for (int64_t i = 0; i < count; i++)
            blend[i] += value_at(row, i, is_bytes) * weights[tap] +
                        value_at(row + stride, i, is_bytes) * weights[tap + 1];
}

/* What one pixel writes past its channels, the next one overwrites. */
INLINE void blend_columns(const pass *self, int64_t tap_count, int64_t groups)
{
    int64_t channels = self->from.channels;
    int64_t width = self->to.content.width;
    const int64_t *first = self->columns.first;
    const float *weights = self->columns.weights;
    const float *blend = self->blend;
    const lanes *scale = (const lanes *)self->scale;
    const lanes *offset = (const lanes *)self->offset;
    float *to = self->line + self->to.content.left * channels;
    for (int64_t x = 0; x < width; x++, to += channels, weights += tap_count) {
        for (int64_t group = 0; group < groups; group++) {
            const float *from = blend + first[x] * channels + group * LANES;
            lanes sum = *(const lanes *)from * weights[0];
            for (int64_t tap = 1; tap < tap_count; tap++)
                sum += *(const lanes *)(from + tap * channels) * weights[tap];
            ((lanes *)to)[group] = sum * scale[group] + offset[group];
        }
    }
}

static void pad_line(const pass *self, int64_t from, int64_t to)
{
    for (int64_t x = from; x < to; x++)
        memcpy(self->line + x * self->from.channels, self->offset,
               (size_t)self->from.channels * sizeof(float));
}

static void swap_red_and_blue(float *pixels, int64_t width, int64_t channels)
{
    for (float *pixel = pixels; pixel < pixels + width * channels; pixel += channels) {
        float red = pixel[0];
        pixel[0] = pixel[2];
        pixel[2] = red;
    }
}

INLINE void make_line(const pass *self, int64_t y)
{
    if (self->from.dtype == MR_UINT8)
        blend_rows(self, y, true, self->blend);
    else
        blend_rows(self, y, false, self->blend);
    int64_t groups = (self->from.channels + LANES - 1) / LANES;
    if (groups == 1 && self->columns.count == 1)
        blend_columns(self, 1, 1);
    else if (groups == 1 && self->columns.count == 2)
        blend_columns(self, 2, 1);
    else
        blend_columns(self, self->columns.count, groups);
    pad_line(self, 0, self->to.content.left);
    pad_line(self, self->to.content.left + self->to.content.width, self->to.width);
}

INLINE void blend_all(const pass *self, float *values)
{
    int64_t count = self->to.width * self->from.channels;
    for (int64_t y = 0; y < self->to.height; y++, values += count) {
        int64_t row = y - self->to.content.top;
        if (row >= 0 && row < self->to.content.height)
            make_line(self, row);
        else
            pad_line(self, 0, self->to.width);
        if (self->from.values.swaps_red_and_blue)
            swap_red_and_blue(self->line, self->to.width, self->from.channels);
        memcpy(values, self->line, (size_t)count * sizeof *values);
    }
}

#ifdef __x86_64__
/* The same operations in the same order, so the same bits, with wider conversions. */
__attribute__((target("avx2"))) static void blend_all_avx2(const pass *self, float *values)
{
    blend_all(self, values);
}
#endif

static void blend_pixels(const pass *self, float *values)
{
#ifdef __x86_64__
    if (processor_offers(PROCESSOR_AVX2)) {
        blend_all_avx2(self, values);
        return;
    }
#endif
    blend_all(self, values);
}

static bool convert_source(mr_element *element, lazy_image *from)
{
    if (from->dtype == MR_UINT8 || from->dtype == MR_FLOAT32)
        return true;
    size_t count = (size_t)(from->width * from->channels);
    float *converted = element_take(element, (size_t)from->height, count * sizeof *converted);
    for (size_t y = 0; converted && y < (size_t)from->height; y++)
        dtype_convert(converted + y * count, MR_FLOAT32, from->pixels + y * from->stride, from->dtype, count);
    from->pixels = (const char *)converted;
    from->dtype = MR_FLOAT32;
    from->stride = count * sizeof *converted;
    return converted != NULL;
}

static float *take_row(mr_element *element, int64_t count)
{
    float *row = element_take(element, (size_t)count + LANES, sizeof *row);
    if (row)
        memset(row + count, 0, LANES * sizeof *row);
    return row;
}

static bool plan_values(mr_element *element, pass *self)
{
    int64_t channels = self->from.channels;
    const scaling *values = &self->from.values;
    self->scale = take_row(element, channels);
    self->offset = take_row(element, channels);
    self->blend = take_row(element, self->from.width * channels);
    self->line = take_row(element, self->to.width * channels);
    if (!self->scale || !self->offset || !self->blend || !self->line)
        return false;
    for (int64_t c = 0; c < channels; c++) {
        self->scale[c] = values->count ? values->scale[c % values->count] : 1;
        self->offset[c] = values->count ? values->offset[c % values->count] : 0;
    }
    return convert_source(element, &self->from);
}

/* With one factor and no change of geometry along a row, no tables are needed. */
static void scale_evenly(const lazy_image *from, float *values)
{
    size_t count = (size_t)(from->width * from->channels);
    size_t rows = (size_t)from->height;
    if (!from->flips_rows && from->stride == count * dtype_size(from->dtype)) {
        count *= rows;
        rows = 1;
    }
    float scale = from->values.count ? from->values.scale[0] : 1;
    float offset = from->values.count ? from->values.offset[0] : 0;
    for (size_t y = 0; y < rows; y++, values += count) {
        const char *row = from->pixels + (from->flips_rows ? rows - 1 - y : y) * from->stride;
        dtype_convert(values, MR_FLOAT32, row, from->dtype, count);
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] * scale + offset;
    }
}

bool resample(mr_element *element, const lazy_image *from, mr_dtype dtype, void *values)
{
    pass self = {.from = *from, .to = from->resize};
    const resizing *to = &from->resize;
    bool is_resized = to->interpolation && (to->height != from->height || to->width != from->width);
    if (!is_resized && !from->flips_columns && from->values.count <= 1 && dtype == MR_FLOAT32) {
        scale_evenly(from, values);
        return true;
    }
    if (!is_resized)
        self.to = (resizing){from->height, from->width, .content = {0, 0, from->height, from->width}};
    if (!plan_geometry(element, &self))
        return false;
    if (dtype == from->dtype && !from->values.count && (!is_resized || from->resize.keeps_type)) {
        move_pixels(&self, values);
        return true;
    }
    if (!plan_values(element, &self))
        return false;
    if (!bilinear_render(element, &self.from, &self.rows, &self.columns, self.scale, self.offset, values))
        blend_pixels(&self, values);
    return !element->error->code;
}
