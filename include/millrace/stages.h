/* Pipeline stages: a model cut into parts, each on its own device, through which several batches flow at
 * once. Assign layers to stages here before making the estimator, or set its `stages` option. */
#ifndef MILLRACE_STAGES_H
#define MILLRACE_STAGES_H

#include <millrace/model.h>

/* The order in which a stage takes its work. All give the same result. */
typedef enum mr_stage_schedule {
    MR_STAGES_INTERLEAVED, /* a backward pass as soon as it can run. Of S stages, stage s holds S - s batches
                            */
    MR_STAGES_GROUPED, /* forward passes first. It holds about twice as many, and so waits less for a slow one
                        */
    MR_STAGES_SEQUENTIAL, /* one batch at a time through all the stages, which needs the least memory */
} mr_stage_schedule;

/* Puts a layer in a stage, from 0 to 63, and returns it: `mr_call(mr_in_stage(1, mr_dense(mr, 8)), x)`.
 * A layer without a stage goes to the latest one of its inputs. A nested model counts as one layer. */
MR_API mr_layer *mr_in_stage(int stage, mr_layer *layer);

/* The same for a model's layers that match a shell pattern. Fails if none does. */
MR_API mr_status mr_model_set_stage(mr_model *model, const char *pattern, int stage);

#endif
