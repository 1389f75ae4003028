/* Losses on how far a prediction falls short of a margin of 1. */
#include "core/training/losses/loss.h"

static mr_tensor *shortfall(mr_tensor *margin)
{
    return mr_op_maximum(mr_op_affine(margin, -1, 1), mr_op_scalar(margin, 0));
}

/* A batch whose labels are all 0 or 1 has them turned into -1 and 1. */
static mr_tensor *signed_shortfall(mr_tensor *labels, mr_tensor *predictions)
{
    mr_tensor *has_others = mr_op_max(mr_op_abs(mr_op_subtract(mr_op_square(labels), labels)), MR_ALL_AXES);
    mr_tensor *signs = mr_op_where(has_others, labels, mr_op_affine(labels, 2, -1));
    return shortfall(mr_op_multiply(signs, predictions));
}

static mr_tensor *hinge(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    return mr_op_mean(signed_shortfall(labels, predictions), -1);
}

static mr_tensor *squared(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    return mr_op_mean(mr_op_square(signed_shortfall(labels, predictions)), -1);
}

static mr_tensor *categorical(const loss_options *options, mr_tensor *labels, mr_tensor *predictions)
{
    (void)options;
    mr_tensor *of_label = mr_op_multiply(labels, predictions);
    mr_tensor *best_other = mr_op_max(mr_op_subtract(predictions, of_label), -1);
    return shortfall(mr_op_subtract(mr_op_sum(of_label, -1), best_other));
}

const loss_type hinge_loss = {
    {"Hinge", {MR_HINGE}, plain_loss_options, NULL}, OUTPUT_MARGIN, LABELS_DENSE, hinge};
const loss_type squared_hinge_loss = {
    {"SquaredHinge", {MR_SQUARED_HINGE}, plain_loss_options, NULL}, OUTPUT_MARGIN, LABELS_DENSE, squared};
const loss_type categorical_hinge_loss = {
    {"CategoricalHinge", {MR_CATEGORICAL_HINGE}, plain_loss_options, NULL},
    OUTPUT_MARGIN,
    LABELS_DENSE,
    categorical};
