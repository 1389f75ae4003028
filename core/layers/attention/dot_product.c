/* Attention as an operation, for users' own layers. */
#include "core/composites/composites.h"
#include "core/layers/parts.h"
#include "core/model/positions.h"

mr_tensor *mr_op_attention_ex(const mr_op_attention_options *given)
{
    mr_op_attention_options options;
    mr_tensor *queries = options_handle(given);
    if (!queries)
        return NULL;
    if (!options_copy(&options, sizeof options, given))
        return tensor_fail(queries, "the options of attention are from a newer Millrace");
    const mr_builder *builder = options.builder;
    if (builder && builder->pass->graph != queries->graph)
        return tensor_fail(queries, "attention's builder and tensors belong to two different computations");
    if (options.dropout != 0 && !builder)
        return tensor_fail(queries, "attention with dropout needs random numbers; set its .builder");
    attention_request request = {queries,
                                 options.keys,
                                 options.values,
                                 options.query_mask,
                                 options.key_mask,
                                 options.mask,
                                 options.bias,
                                 options.scale,
                                 options.causal ? CAUSAL_FROM_END : CAUSAL_NONE,
                                 EMPTY_ZEROS,
                                 options.dropout,
                                 builder && builder->training ? builder->pass->random_key : NULL};
    return builder ? builder_attend(builder, &request) : op_attention(&request, NULL);
}
