/* The vision transformer (Dosovitskiy and others, 2020), as transformers and timm name its parts. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/layers/transformer/transformer.h"
#include "formats/hub/architectures/architecture.h"

#include <string.h>

typedef struct vit_names {
    const char *patches, *token, *positions, *blocks, *last_norm, *classifier;
    const char *first_norm, *attention, *second_norm, *widen, *narrow; /* within a block */
} vit_names;

typedef struct vit {
    const vit_names *names;
    int channels, image[2], patch[2];
    int width, depth, heads, inner_width;
    bool has_attention_bias;
    double epsilon, dropout, attention_dropout;
} vit;

static mr_symbol *embed(network *net, const vit *self)
{
    mr_shape given = net->image_shape;
    if (given.dims[0] != self->image[0] || given.dims[1] != self->image[1])
        error_set(net->config.error, MR_UNSUPPORTED,
                  "the model has positions for %dx%d pixels, but its images are %s", self->image[0],
                  self->image[1], shape_text(given).text);
    mr_layer *cut = mr_conv2d(net->mr, self->width, {self->patch[0], self->patch[1]},
                              {self->patch[0], self->patch[1]}, .name = self->names->patches);
    mr_symbol *x = APPLY(net, cut, network_images(net, self->channels));
    x = APPLY(net, mr_reshape(net->mr, MR_SHAPE(MR_UNKNOWN, self->width), .name = "patches"), x);
    x = APPLY(net, class_token_new(net->mr, self->names->token), x);
    int steps = (int)mr_symbol_describe(x).shape.dims[1];
    mr_layer *positions = mr_position_embedding(net->mr, steps, self->width, .name = self->names->positions);
    return network_dropout(net, network_residual(net, x, APPLY(net, positions, x)), self->dropout);
}

static mr_symbol *block(const network *net, const vit *self, mr_symbol *x, const char *stem)
{
    const vit_names *names = self->names;
    mr_symbol *inner = network_layer_norm(net, x, network_name(net, stem, names->first_norm), self->epsilon);
    mr_layer *attention = mr_self_attention(net->mr, self->heads, .dropout = self->attention_dropout,
                                            .use_bias = MR_SET(self->has_attention_bias),
                                            .name = network_name(net, stem, names->attention));
    x = network_residual(net, x, network_dropout(net, APPLY(net, attention, inner), self->dropout));
    inner = network_layer_norm(net, x, network_name(net, stem, names->second_norm), self->epsilon);
    inner = network_activated_dense(net, inner, network_name(net, stem, names->widen), self->inner_width,
                                    "hidden_act", "gelu");
    inner = network_dense(net, inner, network_name(net, stem, names->narrow), self->width);
    return network_residual(net, x, network_dropout(net, inner, self->dropout));
}

static mr_symbol *build(network *net, const vit *self)
{
    mr_symbol *x = embed(net, self);
    const char *stem;
    for (int i = 0; (stem = network_block(net, self->names->blocks, i, self->depth)); i++)
        x = block(net, self, x, stem);
    x = APPLY(net, mr_operation(net->mr, "get_item", .index = ":, 0", .name = "pool_first"), x);
    x = network_layer_norm(net, x, self->names->last_norm, self->epsilon);
    return net->task == TASK_CLASSIFY ? network_dense(net, x, self->names->classifier, net->classes) : x;
}

/* transformers */

static mr_symbol *build_of_transformers(network *net)
{
    static const vit_names names = {"embeddings.patch_embeddings.projection",
                                    "embeddings.cls_token",
                                    "embeddings.position_embeddings",
                                    "encoder.layer",
                                    "layernorm",
                                    "classifier",
                                    "layernorm_before",
                                    "attention",
                                    "layernorm_after",
                                    "intermediate.dense",
                                    "output.dense"};
    configuration config = net->config;
    vit self = {&names,
                config_size(config, "num_channels", 3),
                {config_size_at(config, "image_size", 0, 224), config_size_at(config, "image_size", 1, 224)},
                {config_size_at(config, "patch_size", 0, 16), config_size_at(config, "patch_size", 1, 16)},
                config_size(config, "hidden_size", 768),
                config_size(config, "num_hidden_layers", 12),
                config_size(config, "num_attention_heads", 12),
                config_size(config, "intermediate_size", 3072),
                config_flag(config, "qkv_bias", true),
                config_number(config, "layer_norm_eps", 1e-12),
                config_number(config, "hidden_dropout_prob", 0),
                config_number(config, "attention_probs_dropout_prob", 0)};
    return build(net, &self);
}

