/* The cross-entropies. Straight after a softmax or a sigmoid they use its logits, as Keras on TensorFlow
 * does. */
#include "core/training/losses/loss.h"

static mr_tensor *logits_of(const loss_options *options, mr_tensor *predictions)
{
    return predictions->logits ? predictions->logits : options->given.from_logits ? predictions : NULL;
}

static int axis_of(const loss_options *options)
{
    return (int)options->given.axis.value;
}

static mr_tensor *clamped(mr_tensor *probabilities)
{
    return mr_op_clip(probabilities, LOSS_EPSILON, 1 - LOSS_EPSILON);
}

static mr_tensor *complement(mr_tensor *x)
{
    return mr_op_subtract(mr_op_scalar(x, 1), x);
}

static mr_tensor *smoothed(const loss_options *options, mr_tensor *labels, int64_t classes)
{
    double smoothing = options->given.label_smoothing;
    return mr_op_affine(labels, 1 - smoothing, smoothing / (double)classes);
}

static mr_tensor *binary_terms(mr_tensor *labels, mr_tensor *predictions, mr_tensor *logits)
{
    if (logits) {
        mr_tensor *softplus = op_softplus(logits);
        return mr_op_subtract(softplus, mr_op_multiply(logits, labels));
    }
    mr_tensor *probabilities = clamped(predictions);
    mr_tensor *of_ones = mr_op_multiply(labels, mr_op_log(probabilities));
    mr_tensor *zeros_log = mr_op_log(complement(probabilities));
    return mr_op_subtract(mr_op_multiply(mr_op_affine(labels, 1, -1), zeros_log), of_ones);
}

static mr_tensor *binary(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    mr_tensor *terms =
        binary_terms(smoothed(options, labels, 2), predictions, logits_of(options, predictions));
    return mr_op_mean(terms, axis_of(options));
}

/* Probabilities along an axis, made to add up to 1 and clamped. */
static mr_tensor *normalized(mr_tensor *probabilities, int axis)
{
    return clamped(mr_op_divide(probabilities, mr_op_expand_dims(mr_op_sum(probabilities, axis), axis)));
}

static mr_tensor *categorical(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    int axis = axis_of(options);
    mr_tensor *logits = logits_of(options, predictions);
    mr_tensor *logs = logits ? mr_op_log_softmax(logits, axis) : mr_op_log(normalized(predictions, axis));
    labels = smoothed(options, labels, tensor_dim(labels, -1));
    return mr_op_negative(mr_op_sum(mr_op_multiply(labels, logs), axis));
}

/* The inputs of the tensor that carries the sparse loss's gradient rule. */
enum {
    LOSS,
    LOGITS,
    LABELS,
    LARGEST,
    TOTAL
};

/* Takes the exponentials and finds the labels again, so that only the logits are kept. */
static void sparse_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor **saved = self->inputs;
    mr_tensor *share = mr_op_expand_dims(mr_op_divide(*upstream, saved[TOTAL]), -1);
    mr_tensor *of_label = mr_op_expand_dims(*upstream, -1);
    mr_tensor *of_all = mr_op_multiply(mr_op_exp(mr_op_subtract(saved[LOGITS], saved[LARGEST])), share);
    mr_tensor *is_label = mr_op_one_hot(saved[LABELS], tensor_dim(saved[LOGITS], -1));
    gradients[LOGITS] = mr_op_subtract(of_all, mr_op_where(is_label, of_label, mr_op_scalar(self, 0)));
}

static mr_tensor *sparse(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    int64_t classes = tensor_dim(predictions, -1);
    if (!options->given.ignore_class.set)
        tensor_expect_indices(labels, classes);
    mr_tensor *logits = logits_of(options, predictions);
    logits = logits ? logits : mr_op_log(clamped(predictions));
    /* Not log_softmax: this way both sums are taken in one pass, and the logarithm once for each row. */
    mr_tensor *largest = mr_op_stop_gradient(mr_op_expand_dims(mr_op_max(logits, -1), -1));
    mr_tensor *shifted = mr_op_subtract(logits, largest);
    mr_tensor *is_label = mr_op_one_hot(labels, classes);
    mr_tensor *chosen = mr_op_where(is_label, shifted, mr_op_scalar(shifted, 0));
    mr_tensor *total = mr_op_sum(mr_op_exp(shifted), -1);
    chosen = mr_op_sum(chosen, -1);
    mr_tensor *loss = mr_op_subtract(mr_op_log(total), chosen);
    return op_with_gradient(sparse_gradient, TENSORS(loss, logits, labels, largest, total));
}

static mr_tensor *by_shapes(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    bool is_sparse = labels_are_indices(labels, predictions);
    if (!labels_fit(is_sparse ? LABELS_INDICES : LABELS_DENSE, &labels, &predictions))
        return NULL;
    if (is_sparse && options->given.label_smoothing != 0)
        return categorical(options, mr_op_one_hot(labels, tensor_dim(predictions, -1)), predictions);
    return (is_sparse                          ? sparse
            : tensor_dim(predictions, -1) == 1 ? binary
                                               : categorical)(options, labels, predictions);
}

/* Scales each term by its miss to the power of gamma, so that easy examples count less. */
static mr_tensor *focused(const loss_options *options, mr_tensor *terms, mr_tensor *miss)
{
    double gamma = options->given.gamma.value;
    return mr_op_multiply(terms,
                          gamma == 2 ? mr_op_square(miss) : mr_op_power(miss, mr_op_scalar(miss, gamma)));
}

