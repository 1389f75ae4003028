/* From a SOURCE and the flags to batches. Each function returns NULL on failure, and accepts that NULL. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include "flags/flags.h"

/* What a model says about its input, which the flags override. Zero says nothing. For the validation examples
 * of a new run, the preprocessing is mr_dataset_preprocessing of the training batches. */
typedef struct source_defaults {
    mr_shape input_shape; /* of one example */
    const char *preprocessing;
    int64_t max_tokens; /* the rows of its embedding */
    int64_t batch_size;
    int64_t pixel_classes; /* the channels of an output that is an image */
    bool encodes_columns;  /* of a table, unasked */
} source_defaults;

typedef enum source_use {
    SOURCE_TRAINING,   /* without the validation split; shuffled unless told not to, augmented, and endless */
    SOURCE_INSPECTION, /* the same examples, once, and shuffled only if told to */
    SOURCE_VALIDATION, /* the validation split if there is one, else everything; in order, once */
    SOURCE_EVALUATION, /* everything, once, and shuffled only if told to; also for prediction */
} source_use;

/* The raw examples. One source serves several uses. */
mr_dataset *source_open(mr_context *mr, const flags *given, const char *path, source_defaults model);

/* A batch never spans two epochs. */
mr_dataset *source_batches(mr_context *mr, const flags *given, mr_dataset *source, source_defaults model,
                           source_use use);

#endif
