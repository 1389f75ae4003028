/* Plans OP_LSTM, OP_GRU and their gradients. See kernels/recurrence.cl. */
#include "devices/gpu/plan/planners.h"

#include "core/graph/graph.h"

#include <stdio.h>

enum {
    /* An estimate. A group reads the whole recurrent kernel at every step, and gets some 100 bytes a
     * nanosecond from the shared cache. So this many weights take 10 microseconds, as do the launches of one
     * step of a scan, whose product is spread over the device. */
    MOST_WEIGHTS = 1 << 18,

    WARP = 32,
    MOST_ITEMS = 512, /* more would leave few registers for weights */
    LEAST_SLICE_DEPTH = 16,
    MOST_HELD_DEPTH = 32,
    GROUP_REGISTERS = 1 << 16,
    NEAR_WEIGHTS = 1 << 17, /* about what a group's registers and its own cache hold */
    MOST_EXAMPLES = 4,
};

/* The members that take the operands. */
static const char *const members[OP_COUNT][LSTM_OF_INITIAL_CELL + 1] = {
    [OP_LSTM] = {"projected", "initial_output", "initial_cell", "weights", "mask", "dropout", "outputs",
                 "cells", "gates", "fed"},
    [OP_LSTM_GRADIENT] = {"gates", "cells", "initial_cell", "weights", "mask", "dropout", "of_outputs",
                          "of_cells", "of_projected", "of_initial_output", "of_initial_cell"},
    [OP_GRU] = {"projected", "initial_output", "bias", "weights", "mask", "dropout", "outputs", "last_output",
                "gates", "fed"},
    [OP_GRU_GRADIENT] = {"gates", "initial_output", "outputs", "weights", "mask", "dropout", "of_outputs",
                         "of_final", "of_projected", "of_initial_output", "of_inner"},
};

/* How a group shares out its work. */
typedef struct layout {
    int64_t units, gates;
    int64_t slices, examples;
    int64_t group_size, held_depth;
} layout;

static layout least_layout(mr_shape weights)
{
    return (layout){weights.dims[0], weights.dims[1] / weights.dims[0], .slices = 1, .examples = 1};
}

static int64_t slice_depth(layout self)
{
    return round_up(divide_up(self.units, self.slices), 4);
}

static int64_t count_strips(layout self)
{
    return self.gates * self.slices * divide_up(self.units, 4);
}

static bool fits_local_memory(const gpu_target *target, layout self)
{
    int64_t floats = self.gates * self.slices * slice_depth(self) + 4 * count_strips(self);
    return self.examples * floats * (int64_t)sizeof(float) <= target->local_bytes;
}

bool recurrence_suits(const gpu_target *target, const mr_tensor *composite)
{
    mr_shape weights = composite->inputs[GATED_KERNEL]->shape;
    return mr_shape_size(weights) <= MOST_WEIGHTS && fits_local_memory(target, least_layout(weights));
}

/* The rows of a strip for which an item has registers, beside those that nvcc needs for the rest. */
static int64_t depth_in_registers(layout self)
{
    int64_t registers = GROUP_REGISTERS / round_up(self.group_size, 4 * WARP);
    int64_t own_units = divide_up(self.examples * self.units, self.group_size);
    int64_t others = 8 * (1 + self.examples + own_units * self.gates);
    if (slice_depth(self) > MOST_HELD_DEPTH || 4 * slice_depth(self) > registers - others)
        others += 16; /* for weights that are on their way */
    return smaller(larger(0, registers - others) / 16 * 4, smaller(slice_depth(self), MOST_HELD_DEPTH));
}

static layout with_slices(const gpu_target *target, layout self)
{
    int64_t most_items = smaller(target->largest_group, MOST_ITEMS);
    for (layout finer = self; slice_depth(self) > LEAST_SLICE_DEPTH; self = finer) {
        finer.slices *= 2;
        if (count_strips(finer) > most_items || !fits_local_memory(target, finer))
            break;
    }
    self.group_size = smaller(round_up(larger(count_strips(self), self.units), WARP), most_items);
    return self;
}

/* A large GPU runs about 128 groups at once, and its shared cache keeps up with a quarter of them. */
static layout with_examples(const gpu_target *target, layout self, int64_t examples)
{
    int64_t wanted_groups = self.gates * self.units * self.units > NEAR_WEIGHTS ? 32 : 128;
    for (layout fuller = self; examples > self.examples * wanted_groups; self = fuller) {
        fuller.examples *= 2;
        if (fuller.examples > MOST_EXAMPLES || fuller.examples * self.units > 2 * self.group_size ||
            !fits_local_memory(target, fuller))
            break;
    }
    return self;
}

