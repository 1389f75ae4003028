/* A graph of tensor operations with static shapes, and the operations that only Millrace itself uses.
 *
 * Building follows the rule of millrace/ops.h: a failure leaves its cause in the graph's error and gives
 * NULL, and NULL in gives NULL out, so a formula is checked once. */
#ifndef CORE_GRAPH_GRAPH_H
#define CORE_GRAPH_GRAPH_H

#include "core/base/array.h"
#include "core/base/memory.h"
#include "core/graph/operation.h"

#include <millrace/ops.h>

/* Given the gradient of `self`, sets gradients[i] for each input i that has one. */
typedef void gradient_rule(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients);

/* Whether a backend runs this composite itself. */
typedef bool claim_fn(const mr_tensor *composite);

typedef struct graph {
    arena memory;
    claim_fn *claims;          /* NULL claims nothing */
    LIST(mr_tensor *) tensors; /* in order of creation, so each follows its inputs */
    int origin;                /* stamped on new tensors; profiles tell layers apart by it */
    /* Stamped on new tensors too, and on their gradients. If it is narrow, products take operands of that
     * type, and activations are stored in it; see compile/precision.c. */
    mr_dtype precision;
    uint32_t streams; /* of random numbers, so far */
} graph;

/* Where a slice lies in a larger tensor: the input of OP_SLICE, or the result of OP_PAD. */
typedef struct region {
    int64_t start[MR_MAX_RANK], step[MR_MAX_RANK];
    unsigned clamped_axes; /* see op_note_clamping */
} region;

struct mr_tensor {
    graph *graph;
    size_t id; /* its place in graph->tensors */
    operation op;
    mr_shape shape;
    size_t input_count;
    mr_tensor **inputs;
    gradient_rule *rule; /* of a composite or an identity; the other rules are in gradient_rules.c */
    int origin;
    mr_dtype precision;
    mr_dtype dtype; /* in which a base is stored. The compiler chooses it, but for variables and casts */

    /* A view has no values of its own: they lie in `base` at this offset and these strides. Any other
     * tensor is its own base. */
    mr_tensor *base;
    int64_t offset, strides[MR_MAX_RANK];

    mr_tensor *destination; /* the variable that this tensor is assigned to */
    mr_tensor *logits;      /* if this is a softmax over the last axis or a sigmoid, what it was taken of */

    /* For the result of a cast or an argmax: the type that an export gives it as an output. */
    bool is_cast;
    mr_dtype cast_to;

    /* The compiler's notes. */
    bool may_narrow;    /* to its precision, if it has to be stored */
    mr_tensor *twin_of; /* the tensor that this one computes again */

    union {
        const float *values; /* OP_CONSTANT */
        struct {
            space space;
            int64_t offset;
            int64_t index_limit; /* see tensor_expect_indices; 0 for other values */
        } variable;
        int order[MR_MAX_RANK];  /* OP_TRANSPOSE */
        region region;           /* OP_SLICE, OP_PAD */
        int axis;                /* OP_CONCATENATE */
        scalar_operation scalar; /* OP_MAP */
        struct {
            combine combine;
            unsigned axes; /* a bit for each; the result keeps them with size 1 */
        } reduce;
        attributes attributes; /* the other kernels */
    };
};

/* graph.c. Start a graph as `graph g = {.memory = {.error = error}}`, and end it with arena_free. */

/* For `TENSORS(a, b)` where a function takes a list and its length. */
#define TENSORS(...) (mr_tensor *[]){__VA_ARGS__}, sizeof((mr_tensor *[]){__VA_ARGS__}) / sizeof(mr_tensor *)

/* Adds a tensor to the graph of its inputs, of which there is at least one. */
mr_tensor *tensor_new(operation op, mr_shape shape, mr_tensor *const *inputs, size_t count);

/* The same for a kernel that needs contiguous inputs. */
mr_tensor *tensor_kernel(operation op, mr_shape shape, attributes options, mr_tensor *const *inputs,
                         size_t count);

/* Leaves an MR_INVALID_ARGUMENT error in the graph of x, and returns NULL. */
mr_tensor *tensor_fail(const mr_tensor *x, const char *format, ...) PRINTF_LIKE(2);

/* Whether the graph's backend runs this composite. If not, the caller builds its definition instead. */
bool tensor_is_claimed(const mr_tensor *composite);

/* Turns an axis that may count from the end into one that counts from the start; fails if x lacks it. */
bool tensor_resolve_axis(const mr_tensor *x, int *axis);

int64_t tensor_size(const mr_tensor *x);
int64_t tensor_dim(const mr_tensor *x, int axis); /* the axis may be negative; 1 for NULL */

mr_tensor *graph_constant(graph *g, mr_shape shape, const float *values);
mr_tensor *graph_scalar(graph *g, double value);

