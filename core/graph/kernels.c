/* The shape rules of the primitives that are neither elementwise nor reductions. */
#include "core/graph/graph.h"

#include <inttypes.h>

/* As B,M,K, with a stride of 1 in each matrix. */
static mr_tensor *as_matrices(mr_tensor *x, int64_t rows)
{
    x = mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, rows, tensor_dim(x, -1)));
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
    mr_tensor *product =
        tensor_new(OP_MATMUL, MR_SHAPE(tensor_dim(left, 0), rows, tensor_dim(b, -1)), TENSORS(left, right));
    mr_shape shape = a->shape;
    shape.dims[shape.rank - 1] = tensor_dim(b, -1);
    return mr_op_reshape(product, shape);
}

static bool check_index_range(const mr_tensor *beside, int64_t count)
{
    return (count >= 1 && count <= MOST_INDEX) ||
           tensor_fail(beside, "cannot index %" PRId64 " positions; the limit is %" PRId64, count,
                       MOST_INDEX);
}

void tensor_expect_indices(mr_tensor *x, int64_t count)
{
    if (!x || x->base->op != OP_VARIABLE || tensor_size(x) != tensor_size(x->base) ||
        !tensor_is_contiguous(x))
        return;
    int64_t *limit = &x->base->variable.index_limit;
    *limit = *limit && *limit < count ? *limit : count;
}

mr_tensor *mr_op_take(mr_tensor *table, mr_tensor *indices)
{
    if (!table || !indices || !check_index_range(table, tensor_dim(table, 0)))
        return NULL;
    tensor_expect_indices(indices, tensor_dim(table, 0));
    mr_shape shape = indices->shape;
    if (shape.rank + table->shape.rank - 1 > MR_MAX_RANK)
        return tensor_fail(table, "taking rows would give more than %d axes", MR_MAX_RANK);
    for (int axis = 1; axis < table->shape.rank; axis++)
        shape.dims[shape.rank++] = table->shape.dims[axis];
    mr_tensor *rows = mr_op_reshape(table, MR_SHAPE(tensor_dim(table, 0), MR_UNKNOWN));
    mr_tensor *list = mr_op_reshape(indices, MR_SHAPE(MR_UNKNOWN));
    mr_shape taken = MR_SHAPE(tensor_size(list), tensor_dim(rows, 1));
    return mr_op_reshape(tensor_kernel(OP_GATHER, taken, (attributes){0}, TENSORS(rows, list)), shape);
}

mr_tensor *op_scatter_add(mr_tensor *rows, mr_tensor *indices, int64_t table_rows)
{
    mr_shape shape = MR_SHAPE(table_rows, tensor_dim(rows, 1));
    return tensor_kernel(OP_SCATTER_ADD, shape, (attributes){0}, TENSORS(rows, indices));
}

mr_tensor *op_iota(mr_tensor *beside, int64_t count)
{
    if (!beside || !check_index_range(beside, count))
        return NULL;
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
    return mr_op_equal(mr_op_expand_dims(indices, -1), positions);
}

mr_tensor *op_unfold(mr_tensor *images, window sliding, const int64_t positions[2])
{
    mr_shape shape = MR_SHAPE(tensor_dim(images, 0), positions[0], positions[1], sliding.size[0],
                              sliding.size[1], tensor_dim(images, 3));
    return tensor_kernel(OP_UNFOLD, shape, (attributes){.window = sliding}, TENSORS(images));
}

mr_tensor *op_fold(mr_tensor *windows, window sliding, mr_shape images)
{
    return tensor_kernel(OP_FOLD, images, (attributes){.window = sliding}, TENSORS(windows));
}

mr_tensor *op_random_uniform(mr_tensor *key, mr_shape shape)
{
    if (!key)
        return NULL;
    return tensor_kernel(OP_RANDOM, shape, (attributes){.stream = key->graph->streams++}, TENSORS(key));
}
