/* Writing a scan as a loop over the instructions of its step, which was compiled as a program of its own.
 *
 * All that the loop writes gets its place before the first instruction, so nothing can take the place of a
 * value that a later turn still reads. */
#include "core/graph/table.h"
#include "core/loops/body.h"
#include "core/program/operands.h"

typedef struct splice {
    emitter *emitter;
    const mr_tensor *scan;
    int64_t arena, constants; /* the buffer and the offset that stand for those of the step */
} splice;

static bool moves_with_the_steps(const mr_tensor *scan, size_t index)
{
    const scan_body *body = scan->scan.body;
    return index < scan->input_count ? body_takes_sequence(body, index)
                                     : index - scan->input_count >= body->state_count;
}

static bool push_translated(const splice *self, operand used)
{
    if (used.space == SPACE_ARENA)
        return push_operand(self->emitter, used, self->arena);
    if (used.space == SPACE_CONSTANT) {
        used.offset += self->constants;
        return push_operand(self->emitter, used, NO_BUFFER);
    }
    size_t index = (size_t)(used.space - step_space(0));
    const mr_tensor *outer = tensor_operand(self->scan, index);
    const scan_body *body = self->scan->scan.body;
    used.offset += outer->offset;
    if (moves_with_the_steps(self->scan, index)) {
        int64_t stride = tensor_size(outer) / body->steps;
        used.offset += body->reverse ? (body->steps - 1) * stride : 0;
        used.advance = body->reverse ? -stride : stride;
    }
    return push_access(self->emitter, (access){outer->base, used}, NO_BATCH_AXIS);
}

static bool push_instruction(const splice *self, const program *step, instruction next)
{
    program *out = self->emitter->out;
    int32_t first_operand = (int32_t)out->operands.count;
    int32_t first_step = (int32_t)out->steps.count;
    for (int32_t i = 0; i < next.input_count + next.output_count; i++)
        if (!push_translated(self, instruction_inputs(step, &next)[i]))
            return false;
    for (int32_t i = 0; i < next.step_count; i++)
        if (!LIST_PUSH(&out->memory, &out->steps, step->steps.items[next.first_step + i]))
            return false;
    next.first_operand = first_operand;
    next.first_step = first_step;
    return LIST_PUSH(&out->memory, &out->instructions, next);
}

bool emit_loop(emitter *e, const mr_tensor *scan)
{
    const scan_body *body = scan->scan.body;
    const program *step = scan->scan.compiled;
    splice self = {e, scan, place_scratch(e, step->arena_bytes),
                   place_constants(e, step->constants.items, step->constants.count)};
    if (self.arena == NO_BUFFER || self.constants < 0)
        return false;
    for (size_t i = 0; i < body->state_count; i++)
        if (!emit_copy(e, scan->inputs[i], access_to(tensor_operand(scan, scan->input_count + i)),
                       scan->origin))
            return false;
    instruction header = {.block = {BLOCK_LOOP, (int32_t)step->instructions.count, .turns = body->steps},
                          .origin = scan->origin,
                          .first_operand = (int32_t)e->out->operands.count};
    bool written = LIST_PUSH(&e->out->memory, &e->out->instructions, header);
    for (size_t i = 0; written && i < step->instructions.count; i++)
        written = push_instruction(&self, step, step->instructions.items[i]);
    return written;
}
