/* What the convolution layers share. */
#include "core/layers/convolution/convolution.h"

#include "core/base/integers.h"

#include <inttypes.h>

bool check_groups(const mr_builder *builder, const mr_tensor *x, int filters, int groups)
{
    int64_t channels = tensor_dim(x, -1);
    return (channels % groups == 0 && filters % groups == 0) ||
           builder_fail(builder, "%d groups must divide both the %" PRId64 " channels and the %d filters",
                        groups, channels, filters);
}

static bool check_window(const mr_builder *builder, window_request request)
{
    bool is_strided = request.stride[0] > 1 || request.stride[1] > 1;
    bool is_dilated = request.dilation[0] > 1 || request.dilation[1] > 1;
    /* Keras 3 would not load such a layer, so only a file may bring one. */
    return !is_strided || !is_dilated || builder->layer->conventions->allows_strided_dilation ||
           builder_fail(builder, "strides and dilation_rate cannot both be above 1");
}

/* `axis` is where the height goes. */
static mr_tensor *with_height(mr_tensor *x, int axis)
{
    return mr_tensor_shape(x).rank == 3 ? mr_op_expand_dims(x, axis) : x;
}

static mr_tensor *with_rank_of(const mr_tensor *x, mr_tensor *images)
{
    return mr_tensor_shape(x).rank == 3 ? op_select(images, 1, 0) : images;
}

mr_tensor *convolve(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel, window_request request,
                    int64_t groups)
{
    if (!check_window(builder, request))
        return NULL;
    mr_tensor *images = with_height(x, 1);
    return with_rank_of(x, op_convolution(images, with_height(kernel, 0), request, (int)groups));
}

mr_tensor *convolve_each_channel(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel,
                                 window_request request)
{
    kernel = with_height(kernel, 0);
    kernel = mr_op_reshape(kernel, MR_SHAPE(tensor_dim(kernel, 0), tensor_dim(kernel, 1), 1, MR_UNKNOWN));
    return convolve(builder, x, kernel, request, tensor_dim(x, -1));
}

/* `extra` is negative if no output padding was given. */
static int64_t transposed_size(int64_t size, int64_t span, int64_t stride, bool same, int64_t extra)
{
    if (extra < 0)
        return same ? size * stride : (size - 1) * stride + larger(span, stride);
    return (size - 1) * stride + (same ? span % 2 : span) + extra;
}

mr_tensor *convolve_transposed(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel,
                               window_request request, mr_shape output_padding)
{
    mr_tensor *images = with_height(x, 1);
    kernel = with_height(kernel, 0);
    if (!images || !kernel || !check_window(builder, request))
        return NULL;
    if (output_padding.rank > x->shape.rank - 2)
        return builder_fail(builder, "output_padding has more sizes than the input has axes to pad");
    int64_t sizes[2] = {1, 1};
    for (int axis = 4 - x->shape.rank; axis < 2; axis++) {
        int64_t span = (tensor_dim(kernel, axis) - 1) * request.dilation[axis] + 1;
        int64_t extra = output_padding.rank ? output_padding.dims[axis % output_padding.rank] : -1;
        sizes[axis] =
            transposed_size(tensor_dim(images, axis + 1), span, request.stride[axis], request.same, extra);
    }
    return with_rank_of(x, op_convolution_transpose(images, kernel, request, sizes));
}
