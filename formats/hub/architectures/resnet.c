/* ResNet (He and others, 2015) and its wide, grouped and deep-stemmed kin, as transformers and timm name
 * their parts. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "formats/hub/architectures/architecture.h"

typedef struct convolution {
    const char *name, *norm_name;
    int filters, size, stride, groups;
} convolution;

typedef struct residual_block {
    convolution path[3];  /* a basic block has two */
    convolution shortcut; /* used where the shape changes */
    bool pools_shortcut;  /* in place of its stride */
} residual_block;

/* PyTorch pads both sides alike, whatever the stride. */
static mr_symbol *pad(const network *net, mr_symbol *x, int width, const char *stem)
{
    const char *name = network_name(net, stem, "pad");
    return width ? APPLY(net, mr_zero_padding2d(net->mr, {{width, width}, {width, width}}, name), x) : x;
}

static mr_symbol *convolve(const network *net, mr_symbol *x, convolution step)
{
    mr_layer *layer = mr_conv2d(net->mr, step.filters, {step.size}, {step.stride}, .groups = step.groups,
                                .name = step.name, .use_bias = MR_SET(false));
    x = APPLY(net, layer, pad(net, x, step.size / 2, step.name));
    return APPLY(
        net,
        mr_batch_normalization(net->mr, .momentum = MR_SET(0.9), .epsilon = 1e-5, .name = step.norm_name), x);
}

static mr_symbol *relu(const network *net, mr_symbol *x)
{
    return APPLY(net, mr_activation(net->mr, "relu", network_name(net, mr_symbol_describe(x).name, "relu")),
                 x);
}

/* After a ReLU, padding with zeros changes no maximum. */
static mr_symbol *pool_stem(const network *net, mr_symbol *x)
{
    return APPLY(net, mr_max_pooling2d(net->mr, {3}, {2}, .name = "maxpool"), pad(net, x, 1, "maxpool"));
}

static mr_symbol *shortcut(const network *net, mr_symbol *x, const residual_block *block)
{
    convolution step = block->shortcut;
    if (step.stride == 1 && step.filters == mr_symbol_describe(x).shape.dims[3])
        return x;
    if (block->pools_shortcut && step.stride > 1) {
        const char *name = network_name(net, step.name, "pool");
        x = APPLY(net, mr_average_pooling2d(net->mr, {2}, {2}, .padding = "same", .name = name), x);
        step.stride = 1;
    }
    return convolve(net, x, step);
}

static mr_symbol *add_block(const network *net, mr_symbol *x, const residual_block *block)
{
    mr_symbol *inner = convolve(net, x, block->path[0]);
    for (size_t i = 1; i < COUNT_OF(block->path) && block->path[i].filters; i++)
        inner = convolve(net, relu(net, inner), block->path[i]);
    return relu(net, network_residual(net, shortcut(net, x, block), inner));
}

/* The sizes of a block, without its names. A basic one has no `inner` filters. */
static residual_block shape_block(int filters, int inner, int groups, int stride)
{
    residual_block block = {.shortcut = {.filters = filters, 1, stride}};
    block.path[0] =
        inner ? (convolution){.filters = inner, 1, 1} : (convolution){.filters = filters, 3, stride};
    block.path[1] =
        inner ? (convolution){.filters = inner, 3, stride, groups} : (convolution){.filters = filters, 3, 1};
    block.path[2] = (convolution){.filters = inner ? filters : 0, 1, 1};
    return block;
}

/* Any size of image will do. */
static mr_symbol *images(network *net, int channels)
{
    net->image_shape.dims[0] = net->image_shape.dims[1] = MR_UNKNOWN;
    return network_images(net, channels);
}

static mr_symbol *finish(const network *net, mr_symbol *x, const char *classifier)
{
    x = APPLY(net, mr_global_average_pooling2d(net->mr, .name = "global_pool"), x);
    return net->task == TASK_CLASSIFY ? network_dense(net, x, classifier, net->classes) : x;
}

/* transformers */

static void name_module(const network *net, convolution *step, const char *module)
{
    step->name = network_name(net, module, "convolution");
    step->norm_name = network_name(net, module, "normalization");
}

