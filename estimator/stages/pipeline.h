/* A pipeline: it queues batches, and then takes them through their phases on all the devices at once.
 *
 * Each phase takes the batches in order, so the results do not depend on the schedule or on timing. */
#ifndef ESTIMATOR_STAGES_PIPELINE_H
#define ESTIMATOR_STAGES_PIPELINE_H

#include "estimator/stages/phases.h"

typedef struct pipeline pipeline;

typedef struct pipeline_program {
    const phase_plan *plan;
    const device_program *phases;
    bool is_training;
} pipeline_program;

/* It lies in the arena, and borrows the rest. */
pipeline *pipeline_new(arena *memory, device_team *team, const stage_placement *placed,
                       mr_stage_schedule schedule);
void pipeline_free(pipeline *self); /* NULL is ignored */

/* The memory for the next batch's feed; fill it, then add the batch. A full queue is run first. All the
 * batches in the queue must be of one mode. */
char *pipeline_next_feed(pipeline *self, pipeline_program work);
void pipeline_add(pipeline *self, void *result);

/* Each empties the queue. After the first, the results are there. */
bool pipeline_run(pipeline *self);
void pipeline_drop(pipeline *self);

/* Frees the batches' buffers, which come back when they are next needed. */
void pipeline_trim(pipeline *self);

/* For each stage, its times in training since the last call, in the arena. */
const mr_stage_profile *const *pipeline_take_profile(pipeline *self, arena *memory);

#endif
