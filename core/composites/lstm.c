/* An LSTM over a whole sequence. Shapes are static, so its definition is the steps written out. */
#include "core/composites/composites.h"

enum {
    MOST_WRITTEN_STEPS = 20000 /* each adds dozens of tensors to the graph */
};

static void take_step(const lstm_request *request, int64_t time, mr_tensor *state[2])
{
    int64_t units = tensor_dim(request->recurrent_kernel, 0);
    mr_tensor *previous = request->dropout ? mr_op_multiply(state[0], request->dropout) : state[0];
    mr_tensor *gates = mr_op_matmul(previous, request->recurrent_kernel);
    gates = mr_op_add(gates, op_select(request->projected, 1, time));

    mr_tensor *input = request->recurrent_activation(mr_op_slice(gates, 1, 0, units, 1));
    mr_tensor *forget = request->recurrent_activation(mr_op_slice(gates, 1, units, units, 1));
    mr_tensor *candidate = request->activation(mr_op_slice(gates, 1, 2 * units, units, 1));
    mr_tensor *exposed = request->recurrent_activation(mr_op_slice(gates, 1, 3 * units, units, 1));

    mr_tensor *kept = mr_op_multiply(forget, state[1]);
    mr_tensor *cell = mr_op_add(kept, mr_op_multiply(input, candidate));
    mr_tensor *next[2] = {mr_op_multiply(exposed, request->activation(cell)), cell};
    for (int i = 0; i < 2; i++)
        state[i] = request->mask ? mr_op_where(mr_op_slice(request->mask, 1, time, 1, 1), next[i], state[i])
                                 : next[i];
}

/* Returns every step's output, and leaves the last output and cell in `state`. */
static mr_tensor *take_steps(const lstm_request *request, mr_tensor *state[2])
{
    int64_t steps = tensor_dim(request->projected, 1);
    if (steps > MOST_WRITTEN_STEPS)
        return tensor_fail(request->projected,
                           "sequences of over %d steps need the default activations, and the CPU",
                           MOST_WRITTEN_STEPS);
    mr_tensor **outputs = arena_allocate(&request->projected->graph->memory, (size_t)steps, sizeof *outputs);
    if (!outputs)
        return NULL;
    for (int64_t time = 0; time < steps; time++) {
        take_step(request, time, state);
        outputs[time] = state[0];
    }
    return op_stack(outputs, (size_t)steps, 1);
}

/* The inputs of OP_LSTM. */
enum {
    PROJECTED,
    KERNEL,
    INITIAL_OUTPUT,
    INITIAL_CELL,
    MASK,
    DROPOUT,
    INPUT_COUNT,
};

/* `self` is every step's output and cell. Its inputs are those, the record, and then the record's. */
static void lstm_gradient(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients)
{
    mr_tensor *record = self->inputs[1];
    mr_tensor **given = self->inputs + 2;
    int64_t units = tensor_dim(given[KERNEL], 0);
    int64_t size = tensor_size(given[PROJECTED]);
    int64_t carried = 2 * tensor_size(given[INITIAL_CELL]);
    mr_tensor *all = tensor_kernel(
        OP_LSTM_GRADIENT, MR_SHAPE(size + carried), (attributes){0},
        TENSORS(record, given[KERNEL], upstream, given[INITIAL_CELL], given[MASK], given[DROPOUT]));
    mr_tensor *gates = mr_op_reshape(mr_op_slice(all, 0, 0, size, 1), MR_SHAPE(MR_UNKNOWN, 4 * units));
    mr_tensor *initial = mr_op_reshape(mr_op_slice(all, 0, size, carried, 1), MR_SHAPE(MR_UNKNOWN, 2, units));
    mr_tensor *fed =
        mr_op_reshape(mr_op_slice(record, 2, RECORD_FED * units, units, 1), MR_SHAPE(MR_UNKNOWN, units));
    gradients[2 + PROJECTED] = mr_op_reshape(gates, given[PROJECTED]->shape);
    gradients[2 + KERNEL] = mr_op_matmul(mr_op_transpose(fed, (const int[]){1, 0}), gates);
    gradients[2 + INITIAL_OUTPUT] = op_select(initial, 1, 0);
    gradients[2 + INITIAL_CELL] = op_select(initial, 1, 1);
}

static mr_tensor *or_filled(mr_tensor *x, mr_tensor *beside, double value, mr_shape shape)
{
    return mr_op_broadcast_to(x ? x : mr_op_scalar(beside, value), shape);
}

/* B,T,2H: every step's output and cell, or NULL if the backend leaves the LSTM to its definition. */
static mr_tensor *claimed_states(const lstm_request *request, mr_tensor *initial[2])
{
    if (request->activation != mr_op_tanh || request->recurrent_activation != mr_op_sigmoid)
        return NULL;
    mr_tensor *projected = request->projected;
    int64_t examples = tensor_dim(projected, 0);
    int64_t steps = tensor_dim(projected, 1);
    int64_t units = tensor_dim(request->recurrent_kernel, 0);
    mr_tensor *record =
        tensor_kernel(OP_LSTM, MR_SHAPE(examples, steps, RECORD_COUNT * units), (attributes){0},
                      TENSORS(projected, request->recurrent_kernel, initial[0], initial[1],
                              or_filled(request->mask, projected, 1, MR_SHAPE(examples, steps)),
                              or_filled(request->dropout, projected, 1, MR_SHAPE(examples, units))));
    if (!tensor_is_claimed(record))
        return NULL;
    mr_tensor *inputs[2 + INPUT_COUNT] = {mr_op_slice(record, 2, RECORD_OUTPUT * units, 2 * units, 1),
                                          record};
    for (int i = 0; i < INPUT_COUNT; i++)
        inputs[2 + i] = record->inputs[i];
    return op_with_gradient(lstm_gradient, inputs, COUNT_OF(inputs));
}

lstm_result op_lstm(const lstm_request *request)
{
    lstm_result result = {0};
    mr_tensor *projected = request->projected;
    if (!projected)
        return result;
    int64_t steps = tensor_dim(projected, 1);
    mr_shape shape = MR_SHAPE(tensor_dim(projected, 0), tensor_dim(request->recurrent_kernel, 0));
    for (int i = 0; i < 2; i++)
        result.final[i] = or_filled(request->initial[i], projected, 0, shape);
    mr_tensor *states = claimed_states(request, result.final);
    if (states) {
        int64_t units = shape.dims[1];
        mr_tensor *last = op_select(states, 1, steps - 1);
        return (lstm_result){mr_op_slice(states, 2, 0, units, 1),
                             {mr_op_slice(last, 1, 0, units, 1), mr_op_slice(last, 1, units, units, 1)}};
    }
    result.sequence = take_steps(request, result.final);
    return result;
}
