/* Exports causal attention over a cache, of open lengths, for onnx_runtimes.py. Usage: write_attention
 * OUTPUT.onnx */
#include <millrace/millrace.h>

static mr_tensor *attend(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    return mr_op_attention(inputs[0], inputs[1], inputs[1], .causal = true, .dropout = 0.5,
                           .builder = builder);
}

int main(int argc, char **argv)
{
    mr_context *mr = mr_context_new();
    mr_symbol *queries = mr_input(mr, MR_SHAPE(MR_UNKNOWN, 4, 3), "queries");
    mr_symbol *cache = mr_input(mr, MR_SHAPE(MR_UNKNOWN, 2, 3), "cache");
    mr_symbol *attended = mr_call(mr_custom_layer(mr, "Attend", attend, .name = "attended"), queries, cache);
    mr_model_save(mr_functional(MR_SYMBOLS(queries, cache), MR_SYMBOLS(attended)), argc > 1 ? argv[1] : NULL);
    return mr_context_finish(mr);
}
