/* Finding how many classes a source's labels have, to size a classifier for it. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include "flags/flags.h"

typedef struct labels {
    int classes;
    bool are_one_hot;
} labels;

/* Labels that are numbers have to be read through. Fails if they are missing, or are not classes. */
labels survey_labels(mr_context *mr, const flags *given, mr_dataset *source);

#endif
