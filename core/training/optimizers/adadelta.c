/* Adadelta: the gradient scaled by the ratio of recent steps to recent gradients. */
#include "core/training/optimizers/optimizer.h"

static void list_slots(const optimizer_options *options, optimizer_info *info)
{
    (void)options;
    optimizer_add_slot(info, "accumulated_grad", 0);
    optimizer_add_slot(info, "accumulated_delta_var", 0);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    step->slots[0] = moving_average(step->slots[0], mr_op_square(step->gradients), options->given.rho);
    mr_tensor *recent_steps = plus_epsilon(options, step->slots[1]);
    mr_tensor *ratio = mr_op_divide(recent_steps, plus_epsilon(options, step->slots[0]));
    mr_tensor *delta = mr_op_multiply(step->gradients, mr_op_sqrt(ratio));
    step->slots[1] = moving_average(step->slots[1], mr_op_square(delta), options->given.rho);
    return mr_op_multiply(delta, step->rate);
}

static const option table[] = {
    OPTIMIZER_OPTIONS("0.001", "null"),
    DECAY_OPTION,
    EPSILON_OPTION,
    {OPTIMIZER_OPTION(rho, OPTION_NUMBER), .fallback = "0.95"},
    {0},
};

const optimizer_type adadelta_optimizer = {
    {"Adadelta", {"adadelta"}, table, optimizer_check}, list_slots, rule, .keras.interleaved_slots = 2};
