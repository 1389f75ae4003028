/* The built-in layers. Their names, options, defaults and numbers are Keras 3's. */
#ifndef MILLRACE_LAYERS_H
#define MILLRACE_LAYERS_H

#include <millrace/model.h>

typedef struct mr_dense_options {
    size_t struct_size;
    mr_context *context;
    int units;
    const char *name;
    mr_optional use_bias;           /* Default: true */
    const char *kernel_initializer; /* Default: "glorot_uniform" */
    const char *bias_initializer;   /* Default: "zeros" */
    mr_regularizer kernel_regularizer, bias_regularizer;
} mr_dense_options;

MR_API mr_layer *mr_dense_ex(const mr_dense_options *options);
#define mr_dense(...) MR_CALL(mr_dense, .context = __VA_ARGS__)

#endif
