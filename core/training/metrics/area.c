/* AUC: the area under the ROC or the precision-recall curve, from counts at fixed thresholds. */
#include "core/training/metrics/metric.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MOST_THRESHOLDS = 100000
};

/* The sums start with these settings, each multiplied by the first, since every batch adds them again. Then
 * come, for each label, the true positives at each threshold and then the false ones. */
enum {
    BATCHES,
    THRESHOLD_COUNT,
    IS_PRECISION_RECALL,
    SUMMATION,
    SETTING_COUNT
};

static const char *const summations[] = {"interpolation", "minoring", "majoring"};

static int summation_of(const char *name)
{
    int index = COUNT_OF(summations) - 1;
    while (index >= 0 && strcasecmp(summations[index], name) != 0)
        index--;
    return index;
}

static double ratio(double a, double b)
{
    return b > 0 ? a / b : 0;
}

/* The true and false positives at one threshold. */
typedef struct point {
    double true_positives, false_positives;
} point;

static double strip_area(double width, double left, double right, long summation)
{
    const double heights[] = {(left + right) / 2, fmin(left, right), fmax(left, right)};
    return width * heights[summation];
}

static double roc_strip(point all, point low, point high, long summation)
{
    return strip_area(ratio(low.false_positives - high.false_positives, all.false_positives),
                      ratio(low.true_positives, all.true_positives),
                      ratio(high.true_positives, all.true_positives), summation);
}

/* Between two thresholds it is the true positives, not the precision, that grow evenly with the number
 * predicted (Davis and Goadrich, 2006). */
static double precision_recall_strip(point all, point low, point high, long summation)
{
    double more = low.true_positives + low.false_positives;
    double fewer = high.true_positives + high.false_positives;
    double gained = low.true_positives - high.true_positives;
    if (summation)
        return strip_area(ratio(gained, all.true_positives), ratio(low.true_positives, more),
                          ratio(high.true_positives, fewer), summation);
    double slope = ratio(gained, more - fewer);
    double log_term = more > 0 && fewer > 0 ? (high.true_positives - slope * fewer) * log(more / fewer) : 0;
    return ratio(slope * (gained + log_term), all.true_positives);
}

static double finish(const double *sums, size_t count)
{
    if (sums[BATCHES] <= 0)
        return 0;
    size_t thresholds = (size_t)lround(sums[THRESHOLD_COUNT] / sums[BATCHES]);
    long summation = lround(sums[SUMMATION] / sums[BATCHES]);
    double area = 0;
    double labels = 0;
    for (size_t start = SETTING_COUNT; start + 2 * thresholds <= count; start += 2 * thresholds) {
        const double *true_positives = sums + start;
        const double *false_positives = true_positives + thresholds;
        for (size_t i = 0; i + 1 < thresholds; i++)
            area += (sums[IS_PRECISION_RECALL] > 0 ? precision_recall_strip : roc_strip)(
                (point){true_positives[0], false_positives[0]},
                (point){true_positives[i], false_positives[i]},
                (point){true_positives[i + 1], false_positives[i + 1]}, summation);
        labels++;
    }
    return ratio(area, labels);
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* In rising order. Everything is above the first, and nothing above the last. */
static mr_tensor *thresholds_of(const metric_options *options, mr_tensor *beside)
{
    mr_numbers listed = options->thresholds;
    size_t count = listed.count ? listed.count + 2 : (size_t)options->given.num_thresholds;
    float *values = arena_allocate(&beside->graph->memory, count, sizeof *values);
    if (!values)
        return NULL;
    for (size_t i = 1; i + 1 < count; i++)
        values[i] = (float)(listed.count ? listed.values[i - 1] : (double)i / (double)(count - 1));
    values[0] = -FLT_MAX;
    values[count - 1] = FLT_MAX;
    qsort(values, count, sizeof *values, compare_floats);
    return mr_op_constant(beside, MR_SHAPE((int64_t)count), values);
}

static tally count(metric_batch batch)
{
    const mr_model_add_metric_options *given = &batch.options->given;
    mr_tensor *thresholds = thresholds_of(batch.options, batch.predictions);
    mr_tensor *scores = given->from_logits ? mr_op_sigmoid(batch.predictions) : batch.predictions;
    mr_tensor *weights = batch.weights ? batch.weights : mr_op_scalar(scores, 1);
    mr_tensor *positive = mr_op_multiply(metric_is_above(mr_op_abs(batch.labels), 0), weights);
    mr_tensor *negative = mr_op_subtract(weights, positive);

    mr_shape columns = MR_SHAPE(MR_UNKNOWN, given->multi_label ? tensor_dim(scores, -1) : 1, 1);
    mr_tensor *above = mr_op_less(thresholds, mr_op_reshape(scores, columns));
    mr_tensor *true_positives = mr_op_sum(mr_op_multiply(above, mr_op_reshape(positive, columns)), 0);
    mr_tensor *false_positives = mr_op_sum(mr_op_multiply(above, mr_op_reshape(negative, columns)), 0);
    mr_tensor *counts =
        mr_op_reshape(mr_op_concatenate(TENSORS(true_positives, false_positives), -1), MR_SHAPE(MR_UNKNOWN));

    const float settings[SETTING_COUNT] = {
        [BATCHES] = 1,
        [THRESHOLD_COUNT] = (float)tensor_size(thresholds),
        [IS_PRECISION_RECALL] = strcasecmp(given->curve, "PR") == 0,
        [SUMMATION] = (float)summation_of(batch.options->summation_method),
    };
    mr_tensor *start = mr_op_constant(counts, MR_SHAPE(SETTING_COUNT), settings);
    return (tally){NULL, mr_op_concatenate(TENSORS(start, counts), 0), .finish = finish};
}

static const char *check(const void *options)
{
    const metric_options *area = options;
    if (strcasecmp(area->given.curve, "ROC") != 0 && strcasecmp(area->given.curve, "PR") != 0)
        return "curve must be ROC or PR";
    if (summation_of(area->summation_method) < 0)
        return "summation_method must be interpolation, minoring or majoring";
    bool in_range = area->given.num_thresholds >= 2 && area->given.num_thresholds <= MOST_THRESHOLDS &&
                    area->thresholds.count <= MOST_THRESHOLDS;
    return in_range ? NULL : "there must be 2 to 100000 thresholds";
}

static const option table[] = {
    METRIC_OPTIONS,
    {METRIC_OPTION(num_thresholds, OPTION_INT), .fallback = "200"},
    {METRIC_OPTION(curve, OPTION_NAME), .fallback = "ROC"},
    {OPTION(metric_options, summation_method, OPTION_NAME), .fallback = "interpolation"},
    {OPTION(metric_options, thresholds, OPTION_NUMBERS), .fallback = "null"},
    {METRIC_OPTION(multi_label, OPTION_FLAG)},
    {METRIC_OPTION(from_logits, OPTION_FLAG)},
    {"num_labels", OPTION_IGNORED, .generation = IN_BOTH},
    {"label_weights", OPTION_FIXED, .fallback = "null"},
    {0},
};

const metric_type auc_metric = {{"AUC", {"auc"}, table, check}, GOAL_HIGHER, LABELS_DENSE, count, true};
