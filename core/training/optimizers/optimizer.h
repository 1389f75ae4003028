/* What a kind of optimizer or schedule supplies. A new optimizer is a file, a line in registry.c, and a macro
 * in millrace/optimizers.h.
 *
 * A rule runs over a whole group of weights, or some rows of a table. It works out all that it can as
 * scalars, so that the rest fuses into one pass, and it keeps the padding, where weights and gradients are 0,
 * as it is. */
#ifndef CORE_TRAINING_OPTIMIZERS_OPTIMIZER_H
#define CORE_TRAINING_OPTIMIZERS_OPTIMIZER_H

#include "core/training/setup.h"

/* What Keras's files need to know of a kind of optimizer, beyond its options and its slots. */
typedef struct keras_optimizer_traits {
    /* The first so many kinds of slot take turns weight by weight, except in a legacy optimizer. The rest
     * come in blocks. */
    int interleaved_slots;
    bool has_idle_slot;          /* in Keras 2, when its options call for none */
    const char *keras2_stand_in; /* a class with the same slots, if Keras 2 lacks this one */
    /* Whether a legacy one of these options steps otherwise than Keras 3's. NULL if none does. */
    bool (*legacy_differs)(const optimizer_options *options);
    /* If Keras stores this product of its momenta so far, which Millrace computes from the count. */
    double (*momentum_product)(const optimizer_options *options, int64_t iterations);
} keras_optimizer_traits;

typedef struct optimizer_type {
    component_type base;
    /* Adds its slots, in Keras's order, with optimizer_add_slot. */
    void (*list_slots)(const optimizer_options *options, optimizer_info *info);
    /* Replaces the slots, and returns what to subtract from the weights. Clipping and decay are done. */
    mr_tensor *(*rule)(const optimizer_options *options, update *step);
    /* Whether a value whose gradient is 0 stays as it is, with its slots. NULL if it never does. */
    bool (*idles)(const optimizer_options *options);
    bool needs_whole_weights; /* the step of a value depends on others than its own */
    keras_optimizer_traits keras;
} optimizer_type;

#define OPTIMIZER_OPTION(field, option_kind) OPTION(mr_optimizer_new_options, field, option_kind)

/* The rows that every table has, given the defaults of the learning rate and the weight decay; and others
 * that several have. */
/* clang-format off */
#define OPTIMIZER_OPTIONS(default_rate, default_decay) \
    {OPTION(optimizer_options, name, OPTION_NAME), .fallback = "null"}, \
    {OPTIMIZER_OPTION(learning_rate, OPTION_NUMBER), .fallback = (default_rate)}, \
    {OPTIMIZER_OPTION(weight_decay, OPTION_NUMBER), .fallback = (default_decay)}, \
    {OPTIMIZER_OPTION(clipnorm, OPTION_NUMBER), .fallback = "null"}, \
    {OPTIMIZER_OPTION(global_clipnorm, OPTION_NUMBER), .fallback = "null"}, \
    {OPTIMIZER_OPTION(clipvalue, OPTION_NUMBER), .fallback = "null"}, \
    {OPTION(optimizer_options, is_legacy_optimizer, OPTION_FLAG), .generation = ONLY_KERAS2}, \
    {OPTION(optimizer_options, lazy, OPTION_FLAG), .fallback = "null", .generation = ONLY_MILLRACE}, \
    {OPTION(optimizer_options, follows_run, OPTION_FLAG), .fallback = "null", .generation = ONLY_MILLRACE}, \
    {OPTION(optimizer_options, lora_rate, OPTION_NUMBER), .fallback = "null", .generation = ONLY_MILLRACE}, \
    {"use_ema", OPTION_FIXED, .fallback = "false"}, \
    {"ema_momentum", OPTION_IGNORED, .generation = IN_BOTH}, \
    {"ema_overwrite_frequency", OPTION_IGNORED, .generation = IN_BOTH}, \
    {"jit_compile", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"loss_scale_factor", OPTION_IGNORED, .generation = ONLY_KERAS3}, \
    {"gradient_accumulation_steps", OPTION_FIXED, .fallback = "null", .generation = ONLY_KERAS3}
#define DECAY_OPTION \
    {OPTION(optimizer_options, decay, OPTION_NUMBER), .fallback = "null", .generation = ONLY_KERAS2}
#define EPSILON_OPTION {OPTIMIZER_OPTION(epsilon, OPTION_NUMBER), .fallback = "1e-7"}
#define MOMENT_OPTIONS \
    {OPTIMIZER_OPTION(beta_1, OPTION_OPTIONAL), .fallback = "0.9"}, \
    {OPTIMIZER_OPTION(beta_2, OPTION_NUMBER), .fallback = "0.999"}, \
    EPSILON_OPTION
/* clang-format on */

/* registry.c */

/* The ranges of all the optimizers' options. */
const char *optimizer_check(const void *options);

/* update.c */

void optimizer_add_slot(optimizer_info *info, const char *name, double initial_value);

/* average * kept + x * (1 - kept). */
mr_tensor *moving_average(mr_tensor *average, mr_tensor *x, double kept);

/* x + epsilon, where epsilon is never quite 0, so that the padding is never divided by 0. */
mr_tensor *plus_epsilon(const optimizer_options *options, mr_tensor *x);

/* The gradient times the rate, over the root of `squares`. Epsilon is added before the root is taken, or
 * after. */
mr_tensor *step_over_root(const optimizer_options *options, const update *step, mr_tensor *squares,
                          bool adds_after);

/* 1 - exp(-x), by a formula that keeps its digits when x is small. */
mr_tensor *one_minus_fading(mr_tensor *x);

/* 1 - beta^t for this update, the t-th, as a scalar. */
mr_tensor *bias_correction(const update *step, double beta);

/* The norm of each weight's part of x, as a column; and such a column's value for each row of the weights. */
mr_tensor *norm_by_weight(const update *step, mr_tensor *x);
mr_tensor *spread_over_rows(const update *step, mr_tensor *by_weight);

/* adam.c */

/* The slots of the optimizers that keep moving averages of the gradient and of its square. */
void adam_list_slots(const optimizer_options *options, optimizer_info *info);

/* Moves both averages, and returns the root of the second, corrected for its bias, plus epsilon. */
mr_tensor *adam_corrected_root(const optimizer_options *options, update *step);

/* schedules.c */

/* The options of schedule_family. */
typedef struct schedule_options {
    mr_schedule_new_options given;
    const char *name;
} schedule_options;

/* The learning rate after this many updates, as a scalar. */
mr_tensor *schedule_rate(const component *schedule, mr_tensor *iterations);

#endif
