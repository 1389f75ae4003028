/* The table of operations, with the rows of the primitives. A composite's row is in its own file. */
#include "core/graph/table.h"

#include "core/graph/gradient_rules.h"

#define DECLARE_ROW(op, row) extern const operation_row row;
EVERY_OPERATION(DECLARE_ROW)

const operation_row *row_of(const mr_tensor *x)
{
#define POINT_TO_ROW(op, row) &(row),
    static const operation_row *const rows[OP_COUNT] = {EVERY_OPERATION(POINT_TO_ROW)};
    return rows[x->op];
}

/* Shapes */

size_t like_first_input(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = self->inputs[0]->shape;
    return 1;
}

size_t as_in_attributes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = self->attributes.shape;
    return 1;
}

mr_shape window_images(const mr_tensor *self, int64_t channels)
{
    const int64_t *length = self->attributes.window.length;
    return MR_SHAPE(tensor_dim(self->inputs[0], 0), length[0], length[1], channels);
}

mr_shape window_positions(const mr_tensor *self, int64_t channels)
{
    const int64_t *positions = self->attributes.window.positions;
    return MR_SHAPE(tensor_dim(self->inputs[0], 0), positions[0], positions[1], channels);
}

static size_t matmul_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = self->inputs[0]->shape;
    outputs[0].shape.dims[2] = tensor_dim(self->inputs[1], 2);
    return 1;
}

/* A narrow table stays so only if it is stored, since converting that would cost a pass over all of it. */
static size_t gather_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    const mr_tensor *table = self->inputs[0]->base;
    bool keeps_type = table->dtype == MR_INT32 || (dtype_is_narrow(table->dtype) && table->op == OP_VARIABLE);
    outputs[0] = (tensor_type){MR_SHAPE(tensor_size(self->inputs[1]), tensor_dim(self->inputs[0], 1)),
                               keeps_type ? table->dtype : MR_FLOAT32};
    return 1;
}

static size_t store_rows_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0] = (tensor_type){self->attributes.shape, mr_tensor_dtype(self->inputs[0])};
    return 1;
}

static size_t unique_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0] = outputs[1] = (tensor_type){self->inputs[0]->shape, MR_INT32};
    return 2;
}

static size_t unfold_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    const window *sliding = &self->attributes.window;
    outputs[0].shape = MR_SHAPE(tensor_dim(self->inputs[0], 0), sliding->positions[0], sliding->positions[1],
                                sliding->size[0], sliding->size[1], tensor_dim(self->inputs[0], 3));
    return 1;
}

static size_t fold_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = window_images(self, tensor_dim(self->inputs[0], -1));
    return 1;
}

/* Costs */

operation_cost cost_with_products(const mr_tensor *self, double products)
{
    operation_cost cost = {products, 0};
    for (size_t i = 0; i < self->input_count + self->output_count; i++)
        cost.values += (double)tensor_size(tensor_operand(self, i));
    return cost;
}

operation_cost no_products(const mr_tensor *self)
{
    return cost_with_products(self, 0);
}

static operation_cost costs_nothing(const mr_tensor *self)
{
    (void)self;
    return (operation_cost){0};
}

static operation_cost matmul_cost(const mr_tensor *self)
{
    return cost_with_products(self, (double)tensor_size(self) * (double)tensor_dim(self->inputs[0], 2));
}

/* Most of the table is not touched. */
static operation_cost rows_cost(const mr_tensor *self)
{
    return (operation_cost){0, (double)tensor_size(self->inputs[1]) * (double)(1 + tensor_dim(self, 1))};
}

/* Batch axes */

int never_cut(const mr_tensor *self, size_t operand)
{
    (void)self, (void)operand;
    return NO_BATCH_AXIS;
}

int batch_in_all(const mr_tensor *self, size_t operand)
{
    (void)self, (void)operand;
    return 0;
}

int batch_in_inputs(const mr_tensor *self, size_t operand)
{
    return operand < self->input_count ? 0 : NO_BATCH_AXIS;
}

int batch_in_data(const mr_tensor *self, size_t operand)
{
    return operand == 0 || operand >= self->input_count ? 0 : NO_BATCH_AXIS;
}

/* A single product whose left matrix is transposed sums over the batch, as a weight's gradient does. */
static int matmul_batch(const mr_tensor *self, size_t operand)
{
    static const int by_rows[] = {1, NO_BATCH_AXIS, 1};
    static const int by_depth[] = {2, 1, NO_BATCH_AXIS};
    if (tensor_dim(self, 0) > 1)
        return 0;
    return self->inputs[0]->strides[2] == 1 ? by_rows[operand] : by_depth[operand];
}

/* Rows. The compiler finds the batch in an expression itself, once that is fused. */

#define STRUCTURE(name, kind, gradient, cost) \
    OPERATION_ROW(name, kind, NULL, gradient, cost, never_cut, FOLLOWS_INPUTS, 0, NULL)
STRUCTURE(leaf_row, KIND_LEAF, NULL, costs_nothing);
STRUCTURE(output_row, KIND_OUTPUT, NULL, costs_nothing);
STRUCTURE(identity_row, KIND_VIEW, NULL, costs_nothing);
STRUCTURE(reshape_row, KIND_VIEW, reshape_gradient, costs_nothing);
STRUCTURE(transpose_row, KIND_VIEW, transpose_gradient, costs_nothing);
STRUCTURE(broadcast_row, KIND_VIEW, broadcast_gradient, costs_nothing);
STRUCTURE(slice_row, KIND_VIEW, slice_gradient, costs_nothing);
STRUCTURE(pad_row, KIND_COPIES, pad_gradient, no_products);
STRUCTURE(concatenate_row, KIND_COPIES, concatenate_gradient, no_products);
STRUCTURE(map_row, KIND_EXPRESSION, map_gradient, no_products);
STRUCTURE(reduce_row, KIND_EXPRESSION, reduce_gradient, no_products);

#define PRIMITIVE(name, shapes, gradient, cost, batch_axis, precision) \
    OPERATION_ROW(name, KIND_KERNEL, shapes, gradient, cost, batch_axis, precision, 0, NULL)
PRIMITIVE(matmul_row, matmul_shapes, matmul_gradient, matmul_cost, matmul_batch, ROUNDS_OPERANDS);
PRIMITIVE(gather_row, gather_shapes, gather_gradient, rows_cost, never_cut, KEEPS_OUTPUT_TYPE);
PRIMITIVE(scatter_add_row, as_in_attributes, scatter_add_gradient, no_products, never_cut, KEEPS_FLOAT32);
PRIMITIVE(unique_row, unique_shapes, NULL, no_products, never_cut, KEEPS_OUTPUT_TYPE);
PRIMITIVE(unfold_row, unfold_shapes, unfold_gradient, no_products, batch_in_all, ROUNDS_OPERANDS);
PRIMITIVE(fold_row, fold_shapes, fold_gradient, no_products, batch_in_all, ROUNDS_OPERANDS);
PRIMITIVE(random_row, as_in_attributes, NULL, no_products, never_cut, KEEPS_FLOAT32);
OPERATION_ROW(store_rows_row, KIND_IN_PLACE, store_rows_shapes, NULL, rows_cost, never_cut, KEEPS_OUTPUT_TYPE,
              0, NULL);
