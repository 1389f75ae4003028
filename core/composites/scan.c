/* A recurrence over a sequence. Shapes are static, so its definition is the steps written out. */
#include "core/composites/scan.h"

enum {
    MOST_WRITTEN_STEPS = 20000 /* each adds dozens of tensors to the graph */
};

mr_tensor *scan_initial_state(const scan_request *request, size_t index)
{
    mr_tensor *given = request->initial[index];
    return mr_op_broadcast_to(given ? given : mr_op_scalar(request->sequence, 0),
                              MR_SHAPE(tensor_dim(request->sequence, 0), request->units));
}

scan_result scan_result_of(const scan_request *request, mr_tensor *states)
{
    scan_result result = {.sequence = mr_op_slice(states, 2, 0, request->units, 1)};
    mr_tensor *last = op_select(states, 1, tensor_dim(states, 1) - 1);
    for (size_t i = 0; i < request->state_count; i++)
        result.final[i] = mr_op_slice(last, 1, (int64_t)i * request->units, request->units, 1);
    return result;
}

/* `is_real` is B,1, or NULL if no step is padding. */
static void take_step(const scan_request *request, mr_tensor *input, mr_tensor *is_real, mr_tensor **states)
{
    mr_tensor *next[MOST_STATES] = {states[0], states[1]};
    request->step(request->cell, input, next);
    for (size_t i = 0; i < request->state_count; i++)
        states[i] = is_real ? mr_op_where(is_real, next[i], states[i]) : next[i];
}

/* Returns every step's first state, and leaves the last step's in `states`. */
static mr_tensor *write_out(const scan_request *request, mr_tensor *mask, mr_tensor **states)
{
    int64_t steps = tensor_dim(request->sequence, 1);
    if (steps > MOST_WRITTEN_STEPS)
        return tensor_fail(
            request->sequence,
            "sequences of over %d steps need an LSTM with the default activations, and the CPU",
            MOST_WRITTEN_STEPS);
    mr_tensor **outputs = arena_allocate(&request->sequence->graph->memory, (size_t)steps, sizeof *outputs);
    if (!outputs)
        return NULL;
    for (int64_t time = 0; time < steps; time++) {
        take_step(request, op_select(request->sequence, 1, time), op_select(mask, 1, time), states);
        outputs[time] = states[0];
    }
    return op_stack(outputs, (size_t)steps, 1);
}

static mr_tensor *argument_from(mr_tensor *source)
{
    return tensor_new(OP_SCAN_ARGUMENT, MR_SHAPE(tensor_dim(source, 0), tensor_dim(source, -1)),
                      TENSORS(source));
}

static mr_tensor *write_once(const scan_request *request, mr_tensor *mask, mr_tensor **states)
{
    mr_tensor *inputs[2 + 2 * MOST_STATES] = {argument_from(request->sequence)};
    size_t count = 1;
    if (mask)
        inputs[count++] = argument_from(mask);
    for (size_t i = 0; i < request->state_count; i++)
        inputs[count++] = states[i] = argument_from(states[i]);
    take_step(request, inputs[0], mask ? inputs[1] : NULL, states);
    for (size_t i = 0; i < request->state_count; i++)
        inputs[count++] = states[i];
    mr_shape shape = request->sequence->shape;
    shape.dims[2] = (int64_t)request->state_count * request->units;
    return tensor_new(OP_SCAN, shape, inputs, count);
}

scan_result op_scan(const scan_request *request)
{
    scan_result result = {0};
    if (!request->sequence)
        return result;
    for (size_t i = 0; i < request->state_count; i++)
        result.final[i] = scan_initial_state(request, i);
    mr_tensor *mask = mr_op_expand_dims(request->mask, -1);
    if (tensor_is_claimed(&(mr_tensor){.graph = request->sequence->graph, .op = OP_SCAN}))
        return scan_result_of(request, write_once(request, mask, result.final));
    result.sequence = write_out(request, mask, result.final);
    return result;
}
