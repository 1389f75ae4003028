/* Finds by trial whether brief programs run faster on one thread than on all.
 *
 * Where cores are far apart, handing over a few microseconds of work costs more than it saves, and the other
 * threads do best to prepare input. A virtual machine's host may move the cores at any time, so the choice is
 * put to the test again and again. It changes no bit. */
#ifndef DEVICES_CPU_TRIALS_H
#define DEVICES_CPU_TRIALS_H

#include <stdbool.h>

#define BRIEF_SECONDS 100e-6 /* of a run */

/* Start one as zero. A round is a fixed number of brief runs, with all that the host does between them. */
typedef struct trials {
    bool runs_alone;
    bool is_trying; /* this round tries the choice that is not in use */
    int runs, rounds, rounds_between_trials, broken_rounds;
    double round_start, last_seconds, seconds_to_beat;
} trials;

/* Takes the times at which a run began and ended. Returns whether it was brief. */
bool trials_note_run(trials *self, double start, double end);

#endif
