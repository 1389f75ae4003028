/* A GRU over a whole sequence: a recurrence, which with the usual activations a device may claim. */
#include "core/composites/gated.h"

enum {
    UPDATE,
    RESET,
    CANDIDATE,
    BLOCK_COUNT,
    AT_RESET = BLOCK_COUNT, /* the last block of GRU_GATES */
};

typedef struct gru_cell {
    gru_request request;
    int64_t units;
    mr_tensor *gate_kernel, *candidate_kernel; /* the parts of the recurrent kernel, if it resets before */
} gru_cell;

static mr_tensor *blocks(mr_tensor *x, int64_t units, int64_t first, int64_t count)
{
    return mr_op_slice(x, -1, first * units, count * units, 1);
}

static void take_step(const void *cell, mr_tensor *projected, mr_tensor **state)
{
    const gru_cell *self = cell;
    const gated_request *gated = &self->request.gated;
    int64_t units = self->units;
    bool resets_after = self->request.resets_after;
    mr_tensor *fed = recurrence_fed(state[0], gated->dropout);
    mr_tensor *inner = mr_op_matmul(fed, resets_after ? gated->recurrent_kernel : self->gate_kernel);
    inner = self->request.recurrent_bias ? mr_op_add(inner, self->request.recurrent_bias) : inner;

    mr_tensor *kept = blocks(projected, units, UPDATE, 1);
    kept = gated->recurrent_activation(mr_op_add(kept, blocks(inner, units, UPDATE, 1)));
    mr_tensor *reset = blocks(projected, units, RESET, 1);
    reset = gated->recurrent_activation(mr_op_add(reset, blocks(inner, units, RESET, 1)));
    mr_tensor *candidate = resets_after ? mr_op_multiply(reset, blocks(inner, units, CANDIDATE, 1))
                                        : mr_op_matmul(mr_op_multiply(reset, fed), self->candidate_kernel);
    candidate = gated->activation(mr_op_add(candidate, blocks(projected, units, CANDIDATE, 1)));
    state[0] = mr_op_add(candidate, mr_op_multiply(kept, mr_op_subtract(state[0], candidate)));
}

static recurrence_result scan_steps(const gru_request *request)
{
    mr_tensor *kernel = request->gated.recurrent_kernel;
    gru_cell cell = {*request, .units = tensor_dim(kernel, 0)};
    if (!request->resets_after) {
        cell.gate_kernel = blocks(kernel, cell.units, UPDATE, 2);
        cell.candidate_kernel = blocks(kernel, cell.units, CANDIDATE, 1);
    }
    recurrence_request steps = gated_steps(&request->gated, take_step, &cell, 1);
    return op_recurrence(&steps);
}

static void define_gru(mr_tensor *self, mr_tensor **outputs)
{
    gru_request request = {gated_request_of(self), self->attributes.cell == CELL_GRU_RESET_AFTER,
                           input_if_present(self, GRU_BIAS)};
    recurrence_result result = scan_steps(&request);
    outputs[0] = result.sequences[0];
    outputs[1] = result.final[0];
}

static mr_tensor *kernel_with_optional_inputs(operation op, bool resets_after, mr_tensor **inputs,
                                              size_t count)
{
    attributes options = {.absent_inputs = fill_absent_inputs(inputs, count),
                          .cell = resets_after ? CELL_GRU_RESET_AFTER : CELL_GRU_RESET_BEFORE};
    return tensor_kernel(op, options, inputs, count);
}

/* The candidate's part of the kernel multiplied what the reset gate left. */
static mr_tensor *gradient_in_two_parts(mr_tensor *fed, mr_tensor *gates, mr_tensor *of_projected)
{
    int64_t units = tensor_dim(fed, -1);
    mr_tensor *of_gate_kernel = gated_weights_gradient(fed, blocks(of_projected, units, UPDATE, 2));
    mr_tensor *after_reset = blocks(gates, units, AT_RESET, 1);
    mr_tensor *of_candidate_kernel =
        gated_weights_gradient(after_reset, blocks(of_projected, units, CANDIDATE, 1));
    return mr_op_concatenate(TENSORS(of_gate_kernel, of_candidate_kernel), 1);
}

