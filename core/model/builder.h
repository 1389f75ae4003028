/* Lowering: running the layers' code to turn a model into a graph. This is what a layer's file includes. */
#ifndef CORE_MODEL_BUILDER_H
#define CORE_MODEL_BUILDER_H

#include "core/graph/graph.h"
#include "core/model/layer.h"

/* A tensor with its mask, which is 0 at padded positions and lacks the tensor's last axis. */
typedef struct masked {
    mr_tensor *tensor;
    mr_tensor *mask; /* or NULL */
} masked;

typedef struct named_tensor {
    const char *name;
    mr_tensor *tensor;
} named_tensor;
typedef LIST(named_tensor) named_tensors;

/* A weight as the graph has it. */
typedef struct lowered_weight {
    weight *weight;
    mr_tensor *variable;
    mr_tensor *value; /* the variable, or what has been assigned to it since */
} lowered_weight;

/* One pass over a model, for one mode and one shape of batch. */
typedef struct lowering {
    graph *graph;
    mr_mode mode;
    mr_tensor *random_key;
    /* A probe only finds shapes, and may create weights. Any other pass adds them all at its start. */
    bool is_probe;
    bool omits_adapters; /* the caller merges them into their kernels */
    LIST(lowered_weight) weights;
    LIST(mr_tensor *) losses; /* scalars, each a mean over the batch, from layers or a model_fn */
    bool has_objective;       /* one of those came from mr_add_loss, and is no mere penalty */
    named_tensors metrics;
    named_tensors predictions; /* of a model_fn */

    struct continuation *continued; /* while text is generated, else NULL: see positions.h */

    /* How a model_fn gets an array of the batch. NULL elsewhere. */
    mr_tensor *(*find_array)(struct lowering *pass, const char *group, const char *name);
} lowering;

/* One call of one layer. */
struct mr_builder {
    object base; /* only so that OPTIONS_READ finds the context; nobody owns a builder */
    lowering *pass;
    mr_layer *layer;
    bool training; /* dropout is on. A layer that keeps statistics must also ask if it is trainable */
    size_t input_count;
    const masked *inputs;
    mr_tensor *output_mask;
    LIST(masked) more_outputs; /* after the first */
    bool is_penalized;
};

/* Starts a probe in an empty graph. */
lowering lowering_probe(graph *g, mr_mode mode);

bool lowering_add_weight(lowering *pass, weight *added, mr_tensor *variable);

typedef LIST(masked) masked_list;

/* Calls a layer. An error gets the layer's name. The list lives in the graph's arena. */
bool lowering_call(lowering *pass, mr_layer *layer, bool training, const masked *inputs, size_t count,
                   masked_list *outputs);

/* lookups.c. After a probe: notes in its weights whether it took their rows, or used them otherwise. */
void lowering_note_lookups(const lowering *pass, masked_list outputs);

/* The tensor of a weight in this pass; and the layer's own weight that a tensor is, or NULL. */
mr_tensor *builder_value_of(mr_builder *builder, weight *wanted);
weight *builder_weight_of(const mr_builder *builder, const mr_tensor *value);

/* Gives the layer a further output, after the one that its `call` returns. */
void builder_add_output(mr_builder *builder, mr_tensor *tensor, mr_tensor *mask);

/* Adds the layer's activity penalty on these values to the loss, and returns them. That on its outputs is
 * added anyway, unless its `call` sets `is_penalized`. */
mr_tensor *builder_penalize(mr_builder *builder, mr_tensor *values);

/* For a layer's `call`: leaves an MR_INVALID_ARGUMENT error, and returns NULL. */
mr_tensor *builder_fail(const mr_builder *builder, const char *format, ...) PRINTF_LIKE(2);

/* The penalty on these values, as a scalar. NULL, without an error, if it has none. */
mr_tensor *regularizer_penalty(mr_regularizer penalty, mr_tensor *values);

#endif