static mr_symbol *stage_of_transformers(const network *net, mr_symbol *x, size_t stage)
{
    static const int usual_depths[] = {3, 4, 6, 3};
    configuration config = net->config;
    bool is_basic = text_equal(config_text(config, "layer_type", "bottleneck"), "basic");
    int filters = config_size_at(config, "hidden_sizes", stage, 256 << stage % 4);
    if (!is_basic && filters < 4)
        config_refuse(config, "hidden_sizes");
    int depth = config_size_at(config, "depths", stage, usual_depths[stage % 4]);
    const char *list = arena_format(net->memory, "encoder.stages.%zu.layers", stage), *stem;
    for (int i = 0; (stem = network_block(net, list, i, depth)); i++) {
        int stride = i == 0 && (stage > 0 || config_flag(config, "downsample_in_first_stage", false)) ? 2 : 1;
        residual_block block = shape_block(filters, is_basic ? 0 : filters / 4, 1, stride);
        if (!is_basic && config_flag(config, "downsample_in_bottleneck", false)) {
            block.path[0].stride = stride;
            block.path[1].stride = 1;
        }
        for (size_t j = 0; j < COUNT_OF(block.path); j++)
            name_module(net, &block.path[j], arena_format(net->memory, "%s.layer.%zu", stem, j));
        name_module(net, &block.shortcut, network_name(net, stem, "shortcut"));
        x = add_block(net, x, &block);
    }
    return x;
}

static mr_symbol *build_of_transformers(network *net)
{
    configuration config = net->config;
    config_expect(config, "hidden_act", "\"relu\"");
    if (!text_is_among(config_text(config, "layer_type", "basic"), MR_NAMES("basic", "bottleneck")))
        config_refuse(config, "layer_type");
    convolution stem = {.filters = config_size(config, "embedding_size", 64), 7, 2};
    name_module(net, &stem, "embedder.embedder");
    mr_symbol *x =
        pool_stem(net, relu(net, convolve(net, images(net, config_size(config, "num_channels", 3)), stem)));
    size_t stages = config_value(config, "depths") ? json_array_size(config_value(config, "depths")) : 4;
    if (stages < 1 || stages > 8)
        config_refuse(config, "depths");
    for (size_t stage = 0; x && stage < stages; stage++)
        x = stage_of_transformers(net, x, stage);
    return finish(net, x, "classifier.1");
}

const architecture resnet_architecture = {"resnet",
                                          build_of_transformers,
                                          .reads_images = true,
                                          .learning_rate = 1e-3,
                                          .class_stem = "ResNet",
                                          .prefix = "resnet.",
                                          .classifier = "classifier.1",
                                          .unused = MR_NAMES("*.num_batches_tracked")};

/* timm */

static const struct variant {
    const char *name;
    int depths[4];
    int inner; /* a bottleneck's filters in the first stage; 0 for basic blocks */
    int groups;
    int deep_stem[2]; /* the filters of the first two of three small convolutions; 0 for one large one */
    bool pools_shortcuts;
} variants[] = {
    /* clang-format off */
    {"resnet10t",         {1, 1, 1, 1},   0,   1,  {24, 32}, true},
    {"resnet14t",         {1, 1, 1, 1},   64,  1,  {24, 32}, true},
    {"resnet18",          {2, 2, 2, 2},   0,   1,  {0},      false},
    {"resnet18d",         {2, 2, 2, 2},   0,   1,  {32, 32}, true},
    {"resnet26",          {2, 2, 2, 2},   64,  1,  {0},      false},
    {"resnet26d",         {2, 2, 2, 2},   64,  1,  {32, 32}, true},
    {"resnet26t",         {2, 2, 2, 2},   64,  1,  {24, 32}, true},
    {"resnet34",          {3, 4, 6, 3},   0,   1,  {0},      false},
    {"resnet34d",         {3, 4, 6, 3},   0,   1,  {32, 32}, true},
    {"resnet50",          {3, 4, 6, 3},   64,  1,  {0},      false},
    {"resnet50c",         {3, 4, 6, 3},   64,  1,  {32, 32}, false},
    {"resnet50d",         {3, 4, 6, 3},   64,  1,  {32, 32}, true},
    {"resnet50s",         {3, 4, 6, 3},   64,  1,  {64, 64}, false},
    {"resnet101",         {3, 4, 23, 3},  64,  1,  {0},      false},
    {"resnet101d",        {3, 4, 23, 3},  64,  1,  {32, 32}, true},
    {"resnet152",         {3, 8, 36, 3},  64,  1,  {0},      false},
    {"resnet152d",        {3, 8, 36, 3},  64,  1,  {32, 32}, true},
    {"resnet200d",        {3, 24, 36, 3}, 64,  1,  {32, 32}, true},
    {"wide_resnet50_2",   {3, 4, 6, 3},   128, 1,  {0},      false},
    {"wide_resnet101_2",  {3, 4, 23, 3},  128, 1,  {0},      false},
    {"resnext50_32x4d",   {3, 4, 6, 3},   128, 32, {0},      false},
    {"resnext50d_32x4d",  {3, 4, 6, 3},   128, 32, {32, 32}, true},
    {"resnext101_32x4d",  {3, 4, 23, 3},  128, 32, {0},      false},
    {"resnext101_32x8d",  {3, 4, 23, 3},  256, 32, {0},      false},
    {"resnext101_64x4d",  {3, 4, 23, 3},  256, 64, {0},      false},
    /* clang-format on */
};