static void gru_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    bool resets_after = self->attributes.cell == CELL_GRU_RESET_AFTER;
    mr_tensor *gates = tensor_output(self, GRU_GATES - GRU_OUTPUTS);
    mr_tensor *fed = tensor_output(self, GRU_FED - GRU_OUTPUTS);
    mr_tensor *inputs[] = {[GRU_SAVED_GATES] = gates,
                           [GATED_INITIAL_OUTPUT] = input_if_present(self, GATED_INITIAL_OUTPUT),
                           [GRU_SAVED_OUTPUTS] = self,
                           [GATED_KERNEL] = self->inputs[GATED_KERNEL],
                           [GATED_MASK] = input_if_present(self, GATED_MASK),
                           [GATED_DROPOUT] = input_if_present(self, GATED_DROPOUT),
                           [GRU_OF_OUTPUTS] = upstream[0],
                           [GRU_OF_FINAL] = upstream[1]};
    mr_tensor *of_projected =
        kernel_with_optional_inputs(OP_GRU_GRADIENT, resets_after, inputs, COUNT_OF(inputs));
    gradients[GATED_PROJECTED] = of_projected;
    if (input_if_present(self, GATED_INITIAL_OUTPUT))
        gradients[GATED_INITIAL_OUTPUT] =
            tensor_output(of_projected, GRU_OF_INITIAL_OUTPUT - GRU_OF_PROJECTED);
    if (!resets_after) {
        gradients[GATED_KERNEL] = gradient_in_two_parts(fed, gates, of_projected);
        return;
    }
    mr_tensor *of_inner = tensor_output(of_projected, GRU_OF_INNER - GRU_OF_PROJECTED);
    gradients[GATED_KERNEL] = gated_weights_gradient(fed, of_inner);
    if (input_if_present(self, GRU_BIAS))
        gradients[GRU_BIAS] = mr_op_reshape(op_sum_axes(of_inner, 3), self->inputs[GRU_BIAS]->shape);
}

static mr_shape sequence_of_blocks(const mr_tensor *self, int64_t count)
{
    const int64_t *sequence = self->inputs[0]->shape.dims;
    return MR_SHAPE(sequence[0], sequence[1], count * tensor_dim(self->inputs[GATED_KERNEL], 0));
}

static size_t gru_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = outputs[3].shape = sequence_of_blocks(self, 1);
    outputs[1].shape = shape_without_first(outputs[0].shape);
    outputs[2].shape = sequence_of_blocks(self, BLOCK_COUNT + 1);
    return 4;
}

static size_t gradient_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = outputs[2].shape = sequence_of_blocks(self, BLOCK_COUNT);
    outputs[1].shape = shape_without_first(sequence_of_blocks(self, 1));
    return self->attributes.cell == CELL_GRU_RESET_AFTER ? 3 : 2;
}

OPERATION_ROW(gru_row, KIND_KERNEL, gru_shapes, gru_gradient, gated_cost, never_cut, KEEPS_FLOAT32, 0,
              define_gru);
OPERATION_ROW(gru_gradient_row, KIND_KERNEL, gradient_shapes, NULL, gated_cost, never_cut, KEEPS_FLOAT32, 0,
              NULL);

recurrence_result op_gru(const gru_request *request)
{
    const gated_request *gated = &request->gated;
    if (!gated->recurrent_kernel)
        return (recurrence_result){0};
    if (!gated_has_usual_activations(gated))
        return scan_steps(request);
    recurrence_request steps = gated_steps(gated, NULL, NULL, 1);
    mr_tensor *inputs[] = {
        [GATED_PROJECTED] = gated->projected,
        [GATED_INITIAL_OUTPUT] = gated->initial[0] ? recurrence_initial_state(&steps, 0) : NULL,
        [GRU_BIAS] = request->recurrent_bias,
        [GATED_KERNEL] = gated->recurrent_kernel,
        [GATED_MASK] = gated->mask,
        [GATED_DROPOUT] = gated->dropout,
    };
    mr_tensor *self = kernel_with_optional_inputs(OP_GRU, request->resets_after, inputs, COUNT_OF(inputs));
    return (recurrence_result){{self}, {tensor_output(self, GRU_FINAL - GRU_OUTPUTS)}};
}
