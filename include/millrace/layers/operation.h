/* Arithmetic and slicing between layers, as Keras 3's operations and Keras 2's operator layers.
 * millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_OPERATION_H
#define MILLRACE_LAYERS_OPERATION_H

#include <millrace/model.h>

/* One of the functions that docs/layers.md lists, under Keras 3's name. Shapes include the batch, and
 * broadcast as NumPy's do. Unlike a custom layer, it can be saved for Keras.
 *
 *     mr_operation(mr, "subtract", "1, x")       mr_operation(mr, "mean", .axes = MR_SHAPE(1, 2))
 *     mr_operation(mr, "clip", "x, 0, 6")        mr_operation(mr, "get_item", .index = ":, -1, 1:5") */
typedef struct mr_operation_options {
    size_t struct_size;
    mr_context *context;
    const char *function;
    const char
        *operands; /* numbers, lists of them in brackets, and an x for each input. Default: the inputs */
    /* Or the new shape, the order, the repeats or the padding's widths. Default: the last axis for "argmax"
     * and the softmaxes (which also take MR_ALL_AXES), the first for "concatenate", "stack" and "split", and
     * else all, the batch included.
     */
    mr_shape axes;
    bool keepdims;        /* of a reduction */
    int parts;            /* of "split": how many outputs of equal size */
    const char *index;    /* of "get_item", as in NumPy: numbers, slices, "None" and "..." */
    const char *equation; /* of "einsum" */
    const char *dtype;    /* of "cast", "zeros_like" and "ones_like" */
    const char *name;
} mr_operation_options;
MR_API mr_layer *mr_operation_ex(const mr_operation_options *options);
#define mr_operation(...) MR_CALL(mr_operation, .context = __VA_ARGS__)

#endif
