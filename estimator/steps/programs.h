/* Compiling a runner's programs, and keeping those that were used last. */
#ifndef ESTIMATOR_STEPS_PROGRAMS_H
#define ESTIMATOR_STEPS_PROGRAMS_H

#include "estimator/steps/runner.h"

/* The program for batches like this one, compiled if need be. It lasts until MOST_PROGRAMS others have. */
const step_program *steps_program(step_runner *runner, mr_mode mode, const batch *like);

/* The same for the update, with the rows that the sparse gradients now have. */
update_program *steps_update_program(step_runner *runner);

void steps_forget_programs(step_runner *runner);

#endif
