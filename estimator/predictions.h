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

#endif
