/* Compiling a program ahead of time. */
#include "estimator/estimator.h"

#include "estimator/steps/programs.h"

static bool compile_ahead(const mr_estimator_compile_options *options)
{
    mr_estimator *estimator = options->estimator;
    mr_context *mr = estimator->base.context;
    batch first;
    if (options->input_fn || options->dataset) {
        if (options->batch_size)
            return FAIL(&mr->error, MR_INVALID_ARGUMENT,
                        "compile for an input or for a batch_size, not for both");
        mr_dataset *dataset =
            input_open(mr, options->mode, options->input_fn, options->user_data, options->dataset);
        if (!dataset || !input_peek(mr, dataset, &first))
            return false;
    } else if (options->mode != MR_PREDICT) {
        return FAIL(&mr->error, MR_INVALID_ARGUMENT,
                    "compiling to train or evaluate needs an input, for its labels");
    } else if (!batch_like_inputs(&estimator->call_memory, estimator->model,
                                  options->batch_size ? options->batch_size : 1, &first)) {
        return false;
    }
    /* Only mr_train holds the folder's lock, so this must read it as an evaluator would. */
    return estimator_load(estimator, options->mode == MR_TRAIN ? MR_EVALUATE : options->mode, &first) &&
           steps_prepare(&estimator->steps, options->mode, (mr_numbers){0}) &&
           steps_program(&estimator->steps, options->mode, &first);
}

mr_status mr_estimator_compile_ex(const mr_estimator_compile_options *given)
{
    mr_estimator_compile_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.estimator);
    mr_context *mr = options.estimator->base.context;
    if ((unsigned)options.mode > MR_PREDICT || options.batch_size < 0 || options.estimator->is_training)
        error_set(&mr->error, MR_INVALID_ARGUMENT,
                  "mr_estimator_compile needs a mode, a positive batch size, and an estimator that is not "
                  "training");
    mr_scope *scope = mr_scope_begin(mr);
    if (scope) {
        arena_free(&options.estimator->call_memory);
        compile_ahead(&options);
    }
    mr_scope_end(scope);
    estimator_conclude(options.estimator);
    return object_status(mr);
}
