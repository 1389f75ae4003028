/* Writes the samples of this version's formats. Run it once for each new format, in a new folder beside
 * `inputs`. */
#include "jobs.h"

#include <stdio.h>

int main(void)
{
    int status = 0;
    for (const release_job *job = release_jobs; job->name; job++) {
        mr_context *mr = mr_context_new();
        release_job_train(job, mr, job->model(mr), "../inputs", job->name, true);
        /* The trained model is left with the best weights, and the samples are of the last. */
        mr_model *model = job->can_be_loaded ? mr_model_load(mr, job->name) : NULL;
        for (const char *const *extension = MR_NAMES("keras", "h5"); model && *extension; extension++) {
            char path[64];
            snprintf(path, sizeof path, "%s.%s", job->name, *extension);
            mr_model_save(model, path);
        }
        status |= mr_context_finish(mr);
    }
    return status;
}
