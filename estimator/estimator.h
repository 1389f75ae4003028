/* The inside of an estimator, and what training, evaluation and prediction all do first. */
#ifndef ESTIMATOR_ESTIMATOR_H
#define ESTIMATOR_ESTIMATOR_H

#include "checkpoints/model_dir.h"
#include "estimator/progress.h"
#include "estimator/reports/score_totals.h"

#include <millrace/estimator.h>

#include <stdatomic.h>

/* How the model's weights stand to the model directory's checkpoint. */
typedef enum weights_state {
    WEIGHTS_UNSET,   /* nothing has looked for a checkpoint yet */
    WEIGHTS_LOADED,  /* from the checkpoint, and not trained since */
    WEIGHTS_CURRENT, /* training goes on from them */
    WEIGHTS_STALE,   /* they may be used, but training must load the checkpoint again */
} weights_state;

/* Hashes that tell the source of a warm start from others. */
typedef struct warm_source {
    uint64_t weights; /* with the pattern of layers */
    run_point run;
} warm_source;

/* Hashes of what an estimator was given, before any checkpoint was loaded. */
typedef struct run_origin {
    uint64_t given_weights;
    run_point run;
    uint64_t warm_path;
    warm_source warm; /* once it has been read */
} run_origin;

struct mr_estimator {
    object base;
    mr_estimator_new_options options; /* with the defaults filled in */
    mr_model *model;
    step_runner steps;
    atomic_bool stop_requested;
    bool is_training;
    bool is_trial; /* of mr_benchmark: nothing that it learns reaches the model, so it may diverge too */

    run_record record;       /* where training stood when the model last got its weights */
    int64_t checkpoint_step; /* of the checkpoint that was last loaded or saved, or NO_CHECKPOINT */
    int64_t awaited_step;    /* of the one that mr_wait_for_checkpoint last announced */
    weights_state weights;
    run_origin origin;
    void *last_weights; /* those of the last update, while the model holds an outcome; else NULL */
    size_t last_weights_size;
    mr_iterator *live_input; /* of the last call, if a new iterator might lose examples */
    uint64_t predictions;    /* calls so far, which key their random numbers */
    int64_t open_target;     /* without a model directory: see increment.c */

    /* What mr_generate keeps from call to call. */
    struct {
        struct decoder *decoder;
        struct text_model *words;
        bool is_running;
    } generation;

    /* What the public calls return. */
    mr_train_result train_result;
    score_totals training_scores, validation_scores, evaluation_scores, best_scores;
    arena call_memory; /* lasts until the next call */
};

/* loading.c */

/* Gives the model the newest checkpoint, unless it has that already; or else the warm start. A model_fn
 * learns its variables from `first`. */
bool estimator_load(mr_estimator *estimator, mr_mode mode, const batch *first);

/* A dataset's first batch if a model_fn needs it, or else an empty one. Fails for a NULL dataset. */
bool estimator_first_batch(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset, batch *first);

/* Both of those. */
bool estimator_load_for(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset);

/* For training in the options' round: also chooses between the last weights and the outcome. */
bool estimator_load_to_train(mr_estimator *estimator, const batch *first, const mr_train_options *options);

/* After a run that trained in place has failed: gives the model its last checkpoint, or else has it refuse
 * all work until it gets other weights. The error stays. */
void estimator_recover(mr_estimator *estimator);

/* origin.c */

/* Before the model first gets other weights. */
void origin_note(mr_estimator *estimator);

/* For a new run, once the model has all its weights. */
void origin_record(const mr_estimator *estimator, const mr_dataset *dataset, progress *start);

/* Fails unless the stored run started from what the estimator was given, or gave it. */
bool origin_check(mr_estimator *estimator, const progress *stored);

/* outcome.c */

bool outcome_exists(const mr_estimator *estimator);

/* The model's weights, for outcome_note. NULL if memory ran out. */
void *outcome_copy_weights(mr_estimator *estimator);

/* After the hooks' end: takes over the weights from before it. Returns whether the record has changed. */
bool outcome_note(mr_estimator *estimator, void *last_weights);

/* After that: gives the model the outcome, or else the last weights. */
void outcome_show(mr_estimator *estimator, bool shows);

/* Gives the model the weights that training goes on from. */
void outcome_choose(mr_estimator *estimator, bool is_new_round);
void outcome_forget(mr_estimator *estimator);

/* sharing.c. Without other ranks, neither does anything. */

/* Gives every rank the weights, optimizer and record of rank 0. */
bool estimator_share(mr_estimator *estimator);

/* Ends work that all ranks take part in, so that all succeed or all get the first error. Call it after a
 * failure too. */
bool estimator_conclude(mr_estimator *estimator);

/* input.c */

/* The dataset, or else what the input_fn returns. Exactly one must be given. */
mr_dataset *input_open(mr_context *mr, mr_mode mode, mr_input_fn *input_fn, void *user_data,
                       mr_dataset *dataset);
mr_dataset *input_open_for(mr_context *mr, const mr_input_request *request, mr_input_fn *input_fn,
                           mr_dataset *dataset);

/* Replaces the estimator's `live_input`. NULL lets it go. */
void input_keep(mr_estimator *estimator, mr_iterator *iterator);

/* Before reading all of a dataset. If its stream is the one that training reads, that will start again. */
void input_will_rewind(mr_estimator *estimator, const mr_dataset *dataset);

/* The first batch; fails if there is none. */
bool input_peek(mr_context *mr, mr_dataset *dataset, batch *first);

/* Leaves the error for an input that has no batches. Returns false. */
bool input_is_empty(mr_context *mr);

/* evaluate.c */

/* Makes totals ready for a stream's reports. If the stream has no program, the dataset's first batch gives
 * the names. */
bool evaluate_name_scores(const batch_stream *stream, mr_dataset *dataset, score_totals *totals);

/* Scores the weights that the device holds, over one epoch or a number of batches. `classes` is as for
 * agreement_reach. */
bool evaluate_dataset(mr_estimator *estimator, mr_dataset *dataset, const char *const *classes,
                      int64_t batches, score_totals *totals);

/* warm_start.c */

/* Takes the weights that fit, and the parts of the signature that go with them. Both leave any failure on the
 * context. */
warm_source warm_start(mr_model *model, const char *path, const char *layer_pattern, bool new_preprocessing);
warm_source warm_start_identify(mr_context *mr, const char *path, const char *layer_pattern);

#endif
