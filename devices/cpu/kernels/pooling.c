/* Max pooling and its gradient. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

enum {
    MOST_TAPS = 9 /* whose offsets stay in registers */
};

typedef struct pooling {
    window_run run;
    const void *source;
    void *target;
    float *gradient;
} pooling;

/* One vector of the channels of one window, which lie at these offsets. */
SPECIALIZED void pool(const pooling *self, int64_t from, int64_t to, int64_t lanes, bool is_gradient)
{
    const window_run *run = &self->run;
    const vector zero = {0};
    vector largest = vector_of(run->first_outside < 0 ? -INFINITY : run->fill);
    for (int64_t i = 0; i < run->tap_count; i++)
        largest = vector_largest(
            largest, typed_load_up_to(self->source, from + run->taps[i].source, run->dtype, lanes));
    if (!is_gradient) {
        vector_store_up_to((float *)self->target + to, largest, lanes);
        return;
    }
    vector unclaimed = typed_load_up_to(self->target, to, run->dtype, lanes);
    for (int64_t i = 0; i < run->tap_count; i++) {
        if (i == run->first_outside)
            unclaimed = VECTOR_IF(vector_of(run->fill), EQUAL, largest, zero, unclaimed);
        int64_t offset = from + run->taps[i].source;
        vector value = typed_load_up_to(self->source, offset, run->dtype, lanes);
        vector sum = run->overwrites ? zero : vector_load_up_to(self->gradient + offset, lanes);
        vector_store_up_to(self->gradient + offset, VECTOR_IF(value, EQUAL, largest, sum + unclaimed, sum),
                           lanes);
        unclaimed = VECTOR_IF(value, EQUAL, largest, zero, unclaimed);
    }
}

/* The channels from `first` up to `end`, which are whole vectors unless the flag says otherwise. */
SPECIALIZED void pool_channels(const pooling *self, int64_t first, int64_t end, bool are_whole,
                               bool is_gradient)
{
    const window_run *run = &self->run;
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t pixel = 0; pixel < run->pixels; pixel++) {
            int64_t from = row * run->source_steps[0] + pixel * run->source_steps[1];
            int64_t to = row * run->target_steps[0] + pixel * run->target_steps[1];
            for (int64_t c = first; c < end; c += LANES)
                pool(self, from + c, to + c, are_whole ? LANES : end - c, is_gradient);
        }
}

/* For windows that lie inside the source. In a copy, which no store can change, these facts are constants. */
SPECIALIZED void pool_usual(pooling self, int count, mr_dtype dtype, int64_t channels, bool is_gradient)
{
    tap taps[MOST_TAPS];
    UNROLLED
    for (int i = 0; i < count; i++)
        taps[i] = self.run.taps[i];
    self.run.taps = taps;
    self.run.tap_count = count;
    self.run.dtype = dtype;
    self.run.first_outside = -1;
    pool_channels(&self, 0, channels, true, is_gradient);
}

SPECIALIZED void pool_any(pooling self, bool is_gradient)
{
    int64_t count = self.run.first_outside < 0 && self.run.dtype != MR_FLOAT16 ? self.run.tap_count : 0;
    int64_t usual = count == 4 || count == 9 ? self.run.channels / LANES * LANES : 0;
    if (count == 4 && self.run.dtype == MR_FLOAT32)
        pool_usual(self, 4, MR_FLOAT32, usual, is_gradient);
    else if (count == 4)
        pool_usual(self, 4, MR_BFLOAT16, usual, is_gradient);
    else if (count == 9 && self.run.dtype == MR_FLOAT32)
        pool_usual(self, 9, MR_FLOAT32, usual, is_gradient);
    else if (count == 9)
        pool_usual(self, 9, MR_BFLOAT16, usual, is_gradient);
    if (usual < self.run.channels)
        pool_channels(&self, usual, self.run.channels, false, is_gradient);
}

void KERNEL(max_pool)(const window_run *run, const void *source, void *target, float *extra)
{
    pool_any((pooling){*run, source, target, extra}, false);
}

void KERNEL(max_pool_gradient)(const window_run *run, const void *source, void *target, float *extra)
{
    pool_any((pooling){*run, source, target, extra}, true);
}
