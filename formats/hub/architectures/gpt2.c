/* GPT-2 (Radford and others, 2019). */
#include "formats/hub/architectures/architecture.h"

#include <math.h>

static mr_symbol *normalize(const network *net, mr_symbol *x, const char *name)
{
    return network_layer_norm(net, x, name, config_number(net->config, "layer_norm_epsilon", 1e-5));
}

static mr_layer *attention(const network *net, const char *name, int width, int index)
{
    configuration config = net->config;
    int heads = config_size(config, "num_attention_heads", config_size(config, "n_head", 12));
    double scale = config_flag(config, "scale_attn_weights", true) ? sqrt((double)heads / width) : 1;
    if (config_flag(config, "scale_attn_by_inverse_layer_idx", false))
        scale /= index + 1;
    return mr_self_attention(net->mr, heads, .causal = true,
                             .dropout = config_number(config, "attn_pdrop", 0.1), .scale = scale,
                             .name = name);
}

static mr_symbol *block(const network *net, mr_symbol *x, const char *stem, int width, int index)
{
    double dropout = config_number(net->config, "resid_pdrop", 0.1);
    mr_symbol *inner = normalize(net, x, network_name(net, stem, "ln_1"));
    inner = APPLY(net, attention(net, network_name(net, stem, "attn"), width, index), inner, net->mask);
    x = network_residual(net, x, network_dropout(net, inner, dropout));
    inner = normalize(net, x, network_name(net, stem, "ln_2"));
    inner = network_activated_dense(net, inner, network_name(net, stem, "mlp.c_fc"),
                                    config_size(net->config, "n_inner", 4 * width), "activation_function",
                                    "gelu_new");
    inner = network_dense(net, inner, network_name(net, stem, "mlp.c_proj"), width);
    return network_residual(net, x, network_dropout(net, inner, dropout));
}

static mr_symbol *build(network *net)
{
    configuration config = net->config;
    int width = config_size(config, "hidden_size", config_size(config, "n_embd", 768));
    int depth = config_size(config, "num_hidden_layers", config_size(config, "n_layer", 12));
    net->positions = config_size(config, "max_position_embeddings", config_size(config, "n_positions", 1024));
    mr_layer *tokens = network_token_table(net, "wte", config_size(config, "vocab_size", 50257), width,
                                           config_flag(config, "tie_word_embeddings", true));
    mr_symbol *ids = network_ids(net);
    mr_symbol *x = APPLY(net, tokens, ids);
    x = network_residual(
        net, x, APPLY(net, mr_position_embedding(net->mr, net->positions, width, .name = "wpe"), ids));
    x = network_dropout(net, x, config_number(config, "embd_pdrop", 0.1));
    const char *stem;
    for (int i = 0; (stem = network_block(net, "h", i, depth)); i++)
        x = block(net, x, stem, width, i);
    return network_causal_head(net, normalize(net, x, "ln_f"), tokens);
}

static const projection_name projections[] = {
    {"query", "c_attn", 0, 3},
    {"key", "c_attn", 1, 3},
    {"value", "c_attn", 2, 3},
    {"output", .theirs = "c_proj"},
    {0},
};

const architecture gpt2_architecture = {"gpt2",
                                        build,
                                        .learning_rate = 5e-5,
                                        .class_stem = "GPT2",
                                        .language_model_class = "GPT2LMHeadModel",
                                        .prefix = "transformer.",
                                        .classifier = "score",
                                        .head = MR_NAMES("lm_head"),
                                        .projections = projections,
                                        .has_inputs_first = true,
                                        .unused = MR_NAMES("h.*.attn.bias", "h.*.attn.masked_bias")};
