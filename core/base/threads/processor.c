/* What the host's processor offers, and its floating-point mode. */
#include "core/base/threads/processor.h"

#include "core/base/memory.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool has_feature(processor_feature feature)
{
    switch (feature) {
    case PROCESSOR_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case PROCESSOR_AVX512:
        return __builtin_cpu_supports("avx512f");
    case PROCESSOR_AVX512_DQ:
        return __builtin_cpu_supports("avx512dq");
    case PROCESSOR_AVX512_VBMI:
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi");
    case PROCESSOR_AVX512_BF16:
        return __builtin_cpu_supports("avx512bf16");
    case PROCESSOR_ZEN5: /* the first of AMD's with these instructions */
        return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16") &&
               __builtin_cpu_supports("avx512vp2intersect");
    default:
        return true;
    }
}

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

static bool has_feature(processor_feature feature)
{
    return feature == PROCESSOR_BASELINE;
}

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

/* The last feature that is allowed, or -1 until the variable has been read. It is kept for the process, since
 * workers ask for every example, and getenv is neither quick nor safe beside setenv. */
static atomic_int cap = -1;

bool processor_read_cap(void)
{
    static const struct {
        const char *name;
        processor_feature last;
    } caps[] = {
        {"", PROCESSOR_ZEN5},
        {"zen5", PROCESSOR_ZEN5},
        {"avx512_bf16", PROCESSOR_AVX512_BF16},
        {"avx512", PROCESSOR_AVX512_VBMI},
        {"avx2", PROCESSOR_AVX2},
        {"portable", PROCESSOR_BASELINE},
    };
    const char *name = getenv("MILLRACE_ISA");
    for (size_t i = 0; i < COUNT_OF(caps); i++)
        if (strcmp(name ? name : "", caps[i].name) == 0) {
            cap = (int)caps[i].last;
            return true;
        }
    cap = PROCESSOR_ZEN5;
    return false;
}

bool processor_offers(processor_feature feature)
{
    if (cap < 0)
        processor_read_cap();
    return (int)feature <= cap && has_feature(feature);
}
