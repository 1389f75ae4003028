/* What the host's processor offers, and its floating-point mode. */
#ifndef CORE_BASE_THREADS_PROCESSOR_H
#define CORE_BASE_THREADS_PROCESSOR_H

#include <stdbool.h>
#include <stdint.h>

/* In the order in which MILLRACE_ISA admits them. */
typedef enum processor_feature {
    PROCESSOR_BASELINE,
    PROCESSOR_AVX2, /* with FMA */
    PROCESSOR_AVX512,
    PROCESSOR_AVX512_DQ,
    PROCESSOR_AVX512_VBMI, /* with BW */
    PROCESSOR_AVX512_BF16,
    PROCESSOR_ZEN5, /* or later: it adds two vectors in each cycle while it multiplies two others */
} processor_feature;

/* Whether the processor has it and MILLRACE_ISA allows it. Only the first call reads the variable. */
bool processor_offers(processor_feature feature);

/* Reads MILLRACE_ISA again. Returns false, and allows everything, if it names no instruction set. */
bool processor_read_cap(void);

/* The cores that this process may use, by its affinity mask and its cgroup's quota. */
int processor_count(void);
int processor_count_of(int process); /* another of this cgroup */

/* Makes this thread treat denormal numbers as zero, and returns the mode to restore afterwards. */
uint64_t processor_flush_denormals(void);
void processor_restore_mode(uint64_t mode);

/* Tells the processor that this thread is spinning. */
void processor_relax(void);

#endif
