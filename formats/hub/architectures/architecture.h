/* An architecture: how a config.json becomes ordinary layers, and what its library calls their weights. */
#ifndef FORMATS_HUB_ARCHITECTURES_ARCHITECTURE_H
#define FORMATS_HUB_ARCHITECTURES_ARCHITECTURE_H

#include "formats/hub/architectures/network.h"

/* A layer is named as its module is in PyTorch, without the prefix. This names a projection inside one. */
typedef struct projection_name {
    const char *ours, *theirs;
    int part, parts; /* if several share one tensor, side by side along its outputs */
} projection_name;

/* A part of a name in files, and what the library's modules have in its place. */
typedef struct renaming {
    const char *stored, *loaded;
} renaming;

typedef struct architecture {
    const char *name; /* config.json's model_type; for timm, that of a family */
    mr_symbol *(*build)(network *net);
    bool (*is_variant)(
        const char *name); /* for timm: whether config.json's `architecture` is of this family */
    bool reads_images;
    double learning_rate; /* that suits fine-tuning */

    /* transformers' classes */
    const char *class_stem;           /* as in BertModel and BertForSequenceClassification */
    const char *language_model_class; /* NULL if it is no causal language model */

    /* Its tensors. Lists hold shell patterns. */
    const char *prefix;                 /* before all but the head's, in a model that has a head */
    const char *classifier;             /* the last layer, which other classes replace */
    const char *const *head;            /* any other layers of a head */
    const projection_name *projections; /* ends with an empty row */
    const char *const *parameters;      /* layers that are one bare tensor, with a first axis of 1 */
    bool has_inputs_first;              /* outside the head, a kernel is inputs x outputs, as ours is */
    const char *const *unused;          /* buffers, and the heads of pretraining */
    const renaming *renamings; /* for adapters, which name modules. Applied in turn, up to an empty row */
} architecture;

/* The one that a config.json asks for. It fails for any other, and for code of the model's own. */
const architecture *architecture_find(arena *memory, const json_t *config);

#endif
