/* Keras's activations, by name. */
#include "core/layers/activations.h"

#include "core/base/text/text.h"

static mr_tensor *is_above(mr_tensor *x, double bound)
{
    return mr_op_less(mr_op_scalar(x, bound), x);
}

mr_tensor *activation_leaky_relu(mr_tensor *x, double negative_slope)
{
    mr_tensor *below = mr_op_affine(x, negative_slope, 0);
    return mr_op_where(is_above(x, 0), x, below);
}

mr_tensor *activation_elu(mr_tensor *x, double alpha)
{
    /* The minimum keeps the unused side finite, and with it the gradient. */
    mr_tensor *below = mr_op_affine(mr_op_exp(mr_op_minimum(x, mr_op_scalar(x, 0))), alpha, -alpha);
    return mr_op_where(is_above(x, 0), x, below);
}

static mr_tensor *linear(mr_tensor *x)
{
    return x;
}

static mr_tensor *relu6(mr_tensor *x)
{
    return mr_op_clip(x, 0, 6);
}

static mr_tensor *leaky_relu(mr_tensor *x)
{
    return activation_leaky_relu(x, 0.2);
}

static mr_tensor *elu(mr_tensor *x)
{
    return activation_elu(x, 1);
}

static mr_tensor *selu(mr_tensor *x)
{
    return mr_op_affine(activation_elu(x, 1.6732632423543772), 1.0507009873554805, 0);
}

static mr_tensor *silu(mr_tensor *x)
{
    return mr_op_multiply(x, mr_op_sigmoid(x));
}

static mr_tensor *log_sigmoid(mr_tensor *x)
{
    return mr_op_negative(op_softplus(mr_op_negative(x)));
}

static mr_tensor *mish(mr_tensor *x)
{
    return mr_op_multiply(x, mr_op_tanh(op_softplus(x)));
}

static mr_tensor *softsign(mr_tensor *x)
{
    return mr_op_divide(x, mr_op_affine(mr_op_abs(x), 1, 1));
}

static mr_tensor *squareplus(mr_tensor *x)
{
    return mr_op_affine(mr_op_add(x, mr_op_sqrt(mr_op_affine(mr_op_square(x), 1, 4))), 0.5, 0);
}

static mr_tensor *hard_sigmoid(mr_tensor *x)
{
    return mr_op_affine(relu6(mr_op_affine(x, 1, 3)), 1.0 / 6, 0);
}

static mr_tensor *steep_hard_sigmoid(mr_tensor *x)
{
    return mr_op_clip(mr_op_affine(x, 0.2, 0.5), 0, 1);
}

static mr_tensor *hard_silu(mr_tensor *x)
{
    return mr_op_multiply(x, hard_sigmoid(x));
}

static mr_tensor *hard_tanh(mr_tensor *x)
{
    return mr_op_clip(x, -1, 1);
}

static mr_tensor *sparse_sigmoid(mr_tensor *x)
{
    return mr_op_affine(hard_tanh(x), 0.5, 0.5);
}

static mr_tensor *sparse_plus(mr_tensor *x)
{
    mr_tensor *below_one = mr_op_square(sparse_sigmoid(x));
    return mr_op_where(mr_op_less(x, mr_op_scalar(x, 1)), below_one, x);
}

static mr_tensor *hard_shrink(mr_tensor *x)
{
    return mr_op_multiply(x, is_above(mr_op_abs(x), 0.5));
}

static mr_tensor *soft_shrink(mr_tensor *x)
{
    return mr_op_subtract(x, mr_op_clip(x, -0.5, 0.5));
}

static mr_tensor *tanh_shrink(mr_tensor *x)
{
    return mr_op_subtract(x, mr_op_tanh(x));
}

static mr_tensor *softmax(mr_tensor *x)
{
    return mr_op_softmax(x, -1);
}

static mr_tensor *log_softmax(mr_tensor *x)
{
    return mr_op_log_softmax(x, -1);
}

static mr_tensor *glu(mr_tensor *x)
{
    int64_t width = tensor_dim(x, -1);
    if (x && width % 2)
        return tensor_fail(x, "glu halves the last axis, so its size must be even");
    mr_tensor *gate = mr_op_sigmoid(mr_op_slice(x, -1, width / 2, width / 2, 1));
    return mr_op_multiply(mr_op_slice(x, -1, 0, width / 2, 1), gate);
}

/* Entry i, j tells whether value j stands at or before value i in a stable descending sort. */
static mr_tensor *sorted_before(mr_tensor *x)
{
    mr_tensor *own = mr_op_expand_dims(x, -1);
    mr_tensor *other = mr_op_expand_dims(x, -2);
    mr_tensor *places = op_iota(x, tensor_dim(x, -1));
    mr_tensor *is_earlier = mr_op_less_equal(places, mr_op_expand_dims(places, -1));
    mr_tensor *is_larger = mr_op_less(own, other);
    return mr_op_where(mr_op_equal(own, other), is_earlier, is_larger);
}

/* Keras's threshold adds up the support's running sums, where the paper's takes only the last of them. */
static mr_tensor *sparsemax(mr_tensor *x)
{
    mr_tensor *before = sorted_before(x);
    mr_tensor *sums = mr_op_sum(mr_op_multiply(before, mr_op_expand_dims(x, -2)), -1);
    mr_tensor *ranks = mr_op_sum(before, -1);
    mr_tensor *support = mr_op_less(mr_op_divide(mr_op_affine(sums, 1, -1), ranks), x);
    mr_tensor *excess = mr_op_affine(mr_op_sum(mr_op_multiply(support, sums), -1), 1, -1);
    mr_tensor *threshold = mr_op_divide(excess, mr_op_sum(support, -1));
    return mr_op_relu(mr_op_subtract(x, mr_op_expand_dims(threshold, -1)));
}

const named_activation activations[] = {
    {"celu", elu}, /* the same, at the only alpha that a name can have */
    {"elu", elu},
    {"exponential", mr_op_exp},
    {"gelu", op_gelu},
    {"glu", glu},
    {"hard_shrink", hard_shrink},
    {"hard_sigmoid", hard_sigmoid},
    {"hard_silu", hard_silu},
    {"hard_swish", hard_silu},
    {"hard_tanh", hard_tanh},
    {"leaky_relu", leaky_relu},
    {"linear", linear},
    {"log_sigmoid", log_sigmoid},
    {"log_softmax", log_softmax},
    {"mish", mish},
    {"relu", mr_op_relu},
    {"relu6", relu6},
    {"selu", selu},
    {"sigmoid", mr_op_sigmoid},
    {"silu", silu},
    {"soft_shrink", soft_shrink},
    {"softmax", softmax},
    {"softplus", op_softplus},
    {"softsign", softsign},
    {"sparse_plus", sparse_plus},
    {"sparse_sigmoid", sparse_sigmoid},
    {"sparsemax", sparsemax},
    {"squareplus", squareplus},
    {"swish", silu},
    {"tanh", mr_op_tanh},
    {"tanh_shrink", tanh_shrink},
    {0},
};

static activation_fn *find(const char *name)
{
    const named_activation *row = activations;
    while (row->name && !text_equal(row->name, name))
        row++;
    return row->function;
}

bool activation_exists(const char *name)
{
    return find(name);
}

activation_fn *activation_of(const mr_builder *builder, const char *name)
{
    activation_fn *function = find(name);
    return function == hard_sigmoid && builder->layer->conventions->steep_hard_sigmoid ? steep_hard_sigmoid
                                                                                       : function;
}