static const struct variant *find_variant(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (text_equal(variants[i].name, name))
            return &variants[i];
    return NULL;
}

static bool is_variant(const char *name)
{
    return find_variant(name);
}

static configuration model_arguments(const network *net)
{
    return (configuration){config_value(net->config, "model_args"), net->config.error};
}

static mr_symbol *stem_of_timm(network *net, const struct variant *variant)
{
    const int *deep = variant->deep_stem;
    int width = config_size(model_arguments(net), "stem_width", deep[1]);
    mr_symbol *x = images(net, (int)net->image_shape.dims[2]);
    if (!deep[0])
        return convolve(net, x, (convolution){"conv1", "bn1", 64, 7, 2, 1});
    int first_width = deep[0] < deep[1] ? width / 4 * 3 : width;
    x = relu(net, convolve(net, x, (convolution){"conv1.0", "conv1.1", first_width, 3, 2, 1}));
    x = relu(net, convolve(net, x, (convolution){"conv1.3", "conv1.4", width, 3, 1, 1}));
    return convolve(net, x, (convolution){"conv1.6", "bn1", 2 * width, 3, 1, 1});
}

static mr_symbol *stage_of_timm(const network *net, mr_symbol *x, const struct variant *variant, int stage)
{
    int planes = config_size_at(model_arguments(net), "channels", (size_t)stage, 64 << stage);
    int inner = (int)((int64_t)variant->inner / variant->groups * planes / 64) * variant->groups;
    if (variant->inner && !inner)
        config_refuse(model_arguments(net), "channels");
    const char *list = arena_format(net->memory, "layer%d", stage + 1), *stem;
    for (int i = 0; (stem = network_block(net, list, i, variant->depths[stage])); i++) {
        residual_block block =
            shape_block(inner ? 4 * planes : planes, inner, variant->groups, i == 0 && stage ? 2 : 1);
        for (size_t j = 0; j < COUNT_OF(block.path); j++) {
            block.path[j].name = arena_format(net->memory, "%s.conv%zu", stem, j + 1);
            block.path[j].norm_name = arena_format(net->memory, "%s.bn%zu", stem, j + 1);
        }
        block.pools_shortcut = variant->pools_shortcuts;
        block.shortcut.name = arena_format(net->memory, "%s.downsample.%d", stem, block.pools_shortcut);
        block.shortcut.norm_name =
            arena_format(net->memory, "%s.downsample.%d", stem, block.pools_shortcut + 1);
        x = add_block(net, x, &block);
    }
    return x;
}

static mr_symbol *build_of_timm(network *net)
{
    config_allow_only(model_arguments(net), MR_NAMES("channels", "stem_width"));
    config_expect(net->config, "global_pool", "\"avg\"");
    const struct variant *variant = find_variant(config_text(net->config, "architecture", ""));
    mr_symbol *x = pool_stem(net, relu(net, stem_of_timm(net, variant)));
    for (int stage = 0; stage < (int)COUNT_OF(variant->depths); stage++)
        x = stage_of_timm(net, x, variant, stage);
    return finish(net, x, "fc");
}

const architecture timm_resnet_architecture = {"timm's plain resnet, wide_resnet and resnext",
                                               build_of_timm,
                                               is_variant,
                                               .reads_images = true,
                                               .learning_rate = 1e-3,
                                               .prefix = "",
                                               .classifier = "fc",
                                               .unused = MR_NAMES("*.num_batches_tracked")};
