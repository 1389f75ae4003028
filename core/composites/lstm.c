/* An LSTM over a whole sequence. Shapes are static, so its definition is the steps written out. */
#include "core/composites/composites.h"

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

lstm_result op_lstm(const lstm_request *request)
{
    lstm_result result = {0};
    mr_tensor *projected = request->projected;
    int64_t steps = tensor_dim(projected, 1);
    mr_tensor **outputs =
        projected ? arena_allocate(&projected->graph->memory, (size_t)steps, sizeof *outputs) : NULL;
    if (!outputs)
        return result;
    mr_shape shape = MR_SHAPE(tensor_dim(projected, 0), tensor_dim(request->recurrent_kernel, 0));
    mr_tensor *zeros = mr_op_broadcast_to(mr_op_scalar(projected, 0), shape);
    for (int i = 0; i < 2; i++)
        result.final[i] = request->initial[i] ? request->initial[i] : zeros;
    for (int64_t time = 0; time < steps; time++) {
        take_step(request, time, result.final);
        outputs[time] = result.final[0];
    }
    result.sequence = op_stack(outputs, (size_t)steps, 1);
    return result;
}
