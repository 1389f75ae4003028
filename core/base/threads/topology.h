/* Which processors share a cache, or a core. A processor is what Linux calls a CPU: one thread of a core. */
#ifndef CORE_BASE_THREADS_TOPOLOGY_H
#define CORE_BASE_THREADS_TOPOLOGY_H

#include <sched.h>

#define TOPOLOGY_FOLDER "/sys/devices/system/cpu"

/* Those that share a processor's last-level cache, itself included. None if the folder does not tell. */
cpu_set_t topology_cache_sharers(const char *folder, int processor);

/* The first of `candidates` whose core has none of the `busy` processors, or -1. */
int topology_free_core(const char *folder, const cpu_set_t *candidates, const cpu_set_t *busy);

#endif
