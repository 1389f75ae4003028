/* Tensors and sizes as the probes of a trace see them. */
#ifndef FORMATS_ONNX_TRACE_TRACED_H
#define FORMATS_ONNX_TRACE_TRACED_H

#include "core/graph/graph.h"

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

/* Passes over copies and identities, which change no value. So do the next two. */
const mr_tensor *original_of(const mr_tensor *x);
traced traced_operand(traced x, size_t index);
traced traced_logits(traced x);

extent traced_dim(traced x, int axis); /* the axis may be negative */

extent extent_of(int64_t fixed);
extent extent_sum(extent a, int64_t times, extent b); /* a + times * b */
bool extent_is_fixed(extent size);
bool extent_equal(extent a, extent b);

#endif
