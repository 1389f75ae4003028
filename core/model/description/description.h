/* A model's architecture as JSON. */
#ifndef CORE_MODEL_DESCRIPTION_DESCRIPTION_H
#define CORE_MODEL_DESCRIPTION_DESCRIPTION_H

#include "core/model/model.h"

/* The architecture as JSON, from which model_from_description makes the same model without its weights'
 * values, its training setup or its memory of the data. Checkpoints store it. */
json_t *model_describe(const mr_model *model);
mr_model *model_from_description(mr_context *mr, const json_t *description);

/* Fails, naming the first difference, unless two descriptions are of one architecture. Freezing is none,
 * nor is a layer's generation of Keras. */
bool descriptions_match(error_state *error, const json_t *ours, const json_t *stored);

/* Makes each layer compute as the generation of Keras that it had in a description that matches. A run then
 * goes on with its own numbers, even if its model comes back through the other generation's file. */
bool model_take_generations(mr_model *model, const json_t *description);

#endif