static mr_tensor *binary_focal(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    labels = smoothed(options, labels, 2);
    predictions = options->given.from_logits ? mr_op_sigmoid(predictions) : predictions;
    mr_tensor *terms = binary_terms(labels, predictions, predictions ? predictions->logits : NULL);
    mr_tensor *miss = mr_op_add(labels, mr_op_multiply(predictions, mr_op_affine(labels, -2, 1)));
    terms = focused(options, terms, miss);
    double alpha = options->given.alpha.value;
    if (options->given.apply_class_balancing)
        terms = mr_op_multiply(terms, mr_op_affine(labels, 2 * alpha - 1, 1 - alpha));
    return mr_op_mean(terms, axis_of(options));
}

static mr_tensor *categorical_focal(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    int axis = axis_of(options);
    labels = smoothed(options, labels, tensor_dim(labels, -1));
    mr_tensor *probabilities =
        normalized(options->given.from_logits ? mr_op_softmax(predictions, axis) : predictions, axis);
    mr_tensor *terms = mr_op_multiply(labels, mr_op_log(probabilities));
    terms = focused(options, terms, complement(probabilities));
    return mr_op_affine(mr_op_sum(terms, axis), -options->given.alpha.value, 0);
}

static mr_tensor *kl_divergence(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    labels = mr_op_clip(labels, LOSS_EPSILON, 1);
    mr_tensor *ratio = mr_op_divide(labels, mr_op_clip(predictions, LOSS_EPSILON, 1));
    return mr_op_sum(mr_op_multiply(labels, mr_op_log(ratio)), -1);
}

static const char *check_smoothing(const void *options)
{
    double smoothing = ((const loss_options *)options)->given.label_smoothing;
    return smoothing >= 0 && smoothing <= 1 ? NULL : "label_smoothing must be from 0 to 1";
}

/* clang-format off */
#define DENSE_OPTIONS \
    LOSS_OPTIONS, \
    {LOSS_OPTION(from_logits, OPTION_FLAG)}, \
    {LOSS_OPTION(label_smoothing, OPTION_NUMBER), .fallback = "0"}, \
    {LOSS_OPTION(axis, OPTION_INDEX), .fallback = "-1"}
#define FOCAL_OPTIONS \
    DENSE_OPTIONS, \
    {LOSS_OPTION(alpha, OPTION_OPTIONAL), .fallback = "0.25"}, \
    {LOSS_OPTION(gamma, OPTION_OPTIONAL), .fallback = "2"}
/* clang-format on */

static const option dense_table[] = {DENSE_OPTIONS, {0}};
static const option categorical_focal_table[] = {FOCAL_OPTIONS, {0}};
static const option binary_focal_table[] = {
    FOCAL_OPTIONS, {LOSS_OPTION(apply_class_balancing, OPTION_FLAG)}, {0}};
static const option sparse_table[] = {
    LOSS_OPTIONS,
    {LOSS_OPTION(from_logits, OPTION_FLAG)},
    {LOSS_OPTION(ignore_class, OPTION_INDEX), .fallback = "null"},
    {"axis", OPTION_FIXED, .fallback = "-1", .generation = ONLY_KERAS3},
    {0},
};

const loss_type binary_crossentropy_loss = {
    {"BinaryCrossentropy", {MR_BINARY_CROSSENTROPY, "bce"}, dense_table, check_smoothing},
    OUTPUT_PROBABILITY,
    LABELS_DENSE,
    binary};
const loss_type categorical_crossentropy_loss = {
    {"CategoricalCrossentropy", {MR_CATEGORICAL_CROSSENTROPY}, dense_table, check_smoothing},
    OUTPUT_PROBABILITY,
    LABELS_DENSE,
    categorical};
const loss_type sparse_categorical_crossentropy_loss = {
    {"SparseCategoricalCrossentropy", {MR_SPARSE_CATEGORICAL_CROSSENTROPY}, sparse_table, NULL},
    OUTPUT_PROBABILITY,
    LABELS_INDICES,
    sparse};
const loss_type any_crossentropy_loss = {
    {"crossentropy", {"crossentropy", "ce"}, dense_table, check_smoothing},
    OUTPUT_PROBABILITY,
    LABELS_ANY,
    by_shapes};
const loss_type binary_focal_crossentropy_loss = {
    {"BinaryFocalCrossentropy", {MR_BINARY_FOCAL_CROSSENTROPY}, binary_focal_table, check_smoothing},
    OUTPUT_PROBABILITY,
    LABELS_DENSE,
    binary_focal};
const loss_type categorical_focal_crossentropy_loss = {{"CategoricalFocalCrossentropy",
                                                        {MR_CATEGORICAL_FOCAL_CROSSENTROPY},
                                                        categorical_focal_table,
                                                        check_smoothing},
                                                       OUTPUT_PROBABILITY,
                                                       LABELS_DENSE,
                                                       categorical_focal};
const loss_type kl_divergence_loss = {
    {"KLDivergence", {MR_KL_DIVERGENCE, "kld", "kullback_leibler_divergence"}, plain_loss_options, NULL},
    OUTPUT_PROBABILITY,
    LABELS_DENSE,
    kl_divergence};
