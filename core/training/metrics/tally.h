/* Tallies: the sums by which a score is added up over batches. */
#ifndef CORE_TRAINING_METRICS_TALLY_H
#define CORE_TRAINING_METRICS_TALLY_H

#include "core/graph/graph.h"

/* Which way a score improves. Millrace cannot tell for the user's own. */
typedef enum score_goal {
    GOAL_UNKNOWN,
    GOAL_LOWER,
    GOAL_HIGHER,
} score_goal;

/* A metric's share of one batch. The host adds up the sums of all batches, then finishes them. */
typedef struct tally {
    const char *name; /* Keras's; it lasts as long as the graph */
    mr_tensor *sums;
    double (*finish)(const double *sums, size_t count);
    score_goal goal;
    const struct component *metric; /* NULL for a loss, and for a layer's own metric */
    bool gives_loss; /* its two sums' quotient is the loss of all the batches, but for penalties */
} tally;
typedef LIST(tally) tally_list;

/* A tally for the mean of `values`, each counted `weights` times (which may be NULL). */
tally tally_of_mean(const char *name, mr_tensor *values, mr_tensor *weights);

/* The perplexity of a cross-entropy with this sum, over this many tokens. */
tally tally_of_perplexity(mr_tensor *total, mr_tensor *count);

/* The sum of the values, and how many there are, counting each as often as its weight says. */
mr_tensor *weighted_sum(mr_tensor *values, mr_tensor *weights);
mr_tensor *weighted_count(mr_tensor *values, mr_tensor *weights);

#endif
