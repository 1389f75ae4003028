/* Where training stands: the facts of a checkpoint's record. */
#ifndef ESTIMATOR_PROGRESS_H
#define ESTIMATOR_PROGRESS_H

#include "checkpoints/checkpoint.h"

typedef struct progress {
    int64_t global_step;
    int64_t round, round_start;
    int64_t target_step, target_increment; /* of the last call with `steps` */
    int64_t epoch, epoch_examples;
    int64_t evaluated_step;
    int64_t stopped_by; /* a hash of the name of the hook that ended the run, or 0 */
    int64_t input_salt; /* the step at which the input last started afresh, which keys its random numbers */
    double loss;
    double learning_rate; /* as hooks have left it */

    /* What the run started from: see origin.c. All are 0 in format 1. */
    int64_t run_identity, given_weights, first_weights, warm_path, warm_weights, warm_run;

    /* Settings, kept so that a change can be reported. */
    double given_learning_rate;
    int64_t batch_size, accumulate;
    int64_t frozen_weights, frozen_hash;
} progress;

/* All zero for an empty record. */
progress progress_read(const run_record *record);
bool progress_write(const progress *now, run_record *record);

int64_t progress_step(const run_record *record);

#endif
