/* Layers: what a kind of layer supplies, and what a layer and its weights hold. */
#ifndef CORE_MODEL_LAYER_H
#define CORE_MODEL_LAYER_H

#include "core/context/object.h"
#include "core/model/keras_traits.h"
#include "core/model/precision.h"

#include <millrace/custom.h>

typedef struct weight {
    mr_layer *layer;
    const char *name; /* within the layer */
    mr_shape shape;
    const char *initializer;
    mr_regularizer regularizer;
    mr_constraint constraint;
    bool learned;                       /* by gradients, unless its layer is frozen */
    bool is_looked_up, is_used_whole;   /* as a table, by rows; in any other way. See lowering_note_lookups */
    int64_t product_depth;              /* of a kernel that an adapter could join: its sums' length */
    struct adapter *adapter;            /* of such a kernel, or NULL: see adapters.h */
    bool is_adapter;                    /* it is a factor of one */
    const struct stored_values *stored; /* while it has the values that a file holds: see stored.h */
    /* NULL until it is loaded or initialized, and while only a file has them: see weight_storage,
     * model_initialize and weight_expand. */
    float *values;
    bool is_spoiled;  /* by a run that failed while it trained it in place; until it gets other values */
    bool is_adapted;  /* a Normalization's, just measured on a dataset, and so no work that could be lost */
    uint64_t version; /* counts the changes since its initializer, so that a copy can be checked */
    size_t mark;      /* scratch: its place in the list being built, if that place points back to it */
} weight;

/* A large weight is trained in place where that is possible. One pass over all the small ones is faster. */
static inline bool weight_is_large(const weight *w)
{
    return mr_shape_size(w->shape) >= 1 << 16;
}

/* Which inputs a layer takes for padding, and so masks. */
typedef struct padding_rule {
    enum {
        PADS_NOTHING,
        PADS_IDS,     /* each that has the value */
        PADS_VECTORS, /* along the last axis, that have it throughout */
    } kind;
    double value;
} padding_rule;

/* A kind of layer. Its file has this, its table of options, and its public constructor. */
typedef struct layer_type {
    const char *class_name;   /* Keras's */
    const option *options;    /* must hold LAYER_NAME_OPTION */
    size_t options_size;      /* of the struct that the table describes, which starts with the public one */
    bool many_inputs;         /* else exactly one */
    bool keeps_mask;          /* the output inherits the first input's mask; else `call` sets it, or none */
    bool takes_any_mask;      /* it gets a mask that a call gives it with its shape and values unchanged */
    const char *const *wraps; /* for a wrapper: the keys of the layers that are its children from the start */
    padding_rule (*padding)(const void *options); /* if it may make a mask */
    bool is_recurrent;     /* it reads step by step, one way or both; any further inputs are initial states */
    bool applies_to_steps; /* a wrapper that gives each step to its layer as an example */
    bool looks_up_ids;     /* so its weights mean nothing under another vocabulary */
    bool normalizes;
    bool takes_statistics; /* over the batch, in training */
    keras_traits keras;

    /* Returns the first output. `x` is the first input, and the builder has the rest. */
    mr_tensor *(*call)(mr_builder *builder, const void *options, mr_tensor *x);
} layer_type;

#define LAYER_NAME_OPTION(type) OPTION(type, name, OPTION_NAME), .fallback = "null"

struct mr_layer {
    object base;
    const layer_type *type;
    void *options;
    const char *name; /* NULL until it is given or the layer joins a model */
    bool trainable;
    int stage;                            /* 1 + the stage that it was put in; 0 if none */
    const layer_conventions *conventions; /* never NULL, and they outlive the layer */
    const precision_policy *policy;       /* NULL for that of the layer around it, or float32 */
    mr_regularizer activity_regularizer;
    LIST(weight *) weights;    /* in the order in which `call` asks for them, which must be Keras's */
    LIST(mr_layer *) children; /* the layers with weights that it applies */
    mr_model *nested;          /* if this layer is a whole model */
    size_t mark;               /* scratch, as for a weight */
};

/* For a public constructor. `size` is that of the public options struct. */
mr_layer *layer_new(const layer_type *type, const void *options, size_t size);

/* From a configuration: see options_from_json. */
mr_layer *layer_from_json(mr_context *mr, const layer_type *type, const json_t *config,
                          const char *const *others);

/* Makes `inner` the wrapper's next child. Returns the wrapper, or NULL. */
mr_layer *layer_wrap(mr_layer *wrapper, mr_layer *inner);

/* A layer with these options and the other settings of `like`, but no weights or children. It takes over
 * `config`, which may be NULL after a failure. */
mr_layer *layer_like(const mr_layer *like, const layer_type *type, json_t *config);

/* Its options, with its name. NULL if memory ran out. */
json_t *layer_to_json(const mr_layer *layer);

/* Keras's class name, or the one that a custom layer was given. */
const char *layer_class_name(const mr_layer *layer);

/* The field of the option with this key, if it is of this kind; else NULL. And the value of a name or a flag,
 * which is NULL or false if there is none. */
const void *layer_option(const mr_layer *layer, const char *key, option_kind kind);
const char *layer_named_option(const mr_layer *layer, const char *key);
bool layer_flag(const mr_layer *layer, const char *key);

padding_rule layer_padding(const mr_layer *layer);

/* Freezes or unfreezes a layer and all the layers inside it. */
void layer_set_trainable(mr_layer *layer, bool trainable);

/* Whether the layer, or one inside it, passes the test; and some such tests. */
bool layer_holds(const mr_layer *layer, bool (*test)(const mr_layer *));
bool layer_makes_mask(const mr_layer *layer);
bool layer_penalizes_activity(const mr_layer *layer);
bool layer_takes_statistics(const mr_layer *layer); /* over the batch, in training */

/* The memory to write all of a weight's new values into; NULL if there is not enough. It never moves. */
float *weight_storage(weight *changed);

static inline bool weight_has_values(const weight *w)
{
    return w->values || w->stored;
}

static inline bool weight_is_frozen(const weight *w)
{
    return !w->layer->trainable && !w->is_adapter;
}

static inline bool weight_is_trainable(const weight *w)
{
    return w->learned && !weight_is_frozen(w);
}

/* symbol.c */
extern const layer_type input_layer_type;

typedef struct input_options {
    size_t struct_size;
    mr_context *context;
    mr_shape shape; /* without the batch */
    const char *dtype, *name;
    bool casts; /* to its dtype, if that is whole or boolean. The models of checkpoint format 1 only declare
                   it */
} input_options;

/* custom.c */
extern const layer_type custom_layer_type, model_fn_layer_type;

/* A layer that runs the code registered for the class, or else for the name in `config`, or else `fallback`.
 * It keeps the configuration, which layer_to_json gives back. NULL, without an error, if there is no code. */
mr_layer *layer_from_registration(mr_context *mr, const char *class_name, const json_t *config,
                                  mr_layer_fn *fallback);

typedef struct custom_options {
    mr_custom_layer_options given;
    const char *config; /* as JSON, if the layer came from a file */
} custom_options;

#endif
