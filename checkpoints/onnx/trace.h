/* A model's graph with some sizes left open.
 *
 * Graphs have static shapes. So the model is lowered several times, each a probe with other numbers for the
 * open sizes, and a size is known by what it is in each probe. No layer needs code for an export. */
#ifndef CHECKPOINTS_ONNX_TRACE_H
#define CHECKPOINTS_ONNX_TRACE_H

#include "core/model/model.h"

enum {
    PROBES = 4
};

/* A size or a position, and a tensor, in each probe. */
typedef struct extent {
    int64_t in[PROBES];
} extent;

typedef struct traced {
    const mr_tensor *in[PROBES];
} traced;

typedef struct traced_end {
    const char *name;
    mr_dtype dtype;
    traced tensor;
} traced_end;
typedef LIST(traced_end) traced_ends;

typedef struct trace {
    graph graphs[PROBES];
    lowering first_pass; /* its bindings give the weights */
    traced_ends inputs, outputs;
    LIST(traced) tensors; /* those that the outputs need, each after its operands */
} trace;

/* Call trace_free whether or not it succeeds. */
bool trace_model(trace *made, mr_model *model);
void trace_free(trace *made);

/* An input of x. Copies and identities, which change no value, are passed over. */
traced traced_operand(traced x, size_t index);
traced traced_logits(traced x);

extent traced_dim(traced x, int axis); /* the axis may be negative */

extent extent_of(int64_t fixed);
extent extent_sum(extent a, int64_t times, extent b); /* a + times * b */
bool extent_is_fixed(extent size);
bool extent_equal(extent a, extent b);

#endif
