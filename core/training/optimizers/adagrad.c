/* Adagrad: the gradient divided by the root of the sum of all its squares so far. */
#include "core/training/optimizers/optimizer.h"

static void list_slots(const optimizer_options *options, optimizer_info *info)
{
    optimizer_add_slot(info, "accumulator", options->given.initial_accumulator_value.value);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    step->slots[0] = mr_op_add(step->slots[0], mr_op_square(step->gradients));
    return step_over_root(options, step, step->slots[0], options->is_legacy_optimizer);
}

static bool idles(const optimizer_options *options)
{
    (void)options;
    return true;
}

static const option table[] = {
    OPTIMIZER_OPTIONS("0.001", "null"),
    DECAY_OPTION,
    EPSILON_OPTION,
    {OPTIMIZER_OPTION(initial_accumulator_value, OPTION_OPTIONAL), .fallback = "0.1"},
    {0},
};

/* It adds epsilon after the root. */
static bool legacy_differs(const optimizer_options *options)
{
    (void)options;
    return true;
}

const optimizer_type adagrad_optimizer = {{"Adagrad", {"adagrad"}, table, optimizer_check},
                                          list_slots,
                                          rule,
                                          .idles = idles,
                                          .keras.legacy_differs = legacy_differs};
