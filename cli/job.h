/* From a MODEL, a SOURCE and the flags to a compiled model and its batches. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "model_argument.h"
#include "source.h"

/* After a failure the error is on the context, and the rest may be NULL. */
typedef struct job {
    mr_context *context;
    const flags *given;
    mr_model *model;
    mr_dataset *source; /* the raw examples */
    source_defaults defaults;
    mr_dataset *batches;
    char *preprocessing; /* a copy, which the defaults point to */
    char *origin;        /* of the run that is resumed: see mr_model_origin */
} job;

job job_open(mr_context *mr, const flags *given, source_use use);
void job_close(job *opened);

/* Opens the source and the batches again if the model has got another preprocessing, as from a warm start. */
void job_follow_model(job *opened, source_use use);

/* Whether the flags change the model that MODEL names in a way that its checkpoints would undo. */
bool job_overrides_model(const flags *given);

/* The options that the flags give, for mr_estimator_new_ex. */
mr_estimator_new_options job_estimator_options(const job *opened, const flags *given);

#endif
