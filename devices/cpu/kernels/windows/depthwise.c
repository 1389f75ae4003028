/* Depthwise convolution and its gradients. */
#include "devices/cpu/kernels/set.h"

enum {
    MOST_TAPS = 9 /* whose weights, or sums, stay in registers */
};

SPECIALIZED void convolve(const window_run *run, const tap *taps, int count, const float *source,
                          float *target, const float *weights, int64_t lanes)
{
    bool continues = taps != run->taps;
    vector factors[MOST_TAPS];
    int64_t offsets[MOST_TAPS];
    UNROLLED
    for (int i = 0; i < count; i++) {
        factors[i] = vector_load_up_to(weights + taps[i].weight, lanes);
        offsets[i] = taps[i].source;
    }
    for (int64_t row = 0; row < run->rows; row++) {
        const float *cells = source + row * run->source_steps[0];
        float *to = target + row * run->target_steps[0];
        for (int64_t left = run->pixels; left > 0; left--) {
            __builtin_prefetch(to + run->rows * run->target_steps[0]);
            vector sums[2] = {continues ? vector_load_up_to(to, lanes) : vector_of(0)};
            UNROLLED
            for (int i = 0; i < count; i++)
                sums[i % 2] =
                    vector_fma(vector_load_up_to(cells + offsets[i], lanes), factors[i], sums[i % 2]);
            vector_store_up_to(to, sums[0] + sums[1], lanes);
            cells += run->source_steps[1];
            to += run->target_steps[1];
        }
    }
}

SPECIALIZED void correlate(const window_run *run, const tap *taps, int count, const float *source,
                           const float *target, float *weights, int64_t lanes)
{
    vector sums[MOST_TAPS];
    int64_t offsets[MOST_TAPS];
    UNROLLED
    for (int i = 0; i < count; i++) {
        sums[i] = vector_of(0);
        offsets[i] = taps[i].source;
    }
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t pixel = 0; pixel < run->pixels; pixel++) {
            vector factor =
                vector_load_up_to(target + row * run->target_steps[0] + pixel * run->target_steps[1], lanes);
            const float *cells = source + row * run->source_steps[0] + pixel * run->source_steps[1];
            UNROLLED
            for (int i = 0; i < count; i++)
                sums[i] = vector_fma(vector_load_up_to(cells + offsets[i], lanes), factor, sums[i]);
        }
    UNROLLED
    for (int i = 0; i < count; i++) {
        float *sum = weights + taps[i].weight;
        vector_store_up_to(sum, vector_load_up_to(sum, lanes) + sums[i], lanes);
    }
}

/* Returns the taps after these. */
SPECIALIZED const tap *take_taps(const window_run *run, const tap *taps, int count, const float *source,
                                 float *target, float *weights, bool is_gradient)
{
    for (int64_t c = 0; c < run->channels; c += LANES) {
        int64_t lanes = run->channels - c;
        if (lanes >= LANES && is_gradient)
            correlate(run, taps, count, source + c, target + c, weights + c, LANES);
        else if (lanes >= LANES)
            convolve(run, taps, count, source + c, target + c, weights + c, LANES);
        else if (is_gradient)
            correlate(run, taps, count, source + c, target + c, weights + c, lanes);
        else
            convolve(run, taps, count, source + c, target + c, weights + c, lanes);
    }
    return taps + count;
}

SPECIALIZED void take_all_taps(window_run run, const float *source, float *target, float *weights,
                               bool is_gradient)
{
    const tap *next = run.taps;
    do {
        int64_t left = run.taps + run.tap_count - next;
        next = left >= 9   ? take_taps(&run, next, 9, source, target, weights, is_gradient)
               : left >= 6 ? take_taps(&run, next, 6, source, target, weights, is_gradient)
               : left >= 4 ? take_taps(&run, next, 4, source, target, weights, is_gradient)
               : left >= 2 ? take_taps(&run, next, 2, source, target, weights, is_gradient)
               : left >= 1 ? take_taps(&run, next, 1, source, target, weights, is_gradient)
                           : take_taps(&run, next, 0, source, target, weights, is_gradient);
    } while (next < run.taps + run.tap_count);
}

void KERNEL(depthwise)(const window_run *run, void *source, void *target, void *extra)
{
    take_all_taps(*run, source, target, extra, false);
}

void KERNEL(depthwise_gradient)(const window_run *run, void *source, void *target, void *extra)
{
    take_all_taps(*run, source, target, extra, true);
}
