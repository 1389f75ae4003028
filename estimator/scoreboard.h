/* The loss and the metrics of many batches, added up on the host in double precision. */
#ifndef ESTIMATOR_SCOREBOARD_H
#define ESTIMATOR_SCOREBOARD_H

#include "estimator/replicas/stream.h"

typedef struct scoreboard {
    arena memory;
    size_t sum_count;
    double *sums; /* laid out as a step's result, with the loss weighted by examples */
    int64_t examples;
    column *columns; /* NULL until it has met a program */
    size_t column_count;
    double *values;
    mr_scores scores; /* as of the last scoreboard_finish that had examples */
} scoreboard;

/* Makes the board ready for a program's results. Sums that it holds already are kept if they fit. */
bool scoreboard_expect(scoreboard *board, const step_program *step);

/* Starts from the sums that a checkpoint kept. */
bool scoreboard_restore(scoreboard *board, const void *sums, size_t bytes, int64_t examples);

bool scoreboard_add(scoreboard *board, const batch_report *report);
const mr_scores *scoreboard_finish(scoreboard *board, int64_t global_step);

/* Empties the board, and gives it a copy of finished scores. NULL if memory ran out. */
const mr_scores *scoreboard_copy(scoreboard *board, const mr_scores *scores);

void scoreboard_reset(scoreboard *board); /* the sums, but not the scores */
void scoreboard_free(scoreboard *board);

/* "loss 0.3125, accuracy 0.9102" */
void scores_print(const mr_scores *scores, text *out);

#endif