static layout choose_layout(const gpu_target *target, mr_shape weights, int64_t examples)
{
    layout self = with_examples(target, with_slices(target, least_layout(weights)), examples);
    self.held_depth = count_strips(self) > self.group_size ? 0 : depth_in_registers(self);
    return self;
}

/* A display's watchdog ends a launch after two seconds or more. By estimate these steps take one second on a
 * small card, which runs 16 groups at a time, each at 64 multiply-adds a nanosecond plus 2 microseconds a
 * step. */
static int64_t steps_in_a_launch(layout self, int64_t groups)
{
    int64_t step_cost = self.examples * self.gates * self.units * self.units + (1 << 17);
    return larger(1, ((int64_t)1 << 36) / (divide_up(groups, 16) * step_cost));
}

/* The recurrent kernel as gates,rows,columns, with adjoining columns. For a gradient that takes a copy, in
 * which each block is transposed. */
static operand weights_in_blocks(kernel_writer *writer, layout self, operand weights, bool is_gradient)
{
    weights.shape = MR_SHAPE(self.gates, self.units, self.units);
    weights.strides[0] = self.units;
    weights.strides[is_gradient ? 2 : 1] = self.gates * self.units;
    weights.strides[is_gradient ? 1 : 2] = 1;
    if (!is_gradient)
        return weights;
    operand copy = kernel_scratch(writer, weights.shape, MR_FLOAT32);
    write_copy(writer, &weights, &copy);
    return copy;
}

static void define_layout(kernel_writer *writer, layout self, const operand *weights)
{
    kernel_define(writer, "UNITS", self.units);
    kernel_define(writer, "GATES", self.gates);
    kernel_define(writer, "EXAMPLES", self.examples);
    kernel_define(writer, "SLICES", self.slices);
    kernel_define(writer, "SLICE_DEPTH", slice_depth(self));
    kernel_define(writer, "HELD_DEPTH", self.held_depth);
    kernel_define(writer, "GATE_STRIDE", weights->strides[0]);
    kernel_define(writer, "ROW_STRIDE", weights->strides[1]);
    kernel_define(writer, "WEIGHT_LANES", lanes_of(weights, 2));
}

static void pass_operands(kernel_writer *writer, const instruction *kernel, const operand *operands,
                          const operand *weights)
{
    const char *const *names = members[kernel->op];
    for (int i = 0; i < kernel->input_count + kernel->output_count; i++)
        kernel_pass_tensor(writer, names[i], i == GATED_KERNEL ? weights : &operands[i]);
    for (int i = 0; i < kernel->input_count; i++) {
        char flag[32];
        snprintf(flag, sizeof flag, "has_%s", names[i]);
        kernel_pass_number(writer, flag, input_is_present(&kernel->attributes, i));
    }
}

void write_recurrence(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    bool is_gradient = kernel->op == OP_LSTM_GRADIENT || kernel->op == OP_GRU_GRADIENT;
    bool is_gru = kernel->op == OP_GRU || kernel->op == OP_GRU_GRADIENT;
    int64_t steps = operands->shape.dims[0];
    int64_t examples = operands->shape.dims[1];
    layout self = choose_layout(writer->target, operands[GATED_KERNEL].shape, examples);
    operand weights = weights_in_blocks(writer, self, operands[GATED_KERNEL], is_gradient);
    int64_t groups = divide_up(examples, self.examples);
    int64_t most_steps = steps_in_a_launch(self, groups);
    for (int64_t done = 0; done < steps; done += most_steps) {
        int64_t count = smaller(most_steps, steps - done);
        int64_t first = is_gradient ? steps - done - count : done;
        define_layout(writer, self, &weights);
        kernel_define(writer, "IS_GRADIENT", is_gradient);
        kernel_define(writer, "HAS_LATE_GATES", kernel->attributes.cell == CELL_GRU_RESET_BEFORE);
        pass_operands(writer, kernel, operands, &weights);
        kernel_pass_number(writer, "all.steps", steps);
        kernel_pass_number(writer, "all.examples", examples);
        kernel_pass_number(writer, "all.first", first);
        kernel_pass_number(writer, "all.end", first + count);
        kernel_launch(writer, is_gru ? "gru" : "lstm", groups, (int)self.group_size);
    }
}
