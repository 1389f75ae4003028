/* Layers that join several inputs: `mr_call(mr_add(mr), shortcut, x)`. See also millrace/layers.h. */
#ifndef MILLRACE_LAYERS_MERGING_H
#define MILLRACE_LAYERS_MERGING_H

#include <millrace/model.h>

/* Value by value, over any number of inputs (two for mr_subtract). A size of 1 is repeated to fit the
 * others, and an input with fewer axes gains them just after the batch. */
typedef struct mr_merge_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
} mr_merge_options;

typedef mr_merge_options mr_add_options;
MR_API mr_layer *mr_add_ex(const mr_add_options *options);
#define mr_add(...) MR_CALL(mr_add, .context = __VA_ARGS__)

typedef mr_merge_options mr_subtract_options;
MR_API mr_layer *mr_subtract_ex(const mr_subtract_options *options);
#define mr_subtract(...) MR_CALL(mr_subtract, .context = __VA_ARGS__)

typedef mr_merge_options mr_multiply_options;
MR_API mr_layer *mr_multiply_ex(const mr_multiply_options *options);
#define mr_multiply(...) MR_CALL(mr_multiply, .context = __VA_ARGS__)

typedef mr_merge_options mr_average_options;
MR_API mr_layer *mr_average_ex(const mr_average_options *options);
#define mr_average(...) MR_CALL(mr_average, .context = __VA_ARGS__)

typedef mr_merge_options mr_maximum_options;
MR_API mr_layer *mr_maximum_ex(const mr_maximum_options *options);
#define mr_maximum(...) MR_CALL(mr_maximum, .context = __VA_ARGS__)

typedef mr_merge_options mr_minimum_options;
MR_API mr_layer *mr_minimum_ex(const mr_minimum_options *options);
#define mr_minimum(...) MR_CALL(mr_minimum, .context = __VA_ARGS__)

/* Joins inputs that differ in size along one axis at most. */
typedef struct mr_concatenate_options {
    size_t struct_size;
    mr_context *context;
    int axis;
    const char *name;
} mr_concatenate_options;
MR_API mr_layer *mr_concatenate_ex(const mr_concatenate_options *options);
#define mr_concatenate(...) MR_CALL(mr_concatenate, .context = __VA_ARGS__)

/* For each example, the dot product of two inputs along an axis of each: `mr_dot(mr, {-1})`. */
typedef struct mr_dot_options {
    size_t struct_size;
    mr_context *context;
    int axes[2];    /* of the first input and of the second. One value stands for both */
    bool normalize; /* gives the cosine */
    const char *name;
} mr_dot_options;
MR_API mr_layer *mr_dot_ex(const mr_dot_options *options);
#define mr_dot(...) MR_CALL(mr_dot, .context = __VA_ARGS__)

#endif
