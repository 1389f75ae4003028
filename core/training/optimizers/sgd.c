/* SGD: a step against the gradient, with or without momentum. */
#include "core/training/optimizers/optimizer.h"

static void list_slots(const optimizer_options *options, optimizer_info *info)
{
    if (options->given.momentum > 0)
        optimizer_add_slot(info, "momentum", 0);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    double momentum = options->given.momentum;
    mr_tensor *descent = mr_op_multiply(step->gradients, step->rate);
    if (momentum == 0)
        return descent;
    step->slots[0] = mr_op_subtract(mr_op_affine(step->slots[0], momentum, 0), descent);
    return options->given.nesterov ? mr_op_subtract(descent, mr_op_affine(step->slots[0], momentum, 0))
                                   : mr_op_negative(step->slots[0]);
}

static bool idles(const optimizer_options *options)
{
    return options->given.momentum == 0;
}

static const option table[] = {
    OPTIMIZER_OPTIONS("0.01", "null"),
    DECAY_OPTION,
    {OPTIMIZER_OPTION(momentum, OPTION_NUMBER), .fallback = "0"},
    {OPTIMIZER_OPTION(nesterov, OPTION_FLAG)},
    {0},
};

const optimizer_type sgd_optimizer = {
    {"SGD", {"sgd"}, table, optimizer_check}, list_slots, rule, .idles = idles, .keras.has_idle_slot = true};
