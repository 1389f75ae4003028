/* A model's architecture as JSON. */
#ifndef CORE_MODEL_DESCRIPTION_DESCRIPTION_H
#define CORE_MODEL_DESCRIPTION_DESCRIPTION_H

#include "core/model/model.h"

/* The architecture as JSON, from which model_from_description makes the same model without its weights'
 * values, its training setup or its memory of the data. Checkpoints store it. */
json_t *model_describe(const mr_model *model);
mr_model *model_from_description(mr_context *mr, const json_t *description);

/* Fails, naming the first difference, unless two descriptions are of one architecture. Freezing is none,
 * and conventions are left to model_take_conventions. */
bool descriptions_match(error_state *error, const json_t *ours, const json_t *stored);

/* Compares each layer's conventions with those in a description that matches, takes the latter, and logs a
 * difference. A run then goes on with its own numbers, even if its model comes back through another file. */
bool model_take_conventions(mr_model *model, const json_t *description);

#endif
