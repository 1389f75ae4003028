/* Exports a model with scans and large ids, for onnx_runtimes.py. Usage: write_loops OUTPUT.onnx */
#include <millrace/millrace.h>

static mr_tensor *decay(mr_tensor *const *inputs, mr_tensor **states, void *user_data)
{
    (void)user_data;
    return states[0] = mr_op_add(mr_op_affine(states[0], 0.5, 0), inputs[0]);
}

static mr_tensor *decay_along_a_row(mr_tensor *const *inputs, mr_tensor **states, void *user_data)
{
    (void)user_data;
    return mr_op_scan(inputs[0], decay, states, 1);
}

/* One state goes through all the rows, from the last, and through each from its start. */
static mr_tensor *decay_through_rows(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder, (void)user_data;
    mr_tensor *state = mr_op_mean(mr_op_mean(inputs[0], 2), 1);
    return mr_op_scan(inputs[0], decay_along_a_row, &state, 1, .reverse = true);
}

static mr_tensor *count_changes(mr_tensor *const *inputs, mr_tensor **states, void *user_data)
{
    (void)user_data;
    states[1] = mr_op_add(states[1], mr_op_affine(mr_op_equal(inputs[0], states[0]), -1, 1));
    states[0] = inputs[0];
    return states[1];
}

static mr_tensor *number_the_runs(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder, (void)user_data;
    mr_tensor *first = mr_op_reshape(mr_op_slice(inputs[0], 1, 0, 1, 1), MR_SHAPE(MR_UNKNOWN));
    mr_tensor *states[] = {first, mr_op_subtract(first, mr_op_scalar(first, 16777217))};
    return mr_op_cast(mr_op_scan(inputs[0], count_changes, states, 2), MR_INT32);
}

int main(int argc, char **argv)
{
    mr_context *mr = mr_context_new();
    mr_symbol *rows = mr_input(mr, MR_SHAPE(MR_UNKNOWN, 3), "rows");
    mr_symbol *ids = mr_input(mr, MR_SHAPE(MR_UNKNOWN), "ids", MR_INT32);
    mr_symbol *decayed = mr_call(mr_custom_layer(mr, "Decay", decay_through_rows, .name = "decayed"), rows);
    mr_symbol *runs = mr_call(mr_custom_layer(mr, "Runs", number_the_runs, .name = "runs"), ids);
    mr_model_save(mr_functional(MR_SYMBOLS(rows, ids), MR_SYMBOLS(decayed, runs)), argc > 1 ? argv[1] : NULL);
    return mr_context_finish(mr);
}
