/* Max pooling and its gradient. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

enum {
    MOST_TAPS = 9 /* whose offsets stay in registers */
};

typedef enum task {
    FIND_MAXIMA,
    FIND_CELLS,
    UNPOOL,
} task;

typedef struct pooling {
    window_run run;
    void *source, *target;
    float *cells; /* int32, whose bits are only moved */
} pooling;

/* Each of the next three takes one vector of the channels of one window, which lie at these offsets. */
SPECIALIZED void find_maxima(const pooling *self, int64_t from, int64_t to, int64_t lanes)
{
    const window_run *run = &self->run;
    vector largest = vector_of(run->first_outside < 0 ? -INFINITY : run->fill);
    for (int64_t i = 0; i < run->tap_count; i++)
        largest = vector_largest(
            largest, typed_load_up_to(self->source, from + run->taps[i].source, run->dtype, lanes));
    vector_store_up_to((float *)self->target + to, largest, lanes);
}

SPECIALIZED void find_cells(const pooling *self, int64_t from, int64_t to, int64_t lanes)
{
    const window_run *run = &self->run;
    vector largest = typed_load_up_to(self->target, to, run->dtype, lanes);
    vector_int cells = (vector_int){0} - 1;
    for (int64_t i = run->tap_count - 1; i >= 0; i--) {
        vector value = typed_load_up_to(self->source, from + run->taps[i].source, run->dtype, lanes);
        vector_int is_largest = value == largest;
        cells = (is_largest & (int32_t)i) | (~is_largest & cells);
        if (i == run->first_outside)
            cells |= largest == run->fill;
    }
    vector_store_up_to(self->cells + to, (vector)cells, lanes);
}

SPECIALIZED void unpool(const pooling *self, int64_t from, int64_t to, int64_t lanes)
{
    const window_run *run = &self->run;
    vector_int cells = (vector_int)vector_load_up_to(self->cells + to, lanes);
    vector_int given = (vector_int)typed_load_up_to(self->target, to, run->dtype, lanes);
    for (int64_t i = 0; i < run->tap_count; i++) {
        float *sum = (float *)self->source + from + run->taps[i].source;
        vector share = (vector)(given & (cells == (int32_t)i));
        vector_store_up_to(sum, run->overwrites ? share : vector_load_up_to(sum, lanes) + share, lanes);
    }
}

/* The channels from `first` up to `end`, which are whole vectors unless the flag says otherwise. */
SPECIALIZED void pool_channels(const pooling *self, int64_t first, int64_t end, bool are_whole, task which)
{
    const window_run *run = &self->run;
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t pixel = 0; pixel < run->pixels; pixel++) {
            int64_t from = row * run->source_steps[0] + pixel * run->source_steps[1];
            int64_t to = row * run->target_steps[0] + pixel * run->target_steps[1];
            for (int64_t c = first; c < end; c += LANES) {
                int64_t lanes = are_whole ? LANES : end - c;
                if (which == FIND_MAXIMA)
                    find_maxima(self, from + c, to + c, lanes);
                else if (which == FIND_CELLS)
                    find_cells(self, from + c, to + c, lanes);
                else
                    unpool(self, from + c, to + c, lanes);
            }
        }
}

/* For windows that lie inside the source. In a copy, which no store can change, these facts are constants. */
SPECIALIZED void pool_usual(pooling self, int count, mr_dtype dtype, int64_t channels, task which)
{
    tap taps[MOST_TAPS];
    UNROLLED
    for (int i = 0; i < count; i++)
        taps[i] = self.run.taps[i];
    self.run.taps = taps;
    self.run.tap_count = count;
    self.run.dtype = dtype;
    self.run.first_outside = -1;
    pool_channels(&self, 0, channels, true, which);
}

SPECIALIZED void pool_any(pooling self, task which)
{
    int64_t count = self.run.first_outside < 0 && self.run.dtype != MR_FLOAT16 ? self.run.tap_count : 0;
    int64_t usual = count == 4 || count == 9 ? self.run.channels / LANES * LANES : 0;
    if (count == 4 && self.run.dtype == MR_FLOAT32)
        pool_usual(self, 4, MR_FLOAT32, usual, which);
    else if (count == 4)
        pool_usual(self, 4, MR_BFLOAT16, usual, which);
    else if (count == 9 && self.run.dtype == MR_FLOAT32)
        pool_usual(self, 9, MR_FLOAT32, usual, which);
    else if (count == 9)
        pool_usual(self, 9, MR_BFLOAT16, usual, which);
    if (usual < self.run.channels)
        pool_channels(&self, usual, self.run.channels, false, which);
}

void KERNEL(max_pool)(const window_run *run, void *source, void *target, void *extra)
{
    pool_any((pooling){*run, source, target, extra}, FIND_MAXIMA);
}

void KERNEL(pool_cells)(const window_run *run, void *source, void *target, void *extra)
{
    pool_any((pooling){*run, source, target, extra}, FIND_CELLS);
}

void KERNEL(unpool)(const window_run *run, void *source, void *target, void *extra)
{
    pool_any((pooling){*run, source, target, extra}, UNPOOL);
}
