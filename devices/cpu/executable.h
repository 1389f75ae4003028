/* A program as the CPU runs it: a plan for each instruction, in sections. */
#ifndef DEVICES_CPU_EXECUTABLE_H
#define DEVICES_CPU_EXECUTABLE_H

#include "devices/cpu/cpu.h"
#include "devices/cpu/tiling/plan.h"

/* A chain, a product with its epilogue, an instruction alone, or the head of a loop. Its scratch memory is
 * each thread's own, then each plan's shared memory, then a slot for each group that runs at one time:
 * SPACE_PART and the staging memory.
 */
typedef struct section {
    size_t first, end; /* instructions; those of a loop have their own sections, which follow */
    bool is_loop;
    int64_t groups, turns;
    int64_t whole_groups; /* how many, from the first, go through the chain on one thread each */
    bool has_epilogue;
    int64_t shared_size, part_size, slot_size;
} section;

struct executable {
    arena memory;
    const program *source;
    LIST(section) sections;
    plan *plans; /* for each instruction, as are the next two */
    int64_t *shared_offsets;
    double *seconds;
    bool *is_cold; /* for each operand: whether it is the first in its chain to touch a part in main memory */
    int64_t own_size;
    bool was_brief; /* its last run */
};

#endif
