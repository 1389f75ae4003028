/* Lamb: Adam's direction, with each weight's step scaled to that weight's norm. */
#include "core/training/optimizers/optimizer.h"

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    mr_tensor *correction =
        mr_op_divide(mr_op_scalar(step->rate, 1), bias_correction(step, options->given.beta_1.value));
    mr_tensor *root = adam_corrected_root(options, step);
    mr_tensor *direction = mr_op_divide(mr_op_multiply(step->slots[0], correction), root);
    mr_tensor *direction_norm = norm_by_weight(step, direction);
    mr_tensor *trust = op_divide_or_zero(norm_by_weight(step, step->weights), direction_norm);
    trust = mr_op_where(trust, trust, mr_op_scalar(trust, 1));
    return mr_op_multiply(direction, spread_over_rows(step, mr_op_multiply(trust, step->rate)));
}

static const option table[] = {OPTIMIZER_OPTIONS("0.001", "null"), MOMENT_OPTIONS, {0}};

const optimizer_type lamb_optimizer = {{"Lamb", {"lamb"}, table, optimizer_check},
                                       adam_list_slots,
                                       rule,
                                       .needs_whole_weights = true,
                                       .keras = {.interleaved_slots = 2, .keras2_stand_in = "AdamW"}};
