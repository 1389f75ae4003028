/* BERT (Devlin and others, 2018), and RoBERTa and XLM-RoBERTa, which count positions and classify otherwise.
 */
#include "formats/hub/architectures/architecture.h"

typedef struct bert {
    network *net;
    bool is_roberta;
    int width;
    double dropout, epsilon;
} bert;

static mr_symbol *embed(const bert *self)
{
    network *net = self->net;
    configuration config = net->config;
    int tokens = config_size(config, "vocab_size", self->is_roberta ? 50265 : 30522);
    int rows = config_size(config, "max_position_embeddings", 512);
    int padding_id = config_index(config, "pad_token_id", self->is_roberta ? 1 : 0);
    net->positions = self->is_roberta ? rows - padding_id - 1 : rows;
    if (net->positions < 1)
        error_set(config.error, MR_BAD_DATA, "max_position_embeddings leaves no position after pad_token_id");

    mr_symbol *ids = network_ids(net);
    mr_symbol *words =
        network_look_up(net, mr_embedding(net->mr, tokens, self->width, .name = "embeddings.word_embeddings"),
                        ids, padding_id);
    mr_layer *type_table = mr_embedding(net->mr, config_size(config, "type_vocab_size", 2), self->width,
                                        .name = "embeddings.token_type_embeddings");
    mr_symbol *types = self->is_roberta
                           ? APPLY(net, mr_operation(net->mr, "zeros_like", .name = "embeddings.zeros"), ids)
                           : network_token_types(net);
    mr_layer *position_table = mr_position_embedding(
        net->mr, rows, self->width, {self->is_roberta, padding_id}, .name = "embeddings.position_embeddings");
    types = APPLY(net, type_table, types);
    mr_symbol *positions = network_look_up(net, position_table, ids, self->is_roberta ? padding_id : -1);
    mr_symbol *x = APPLY(net, mr_add(net->mr, "embeddings.add"), words, types, positions);
    return network_dropout(net, network_layer_norm(net, x, "embeddings.LayerNorm", self->epsilon),
                           self->dropout);
}

static mr_symbol *add_and_normalize(const bert *self, mr_symbol *before, mr_symbol *x, const char *name)
{
    x = network_residual(self->net, before, network_dropout(self->net, x, self->dropout));
    return network_layer_norm(self->net, x, name, self->epsilon);
}

static mr_symbol *block(const bert *self, mr_symbol *x, const char *stem)
{
    const network *net = self->net;
    mr_layer *attention =
        mr_self_attention(net->mr, config_size(net->config, "num_attention_heads", 12),
                          .dropout = config_number(net->config, "attention_probs_dropout_prob", 0.1),
                          .name = network_name(net, stem, "attention"));
    x = add_and_normalize(self, x, APPLY(net, attention, x, net->mask),
                          network_name(net, stem, "attention.output.LayerNorm"));
    mr_symbol *inner =
        network_activated_dense(net, x, network_name(net, stem, "intermediate.dense"),
                                config_size(net->config, "intermediate_size", 3072), "hidden_act", "gelu");
    inner = network_dense(net, inner, network_name(net, stem, "output.dense"), self->width);
    return add_and_normalize(self, x, inner, network_name(net, stem, "output.LayerNorm"));
}

static mr_symbol *classify(const bert *self, mr_symbol *steps)
{
    const network *net = self->net;
    double dropout = config_number(net->config, "classifier_dropout", self->dropout);
    mr_symbol *x = network_dropout(net, network_pool(net, steps, "first"), self->is_roberta ? dropout : 0);
    x = APPLY(net,
              mr_dense(net->mr, self->width, "tanh", self->is_roberta ? "classifier.dense" : "pooler.dense"),
              x);
    return network_dense(net, network_dropout(net, x, dropout),
                         self->is_roberta ? "classifier.out_proj" : "classifier", net->classes);
}

static mr_symbol *build(network *net, bool is_roberta)
{
    configuration config = net->config;
    config_expect(config, "position_embedding_type", "\"absolute\"");
    config_expect(config, "is_decoder", "false");
    bert self = {net, is_roberta, config_size(config, "hidden_size", 768),
                 config_number(config, "hidden_dropout_prob", 0.1),
                 config_number(config, "layer_norm_eps", 1e-12)};
    mr_symbol *x = embed(&self);
    int depth = config_size(config, "num_hidden_layers", 12);
    const char *stem;
    for (int i = 0; (stem = network_block(net, "encoder.layer", i, depth)); i++)
        x = block(&self, x, stem);
    return net->task == TASK_CLASSIFY ? classify(&self, x) : network_sentence_vector(net, x);
}

static mr_symbol *build_bert(network *net)
{
    return build(net, false);
}

static mr_symbol *build_roberta(network *net)
{
    return build(net, true);
}

static const projection_name projections[] = {
    {"query", .theirs = "self.query"},
    {"key", .theirs = "self.key"},
    {"value", .theirs = "self.value"},
    {"output", .theirs = "output.dense"},
    {0},
};

static const char *const unused[] = {
    "embeddings.position_ids", "embeddings.token_type_ids", "pooler.*", "cls.*", "lm_head.*", NULL};

const architecture bert_architecture = {"bert",
                                        build_bert,
                                        .learning_rate = 5e-5,
                                        .class_stem = "Bert",
                                        .prefix = "bert.",
                                        .classifier = "classifier",
                                        .projections = projections,
                                        .unused = unused};

#define ROBERTA \
    build_roberta, .learning_rate = 2e-5, .prefix = "roberta.", .classifier = "classifier.out_proj", \
                   .head = MR_NAMES("classifier.dense"), .projections = projections, .unused = unused

const architecture roberta_architecture = {"roberta", ROBERTA, .class_stem = "Roberta"};
const architecture xlm_roberta_architecture = {"xlm-roberta", ROBERTA, .class_stem = "XLMRoberta"};
