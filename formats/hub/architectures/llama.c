/* Llama (Touvron and others, 2023), and Qwen2, which has biases on its queries, keys and values. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "formats/hub/architectures/architecture.h"

#include <math.h>

enum {
    MOST_HEAD_DIM = 4096
};

/* Llama 3.1 slows the pairs whose wavelength nears the length that it was first trained on. */
static double slow_long_waves(configuration rope, double frequency, int positions)
{
    double low = config_number(rope, "low_freq_factor", 1), high = config_number(rope, "high_freq_factor", 4);
    double turns = config_size(rope, "original_max_position_embeddings", positions) * frequency / (2 * M_PI);
    double kept = fmin(fmax((turns - low) / (high - low), 0), 1);
    return frequency * (kept + (1 - kept) / config_number(rope, "factor", 1));
}

static mr_numbers rotary_frequencies(const network *net, int head_dim)
{
    const char *key = config_value(net->config, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    configuration rope = {config_value(net->config, key), net->config.error};
    const char *type = config_text(rope, "rope_type", config_text(rope, "type", "default"));
    if (!text_is_among(type, MR_NAMES("default", "linear", "llama3")) ||
        (rope.keys && !json_is_object(rope.keys)) || !(config_number(rope, "factor", 1) > 0))
        config_refuse(net->config, key);
    config_expect(net->config, "partial_rotary_factor", "1");
    config_expect(rope, "partial_rotary_factor", "1");
    double base = config_number(rope, "rope_theta", config_number(net->config, "rope_theta", 10000));
    if (!(base > 0))
        error_set(rope.error, MR_BAD_DATA, "rope_theta is %g, but must be above 0", base);

    size_t pairs = ((size_t)head_dim + 1) / 2;
    double *frequencies = rope.error->code ? NULL : arena_allocate(net->memory, pairs, sizeof *frequencies);
    for (size_t i = 0; frequencies && i < pairs; i++) {
        frequencies[i] = pow(base, -(double)i / (double)pairs);
        if (text_equal(type, "linear"))
            frequencies[i] /= config_number(rope, "factor", 1);
        if (text_equal(type, "llama3"))
            frequencies[i] = slow_long_waves(rope, frequencies[i], net->positions);
    }
    return (mr_numbers){frequencies ? pairs : 0, frequencies};
}

static mr_self_attention_options attention_options(const network *net, int width, bool is_qwen)
{
    configuration config = net->config;
    int heads = config_size(config, "num_attention_heads", 32);
    int head_dim = config_size(config, "head_dim", width / heads);
    if (head_dim > MOST_HEAD_DIM)
        error_set(config.error, MR_UNSUPPORTED, "head_dim is %d, and the limit is %d", head_dim,
                  MOST_HEAD_DIM);
    bool has_bias = !is_qwen && config_flag(config, "attention_bias", false);
    return (mr_self_attention_options){sizeof(mr_self_attention_options),
                                       net->mr,
                                       heads,
                                       head_dim,
                                       config_size(config, "num_key_value_heads", heads),
                                       .causal = true,
                                       .dropout = config_number(config, "attention_dropout", 0),
                                       .frequencies = rotary_frequencies(net, head_dim),
                                       .use_bias = MR_SET(has_bias || is_qwen),
                                       .use_output_bias = MR_SET(has_bias)};
}

static mr_symbol *normalize(const network *net, mr_symbol *x, const char *name)
{
    return APPLY(net, mr_rms_normalization(net->mr, config_number(net->config, "rms_norm_eps", 1e-6), name),
                 x);
}

static mr_symbol *block(const network *net, mr_symbol *x, const char *stem,
                        mr_self_attention_options attention)
{
    attention.name = network_name(net, stem, "self_attn");
    mr_symbol *inner = normalize(net, x, network_name(net, stem, "input_layernorm"));
    x = network_residual(net, x, APPLY(net, mr_self_attention_ex(&attention), inner, net->mask));
    inner = normalize(net, x, network_name(net, stem, "post_attention_layernorm"));
    mr_layer *feed_forward = mr_gated_feed_forward(
        net->mr, config_size(net->config, "intermediate_size", 11008),
        config_text(net->config, "hidden_act", "silu"), MR_SET(config_flag(net->config, "mlp_bias", false)),
        network_name(net, stem, "mlp"));
    return network_residual(net, x, APPLY(net, feed_forward, inner));
}

static void refuse_other_layers(configuration config)
{
    if (!text_is_among(config_text(config, "hidden_act", "silu"), MR_NAMES("silu", "swish", "gelu", "relu")))
        config_refuse(config, "hidden_act");
    config_expect(config, "use_sliding_window", "false");
    const json_t *types = config_value(config, "layer_types");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (!text_equal(json_string_value(json_array_get(types, i)), "full_attention"))
            config_refuse(config, "layer_types");
}

static mr_symbol *build(network *net, bool is_qwen)
{
    configuration config = net->config;
    refuse_other_layers(config);
    int width = config_size(config, "hidden_size", 4096);
    int depth = config_size(config, "num_hidden_layers", 32);
    net->positions = config_size(config, "max_position_embeddings", is_qwen ? 32768 : 2048);
    mr_self_attention_options attention = attention_options(net, width, is_qwen);
    mr_layer *tokens =
        network_token_table(net, "embed_tokens", config_size(config, "vocab_size", is_qwen ? 151936 : 32000),
                            width, config_flag(config, "tie_word_embeddings", false));
    mr_symbol *x = network_look_up(net, tokens, network_ids(net), network_padding_id(net, -1));
    const char *stem;
    for (int i = 0; (stem = network_block(net, "layers", i, depth)); i++)
        x = block(net, x, stem, attention);
    return network_causal_head(net, normalize(net, x, "norm"), tokens);
}

static mr_symbol *build_llama(network *net)
{
    return build(net, false);
}

static mr_symbol *build_qwen2(network *net)
{
    return build(net, true);
}

static const projection_name projections[] = {
    {"query", .theirs = "q_proj"},   {"key", .theirs = "k_proj"},
    {"value", .theirs = "v_proj"},   {"output", .theirs = "o_proj"},
    {"gate", .theirs = "gate_proj"}, {"up", .theirs = "up_proj"},
    {"down", .theirs = "down_proj"}, {0},
};

#define LLAMA \
    .learning_rate = 5e-5, .prefix = "model.", .classifier = "score", .head = MR_NAMES("lm_head"), \
    .projections = projections, .unused = MR_NAMES("*rotary_emb.inv_freq")

const architecture llama_architecture = {"llama", build_llama, LLAMA, .class_stem = "Llama",
                                         .language_model_class = "LlamaForCausalLM"};
const architecture qwen2_architecture = {"qwen2", build_qwen2, LLAMA, .class_stem = "Qwen2",
                                         .language_model_class = "Qwen2ForCausalLM"};