/* mr_op_constant for doubles, as options hold them. */
mr_tensor *op_rounded_constant(mr_tensor *beside, mr_shape shape, const double *values);

/* Values at an offset (in floats) in one of the buffers. Variables of one graph must not overlap. */
mr_tensor *graph_variable(graph *g, space where, int64_t offset, mr_shape shape);

/* The same for values of float32 or a narrow type, which fill dtype_floats of the buffer. */
mr_tensor *graph_typed_variable(graph *g, space where, int64_t offset, mr_shape shape, mr_dtype dtype);

/* Makes the program store a value of the same size in a variable, at most once. Reading the variable
 * gives its old value throughout the program. Only what assignments depend on is computed. */
bool graph_assign(mr_tensor *variable, mr_tensor *value);

/* inputs[0] itself, with `rule` as its gradient. The other inputs are there for the rule alone. */
mr_tensor *op_with_gradient(gradient_rule *rule, mr_tensor *const *inputs, size_t count);

/* elementwise.c */

mr_tensor *op_copy(mr_tensor *x);
mr_tensor *tensor_declared(mr_tensor *x, mr_dtype dtype); /* sets is_cast on a new tensor */
mr_tensor *op_rsqrt(mr_tensor *x);
mr_tensor *op_softplus(mr_tensor *x);

/* x in a narrow type, rounded up or down so that it is right on average. `seed` is a scalar that differs from
 * step to step. For float32, x itself. */
mr_tensor *op_round_stochastically(mr_tensor *x, mr_tensor *seed, mr_dtype dtype);

/* a / b, and 0 where b is 0. */
mr_tensor *op_divide_or_zero(mr_tensor *a, mr_tensor *b);

/* structure.c */

bool tensor_is_contiguous(const mr_tensor *x);
mr_tensor *op_contiguous(mr_tensor *x);

/* The part of x that `where` picks, and its inverse: zeros of the given shape with x in that part. */
mr_tensor *op_transpose(mr_tensor *x, const int *order); /* which has an entry for each axis */
mr_tensor *op_slice(mr_tensor *x, region where, mr_shape shape);
mr_tensor *op_pad(mr_tensor *x, region where, mr_shape shape);

/* Position `index` of an axis, without that axis; and its inverse, which joins parts along a new axis. */
mr_tensor *op_select(mr_tensor *x, int axis, int64_t index);
mr_tensor *op_stack(mr_tensor *const *parts, size_t count, int axis);

mr_tensor *op_reverse(mr_tensor *x, int axis);

/* A view of all of x, which tells an export that a bound lay beyond this axis: longer inputs would be cut. */
mr_tensor *op_note_clamping(mr_tensor *x, int axis);

/* Each position of an axis, several times in a row. */
mr_tensor *op_repeat(mr_tensor *x, int axis, int64_t times);

/* reduce.c. `axes` has a bit for each axis, and the result keeps them with size 1. */

mr_tensor *op_sum_axes(mr_tensor *x, unsigned axes);
mr_tensor *op_mean_axes(mr_tensor *x, unsigned axes);
mr_tensor *op_max_axes(mr_tensor *x, unsigned axes);

/* kernels.c */

/* Notes that x must hold whole numbers below `count`. If x comes straight from the batch, the host checks
 * that, and can name the example at fault. */
void tensor_expect_indices(mr_tensor *x, int64_t count);

/* 0, 1, ... count - 1. */
mr_tensor *op_iota(mr_tensor *beside, int64_t count);

/* The sums of `rows` (N,W) by their indices (N), as `table_rows` rows. */
mr_tensor *op_scatter_add(mr_tensor *rows, mr_tensor *indices, int64_t table_rows);

mr_tensor *op_unfold(mr_tensor *images, window sliding, const int64_t positions[2]);
mr_tensor *op_fold(mr_tensor *windows, window sliding, mr_shape images);

/* Values in [0, 1). Each call takes a stream of its own under the key. */
mr_tensor *op_random_uniform(mr_tensor *key, mr_shape shape);

/* einsum.c */

/* The axes of two operands and the result, a letter each. An ellipsis has become digits. */
typedef struct einsum_labels {
    char of[3][MR_MAX_RANK + 1];
} einsum_labels;

/* Reads an equation such as "...ab,bc->...ac". A negative `b_rank` is as many as the equation names. */
bool einsum_parse(const mr_tensor *a, int b_rank, const char *equation, einsum_labels *labels);
mr_tensor *op_einsum(const char *equation, mr_tensor *a, mr_tensor *b);

/* gradient.c */

/* Sets the gradient of the sum of `loss` for each of `wanted`: zeros if the loss does not depend on it. */
bool graph_gradients(mr_tensor *loss, mr_tensor *const *wanted, size_t count, mr_tensor **gradients);

#endif
