/* What a model is compiled with, as the estimator sees it. Losses, metrics, optimizers, clipping and
 * schedules are all graph expressions, so they run on any device. */
#ifndef CORE_TRAINING_TRAINING_H
#define CORE_TRAINING_TRAINING_H

#include "core/model/model.h"
#include "core/training/losses/loss.h"
#include "core/training/metrics/tally.h"
#include "core/training/slots.h"

typedef struct training_setup training_setup;

/* Fails, saying what to do, unless the model is compiled with all that this mode needs. A model_fn needs
 * no loss, nor does a model with a layer that adds one. A metric that Millrace lacks is only warned of. */
bool training_check(const mr_model *model, mr_mode mode);

/* The setup as JSON, for checkpoints: JSON's null if the model is not compiled. */
json_t *training_describe(const mr_model *model);
bool training_restore(mr_model *model, const json_t *description);

/* Scores */

enum {
    MIXED_PARTS = 2
};

/* An output beside its labels. Labels come as the data has them, so a loss adds or drops a last axis of 1
 * as Keras does, and fails with both shapes if they still do not fit. */
typedef struct scored_output {
    masked prediction;
    mr_tensor *labels;
    mr_tensor *weights; /* for each example, or each position of it; may be NULL */
    mr_tensor *counted; /* the pixels that are not ignored, for every metric; may be NULL */
    mr_tensor *share;   /* a scalar that multiplies its summed loss; NULL to divide by the batch's count */
    /* Of mixed examples: the labels and weights that the loss takes instead, MIXED_PARTS of them; or NULL. */
    struct scored_output *parts;
} scored_output;

output_kind training_output_kind(const mr_model *model, size_t output);

/* Whether a single score of it divides two classes at 0, and not at 0.5. */
bool training_output_is_signed(const mr_model *model, size_t output);

/* Whether its loss takes each value for a yes or no of its own. */
bool training_loss_is_binary(const mr_model *model, size_t output);

/* The label whose positions its loss does not count, if there is one. */
mr_optional training_ignored_class(const mr_model *model, size_t output);

/* Whether an output has a loss or a metric, and so needs labels. */
bool training_needs_labels(const mr_model *model, size_t output);

/* Returns the weighted sum of the outputs' losses, as a scalar without regularizers. Appends, in the graph's
 * arena, the tallies of each output's loss (if there are several) and of the metrics. `outputs` has one
 * entry for each output of the model, which must have passed training_check and not be a model_fn. */
mr_tensor *training_score(const mr_model *model, const scored_output *outputs, tally_list *tallies);

/* Whether a loss counts anything but examples, so that the mean over batches is not the loss of them all. */
bool training_counts_vary(const mr_model *model);

/* What an output's summed loss is divided by in this batch: its examples, unmasked positions or weights. */
mr_tensor *training_count(const mr_model *model, size_t index, const scored_output *output);

/* Whether an output's loss is not divided at all. */
bool training_sums_loss(const mr_model *model, size_t output);

/* A hash of what a score measures: a tally's metric, or else the losses. */
uint64_t training_score_definition(const mr_model *model, const struct component *metric);

/* The optimizer */

typedef struct optimizer_info {
    const char *class_name;
    int slot_count;
    const char *slot_names[MOST_SLOTS]; /* in Keras's order */
    float initial_slots[MOST_SLOTS];
    slot_format formats[MOST_SLOTS];
    bool is_lazy;
    bool idles_without_gradient; /* a value whose gradient is 0 stays as it is, with its slots */
    bool needs_whole_weights;    /* so it cannot update some rows of one */
    bool scales_loss, has_schedule;
    double learning_rate; /* if it has no schedule */
} optimizer_info;

/* The model must have passed training_check for MR_TRAIN; else the class name is NULL. */
optimizer_info training_optimizer_info(const mr_model *model);

/* Changes a constant learning rate, as a hook has. The model's version stays: no device keeps it. */
void training_set_learning_rate(mr_model *model, double learning_rate);

/* fine_tuning.c */

/* Compiles a pretrained model with AdamW, at a rate that follows the run. */
bool training_for_fine_tuning(mr_model *model, double learning_rate);

/* For a model that has got adapters: raises that optimizer's rate, unless a program has chosen one. */
void training_suit_adapters(mr_model *model);

/* The updates of a run, or of its round, by the optimizer's count. */
typedef struct run_span {
    int64_t first;
    int64_t length; /* MR_UNKNOWN if the input cannot tell */
} run_span;

/* If the optimizer follows the run, its rate now rises over the span's first tenth, and then falls in a
 * straight line toward 0. Without a length it only rises. */
void training_follow_run(mr_model *model, run_span run);
uint64_t training_run_hash(const mr_model *model);

/* What to multiply such a rate by, after this many updates. */
mr_tensor *run_rate_factor(run_span run, mr_tensor *iterations);

/* The update of a group of weights, as R rows. Several lie side by side in rows of 16, each starting a row
 * and padded with zeros, so a program does not grow with their number. Or else the rows are all of one
 * weight. */
typedef struct update {
    mr_tensor *weights, *gradients;
    mr_tensor *slots[MOST_SLOTS];
    mr_tensor *row_owners; /* R: the index of each row's weight, for norms weight by weight. NULL for one */
    int64_t weight_count;
    bool is_spared_decay;
    mr_tensor *iterations; /* a scalar: the updates done so far */
    mr_tensor *rate;       /* a scalar: the learning rate, or with a schedule what to multiply it by */
    mr_tensor *squares;    /* the sum of training_squares over all devices. NULL: of these gradients */
} update;

/* Whether the update of one weight depends on the gradients of the others; and the scalar through which. */
bool training_needs_squares(const mr_model *model);
mr_tensor *training_squares(const mr_model *model, mr_tensor *gradients);

/* Clips, decays and steps: replaces `weights` and `slots` by their new values, and `rate` by the rate that
 * was used. */
bool training_update(const mr_model *model, update *step);

#endif
