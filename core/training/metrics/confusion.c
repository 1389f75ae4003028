/* Precision, recall, and the four counts of a confusion matrix. */
#include "core/training/metrics/metric.h"

#include <float.h>

enum {
    MOST_TOP_K = 1000
};

/* Whether each value is predicted to be positive, and whether it is. */
typedef struct classification {
    mr_tensor *predicted, *actual;
} classification;

/* 1 for the k largest values of each row, of which the earlier wins a tie. */
static mr_tensor *among_largest(mr_tensor *x, int64_t k)
{
    int64_t classes = tensor_dim(x, -1);
    mr_tensor *chosen = mr_op_scalar(x, 0);
    for (int64_t i = 0; i < k && i < classes; i++) {
        mr_tensor *rest = mr_op_where(chosen, mr_op_scalar(x, -FLT_MAX), x);
        chosen = mr_op_add(chosen, mr_op_one_hot(mr_op_argmax(rest, -1), classes));
    }
    return chosen;
}

static classification classify(metric_batch batch)
{
    const mr_model_add_metric_options *given = &batch.options->given;
    double threshold = optional_or(given->threshold, given->top_k ? -FLT_MAX : 0.5);
    classification result = {metric_is_above(batch.predictions, threshold), NULL};
    result.actual = metric_is_above(mr_op_abs(batch.labels), 0);
    if (given->top_k)
        result.predicted = mr_op_multiply(result.predicted, among_largest(batch.predictions, given->top_k));
    if (given->class_id.set) {
        result.predicted = mr_op_slice(result.predicted, -1, (int64_t)given->class_id.value, 1, 1);
        result.actual = mr_op_slice(result.actual, -1, (int64_t)given->class_id.value, 1, 1);
    }
    return result;
}

/* The share of the values in `whole` that are in `part` too. */
static tally share_of(metric_batch batch, mr_tensor *part, mr_tensor *whole)
{
    return tally_of_mean(NULL, part, weights_combine(whole, batch.weights, whole));
}

static tally precision(metric_batch batch)
{
    classification is = classify(batch);
    return share_of(batch, is.actual, is.predicted);
}

static tally recall(metric_batch batch)
{
    classification is = classify(batch);
    return share_of(batch, is.predicted, is.actual);
}

static double finish_total(const double *sums, size_t count)
{
    (void)count;
    return sums[0];
}

static tally count_cell(metric_batch batch, bool predicted, bool actual)
{
    classification is = classify(batch);
    mr_tensor *in_row = mr_op_equal(is.predicted, mr_op_scalar(is.predicted, predicted));
    tally cell = share_of(batch, in_row, mr_op_equal(is.actual, mr_op_scalar(is.actual, actual)));
    cell.finish = finish_total;
    return cell;
}

static tally true_positives(metric_batch batch)
{
    return count_cell(batch, true, true);
}

static tally false_positives(metric_batch batch)
{
    return count_cell(batch, true, false);
}

static tally true_negatives(metric_batch batch)
{
    return count_cell(batch, false, false);
}

static tally false_negatives(metric_batch batch)
{
    return count_cell(batch, false, true);
}

static const char *check(const void *options)
{
    const mr_model_add_metric_options *given = options;
    if (given->top_k < 0 || given->top_k > MOST_TOP_K)
        return "top_k must be from 1 to 1000";
    return given->class_id.value >= 0 ? NULL : "class_id cannot be negative";
}

/* Keras allows several thresholds, but then the result is no single number. */
#define THRESHOLD_OPTION \
    "thresholds", OPTION_OPTIONAL, offsetof(mr_model_add_metric_options, threshold), .fallback = "null"

static const option cell_table[] = {METRIC_OPTIONS, {THRESHOLD_OPTION}, {0}};
static const option ratio_table[] = {
    METRIC_OPTIONS,
    {THRESHOLD_OPTION},
    {METRIC_OPTION(top_k, OPTION_INT), .fallback = "null"},
    {METRIC_OPTION(class_id, OPTION_INDEX), .fallback = "null"},
    {0},
};

const metric_type precision_metric = {
    {"Precision", {"precision"}, ratio_table, check}, GOAL_HIGHER, LABELS_DENSE, precision, true};
const metric_type recall_metric = {
    {"Recall", {"recall"}, ratio_table, check}, GOAL_HIGHER, LABELS_DENSE, recall, true};
const metric_type true_positives_metric = {
    {"TruePositives", {"true_positives"}, cell_table, NULL}, GOAL_HIGHER, LABELS_DENSE, true_positives, true};
const metric_type false_positives_metric = {{"FalsePositives", {"false_positives"}, cell_table, NULL},
                                            GOAL_LOWER,
                                            LABELS_DENSE,
                                            false_positives,
                                            true};
const metric_type true_negatives_metric = {
    {"TrueNegatives", {"true_negatives"}, cell_table, NULL}, GOAL_HIGHER, LABELS_DENSE, true_negatives, true};
const metric_type false_negatives_metric = {{"FalseNegatives", {"false_negatives"}, cell_table, NULL},
                                            GOAL_LOWER,
                                            LABELS_DENSE,
                                            false_negatives,
                                            true};
