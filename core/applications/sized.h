/* The networks that take their inputs and their size from the data. */
#ifndef CORE_APPLICATIONS_SIZED_H
#define CORE_APPLICATIONS_SIZED_H

#include "core/base/memory.h"

#include <millrace/model.h>

typedef enum input_kind {
    INPUT_CATEGORY, /* one id, or one for each step of a window */
    INPUT_TOKENS,   /* any number of ids, of which 0 is padding */
    INPUT_ROW,      /* this and the rest are numbers of a size near 1 */
    INPUT_SERIES,   /* steps x features */
    INPUT_IMAGE,
    INPUT_VOLUME, /* of more axes still */
} input_kind;

typedef struct network_input {
    input_kind kind;
    mr_symbol *symbol;
    int id_count;
} network_input;

typedef struct network_plan {
    mr_context *context;
    arena *memory;
    LIST(network_input) inputs;
    int outputs;      /* for each example, or each pixel */
    int past_targets; /* of a forecast: the first features, which the outputs carry on for each step ahead */
    int64_t examples;
} network_plan;

typedef struct sized_network {
    /* Returns the outputs before their activation, or refuses inputs that do not suit the network. */
    mr_symbol *(*build)(const network_plan *plan);
    double learning_rate;
    bool reads_steps;   /* so a row of whole numbers is tokens */
    bool labels_pixels; /* so it takes masks */
} sized_network;

extern const sized_network mlp_network, gru_network, unet_network;

/* NULL for any other name. */
const sized_network *sized_network_find(const char *name);

/* Fails unless a built-in network has this name. */
bool application_check_name(error_state *error, const char *name);

/* sized_parts.c */

typedef LIST(mr_symbol *) symbol_list;

/* Lays rows side by side. */
mr_symbol *sized_join(const network_plan *plan, symbol_list *rows);

/* The shape of one example. */
mr_shape sized_shape(const mr_symbol *symbol);

/* What an input tells as one row, without regard to the order of its steps. */
mr_symbol *sized_features(const network_plan *plan, const network_input *input);

/* A row for each token, with the padding masked. */
mr_symbol *sized_embed_tokens(const network_plan *plan, const network_input *input);

mr_symbol *sized_hidden(const network_plan *plan, mr_symbol *row);

/* They start at 0, which is each target's mean, or even odds. */
mr_symbol *sized_outputs(const network_plan *plan, mr_symbol *row);

#endif
