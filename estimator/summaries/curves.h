/* The learning curves: a picture of a model directory's event files. */
#ifndef ESTIMATOR_SUMMARIES_CURVES_H
#define ESTIMATOR_SUMMARIES_CURVES_H

#include "core/storage/file.h"

/* The folders of event files. */
#define TRAIN_EVENTS "train"
#define VALIDATION_EVENTS "validation" /* of mr_train_and_evaluate */
#define EVALUATION_EVENTS "evaluation" /* of mr_evaluate. Each series after the first adds "-" and a hash */

/* The tags that training has besides its scores' names. */
#define RATE_TAG "learning_rate"
#define SPEED_TAG "examples_per_second"
#define EPOCH_TAG_PREFIX "epoch_"

/* The names of a model directory's folders of event files, of which the first two may be missing. */
name_list curves_folders(arena *memory, const char *model_dir);

/* Replaces curves.svg, unless there is nothing to show. */
bool curves_draw(error_state *error, const char *model_dir);

#endif
