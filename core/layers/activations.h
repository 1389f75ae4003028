/* Keras's activations, by name. */
#ifndef CORE_LAYERS_ACTIVATIONS_H
#define CORE_LAYERS_ACTIVATIONS_H

#include "core/composites/composites.h"
#include "core/model/builder.h"

typedef struct named_activation {
    const char *name;
    activation_fn *function;
} named_activation;

/* Ends with an empty row. */
extern const named_activation activations[];

bool activation_exists(const char *name);

/* The function of a name that exists, as the layer's generation of Keras defines it. */
activation_fn *activation_of(const mr_builder *builder, const char *name);

#define ACTIVATION_OPTION(type, field, default_name) \
    OPTION(type, field, OPTION_NAME), .fallback = (default_name), .accepts = activation_exists, \
                                      .expected = "the name of one of Keras's activations"

/* Those that a layer also offers with a parameter. */
mr_tensor *activation_leaky_relu(mr_tensor *x, double negative_slope);
mr_tensor *activation_elu(mr_tensor *x, double alpha);

#endif
