/* The call of a MultiHeadAttention layer, some of whose arguments are options here. */
#include "checkpoints/keras/read/reader.h"

/* The places of Keras 3's parameters. Those between are masks that travel with their tensors here. */
enum {
    QUERY,
    VALUE,
    KEY,
    ATTENTION_MASK = 6,
    RETURNS_SCORES,
    IS_CAUSAL = 9,
};

json_t *keras_bind_attention(keras_reader *reader, keras_arguments *arguments)
{
    const json_t *key = keras_argument(arguments, KEY, "key");
    const json_t *mask = keras_argument(arguments, ATTENTION_MASK, "attention_mask");
    const json_t *inputs[] = {keras_argument(arguments, QUERY, "query"),
                              keras_argument(arguments, VALUE, "value"), key, mask};
    arguments->tensors.count = 0;
    arguments->has_constant = false;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if ((inputs[i] || i <= VALUE) && keras_add_tensors(&reader->memory, inputs[i], arguments) != 1)
            return json_null();
    return json_pack("{sb sb sb}", "has_attention_mask", mask != NULL, "return_attention_scores",
                     json_is_true(keras_argument(arguments, RETURNS_SCORES, "return_attention_scores")),
                     "use_causal_mask",
                     json_is_true(keras_argument(arguments, IS_CAUSAL, "use_causal_mask")));
}
