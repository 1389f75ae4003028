/* Pillow's filters, as whole-number weights along one axis. The order of each operation decides a rounding.
 */
#include "data/images/pillow_taps.h"

static double square(double t)
{
    return t > -0.5 && t <= 0.5;
}

static double triangle(double t)
{
    return fmax(1 - fabs(t), 0);
}

static double cubic(double t)
{
    t = fabs(t);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? (((t - 5) * t + 8) * t - 4) * -0.5 : 0;
}

static double sinc(double t)
{
    return t == 0 ? 1 : sin(t * M_PI) / (t * M_PI);
}

static double lanczos3(double t)
{
    return t >= -3 && t < 3 ? sinc(t) * sinc(t / 3) : 0;
}

static double hamming(double t)
{
    return t == 0 ? 1 : fabs(t) < 1 ? sinc(t) * (0.54F + 0.46F * cos(t * M_PI)) : 0;
}

static const struct filter {
    double radius;
    double (*weight)(double offset);
} filters[] = {
    [MR_INTERPOLATE_BILINEAR] = {1, triangle}, [MR_INTERPOLATE_BICUBIC] = {2, cubic},
    [MR_INTERPOLATE_LANCZOS3] = {3, lanczos3}, [MR_INTERPOLATE_AREA] = {0.5, square},
    [MR_INTERPOLATE_HAMMING] = {1, hamming},
};

/* How one axis is sampled. */
typedef struct sampling {
    const struct filter *filter;
    int64_t inputs;
    double stride;  /* in inputs, from one output to the next */
    double stretch; /* of the filter */
    double *exact;  /* room for one output's weights */
} sampling;

static pillow_taps weigh(const sampling *axis, int64_t output, int32_t *weights)
{
    double centre = ((double)output + 0.5) * axis->stride;
    double reach = axis->filter->radius * axis->stretch;
    int64_t first = (int64_t)fmax(centre - reach + 0.5, 0);
    int64_t count = (int64_t)fmin(centre + reach + 0.5, (double)axis->inputs) - first;
    double sum = 0;
    for (int64_t tap = 0; tap < count; tap++) {
        axis->exact[tap] = axis->filter->weight(((double)(first + tap) - centre + 0.5) * (1 / axis->stretch));
        sum += axis->exact[tap];
    }
    for (int64_t tap = 0; tap < count; tap++) {
        double weight = sum != 0 ? axis->exact[tap] / sum : 0;
        weights[tap] = (int32_t)(weight * (1 << WEIGHT_BITS) + copysign(0.5, weight));
    }
    return (pillow_taps){first, count, weights};
}

/* Pillow adds up the position step by step, which rounds otherwise than a product. */
static void choose_nearest(const sampling *axis, int64_t skipped, int64_t kept, pillow_taps *taps)
{
    static const int32_t whole = 1 << WEIGHT_BITS;
    double position = axis->stride / 2;
    for (int64_t i = -skipped; i < kept; i++) {
        if (i >= 0)
            taps[i] = (pillow_taps){(int64_t)fmin(position, (double)(axis->inputs - 1)), 1, &whole};
        position += axis->stride;
    }
}

pillow_taps *pillow_taps_make(mr_element *element, mr_interpolation interpolation, int64_t inputs,
                              int64_t outputs, int64_t skipped, int64_t kept)
{
    sampling axis = {&filters[interpolation], inputs, .stride = (double)inputs / (double)outputs};
    axis.stretch = fmax(axis.stride, 1);
    size_t most = 2 * (size_t)ceil(axis.filter->radius * axis.stretch) + 1;
    pillow_taps *taps = element_take(element, (size_t)kept, sizeof *taps);
    int32_t *weights = element_take(element, (size_t)kept, most * sizeof *weights);
    axis.exact = element_take(element, most, sizeof *axis.exact);
    if (!taps || !weights || !axis.exact)
        return NULL;
    if (!axis.filter->weight || inputs == outputs)
        choose_nearest(&axis, skipped, kept, taps);
    else
        for (int64_t i = 0; i < kept; i++)
            taps[i] = weigh(&axis, skipped + i, weights + (size_t)i * most);
    return taps;
}
