/* An axis of a chart: its range, its ticks and their labels. */
#ifndef ESTIMATOR_SUMMARIES_AXIS_H
#define ESTIMATOR_SUMMARIES_AXIS_H

#include "core/base/text/text.h"

enum {
    MOST_TICKS = 12
};

typedef struct axis {
    bool is_logarithmic;
    double low, high; /* on a logarithmic axis, as exponents of ten */
    size_t tick_count;
    double ticks[MOST_TICKS];
} axis;

/* An axis that covers two finite values, which for a logarithmic one are positive. Ticks are at least
 * `least_spacing` apart. */
axis axis_covering(double least, double most, bool is_logarithmic, double least_spacing);

/* From 0 at the axis's start to 1 at its end. */
double axis_share(const axis *scale, double value);

/* Such as "0.25", "1500", "20k" or "1e-05". */
void axis_append_label(const axis *scale, size_t tick, text *out);

#endif
