/* Layers that only rearrange values. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_RESHAPING_H
#define MILLRACE_LAYERS_RESHAPING_H

#include <millrace/model.h>

/* Makes each example one row. Channels that come first are moved last before. */
typedef struct mr_flatten_options {
    size_t struct_size;
    mr_context *context;
    const char *name, *data_format;
} mr_flatten_options;
MR_API mr_layer *mr_flatten_ex(const mr_flatten_options *options);
#define mr_flatten(...) MR_CALL(mr_flatten, .context = __VA_ARGS__)

/* Gives each example another shape, in which one size may be MR_UNKNOWN. */
typedef struct mr_reshape_options {
    size_t struct_size;
    mr_context *context;
    mr_shape target_shape;
    const char *name;
} mr_reshape_options;
MR_API mr_layer *mr_reshape_ex(const mr_reshape_options *options);
#define mr_reshape(...) MR_CALL(mr_reshape, .context = __VA_ARGS__)

/* Surrounds images with zeros. */
typedef struct mr_zero_padding2d_options {
    size_t struct_size;
    mr_context *context;
    int padding[2][2]; /* {{top, bottom}, {left, right}}. Default: 1 on every side */
    const char *name, *data_format;
} mr_zero_padding2d_options;
MR_API mr_layer *mr_zero_padding2d_ex(const mr_zero_padding2d_options *options);
#define mr_zero_padding2d(...) MR_CALL(mr_zero_padding2d, .context = __VA_ARGS__)

/* Adds steps of zeros to sequences. */
typedef struct mr_zero_padding1d_options {
    size_t struct_size;
    mr_context *context;
    int padding[2]; /* {before, after}. Default: {1, 1} */
    const char *name;
} mr_zero_padding1d_options;
MR_API mr_layer *mr_zero_padding1d_ex(const mr_zero_padding1d_options *options);
#define mr_zero_padding1d(...) MR_CALL(mr_zero_padding1d, .context = __VA_ARGS__)

/* Removes the ends of sequences, and the edges of images. */
typedef struct mr_cropping1d_options {
    size_t struct_size;
    mr_context *context;
    int cropping[2]; /* {before, after}. Default: {1, 1} */
    const char *name;
} mr_cropping1d_options;
MR_API mr_layer *mr_cropping1d_ex(const mr_cropping1d_options *options);
#define mr_cropping1d(...) MR_CALL(mr_cropping1d, .context = __VA_ARGS__)

typedef struct mr_cropping2d_options {
    size_t struct_size;
    mr_context *context;
    int cropping[2][2]; /* {{top, bottom}, {left, right}} */
    const char *name, *data_format;
} mr_cropping2d_options;
MR_API mr_layer *mr_cropping2d_ex(const mr_cropping2d_options *options);
#define mr_cropping2d(...) MR_CALL(mr_cropping2d, .context = __VA_ARGS__)

/* Repeats each step, and makes images a whole number of times larger. */
typedef struct mr_up_sampling1d_options {
    size_t struct_size;
    mr_context *context;
    int size; /* Default: 2 */
    const char *name;
} mr_up_sampling1d_options;
MR_API mr_layer *mr_up_sampling1d_ex(const mr_up_sampling1d_options *options);
#define mr_up_sampling1d(...) MR_CALL(mr_up_sampling1d, .context = __VA_ARGS__)

typedef struct mr_up_sampling2d_options {
    size_t struct_size;
    mr_context *context;
    int size[2];               /* Default: 2 */
    const char *interpolation; /* as for mr_resizing. Default: "nearest" */
    const char *name, *data_format;
} mr_up_sampling2d_options;
MR_API mr_layer *mr_up_sampling2d_ex(const mr_up_sampling2d_options *options);
#define mr_up_sampling2d(...) MR_CALL(mr_up_sampling2d, .context = __VA_ARGS__)

/* Puts the axes of each example in this order, counting from 1: `mr_permute(mr, MR_SHAPE(2, 1))`. */
typedef struct mr_permute_options {
    size_t struct_size;
    mr_context *context;
    mr_shape dims;
    const char *name;
} mr_permute_options;
MR_API mr_layer *mr_permute_ex(const mr_permute_options *options);
#define mr_permute(...) MR_CALL(mr_permute, .context = __VA_ARGS__)

/* Makes a sequence of `n` steps from each vector. */
typedef struct mr_repeat_vector_options {
    size_t struct_size;
    mr_context *context;
    int n;
    const char *name;
} mr_repeat_vector_options;
MR_API mr_layer *mr_repeat_vector_ex(const mr_repeat_vector_options *options);
#define mr_repeat_vector(...) MR_CALL(mr_repeat_vector, .context = __VA_ARGS__)

#endif
