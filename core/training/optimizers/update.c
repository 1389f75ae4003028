/* One update: the learning rate, clipping, weight decay and the optimizer's rule; and what rules share. */
#include "core/training/optimizers/optimizer.h"

#include "core/base/text/text.h"

#include <float.h>
#include <math.h>

void optimizer_add_slot(optimizer_info *info, const char *name, double initial_value)
{
    info->slot_names[info->slot_count] = name;
    info->initial_slots[info->slot_count++] = (float)initial_value;
}

mr_tensor *moving_average(mr_tensor *average, mr_tensor *x, double kept)
{
    return mr_op_add(average, mr_op_affine(mr_op_subtract(x, average), 1 - kept, 0));
}

mr_tensor *plus_epsilon(const optimizer_options *options, mr_tensor *x)
{
    return mr_op_affine(x, 1, fmax(options->given.epsilon, 1e-30));
}

mr_tensor *step_over_root(const optimizer_options *options, const update *step, mr_tensor *squares,
                          bool adds_after)
{
    mr_tensor *quotient = adds_after
                              ? mr_op_divide(step->gradients, plus_epsilon(options, mr_op_sqrt(squares)))
                              : mr_op_multiply(op_rsqrt(plus_epsilon(options, squares)), step->gradients);
    return mr_op_multiply(quotient, step->rate);
}

mr_tensor *one_minus_fading(mr_tensor *x)
{
    mr_tensor *half = mr_op_tanh(mr_op_affine(x, 0.5, 0));
    return mr_op_divide(half, mr_op_affine(half, 0.5, 0.5));
}

mr_tensor *bias_correction(const update *step, double beta)
{
    double fading = -log(fmax(beta, FLT_MIN));
    return one_minus_fading(mr_op_affine(step->iterations, fading, fading));
}

mr_tensor *norm_by_weight(const update *step, mr_tensor *x)
{
    if (!step->row_owners)
        return mr_op_sqrt(mr_op_sum(mr_op_square(x), MR_ALL_AXES));
    mr_tensor *by_row = op_sum_axes(mr_op_square(x), 1U << 1);
    return mr_op_sqrt(op_scatter_add(by_row, step->row_owners, step->weight_count));
}

mr_tensor *spread_over_rows(const update *step, mr_tensor *by_weight)
{
    return step->row_owners ? mr_op_take(by_weight, step->row_owners) : by_weight;
}

/* What scales a norm down to the limit. */
static mr_tensor *shrinkage(mr_tensor *norm, double most)
{
    mr_tensor *limit = mr_op_scalar(norm, most);
    return mr_op_divide(limit, mr_op_maximum(norm, limit));
}

/* Keras 2 lets a file have two limits. Only its legacy optimizers apply both. */
static mr_tensor *clipped_by_value(const optimizer_options *options, mr_tensor *gradients)
{
    const mr_optimizer_new_options *given = &options->given;
    bool limits_norm = given->clipnorm > 0 || given->global_clipnorm > 0;
    return given->clipvalue > 0 && (options->is_legacy_optimizer || !limits_norm)
               ? mr_op_clip(gradients, -given->clipvalue, given->clipvalue)
               : gradients;
}

bool training_needs_squares(const mr_model *model)
{
    return ((const optimizer_options *)model->training->optimizer.options)->given.global_clipnorm > 0 ||
           model_scales_loss(model);
}

mr_tensor *training_squares(const mr_model *model, mr_tensor *gradients)
{
    return mr_op_sum(mr_op_square(clipped_by_value(model->training->optimizer.options, gradients)),
                     MR_ALL_AXES);
}

static mr_tensor *clipped_gradients(const mr_model *model, const update *step)
{
    const optimizer_options *options = model->training->optimizer.options;
    const mr_optimizer_new_options *given = &options->given;
    mr_tensor *gradients = clipped_by_value(options, step->gradients);
    if (given->clipnorm > 0)
        return mr_op_multiply(
            gradients, spread_over_rows(step, shrinkage(norm_by_weight(step, gradients), given->clipnorm)));
    if (!(given->global_clipnorm > 0))
        return gradients;
    mr_tensor *squares = step->squares ? step->squares : training_squares(model, step->gradients);
    return mr_op_multiply(gradients, shrinkage(mr_op_sqrt(squares), given->global_clipnorm));
}

static mr_tensor *current_rate(const training_setup *setup, const update *step)
{
    mr_tensor *rate = step->rate;
    if (setup->schedule.type)
        rate = mr_op_multiply(rate, schedule_rate(&setup->schedule, step->iterations));
    if (setup->run.length)
        rate = mr_op_multiply(rate, run_rate_factor(setup->run, step->iterations));
    double decay = ((const optimizer_options *)setup->optimizer.options)->decay;
    return decay > 0 ? mr_op_divide(rate, mr_op_affine(step->iterations, decay, 1)) : rate;
}

static bool has_usable_optimizer(const mr_model *model)
{
    return model->training && model->training->optimizer.type && !model->training->optimizer.problem;
}

bool training_update(const mr_model *model, update *step)
{
    if (!has_usable_optimizer(model))
        return FAIL(model->base.memory.error, MR_INVALID_ARGUMENT, "the model has no usable optimizer");
    const component *optimizer = &model->training->optimizer;
    const optimizer_options *options = optimizer->options;
    step->rate = current_rate(model->training, step);
    step->gradients = clipped_gradients(model, step);
    if (options->given.weight_decay > 0 && !step->is_spared_decay) {
        /* One factor, 1 - share, would lose most of a small share's digits. */
        mr_tensor *share = mr_op_affine(step->rate, options->given.weight_decay, 0);
        step->weights = mr_op_subtract(step->weights, mr_op_multiply(step->weights, share));
    }
    mr_tensor *change = ((const optimizer_type *)optimizer->type)->rule(options, step);
    step->weights = mr_op_subtract(step->weights, change);
    return step->weights;
}

/* A centered RMSprop subtracts one slot from another, which leaves nothing of 16 bits. */
static slot_format format_of(const mr_model *model, const optimizer_options *options, const char *slot_name)
{
    if (text_equal(slot_name, "momentum"))
        return (slot_format){.dtype = model->precision.momentum};
    mr_dtype dtype = options->given.centered ? MR_FLOAT32 : model->precision.velocity;
    return (slot_format){dtype, .is_root = dtype == MR_FLOAT16};
}

optimizer_info training_optimizer_info(const mr_model *model)
{
    if (!has_usable_optimizer(model))
        return (optimizer_info){0};
    const component *optimizer = &model->training->optimizer;
    const optimizer_options *options = optimizer->options;
    optimizer_info info = {optimizer->class_name, .has_schedule = model->training->schedule.type != NULL};
    info.learning_rate = info.has_schedule ? 0 : options->given.learning_rate;
    const optimizer_type *type = (const optimizer_type *)optimizer->type;
    info.is_lazy = options->lazy;
    info.idles_without_gradient = type->idles && type->idles(options) && options->given.weight_decay == 0;
    info.needs_whole_weights = type->needs_whole_weights;
    type->list_slots(options, &info);
    for (int slot = 0; slot < info.slot_count; slot++)
        info.formats[slot] = format_of(model, options, info.slot_names[slot]);
    info.scales_loss = model_scales_loss(model);
    return info;
}

void training_set_learning_rate(mr_model *model, double learning_rate)
{
    if (has_usable_optimizer(model))
        ((optimizer_options *)model->training->optimizer.options)->given.learning_rate = learning_rate;
}
