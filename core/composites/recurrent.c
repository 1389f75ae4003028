/* A recurrent layer with the product of its inputs. A device that claims it can take a few examples through
 * all of the layer while they are in cache. */
#include "core/composites/gated.h"

static void take_simple_step(const void *cell, mr_tensor *projected, mr_tensor **state)
{
    const gated_request *request = cell;
    mr_tensor *fed = recurrence_fed(state[0], request->dropout);
    state[0] = request->activation(mr_op_add(projected, mr_op_matmul(fed, request->recurrent_kernel)));
}

static int64_t count_blocks(const mr_tensor *recurrent_kernel)
{
    return tensor_dim(recurrent_kernel, 1) / tensor_dim(recurrent_kernel, 0);
}

static recurrence_result project_and_recur(const recurrent_request *request)
{
    mr_tensor *x = request->inputs;
    x = mr_op_matmul(request->input_dropout ? mr_op_multiply(x, request->input_dropout) : x, request->kernel);
    gru_request steps = request->steps;
    steps.gated.projected = request->bias ? mr_op_add(x, request->bias) : x;
    int64_t blocks = count_blocks(steps.gated.recurrent_kernel);
    if (blocks > 1)
        return blocks == 3 ? op_gru(&steps) : op_lstm(&steps.gated);
    recurrence_request simple = gated_steps(&steps.gated, take_simple_step, &steps.gated, 1);
    return op_recurrence(&simple);
}

static void define_recurrent(mr_tensor *self, mr_tensor **outputs)
{
    gated_request gated = {
        .recurrent_kernel = self->inputs[RECURRENT_KERNEL],
        .initial = {input_if_present(self, RECURRENT_INITIAL_OUTPUT),
                    input_if_present(self, RECURRENT_INITIAL_CELL)},
        .mask = input_if_present(self, RECURRENT_MASK),
        .dropout = input_if_present(self, RECURRENT_DROPOUT),
        .activation = self->attributes.cell == CELL_RELU ? mr_op_relu : mr_op_tanh,
        .recurrent_activation = mr_op_sigmoid,
    };
    recurrent_request request = {
        .steps = {gated, self->attributes.cell == CELL_GRU_RESET_AFTER,
                  input_if_present(self, RECURRENT_BIAS)},
        .inputs = self->inputs[RECURRENT_INPUTS],
        .input_dropout = input_if_present(self, RECURRENT_INPUT_DROPOUT),
        .kernel = self->inputs[RECURRENT_INPUT_KERNEL],
        .bias = input_if_present(self, RECURRENT_INPUT_BIAS),
    };
    recurrence_result result = project_and_recur(&request);
    outputs[0] = result.sequences[0];
    outputs[RECURRENT_FINAL_OUTPUT - RECURRENT_OUTPUTS] = result.final[0];
    outputs[RECURRENT_FINAL_CELL - RECURRENT_OUTPUTS] = result.final[1];
}

static uint32_t absent_unless(bool is_present, int index)
{
    return (uint32_t)!is_present << index;
}

/* The blocks of units in RECURRENT_SAVED. A SimpleRNN's gradient needs only its outputs. */
static int64_t saved_blocks(cell_kind cell)
{
    return cell == CELL_LSTM ? 5 : cell == CELL_GRU_RESET_AFTER ? 4 : cell == CELL_GRU_RESET_BEFORE ? 3 : 0;
}

/* The layer itself, or if it saves too little for its gradient, another that does not. */
static mr_tensor *saving(mr_tensor *self)
{
    attributes options = self->attributes;
    if (input_is_present(&options, RECURRENT_SAVED) || !saved_blocks(options.cell))
        return self;
    options.absent_inputs ^= 1U << RECURRENT_SAVED;
    return tensor_apply(OP_RECURRENT, options, self->inputs, self->input_count);
}

static void recurrent_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *forward = saving(self);
    mr_tensor *inputs[RECURRENT_OF_INPUTS] = {
        [RECURRENT_OUTPUTS] = forward,
        [RECURRENT_OF_FINAL_OUTPUT] = upstream[RECURRENT_FINAL_OUTPUT - RECURRENT_OUTPUTS],
        [RECURRENT_OF_FINAL_CELL] = upstream[RECURRENT_FINAL_CELL - RECURRENT_OUTPUTS],
        [RECURRENT_SAVED] = saved_blocks(self->attributes.cell)
                                ? tensor_output(forward, RECURRENT_SAVED - RECURRENT_OUTPUTS)
                                : forward,
        [RECURRENT_OF_OUTPUTS] = upstream[0],
    };
    for (int i = 0; i < RECURRENT_OUTPUTS; i++)
        inputs[i] = input_if_present(self, i);
    attributes options = {.absent_inputs = fill_absent_inputs(inputs, COUNT_OF(inputs)),
                          .cell = self->attributes.cell};
    for (int i = 0; i < RECURRENT_INPUT_DROPOUT; i++)
        options.absent_inputs |= absent_unless(self->inputs[i]->wants_gradient, RECURRENT_OF_INPUTS + i);
    mr_tensor *kernel =
        forward ? tensor_apply(OP_RECURRENT_GRADIENT, options, inputs, COUNT_OF(inputs)) : NULL;
    for (size_t i = 0; i < RECURRENT_INPUT_DROPOUT; i++)
        gradients[i] = tensor_output(kernel, i);
}

