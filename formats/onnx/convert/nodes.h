/* Building ONNX graphs in an arena. A value is its name. A failure leaves its cause in the arena's error and
 * gives NULL, and NULL in gives NULL out. */
#ifndef FORMATS_ONNX_CONVERT_NODES_H
#define FORMATS_ONNX_CONVERT_NODES_H

#include "core/base/memory.h"
#include "formats/onnx/convert/onnx.pb-c.h"

#include <millrace/array.h>

typedef LIST(Onnx__NodeProto *) node_list;
typedef LIST(Onnx__ValueInfoProto *) end_list;

typedef struct onnx_builder {
    arena memory;
    const char *scope; /* begins the name of each new value */
    size_t value_count;
    node_list nodes;
    LIST(Onnx__TensorProto *) initializers;
} onnx_builder;

/* For `VALUES(a, b)` where a function takes a list and its length. */
#define VALUES(...) (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

const char *onnx_new_name(onnx_builder *builder, const char *kind);

/* Adds a node, and returns its first output. */
const char *onnx_node(onnx_builder *builder, const char *type, const char *const *inputs, size_t count);

/* These change the newest node. Those that take its output return it. */
const char *onnx_with_number(onnx_builder *builder, const char *output, const char *key, int64_t number);
const char *onnx_with_numbers(onnx_builder *builder, const char *output, const char *key,
                              const int64_t *numbers, size_t count);
const char *onnx_with_body(onnx_builder *builder, const char *output, Onnx__GraphProto *body);
const char *onnx_with_outputs(onnx_builder *builder, const char *output, const char *const *names,
                              size_t count);

/* Does not copy the values. A NULL name stands for a new one. */
const char *onnx_floats(onnx_builder *builder, const char *name, mr_shape shape, const float *values);
const char *onnx_float(onnx_builder *builder, float value);
const char *onnx_integers(onnx_builder *builder, const int64_t *values, size_t count);
const char *onnx_widened_integers(onnx_builder *builder, mr_shape shape, const int32_t *values); /* int64 */

const char *onnx_cast(onnx_builder *builder, const char *x, mr_dtype dtype);
const char *onnx_transpose(onnx_builder *builder, const char *x, const int *order, int rank);

/* Declares an input or an output. An unknown size has the name in `labels`, if that is not NULL. */
bool onnx_declare(onnx_builder *builder, end_list *ends, mr_array end, const char *const *labels);

/* Moves the nodes from `first` on into a graph. */
Onnx__GraphProto *onnx_take_graph(onnx_builder *builder, size_t first, const char *name, end_list inputs,
                                  end_list outputs);

/* Gives the outermost graph its initializers, and drops whatever its outputs do not need. */
bool onnx_finish_graph(onnx_builder *builder, Onnx__GraphProto *outermost);

#endif
