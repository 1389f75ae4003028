/* What the host's processor offers, and its floating-point mode. */
#include "core/base/threads/processor.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Reads up to two integers from the start of a file. Those that are missing, or "max", are 0. */
static void read_integers(const char *path, long numbers[2])
{
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest;
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

/* In cores; 0 if there is none. */
static int cgroup_quota(void)
{
    long quota[2];
    read_integers("/sys/fs/cgroup/cpu.max", quota);
    if (quota[0] <= 0) {
        long period[2];
        read_integers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota);
        read_integers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? (int)ceil((double)quota[0] / (double)quota[1]) : 0;
}

int processor_count(void)
{
    return processor_count_of(0);
}

int processor_count_of(int process)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(process, sizeof allowed, &allowed) == 0
                    ? CPU_COUNT(&allowed)
                    : (int)sysconf(_SC_NPROCESSORS_ONLN);
    int quota = cgroup_quota();
    if (quota && quota < cores)
        cores = quota;
    return cores > 0 ? cores : 1;
}

#if defined(__x86_64__)

#include <xmmintrin.h>

uint64_t processor_flush_denormals(void)
{
    const unsigned flush_to_zero = 1U << 15;
    const unsigned denormals_are_zero = 1U << 6;
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | flush_to_zero | denormals_are_zero);
    return mode;
}

void processor_restore_mode(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}

void processor_relax(void)
{
    _mm_pause();
}

#elif defined(__aarch64__)

uint64_t processor_flush_denormals(void)
{
    const uint64_t flush_to_zero = 1U << 24;
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    processor_restore_mode(mode | flush_to_zero);
    return mode;
}

void processor_restore_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

void processor_relax(void)
{
    __asm__ volatile("yield");
}

#else
#error "Millrace runs on x86-64 and AArch64"
#endif
