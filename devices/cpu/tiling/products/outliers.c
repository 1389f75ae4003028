/* Finds the squares that an outlier makes uneven, and computes those directly. */
#include "devices/cpu/tiling/products/outliers.h"

#include "core/base/narrow_floats.h"
#include "devices/cpu/tiling/products/winograd.h"

#include <math.h>

#define OVERFLOWING 0x1p64F /* from here on, even a square of equal values is not left to the transforms */

enum {
    SIDE = 3, /* of a window */
    CELLS = SIDE * SIDE,
    MARGIN = 3, /* pixels: going back through the forward steps, errors come from this much further */
};

/* A square, and the pixels of the first operand that its windows cover. */
typedef struct square {
    const work *at;
    const int64_t *dims; /* of the images that are cut into squares */
    int64_t image, place[2], size[2], corner[2];
} square;

static square square_of(const work *at, int64_t number)
{
    const winograd *self = at->plan->details;
    const int64_t *dims = at->plan->operands[self->other].shape.dims;
    square found = {at, .dims = dims};
    for (int axis = 1; axis >= 0; axis--) {
        int64_t count = divide_up(dims[axis + 1], WINOGRAD_OUTPUT);
        found.place[axis] = number % count * WINOGRAD_OUTPUT;
        found.size[axis] = smaller(WINOGRAD_OUTPUT, dims[axis + 1] - found.place[axis]);
        found.corner[axis] =
            found.place[axis] - (self->goes_back ? SIDE - 1 - self->before[axis] : self->before[axis]);
        number /= count;
    }
    found.image = number;
    return found;
}

/* Where a pixel of the square starts, in the images that it is cut from. */
static int64_t own_offset(const square *self, int64_t y, int64_t x)
{
    return ((self->image * self->dims[1] + self->place[0] + y) * self->dims[2] + self->place[1] + x) *
           self->dims[3];
}

/* The same for a covered pixel. Negative in the padding. */
static int64_t covered_offset(const square *self, int64_t y, int64_t x)
{
    const int64_t *dims = self->at->plan->operands[0].shape.dims;
    y += self->corner[0];
    x += self->corner[1];
    bool is_inside = y >= 0 && x >= 0 && y < dims[1] && x < dims[2];
    return is_inside ? ((self->image * dims[1] + y) * dims[2] + x) * dims[3] : -1;
}

static float value_at(const work *at, int index, int64_t offset)
{
    if (at->plan->operands[index].dtype == MR_FLOAT32)
        return work_floats(at, index)[offset];
    return float_of_bfloat16(((const uint16_t *)at->operands[index])[offset]);
}

/* The largest size, or NaN, among `side` by `side` covered pixels. */
static float peak_of(const square *self, int64_t top, int64_t left, int side, range channels)
{
    const operand *images = &self->at->plan->operands[0];
    const int64_t *dims = images->shape.dims;
    top += self->corner[0];
    left += self->corner[1];
    return self->at->kernels->peak(&(square_run){
        self->at->operands[0],
        images->dtype,
        .start = self->image * dims[1] * dims[2] * dims[3] + channels.first,
        .strides = {dims[2] * dims[3], dims[3]},
        .first = {larger(top, 0), larger(left, 0)},
        .end = {smaller(top + side, dims[1]), smaller(left + side, dims[2])},
        .channels = range_size(channels),
    });
}

/* Large values alone do no harm, as in images that were not scaled. Nor do tiny ones beside ordinary ones. */
static bool is_uneven(const square *self, range channels)
{
    int margin = ((const winograd *)self->at->plan->details)->goes_back ? MARGIN : 0;
    float peak = peak_of(self, -margin, -margin, WINOGRAD_INPUT + 2 * margin, channels);
    if (!(peak < OVERFLOWING))
        return true;
    /* Four windows share each of the middle pixels, which usually settles them all. */
    for (int quarter = 0; peak >= WINOGRAD_LARGE && quarter < 4; quarter++) {
        int64_t top = quarter / 2 * 2, left = quarter % 2 * 2;
        if (peak < WINOGRAD_LARGE * peak_of(self, SIDE - 1 + top / 2, SIDE - 1 + left / 2, 1, channels))
            continue;
        for (int64_t y = top; y < smaller(top + 2, self->size[0]); y++)
            for (int64_t x = left; x < smaller(left + 2, self->size[1]); x++)
                if (peak >= WINOGRAD_LARGE * peak_of(self, y, x, SIDE, channels))
                    return true;
    }
    return false;
}

