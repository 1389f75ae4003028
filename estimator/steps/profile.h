/* The time of each layer, from the times of the instructions that came from it. */
#ifndef ESTIMATOR_STEPS_PROFILE_H
#define ESTIMATOR_STEPS_PROFILE_H

#include "estimator/steps/runner.h"

/* The seconds of each layer since the last call, the slowest first, in the arena. */
const mr_scores *steps_take_profile(step_runner *runner, arena *memory);

#endif
