/* MobileNetV2 (Sandler and others, 2018), with Keras's layers and names. */
#include "core/applications/backbone.h"

#include "core/base/text/text.h"
#include "core/context/context.h"

#include <math.h>

enum {
    MOST_ALPHA = 100
};

/* The nearest multiple of 8 that is at most a tenth less. */
static int round_filters(double filters)
{
    int rounded = (int)(filters + 4) / 8 * 8;
    return rounded < 8 || rounded < 0.9 * filters ? rounded + 8 : rounded;
}

/* Applies the convolution and a normalization of this name; then a ReLU capped at 6, if it has a name. */
static mr_symbol *unit(backbone *net, mr_symbol *x, mr_layer *convolution, const char *norm, const char *relu)
{
    x = mr_call(convolution, x);
    x = mr_call(mr_batch_normalization(net->mr, .momentum = MR_SET(0.999), .name = norm), x);
    return relu ? mr_call(mr_relu(net->mr, MR_SET(6), .name = relu), x) : x;
}

static mr_layer *pointwise(backbone *net, int filters, const char *padding, const char *name)
{
    return mr_conv2d(net->mr, filters, {1}, .padding = padding, .use_bias = MR_SET(false), .name = name);
}

/* What "same" would add for a stride of 2. An unknown size counts as even. */
static mr_symbol *pad_for_stride(backbone *net, mr_symbol *x, const char *name)
{
    mr_shape shape = mr_symbol_describe(x).shape;
    return mr_call(
        mr_zero_padding2d(net->mr, {{shape.dims[1] % 2 == 1, 1}, {shape.dims[2] % 2 == 1, 1}}, name), x);
}

static mr_symbol *inverted_residual(backbone *net, mr_symbol *input, int block, int filters, int stride)
{
    const char *stem = block ? arena_format(&net->names, "block_%d", block) : "expanded_conv";
    if (!stem)
        return NULL;
    int channels = (int)mr_symbol_describe(input).shape.dims[3];
    mr_symbol *x = input;
    if (block)
        x = unit(net, x, pointwise(net, 6 * channels, "same", backbone_name(net, stem, "expand")),
                 backbone_name(net, stem, "expand_BN"), backbone_name(net, stem, "expand_relu"));
    if (stride == 2)
        x = pad_for_stride(net, x, backbone_name(net, stem, "pad"));
    mr_layer *depthwise =
        mr_depthwise_conv2d(net->mr, {3}, {stride}, .padding = stride == 1 ? "same" : "valid",
                            .use_bias = MR_SET(false), .name = backbone_name(net, stem, "depthwise"));
    x = unit(net, x, depthwise, backbone_name(net, stem, "depthwise_BN"),
             backbone_name(net, stem, "depthwise_relu"));
    x = unit(net, x, pointwise(net, filters, "same", backbone_name(net, stem, "project")),
             backbone_name(net, stem, "project_BN"), NULL);
    if (channels != filters || stride != 1)
        return x;
    return mr_call(mr_add(net->mr, backbone_name(net, stem, "add")), input, x);
}

/* Only the first block of a stack has the stride. */
static const struct {
    int filters, blocks, stride;
} stacks[] = {{16, 1, 1}, {24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}};

static const char *model_name(backbone *net, double alpha)
{
    long long rows = mr_symbol_describe(net->input).shape.dims[1];
    text name = {.memory = &net->names};
    text_append(&name, "mobilenetv2_%.2f_%lld", alpha, rows > 0 ? rows : 224);
    return text_string(&name);
}

mr_model *mr_mobilenet_v2_ex(const mr_mobilenet_v2_options *given)
{
    mr_mobilenet_v2_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_context *mr = options.context;
    double alpha = options.alpha != 0 ? options.alpha : 1;
    if (!(alpha > 0 && alpha <= MOST_ALPHA)) {
        error_set(&mr->error, MR_INVALID_ARGUMENT, "alpha is %g, but must be more than 0 and at most %d",
                  alpha, MOST_ALPHA);
        return NULL;
    }
    backbone net =
        backbone_start(mr, options.classes, options.input_shape, options.include_top, options.pooling);
    mr_layer *first = mr_conv2d(mr, round_filters(32 * alpha), {3}, {2}, .padding = "same",
                                .use_bias = MR_SET(false), .name = "Conv1");
    mr_symbol *x = unit(&net, net.input, first, "bn_Conv1", "Conv1_relu");
    int block = 0;
    for (size_t stack = 0; stack < COUNT_OF(stacks); stack++) {
        int filters = round_filters(floor(stacks[stack].filters * alpha));
        for (int i = 0; i < stacks[stack].blocks; i++)
            x = inverted_residual(&net, x, block++, filters, i ? 1 : stacks[stack].stride);
    }
    mr_layer *last = pointwise(&net, round_filters(1280 * fmax(alpha, 1)), "valid", "Conv_1");
    x = unit(&net, x, last, "Conv_1_bn", "out_relu");
    return backbone_finish(&net, x, model_name(&net, alpha), false);
}
