/* The inside of a stream of predictions. */
#ifndef ESTIMATOR_PREDICTIONS_H
#define ESTIMATOR_PREDICTIONS_H

#include "estimator/estimator.h"

#include <millrace/predict.h>

struct mr_predictions {
    object base;
    mr_estimator *estimator;
    mr_iterator *iterator;
    bool started;

    /* The batch that is being handed out. */
    arena batch_memory;
    const mr_element *element;
    const mr_array *outputs; /* ends with one that has no name */
    mr_array *rows;
    int64_t next_row;
    mr_prediction current;
};

#endif
