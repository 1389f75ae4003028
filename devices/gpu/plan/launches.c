/* The table of planners, what a GPU claims because of it, and the walk over a program's instructions. */
#include "devices/gpu/plan/planners.h"

#include <stdlib.h>

/* Leaves room below 2^31 for the items that round a launch up, and for windows that overhang an image. */
#define MOST_SHORT_POSITIONS ((int64_t)1 << 30)

/* Only the definitions of convolutions and pooling unfold and fold, so those two need no planner. */
static const struct {
    instruction_writer *write;
    bool is_narrow;   /* it takes narrow inputs and gives narrow outputs */
    suit_rule *suits; /* NULL for always */
} planners[OP_COUNT] = {
    [OP_MAP] = {.write = write_expression},
    [OP_REDUCE] = {.write = write_expression},
    [OP_MATMUL] = {.write = write_product, .is_narrow = true},
    [OP_GATHER] = {.write = write_moved_rows},
    [OP_SCATTER_ADD] = {.write = write_scatter_add},
    [OP_STORE_ROWS] = {.write = write_moved_rows},
    [OP_UNIQUE] = {.write = write_unique},
    [OP_RANDOM] = {.write = write_random},
    [OP_CONVOLUTION] = {.write = write_convolution, .is_narrow = true},
    [OP_CONVOLUTION_INPUT_GRADIENT] = {.write = write_convolution, .is_narrow = true},
    [OP_CONVOLUTION_KERNEL_GRADIENT] = {.write = write_convolution, .is_narrow = true},
    [OP_MAX_POOL] = {.write = write_max_pool, .is_narrow = true},
    [OP_MAX_POOL_GRADIENT] = {.write = write_max_pool, .is_narrow = true},
    [OP_MOMENTS] = {.write = write_moments, .is_narrow = true},
    [OP_ATTENTION] = {.write = write_attention, .is_narrow = true, .suits = attention_suits_gpu},
    [OP_ATTENTION_GRADIENT] = {.write = write_attention_gradient, .is_narrow = true},
    [OP_ATTENTION_BIAS_GRADIENT] = {.write = write_attention_bias_gradient, .is_narrow = true},
    [OP_LSTM] = {.write = write_recurrence, .suits = recurrence_suits},
    [OP_LSTM_GRADIENT] = {.write = write_recurrence},
    [OP_GRU] = {.write = write_recurrence, .suits = recurrence_suits},
    [OP_GRU_GRADIENT] = {.write = write_recurrence},
};

static bool claims(const abilities *self, const mr_tensor *composite)
{
    suit_rule *suits = planners[composite->op].suits;
    return planners[composite->op].write && (!suits || suits((const gpu_target *)self, composite));
}

static bool is_narrow(const abilities *self, const mr_tensor *kernel)
{
    (void)self;
    return planners[kernel->op].is_narrow;
}

static bool takes_epilogue(const abilities *self, const mr_tensor *kernel)
{
    (void)self;
    return kernel->op == OP_MATMUL || planners[kernel->op].write == write_convolution;
}

gpu_target gpu_target_of(int largest_group, int local_bytes, int parameter_bytes)
{
    int group_size = (int)smaller(power_of_two_from(largest_group + 1) / 2, USUAL_GROUP_SIZE);
    return (gpu_target){{claims, is_narrow, is_narrow, .takes_epilogue = takes_epilogue},
                        group_size,
                        largest_group,
                        local_bytes,
                        .parameter_bytes = parameter_bytes};
}

static bool needs_wide_positions(const operand *operands, int count)
{
    for (const operand *next = operands; next < operands + count; next++) {
        int64_t reach = 0;
        for (int axis = 0; axis < next->shape.rank; axis++)
            reach += llabs(next->strides[axis]) * (next->shape.dims[axis] - 1);
        if (reach >= MOST_SHORT_POSITIONS || mr_shape_size(next->shape) >= MOST_SHORT_POSITIONS)
            return true;
    }
    return false;
}

/* They may share a launch. */
static void begin_instructions(kernel_writer *writer, const instruction *first, size_t count)
{
    writer->instruction = (size_t)(first - writer->program->instructions.items);
    writer->scratch_used = 0;
    writer->is_wide = false;
    for (const instruction *kernel = first; kernel < first + count; kernel++)
        writer->is_wide |= needs_wide_positions(instruction_inputs(writer->program, kernel),
                                                kernel->input_count + kernel->output_count);
}

static void write_instruction(kernel_writer *writer, const instruction *kernel, const instruction *epilogue)
{
    begin_instructions(writer, kernel, epilogue ? 2 : 1);
    writer->epilogue = epilogue;
    planners[kernel->op].write(writer, kernel, instruction_inputs(writer->program, kernel));
    if (epilogue && writer->epilogue)
        write_instruction(writer, epilogue, NULL);
}

/* Returns how many instructions it has dealt with. */
static size_t write_next(kernel_writer *writer, size_t index)
{
    const instruction *next = &writer->program->instructions.items[index];
    size_t length = (size_t)next->block.length;
    switch (next->block.kind) {
    case BLOCK_LOOP:
        (void)LIST_PUSH(&writer->out->memory, &writer->out->launches,
                        (launch){index, next->block.turns, .length = length});
        return 1;
    case BLOCK_ROWS:
        begin_instructions(writer, next + 1, length);
        write_rows(writer, next + 1, length, next->block.turns);
        break;
    case BLOCK_EPILOGUE:
        write_instruction(writer, next + 1, next + 2);
        break;
    default:
        write_instruction(writer, next, NULL);
    }
    return 1 + length;
}

bool launches_plan(launch_list *out, error_state *error, const program *source, gpu_target *target)
{
    *out = (launch_list){.memory = {.error = error}};
    arena scratch = {.error = error};
    text empty = {.memory = &scratch};
    kernel_writer writer = {out, source, target, .definitions = empty, empty, empty};
    for (size_t index = 0; index < source->instructions.count && !error->code;) {
        index += write_next(&writer, index);
        arena_free(&scratch);
    }
    return !error->code;
}
