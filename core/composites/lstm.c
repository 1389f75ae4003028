/* An LSTM over a whole sequence: a scan, unless the backend has one of its own. */
#include "core/composites/composites.h"

static void take_step(const void *cell, mr_tensor *projected, mr_tensor **state)
{
    const lstm_request *request = cell;
    int64_t units = tensor_dim(request->recurrent_kernel, 0);
    mr_tensor *previous = request->dropout ? mr_op_multiply(state[0], request->dropout) : state[0];
    mr_tensor *gates = mr_op_matmul(previous, request->recurrent_kernel);
    gates = mr_op_add(gates, projected);

    mr_tensor *input = request->recurrent_activation(mr_op_slice(gates, 1, 0, units, 1));
    mr_tensor *forget = request->recurrent_activation(mr_op_slice(gates, 1, units, units, 1));
    mr_tensor *candidate = request->activation(mr_op_slice(gates, 1, 2 * units, units, 1));
    mr_tensor *exposed = request->recurrent_activation(mr_op_slice(gates, 1, 3 * units, units, 1));

    mr_tensor *kept = mr_op_multiply(forget, state[1]);
    state[1] = mr_op_add(kept, mr_op_multiply(input, candidate));
    state[0] = mr_op_multiply(exposed, request->activation(state[1]));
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
    gradients[2 + KERNEL] = mr_op_matmul(op_transpose(fed, (const int[]){1, 0}), gates);
    gradients[2 + INITIAL_OUTPUT] = op_select(initial, 1, 0);
    gradients[2 + INITIAL_CELL] = op_select(initial, 1, 1);
}

static mr_tensor *or_ones(mr_tensor *x, mr_tensor *beside, mr_shape shape)
{
    return mr_op_broadcast_to(x ? x : mr_op_scalar(beside, 1), shape);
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
                              or_ones(request->mask, projected, MR_SHAPE(examples, steps)),
                              or_ones(request->dropout, projected, MR_SHAPE(examples, units))));
    if (!tensor_is_claimed(record))
        return NULL;
    mr_tensor *inputs[2 + INPUT_COUNT] = {mr_op_slice(record, 2, RECORD_OUTPUT * units, 2 * units, 1),
                                          record};
    for (int i = 0; i < INPUT_COUNT; i++)
        inputs[2 + i] = record->inputs[i];
    return op_with_gradient(lstm_gradient, inputs, COUNT_OF(inputs));
}

scan_result op_lstm(const lstm_request *request)
{
    scan_request scan = {take_step,
                         request,
                         request->projected,
                         request->mask,
                         tensor_dim(request->recurrent_kernel, 0),
                         .state_count = 2,
                         .initial = {request->initial[0], request->initial[1]}};
    for (size_t i = 0; i < scan.state_count; i++)
        scan.initial[i] = scan_initial_state(&scan, i);
    mr_tensor *states = claimed_states(request, scan.initial);
    return states ? scan_result_of(&scan, states) : op_scan(&scan);
}
