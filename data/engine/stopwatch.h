/* Stopwatches: the time that all threads have spent in one transform. */
#ifndef DATA_ENGINE_STOPWATCH_H
#define DATA_ENGINE_STOPWATCH_H

#include "core/base/memory.h"

typedef struct stopwatch stopwatch;

typedef LIST(stopwatch *) stopwatch_list;

/* Adds one to the profile. NULL if there is no profile, which the two after it accept. */
stopwatch *stopwatch_new(arena *memory, stopwatch_list *profile, const char *name);
double stopwatch_start(const stopwatch *watch);
void stopwatch_stop(stopwatch *watch, double start);

/* Returns its name. */
const char *stopwatch_read(const stopwatch *watch, double *seconds);

#endif
