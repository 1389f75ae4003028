/* Adamax: Adam with the gradient's fading maximum in place of its root mean square. */
#include "core/training/optimizers/optimizer.h"

static void list_slots(const optimizer_options *options, optimizer_info *info)
{
    (void)options;
    optimizer_add_slot(info, "momentum", 0);
    optimizer_add_slot(info, "norm", 0);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    mr_tensor *rate = mr_op_divide(step->rate, bias_correction(step, options->given.beta_1.value));
    step->slots[0] = moving_average(step->slots[0], step->gradients, options->given.beta_1.value);
    mr_tensor *faded = mr_op_affine(step->slots[1], options->given.beta_2, 0);
    step->slots[1] = mr_op_maximum(mr_op_abs(step->gradients), faded);
    mr_tensor *norm = plus_epsilon(options, step->slots[1]);
    return mr_op_divide(mr_op_multiply(step->slots[0], rate), norm);
}

static const option table[] = {OPTIMIZER_OPTIONS("0.001", "null"), DECAY_OPTION, MOMENT_OPTIONS, {0}};

const optimizer_type adamax_optimizer = {
    {"Adamax", {"adamax"}, table, optimizer_check}, list_slots, rule, .keras.interleaved_slots = 2};
