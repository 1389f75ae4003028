/* Where threads should run to share a cache. A processor is what Linux calls a CPU: one thread of a core. */
#ifndef CORE_BASE_THREADS_TOPOLOGY_H
#define CORE_BASE_THREADS_TOPOLOGY_H

#include <sched.h>

#define TOPOLOGY_FOLDER "/sys/devices/system/cpu"

/* Takes the processors of some threads, with -1 for one that sleeps. Those that do not share the first one's
 * last-level cache are changed to allowed ones that do, each on a core of its own. Nothing changes if there
 * are more threads than that cache has processors, or if the folder does not tell. */
void topology_gather(const char *folder, const cpu_set_t *allowed, int *processors, int count);

#endif
