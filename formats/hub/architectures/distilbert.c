/* DistilBERT (Sanh and others, 2019). */
#include "formats/hub/architectures/architecture.h"

#define EPSILON 1e-12

static mr_symbol *embed(network *net, int width)
{
    configuration config = net->config;
    net->positions = config_size(config, "max_position_embeddings", 512);
    int tokens = config_size(config, "vocab_size", 30522);
    mr_symbol *ids = network_ids(net);
    mr_symbol *words =
        network_look_up(net, mr_embedding(net->mr, tokens, width, .name = "embeddings.word_embeddings"), ids,
                        network_padding_id(net, 0));
    mr_symbol *positions = APPLY(
        net, mr_position_embedding(net->mr, net->positions, width, .name = "embeddings.position_embeddings"),
        ids);
    mr_symbol *x =
        network_layer_norm(net, network_residual(net, words, positions), "embeddings.LayerNorm", EPSILON);
    return network_dropout(net, x, config_number(config, "dropout", 0.1));
}

static mr_symbol *block(const network *net, mr_symbol *x, const char *stem, int width)
{
    configuration config = net->config;
    int heads = config_size(config, "num_attention_heads", config_size(config, "n_heads", 12));
    mr_layer *attention =
        mr_self_attention(net->mr, heads, .dropout = config_number(config, "attention_dropout", 0.1),
                          .name = network_name(net, stem, "attention"));
    x = network_residual(net, x, APPLY(net, attention, x, net->mask));
    x = network_layer_norm(net, x, network_name(net, stem, "sa_layer_norm"), EPSILON);
    mr_symbol *inner = network_activated_dense(net, x, network_name(net, stem, "ffn.lin1"),
                                               config_size(config, "hidden_dim", 3072), "activation", "gelu");
    inner = network_dense(net, inner, network_name(net, stem, "ffn.lin2"), width);
    x = network_residual(net, x, network_dropout(net, inner, config_number(config, "dropout", 0.1)));
    return network_layer_norm(net, x, network_name(net, stem, "output_layer_norm"), EPSILON);
}

static mr_symbol *build(network *net)
{
    configuration config = net->config;
    int width = config_size(config, "hidden_size", config_size(config, "dim", 768));
    int depth = config_size(config, "num_hidden_layers", config_size(config, "n_layers", 6));
    mr_symbol *x = embed(net, width);
    const char *stem;
    for (int i = 0; (stem = network_block(net, "transformer.layer", i, depth)); i++)
        x = block(net, x, stem, width);
    if (net->task != TASK_CLASSIFY)
        return network_sentence_vector(net, x);
    x = network_pool(net, x, "first");
    x = APPLY(net, mr_dense(net->mr, width, "relu", "pre_classifier"), x);
    x = network_dropout(net, x, config_number(config, "seq_classif_dropout", 0.2));
    return network_dense(net, x, "classifier", net->classes);
}

static const projection_name projections[] = {
    {"query", .theirs = "q_lin"},
    {"key", .theirs = "k_lin"},
    {"value", .theirs = "v_lin"},
    {"output", .theirs = "out_lin"},
    {0},
};

const architecture distilbert_architecture = {"distilbert",
                                              build,
                                              .learning_rate = 5e-5,
                                              .class_stem = "DistilBert",
                                              .prefix = "distilbert.",
                                              .classifier = "classifier",
                                              .head = MR_NAMES("pre_classifier"),
                                              .projections = projections,
                                              .unused = MR_NAMES("embeddings.position_ids", "vocab_*")};
