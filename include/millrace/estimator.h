/* The estimator: it trains and evaluates a model on a device, and resumes from checkpoints. */
#ifndef MILLRACE_ESTIMATOR_H
#define MILLRACE_ESTIMATOR_H

#include <millrace/custom.h>
#include <millrace/dataset.h>
#include <millrace/stages.h>

typedef struct mr_estimator mr_estimator;
typedef struct mr_hook mr_hook;

typedef struct mr_input_request {
    mr_mode mode;
    void *user_data;
    int64_t batch_size; /* 0, unless mr_benchmark is trying batch sizes */
} mr_input_request;

/* Returns a dataset of batches. What it makes is freed when the call ends, or for mr_predict with its scope.
 * To resume exactly, it must build the same pipeline each time. */
typedef mr_dataset *mr_input_fn(mr_context *mr, const mr_input_request *request);

/* How the gradients of an update's batches are combined. */
typedef enum mr_accumulation {
    MR_ACCUMULATE_MEAN,         /* weighted by what the loss counts, so that it equals one large batch */
    MR_ACCUMULATE_SUM,          /* of each batch's mean */
    MR_ACCUMULATE_RUNNING_MEAN, /* as MR_ACCUMULATE_MEAN, but never holds a value larger than a gradient */
} mr_accumulation;

typedef struct mr_estimator_new_options {
    size_t struct_size;
    mr_model *model;
    const char *model_dir; /* for checkpoints and summaries. A checkpoint there is used, but training refuses
                            * one whose run started from other weights */
    /* A name from mr_devices, "auto", "auto:N" or a list such as "cuda:0,cuda:1"; "cpu:0,cpu:1" divides the
     * threads. Several devices are replicas, unless there are stages. Default: "cpu" */
    const char *device;
    int64_t iterations_per_loop; /* updates between returns to the host. Default: about a quarter second's */
    int64_t accumulate;          /* batches in an update, on each replica. Default: 1 */
    mr_accumulation accumulation;
    /* A checkpoint is taken when a loop ends at or past either. Default: every 300 seconds. */
    int64_t save_checkpoints_steps;
    double save_checkpoints_seconds;
    int keep_checkpoints; /* Default: 5 */
    /* A model file, checkpoint or model directory from which a run that is not resuming takes the weights
     * of the same name and shape, with their classes and preprocessing. The log says which were taken. */
    const char *warm_start_from;
    const char *warm_start_layers; /* a shell pattern of layer names. Default: all */
    double log_seconds;            /* between lines of progress, where there is no bar. Default: 10 */
    bool profile;                  /* time each layer, and a GPU's kernels */
    /* The folder in which a device that compiles kernels keeps them, or "off". Default: $MILLRACE_CACHE, else
     * "millrace" in the user's cache folder. */
    const char *executable_cache;

    int stages; /* cuts the model into this many of about equal work. Default: as its layers are assigned */
    mr_numbers device_mapping; /* each stage's place in the list of devices. Default: in order, evenly */
    mr_stage_schedule stage_schedule;
    bool recompute; /* saves memory by computing the forward pass again during the backward pass */
    /* "tf32" lets an NVIDIA GPU round the operands of large float32 products and convolutions to 3 digits,
     * for its tensor cores. Default: "float32" */
    const char *matmul_precision;
} mr_estimator_new_options;

/* The estimator works on the model itself: after training, the model holds the new weights. */
MR_API mr_estimator *mr_estimator_new_ex(const mr_estimator_new_options *options);
#define mr_estimator_new(...) MR_CALL(mr_estimator_new, .model = __VA_ARGS__)

/* Asks mr_train to finish its update, take a checkpoint and return, or mr_wait_for_checkpoint to return.
 * A signal handler or another thread may call it. If neither is running, it stops the next. */
MR_API void mr_estimator_stop(mr_estimator *estimator);

/* Named numbers: "loss" first, then the metrics under Keras's names. */
typedef struct mr_scores {
    size_t count;
    const char *const *names;
    const double *values;
    int64_t global_step;
    int64_t examples; /* that they were taken over */
} mr_scores;

/* NaN if there is no such score, or `scores` is NULL. */
MR_API double mr_score(const mr_scores *scores, const char *name);

/* With no limit, training ends with the data. With several, the first that is reached ends it. */
typedef struct mr_train_options {
    size_t struct_size;
    mr_estimator *estimator;
    mr_input_fn *input_fn;
    void *user_data;
    mr_dataset *dataset;     /* instead of an input_fn */
    int64_t max_steps;       /* updates in all, counting those of earlier runs */
    int64_t steps;           /* more updates, in a new pass if the last call used up the data. A call that was
                              * interrupted resumes toward its first target */
    int64_t epochs;          /* passes over the data in all, repeating it as needed */
    int64_t steps_per_epoch; /* makes an epoch this many updates, and repeats the data as needed */
    mr_numbers class_weights; /* multiply each example's loss by its class's */
    mr_hook *const *hooks;    /* MR_HOOKS(...): see millrace/hooks.h */
    /* For retraining on new data. A higher number than the last starts a new round: the weights and the
     * optimizer carry on; the input, the epochs and the hooks' state start afresh, with new random numbers.
     * The same number resumes its round, whose `steps` are then a total. */
    int64_t round;

    /* mr_train_and_evaluate sets `evaluate`. It evaluates at each multiple of `evaluate_every_steps` and at
     * the end, and that changes nothing in the training. A score that is not finite is an error. */
    bool evaluate;
    mr_input_fn *evaluation_fn; /* Default: `input_fn`, asked for MR_EVALUATE */
    void *evaluation_user_data; /* Default: `user_data` */
    mr_dataset *evaluation_dataset;
    int64_t evaluate_every_steps; /* Default: an epoch's steps if they are known, else 1000 */
    int64_t evaluation_batches;   /* Default: all */

    /* Makes the model forget the columns, scaling and vocabulary that it was trained with, and take the
     * input's. Otherwise an input that was prepared in another way is refused. */
    bool new_preprocessing;

    /* Instead of `class_weights`: weighs a class by examples / (classes * its examples), counted over one
     * epoch of the training input. For masks it counts pixels. */
    const char *class_weighting; /* "balanced". Default: none */
} mr_train_options;