static const projection_name projections[] = {
    {"query", .theirs = "attention.query"},
    {"key", .theirs = "attention.key"},
    {"value", .theirs = "attention.value"},
    {"output", .theirs = "output.dense"},
    {0},
};

static const renaming renamings[] = {
    {"encoder.layer.", "layers."},
    {"attention.query", "q_proj"},
    {"attention.key", "k_proj"},
    {"attention.value", "v_proj"},
    {"attention.output.dense", "attention.o_proj"},
    {"intermediate.dense", "mlp.fc1"},
    {"output.dense", "mlp.fc2"},
    {0},
};

const architecture vit_architecture = {"vit",
                                       build_of_transformers,
                                       .reads_images = true,
                                       .learning_rate = 1e-4,
                                       .class_stem = "ViT",
                                       .prefix = "vit.",
                                       .classifier = "classifier",
                                       .projections = projections,
                                       .parameters =
                                           MR_NAMES("embeddings.cls_token", "embeddings.position_embeddings"),
                                       .unused = MR_NAMES("pooler.*", "decoder.*", "embeddings.mask_token"),
                                       .renamings = renamings};

/* timm */

/* A variant is FAMILY_SIZE_patchPATCH_SIDE. */
static bool read_variant(const char *variant, vit *self)
{
    static const struct {
        const char *name;
        int width, depth, heads;
    } sizes[] = {{"tiny", 192, 12, 3}, {"small", 384, 12, 6}, {"base", 768, 12, 12}, {"large", 1024, 24, 16}};
    static const struct {
        const char *name;
        int patch, side;
    } grids[] = {{"_patch8_224", 8, 224},
                 {"_patch16_224", 16, 224},
                 {"_patch16_384", 16, 384},
                 {"_patch32_224", 32, 224},
                 {"_patch32_384", 32, 384}};
    if (strncmp(variant, "vit_", strlen("vit_")) != 0 && strncmp(variant, "deit_", strlen("deit_")) != 0)
        return false;
    const char *rest = strchr(variant, '_') + 1;
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(grids); i++) {
        size_t size = i / COUNT_OF(grids), grid = i % COUNT_OF(grids), length = strlen(sizes[size].name);
        if (strncmp(rest, sizes[size].name, length) != 0 || !text_equal(rest + length, grids[grid].name))
            continue;
        *self = (vit){.image = {grids[grid].side, grids[grid].side},
                      .patch = {grids[grid].patch, grids[grid].patch},
                      .width = sizes[size].width,
                      .depth = sizes[size].depth,
                      .heads = sizes[size].heads};
        return true;
    }
    return false;
}

static bool is_variant(const char *variant)
{
    return read_variant(variant, &(vit){0});
}

/* Changes the sizes that timm's own arguments do. */
static void take_arguments(vit *self, configuration arguments)
{
    config_allow_only(arguments, MR_NAMES("img_size", "patch_size", "embed_dim", "depth", "num_heads"));
    for (size_t axis = 0; axis < 2; axis++) {
        self->image[axis] = config_size_at(arguments, "img_size", axis, self->image[axis]);
        self->patch[axis] = config_size_at(arguments, "patch_size", axis, self->patch[axis]);
    }
    self->width = config_size(arguments, "embed_dim", self->width);
    self->depth = config_size(arguments, "depth", self->depth);
    self->heads = config_size(arguments, "num_heads", self->heads);
}

static mr_symbol *build_of_timm(network *net)
{
    static const vit_names names = {
        "patch_embed.proj", "cls_token", "pos_embed", "blocks", "norm", "head", "norm1", "attn", "norm2",
        "mlp.fc1",          "mlp.fc2"};
    vit self = {0};
    read_variant(config_text(net->config, "architecture", ""), &self);
    take_arguments(&self, (configuration){config_value(net->config, "model_args"), net->config.error});
    config_expect(net->config, "global_pool", "\"token\"");
    self.names = &names;
    self.channels = (int)net->image_shape.dims[2];
    self.inner_width = 4 * self.width;
    self.has_attention_bias = true;
    self.epsilon = 1e-6;
    return build(net, &self);
}

static const projection_name timm_projections[] = {
    {"query", "qkv", 0, 3}, {"key", "qkv", 1, 3}, {"value", "qkv", 2, 3}, {"output", .theirs = "proj"}, {0},
};

const architecture timm_vit_architecture = {"timm's plain vit and deit",
                                            build_of_timm,
                                            is_variant,
                                            .reads_images = true,
                                            .learning_rate = 1e-4,
                                            .prefix = "",
                                            .classifier = "head",
                                            .projections = timm_projections,
                                            .parameters = MR_NAMES("cls_token", "pos_embed")};
