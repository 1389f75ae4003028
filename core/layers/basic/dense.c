/* Dense: a matrix product over the last axis, a bias and an activation. */
#include "core/base/integers.h"
#include "core/layers/parts.h"

/* A sum of products with a stretch of the kernel's rows each. Each stretch's gradient is stored by itself. */
static mr_tensor *multiply_in_slices(mr_tensor *x, mr_tensor *kernel, int64_t slices)
{
    int64_t rows = tensor_dim(kernel, 0);
    int64_t length = divide_up(rows, slices);
    mr_tensor *sum = NULL;
    for (int64_t first = 0; first < rows; first += length) {
        int64_t count = smaller(length, rows - first);
        mr_tensor *columns = mr_op_slice(x, -1, first, count, 1);
        mr_tensor *product = mr_op_matmul(columns, mr_op_slice(kernel, 0, first, count, 1));
        sum = first ? mr_op_add(sum, product) : product;
    }
    return sum;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_dense_options *dense = options;
    if (x->shape.rank < 2)
        return builder_fail(builder, "each input is a scalar; give it an axis of size 1");
    mr_shape shape = MR_SHAPE(tensor_dim(x, -1), dense->units);
    mr_tensor *kernel = WEIGHT(builder, dense, kernel, "kernel", shape);
    mr_tensor *y =
        builder_adapt(builder, multiply_in_slices(x, kernel, dense->slices), x, kernel, shape.dims[0]);
    return activation_of(builder, dense->activation)(WITH_BIAS(builder, dense, y));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_dense_options)},
    {OPTION(mr_dense_options, units, OPTION_INT), .range = RANGE_POSITIVE},
    {ACTIVATION_OPTION(mr_dense_options, activation, "linear")},
    WEIGHT_OPTIONS(mr_dense_options, kernel, "glorot_uniform"),
    BIAS_OPTIONS(mr_dense_options),
    {OPTION(mr_dense_options, slices, OPTION_INT), .fallback = "1", .range = RANGE_POSITIVE,
     .generation = IN_NEITHER},
    COMPRESSION_OPTIONS,
    {0},
};

const layer_type dense_type = {"Dense", table, sizeof(mr_dense_options), .keeps_mask = true, .call = call};

LAYER_CONSTRUCTOR(dense)
