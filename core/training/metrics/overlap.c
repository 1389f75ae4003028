/* The intersection over union of each class's predicted and true positions, averaged over the classes. */
#include "core/training/metrics/metric.h"

/* The sums are every class's intersection, and then every class's union. One that never occurs is left out.
 */
static double finish(const double *sums, size_t count)
{
    size_t classes = count / 2;
    double total = 0;
    double present = 0;
    for (size_t i = 0; i < classes; i++) {
        if (sums[classes + i] > 0) {
            total += sums[i] / sums[classes + i];
            present++;
        }
    }
    return present > 0 ? total / present : 0;
}

static mr_tensor *sum_by_class(mr_tensor *values, mr_tensor *weights)
{
    mr_shape rows = MR_SHAPE(MR_UNKNOWN, tensor_dim(values, -1));
    return mr_op_sum(mr_op_reshape(mr_op_multiply(values, weights), rows), 0);
}

/* As in Keras, a label that is no class does not count. */
static tally count_overlap(metric_batch batch, mr_tensor *labels, mr_tensor *predicted, int64_t classes)
{
    mr_tensor *counted = mr_op_multiply(mr_op_less(labels, mr_op_scalar(labels, (double)classes)),
                                        metric_is_above(labels, -1));
    if (batch.options->ignore_class.set)
        counted = mr_op_where(mr_op_equal(labels, mr_op_scalar(labels, batch.options->ignore_class.value)),
                              mr_op_scalar(labels, 0), counted);
    mr_tensor *is_label = mr_op_one_hot(labels, classes);
    mr_tensor *is_predicted = mr_op_one_hot(predicted, classes);
    mr_tensor *weights = weights_combine(counted, batch.weights, is_label);
    mr_tensor *both = sum_by_class(mr_op_multiply(is_label, is_predicted), weights);
    mr_tensor *either = sum_by_class(mr_op_maximum(is_label, is_predicted), weights);
    return (tally){NULL, mr_op_concatenate(TENSORS(both, either), 0), .finish = finish};
}

static tally binary(metric_batch batch)
{
    double threshold = optional_or(batch.options->given.threshold, batch.has_signed_scores ? 0 : 0.5);
    mr_tensor *is_second = mr_op_less_equal(mr_op_scalar(batch.predictions, threshold), batch.predictions);
    mr_tensor *labels = mr_op_floor(batch.labels);
    if (tensor_dim(labels, -1) == 1)
        return count_overlap(batch, op_select(labels, -1, 0), op_select(is_second, -1, 0), 2);
    return count_overlap(batch, labels, is_second, 2);
}

static tally by_shapes(metric_batch batch)
{
    bool is_sparse = labels_are_indices(batch.labels, batch.predictions);
    if (!labels_fit(is_sparse ? LABELS_INDICES : LABELS_DENSE, &batch.labels, &batch.predictions))
        return (tally){0};
    int64_t classes = tensor_dim(batch.predictions, -1);
    if (classes == 1)
        return binary(batch);
    return count_overlap(batch, is_sparse ? batch.labels : mr_op_argmax(batch.labels, -1),
                         metric_predicted_class(batch.predictions), classes);
}

/* The output tells the classes, and the labels' shape their form. */
static const option mean_table[] = {
    METRIC_OPTIONS,
    {OPTION(metric_options, ignore_class, OPTION_INDEX), .fallback = "null"},
    {METRIC_OPTION(threshold, OPTION_OPTIONAL), .fallback = "null", .generation = ONLY_MILLRACE},
    {"num_classes", OPTION_IGNORED, .generation = IN_BOTH},
    {"sparse_y_true", OPTION_IGNORED, .generation = IN_BOTH},
    {"sparse_y_pred", OPTION_FIXED, .fallback = "false"},
    {"axis", OPTION_FIXED, .fallback = "-1"},
    {0},
};
static const option binary_table[] = {
    METRIC_OPTIONS,
    {METRIC_OPTION(threshold, OPTION_OPTIONAL), .fallback = "0.5"},
    {"target_class_ids", OPTION_FIXED, .fallback = "[0, 1]"},
    {0},
};

const metric_type mean_iou_metric = {
    {"MeanIoU", {"mean_iou"}, mean_table, NULL}, GOAL_HIGHER, LABELS_ANY, .count = by_shapes};
const metric_type binary_iou_metric = {
    {"BinaryIoU", {"binary_iou"}, binary_table, NULL}, GOAL_HIGHER, LABELS_DENSE, .count = binary};
