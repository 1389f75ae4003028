/* Layers that only apply an activation. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_ACTIVATION_H
#define MILLRACE_LAYERS_ACTIVATION_H

#include <millrace/model.h>

/* Any activation by its name: `mr_activation(mr, "gelu")`. */
typedef struct mr_activation_options {
    size_t struct_size;
    mr_context *context;
    const char *activation, *name;
} mr_activation_options;
MR_API mr_layer *mr_activation_ex(const mr_activation_options *options);
#define mr_activation(...) MR_CALL(mr_activation, .context = __VA_ARGS__)

/* x up to `max_value` above the threshold, and negative_slope * (x - threshold) elsewhere. */
typedef struct mr_relu_options {
    size_t struct_size;
    mr_context *context;
    mr_optional max_value; /* Default: no limit */
    double negative_slope, threshold;
    const char *name;
} mr_relu_options;
MR_API mr_layer *mr_relu_ex(const mr_relu_options *options);
#define mr_relu(...) MR_CALL(mr_relu, .context = __VA_ARGS__)

/* x above 0, and negative_slope * x elsewhere. For a slope of 0, use mr_relu. */
typedef struct mr_leaky_relu_options {
    size_t struct_size;
    mr_context *context;
    double negative_slope; /* Default: 0.3 */
    const char *name;
} mr_leaky_relu_options;
MR_API mr_layer *mr_leaky_relu_ex(const mr_leaky_relu_options *options);
#define mr_leaky_relu(...) MR_CALL(mr_leaky_relu, .context = __VA_ARGS__)

/* x above 0, and alpha * (exp(x) - 1) elsewhere. */
typedef struct mr_elu_options {
    size_t struct_size;
    mr_context *context;
    double alpha; /* Default: 1 */
    const char *name;
} mr_elu_options;
MR_API mr_layer *mr_elu_ex(const mr_elu_options *options);
#define mr_elu(...) MR_CALL(mr_elu, .context = __VA_ARGS__)

/* A softmax along any axis. Along the steps of a sequence, padded steps get 0. A second input is a mask
 * that broadcasts to the first, and is 0 where the result must be. */
typedef struct mr_softmax_options {
    size_t struct_size;
    mr_context *context;
    int axis;
    const char *name;
} mr_softmax_options;
MR_API mr_layer *mr_softmax_ex(const mr_softmax_options *options);
#define mr_softmax(...) MR_CALL(mr_softmax, .context = __VA_ARGS__)

/* x above 0, and a learned slope times x elsewhere. */
typedef struct mr_prelu_options {
    size_t struct_size;
    mr_context *context;
    mr_shape shared_axes; /* along which one slope serves, such as MR_SHAPE(1, 2) for images */
    const char *name;
    const char *alpha_initializer; /* Default: "zeros" */
    mr_regularizer alpha_regularizer;
    mr_constraint alpha_constraint;
} mr_prelu_options;
MR_API mr_layer *mr_prelu_ex(const mr_prelu_options *options);
#define mr_prelu(...) MR_CALL(mr_prelu, .context = __VA_ARGS__)

#endif
