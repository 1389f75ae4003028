/* Looking into a model directory. An estimator writes checkpoints, and mr_model_load opens one. */
#ifndef MILLRACE_CHECKPOINTS_H
#define MILLRACE_CHECKPOINTS_H

#include <millrace/context.h>

typedef struct mr_checkpoint_info {
    const char *path;
    int64_t global_step;
    const char *problem; /* NULL if it is sound */
} mr_checkpoint_info;

/* Verifies each checkpoint in a folder. The list is oldest first, ends with NULL, and lasts as long as the
 * current scope. NULL if the folder cannot be read. */
MR_API const mr_checkpoint_info *const *mr_checkpoints(mr_context *mr, const char *model_dir);

#endif
