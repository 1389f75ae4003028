/* An axis of a chart: its range, its ticks and their labels. */
#include "estimator/summaries/axis.h"

#include <math.h>

#define MOST_INTERVALS 6
#define MARGIN 0.04 /* of the range, at each end */

/* The least of 1, 2 and 5 times a power of ten that is no less than `wanted`. */
static double round_spacing(double wanted)
{
    double power = pow(10, floor(log10(wanted)));
    return power * (wanted <= power ? 1 : wanted <= 2 * power ? 2 : wanted <= 5 * power ? 5 : 10);
}

axis axis_covering(double least, double most, bool is_logarithmic, double least_spacing)
{
    double low = is_logarithmic ? log10(least) : least;
    double high = is_logarithmic ? log10(most) : most;
    double size = fmax(fabs(low), fabs(high));
    bool is_flat = high - low <= 1e-4 * size;
    double margin = !is_flat ? MARGIN * (high - low) : size > 0 && !is_logarithmic ? size / 10 : 1;
    axis scale = {.is_logarithmic = is_logarithmic, .low = low - margin, .high = high + margin};
    double spacing =
        round_spacing(fmax((scale.high - scale.low) / MOST_INTERVALS, is_logarithmic ? 1 : least_spacing));
    for (int64_t i = (int64_t)ceil(scale.low / spacing);
         (double)i * spacing <= scale.high && scale.tick_count < MOST_TICKS; i++)
        scale.ticks[scale.tick_count++] = is_logarithmic ? pow(10, (double)i * spacing) : (double)i * spacing;
    return scale;
}

double axis_share(const axis *scale, double value)
{
    return ((scale->is_logarithmic ? log10(value) : value) - scale->low) / (scale->high - scale->low);
}

void axis_append_label(const axis *scale, size_t tick, text *out)
{
    double value = scale->ticks[tick];
    double size = scale->is_logarithmic
                      ? value
                      : fmax(fabs(scale->ticks[0]), fabs(scale->ticks[scale->tick_count - 1]));
    if (value == 0 || size < 1e4 || size >= 1e9)
        text_append(out, "%.6g", value);
    else
        text_append(out, "%.6g%s", value / (size < 1e6 ? 1e3 : 1e6), size < 1e6 ? "k" : "M");
}
