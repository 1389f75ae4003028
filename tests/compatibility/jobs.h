/* Training jobs as they were written for release 1.0. They wrote the samples, so they must not change. */
#ifndef TESTS_COMPATIBILITY_JOBS_H
#define TESTS_COMPATIBILITY_JOBS_H

#include <millrace/millrace.h>

enum {
    SAMPLE_STEP = 7, /* at which the samples were interrupted */
    LAST_STEP = 16,
};

typedef struct release_job {
    const char *name;
    mr_model *(*model)(mr_context *mr);
    mr_input_fn *input_fn; /* its user data is the folder of the inputs */
    bool can_be_loaded;    /* and saved, which a model_fn cannot */
} release_job;

/* Ends with one that has no name. */
extern const release_job release_jobs[];

/* Trains to LAST_STEP, or is interrupted at SAMPLE_STEP. */
const mr_train_result *release_job_train(const release_job *job, mr_context *mr, mr_model *model,
                                         const char *inputs, const char *model_dir, bool is_interrupted);

#endif
