/* The arrays that a pretrained text model reads, padded with zeros to one of a few lengths. */
#include "data/text/token_arrays.h"

#include "core/base/integers.h"

#include <string.h>

enum {
    SHORTEST_STEP = 8,
    STEPS_IN_A_DOUBLING = 4,
};

int64_t padded_length(size_t count, int64_t most)
{
    int64_t step = SHORTEST_STEP;
    while ((int64_t)count > step * 2 * STEPS_IN_A_DOUBLING)
        step *= 2;
    return smaller(round_up(larger((int64_t)count, 1), step), most);
}

static void *add_zeros(mr_element *element, const char *name, mr_dtype dtype, int64_t length)
{
    void *values = element_add(element, name, dtype, MR_SHAPE(length));
    return values ? memset(values, 0, (size_t)length * dtype_size(dtype)) : NULL;
}

static bool add_ids(mr_element *element, const char *name, const int32_t *ids, size_t count, int64_t length)
{
    int32_t *values = add_zeros(element, name, MR_INT32, length);
    if (values && count)
        memcpy(values, ids, count * sizeof *ids);
    return values != NULL;
}

bool token_arrays_for_encoder(mr_element *element, const text_model *model, const encoded_text *tokens,
                              int most)
{
    size_t count = tokens->ids.count;
    int64_t length = padded_length(count, most);
    int32_t *mask = add_ids(element, TOKEN_IDS_ARRAY, tokens->ids.items, count, length)
                        ? add_zeros(element, "inputs/attention_mask", MR_INT32, length)
                        : NULL;
    if (!mask)
        return false;
    values_fill(mask, MR_INT32, count, 1);
    return !model->has_token_types ||
           add_ids(element, "inputs/token_type_ids", tokens->types.items, tokens->types.count, length);
}

static bool has_target(const marked_tokens *tokens)
{
    for (size_t i = 1; i < tokens->ids.count; i++)
        if (!tokens->is_target || tokens->is_target[i])
            return true;
    return false;
}

/* An example with no target keeps its place, so that the dataset's size stays known. It is only padding, so
 * that it lengthens no batch. */
bool token_arrays_for_language_model(mr_element *element, const marked_tokens *tokens, int most)
{
    size_t count = has_target(tokens) ? tokens->ids.count - 1 : 0;
    int64_t length = padded_length(count, most);
    element->shortfalls |= count ? 0 : SHORTFALL_NO_TARGET;
    if (!add_ids(element, TOKEN_IDS_ARRAY, tokens->ids.items, count, length) ||
        !add_ids(element, "y", count ? tokens->ids.items + 1 : NULL, count, length))
        return false;
    float *weights = add_zeros(element, "weight", MR_FLOAT32, length);
    for (size_t i = 0; weights && i < count; i++)
        weights[i] = !tokens->is_target || tokens->is_target[i + 1] ? 1 : 0;
    return weights != NULL;
}
