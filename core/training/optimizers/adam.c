/* Adam and AdamW: the gradient's moving average, divided by the root of its square's. */
#include "core/training/optimizers/optimizer.h"

void adam_list_slots(const optimizer_options *options, optimizer_info *info)
{
    optimizer_add_slot(info, "momentum", 0);
    optimizer_add_slot(info, "velocity", 0);
    if (options->given.amsgrad)
        optimizer_add_slot(info, "velocity_hat", 0);
}

static void move_moments(const optimizer_options *options, update *step)
{
    step->slots[0] = moving_average(step->slots[0], step->gradients, options->given.beta_1.value);
    step->slots[1] = moving_average(step->slots[1], mr_op_square(step->gradients), options->given.beta_2);
}

mr_tensor *adam_corrected_root(const optimizer_options *options, update *step)
{
    mr_tensor *correction = op_rsqrt(bias_correction(step, options->given.beta_2));
    move_moments(options, step);
    return plus_epsilon(options, mr_op_multiply(mr_op_sqrt(step->slots[1]), correction));
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    mr_tensor *rate = mr_op_multiply(step->rate, mr_op_sqrt(bias_correction(step, options->given.beta_2)));
    rate = mr_op_divide(rate, bias_correction(step, options->given.beta_1.value));
    move_moments(options, step);
    if (options->given.amsgrad)
        step->slots[2] = mr_op_maximum(step->slots[1], step->slots[2]);
    mr_tensor *root = plus_epsilon(options, mr_op_sqrt(step->slots[1 + options->given.amsgrad]));
    return mr_op_divide(mr_op_multiply(step->slots[0], rate), root);
}

static const option adam_table[] = {
    OPTIMIZER_OPTIONS("0.001", "null"),       DECAY_OPTION, MOMENT_OPTIONS,
    {OPTIMIZER_OPTION(amsgrad, OPTION_FLAG)}, {0},
};
static const option adamw_table[] = {
    OPTIMIZER_OPTIONS("0.001", "0.004"),
    MOMENT_OPTIONS,
    {OPTIMIZER_OPTION(amsgrad, OPTION_FLAG)},
    {0},
};

const optimizer_type adam_optimizer = {
    {"Adam", {"adam"}, adam_table, optimizer_check}, adam_list_slots, rule, .keras.interleaved_slots = 2};
const optimizer_type adamw_optimizer = {
    {"AdamW", {"adamw"}, adamw_table, optimizer_check}, adam_list_slots, rule, .keras.interleaved_slots = 2};
