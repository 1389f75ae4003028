/* The pieces that architectures share. */
#include "formats/hub/architectures/network.h"

#include "core/base/text/text.h"
#include "core/layers/transformer/transformer.h"
#include "core/model/description/conventions.h"

enum {
    MOST_BLOCKS = 1000
};

const char *network_name(const network *net, const char *stem, const char *part)
{
    return stem ? arena_format(net->memory, "%s.%s", stem, part) : NULL;
}

const char *network_block(const network *net, const char *list, int index, int count)
{
    if (count > MOST_BLOCKS)
        error_set(net->config.error, MR_UNSUPPORTED, "there are %d layers, and the limit is %d", count,
                  MOST_BLOCKS);
    return index < count && object_ready(net->mr) ? arena_format(net->memory, "%s.%d", list, index) : NULL;
}

static mr_layer *donated(const network *net, mr_layer *layer)
{
    for (size_t i = 0; net->donor && !text_equal(layer->name, net->new_layer) && i < net->donor->layers.count;
         i++) {
        mr_layer *own = net->donor->layers.items[i];
        if (own->type == layer->type && text_equal(own->name, layer->name))
            return own;
    }
    return layer;
}

mr_symbol *network_call(const network *net, mr_layer *layer, mr_symbol *const *inputs)
{
    if (!object_ready(layer))
        return NULL;
    layer->conventions = &pytorch_conventions;
    return mr_call_ex(donated(net, layer), inputs);
}

static mr_symbol *add_input(network *net, mr_symbol *input)
{
    size_t count = 0;
    while (net->inputs[count])
        count++;
    return net->inputs[count] = input;
}

mr_symbol *network_images(network *net, int channels)
{
    if (channels != net->image_shape.dims[2])
        error_set(net->config.error, MR_UNSUPPORTED, "the model takes %d channels, but its images have %d",
                  channels, (int)net->image_shape.dims[2]);
    return add_input(net, mr_input(net->mr, net->image_shape, "pixel_values"));
}

static mr_symbol *add_integers(network *net, const char *name)
{
    return add_input(net, mr_input(net->mr, MR_SHAPE(MR_UNKNOWN), name, MR_INT32));
}

mr_symbol *network_ids(network *net)
{
    mr_symbol *ids = add_integers(net, "input_ids");
    if (net->task != TASK_PREDICT_NEXT) /* where padding follows all the tokens, none of which looks ahead */
        net->mask = add_integers(net, "attention_mask");
    return ids;
}

mr_symbol *network_token_types(network *net)
{
    net->has_token_types = true;
    return add_integers(net, "token_type_ids");
}

mr_symbol *network_dense(const network *net, mr_symbol *x, const char *name, int units)
{
    return APPLY(net, mr_dense(net->mr, units, .name = name), x);
}

mr_symbol *network_activated_dense(const network *net, mr_symbol *x, const char *name, int units,
                                   const char *key, const char *fallback)
{
    const char *activation = config_text(net->config, key, fallback);
    if (text_is_among(activation, MR_NAMES("gelu_new", "gelu_pytorch_tanh", "gelu_fast")))
        return APPLY(net, mr_operation(net->mr, "approximate_gelu", .name = network_name(net, name, "gelu")),
                     network_dense(net, x, name, units));
    if (!text_is_among(activation, MR_NAMES("gelu", "relu", "silu", "swish", "mish", "tanh")))
        config_refuse(net->config, key);
    return APPLY(net, mr_dense(net->mr, units, activation, name), x);
}

mr_symbol *network_layer_norm(const network *net, mr_symbol *x, const char *name, double epsilon)
{
    if (!(epsilon > 0))
        error_set(net->config.error, MR_UNSUPPORTED, "a normalization's epsilon must be above 0");
    return APPLY(net, mr_layer_normalization(net->mr, .epsilon = epsilon, .name = name), x);
}

static const char *name_after(const network *net, const mr_symbol *x, const char *part)
{
    return network_name(net, mr_symbol_describe(x).name, part);
}

mr_symbol *network_dropout(const network *net, mr_symbol *x, double rate)
{
    return rate == 0 ? x : APPLY(net, mr_dropout(net->mr, rate, .name = name_after(net, x, "dropout")), x);
}

mr_symbol *network_residual(const network *net, mr_symbol *before, mr_symbol *x)
{
    return APPLY(net, mr_add(net->mr, name_after(net, x, "add")), before, x);
}

int network_padding_id(const network *net, int fallback)
{
    bool is_none = config_number(net->config, "pad_token_id", 0) < 0; /* as in early Llamas */
    return is_none ? -1 : config_index(net->config, "pad_token_id", fallback);
}

mr_symbol *network_look_up(const network *net, mr_layer *table, mr_symbol *ids, int padding_id)
{
    mr_symbol *rows = APPLY(net, table, ids);
    if (padding_id < 0)
        return rows;
    return APPLY(net, frozen_padding_new(net->mr, padding_id, name_after(net, rows, "padding")), rows, ids);
}

mr_symbol *network_pool(const network *net, mr_symbol *steps, const char *mode)
{
    const char *name = arena_format(net->memory, "pool_%s", mode);
    return APPLY(net, sequence_pooling_new(net->mr, mode, -1, name), steps, net->mask);
}

/* transformers passes over padding tokens here even if the text itself ends with them. */
static mr_symbol *last_token(const network *net, mr_symbol *steps)
{
    mr_layer *pooling = sequence_pooling_new(net->mr, "last", network_padding_id(net, -1), "pool_last");
    return APPLY(net, pooling, steps, net->mask, net->inputs[0]);
}

mr_symbol *network_sentence_vector(const network *net, mr_symbol *steps)
{
    mr_symbol *x = network_pool(net, steps, net->pooling);
    return net->normalizes ? APPLY(net, mr_unit_normalization(net->mr, .name = "normalize"), x) : x;
}

mr_layer *network_token_table(const network *net, const char *name, int tokens, int width, bool is_tied)
{
    return is_tied ? reversible_embedding_new(net->mr, tokens, width, name)
                   : mr_embedding(net->mr, tokens, width, .name = name);
}

mr_symbol *network_causal_head(const network *net, mr_symbol *steps, mr_layer *table)
{
    if (!object_ready(table))
        return NULL;
    if (net->task == TASK_EMBED)
        return network_sentence_vector(net, steps);
    if (net->task == TASK_CLASSIFY)
        return APPLY(net, mr_dense(net->mr, net->classes, .name = "score", .use_bias = MR_SET(false)),
                     last_token(net, steps));
    if (table->type == &reversible_embedding_type)
        return APPLY(net, table, steps);
    int tokens = *(const int *)layer_option(table, "input_dim", OPTION_INT);
    return APPLY(net, mr_dense(net->mr, tokens, .name = "lm_head", .use_bias = MR_SET(false)), steps);
}
