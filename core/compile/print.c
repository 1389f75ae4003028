/* A program as text, for people. */
#include "core/compile/program.h"

#include <inttypes.h>

static const char *const operation_names[OP_COUNT] = {
    [OP_MAP] = "map",
    [OP_REDUCE] = "reduce",
    [OP_MATMUL] = "matmul",
    [OP_GATHER] = "gather",
    [OP_SCATTER_ADD] = "scatter_add",
    [OP_UNFOLD] = "unfold",
    [OP_FOLD] = "fold",
    [OP_RANDOM] = "random",
    [OP_CONVOLUTION] = "convolution",
    [OP_CONVOLUTION_INPUT_GRADIENT] = "convolution_input_gradient",
    [OP_CONVOLUTION_KERNEL_GRADIENT] = "convolution_kernel_gradient",
    [OP_MAX_POOL] = "max_pool",
    [OP_MAX_POOL_GRADIENT] = "max_pool_gradient",
    [OP_MOMENTS] = "moments",
    [OP_LSTM] = "lstm",
    [OP_LSTM_GRADIENT] = "lstm_gradient",
    [OP_CHAIN] = "chain",
};

static void print_operand(const operand *used, text *out)
{
    static const char *const spaces[SPACE_COUNT] = {"state", "feed", "result", "arena", "constant", "part"};
    text_append(out, " %s+%" PRId64 "[", spaces[used->space], used->offset);
    for (int axis = 0; axis < used->shape.rank; axis++)
        text_append(out, "%s%" PRId64 ":%" PRId64, axis ? "," : "", used->shape.dims[axis],
                    used->strides[axis]);
    text_append(out, "]%s", dtype_is_narrow(used->dtype) ? mr_dtype_name(used->dtype) : "");
}

void program_print(const program *compiled, text *out)
{
    for (size_t i = 0; i < compiled->instructions.count; i++) {
        const instruction *kernel = &compiled->instructions.items[i];
        text_append(out, "%s", operation_names[kernel->op]);
        if (kernel->op == OP_CHAIN)
            text_append(out, " of %d in %" PRId64 " parts", kernel->chain.length, kernel->chain.parts);
        if (kernel->step_count)
            text_append(out, " of %d steps", kernel->step_count);
        for (int j = 0; j < kernel->input_count + kernel->output_count; j++) {
            text_append(out, "%s", j == kernel->input_count ? " ->" : "");
            print_operand(&instruction_inputs(compiled, kernel)[j], out);
        }
        text_append(out, "\n");
    }
}
