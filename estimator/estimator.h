/* The inside of an estimator, and what training, evaluation and prediction all do first. */
#ifndef ESTIMATOR_ESTIMATOR_H
#define ESTIMATOR_ESTIMATOR_H

#include "checkpoints/model_dir.h"
#include "estimator/scoreboard.h"

#include <millrace/estimator.h>

#include <stdatomic.h>

/* How the model's weights stand to the model directory's checkpoint. */
typedef enum weights_state {
    WEIGHTS_UNSET,   /* nothing has looked for a checkpoint yet */
    WEIGHTS_LOADED,  /* from the checkpoint, and not trained since */
    WEIGHTS_CURRENT, /* training goes on from them */
    WEIGHTS_STRAYED, /* they may be used, but training must load the checkpoint again */
} weights_state;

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
    int64_t open_target; /* without a model directory: see increment.c */

    /* What the public calls return. */
    mr_train_result train_result;
    scoreboard training_scores, validation_scores, evaluation_scores;
    arena call_memory; /* lasts until the next call */
};

/* loading.c */

/* Gives the model the newest checkpoint, unless it has that already; or else the warm start. A model_fn
 * learns its variables from `first`. */
bool estimator_load(mr_estimator *estimator, mr_mode mode, const batch *first);

/* The same, taking the first batch from a dataset only if a model_fn needs it. */
bool estimator_load_for(mr_estimator *estimator, mr_mode mode, mr_dataset *dataset);

/* replicas/sharing.c. Without other ranks, neither does anything. */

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

/* The first batch; fails if there is none. */
bool input_peek(mr_context *mr, mr_dataset *dataset, batch *first);

/* Leaves the error for an input that has no batches. Returns false. */
bool input_is_empty(mr_context *mr);

/* agreement.c */

/* An iterator that numbers named labels as the model does. */
mr_iterator *input_iterate(const mr_model *model, mr_dataset *dataset, int64_t epochs);

/* Warns if the dataset's vocabulary or scaling is not the one that the model remembers. */
void input_compare_preprocessing(const mr_model *model, mr_dataset *dataset);

/* For training: makes the model remember the dataset's class names and preprocessing. */
bool input_remember(mr_model *model, mr_dataset *dataset);

/* evaluate.c */

/* Makes a board ready for a stream's reports. If the stream has no program, the dataset's first batch gives
 * the names. */
bool evaluate_name_scores(const batch_stream *stream, mr_dataset *dataset, scoreboard *board);

/* Scores the weights that the device holds, over one epoch or a number of batches. */
bool evaluate_dataset(mr_estimator *estimator, mr_dataset *dataset, int64_t batches, scoreboard *board);

/* warm_start.c */

bool warm_start(mr_model *model, const char *path, const char *layer_pattern);

#endif
