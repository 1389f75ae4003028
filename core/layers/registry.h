/* Finding a kind of layer by its name. */
#ifndef CORE_LAYERS_REGISTRY_H
#define CORE_LAYERS_REGISTRY_H

#include "core/model/layer.h"

/* The built-in kinds, ending with NULL; and one by its class name, or NULL. */
extern const layer_type *const layer_types[];
const layer_type *layer_type_find(const char *class_name);

#endif
