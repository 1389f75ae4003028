/* EinsumDense: a product with a kernel over any axes, a bias and an activation. */
#include "core/layers/parts.h"

#include <ctype.h>
#include <string.h>

/* The output's shape gives the sizes of its letters but the batch's, and the input gives the rest. */
static int64_t size_of(char label, const einsum_labels *labels, const mr_tensor *x, mr_shape output_shape)
{
    const char *found = strchr(labels->of[0], label);
    if (found)
        return x->shape.dims[found - labels->of[0]];
    int place = 0;
    for (const char *next = labels->of[2] + 1; next[-1] && *next; next++) {
        if (*next == label)
            return place < output_shape.rank ? output_shape.dims[place] : MR_UNKNOWN;
        place += isalpha((unsigned char)*next) != 0;
    }
    return MR_UNKNOWN;
}

static mr_tensor *add_bias(mr_builder *builder, const mr_einsum_dense_options *dense, const char *labels,
                           mr_tensor *y)
{
    if (!y || !dense->bias_axes)
        return y;
    if (!*dense->bias_axes || dense->bias_axes[strspn(dense->bias_axes, labels)])
        return builder_fail(builder, "bias_axes \"%.20s\" must be letters of the output", dense->bias_axes);
    mr_shape shape = {0};
    for (size_t axis = strcspn(labels, dense->bias_axes); labels[axis]; axis++)
        shape.dims[shape.rank++] = strchr(dense->bias_axes, labels[axis]) ? y->shape.dims[axis] : 1;
    return mr_op_add(y, WEIGHT(builder, dense, bias, "bias", shape));
}

/* If the equation is a plain product, of the input's last axes with the kernel's first and with all the other
 * axes left in their order: the length of its sums. Else 0. */
static int64_t plain_depth(const einsum_labels *labels, mr_shape kernel)
{
    size_t kept = strcspn(labels->of[0], labels->of[1]);
    size_t summed = strlen(labels->of[0]) - kept;
    if (!summed || strncmp(labels->of[0] + kept, labels->of[1], summed) != 0 ||
        strncmp(labels->of[0], labels->of[2], kept) != 0 ||
        strcmp(labels->of[1] + summed, labels->of[2] + kept) != 0)
        return 0;
    kernel.rank = (int)summed;
    return mr_shape_size(kernel);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_einsum_dense_options *dense = options;
    einsum_labels labels;
    if (!einsum_parse(x, -1, dense->equation, &labels))
        return NULL;
    mr_shape shape = {0};
    for (const char *label = labels.of[1]; *label; label++)
        shape.dims[shape.rank++] = size_of(*label, &labels, x, dense->output_shape);
    mr_tensor *kernel = WEIGHT(builder, dense, kernel, "kernel", shape);
    mr_tensor *y = op_einsum(dense->equation, x, kernel);
    int64_t depth = y ? plain_depth(&labels, shape) : 0;
    y = depth ? builder_adapt(builder, y, x, kernel, depth) : y;
    return activation_of(builder, dense->activation)(add_bias(builder, dense, labels.of[2], y));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_einsum_dense_options)},
    {OPTION(mr_einsum_dense_options, equation, OPTION_NAME)},
    {OPTION(mr_einsum_dense_options, output_shape, OPTION_OPEN_SHAPE)},
    {OPTION(mr_einsum_dense_options, bias_axes, OPTION_NAME), .fallback = "null"},
    {ACTIVATION_OPTION(mr_einsum_dense_options, activation, "linear")},
    WEIGHT_OPTIONS(mr_einsum_dense_options, kernel, "glorot_uniform"),
    WEIGHT_OPTIONS(mr_einsum_dense_options, bias, "zeros"),
    COMPRESSION_OPTIONS,
    {0},
};

const layer_type einsum_dense_type = {"EinsumDense", table, sizeof(mr_einsum_dense_options),
                                      .keras.ignores_activity_in = ONLY_KERAS2, .call = call};

LAYER_CONSTRUCTOR(einsum_dense)
