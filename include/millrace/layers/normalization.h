/* Layers that shift and scale values. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_NORMALIZATION_H
#define MILLRACE_LAYERS_NORMALIZATION_H

#include <millrace/model.h>

/* Normalizes each position of an axis by the batch's statistics in training, else by moving ones. */
typedef struct mr_batch_normalization_options {
    size_t struct_size;
    mr_context *context;
    int axis;
    mr_optional momentum;      /* of the moving statistics. Default: 0.99 */
    double epsilon;            /* Default: 0.001 */
    mr_optional center, scale; /* whether there is a beta, and a gamma. Default: true */
    const char *name;
    const char *beta_initializer, *moving_mean_initializer;      /* Default: "zeros" */
    const char *gamma_initializer, *moving_variance_initializer; /* Default: "ones" */
    mr_regularizer beta_regularizer, gamma_regularizer;
    mr_constraint beta_constraint, gamma_constraint;
} mr_batch_normalization_options;
MR_API mr_layer *mr_batch_normalization_ex(const mr_batch_normalization_options *options);
#define mr_batch_normalization(...) MR_CALL(mr_batch_normalization, .context = __VA_ARGS__)

/* Normalizes each example by its own statistics over some axes. */
typedef struct mr_layer_normalization_options {
    size_t struct_size;
    mr_context *context;
    mr_shape axis;             /* a list. Default: the last axis */
    double epsilon;            /* Default: 0.001 */
    mr_optional center, scale; /* whether there is a beta, and a gamma. Default: true */
    const char *name;
    const char *beta_initializer, *gamma_initializer;
    mr_regularizer beta_regularizer, gamma_regularizer;
    mr_constraint beta_constraint, gamma_constraint;
} mr_layer_normalization_options;
MR_API mr_layer *mr_layer_normalization_ex(const mr_layer_normalization_options *options);
#define mr_layer_normalization(...) MR_CALL(mr_layer_normalization, .context = __VA_ARGS__)

/* The same within each group of channels, over all the other axes. */
typedef struct mr_group_normalization_options {
    size_t struct_size;
    mr_context *context;
    int groups;                /* divides the channels; -1 makes each its own. Default: 32 */
    int axis;                  /* of the channels */
    double epsilon;            /* Default: 0.001 */
    mr_optional center, scale; /* whether there is a beta, and a gamma. Default: true */
    const char *name;
    const char *beta_initializer, *gamma_initializer;
    mr_regularizer beta_regularizer, gamma_regularizer;
    mr_constraint beta_constraint, gamma_constraint;
} mr_group_normalization_options;
MR_API mr_layer *mr_group_normalization_ex(const mr_group_normalization_options *options);
#define mr_group_normalization(...) MR_CALL(mr_group_normalization, .context = __VA_ARGS__)
#define mr_instance_normalization(...) MR_CALL(mr_group_normalization, .groups = -1, .context = __VA_ARGS__)

/* Divides by the Euclidean norm over some axes. */
typedef struct mr_unit_normalization_options {
    size_t struct_size;
    mr_context *context;
    mr_shape axis; /* a list. Default: the last axis */
    const char *name;
} mr_unit_normalization_options;
MR_API mr_layer *mr_unit_normalization_ex(const mr_unit_normalization_options *options);
#define mr_unit_normalization(...) MR_CALL(mr_unit_normalization, .context = __VA_ARGS__)

/* (x - mean) / sqrt(variance), with statistics that training does not change. Unless both are given here,
 * they are the weights "mean" and "variance", which start at 0 and 1: see mr_normalization_adapt. */
typedef struct mr_normalization_options {
    size_t struct_size;
    mr_context *context;
    mr_numbers mean, variance; /* one number, or one for each position of the axes */
    mr_shape axis;             /* a list, such as MR_SHAPE(1, 2). Default: the last axis */
    bool invert;               /* undoes the normalization instead */
    const char *name;
} mr_normalization_options;
MR_API mr_layer *mr_normalization_ex(const mr_normalization_options *options);
#define mr_normalization(...) MR_CALL(mr_normalization, .context = __VA_ARGS__)

/* Sets those weights to the statistics of an array in a dataset, batched or not, before or after the layer
 * joins a model; mr_model_layer gives a loaded model's. A value that is not finite is an error. A run that
 * resumes keeps its checkpoint's statistics. */
typedef struct mr_dataset mr_dataset;
typedef struct mr_normalization_adapt_options {
    size_t struct_size;
    mr_layer *layer;
    mr_dataset *dataset;
    const char *name; /* of the array. Default: "x" */
    int64_t steps;    /* the most elements to read, which data without an end needs. Default: one epoch */
} mr_normalization_adapt_options;
MR_API mr_status mr_normalization_adapt_ex(const mr_normalization_adapt_options *options);
#define mr_normalization_adapt(...) MR_CALL(mr_normalization_adapt, .layer = __VA_ARGS__)

/* x * scale + offset: `mr_rescaling(mr, 1.0 / 255)`. */
typedef struct mr_rescaling_options {
    size_t struct_size;
    mr_context *context;
    double scale, offset;
    const char *name;
} mr_rescaling_options;
MR_API mr_layer *mr_rescaling_ex(const mr_rescaling_options *options);
#define mr_rescaling(...) MR_CALL(mr_rescaling, .context = __VA_ARGS__)

#endif
