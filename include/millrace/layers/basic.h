/* Dense, Embedding, dropout, noise and masking. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_BASIC_H
#define MILLRACE_LAYERS_BASIC_H

#include <millrace/model.h>

/* activation(x * kernel + bias) over the last axis: `mr_dense(mr, 10, "softmax")`. */
typedef struct mr_dense_options {
    size_t struct_size;
    mr_context *context;
    int units;
    const char *activation, *name;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
    /* Takes the kernel's rows in this many stretches, one after another, so that its accumulated gradient and
     * its 16-bit copy need temporary memory for only one. Files do not keep it. Default: 1 */
    int slices;
} mr_dense_options;
MR_API mr_layer *mr_dense_ex(const mr_dense_options *options);
#define mr_dense(...) MR_CALL(mr_dense, .context = __VA_ARGS__)

/* A Dense layer over any axes: `mr_einsum_dense(mr, "abc,cde->abde", MR_SHAPE(MR_UNKNOWN, 8, 64))`. */
typedef struct mr_einsum_dense_options {
    size_t struct_size;
    mr_context *context;
    const char *equation; /* of the input and the kernel */
    mr_shape
        output_shape; /* of one example, without the axes of an ellipsis. MR_UNKNOWN is the input's size */
    const char *bias_axes; /* letters of the output. Default: no bias */
    const char *activation, *name;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_einsum_dense_options;
MR_API mr_layer *mr_einsum_dense_ex(const mr_einsum_dense_options *options);
#define mr_einsum_dense(...) MR_CALL(mr_einsum_dense, .context = __VA_ARGS__)

/* Replaces each whole number below `input_dim` by a learned row of `output_dim` values. */
typedef struct mr_embedding_options {
    size_t struct_size;
    mr_context *context;
    int input_dim, output_dim;
    bool mask_zero; /* 0 is padding, which later layers and the loss skip */
    const char *name;
    const char *embeddings_initializer; /* Default: "uniform" */
    mr_regularizer embeddings_regularizer;
    mr_constraint embeddings_constraint;
} mr_embedding_options;
MR_API mr_layer *mr_embedding_ex(const mr_embedding_options *options);
#define mr_embedding(...) MR_CALL(mr_embedding, .context = __VA_ARGS__)

/* Marks as padding, and sets to zero, each position whose values on the last axis all equal `mask_value`. */
typedef struct mr_masking_options {
    size_t struct_size;
    mr_context *context;
    double mask_value;
    const char *name;
} mr_masking_options;
MR_API mr_layer *mr_masking_ex(const mr_masking_options *options);
#define mr_masking(...) MR_CALL(mr_masking, .context = __VA_ARGS__)

/* Returns its input, under a name of its own. */
typedef struct mr_identity_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
} mr_identity_options;
MR_API mr_layer *mr_identity_ex(const mr_identity_options *options);
#define mr_identity(...) MR_CALL(mr_identity, .context = __VA_ARGS__)

/* In training, zeroes a share of the values and scales up the rest. The context's seed decides which. */
typedef struct mr_dropout_options {
    size_t struct_size;
    mr_context *context;
    double rate; /* from 0 to 1 */
    /* With the batch. A size of 1 drops a whole axis together; MR_UNKNOWN is the input's size. */
    mr_shape noise_shape;
    const char *name;
} mr_dropout_options;
MR_API mr_layer *mr_dropout_ex(const mr_dropout_options *options);
#define mr_dropout(...) MR_CALL(mr_dropout, .context = __VA_ARGS__)

/* Dropout of whole channels, of sequences and of images. */
typedef struct mr_spatial_dropout1d_options {
    size_t struct_size;
    mr_context *context;
    double rate;
    const char *name;
} mr_spatial_dropout1d_options;
MR_API mr_layer *mr_spatial_dropout1d_ex(const mr_spatial_dropout1d_options *options);
#define mr_spatial_dropout1d(...) MR_CALL(mr_spatial_dropout1d, .context = __VA_ARGS__)

typedef struct mr_spatial_dropout2d_options {
    size_t struct_size;
    mr_context *context;
    double rate;
    const char *name, *data_format;
} mr_spatial_dropout2d_options;
MR_API mr_layer *mr_spatial_dropout2d_ex(const mr_spatial_dropout2d_options *options);
#define mr_spatial_dropout2d(...) MR_CALL(mr_spatial_dropout2d, .context = __VA_ARGS__)

/* In training, adds normal noise. */
typedef struct mr_gaussian_noise_options {
    size_t struct_size;
    mr_context *context;
    double stddev;
    const char *name;
} mr_gaussian_noise_options;
MR_API mr_layer *mr_gaussian_noise_ex(const mr_gaussian_noise_options *options);
#define mr_gaussian_noise(...) MR_CALL(mr_gaussian_noise, .context = __VA_ARGS__)

/* In training, multiplies by normal noise of mean 1 and variance rate / (1 - rate). */
typedef struct mr_gaussian_dropout_options {
    size_t struct_size;
    mr_context *context;
    double rate;
    const char *name;
} mr_gaussian_dropout_options;
MR_API mr_layer *mr_gaussian_dropout_ex(const mr_gaussian_dropout_options *options);
#define mr_gaussian_dropout(...) MR_CALL(mr_gaussian_dropout, .context = __VA_ARGS__)

/* Dropout that keeps the mean and variance of the outputs of "selu". */
typedef struct mr_alpha_dropout_options {
    size_t struct_size;
    mr_context *context;
    double rate;
    const char *name;
} mr_alpha_dropout_options;
MR_API mr_layer *mr_alpha_dropout_ex(const mr_alpha_dropout_options *options);
#define mr_alpha_dropout(...) MR_CALL(mr_alpha_dropout, .context = __VA_ARGS__)

#endif
