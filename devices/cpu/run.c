/* Runs an executable's plans on the pool's threads.
 *
 * Where there are groups enough, a thread takes a whole group through a chain, so what one instruction
 * writes is still in that core's cache for the next. With more threads, the groups go through the chain side
 * by side, pass by pass. The tiles are the same either way, and so are the results. */
#include "core/base/threads/clock.h"
#include "core/base/threads/processor.h"
#include "devices/cpu/executable.h"

enum {
    MOST_AHEAD = 8 /* operands that one product fetches for others */
};

typedef struct job {
    const cpu_device *cpu;
    const executable *compiled;
    float *spaces[SPACE_COUNT];
    float *shared;
    bool is_timed;

    const stage *stage;
    size_t instruction;
    const pass *pass;
    int64_t turn;
} job;

/* `part_space` is where SPACE_PART starts, and may be NULL for an operand that lies elsewhere. */
static void *address_of(const job *self, const operand *given, float *part_space, int64_t part)
{
    const feed_loan *loan = &self->cpu->base.loan;
    int64_t offset = given->offset + part * given->advance;
    if (given->space == SPACE_FEED && (size_t)offset >= loan->offset &&
        (size_t)offset < loan->offset + loan->count)
        return (float *)loan->values + (offset - (int64_t)loan->offset);
    float *start = given->space == SPACE_PART ? part_space : self->spaces[given->space];
    return (char *)start + operand_bytes(given, offset);
}

static work locate(const job *self, size_t index, int64_t group, int64_t turn, int64_t slot, int thread,
                   void **operands)
{
    const plan *planned = &self->compiled->plans[index];
    float *part = self->shared + self->stage->shared_size + slot * self->stage->slot_size;
    for (int i = 0; i < planned->source->input_count + planned->source->output_count; i++)
        operands[i] = address_of(self, &planned->operands[i], part, group * self->stage->turns + turn);
    return (work){
        .plan = planned,
        .kernels = planned->kernels,
        .operands = operands,
        .shared = self->shared + self->compiled->shared_offsets[index],
        .staging = part + self->stage->part_size,
        .own = self->cpu->scratch + thread * self->compiled->own_size,
        .group = group,
        .turn = turn,
    };
}

static double start_timing(const job *self)
{
    return self->is_timed ? clock_seconds() : 0;
}

static void end_timing(const job *self, size_t index, double start)
{
    if (self->is_timed)
        self->compiled->seconds[index] += clock_seconds() - start;
}

static void run_tile(void *data, int64_t tile, int thread)
{
    const job *self = data;
    int64_t group = tile < self->pass->tiles ? 0 : tile / self->pass->tiles;
    void *operands[MOST_OPERANDS];
    work at = locate(self, self->instruction, group, self->turn, group, thread, operands);
    self->pass->run(&at, tile - group * self->pass->tiles);
}

static void run_pass(job *self, size_t index, const pass *next, int64_t groups, int64_t turn)
{
    if (!next->tiles)
        return;
    double start = start_timing(self);
    self->instruction = index;
    self->pass = next;
    self->turn = turn;
    pool_run(self->cpu->workers, groups * next->tiles, run_tile, self);
    end_timing(self, index, start);
}

/* Lists the operands that the instructions after this one are the first to take from main memory. */
static stretch *look_ahead(const job *self, size_t index, int64_t part, stretch *found)
{
    const stage *current = self->stage;
    stretch *end = found + MOST_AHEAD;
    for (size_t distance = 1; distance <= current->end - current->first; distance++) {
        if (++index == current->end) {
            index = current->first;
            if (++part == current->groups * current->turns)
                break;
        }
        const plan *planned = &self->compiled->plans[index];
        for (int i = 0; i < planned->source->input_count + planned->source->output_count && found < end;
             i++) {
            const operand *given = &planned->operands[i];
            if (self->compiled->is_cold[planned->source->first_operand + i])
                *found++ =
                    (stretch){address_of(self, given, NULL, part), operand_bytes(given, given->advance)};
        }
        if (planned->multiplies)
            break;
    }
    return found;
}

static void run_group(void *data, int64_t group, int thread)
{
    const job *self = data;
    for (int64_t turn = 0; turn < self->stage->turns; turn++)
        for (size_t i = self->stage->first; i < self->stage->end; i++) {
            double start = start_timing(self);
            void *operands[MOST_OPERANDS];
            work at = locate(self, i, group, turn, thread, thread, operands);
            stretch needed[MOST_AHEAD];
            lookahead ahead = {needed, at.plan->multiplies
                                           ? look_ahead(self, i, group * self->stage->turns + turn, needed)
                                           : needed};
            at.ahead = &ahead;
            for (const pass *next = at.plan->passes; next < at.plan->passes + MOST_PASSES; next++)
                for (int64_t tile = 0; tile < next->tiles; tile++)
                    next->run(&at, tile);
            if (thread == 0) /* it is busy throughout, so its times add up to the chain's */
                end_timing(self, i, start);
        }
}

static void run_stage(job *self)
{
    const stage *current = self->stage;
    const plan *plans = self->compiled->plans;
    for (size_t i = current->first; i < current->end; i++)
        run_pass(self, i, &plans[i].before, 1, 0);
    if (current->groups > 1 && current->groups >= pool_threads(self->cpu->workers))
        pool_run(self->cpu->workers, current->groups, run_group, self);
    else
        for (int64_t turn = 0; turn < current->turns; turn++)
            for (size_t i = current->first; i < current->end; i++)
                for (int j = 0; j < MOST_PASSES; j++)
                    run_pass(self, i, &plans[i].passes[j], current->groups, turn);
    for (size_t i = current->first; i < current->end; i++)
        run_pass(self, i, &plans[i].after, 1, 0);
}

bool cpu_run(device *self, executable *compiled, program_piece piece,
             device_memory *const spaces[SPACE_CONSTANT], double *seconds)
{
    const cpu_device *cpu = (cpu_device *)self;
    job current = {cpu, compiled, .shared = cpu->scratch + pool_threads(cpu->workers) * compiled->own_size,
                   .is_timed = seconds};
    for (int i = 0; i < SPACE_CONSTANT; i++)
        current.spaces[i] = (float *)spaces[i];
    current.spaces[SPACE_CONSTANT] = compiled->source->constants.items;

    uint64_t mode = processor_flush_denormals();
    for (size_t i = 0; i < compiled->stages.count; i++) {
        current.stage = &compiled->stages.items[i];
        if (current.stage->first >= piece.first && current.stage->end <= piece.end)
            run_stage(&current);
    }
    processor_restore_mode(mode);
    for (size_t i = 0; seconds && i < compiled->source->instructions.count; i++) {
        seconds[i] += compiled->seconds[i];
        compiled->seconds[i] = 0;
    }
    return true;
}
