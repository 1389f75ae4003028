/* Giving a model the tensors of a folder. */
#ifndef FORMATS_HUB_READ_WEIGHTS_H
#define FORMATS_HUB_READ_WEIGHTS_H

#include "formats/hub/architectures/architecture.h"

/* Fails unless every weight has its tensor, and every tensor is used or is known to change nothing. */
bool hub_read_weights(arena *memory, const architecture *kind, const char *folder, mr_model *model);

/* For a new head: gives its layers, but for the classifier, any tensors that the folder has for them. */
bool hub_read_head_weights(arena *memory, const architecture *kind, const char *folder, mr_model *model);

/* The folder in which some of the model's weights still lie; NULL if none does. */
const char *hub_folder_of(arena *memory, const mr_model *model);

#endif
