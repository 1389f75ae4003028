/* mr_op_scan: a scan along the axis after the batch's, with a user's step. */
#include "core/context/object.h"
#include "core/loops/scan.h"

mr_tensor *swap_batch_and_time(mr_tensor *x)
{
    if (x && x->shape.rank < 2)
        return tensor_fail(x, "a sequence needs an axis for the batch and one for the steps, but one is %s",
                           shape_text(x->shape).text);
    return op_transpose(x, (const int[MR_MAX_RANK]){1, 0, 2, 3, 4, 5, 6, 7});
}

static bool check_options(const mr_op_scan_options *options)
{
    if (!options->step)
        return tensor_fail(options->sequence, "a scan has no step; give it a function");
    if ((options->state_count && !options->states) || (options->other_count && !options->others))
        return tensor_fail(options->sequence, "a scan is given a count of states or sequences, but no list");
    return ((options->state_count || !options->states) && (options->other_count || !options->others)) ||
           tensor_fail(options->sequence,
                       "a scan is given a list of states or sequences, but not their count");
}

static bool are_present(mr_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!tensors[i])
            return false;
    return true;
}

/* Returns the step's output, and leaves its states in `states`. */
static mr_tensor *build_step(const mr_op_scan_options *options, scan *loop, mr_tensor **states)
{
    arena *memory = &loop->graph->memory;
    mr_tensor **inputs = arena_allocate(memory, 1 + options->other_count, sizeof *inputs);
    mr_tensor **next = arena_allocate(memory, options->state_count, sizeof *next);
    if (!inputs || !next)
        return NULL;
    for (size_t i = 0; i <= options->other_count; i++)
        inputs[i] = scan_input(loop, swap_batch_and_time(i ? options->others[i - 1] : options->sequence));
    for (size_t i = 0; i < options->state_count; i++)
        next[i] = states[i] = scan_state(loop, options->states[i]);
    if (!are_present(inputs, 1 + options->other_count) || !are_present(states, options->state_count))
        return tensor_fail(options->sequence, "a sequence or an initial state of a scan is NULL");
    mr_tensor *output = options->step(inputs, next, options->user_data);
    if (!output || !are_present(next, options->state_count))
        return tensor_fail(options->sequence, "the step of a scan gave NULL as its output or as a state");
    if (!output->shape.rank || tensor_dim(output, 0) != tensor_dim(options->sequence, 0))
        return tensor_fail(output, "the step of a scan gives %s, but its first axis must be the batch",
                           shape_text(output->shape).text);
    for (size_t i = 0; i < options->state_count; i++)
        scan_update(loop, states[i], next[i]);
    return output;
}

mr_tensor *mr_op_scan_ex(const mr_op_scan_options *given)
{
    mr_op_scan_options options;
    mr_tensor *sequence = options_handle(given);
    if (!sequence)
        return NULL;
    if (!options_copy(&options, sizeof options, given))
        return tensor_fail(sequence, "the options of a scan are from a newer Millrace");
    graph *g = sequence->graph;
    mr_tensor **states = arena_allocate(&g->memory, options.state_count, sizeof *states);
    if (!states || !check_options(&options) || !swap_batch_and_time(sequence))
        return NULL;
    scan loop = scan_begin(g, tensor_dim(sequence, 1), options.reverse);
    mr_tensor *output = build_step(&options, &loop, states);
    scan_keep(&loop, output);
    scan_end(&loop);
    for (size_t i = 0; i < options.state_count; i++)
        options.states[i] = scan_final(&loop, states[i]);
    return swap_batch_and_time(scan_stacked(&loop, output));
}
