/* What a benchmark's timings mean, in words, a table, JSON and a plot. */
#ifndef ESTIMATOR_BENCHMARK_REPORT_H
#define ESTIMATOR_BENCHMARK_REPORT_H

#include "core/base/memory.h"

#include <millrace/benchmark.h>

/* The result for at least one run, in the order that it promises. It lies in the arena, and points to the
 * runs. NULL if memory ran out. */
const mr_benchmark_result *benchmark_report(arena *memory, const mr_benchmark_run *runs, size_t count);

bool benchmark_plot(error_state *error, const mr_benchmark_result *result, const char *device,
                    const char *path);

#endif
