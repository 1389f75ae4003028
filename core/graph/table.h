/* The table of operations: all that Millrace knows of each, in one row. */
#ifndef CORE_GRAPH_TABLE_H
#define CORE_GRAPH_TABLE_H

#include "core/graph/graph.h"

enum {
    MOST_KERNEL_OUTPUTS = 8,
    NO_BATCH_AXIS = -1,
};

typedef enum operation_kind {
    KIND_LEAF,
    KIND_VIEW,       /* of its first input */
    KIND_OUTPUT,     /* written along with its input */
    KIND_COPIES,     /* of its inputs, into parts of the output */
    KIND_EXPRESSION, /* which can be fused with others */
    KIND_KERNEL,
    KIND_IN_PLACE, /* a kernel that changes part of the variable that it is assigned to */
    KIND_LOOP,
} operation_kind;

/* What a narrow precision does to an operation. It never touches an int32. */
typedef enum precision_rule {
    FOLLOWS_INPUTS,     /* it reads any type, and its output is narrow where it comes from an activation */
    KEEPS_FLOAT32,      /* for all operands */
    KEEPS_OUTPUT_TYPE,  /* it only moves values, so it takes them in that type */
    ROUNDS_OPERANDS,    /* all of them, but for outputs that sum over the batch */
    ROUNDS_ACTIVATIONS, /* the same, but only if its first input is an activation */
} precision_rule;

typedef struct tensor_type {
    mr_shape shape;
    mr_dtype dtype;
} tensor_type;

/* Works out a kernel's outputs from its inputs and attributes, and returns how many there are. */
typedef size_t shape_rule(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS]);

typedef struct operation_cost {
    double products; /* the multiply-adds of its matrix products */
    double values;   /* that it reads and writes */
} operation_cost;
typedef operation_cost cost_rule(const mr_tensor *self);

/* The axis along which an operand (see tensor_operand) can be cut into parts of the batch, or NO_BATCH_AXIS.
 * An input without one serves every part, and an output without one is the sum of what the parts give. */
typedef int batch_rule(const mr_tensor *self, size_t operand);

/* Builds a composite's outputs from its inputs, with other operations. It leaves out those that only its
 * gradient kernel reads. */
typedef void definition_rule(mr_tensor *self, mr_tensor **outputs);

typedef struct operation_row {
    operation_kind kind;
    shape_rule *shapes;      /* NULL for what is not a kernel, whose maker knows them */
    gradient_rule *gradient; /* NULL if none passes */
    cost_rule *cost;
    batch_rule *batch_axis;
    precision_rule precision;
    unsigned exact_operands; /* a bit for each that the rule spares. An input is then taken as it is stored */
    definition_rule *definition; /* NULL for what is not a composite */
} operation_row;

/* A row that lacks a fact does not compile, and an operation that lacks a row does not link. */
#define OPERATION_ROW(name, kind, shapes, gradient, cost, batch_axis, precision, exact_operands, definition) \
    const operation_row name = {kind,       shapes,    gradient,       cost, \
                                batch_axis, precision, exact_operands, definition}

const operation_row *row_of(const mr_tensor *x);

static inline bool tensor_is_kind(const mr_tensor *x, operation_kind kind)
{
    return row_of(x)->kind == kind;
}

/* The rules that many rows share. */
shape_rule like_first_input, as_in_attributes;
cost_rule no_products;
operation_cost cost_with_products(const mr_tensor *self, double products); /* it touches all its operands */
batch_rule never_cut, batch_in_all, batch_in_inputs;
batch_rule batch_in_data; /* the first input and the outputs; the other inputs are weights */

/* For a window in the attributes: the shapes of the images and of a value for each position. */
mr_shape window_images(const mr_tensor *self, int64_t channels);
mr_shape window_positions(const mr_tensor *self, int64_t channels);

#endif
