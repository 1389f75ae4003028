/* The inside of a stream of predictions. */
#ifndef ESTIMATOR_PREDICTIONS_H
#define ESTIMATOR_PREDICTIONS_H

#include "estimator/estimator.h"

#include <millrace/predict.h>

struct mr_predictions {
    object base;
    mr_estimator *estimator;
    const mr_dataset *dataset;
    batch_stream batches;
    bool started, has_ended;
    size_t next_report;
    int64_t top_k;
    LIST(mr_ranked_class) ranking;

    /* The batch that is being handed out. */
    batch_report *report;
    output_kind kind; /* of the first output */
    bool has_classes; /* it stands for them, though scores that are not numbers choose none */
    const char *next_origin;
    const bool *are_integers; /* by output: its rows are int32 until they are handed out */
    mr_array *rows;
    int64_t next_row;
    mr_prediction current;
};

/* How many classes each example ranks, unless it has a NaN. It is known once one has been handed out. */
size_t predictions_top_count(const mr_predictions *stream);

/* Writes the rest of the stream, and leaves any failure in the arena's error. */
void predictions_write_masks(mr_predictions *stream, const char *folder, arena *memory);

#endif
