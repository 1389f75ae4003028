/* Writes the samples of this version's formats. Run it once for each new format, in a new folder beside
 * `inputs`. */
#include "jobs.h"

#include <stdio.h>

int main(void)
{
    int status = 0;
    for (const release_job *job = release_jobs; job->name; job++) {
        mr_context *mr = mr_context_new();
        mr_model *model = job->model(mr);
        release_job_train(job, mr, model, "../inputs", job->name, true);
        for (const char *const *extension = MR_NAMES("keras", "h5"); job->can_be_loaded && *extension;
             extension++) {
            char path[64];
            snprintf(path, sizeof path, "%s.%s", job->name, *extension);
            mr_model_save(model, path);
        }
        status |= mr_context_finish(mr);
    }
    return status;
}