static void convolve_pixel(const square *self, int64_t y, int64_t x, range channels, range filters)
{
    const work *at = self->at;
    const int64_t *kernel = at->plan->operands[1].shape.dims;
    bool is_turned = at->plan->source->op != OP_CONVOLUTION;
    bool has_nan = isnan(peak_of(self, y, x, SIDE, channels));
    float *sums = work_floats(at, 2) + own_offset(self, y, x) + filters.first;
    work_fill(at, sums, has_nan ? NAN : 0, range_size(filters));
    for (int64_t cell = 0; cell < CELLS && !has_nan; cell++) {
        int64_t pixel = covered_offset(self, y + cell / SIDE, x + cell % SIDE);
        for (int64_t c = channels.first; pixel >= 0 && c < channels.end; c++) {
            float value = value_at(at, 0, pixel + c);
            int64_t row = (is_turned ? CELLS - 1 - cell : cell) * kernel[2] +
                          (is_turned ? filters.first : c) % kernel[2];
            int64_t start = row * kernel[3] + (is_turned ? c : filters.first);
            for (int64_t f = 0; f < range_size(filters); f++)
                sums[f] += value * value_at(at, 1, start + f * (is_turned ? kernel[3] : 1));
        }
    }
}

void outliers_convolve_again(const work *at, range squares, range channels, range filters)
{
    for (int64_t number = squares.first; number < squares.end; number++) {
        square next = square_of(at, number);
        int64_t pixels = is_uneven(&next, channels) ? next.size[0] * next.size[1] : 0;
        for (int64_t i = 0; i < pixels; i++)
            convolve_pixel(&next, i / next.size[1], i % next.size[1], channels, filters);
    }
}

/* How the channels are sliced follows the threads, so this looks at all of their group. */
static bool is_uneven_in_group(const square *self, range channels)
{
    int64_t size = ((const winograd *)self->at->plan->details)->channels.size;
    int64_t first = channels.first / size * size;
    return is_uneven(self, (range){first, first + size});
}

/* One that is not finite spoils the gradient either way. */
static bool has_outlier(const square *self, int64_t channel)
{
    float peak = peak_of(self, 0, 0, WINOGRAD_INPUT, (range){channel, channel + 1});
    return peak >= WINOGRAD_LARGE && isfinite(peak);
}

bool outliers_leave_out(const work *at, range squares, range channels, planes inputs)
{
    int64_t lanes = at->kernels->lanes;
    bool has_any = false;
    for (int64_t row = 0; row < range_size(squares); row++) {
        square next = square_of(at, squares.first + row);
        int64_t columns = is_uneven_in_group(&next, channels) ? range_size(channels) : 0;
        for (int64_t column = 0; column < columns; column++) {
            if (!has_outlier(&next, channels.first + column))
                continue;
            float *values =
                inputs.values + column / lanes * inputs.vector_stride + row * lanes + column % lanes;
            work_clear(at, (matrix){values, inputs.stride, 1}, WINOGRAD_PLANES, 1);
            has_any = true;
        }
    }
    return has_any;
}

static void add_channel(const square *self, int64_t channel, range filters, float *gradient)
{
    const int64_t *kernel = self->at->plan->operands[2].shape.dims;
    for (int64_t i = 0; i < self->size[0] * self->size[1]; i++) {
        int64_t y = i / self->size[1], x = i % self->size[1];
        int64_t upstream = own_offset(self, y, x);
        for (int64_t cell = 0; cell < CELLS; cell++) {
            int64_t pixel = covered_offset(self, y + cell / SIDE, x + cell % SIDE);
            float value = pixel < 0 ? 0 : value_at(self->at, 0, pixel + channel);
            float *sums = gradient + (cell * kernel[2] + channel % kernel[2]) * kernel[3];
            for (int64_t f = filters.first; f < filters.end; f++)
                sums[f] += value * value_at(self->at, 1, upstream + f);
        }
    }
}

void outliers_add_to_gradient(const work *at, range squares, range channels, range filters, float *gradient)
{
    for (int64_t number = squares.first; number < squares.end; number++) {
        square next = square_of(at, number);
        int64_t end = is_uneven_in_group(&next, channels) ? channels.end : channels.first;
        for (int64_t channel = channels.first; channel < end; channel++)
            if (has_outlier(&next, channel))
                add_channel(&next, channel, filters, gradient);
    }
}
