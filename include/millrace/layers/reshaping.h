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

#endif
