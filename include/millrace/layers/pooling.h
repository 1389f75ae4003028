/* Pooling of images and sequences. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_POOLING_H
#define MILLRACE_LAYERS_POOLING_H

#include <millrace/model.h>

/* The largest value, or the mean, of each window. The cells of "same" padding count for neither. */
typedef struct mr_pooling2d_options {
    size_t struct_size;
    mr_context *context;
    int pool_size[2]; /* Default: 2 */
    int strides[2];   /* Default: the pool's size */
    const char *padding, *name, *data_format;
} mr_pooling2d_options;

typedef mr_pooling2d_options mr_max_pooling2d_options;
MR_API mr_layer *mr_max_pooling2d_ex(const mr_max_pooling2d_options *options);
#define mr_max_pooling2d(...) MR_CALL(mr_max_pooling2d, .context = __VA_ARGS__)

typedef mr_pooling2d_options mr_average_pooling2d_options;
MR_API mr_layer *mr_average_pooling2d_ex(const mr_average_pooling2d_options *options);
#define mr_average_pooling2d(...) MR_CALL(mr_average_pooling2d, .context = __VA_ARGS__)

typedef struct mr_pooling1d_options {
    size_t struct_size;
    mr_context *context;
    int pool_size; /* Default: 2 */
    int strides;   /* Default: the pool's size */
    const char *padding, *name, *data_format;
} mr_pooling1d_options;

typedef mr_pooling1d_options mr_max_pooling1d_options;
MR_API mr_layer *mr_max_pooling1d_ex(const mr_max_pooling1d_options *options);
#define mr_max_pooling1d(...) MR_CALL(mr_max_pooling1d, .context = __VA_ARGS__)

typedef mr_pooling1d_options mr_average_pooling1d_options;
MR_API mr_layer *mr_average_pooling1d_ex(const mr_average_pooling1d_options *options);
#define mr_average_pooling1d(...) MR_CALL(mr_average_pooling1d, .context = __VA_ARGS__)

/* One value for each channel of an image (2d) or a sequence (1d). A sequence's mean skips padded steps. */
typedef struct mr_global_pooling_options {
    size_t struct_size;
    mr_context *context;
    bool keepdims; /* the pooled axes stay, with size 1 */
    const char *name, *data_format;
} mr_global_pooling_options;

typedef mr_global_pooling_options mr_global_max_pooling1d_options;
MR_API mr_layer *mr_global_max_pooling1d_ex(const mr_global_max_pooling1d_options *options);
#define mr_global_max_pooling1d(...) MR_CALL(mr_global_max_pooling1d, .context = __VA_ARGS__)

typedef mr_global_pooling_options mr_global_max_pooling2d_options;
MR_API mr_layer *mr_global_max_pooling2d_ex(const mr_global_max_pooling2d_options *options);
#define mr_global_max_pooling2d(...) MR_CALL(mr_global_max_pooling2d, .context = __VA_ARGS__)

typedef mr_global_pooling_options mr_global_average_pooling1d_options;
MR_API mr_layer *mr_global_average_pooling1d_ex(const mr_global_average_pooling1d_options *options);
#define mr_global_average_pooling1d(...) MR_CALL(mr_global_average_pooling1d, .context = __VA_ARGS__)

typedef mr_global_pooling_options mr_global_average_pooling2d_options;
MR_API mr_layer *mr_global_average_pooling2d_ex(const mr_global_average_pooling2d_options *options);
#define mr_global_average_pooling2d(...) MR_CALL(mr_global_average_pooling2d, .context = __VA_ARGS__)

#endif
