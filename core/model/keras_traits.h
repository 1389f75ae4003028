/* What Keras's files need to know of a kind of layer, beyond its options. For most kinds that is nothing. */
#ifndef CORE_MODEL_KERAS_TRAITS_H
#define CORE_MODEL_KERAS_TRAITS_H

#include "core/model/conventions.h"
#include "core/model/options/option.h"

/* How a layer makes one mask of its inputs'. */
typedef enum mask_merge {
    MERGE_NONE,
    MERGE_ELEMENTWISE,
    MERGE_UNPADDED,   /* the same, and its values skip an input where that is padded */
    MERGE_ALONG_AXIS, /* that of its option `axis` */
} mask_merge;

/* A layer that is being written to a file. */
typedef struct keras_export {
    const mr_layer *layer;
    const mr_shape *inputs; /* of its first call, with the batch */
    size_t input_count;
    option_generation generation;         /* ONLY_KERAS2 or ONLY_KERAS3 */
    const layer_conventions *conventions; /* of that generation */

    /* The layer may set these. */
    const char *class_name; /* that it is written as */
    const char *refusal;    /* why this generation cannot hold it */
} keras_export;

typedef struct keras_traits {
    bool is_unknown; /* Keras has no such layer, so a class of its name in a file is a program's own */

    /* Its configuration. Each function takes over `config` and returns it, or NULL if memory ran out. */
    json_t *(*import_config)(json_t *config, option_generation generation); /* where Keras means otherwise */
    json_t *(*export_config)(json_t *config, keras_export *file);
    const char *const *old_names;          /* of its class */
    option_generation ignores_activity_in; /* the generation that leaves out its activity_regularizer */
    bool rearranges;                       /* so a whole or boolean dtype makes Keras 3 cast nothing */
    bool casts_in_keras2;                  /* to such a dtype, which the other layers ignore there */
    bool only_activates;                   /* it applies its option `activation`, and does no more */

    /* Its calls */
    const char *const *parameters; /* in Keras 3's order, if it takes more than its inputs and `training` */
    bool attends;                  /* it has MultiHeadAttention's parameters, and its options for them */
    bool takes_mask_as_input;      /* the argument `mask` is its second input here */
    bool stands_for_function;      /* Keras 3 stores a call of the activation of this name as this class */
    bool returns_input;            /* the very same object, outside training */

    /* Masks */
    bool reads_mask;    /* its predictions depend on one */
    bool may_end_mask;  /* under preprocessing_ends_mask */
    bool can_keep_mask; /* even so, since export_config gives it another class */
    mask_merge merges;

    /* Its weights */
    const char *const *sublayers; /* that share them equally in Keras */
    const char *gates;            /* for each block of a recurrent layer's columns, 'y' if it is a gate's */
} keras_traits;

#endif
