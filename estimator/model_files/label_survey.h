/* Finding what a dataset's labels are: classes, a quantity, or rows of several values. */
#ifndef ESTIMATOR_MODEL_FILES_LABEL_SURVEY_H
#define ESTIMATOR_MODEL_FILES_LABEL_SURVEY_H

#include "core/storage/file.h"

#include <millrace/dataset.h>

/* Exactly one of the first three is set. */
typedef struct label_survey {
    name_list classes; /* the dataset's names; or else its labels as text, in the order of their numbers */
    bool is_quantity;
    int64_t row_size;
    bool are_named;
    const char *row_loss; /* that suits one-hot rows, several labels at once, or quantities */
} label_survey;

/* Labels that are numbers are read through. They are a quantity if one has a fraction, or if that is asked
 * for. */
bool label_survey_take(arena *memory, mr_dataset *dataset, bool is_quantity, label_survey *found);

#endif
