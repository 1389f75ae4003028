/* The loss and the metrics of many batches, added up on the host in double precision. */
#ifndef ESTIMATOR_REPORTS_SCORE_TOTALS_H
#define ESTIMATOR_REPORTS_SCORE_TOTALS_H

#include "estimator/reports/stream.h"

typedef struct score_totals {
    arena memory;
    size_t sum_count;
    double *sums; /* laid out as a step's result, with the loss weighted by examples */
    int64_t examples;
    column *columns; /* NULL until it has met a program */
    size_t column_count;
    double *values;
    mr_scores scores; /* as of the last score_totals_finish that had examples */
} score_totals;

/* Makes the totals ready for a program's results. Sums that they hold already are kept if they fit. */
bool score_totals_expect(score_totals *totals, const step_program *step);

/* Starts from the sums that a checkpoint kept. */
bool score_totals_restore(score_totals *totals, const void *sums, size_t bytes, int64_t examples);

bool score_totals_add(score_totals *totals, const batch_report *report);
const mr_scores *score_totals_finish(score_totals *totals, int64_t global_step);

/* Empties the totals, and gives them a copy of finished scores. NULL if memory ran out. */
const mr_scores *score_totals_copy(score_totals *totals, const mr_scores *scores);

void score_totals_reset(score_totals *totals); /* the sums, but not the scores */
void score_totals_free(score_totals *totals);

/* "loss 0.3125, accuracy 0.9102" */
void scores_print(const mr_scores *scores, text *out);

#endif
