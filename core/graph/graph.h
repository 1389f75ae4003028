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

/* Given the gradient of each output of `self`, sets gradients[i] for each input i that has one. An output
 * that the loss does not depend on has NULL, but never all of them. */
typedef void gradient_rule(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients);

/* What a device declares that it can do besides the primitives. It may extend this struct, so that the
 * answers depend on the card. */
typedef struct abilities abilities;
struct abilities {
    /* Whether it runs this composite itself. */
    bool (*claims)(const abilities *self, const mr_tensor *composite);
    /* Whether it runs this kernel on inputs that are stored in the kernel's narrow `precision`. */
    bool (*takes_narrow)(const abilities *self, const mr_tensor *kernel);
    /* Whether such a kernel stores its results in that type too. */
    bool (*gives_narrow)(const abilities *self, const mr_tensor *kernel);
    bool widens_weights; /* a float32 OP_MATMUL reads a narrow variable, as its second input, where it lies */
    bool runs_chains;    /* see core/program/program.h */
    /* Whether this kernel can head a BLOCK_EPILOGUE. NULL for a device that joins no kernels. One that does,
     * and runs no chains, has BLOCK_ROWS too. */
    bool (*takes_epilogue)(const abilities *self, const mr_tensor *kernel);
};

/* Fed values that must be whole numbers from 0 to below a limit. The host checks them, since it can name the
 * example at fault. It must also refuse a float32 of MOST_FLOAT_COUNT or more, which may have been rounded.
 */
typedef struct index_check {
    const mr_tensor *values; /* a variable, or a view of one */
    int64_t limit; /* 0 if an index is only computed from them, in float32, which must not round them */
    bool drops_fractions; /* they pass through a cast, so they need not be whole */
} index_check;

typedef LIST(mr_tensor *) tensor_order;

