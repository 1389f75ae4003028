/* The inside of a model: calls of layers, its weights, and what training has added to it. */
#ifndef CORE_MODEL_MODEL_H
#define CORE_MODEL_MODEL_H

#include "core/model/builder.h"
#include "core/model/signature.h"

enum {
    MOST_NESTING = 32,  /* models inside models */
    MOST_CALLS = 50000, /* of layers in one pass over a model */
    MOST_SLOTS = 4,     /* values that an optimizer keeps for each value of a weight */
};

/* What is known of a tensor before the data comes. Shapes include the batch. */
typedef struct symbol_type {
    mr_shape shape;
    bool has_mask;
    mr_shape mask_shape;
} symbol_type;

/* Which mask a call has for one of its operands. Only a file asks for any but the first. */
typedef enum mask_source {
    MASK_OWN, /* the one that travels with the operand. A symbol, if there is one, changes nothing */
    MASK_NONE,
    MASK_UNUSED,   /* none, but the operand's own goes on to the outputs that have its positions */
    MASK_VALUES,   /* the symbol's values */
    MASK_BORROWED, /* the symbol's mask */
} mask_source;

typedef struct call_mask {
    mask_source source;
    mr_symbol *symbol;
} call_mask;

/* One call of a layer. An input is a call of an input layer, on nothing. */
typedef struct layer_call {
    object base;
    mr_layer *layer;
    size_t operand_count, input_count, output_count;
    mr_symbol **inputs; /* the operands, which the layer gets, and then the symbols of their masks */
    call_mask *masks;   /* one for each operand */
    symbol_type *outputs;
    mr_optional training; /* if set, the layer runs in this mode whatever the model's is */
    bool has_objective;   /* the layer, or one inside it, calls mr_add_loss */
    size_t mark;          /* scratch, as for a weight */
} layer_call;

struct mr_symbol {
    object base;
    layer_call *call;
    size_t index;
};

typedef struct model_weight {
    weight *weight;
    const char *path;         /* "layer/name", after the names of any layers around that one */
    float *slots[MOST_SLOTS]; /* the optimizer's state; NULL stands for a slot's initial value */
} model_weight;

struct mr_model {
    object base;
    const char *name; /* may be NULL */
    bool sequential;
    int nesting;
    size_t total_calls; /* a nested model's count again each time that it is called */
    LIST(mr_symbol *) inputs;
    LIST(mr_symbol *) outputs;
    LIST(const char *) output_names;        /* their layers' names, made unique */
    const char **input_keys, **output_keys; /* if Keras has the ends in a dictionary; else NULL */
    LIST(layer_call *) calls;               /* each follows those that it reads */
    LIST(mr_layer *) layers;                /* in Keras's order, input layers included */
    LIST(model_weight) weights; /* in the layers' order, each once, nested ones too; then adapters' */
    mr_layer *function;         /* for a model_fn: its only layer. It has no inputs, outputs or calls */
    LIST(mr_array) features;    /* those that the model_fn has read; a size that varied is unknown */

    struct training_setup *training; /* what it is compiled with, or NULL: see core/training/training.h */
    int64_t iterations;              /* the optimizer's own count of updates */
    training_precision precision;
    loss_scaling scaling;
    uint64_t version; /* grows whenever any of these, a policy or a slot changes */

    /* While a user's hook runs, the model's newest weights may be on a device: see model_fetch. */
    struct {
        bool (*fetch)(void *run);
        void *run;
    } in_hook;

    signature signature;
    mr_layer_info layer_info;
};

/* symbol.c */

mr_symbol *symbol_new(layer_call *call, size_t index);

/* mr_call_ex with a count, and with the mode that a file may have stored for the call. */
mr_symbol *layer_connect(mr_layer *layer, mr_symbol *const *inputs, size_t count, mr_optional training);

/* The same with a mask for each operand, unless `masks` is NULL. */
mr_symbol *layer_connect_masked(mr_layer *layer, mr_symbol *const *operands, size_t count,
                                mr_optional training, const call_mask *masks);

static inline const symbol_type *symbol_type_of(const mr_symbol *symbol)
{
    return &symbol->call->outputs[symbol->index];
}

/* The symbol of a layer of input_layer_type. */
mr_symbol *layer_connect_input(mr_layer *layer);

/* assemble.c */

mr_model *model_new(mr_context *mr); /* empty */

/* A model from those of `base`'s inputs that the output reads, with its kind and its preprocessing. */
mr_model *model_ending_at(const mr_model *base, mr_symbol *output);

/* "MaxPooling2D" becomes "max_pooling2d", as in Keras. */
const char *name_of_class(arena *memory, const char *class_name);

/* Takes `stem`, or else the first free one of stem_1, stem_2... `taken` maps a name to its last number. */
const char *name_take(arena *memory, json_t *taken, const char *stem);

/* custom.c */

/* Notes that a model_fn has read this array of a batch as the feature of that name. */
bool model_note_feature(mr_model *model, const char *name, const mr_array *array);

/* weights.c */

/* Adds to model->weights any that it lacks. A model_fn's weights appear only when it is probed. */
bool model_list_weights(mr_model *model);

/* Gives every weight that has no values its first ones. Those that a file holds stay there. */
bool model_initialize(mr_model *model);

/* Whether checkpoints and other copies leave a weight out and refer to its file: it is a frozen part of the
 * base that adapters are trained on. */
bool model_has_in_base(const mr_model *model, const weight *w);

/* The memory to write all of a slot's new values into; NULL if there is not enough. */
float *model_slot_storage(mr_model *model, size_t weight_index, int slot);

/* Forgets the optimizer's slots and its count. */
void model_reset_optimizer(mr_model *model);

/* Call it before a public function reads or changes weights. */
bool model_fetch(mr_model *model);

/* Gives up the weights that were trained in place, and the optimizer's state. model_initialize then fails. */
void model_spoil(mr_model *model);

/* Changes whenever anything that a device keeps a copy of does, the set of frozen layers included. */
uint64_t model_fingerprint(const mr_model *model);

/* call.c */

/* Runs a call's layer. `inputs` has the value of each of the call's, and is overwritten. */
bool call_lower(const layer_call *call, lowering *pass, bool training, masked *inputs, masked_list *outputs);

/* lower.c */

/* Sets the mark of each call to its index. */
void model_number_calls(const mr_model *model);

/* Runs the layers on `inputs`, one for each of the model's, and lists the outputs in the graph's arena. The
 * outermost model stamps each tensor's origin with the index of its call, plus 1. */
bool model_lower(mr_model *model, lowering *pass, bool training, const masked *inputs, masked_list *outputs);

#endif
