/* A model's graph with some sizes left open.
 *
 * Graphs have static shapes. So the model is lowered several times, each a probe with other numbers for the
 * open sizes, and a size is known by what it is in each probe. No layer needs code for an export. */
#ifndef FORMATS_ONNX_TRACE_TRACE_H
#define FORMATS_ONNX_TRACE_TRACE_H

#include "core/model/model.h"
#include "formats/onnx/trace/traced.h"

typedef struct traced_end {
    const char *name;
    mr_dtype dtype;
    traced tensor;
} traced_end;
typedef LIST(traced_end) traced_ends;

typedef LIST(traced) traced_list;

typedef struct trace {
    graph graphs[PROBES];
    lowering first_pass; /* it has the weights */
    traced_ends inputs, outputs;
    traced_list tensors; /* those that the outputs need, each after its operands */
} trace;

/* Call trace_free whether or not it succeeds. */
bool trace_model(trace *made, mr_model *model);
void trace_free(trace *made);

/* The step of a scan, written into each probe's graph on the scan's own inputs. */
typedef struct traced_step {
    traced_list arguments; /* for the states and the sequences */
    traced_list results;   /* those that were wanted */
    traced_list tensors;   /* that they need, but for the arguments and for what came before */
} traced_step;

/* `wanted` has a flag for each of the scan's outputs. */
bool trace_step(const mr_model *model, traced scan, const bool *wanted, traced_step *step);

/* Of the layer that made a tensor. */
const char *trace_layer_name(const mr_model *model, const mr_tensor *x);

#endif
