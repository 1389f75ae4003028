/* Optimizers and learning-rate schedules. Their names, options, defaults and numbers are Keras 3's. */
#ifndef MILLRACE_OPTIMIZERS_H
#define MILLRACE_OPTIMIZERS_H

#include <millrace/model.h>

/* Both are recipes that the context owns. The state of training belongs to the model. */
typedef struct mr_optimizer mr_optimizer;
typedef struct mr_schedule mr_schedule;

typedef struct mr_optimizer_new_options {
    size_t struct_size;
    mr_context *context;
    double learning_rate;  /* Default: 0.001, and 0.01 for SGD */
    mr_schedule *schedule; /* instead of a learning rate */
    const char *kind;      /* Keras's name, in any case, such as "adam" */
    double weight_decay;   /* Default: none, and 0.004 for AdamW */

    /* At most one limit: on the norm of each weight's gradient, on their joint norm, or on each value. */
    double clipnorm, global_clipnorm, clipvalue;

    /* These belong to the kinds that list them below. */
    double momentum, rho, beta_2;
    mr_optional beta_1, initial_accumulator_value;
    double epsilon; /* of all but SGD. Default: 1e-7 */
    bool nesterov, centered, amsgrad;

    /* If true, an update of an embedding touches only the rows that its batches looked up, slots and weight
     * decay included. Training fails if a table needs more. See docs/embeddings.md. */
    int64_t lazy;
} mr_optimizer_new_options;

/* Fails for an unknown kind, and for an option that the kind lacks. */
MR_API mr_optimizer *mr_optimizer_new_ex(const mr_optimizer_new_options *options);
#define mr_optimizer_new(...) MR_CALL(mr_optimizer_new, .context = __VA_ARGS__)

/* Each kind, with its own options and their defaults. Write mr_adam(mr) or mr_adam(mr, 0.005). */

/* momentum 0, nesterov */
#define mr_sgd(...) mr_optimizer_new(__VA_ARGS__, .kind = "SGD")
/* rho 0.9, momentum 0, centered */
#define mr_rmsprop(...) mr_optimizer_new(__VA_ARGS__, .kind = "RMSprop")
/* beta_1 0.9, beta_2 0.999, amsgrad */
#define mr_adam(...) mr_optimizer_new(__VA_ARGS__, .kind = "Adam")
#define mr_adamw(...) mr_optimizer_new(__VA_ARGS__, .kind = "AdamW")
/* beta_1 0.9, beta_2 0.999 */
#define mr_adamax(...) mr_optimizer_new(__VA_ARGS__, .kind = "Adamax")
#define mr_nadam(...) mr_optimizer_new(__VA_ARGS__, .kind = "Nadam")
#define mr_lamb(...) mr_optimizer_new(__VA_ARGS__, .kind = "Lamb")
/* initial_accumulator_value 0.1 */
#define mr_adagrad(...) mr_optimizer_new(__VA_ARGS__, .kind = "Adagrad")
/* rho 0.95 */
#define mr_adadelta(...) mr_optimizer_new(__VA_ARGS__, .kind = "Adadelta")

/* A schedule gives the learning rate from the number of updates that the optimizer has made. */
typedef struct mr_schedule_new_options {
    size_t struct_size;
    mr_context *context;
    double initial_learning_rate;
    double decay_steps;
    double decay_rate;
    const char *kind; /* Keras's name, such as "CosineDecay" */

    double alpha, warmup_target, warmup_steps, power, first_decay_steps, t_mul, m_mul;
    mr_optional end_learning_rate;
    bool staircase, cycle;
    mr_numbers boundaries, values;
} mr_schedule_new_options;

/* Fails for an unknown kind, for an option that the kind lacks, and without one that it needs. */
MR_API mr_schedule *mr_schedule_new_ex(const mr_schedule_new_options *options);
#define mr_schedule_new(...) MR_CALL(mr_schedule_new, .context = __VA_ARGS__)

/* Each kind, with the options that it needs; then the others, with their defaults. */

/* initial_learning_rate, decay_steps, decay_rate; staircase */
#define mr_exponential_decay(...) mr_schedule_new(__VA_ARGS__, .kind = "ExponentialDecay")
#define mr_inverse_time_decay(...) mr_schedule_new(__VA_ARGS__, .kind = "InverseTimeDecay")
/* initial_learning_rate, decay_steps; end_learning_rate 0.0001, power 1, cycle */
#define mr_polynomial_decay(...) mr_schedule_new(__VA_ARGS__, .kind = "PolynomialDecay")
/* decay_steps; initial_learning_rate 0, alpha 0, warmup_target none, warmup_steps 0 */
#define mr_cosine_decay(...) mr_schedule_new(__VA_ARGS__, .kind = "CosineDecay")
/* initial_learning_rate, and first_decay_steps by name; t_mul 2, m_mul 1, alpha 0 */
#define mr_cosine_decay_restarts(...) mr_schedule_new(__VA_ARGS__, .kind = "CosineDecayRestarts")
/* boundaries, and one more of values. The step at a boundary keeps the earlier value */
#define mr_piecewise_constant_decay(...) mr_schedule_new(__VA_ARGS__, .kind = "PiecewiseConstantDecay")

#endif
