/* What a kind of metric supplies. A new one is a definition, and a line in registry.c. */
#ifndef CORE_TRAINING_METRICS_METRIC_H
#define CORE_TRAINING_METRICS_METRIC_H

#include "core/training/losses/loss.h"
#include "core/training/metrics/tally.h"

/* The options of metric_family. */
typedef struct metric_options {
    mr_model_add_metric_options given;
    mr_optional axis, ignore_class;
    mr_numbers thresholds;
    const char *summation_method;
} metric_options;

typedef struct metric_batch {
    const metric_options *options;
    mr_tensor *labels, *predictions;
    mr_tensor *weights;     /* they broadcast against the predictions, and hold the mask; or NULL */
    bool has_signed_scores; /* a single one divides two classes at 0 */
} metric_batch;

typedef struct metric_type {
    component_type base;
    score_goal goal;
    label_form labels;
    tally (*count)(metric_batch batch); /* the caller names the tally */
    bool ignores_mask;                  /* except under masks_every_metric */
} metric_type;

#define METRIC_OPTION(field, option_kind) OPTION(mr_model_add_metric_options, field, option_kind)

/* The rows that every table has. */
/* clang-format off */
#define METRIC_OPTIONS \
    {METRIC_OPTION(name, OPTION_NAME), .fallback = "null"}, \
    {"dtype", OPTION_IGNORED, .generation = IN_BOTH}
/* clang-format on */

extern const component_family metric_family;

/* As component_from_json. A loss serves as a metric too. */
bool metric_from_json(const mr_context *mr, arena *memory, const json_t *source, component *metric);

extern const option plain_metric_options[]; /* those rows alone */

/* The class with the highest score, along the last axis. */
mr_tensor *metric_predicted_class(mr_tensor *predictions);

/* 1 where x is above the threshold, else 0. */
static inline mr_tensor *metric_is_above(mr_tensor *x, double threshold)
{
    return mr_op_less(mr_op_scalar(x, threshold), x);
}

#endif
