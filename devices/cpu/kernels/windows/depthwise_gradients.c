/* Both gradients of a depthwise convolution, and those of the ReLU and the normalization before it, in one
 * loop. Its arithmetic hides the wait for memory, which separate loops would spend idle. */
#include "core/base/memory.h"
#include "devices/cpu/kernels/set.h"

enum {
    MOST_TAPS = MOST_PULLED_CELLS * MOST_PULLED_CELLS
};

/* One vector of channels on its way through the pixels. */
typedef struct channel_state {
    int64_t offsets[MOST_TAPS];
    vector weights[MOST_TAPS], of_weights[MOST_TAPS];
    vector scale, shift, mean, low, high;
    vector closed_from; /* the upper bound, or NaN, which nothing reaches */
    vector sum, products;
} channel_state;

SPECIALIZED vector pull_back_pixel(channel_state *self, int count, const float *cells, vector x)
{
    vector gate = x * self->scale + self->shift;
    vector activation = vector_minimum(vector_maximum(gate, self->low), self->high);
    vector halves[2] = {{0}, {0}};
    UNROLLED
    for (int i = 0; i < count; i++) {
        vector upstream = vector_load(cells + self->offsets[i]);
        self->of_weights[i] = vector_fma(upstream, activation, self->of_weights[i]);
        halves[i % 2] = vector_fma(upstream, self->weights[i], halves[i % 2]);
    }
    vector gradient = VECTOR_IF(self->low, LESS, gate, halves[0] + halves[1], vector_of(0));
    gradient = VECTOR_IF(self->closed_from, LESS_EQUAL, gate, vector_of(0), gradient);
    self->sum += gradient;
    self->products = vector_fma(gradient, x - self->mean, self->products);
    return gradient;
}

SPECIALIZED void add_to(float *sums, vector x)
{
    vector_store(sums, vector_load(sums) + x);
}

SPECIALIZED void pull_back_channels(const window_run *run, int count, const float *source, float *target,
                                    depthwise_formula *given, int64_t channel)
{
    const channel_formula *formula = &given->formula;
    channel_state self = {
        .scale = vector_load(formula->gate_scale + channel),
        .shift = vector_load(formula->gate_shift + channel),
        .mean = vector_load(formula->means + channel),
        .low = vector_of(formula->bounds[0]),
        .high = vector_of(formula->bounds[1]),
        .closed_from = vector_of(formula->bounds[1] < INFINITY ? formula->bounds[1] : NAN),
    };
    UNROLLED
    for (int i = 0; i < count; i++) {
        self.offsets[i] = run->taps[i].source + channel;
        self.weights[i] = vector_load(given->weights + run->taps[i].weight + channel);
    }
    const float *gate_start = formula->gate.values, *result_start = formula->result.values;
    const float *gates = gate_start + (target - result_start);
    int64_t fetched = given->fetched;
    bool streams = given->streams && vector_can_stream(target);
    for (int64_t row = 0; row < run->rows; row++) {
        const float *cells = source + row * run->source_steps[0];
        int64_t at = row * run->target_steps[0] + channel;
        for (int64_t left = run->pixels; left > 0; left--) {
            __builtin_prefetch(gate_start + fetched);
            if (!streams)
                __builtin_prefetch(result_start + fetched);
            fetched += LANES;
            vector gradient = pull_back_pixel(&self, count, cells, vector_load(gates + at));
            if (streams)
                vector_stream(target + at, gradient);
            else
                vector_store(target + at, gradient);
            cells += run->source_steps[1];
            at += run->target_steps[1];
        }
    }
    given->fetched = fetched;
    UNROLLED
    for (int i = 0; i < count; i++)
        add_to(given->of_weights + run->taps[i].weight + channel, self.of_weights[i]);
    add_to(formula->sums + channel, self.sum);
    add_to(formula->products + channel, self.products);
}

SPECIALIZED void pull_back(window_run run, int count, const float *source, float *target,
                           depthwise_formula *given)
{
    for (int64_t channel = 0; run.tap_count == count && channel < run.channels; channel += LANES)
        pull_back_channels(&run, count, source, target, given, channel);
}

void KERNEL(depthwise_gradients)(const window_run *run, void *source, void *target, void *extra)
{
    static const int counts[] = {9, 6, 4, 3, 2, 1, 0}; /* that a rectangle of cells can have */
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        pull_back(*run, counts[i], source, target, extra);
    if (((const depthwise_formula *)extra)->streams)
        vector_end_streams();
}
