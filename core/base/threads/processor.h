/* What the host's processor offers, and its floating-point mode. */
#ifndef CORE_BASE_THREADS_PROCESSOR_H
#define CORE_BASE_THREADS_PROCESSOR_H

#include <stdint.h>

/* The cores that this process may use, by its affinity mask and its cgroup's quota. */
int processor_count(void);
int processor_count_of(int process); /* another of this cgroup */

/* Makes this thread treat denormal numbers as zero, and returns the mode to restore afterwards. */
uint64_t processor_flush_denormals(void);
void processor_restore_mode(uint64_t mode);

/* Tells the processor that this thread is spinning. */
void processor_relax(void);

#endif
