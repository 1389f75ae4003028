/* Building products, windows and random numbers. */
#include "core/graph/graph.h"

#include <inttypes.h>

/* As B,M,K, with a stride of 1 in each matrix. */
static mr_tensor *as_matrices(mr_tensor *x, int64_t rows)
{
    x = mr_op_reshape(op_as_float(x), MR_SHAPE(MR_UNKNOWN, rows, tensor_dim(x, -1)));
    return !x || (x->strides[1] == 1 && x->strides[2] > 0) || (x->strides[2] == 1 && x->strides[1] > 0)
               ? x
               : op_copy(x);
}

static bool matrices_fit(mr_shape a, mr_shape b)
{
    if (a.rank < 2 || b.rank < 2 || a.dims[a.rank - 1] != b.dims[b.rank - 2])
        return false;
    a.rank -= 2;
    b.rank -= 2;
    return b.rank == 0 || shape_equal(a, b);
}

mr_tensor *mr_op_matmul(mr_tensor *a, mr_tensor *b)
{
    if (!a || !b)
        return NULL;
    if (!matrices_fit(a->shape, b->shape))
        return tensor_fail(a, "matrices of shapes %s and %s cannot be multiplied", shape_text(a->shape).text,
                           shape_text(b->shape).text);
    /* Against a single matrix, all the rows of `a` make one product. */
    int64_t rows = b->shape.rank == 2 ? tensor_size(a) / tensor_dim(a, -1) : tensor_dim(a, -2);
    mr_tensor *left = as_matrices(a, rows);
    mr_tensor *right = as_matrices(b, tensor_dim(b, -2));
    mr_tensor *product = tensor_apply(OP_MATMUL, (attributes){0}, TENSORS(left, right));
    mr_shape shape = a->shape;
    shape.dims[shape.rank - 1] = tensor_dim(b, -1);
    return mr_op_reshape(product, shape);
}

mr_tensor *op_iota(mr_tensor *beside, int64_t count)
{
    if (!beside)
        return NULL;
    if (count < 1 || count > MOST_FLOAT_COUNT)
        return tensor_fail(beside, "cannot number %" PRId64 " positions; the limit is %" PRId64, count,
                           MOST_FLOAT_COUNT);
    float *values = arena_allocate(&beside->graph->memory, (size_t)count, sizeof *values);
    if (!values)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)i;
    return mr_op_constant(beside, MR_SHAPE(count), values);
}

mr_tensor *mr_op_one_hot(mr_tensor *indices, int64_t classes)
{
    mr_tensor *positions = op_iota(indices, classes);
    return mr_op_equal(mr_op_expand_dims(op_as_float(indices), -1), positions);
}

mr_tensor *op_unfold(mr_tensor *images, window sliding)
{
    return tensor_kernel(OP_UNFOLD, (attributes){.window = sliding}, TENSORS(images));
}

mr_tensor *op_fold(mr_tensor *windows, window sliding)
{
    return tensor_kernel(OP_FOLD, (attributes){.window = sliding}, TENSORS(windows));
}

mr_tensor *op_random_uniform(mr_tensor *key, mr_shape shape)
{
    if (!key)
        return NULL;
    return tensor_kernel(OP_RANDOM, (attributes){.shape = shape, .stream = key->graph->streams++},
                         TENSORS(key));
}

mr_tensor *op_filled(mr_tensor *beside, double value, mr_shape shape)
{
    return mr_op_broadcast_to(mr_op_scalar(beside, value), shape);
}
