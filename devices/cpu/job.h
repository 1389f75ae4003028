/* Where a run of an executable has got to, which its threads share. */
#ifndef DEVICES_CPU_JOB_H
#define DEVICES_CPU_JOB_H

#include "devices/cpu/executable.h"

typedef struct job {
    const cpu_device *cpu;
    const executable *compiled;
    device_memory *const *bindings;
    float *shared;
    bool is_timed, is_alone;

    bool goes_backward;
    int64_t loop_turn; /* of the innermost loop */
    const section *section;
    size_t instruction;
    const pass *pass;
    int64_t first_group, turn;
} job;

/* `part_space` is where SPACE_PART starts, and may be NULL for an operand that lies elsewhere. */
static inline void *job_address(const job *self, const operand *given, float *part_space, int64_t part)
{
    int64_t offset = given->offset + (part + self->loop_turn) * given->advance;
    void *start = given->space == SPACE_PART       ? part_space
                  : given->space == SPACE_CONSTANT ? self->compiled->source->constants.items
                                                   : (void *)self->bindings[given->space];
    return (char *)start + operand_bytes(given, offset);
}

/* Every other chain takes each thread's share of the groups backward, and so starts on what is in cache. */
static inline int64_t job_group_at(const job *self, int64_t place)
{
    int64_t count = self->section->whole_groups;
    int64_t threads = pool_threads(self->cpu->workers);
    if (!self->goes_backward || place >= count)
        return place;
    range share = tile_range(count, threads, ((place + 1) * threads - 1) / count);
    return share.first + share.end - 1 - place;
}

#endif
