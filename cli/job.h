/* From a MODEL, a SOURCE and the flags to a compiled model and its batches. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "model_argument.h"
#include "source.h"

/* After a failure the error is on the context, and the rest may be NULL. */
typedef struct job {
    mr_model *model;
    mr_dataset *source; /* the raw examples */
    source_defaults defaults;
    mr_dataset *batches;
} job;

job job_open(mr_context *mr, const flags *given, source_use use);

/* The options that the flags give, for mr_estimator_new_ex. */
mr_estimator_new_options job_estimator_options(const job *opened, const flags *given);

#endif
