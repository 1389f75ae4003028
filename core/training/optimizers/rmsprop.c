/* RMSprop: the gradient divided by the root of its recent mean square. */
#include "core/training/optimizers/optimizer.h"

static void list_slots(const optimizer_options *options, optimizer_info *info)
{
    optimizer_add_slot(info, "velocity", 0);
    if (options->given.momentum > 0)
        optimizer_add_slot(info, "momentum", 0);
    if (options->given.centered)
        optimizer_add_slot(info, "average_gradient", 0);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    const mr_optimizer_new_options *given = &options->given;
    bool has_momentum = given->momentum > 0;
    step->slots[0] = moving_average(step->slots[0], mr_op_square(step->gradients), given->rho);
    mr_tensor *spread = step->slots[0];
    if (given->centered) {
        mr_tensor **mean = &step->slots[1 + has_momentum];
        *mean = moving_average(*mean, step->gradients, given->rho);
        /* Rounding can take the variance of a steady gradient below 0. */
        spread = mr_op_relu(mr_op_subtract(spread, mr_op_square(*mean)));
    }
    mr_tensor *change = step_over_root(options, step, spread, options->is_legacy_optimizer && !has_momentum);
    if (!has_momentum)
        return change;
    step->slots[1] = mr_op_add(mr_op_affine(step->slots[1], given->momentum, 0), change);
    return step->slots[1];
}

static const option table[] = {
    OPTIMIZER_OPTIONS("0.001", "null"),
    DECAY_OPTION,
    EPSILON_OPTION,
    {OPTIMIZER_OPTION(rho, OPTION_NUMBER), .fallback = "0.9"},
    {OPTIMIZER_OPTION(momentum, OPTION_NUMBER), .fallback = "0"},
    {OPTIMIZER_OPTION(centered, OPTION_FLAG)},
    {0},
};

/* Without momentum, it adds epsilon after the root. */
static bool legacy_differs(const optimizer_options *options)
{
    return options->given.momentum == 0;
}

const optimizer_type rmsprop_optimizer = {{"RMSprop", {"rmsprop"}, table, optimizer_check},
                                          list_slots,
                                          rule,
                                          .keras.legacy_differs = legacy_differs};