typedef enum mr_stop_reason {
    MR_STOP_MAX_STEPS,
    MR_STOP_END_OF_DATA,
    MR_STOP_EARLY, /* a hook stopped the run */
    MR_STOP_INTERRUPTED,
} mr_stop_reason;

typedef enum mr_cache_use {
    MR_CACHE_OFF,  /* there is no executable cache, or the device needs none */
    MR_CACHE_HIT,  /* no kernel had to be compiled */
    MR_CACHE_MISS, /* some had to */
} mr_cache_use;

typedef struct mr_stage_profile {
    const char *device;
    double seconds;    /* in its forward and backward passes */
    double idle_share; /* of the time in which batches were in the pipeline */
} mr_stage_profile;

/* Counts and times are those of one call. */
typedef struct mr_train_result {
    int64_t global_step;
    int64_t resumed_from; /* the step of the checkpoint that was loaded, or -1 */
    mr_stop_reason stop_reason;
    int64_t steps, loops, examples; /* the last on all replicas */
    double loss;                 /* the mean over the last epoch, or as much of it as has run. NaN if none */
    const mr_scores *metrics;    /* over the same batches */
    const mr_scores *evaluation; /* the last one, or NULL */
    double seconds;              /* in all; what follows are parts of it */
    double compute_seconds, input_seconds, hook_seconds, evaluation_seconds, save_seconds, compile_seconds;
    const mr_scores *profile; /* if asked for: the seconds of each layer, the loss and the optimizer */
    mr_cache_use cache;
    int64_t skipped_steps; /* of `steps`: those that trained nothing, as the scaled loss had overflowed */
    size_t stage_count;    /* with `profile` and stages; else 0 */
    const mr_stage_profile *const *stages;
    int64_t round; /* that the run is in, which is later than the one asked for if that was past */
    /* The step and the scores of the weights that mr_keep_best has put into the model; NULL if it has not,
     * and on ranks other than 0. */
    const mr_scores *best;
    bool has_other_input; /* than the one that the round had been trained on before */
    /* Of devices that launch kernels, and so 0 or empty on the CPU. */
    int64_t launches;         /* of kernels, and calls into a vendor's library, on all devices */
    uint64_t device_bytes;    /* that the fullest device held when the last loop ended */
    const mr_scores *kernels; /* with `profile`, else NULL: the seconds of each kind, the slowest first */
} mr_train_result;

/* Trains, or resumes. The result lasts until the estimator's next call; NULL on failure. After bad input,
 * the updates before it are kept in a checkpoint. After a value that is not finite, nothing is saved, and the
 * model has its last checkpoint; without one, it may have to be loaded or made again. */
MR_API const mr_train_result *mr_train_ex(const mr_train_options *options);
#define mr_train(...) MR_CALL(mr_train, .estimator = __VA_ARGS__)
#define mr_train_and_evaluate(...) MR_CALL(mr_train, .evaluate = true, .estimator = __VA_ARGS__)

typedef struct mr_evaluate_options {
    size_t struct_size;
    mr_estimator *estimator;
    mr_input_fn *input_fn;
    void *user_data;
    mr_dataset *dataset; /* instead of an input_fn */
    int64_t batches;     /* Default: one epoch */
} mr_evaluate_options;

/* Scores each example once, after loading the newest checkpoint if this estimator has not seen it, and logs
 * the scores. Classes are matched to the model's by name. The result lasts until the estimator's
 * next call. */
MR_API const mr_scores *mr_evaluate_ex(const mr_evaluate_options *options);
#define mr_evaluate(...) MR_CALL(mr_evaluate, .estimator = __VA_ARGS__)

/* For following a job from another process. Returns true once the model directory has a checkpoint newer than
 * the one that this estimator last used. Returns false when the job has ended without one, after `seconds`
 * (0: no limit), on mr_estimator_stop, and on failure. */
MR_API bool mr_wait_for_checkpoint(mr_estimator *estimator, double seconds);

typedef struct mr_estimator_compile_options {
    size_t struct_size;
    mr_estimator *estimator;
    mr_mode mode;       /* Default: MR_TRAIN, which like MR_EVALUATE needs an input */
    int64_t batch_size; /* for MR_PREDICT on the model's own input shapes. Default: 1 */
    /* Or any mode, for batches like the first of this input. */
    mr_input_fn *input_fn;
    void *user_data;
    mr_dataset *dataset;
} mr_estimator_compile_options;

/* Loads the weights and prepares a program ahead of time, so that the first batch is as quick as the rest.
 * An estimator keeps the programs of the last 64 shapes of batch. */
MR_API mr_status mr_estimator_compile_ex(const mr_estimator_compile_options *options);
#define mr_estimator_compile(...) MR_CALL(mr_estimator_compile, .estimator = __VA_ARGS__)

#endif
