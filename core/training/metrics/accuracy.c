/* The accuracies: how often a prediction names the label. */
#include "core/training/metrics/metric.h"

static tally count_matches(metric_batch batch, mr_tensor *a, mr_tensor *b)
{
    return tally_of_mean(NULL, mr_op_equal(a, b), batch.weights);
}

static tally exact(metric_batch batch)
{
    return count_matches(batch, batch.labels, batch.predictions);
}

static tally binary(metric_batch batch)
{
    double threshold = optional_or(batch.options->given.threshold, 0.5);
    return count_matches(batch, batch.labels, metric_is_above(batch.predictions, threshold));
}

/* A softmax keeps the order of its logits, so a program that has no other use for it need not compute it. */
mr_tensor *metric_predicted_class(mr_tensor *predictions)
{
    bool is_sigmoid = predictions->op == OP_MAP && predictions->scalar == SCALAR_SIGMOID;
    return mr_op_argmax(predictions->logits && !is_sigmoid ? predictions->logits : predictions, -1);
}

static tally sparse(metric_batch batch)
{
    return count_matches(batch, batch.labels, metric_predicted_class(batch.predictions));
}

static tally categorical(metric_batch batch)
{
    batch.labels = mr_op_argmax(batch.labels, -1);
    return sparse(batch);
}

static tally by_shapes(metric_batch batch)
{
    bool is_sparse = labels_are_indices(batch.labels, batch.predictions);
    if (!labels_fit(is_sparse ? LABELS_INDICES : LABELS_DENSE, &batch.labels, &batch.predictions))
        return (tally){0};
    return (is_sparse ? sparse : tensor_dim(batch.predictions, -1) == 1 ? binary : categorical)(batch);
}

/* Classes that tie with the k-th all count as being among the first k. */
static tally sparse_top_k(metric_batch batch)
{
    mr_tensor *is_label = mr_op_one_hot(batch.labels, tensor_dim(batch.predictions, -1));
    mr_tensor *own = mr_op_where(is_label, batch.predictions, mr_op_scalar(is_label, 0));
    own = mr_op_expand_dims(mr_op_sum(own, -1), -1);
    mr_tensor *better = mr_op_sum(mr_op_less(own, batch.predictions), -1);
    mr_tensor *is_among = mr_op_less(better, mr_op_scalar(better, batch.options->given.k));
    return tally_of_mean(NULL, mr_op_multiply(is_among, mr_op_sum(is_label, -1)), batch.weights);
}

static tally categorical_top_k(metric_batch batch)
{
    batch.labels = mr_op_argmax(batch.labels, -1);
    return sparse_top_k(batch);
}

static const char *check_k(const void *options)
{
    return ((const metric_options *)options)->given.k > 0 ? NULL : "k must be at least 1";
}

static const option binary_table[] = {
    METRIC_OPTIONS, {METRIC_OPTION(threshold, OPTION_OPTIONAL), .fallback = "0.5"}, {0}};
static const option top_k_table[] = {
    METRIC_OPTIONS,
    {METRIC_OPTION(k, OPTION_INT), .fallback = "5"},
    {"from_sorted_ids", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS3},
    {0},
};

/* Keras has no class for this one: it picks one of the next three by the shapes. */
const metric_type any_accuracy_metric = {{"accuracy", {"accuracy", "acc"}, plain_metric_options, NULL},
                                         GOAL_HIGHER,
                                         LABELS_ANY,
                                         .count = by_shapes};
const metric_type binary_accuracy_metric = {
    {"BinaryAccuracy", {"binary_accuracy"}, binary_table, NULL}, GOAL_HIGHER, LABELS_DENSE, .count = binary};
const metric_type categorical_accuracy_metric = {
    {"CategoricalAccuracy", {"categorical_accuracy"}, plain_metric_options, NULL},
    GOAL_HIGHER,
    LABELS_DENSE,
    .count = categorical};
const metric_type sparse_categorical_accuracy_metric = {
    {"SparseCategoricalAccuracy", {"sparse_categorical_accuracy"}, plain_metric_options, NULL},
    GOAL_HIGHER,
    LABELS_INDICES,
    .count = sparse};
const metric_type top_k_categorical_accuracy_metric = {
    {"TopKCategoricalAccuracy", {"top_k_categorical_accuracy"}, top_k_table, check_k},
    GOAL_HIGHER,
    LABELS_DENSE,
    .count = categorical_top_k};
const metric_type sparse_top_k_categorical_accuracy_metric = {
    {"SparseTopKCategoricalAccuracy", {"sparse_top_k_categorical_accuracy"}, top_k_table, check_k},
    GOAL_HIGHER,
    LABELS_INDICES,
    .count = sparse_top_k};
const metric_type exact_accuracy_metric = {
    {"Accuracy", .options = plain_metric_options}, GOAL_HIGHER, LABELS_DENSE, .count = exact};
