/* The metrics of regression that are not simply a loss. */
#include "core/training/losses/loss.h"
#include "core/training/metrics/metric.h"

#include <math.h>

static double finish_root(const double *sums, size_t count)
{
    (void)count;
    return sums[1] != 0 ? sqrt(sums[0] / sums[1]) : 0;
}

static tally root_mean_squared(metric_batch batch)
{
    tally mean =
        tally_of_mean(NULL, mr_op_square(mr_op_subtract(batch.predictions, batch.labels)), batch.weights);
    mean.finish = finish_root;
    return mean;
}

/* The loss of this name has the opposite sign. */
static tally cosine(metric_batch batch)
{
    mr_tensor *values = loss_cosine(batch.labels, batch.predictions, (int)batch.options->axis.value);
    return tally_of_mean(NULL, values, batch.weights);
}

static const option cosine_table[] = {
    METRIC_OPTIONS, {OPTION(metric_options, axis, OPTION_INDEX), .fallback = "-1"}, {0}};

const metric_type root_mean_squared_error_metric = {
    {"RootMeanSquaredError", {"root_mean_squared_error", "rmse"}, plain_metric_options, NULL},
    GOAL_LOWER,
    LABELS_DENSE,
    root_mean_squared,
    true};
const metric_type cosine_similarity_metric = {
    {"CosineSimilarity", {MR_COSINE_SIMILARITY}, cosine_table, NULL},
    GOAL_HIGHER,
    LABELS_DENSE,
    .count = cosine};
