/* Which input pixels each output pixel of a resize is made from. Positions are float32, as in TensorFlow. */
#include "data/images/taps.h"

static float triangle(float t)
{
    return 1 - t;
}

static float cubic(float t)
{
    return t < 1 ? (1.5F * t - 2.5F) * t * t + 1 : ((-0.5F * t + 2.5F) * t - 4) * t + 2;
}

static float lanczos3(float t)
{
    float angle = (float)M_PI * t;
    return t < 1e-3F ? 1 : 3 * sinf(angle) * sinf(angle / 3) / (angle * angle);
}

static float hamming(float t)
{
    float angle = (float)M_PI * t;
    return t < 1e-3F ? 1 : sinf(angle) / angle * (0.54F + 0.46F * cosf(angle));
}

static const struct kernel {
    float radius;
    float (*weight)(float distance); /* below the radius */
} kernels[] = {
    [MR_INTERPOLATE_BILINEAR] = {1, triangle}, [MR_INTERPOLATE_BICUBIC] = {2, cubic},
    [MR_INTERPOLATE_LANCZOS3] = {3, lanczos3}, [MR_INTERPOLATE_AREA] = {0, NULL},
    [MR_INTERPOLATE_HAMMING] = {1, hamming},
};

/* How one axis is sampled. */
typedef struct sampling {
    const struct kernel *kernel; /* NULL for the nearest pixel */
    float stride;                /* in inputs, from one output to the next */
    float stretch;               /* of the kernel */
} sampling;

static int64_t first_input(const sampling *axis, int64_t output)
{
    float centre = ((float)output + 0.5F) * axis->stride;
    if (!axis->kernel)
        return (int64_t)centre;
    if (!axis->kernel->weight)
        return (int64_t)((float)output * axis->stride);
    return (int64_t)floorf(centre - 0.5F - axis->kernel->radius * axis->stretch) + 1;
}

static float weight_of(const sampling *axis, int64_t output, int64_t input)
{
    if (!axis->kernel)
        return 1;
    if (!axis->kernel->weight) {
        float from = fmaxf((float)output * axis->stride, (float)input);
        return fmaxf(fminf((float)(output + 1) * axis->stride, (float)(input + 1)) - from, 0);
    }
    float distance = fabsf((float)input + 0.5F - ((float)output + 0.5F) * axis->stride) / axis->stretch;
    return distance < axis->kernel->radius ? axis->kernel->weight(distance) : 0;
}

static void weigh(const sampling *axis, int64_t output, int64_t first, int64_t count, float *weights)
{
    float sum = 0;
    for (int64_t tap = 0; tap < count; tap++) {
        weights[tap] = weight_of(axis, output, first + tap);
        sum += weights[tap];
    }
    /* Past 2^24 pixels along an axis, float32 positions can miss every input. */
    for (int64_t tap = 0; tap < count; tap++)
        weights[tap] = sum != 0 ? weights[tap] / sum : 1 / (float)count;
}

bool taps_make(mr_element *element, const resizing *how, int64_t inputs, int64_t outputs, bool flipped,
               taps *out)
{
    bool is_copy = inputs == outputs;
    sampling axis = {.stride = (float)inputs / (float)outputs};
    axis.kernel =
        is_copy || how->interpolation == MR_INTERPOLATE_NEAREST ? NULL : &kernels[how->interpolation];
    axis.stretch = how->antialias && axis.stride > 1 ? axis.stride : 1;
    float reach = !axis.kernel          ? 1
                  : axis.kernel->weight ? 2 * axis.kernel->radius * axis.stretch
                                        : axis.stride + 1;
    out->count = (int64_t)ceilf(reach) < inputs ? (int64_t)ceilf(reach) : inputs;
    out->first = element_take(element, (size_t)outputs, sizeof *out->first);
    out->weights = element_take(element, (size_t)outputs, (size_t)out->count * sizeof *out->weights);
    if (!out->first || !out->weights)
        return false;
    for (int64_t output = 0; output < outputs; output++) {
        int64_t place = flipped ? outputs - 1 - output : output;
        int64_t first = is_copy ? output : first_input(&axis, output);
        first = first < 0 ? 0 : first > inputs - out->count ? inputs - out->count : first;
        out->first[place] = first;
        weigh(&axis, output, first, out->count, out->weights + place * out->count);
    }
    return true;
}
