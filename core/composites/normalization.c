/* Batch normalization, with a gradient that takes two passes over the batch. */
#include "core/composites/composites.h"

#include "core/graph/table.h"

static void define_moments(mr_tensor *self, mr_tensor **outputs)
{
    mr_tensor *rows = mr_op_stop_gradient(self->inputs[0]);
    outputs[0] = mr_op_mean(rows, 0);
    outputs[1] = mr_op_mean(mr_op_square(mr_op_subtract(rows, outputs[0])), 0);
}

static size_t moments_shapes(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = outputs[1].shape = MR_SHAPE(tensor_dim(self->inputs[0], 1));
    return 2;
}

OPERATION_ROW(moments_row, KIND_KERNEL, moments_shapes, NULL, no_products, batch_in_inputs,
              ROUNDS_ACTIVATIONS, 0, define_moments);

/* (x - mean) * scale + beta, folded as Keras folds it into one factor and one term for each channel. */
static mr_tensor *scale_and_shift(mr_tensor *x, mr_tensor *mean, mr_tensor *scale, mr_tensor *beta)
{
    mr_tensor *moved = mr_op_multiply(mean, scale);
    mr_tensor *shift = beta ? mr_op_subtract(beta, moved) : mr_op_negative(moved);
    return mr_op_add(mr_op_multiply(x, scale), shift);
}

mr_tensor *op_normalize(mr_tensor *x, mr_tensor *mean, mr_tensor *variance, mr_tensor *gamma, mr_tensor *beta,
                        double epsilon)
{
    mr_tensor *scale = op_rsqrt(mr_op_affine(variance, 1, epsilon));
    return scale_and_shift(x, mean, gamma ? mr_op_multiply(scale, gamma) : scale, beta);
}

/* The inputs of the tensor that carries the gradient rule. */
enum {
    OUTPUT,
    X,
    GAMMA,
    BETA,
    MEAN,
    INVERSE_DEVIATION
};

static mr_tensor *sum_for_each_channel(mr_tensor *x)
{
    if (!x)
        return NULL;
    unsigned all_but_last = ~(1U << (x->shape.rank - 1));
    return mr_op_reshape(op_sum_axes(x, all_but_last), MR_SHAPE(MR_UNKNOWN));
}

/* dx = scale * (dy - mean(dy) - (x - mean) * mean(dy * (x - mean)) / variance) */
static void batch_norm_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *dy = *upstream;
    mr_tensor **saved = self->inputs;
    mr_tensor *inverse = saved[INVERSE_DEVIATION];
    gradients[BETA] = sum_for_each_channel(dy);
    mr_tensor *covariance = sum_for_each_channel(mr_op_multiply(dy, mr_op_subtract(saved[X], saved[MEAN])));
    gradients[GAMMA] = mr_op_multiply(covariance, inverse);

    double share = (double)tensor_dim(self, -1) / (double)tensor_size(self);
    mr_tensor *scale = mr_op_multiply(saved[GAMMA], inverse);
    mr_tensor *slope = mr_op_affine(mr_op_multiply(gradients[GAMMA], inverse), -share, 0);
    mr_tensor *shift = mr_op_affine(gradients[BETA], -share, 0);
    gradients[X] = mr_op_multiply(mr_op_add(scale_and_shift(saved[X], saved[MEAN], slope, shift), dy), scale);
}

batch_norm op_batch_norm(mr_tensor *x, mr_tensor *gamma, mr_tensor *beta, double epsilon)
{
    batch_norm result = {0};
    x = op_as_float(x);
    mr_tensor *rows = mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, tensor_dim(x, -1)));
    result.mean = tensor_kernel(OP_MOMENTS, (attributes){0}, TENSORS(rows));
    result.variance = tensor_output(result.mean, 1);
    mr_tensor *inverse = op_rsqrt(mr_op_affine(result.variance, 1, epsilon));
    gamma = gamma ? gamma : mr_op_scalar(x, 1);
    mr_tensor *output = scale_and_shift(x, result.mean, mr_op_multiply(inverse, gamma), beta);
    beta = beta ? beta : mr_op_scalar(x, 0);
    result.output =
        op_with_gradient(batch_norm_gradient, TENSORS(output, x, gamma, beta, result.mean, inverse));
    return result;
}
