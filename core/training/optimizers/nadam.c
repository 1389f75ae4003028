/* Nadam: Adam with Nesterov's momentum, which warms up as beta_1 * (1 - q^t / 2).
 *
 * The bias correction needs the product of all the momenta so far. Its logarithm is t * log(beta_1) less the
 * sum over k of (1 - q^(kt)) * q^k / ((1 - q^k) * k * 2^k), so no state has to be kept for it. */
#include "core/training/optimizers/optimizer.h"

#include <float.h>
#include <math.h>

enum {
    TERMS = 24 /* each is less than half the one before */
};

static double log_of_q(const optimizer_options *options)
{
    double legacy_pace = options->schedule_decay > 0 ? options->schedule_decay : 0.004;
    return log(0.96) * (options->is_legacy_optimizer ? legacy_pace : 1);
}

static double coefficient(double log_q, int k)
{
    return ldexp(1, -k) / (k * expm1(-k * log_q));
}

static double stored_product(const optimizer_options *options, int64_t iterations)
{
    double log_q = log_of_q(options);
    double sum = 0;
    for (int k = 1; k <= TERMS; k++)
        sum += coefficient(log_q, k) * expm1(k * log_q * (double)iterations);
    return pow(options->given.beta_1.value, (double)iterations) * exp(sum);
}

/* The same as a tensor. */
static mr_tensor *momentum_product(const optimizer_options *options, mr_tensor *t)
{
    double log_q = log_of_q(options);
    float exponents[TERMS];
    float coefficients[TERMS];
    for (int k = 1; k <= TERMS; k++) {
        exponents[k - 1] = (float)(-k * log_q);
        coefficients[k - 1] = (float)coefficient(log_q, k);
    }
    mr_tensor *faded = one_minus_fading(mr_op_multiply(t, mr_op_constant(t, MR_SHAPE(TERMS), exponents)));
    mr_tensor *sum = mr_op_sum(mr_op_multiply(faded, mr_op_constant(t, MR_SHAPE(TERMS), coefficients)), 0);
    return mr_op_exp(
        mr_op_subtract(mr_op_affine(t, log(fmax(options->given.beta_1.value, FLT_MIN)), 0), sum));
}

static mr_tensor *momentum_at(const optimizer_options *options, mr_tensor *t)
{
    double beta = options->given.beta_1.value;
    return mr_op_affine(mr_op_exp(mr_op_affine(t, log_of_q(options), 0)), -beta / 2, beta);
}

/* rate * share / (1 - product) */
static mr_tensor *corrected_rate(const update *step, mr_tensor *share, mr_tensor *product)
{
    mr_tensor *correction = mr_op_affine(product, -1, 1);
    return mr_op_divide(mr_op_multiply(step->rate, share), correction);
}

static mr_tensor *rule(const optimizer_options *options, update *step)
{
    mr_tensor *t = mr_op_affine(step->iterations, 1, 1);
    mr_tensor *product = momentum_product(options, t);
    mr_tensor *next_momentum = momentum_at(options, mr_op_affine(t, 1, 1));
    mr_tensor *of_average = corrected_rate(step, next_momentum, mr_op_multiply(product, next_momentum));
    mr_tensor *of_gradient = corrected_rate(step, mr_op_affine(momentum_at(options, t), -1, 1), product);
    mr_tensor *root = adam_corrected_root(options, step);
    mr_tensor *ahead = mr_op_multiply(step->slots[0], of_average);
    return mr_op_divide(mr_op_add(ahead, mr_op_multiply(step->gradients, of_gradient)), root);
}

static const option table[] = {
    OPTIMIZER_OPTIONS("0.001", "null"),
    MOMENT_OPTIONS,
    /* Keras 2 writes either key, and reads only the second. */
    {"decay", OPTION_NUMBER, offsetof(optimizer_options, schedule_decay), "null",
     .keras2_key = "schedule_decay", .generation = ONLY_KERAS2},
    {0},
};

/* Its momentum warms up at another pace. */
static bool legacy_differs(const optimizer_options *options)
{
    (void)options;
    return true;
}

const optimizer_type nadam_optimizer = {
    {"Nadam", {"nadam"}, table, optimizer_check},
    adam_list_slots,
    rule,
    .keras = {.interleaved_slots = 2, .legacy_differs = legacy_differs, .momentum_product = stored_product}};
