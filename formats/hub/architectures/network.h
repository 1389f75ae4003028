/* A pretrained network while it is built, and the pieces that architectures share. */
#ifndef FORMATS_HUB_ARCHITECTURES_NETWORK_H
#define FORMATS_HUB_ARCHITECTURES_NETWORK_H

#include "core/model/model.h"
#include "formats/hub/architectures/config.h"

#include <millrace/layers.h>

typedef enum network_task {
    TASK_EMBED, /* it has no head, and gives a vector for each example */
    TASK_CLASSIFY,
    TASK_PREDICT_NEXT,
} network_task;

enum {
    MOST_NETWORK_INPUTS = 3
};

typedef struct network {
    mr_context *mr;
    arena *memory;
    configuration config;
    network_task task;
    int classes;
    mr_shape image_shape; /* that the preprocessing gives */
    const char *pooling;  /* of a text's steps, for TASK_EMBED: see sequence_pooling_new */
    bool normalizes;      /* that vector's length */

    /* Layers are taken from this model, if there is one and it has their name, except the one that is new. */
    const mr_model *donor;
    const char *new_layer;

    /* Building sets these. */
    mr_symbol *inputs[MOST_NETWORK_INPUTS + 1];
    mr_symbol *mask; /* of a text, unless the task needs none */
    int positions;   /* the most tokens that it takes */
    bool has_token_types;
} network;

/* "stem.part", in the network's arena. */
const char *network_name(const network *net, const char *stem, const char *part);

/* "list.index", or NULL once there are `count` blocks or an error is pending. */
const char *network_block(const network *net, const char *list, int index, int count);

/* mr_call with PyTorch's conventions. The layer must have a name. */
mr_symbol *network_call(const network *net, mr_layer *layer, mr_symbol *const *inputs);
#define APPLY(net, layer, ...) network_call((net), (layer), MR_SYMBOLS(__VA_ARGS__))

/* The inputs. That of the ids brings the mask. */
mr_symbol *network_images(network *net, int channels);
mr_symbol *network_ids(network *net);
mr_symbol *network_token_types(network *net);

mr_symbol *network_dense(const network *net, mr_symbol *x, const char *name, int units);

/* With the activation that a key of the configuration names. */
mr_symbol *network_activated_dense(const network *net, mr_symbol *x, const char *name, int units,
                                   const char *key, const char *fallback);

mr_symbol *network_layer_norm(const network *net, mr_symbol *x, const char *name, double epsilon);

/* These two take their names from that of x's layer. A rate of 0 adds no layer. */
mr_symbol *network_dropout(const network *net, mr_symbol *x, double rate);
mr_symbol *network_residual(const network *net, mr_symbol *before, mr_symbol *x);

/* One vector for a text: see sequence_pooling_new. */
mr_symbol *network_pool(const network *net, mr_symbol *steps, const char *mode);

/* config.json's pad_token_id, or -1 for none. */
int network_padding_id(const network *net, int fallback);

/* A table's rows for some ids. That of `padding_id` is not trained through them, unless the id is negative.
 */
mr_symbol *network_look_up(const network *net, mr_layer *table, mr_symbol *ids, int padding_id);

/* The output for TASK_EMBED, from a text's steps. */
mr_symbol *network_sentence_vector(const network *net, mr_symbol *steps);

/* The table of a causal model's tokens; and its output for any task, from its last steps and that table. */
mr_layer *network_token_table(const network *net, const char *name, int tokens, int width, bool is_tied);
mr_symbol *network_causal_head(const network *net, mr_symbol *steps, mr_layer *table);

#endif