typedef struct graph {
    arena memory;
    const abilities *abilities; /* NULL for none */
    tensor_order tensors;       /* each follows its inputs */
    int origin;                 /* stamped on new tensors; profiles tell layers apart by it */
    /* Stamped on new tensors too, and on their gradients. If it is narrow, products take operands of that
     * type, and activations are stored in it; see compile/precision.c. */
    mr_dtype precision;
    uint32_t streams; /* of random numbers, so far */
    LIST(index_check) index_checks;
    bool is_sketch; /* it is built for its shapes, so its inputs' types are unknown */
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
    /* An operation's first output is the tensor itself. The others are OP_OUTPUT, which follow it. */
    size_t output_count;
    mr_tensor **outputs; /* NULL if there is one */
    int origin;
    mr_dtype precision;
    mr_dtype dtype; /* in which a base is stored. The compiler may narrow a float32 that it computes */

    /* A view has no values of its own: they lie in `base` at this offset and these strides. Any other
     * tensor is its own base. */
    mr_tensor *base;
    int64_t offset, strides[MR_MAX_RANK];

    mr_tensor *destination; /* the variable that this tensor is assigned to */
    mr_tensor *logits;      /* if this is a softmax over the last axis or a sigmoid, what it was taken of */

    /* For the result of a cast or an argmax: the type that an export gives it as an output. */
    bool is_cast;
    mr_dtype cast_to;

    /* For types.c: the same values as int32 if these are float32, or the reverse; or that there are none. */
    mr_tensor *counterpart;
    bool lacks_counterpart;
    mr_tensor *cast_of; /* for a cast to a whole type: what was cast, contiguous */

    bool wants_gradient; /* while gradient rules run: if not, they may spare the work of giving it one */

    /* The compiler's notes. */
    bool may_narrow;    /* to its precision, if it has to be stored */
    mr_tensor *twin_of; /* the tensor that this one computes again */

    union {
        const float *values;     /* OP_CONSTANT of float32 */
        const int32_t *integers; /* and of int32 */
        struct {
            space space;
            int64_t offset;
        } variable;
        gradient_rule *rule; /* OP_IDENTITY */
        mr_tensor *sequence; /* OP_ARGUMENT, while its scan is built: what it is a step of, if anything */
        struct {
            const struct scan_body *body;
            const struct program *compiled; /* the compiler's note */
        } scan;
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

/* Adds a float32 tensor to the graph of its inputs, of which there is at least one. */
mr_tensor *tensor_new(operation op, mr_shape shape, mr_tensor *const *inputs, size_t count);
mr_tensor *graph_leaf(graph *g, operation op, mr_shape shape, mr_dtype dtype);

/* Gives the graph's newest operation one more output, and returns that. */
mr_tensor *tensor_add_output(mr_tensor *self, mr_shape shape, mr_dtype dtype);

/* Adds a kernel or a composite, whose row gives its outputs. Returns the first. */
mr_tensor *tensor_apply(operation op, attributes options, mr_tensor *const *inputs, size_t count);

/* The same for the usual kernel, whose inputs must be contiguous floats. */
mr_tensor *tensor_kernel(operation op, attributes options, mr_tensor *const *inputs, size_t count);

/* Adds an operation like x on other inputs, which have the shapes of its own. A view's input must have the
 * same strides too. */
mr_tensor *tensor_replay(graph *g, const mr_tensor *x, mr_tensor *const *inputs);

mr_tensor *tensor_output(mr_tensor *self, size_t index); /* NULL for NULL */

/* The first output of the operation that gives x. */
static inline const mr_tensor *tensor_node(const mr_tensor *x)
{
    return x->op == OP_OUTPUT ? x->inputs[0]->base : x;
}

/* An operation's inputs, and then its outputs. */
const mr_tensor *tensor_operand(const mr_tensor *self, size_t index);

/* Makes these the graph's tensors from `first` on, and numbers them again. */
bool graph_reorder(graph *g, size_t first, const tensor_order *order);

/* Leaves an MR_INVALID_ARGUMENT error in the graph of x, and returns NULL. */
mr_tensor *tensor_fail(const mr_tensor *x, const char *format, ...) PRINTF_LIKE(2);

/* Turns an axis that may count from the end into one that counts from the start; fails if x lacks it. */
bool tensor_resolve_axis(const mr_tensor *x, int *axis);

int64_t tensor_size(const mr_tensor *x);
int64_t tensor_dim(const mr_tensor *x, int axis); /* the axis may be negative; 1 for NULL */

mr_tensor *graph_constant(graph *g, mr_shape shape, const float *values);
mr_tensor *graph_integers(graph *g, mr_shape shape, const int32_t *values);
mr_tensor *graph_scalar(graph *g, double value);

/* mr_op_constant for doubles, as options hold them. */
mr_tensor *op_rounded_constant(mr_tensor *beside, mr_shape shape, const double *values);

/* Values in one of the buffers. The offset counts values of their type. Variables must not overlap. */
mr_tensor *graph_variable(graph *g, space where, int64_t offset, mr_shape shape);
mr_tensor *graph_typed_variable(graph *g, space where, int64_t offset, mr_shape shape, mr_dtype dtype);

/* Makes the program store a value of the same size in a variable, at most once. Reading the variable
 * gives its old value throughout the program. Only what assignments depend on is computed. */
bool graph_assign(mr_tensor *variable, mr_tensor *value);

/* inputs[0] itself, with `rule` as its gradient. The other inputs are there for the rule alone. */
mr_tensor *op_with_gradient(gradient_rule *rule, mr_tensor *const *inputs, size_t count);

/* expand.c */

/* Replaces the composites from `first` on that the graph's device does not claim by their definitions. Each
 * becomes a view of its definition, so pointers stay valid, but ids from `first` on change. Gradients and
 * compiling do this themselves. */
bool graph_expand(graph *g, size_t first);

/* types.c */

/* x itself unless it is int32. A bool counts as a float, since every reader can take it as one. */
mr_tensor *op_as_float(mr_tensor *x);

/* x as int32, if that follows from int32 tensors and whole constants with no rounding. Else NULL, without an
 * error. */
mr_tensor *op_exact_integers(mr_tensor *x);

/* The same, or else x rounded down. */
mr_tensor *op_as_integers(mr_tensor *x);

/* Makes two variables stand for one array of whole numbers, so that each reader takes the type that it needs
 * and the host converts. Returns `floats`; casting that to a whole type gives `integers`. Fill only those
 * that the program reads. */
mr_tensor *graph_integer_variable(mr_tensor *floats, mr_tensor *integers);

mr_tensor *tensor_declared(mr_tensor *x, mr_dtype dtype); /* sets is_cast on a new tensor */

/* index_checks.c */

/* Notes that x must hold whole numbers below `count`. Returns whether the host will check that. */
bool tensor_expect_indices(mr_tensor *x, int64_t count);

/* For indices that it will not: notes the fed values that reach them as floats. */
bool tensor_expect_no_rounding(mr_tensor *indices);

/* elementwise.c */

/* A scalar operation on inputs that have the types which it takes. */
mr_tensor *op_map(scalar_operation op, mr_dtype dtype, mr_tensor **inputs, size_t count);

/* The operation on int32 that does what `op` does on floats; NULL, without an error, if there is none. */
mr_tensor *op_on_integers(scalar_operation op, mr_tensor *const *inputs);

mr_tensor *op_copy(mr_tensor *x); /* an int32 or a bool stays one */

static inline bool tensor_is_copy(const mr_tensor *x)
{
    return x->op == OP_MAP && x->scalar == SCALAR_COPY;
}

mr_tensor *op_rsqrt(mr_tensor *x);
mr_tensor *op_gelu(mr_tensor *x);
mr_tensor *op_softplus(mr_tensor *x);

/* x in a narrow type, rounded up or down so that it is right on average. `seed` is a scalar that differs from
 * step to step. For float32, x itself. */
mr_tensor *op_round_stochastically(mr_tensor *x, mr_tensor *seed, mr_dtype dtype);

/* a / b, and 0 where b is 0. */
mr_tensor *op_divide_or_zero(mr_tensor *a, mr_tensor *b);

/* a / b as the CPU rounds it, also on a device whose division is off by a few units in the last place, as
 * OpenCL's may be. It is for a quotient that is then rounded to a whole number. */
mr_tensor *op_divide_precisely(mr_tensor *a, mr_tensor *b);

/* structure.c */

bool tensor_is_contiguous(const mr_tensor *x);
mr_tensor *op_contiguous(mr_tensor *x);

mr_tensor *op_transpose(mr_tensor *x, const int *order); /* which has an entry for each axis */

/* The part of x that `where` picks, and its inverse: zeros of the given shape with x in that part. */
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

/* rows.c. Indices may be floats. One outside the table takes no number, and adds or stores nothing. */

/* mr_op_take as N,W, with no check of the indices. */
mr_tensor *op_take_rows(mr_tensor *table, mr_tensor *indices);

/* The sums of `rows` (N,W) by their indices (N), as `table_rows` rows. */
mr_tensor *op_scatter_add(mr_tensor *rows, mr_tensor *indices, int64_t table_rows);

/* Some rows of a table: `values` is N,W and `indices` is N. */
typedef struct indexed_rows {
    mr_tensor *indices, *values;
} indexed_rows;

/* Sums the rows that share an index into the first of them, in the order of op_scatter_add. The others become
 * zeros, with NO_INTEGER for an index. */
indexed_rows op_merge_rows(indexed_rows rows);

/* As graph_assign, for some rows of a variable R,W. No index may occur twice. It costs nothing for the rest.
 */
bool graph_assign_rows(mr_tensor *variable, indexed_rows rows);

/* The same, but it returns the variable as it is afterwards. Nothing may then read the variable itself. */
mr_tensor *op_assign_rows(mr_tensor *variable, indexed_rows rows);

/* primitives.c */

/* 0, 1, ... count - 1, as floats. */
mr_tensor *op_iota(mr_tensor *beside, int64_t count);

/* One value, broadcast to a shape. */
mr_tensor *op_filled(mr_tensor *beside, double value, mr_shape shape);

mr_tensor *op_unfold(mr_tensor *images, window sliding);
mr_tensor *op_fold(mr_tensor *windows, window sliding);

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

/* The same from the given gradients of several tensors, and with NULL for zeros. It takes time only for the
 * tensors from the first of `wanted` on, and may be called from a gradient rule. */
typedef struct gradient_seeds {
    mr_tensor *const *tensors, *const *gradients; /* a gradient may be NULL */
    size_t count;
} gradient_seeds;
bool graph_pull_back(graph *g, gradient_seeds seeds, mr_tensor *const *wanted, size_t count,
                     mr_tensor **gradients);

/* x itself, as a new tensor through which the gradient passes. */
mr_tensor *op_identity(mr_tensor *x);
gradient_rule pass_to_first_input;

#endif
