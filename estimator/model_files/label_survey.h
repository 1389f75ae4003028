/* Finding what a dataset's labels are: classes, a quantity, or rows of several values. */
#ifndef ESTIMATOR_MODEL_FILES_LABEL_SURVEY_H
#define ESTIMATOR_MODEL_FILES_LABEL_SURVEY_H

#include "core/storage/file.h"

#include <millrace/dataset.h>
#include <millrace/model.h>

typedef struct moments {
    double mean, variance;
} moments;

/* Exactly one of the first three is set. */
typedef struct label_survey {
    name_list classes; /* the dataset's names; or else its labels as text, in the order of their numbers */
    bool is_quantity;
    int64_t row_size;
    bool are_named;
    mr_shape shape; /* of one example's labels */

    /* The rest is of labels that are numbers. */
    const char *row_loss; /* that suits one-hot rows, several labels at once, or quantities */
    int64_t examples;
    double lowest, highest;
    bool are_whole;
    const char *misfit; /* names the first that cannot be the number of an output, or NULL */
    moments *targets;   /* of a single label, or of each in a row; NULL for labels of more axes */
} label_survey;

/* Labels that are numbers are read through, batched or not. They are a quantity if one has a fraction, or if
 * that is asked for. */
bool label_survey_take(arena *memory, mr_dataset *dataset, bool is_quantity, label_survey *found);

/* Whether they are whole numbers of which there are many, and hardly any two alike. */
bool labels_hardly_repeat(const label_survey *found, size_t many);

/* The outputs of a softmax on which a label is its own place: the names, or 0 to the highest number. Fails
 * for labels that are no such places, and then returns 0. */
int labels_count_places(error_state *error, const label_survey *found);

/* Compiles such a classifier, with Adam. Returns it, or NULL on failure. */
mr_model *labels_compile_places(mr_model *model, const label_survey *found);

/* The shape of one example's labels, as they were before any mixing. No axes if there are none. */
mr_shape labels_shape(mr_dataset *dataset);

/* The shape of an array of the dataset's first element, for one example. */
mr_shape example_shape(const mr_dataset *dataset, const mr_array *array);

#endif