/* Sets the shapes of the outputs that are present. The others stay scalars. */
static size_t present_shapes(const mr_tensor *self, const mr_shape *shapes, size_t count,
                             tensor_type *outputs)
{
    for (size_t i = 0; i < count; i++)
        if (input_is_present(&self->attributes, (int)(self->input_count + i)))
            outputs[i].shape = shapes[i];
    return count;
}

static mr_shape sequence_of_blocks(const mr_tensor *self, int64_t count)
{
    const int64_t *inputs = self->inputs[RECURRENT_INPUTS]->shape.dims;
    return MR_SHAPE(inputs[0], inputs[1], count * tensor_dim(self->inputs[RECURRENT_KERNEL], 0));
}

static size_t recurrent_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    mr_shape sequence = sequence_of_blocks(self, 1);
    mr_shape state = shape_without_first(sequence);
    mr_shape shapes[] = {sequence, state, state,
                         sequence_of_blocks(self, saved_blocks(self->attributes.cell))};
    return present_shapes(self, shapes, COUNT_OF(shapes), outputs);
}

static size_t gradient_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    mr_shape shapes[RECURRENT_INPUT_DROPOUT];
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        shapes[i] = self->inputs[i]->shape;
    return present_shapes(self, shapes, COUNT_OF(shapes), outputs);
}

static operation_cost recurrent_cost(const mr_tensor *self)
{
    const int64_t *inputs = self->inputs[RECURRENT_INPUTS]->shape.dims;
    int64_t size =
        tensor_size(self->inputs[RECURRENT_INPUT_KERNEL]) + tensor_size(self->inputs[RECURRENT_KERNEL]);
    double products = (double)inputs[0] * (double)inputs[1] * (double)size;
    return cost_with_products(self, self->op == OP_RECURRENT ? products : 2 * products);
}

OPERATION_ROW(recurrent_row, KIND_KERNEL, recurrent_shapes, recurrent_gradient, recurrent_cost, never_cut,
              KEEPS_FLOAT32, 0, define_recurrent);
OPERATION_ROW(recurrent_gradient_row, KIND_KERNEL, gradient_shapes, NULL, recurrent_cost, never_cut,
              KEEPS_FLOAT32, 0, NULL);

/* Fails for activations that make no composite. */
static bool find_cell(const gru_request *steps, cell_kind *cell)
{
    activation_fn *activation = steps->gated.activation;
    int64_t blocks = count_blocks(steps->gated.recurrent_kernel);
    if (blocks == 1) {
        *cell = activation == mr_op_relu ? CELL_RELU : CELL_TANH;
        return activation == mr_op_relu || activation == mr_op_tanh;
    }
    *cell = blocks == 4 ? CELL_LSTM : steps->resets_after ? CELL_GRU_RESET_AFTER : CELL_GRU_RESET_BEFORE;
    return gated_has_usual_activations(&steps->gated);
}

recurrence_result op_recurrent(const recurrent_request *request)
{
    const gated_request *gated = &request->steps.gated;
    if (!request->inputs || !request->kernel || !gated->recurrent_kernel)
        return (recurrence_result){0};
    cell_kind cell;
    if (!find_cell(&request->steps, &cell))
        return project_and_recur(request);
    int64_t examples = tensor_dim(request->inputs, 1);
    mr_shape state = MR_SHAPE(examples, tensor_dim(gated->recurrent_kernel, 0));
    mr_tensor *inputs[] = {
        [RECURRENT_INPUTS] = request->inputs,
        [RECURRENT_INPUT_KERNEL] = request->kernel,
        [RECURRENT_KERNEL] = gated->recurrent_kernel,
        [RECURRENT_INPUT_BIAS] = request->bias,
        [RECURRENT_BIAS] = request->steps.recurrent_bias,
        [RECURRENT_INITIAL_OUTPUT] = mr_op_broadcast_to(gated->initial[0], state),
        [RECURRENT_INITIAL_CELL] = mr_op_broadcast_to(gated->initial[1], state),
        [RECURRENT_INPUT_DROPOUT] = op_contiguous(request->input_dropout),
        [RECURRENT_DROPOUT] = op_contiguous(gated->dropout),
        [RECURRENT_MASK] =
            mr_op_broadcast_to(gated->mask, MR_SHAPE(tensor_dim(request->inputs, 0), examples)),
    };
    uint32_t absent = fill_absent_inputs(inputs, COUNT_OF(inputs)) |
                      absent_unless(cell == CELL_LSTM, RECURRENT_FINAL_CELL) |
                      absent_unless(request->expects_gradient && saved_blocks(cell), RECURRENT_SAVED);
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = op_as_float(inputs[i]);
    mr_tensor *self = tensor_apply(OP_RECURRENT, (attributes){.absent_inputs = absent, .cell = cell}, inputs,
                                   COUNT_OF(inputs));
    mr_tensor *final_cell = tensor_output(self, RECURRENT_FINAL_CELL - RECURRENT_OUTPUTS);
    return (recurrence_result){{self},
                               {tensor_output(self, RECURRENT_FINAL_OUTPUT - RECURRENT_OUTPUTS),
                                cell == CELL_LSTM ? final_cell : NULL}};
}
