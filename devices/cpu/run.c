/* Runs an executable's plans on the pool's threads.
 *
 * Where there are groups enough, a thread takes a whole group through a chain, so what one instruction
 * writes is still in that core's cache for the next. With more threads, a few take each group together. If
 * they do not divide evenly, all of them take the groups side by side, pass by pass. The results are the same
 * each way. */
#include "core/base/threads/clock.h"
#include "core/base/threads/processor.h"
#include "core/base/threads/sequences.h"
#include "devices/cpu/fetch_queue.h"

/* Room for the work of a plan and its followers. */
typedef struct workplace {
    work works[1 + MOST_FOLLOWERS];
    void *operands[1 + MOST_FOLLOWERS][MOST_OPERANDS];
} workplace;

static work *locate(const job *self, size_t index, int64_t group, int64_t turn, int64_t slot, int thread,
                    workplace *room)
{
    float *part = self->shared + self->section->shared_size + slot * self->section->slot_size;
    float *own = self->cpu->scratch + thread * self->compiled->own_size;
    int followers = self->compiled->plans[index].followers;
    for (int i = 0;; i++) {
        const plan *planned = &self->compiled->plans[index + i];
        for (int j = 0; j < planned->source->input_count + planned->source->output_count; j++)
            room->operands[i][j] =
                job_address(self, &planned->operands[j], part, group * self->section->turns + turn);
        room->works[i] = (work){
            .plan = planned,
            .kernels = planned->kernels,
            .operands = room->operands[i],
            .shared = self->shared + self->compiled->shared_offsets[index + i],
            .staging = part + self->section->part_size,
            .own = own,
            .group = group,
            .turn = turn,
        };
        if (i == followers)
            return room->works;
        room->works[i].follower = &room->works[i + 1];
        own += planned->own_size;
    }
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

/* The pool runs a single tile on this thread too. It counts that job, and so goes on keeping its workers,
 * which then prepare input, on cores near this one. */
static void run_job(job *self, int64_t count, tile_fn *run)
{
    if (!self->is_alone || count == 1)
        pool_run(self->cpu->workers, count, run, self);
    else
        for (int64_t tile = 0; tile < count; tile++)
            run(self, tile, 0);
}

static void run_tile(void *data, int64_t tile, int thread)
{
    const job *self = data;
    int64_t slot = tile < self->pass->tiles ? 0 : tile / self->pass->tiles;
    workplace room;
    self->pass->run(
        locate(self, self->instruction, self->first_group + slot, self->turn, slot, thread, &room),
        tile - slot * self->pass->tiles);
}

static void run_pass(job *self, size_t index, const pass *next, range groups, int64_t turn)
{
    if (!next->tiles)
        return;
    double start = start_timing(self);
    self->instruction = index;
    self->pass = next;
    self->first_group = groups.first;
    self->turn = turn;
    run_job(self, range_size(groups) * next->tiles, run_tile);
    end_timing(self, index, start);
}

static void run_group(void *data, int64_t place, int thread)
{
    const job *self = data;
    int64_t group = job_group_at(self, place);
    fetch_queue queue = {.ahead = {queue.items, .end = queue.items}};
    int64_t now = place * self->section->turns * (int64_t)(self->section->end - self->section->first);
    for (int64_t turn = 0; turn < self->section->turns; turn++)
        for (size_t i = self->section->first; i < self->section->end; i++, now++) {
            double start = start_timing(self);
            workplace room;
            work *at = locate(self, i, group, turn, thread, thread, &room);
            at->ahead = at->plan->multiplies ? fetch_queue_advance(&queue, self, now) : NULL;
            for (const pass *next = at->plan->passes; next < at->plan->passes + MOST_PASSES; next++)
                for (int64_t tile = 0; tile < next->tiles; tile++)
                    next->run(at, tile);
            if (thread == 0) /* it is busy throughout, so its times add up to the chain's */
                end_timing(self, i, start);
        }
}

static void run_side_by_side(job *self, range groups)
{
    const section *current = self->section;
    for (int64_t turn = 0; turn < current->turns; turn++)
        for (size_t i = current->first; i < current->end; i++)
            for (int j = 0; j < MOST_PASSES; j++)
                run_pass(self, i, &self->compiled->plans[i].passes[j], groups, turn);
}

/* A group's sequence numbers the passes through all its instructions and turns. */
static size_t instruction_of(const section *current, int64_t number)
{
    return current->first + (size_t)(number / MOST_PASSES) % (current->end - current->first);
}

static int64_t count_pass_tiles(const void *data, int64_t number)
{
    const job *self = data;
    return self->compiled->plans[instruction_of(self->section, number)].passes[number % MOST_PASSES].tiles;
}

static void run_pass_tile(void *data, sequence_tile place, int thread)
{
    const job *self = data;
    const section *current = self->section;
    size_t index = instruction_of(current, place.pass);
    int64_t turn = place.pass / MOST_PASSES / (int64_t)(current->end - current->first);
    double start = start_timing(self);
    workplace room;
    const work *at =
        locate(self, index, current->whole_groups + place.sequence, turn, place.sequence, thread, &room);
    at->plan->passes[place.pass % MOST_PASSES].run(at, place.tile);
    if (thread == 0)
        end_timing(self, index, start);
}

/* Those that no thread takes whole. */
static void run_shared_groups(job *self)
{
    const section *current = self->section;
    int64_t count = current->groups - current->whole_groups;
    int threads = pool_threads(self->cpu->workers);
    if (count == 1 || count > MOST_SEQUENCES || self->is_alone ||
        !tiles_fill_threads(threads / count * count, threads)) {
        run_side_by_side(self, (range){current->whole_groups, current->groups});
        return;
    }
    int64_t passes = current->turns * (int64_t)(current->end - current->first) * MOST_PASSES;
    sequences_run(self->cpu->workers,
                  &(sequences){count, passes, threads / count, count_pass_tiles, run_pass_tile, self});
}

static void run_section(job *self)
{
    const section *current = self->section;
    const plan *plans = self->compiled->plans;
    for (size_t i = current->first; i < current->end; i++)
        run_pass(self, i, &plans[i].before, (range){0, 1}, 0);
    self->goes_backward ^= current->whole_groups > 1;
    if (current->whole_groups)
        run_job(self, current->whole_groups, run_group);
    if (current->whole_groups < current->groups)
        run_shared_groups(self);
    for (size_t i = current->first; i < current->end; i++)
        run_pass(self, i, &plans[i].after, (range){0, 1}, 0);
}

/* Runs the sections from `index` on that lie in the piece. Returns the first that lies after it. */
static size_t run_piece(job *self, size_t index, program_piece piece, int64_t loop_turn)
{
    const section *all = self->compiled->sections.items;
    while (index < self->compiled->sections.count && all[index].first - all[index].is_loop < piece.end) {
        const section *next = &all[index++];
        if (next->first - next->is_loop < piece.first || next->end > piece.end)
            continue;
        self->section = next;
        self->loop_turn = loop_turn;
        if (!next->is_loop)
            run_section(self);
        size_t body = index;
        for (int64_t turn = 0; next->is_loop && turn < next->turns; turn++)
            index = run_piece(self, body, (program_piece){next->first, next->end}, turn);
    }
    return index;
}

bool cpu_run(device *self, executable *compiled, program_piece piece, device_memory *const *bindings,
             double *seconds)
{
    cpu_device *cpu = (cpu_device *)self;
    job current = {cpu,
                   compiled,
                   bindings,
                   .shared = cpu->scratch + pool_threads(cpu->workers) * compiled->own_size,
                   .is_timed = seconds,
                   .is_alone = compiled->was_brief && cpu->trials.runs_alone};
    double start = clock_seconds();
    uint64_t mode = processor_flush_denormals();
    run_piece(&current, 0, piece, 0);
    processor_restore_mode(mode);
    compiled->was_brief = trials_note_run(&cpu->trials, start, clock_seconds());
    for (size_t i = 0; seconds && i < compiled->source->instructions.count; i++) {
        seconds[i] += compiled->seconds[i];
        compiled->seconds[i] = 0;
    }
    return true;
}
