/* The layers that networks of keras.applications define for themselves. */
#ifndef CORE_APPLICATIONS_OWN_LAYERS_H
#define CORE_APPLICATIONS_OWN_LAYERS_H

#include <millrace/custom.h>

#include <jansson.h>

/* The code of such a layer; else NULL. */
mr_layer_fn *application_layer_find(const char *class_name, const json_t *config);

#endif
