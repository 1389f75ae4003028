/* ResNet-50 (He and others, 2015), with Keras's layers and names. */
#include "core/applications/backbone.h"

static mr_symbol *normalized_convolution(backbone *net, mr_symbol *x, const char *stem, int filters, int size,
                                         int stride)
{
    const char *padding = size == 3 ? "same" : "valid";
    const char *name = backbone_name(net, stem, "conv");
    x = mr_call(mr_conv2d(net->mr, filters, {size}, {stride}, .padding = padding, .name = name), x);
    name = backbone_name(net, stem, "bn");
    return mr_call(mr_batch_normalization(net->mr, .axis = 3, .epsilon = 1.001e-5, .name = name), x);
}

static mr_symbol *relu(backbone *net, mr_symbol *x, const char *stem, const char *part)
{
    return mr_call(mr_activation(net->mr, "relu", backbone_name(net, stem, part)), x);
}

/* Blocks count from 1. The first of a stack has its stride, and projects its shortcut. */
static mr_symbol *bottleneck(backbone *net, mr_symbol *x, int stack, int block)
{
    const char *stem = arena_format(&net->names, "conv%d_block%d", stack, block);
    if (!stem)
        return NULL;
    int filters = 16 << stack;
    int stride = block == 1 && stack > 2 ? 2 : 1;
    mr_symbol *shortcut =
        block == 1 ? normalized_convolution(net, x, backbone_name(net, stem, "0"), 4 * filters, 1, stride)
                   : x;
    x = normalized_convolution(net, x, backbone_name(net, stem, "1"), filters, 1, stride);
    x = relu(net, x, stem, "1_relu");
    x = normalized_convolution(net, x, backbone_name(net, stem, "2"), filters, 3, 1);
    x = relu(net, x, stem, "2_relu");
    x = normalized_convolution(net, x, backbone_name(net, stem, "3"), 4 * filters, 1, 1);
    x = mr_call(mr_add(net->mr, backbone_name(net, stem, "add")), shortcut, x);
    return relu(net, x, stem, "out");
}

mr_model *mr_resnet50_ex(const mr_resnet50_options *given)
{
    mr_resnet50_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_context *mr = options.context;
    backbone net =
        backbone_start(mr, options.classes, options.input_shape, options.include_top, options.pooling);
    mr_symbol *x = mr_call(mr_zero_padding2d(mr, {{3, 3}, {3, 3}}, "conv1_pad"), net.input);
    x = relu(&net, normalized_convolution(&net, x, "conv1", 64, 7, 2), "conv1", "relu");
    x = mr_call(mr_zero_padding2d(mr, {{1, 1}, {1, 1}}, "pool1_pad"), x);
    x = mr_call(mr_max_pooling2d(mr, {3}, {2}, .name = "pool1_pool"), x);
    static const int blocks[] = {[2] = 3, [3] = 4, [4] = 6, [5] = 3};
    for (int stack = 2; stack <= 5; stack++)
        for (int block = 1; block <= blocks[stack]; block++)
            x = bottleneck(&net, x, stack, block);
    return backbone_finish(&net, x, "resnet50", true);
}
