/* Losses on the distance between predicted numbers and true ones. */
#include "core/training/losses/loss.h"

#include <math.h>

static mr_tensor *at_least(mr_tensor *x, double lowest)
{
    return mr_op_maximum(x, mr_op_scalar(x, lowest));
}

static mr_tensor *squared(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    return mr_op_mean(mr_op_square(mr_op_subtract(predictions, labels)), -1);
}

static mr_tensor *absolute(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    return mr_op_mean(mr_op_abs(mr_op_subtract(predictions, labels)), -1);
}

static mr_tensor *percentage(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    mr_tensor *error = mr_op_abs(mr_op_subtract(predictions, labels));
    mr_tensor *relative = mr_op_divide(error, at_least(mr_op_abs(labels), LOSS_EPSILON));
    return mr_op_affine(mr_op_mean(relative, -1), 100, 0);
}

static mr_tensor *logarithmic(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    labels = mr_op_log1p(at_least(labels, LOSS_EPSILON));
    return squared(options, labels, mr_op_log1p(at_least(predictions, LOSS_EPSILON)));
}

static mr_tensor *huber(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    mr_tensor *error = mr_op_abs(mr_op_subtract(predictions, labels));
    mr_tensor *slope = mr_op_minimum(error, mr_op_scalar(error, options->given.delta));
    return mr_op_mean(mr_op_multiply(slope, mr_op_add(error, mr_op_affine(slope, -0.5, 0))), -1);
}

static mr_tensor *log_cosh(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    mr_tensor *error = mr_op_subtract(predictions, labels);
    mr_tensor *terms = mr_op_add(error, op_softplus(mr_op_affine(error, -2, 0)));
    return mr_op_mean(mr_op_affine(terms, 1, -M_LN2), -1);
}

static mr_tensor *poisson(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    mr_tensor *logs = mr_op_log(mr_op_affine(predictions, 1, LOSS_EPSILON));
    return mr_op_mean(mr_op_subtract(predictions, mr_op_multiply(labels, logs)), -1);
}

static mr_tensor *length(mr_tensor *x, int axis)
{
    return mr_op_sqrt(at_least(mr_op_sum(mr_op_square(x), axis), LOSS_EPSILON * LOSS_EPSILON));
}

mr_tensor *loss_cosine(mr_tensor *a, mr_tensor *b, int axis)
{
    mr_tensor *product = mr_op_sum(mr_op_multiply(a, b), axis);
    product = mr_op_divide(product, length(a, axis));
    return mr_op_divide(product, length(b, axis));
}

static mr_tensor *cosine(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    return mr_op_negative(loss_cosine(labels, predictions, (int)options->given.axis.value));
}

static const char *check_delta(const void *options)
{
    return ((const loss_options *)options)->given.delta > 0 ? NULL : "delta must be above 0";
}

static const option huber_table[] = {LOSS_OPTIONS, {LOSS_OPTION(delta, OPTION_NUMBER), .fallback = "1"}, {0}};
static const option cosine_table[] = {LOSS_OPTIONS, {LOSS_OPTION(axis, OPTION_INDEX), .fallback = "-1"}, {0}};

const loss_type mean_squared_error_loss = {
    {"MeanSquaredError", {MR_MEAN_SQUARED_ERROR, "mse"}, plain_loss_options, NULL},
    OUTPUT_QUANTITY,
    LABELS_DENSE,
    squared};
const loss_type mean_absolute_error_loss = {
    {"MeanAbsoluteError", {MR_MEAN_ABSOLUTE_ERROR, "mae"}, plain_loss_options, NULL},
    OUTPUT_QUANTITY,
    LABELS_DENSE,
    absolute};
const loss_type mean_absolute_percentage_error_loss = {
    {"MeanAbsolutePercentageError", {MR_MEAN_ABSOLUTE_PERCENTAGE_ERROR, "mape"}, plain_loss_options, NULL},
    OUTPUT_QUANTITY,
    LABELS_DENSE,
    percentage};
const loss_type mean_squared_logarithmic_error_loss = {
    {"MeanSquaredLogarithmicError", {MR_MEAN_SQUARED_LOGARITHMIC_ERROR, "msle"}, plain_loss_options, NULL},
    OUTPUT_QUANTITY,
    LABELS_DENSE,
    logarithmic};
const loss_type huber_loss = {
    {"Huber", {MR_HUBER, "huber_loss"}, huber_table, check_delta}, OUTPUT_QUANTITY, LABELS_DENSE, huber};
const loss_type log_cosh_loss = {
    {"LogCosh", {MR_LOG_COSH, "logcosh", "LogCoshError"}, plain_loss_options, NULL},
    OUTPUT_QUANTITY,
    LABELS_DENSE,
    log_cosh};
const loss_type poisson_loss = {
    {"Poisson", {MR_POISSON}, plain_loss_options, NULL}, OUTPUT_QUANTITY, LABELS_DENSE, poisson};
const loss_type cosine_similarity_loss = {
    {"CosineSimilarity", {MR_COSINE_SIMILARITY}, cosine_table, NULL}, OUTPUT_QUANTITY, LABELS_DENSE, cosine};
