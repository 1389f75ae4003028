/* Where a pipeline puts a model: each call of a layer in a stage, and each stage on a device. */
#ifndef ESTIMATOR_STAGES_PLACEMENT_H
#define ESTIMATOR_STAGES_PLACEMENT_H

#include "core/model/model.h"
#include "devices/team.h"

#include <millrace/estimator.h>

enum {
    MOST_STAGES = 64
};

/* All zero for a model that is not cut. */
typedef struct stage_placement {
    int stage_count;
    int devices[MOST_STAGES]; /* by stage */
    int *call_stages;         /* by the model's calls. None is before the stage of its inputs */
    /* By the model's weights: the origin of a call in the earliest stage that uses each, which keeps it. */
    int *weight_origins;
} stage_placement;

/* Whether the options or the model's layers ask for more than one stage. */
bool options_are_staged(const mr_estimator_new_options *options);

/* Fails, with the reason, for a placement that cannot work. `able` is that of the first device. */
bool placement_make(stage_placement *placed, arena *memory, const mr_estimator_new_options *options,
                    int device_count, const abilities *able);

void placement_log(const stage_placement *placed, const mr_model *model, const device_team *team);

/* The stage of a tensor's origin. What comes from no layer, such as the loss, is in the last. */
static inline int placement_stage(const stage_placement *placed, int origin)
{
    return origin ? placed->call_stages[origin - 1] : placed->stage_count - 1;
}

/* The origin of the layer in whose stage one of the model's weights is kept, or 0 without stages. */
static inline int placement_weight_origin(const stage_placement *placed, size_t index)
{
    return placed->weight_origins ? placed->weight_origins[index] : 0;
}

/* The device of a weight's origin. */
static inline int placement_device(const stage_placement *placed, int origin)
{
    return origin ? placed->devices[placement_stage(placed, origin)] : 0;
}

/* balance.c. Cuts the order of the calls so that the slowest stage, by an estimate, is as fast as it can be.
 */
bool placement_balance(stage_placement *placed, mr_model *model, const abilities *able);

#endif
