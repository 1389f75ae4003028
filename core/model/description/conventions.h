/* A layer's conventions in a description, which stores the whole set as one key. */
#ifndef CORE_MODEL_DESCRIPTION_CONVENTIONS_H
#define CORE_MODEL_DESCRIPTION_CONVENTIONS_H

#include "core/model/conventions.h"

#include <jansson.h>

/* The sets, besides the default, that a description can hold. */
extern const layer_conventions keras2_conventions, pytorch_conventions;

/* `entry` is the layer's. Writing fails only if it is NULL, or memory runs out. */
const layer_conventions *conventions_read(const json_t *entry);
bool conventions_write(json_t *entry, const layer_conventions *conventions);

#endif
