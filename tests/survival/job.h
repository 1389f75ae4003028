/* The job that these tests break: it trains, saves, and resumes in a second context, as a user's would. */
#ifndef TESTS_SURVIVAL_JOB_H
#define TESTS_SURVIVAL_JOB_H

#include "tests/support/support.h"

enum {
    JOB_STEPS = 4
};

typedef struct job_outcome {
    error_state error;
    uint64_t digest;      /* of the last weights, and of those in the model that it saved */
    int64_t resumed_from; /* at its start */
    int64_t saved_step;   /* the last that a hook was told is on disk */
    int warnings;
} job_outcome;

/* Does whatever is left of the job in `folder`, which it makes. `outcome` is current while it runs. */
void job_run(const char *folder, job_outcome *outcome);

/* Whether the job now ends with this digest and no warning, from `least_step` or later. Else it says why. */
bool job_finishes_exactly(const char *folder, uint64_t digest, int64_t least_step);

#endif
