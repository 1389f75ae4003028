/* The optimizer that a pretrained model comes with, whose rate follows the length of the run. */
#include "core/base/integers.h"
#include "core/base/random.h"
#include "core/training/setup.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_LORA_RATE 3e-4

enum {
    WARM_UP_WITHOUT_LENGTH = 100
};

static optimizer_options *options_of(const mr_model *model)
{
    return model->training && model->training->optimizer.type ? model->training->optimizer.options : NULL;
}

bool training_for_fine_tuning(mr_model *model, double learning_rate)
{
    mr_optimizer *adamw = mr_adamw(model->base.context, learning_rate, .weight_decay = 0.01,
                                   .global_clipnorm = 1, .epsilon = 1e-8);
    if (mr_model_compile(model, adamw) != MR_OK)
        return false;
    options_of(model)->follows_run = true;
    options_of(model)->lora_rate = fmax(learning_rate, LEAST_LORA_RATE);
    return true;
}

void training_suit_adapters(mr_model *model)
{
    const optimizer_options *options = options_of(model);
    if (options && options->lora_rate > 0)
        mr_model_compile(model, .learning_rate = options->lora_rate);
}

static int64_t warm_up_steps(run_span run)
{
    return run.length > 0 ? divide_up(run.length, 10) : WARM_UP_WITHOUT_LENGTH;
}

void training_follow_run(mr_model *model, run_span run)
{
    const optimizer_options *options = options_of(model);
    if (!options || !options->follows_run)
        return;
    model->training->run = run;
    if (run.length > 0)
        mr_log(model->base.context, MR_LOG_INFO,
               "%s's learning rate peaks at %g, at step %" PRId64 " of %" PRId64,
               model->training->optimizer.class_name, options->given.learning_rate, warm_up_steps(run),
               run.length);
}

uint64_t training_run_hash(const mr_model *model)
{
    run_span run = model->training ? model->training->run : (run_span){0};
    return random_mix((uint64_t)run.first, (uint64_t)run.length);
}

mr_tensor *run_rate_factor(run_span run, mr_tensor *iterations)
{
    double rising = (double)warm_up_steps(run), falling = (double)run.length - rising + 1;
    mr_tensor *done = mr_op_affine(iterations, 1, -(double)run.first);
    mr_tensor *factor = mr_op_affine(done, 1 / rising, 1 / rising);
    if (run.length > 0) /* a run that outlasts its estimate keeps the last rate */
        factor =
            mr_op_minimum(factor, mr_op_clip(mr_op_affine(done, -1 / falling, (double)run.length / falling),
                                             1 / falling, 1));
    return mr_op_clip(factor, 0, 1);
}
