/* Hooks: code that runs between the loops of mr_train, on the caller's thread. */
#ifndef MILLRACE_HOOKS_H
#define MILLRACE_HOOKS_H

#include <millrace/estimator.h>

#define MR_HOOKS(...) ((mr_hook *const[]){__VA_ARGS__, NULL})

/* Where training stands. It lasts until the hook returns. To fail the run, a hook calls mr_error_raise. */
typedef struct mr_run {
    mr_context *context;
    const char *model_dir; /* or NULL */
    int64_t global_step;
    int64_t last_step; /* where the run is expected to end, or MR_UNKNOWN */
    int64_t epoch;     /* from 0. In after_epoch, the one that ended */
    double learning_rate;
    double examples_per_second; /* in the last loop */
    size_t loss_count;
    const float *losses;         /* of each update of the last loop; the last is global_step's */
    const mr_scores *metrics;    /* over this epoch so far. In after_epoch, over the whole of it */
    const mr_scores *evaluation; /* the latest in this call of mr_train, or NULL */
    const char *checkpoint;      /* the latest one's path, or NULL */
} mr_run;

typedef void mr_hook_fn(mr_run *run, void *user_data);

/* Any callback may be NULL. */
typedef struct mr_hook_new_options {
    size_t struct_size;
    mr_context *context;
    const char *name;             /* under which its state is saved, so unique in a run */
    mr_hook_fn *begin;            /* after resuming */
    mr_hook_fn *after_loop;       /* where loops end depends on iterations_per_loop */
    mr_hook_fn *after_epoch;      /* once for each epoch that ended in the last loop */
    mr_hook_fn *after_evaluation; /* in mr_train_and_evaluate */
    mr_hook_fn *after_checkpoint; /* once it is safely on disk, by when global_step may have moved on */
    mr_hook_fn *end;              /* unless the run failed */
    void *user_data;
    /* For acting at exact steps: a loop ends at each multiple of every_steps, and after_steps runs there. */
    mr_hook_fn *after_steps;
    int64_t every_steps;
    /* Your own memory, free of pointers, that checkpoints save and restore. A fresh run or a new round
     * resets it to what it holds now. */
    void *state;
    size_t state_size;
} mr_hook_new_options;

/* This and the constructors below return a hook that the context owns, or NULL for an unusable option. */
MR_API mr_hook *mr_hook_new_ex(const mr_hook_new_options *options);
#define mr_hook_new(...) MR_CALL(mr_hook_new, .context = __VA_ARGS__)

/* The model, to read or save, with the weights of the last loop's end, which this fetches from the device. */
MR_API mr_model *mr_run_model(mr_run *run);

/* Ends the run with MR_STOP_EARLY, at the last loop's end: an exact step only in after_steps and
 * after_evaluation. It stays ended for as long as it is resumed with this hook and with no change to its
 * round, input, learning rate or frozen layers. */
MR_API void mr_run_stop(mr_run *run);

/* So that results never depend on iterations_per_loop, this is an error except in begin, in after_evaluation
 * and in after_steps. It is an error with a schedule too. */
MR_API void mr_run_set_learning_rate(mr_run *run, double learning_rate);

/* Writes a row for each epoch and each evaluation: step, epoch (from 1), phase ("train" or "validation"),
 * learning_rate and the scores. A run keeps the file's rows up to the step that it starts from, so none is
 * doubled or lost after a crash. Another run's rows are first copied to NAME-1.csv. The run fails if the file
 * cannot be written, or holds something else. */
typedef struct mr_csv_history_options {
    size_t struct_size;
    mr_context *context;
    const char *path;
} mr_csv_history_options;

MR_API mr_hook *mr_csv_history_ex(const mr_csv_history_options *options);
#define mr_csv_history(...) MR_CALL(mr_csv_history, .context = __VA_ARGS__)

/* The hooks that follow watch one score of mr_train_and_evaluate's evaluations, by default "loss"; Keras's
 * prefix "val_" may be given too. Its kind tells whether higher is better, unless `maximize` is set, which a
 * metric of your own needs. They start afresh when the validation data or the score's definition changes. */

typedef struct mr_early_stopping_options {
    size_t struct_size;
    mr_context *context;
    int patience; /* stop after this many evaluations in a row that do not improve. Default: 1 */
    const char *monitor;
    mr_optional maximize;
    double min_delta; /* the least change that counts */
} mr_early_stopping_options;

MR_API mr_hook *mr_early_stopping_ex(const mr_early_stopping_options *options);
#define mr_early_stopping(...) MR_CALL(mr_early_stopping, .context = __VA_ARGS__)

typedef struct mr_reduce_on_plateau_options {
    size_t struct_size;
    mr_context *context;
    int patience;  /* Default: 10 */
    double factor; /* multiplies the learning rate. Default: 0.1 */
    const char *monitor;
    mr_optional maximize;
    mr_optional min_delta; /* Default: 0.0001 */
    int cooldown;          /* evaluations to let pass after a reduction */
    double min_learning_rate;
} mr_reduce_on_plateau_options;

MR_API mr_hook *mr_reduce_on_plateau_ex(const mr_reduce_on_plateau_options *options);
#define mr_reduce_on_plateau(...) MR_CALL(mr_reduce_on_plateau, .context = __VA_ARGS__)

/* Keeps the weights of the best evaluation, in checkpoints too, and puts them into the model when the run
 * ends or is interrupted. More training in the same round goes on from the last weights, and a new round
 * from the best. */
typedef struct mr_keep_best_options {
    size_t struct_size;
    mr_context *context;
    const char *path; /* also save the model there, as mr_model_save does, whenever it is the best */
    const char *monitor;
    mr_optional maximize;
} mr_keep_best_options;

MR_API mr_hook *mr_keep_best_ex(const mr_keep_best_options *options);
#define mr_keep_best(...) MR_CALL(mr_keep_best, .context = __VA_ARGS__)

#endif
