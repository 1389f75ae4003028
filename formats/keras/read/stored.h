/* A model's layers and calls as a file stores them, while they are being joined. */
#ifndef FORMATS_KERAS_READ_STORED_H
#define FORMATS_KERAS_READ_STORED_H

#include "formats/keras/formulas.h"
#include "formats/keras/read/reader.h"

typedef struct stored_call {
    struct stored_layer *owner; /* NULL if it stands for the model's inputs or outputs */
    keras_arguments arguments;
    struct stored_call **sources; /* for each tensor that it mentions; NULL until it is found to be needed */
    size_t next_source;
    bool is_ordered;
    size_t depth, turn; /* its longest path to an output, and from 1 its place among the calls as deep */
    mr_symbol *result;
} stored_call;

typedef struct stored_layer {
    const json_t *entry;
    const char *name;
    bool is_operator;
    json_t *call_options; /* that its calls give it. JSON's null if they are unusable */
    size_t call_count, depth;
    stored_call *calls;
    bool is_output;
    keras_part part;
    mr_layer *activation; /* if it was given as a layer, which then follows this one */
} stored_layer;

/* A tensor whose mask a call has replaced, for all the calls after it. */
typedef struct mask_change {
    const mr_symbol *tensor;
    call_mask mask;
} mask_change;

typedef struct stored_graph {
    keras_reader *reader;
    int depth;
    size_t count;
    stored_layer *layers;
    json_t *positions;         /* of the layers, by name */
    LIST(stored_call *) order; /* the calls that are needed, each after those that it reads */
    formula_cache formulas;
    LIST(mask_change) changes;
} stored_graph;

/* order.c */

bool stored_damaged(const stored_graph *stored, const char *problem, const char *name);

/* Lists the calls that the ends need, in the order in which Keras runs them. */
bool stored_order_calls(stored_graph *stored, stored_call *inputs, stored_call *outputs);

/* The symbols of tensors that a call mentions, with NULL after them and for each reference to no layer. */
mr_symbol **stored_symbols(const stored_graph *stored, const stored_call *call, keras_references tensors);

/* masks.c */

/* Calls the layer with the masks that it would get in Keras. Call it in Keras's order. */
mr_symbol *stored_connect(stored_graph *stored, const stored_call *call);

/* Notes an output whose mask a call has replaced. */
void stored_check_output(stored_graph *stored, mr_symbol *output);

#endif
