/* Gives exact zeros to the windows that hold only zeros. */
#include "devices/cpu/tiling/products/blank_windows.h"

#include <string.h>

enum {
    SIDE = WINOGRAD_OUTPUT,
    LOOKED_AT_ONCE = 64, /* bytes */
};

/* One image's channels, as the window sees them from a square's corner. */
typedef struct neighbourhood {
    const char *pixels;
    int64_t pixel_bytes, bytes, size[2], corner[2];
    uint64_t magnitudes; /* every bit but the signs */
} neighbourhood;

static inline uint64_t bits_in(const char *start, int64_t bytes)
{
    uint64_t words[LOOKED_AT_ONCE / sizeof(uint64_t)] = {0};
    memcpy(words, start, (size_t)bytes);
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        any |= words[i];
    return any;
}

static inline bool is_blank(const neighbourhood *self, int64_t y, int64_t x)
{
    y += self->corner[0];
    x += self->corner[1];
    if (y < 0 || x < 0 || y >= self->size[0] || x >= self->size[1])
        return true;
    const char *pixel = self->pixels + (y * self->size[1] + x) * self->pixel_bytes;
    int64_t done = 0;
    for (; done + LOOKED_AT_ONCE <= self->bytes; done += LOOKED_AT_ONCE)
        if (bits_in(pixel + done, LOOKED_AT_ONCE) & self->magnitudes)
            return false;
    return !(bits_in(pixel + done, self->bytes - done) & self->magnitudes);
}

/* Every window of a square holds one of its four middle pixels. */
static bool may_have_blank_window(const neighbourhood *self)
{
    return is_blank(self, 2, 2) || is_blank(self, 2, 3) || is_blank(self, 3, 2) || is_blank(self, 3, 3);
}

/* A finite value becomes +0. Any other becomes NaN, since a weight has made it what it is. */
static void clear_rounding(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] * 0.0F + 0.0F;
}

static void clear_in_square(const work *at, const neighbourhood *around, const int64_t place[3],
                            range filters)
{
    const int64_t *dims = at->plan->operands[2].shape.dims;
    int64_t rows = smaller(SIDE, dims[1] - place[1]);
    int64_t columns = smaller(SIDE, dims[2] - place[2]);
    unsigned filled[WINOGRAD_INPUT] = {0};
    for (int y = 0; y < rows + 2; y++)
        for (int x = 0; x < columns + 2; x++)
            filled[y] |= (unsigned)!is_blank(around, y, x) << x;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) {
            int64_t pixel = (place[0] * dims[1] + place[1] + y) * dims[2] + place[2] + x;
            if (!((filled[y] | filled[y + 1] | filled[y + 2]) >> x & 7))
                clear_rounding(work_floats(at, 2) + pixel * dims[3] + filters.first, range_size(filters));
        }
}

void clear_blank_windows(const work *at, range squares, range channels, range filters)
{
    const operand *input = &at->plan->operands[0];
    const int64_t *from = input->shape.dims;
    const int64_t *to = at->plan->operands[2].shape.dims;
    const int32_t *before = at->plan->source->attributes.window.before;
    bool is_turned = at->plan->source->op != OP_CONVOLUTION;
    neighbourhood around = {
        .pixel_bytes = operand_bytes(input, from[3]),
        .bytes = operand_bytes(input, range_size(channels)),
        .size = {from[1], from[2]},
        .magnitudes = input->dtype == MR_FLOAT32 ? 0x7fffffff7fffffff : 0x7fff7fff7fff7fff,
    };
    int64_t across = divide_up(to[2], SIDE);
    int64_t down = divide_up(to[1], SIDE);
    int64_t place[] = {squares.first / across / down, squares.first / across % down * SIDE,
                       squares.first % across * SIDE};
    for (int64_t i = squares.first; i < squares.end; i++) {
        around.pixels = work_address(at, 0, place[0] * from[1] * from[2] * from[3] + channels.first);
        for (int axis = 0; axis < 2; axis++)
            around.corner[axis] = place[axis + 1] - (is_turned ? 2 - before[axis] : before[axis]);
        if (may_have_blank_window(&around))
            clear_in_square(at, &around, place, filters);
        place[2] = place[2] + SIDE < to[2] ? place[2] + SIDE : 0;
        place[1] = place[2] ? place[1] : place[1] + SIDE < to[1] ? place[1] + SIDE : 0;
        place[0] += !place[1] && !place[2];
    }
}
