/* The gradient rule of each primitive. A rule may build gradients that nobody wants: they are never run. */
#include "core/graph/gradient_rules.h"

#include <math.h>

static mr_tensor *unary_gradient(mr_tensor *y, mr_tensor *x, mr_tensor *dy)
{
    switch (y->scalar) {
    case SCALAR_COPY:
    case SCALAR_TO_FLOAT16:
    case SCALAR_TO_BFLOAT16:
        return dy;
    case SCALAR_NEGATIVE:
        return mr_op_negative(dy);
    case SCALAR_ABS:
        return mr_op_multiply(dy, mr_op_sign(x));
    case SCALAR_SQRT:
        return mr_op_divide(mr_op_affine(dy, 0.5, 0), y);
    case SCALAR_RSQRT: /* y's cube alone could overflow */
        return mr_op_multiply(mr_op_multiply(mr_op_multiply(mr_op_affine(dy, -0.5, 0), y), y), y);
    case SCALAR_EXP:
        return mr_op_multiply(dy, y);
    case SCALAR_LOG:
        return mr_op_divide(dy, x);
    case SCALAR_LOG1P:
        return mr_op_divide(dy, mr_op_affine(x, 1, 1));
    case SCALAR_SIN:
        return mr_op_multiply(dy, mr_op_cos(x));
    case SCALAR_COS:
        return mr_op_multiply(dy, mr_op_negative(mr_op_sin(x)));
    case SCALAR_TANH:
        return mr_op_multiply(dy, mr_op_affine(mr_op_square(y), -1, 1));
    case SCALAR_SIGMOID:
        return mr_op_multiply(dy, mr_op_multiply(y, mr_op_affine(y, -1, 1)));
    case SCALAR_ERF:
        return mr_op_multiply(dy, mr_op_affine(mr_op_exp(mr_op_negative(mr_op_square(x))), M_2_SQRTPI, 0));
    case SCALAR_GELU:
        return mr_op_multiply(dy, op_map(SCALAR_GELU_SLOPE, MR_FLOAT32, TENSORS(x)));
    case SCALAR_GELU_SLOPE: {
        mr_tensor *square = mr_op_square(x);
        mr_tensor *density = mr_op_exp(mr_op_affine(square, -0.5, -0.5 * log(2 * M_PI)));
        return mr_op_multiply(dy, mr_op_multiply(density, mr_op_affine(square, -1, 2)));
    }
    default:
        return NULL;
    }
}

static void split_by(mr_tensor *condition, mr_tensor *dy, mr_tensor **gradients)
{
    mr_tensor *zero = mr_op_scalar(dy, 0);
    gradients[0] = mr_op_where(condition, dy, zero);
    gradients[1] = mr_op_where(condition, zero, dy);
}

static void binary_gradients(mr_tensor *y, mr_tensor *a, mr_tensor *b, mr_tensor *dy, mr_tensor **gradients)
{
    switch (y->scalar) {
    case SCALAR_ADD:
        gradients[0] = gradients[1] = dy;
        break;
    case SCALAR_SUBTRACT:
        gradients[0] = dy;
        gradients[1] = mr_op_negative(dy);
        break;
    case SCALAR_MULTIPLY:
        gradients[0] = mr_op_multiply(dy, b);
        gradients[1] = mr_op_multiply(dy, a);
        break;
    case SCALAR_DIVIDE:
        gradients[0] = mr_op_divide(dy, b);
        gradients[1] = mr_op_negative(mr_op_multiply(gradients[0], y));
        break;
    case SCALAR_POWER: {
        mr_tensor *lowered = mr_op_where(b, mr_op_affine(b, 1, -1), b); /* 0^0 has a slope of 0, not NaN */
        gradients[0] = mr_op_multiply(mr_op_multiply(dy, b), mr_op_power(a, lowered));
        mr_tensor *positive = mr_op_where(mr_op_less(mr_op_scalar(a, 0), a), a, mr_op_scalar(a, 1));
        gradients[1] = mr_op_multiply(mr_op_multiply(dy, y), mr_op_log(positive));
        break;
    }
    case SCALAR_MAXIMUM:
        split_by(mr_op_less_equal(b, a), dy, gradients);
        break;
    case SCALAR_MINIMUM:
        split_by(mr_op_less_equal(a, b), dy, gradients);
        break;
    default:
        break;
    }
}

void map_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    if (y->input_count == 1)
        gradients[0] = unary_gradient(y, y->inputs[0], *dy);
    else if (y->input_count == 2)
        binary_gradients(y, y->inputs[0], y->inputs[1], *dy, gradients);
    else
        split_by(y->inputs[0], *dy, gradients + 1);
}

void reduce_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    mr_tensor *x = y->inputs[0];
    if (y->reduce.combine == COMBINE_SUM) {
        gradients[0] = mr_op_broadcast_to(*dy, x->shape);
        return;
    }
    if (dtype_is_narrow(y->precision)) /* x may be computed again, and then be rounded in other places */
        y = op_max_axes(x, y->reduce.axes);
    mr_tensor *is_largest = mr_op_equal(x, y); /* equal values share the gradient, as in TensorFlow */
    gradients[0] = mr_op_multiply(is_largest, mr_op_divide(*dy, op_sum_axes(is_largest, y->reduce.axes)));
}

void reshape_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = mr_op_reshape(*dy, y->inputs[0]->shape);
}

void transpose_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    int inverse[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < y->shape.rank; axis++)
        inverse[y->order[axis]] = axis;
    gradients[0] = op_transpose(*dy, inverse);
}

void broadcast_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    mr_shape source = y->inputs[0]->shape;
    int added = y->shape.rank - source.rank;
    unsigned axes = 0;
    for (int axis = 0; axis < y->shape.rank; axis++)
        axes |= (unsigned)(axis < added || source.dims[axis - added] == 1) << axis;
    gradients[0] = mr_op_reshape(op_sum_axes(*dy, axes), source);
}

void slice_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = op_pad(*dy, y->region, y->inputs[0]->shape);
}

void pad_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = op_slice(*dy, y->region, y->inputs[0]->shape);
}

void concatenate_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    int64_t start = 0;
    for (size_t i = 0; i < y->input_count; i++) {
        int64_t length = tensor_dim(y->inputs[i], y->axis);
        gradients[i] = mr_op_slice(*dy, y->axis, start, length, 1);
        start += length;
    }
}

void matmul_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    const int swap[] = {0, 2, 1};
    gradients[0] = mr_op_matmul(*dy, op_transpose(y->inputs[1], swap));
    gradients[1] = mr_op_matmul(op_transpose(y->inputs[0], swap), *dy);
}

void gather_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = op_scatter_add(*dy, y->inputs[1], tensor_dim(y->inputs[0], 0));
}

void scatter_add_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = op_take_rows(*dy, y->inputs[1]);
}

void unfold_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    gradients[0] = op_fold(*dy, y->attributes.window);
}

void fold_gradient(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    window sliding = y->attributes.window;
    sliding.fill = 0;
    gradients[0] = op_unfold(*dy, sliding);
}

void pass_to_first_input(mr_tensor *y, mr_tensor *const *dy, mr_tensor **gradients)
{
    (void)y;
    gradients[0] = *dy;
}
