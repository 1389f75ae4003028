/* A text model's preprocessing, which holds the files of its tokenizer. */
#ifndef FORMATS_HUB_TEXT_INPUT_H
#define FORMATS_HUB_TEXT_INPUT_H

#include "formats/hub/record.h"

/* The preprocessing of the network that was built from this folder's record. */
const char *text_input_of_folder(const hub_record *record, const char *folder, const network *net);

/* A model's preprocessing, for a network with another head. */
const char *text_input_for_head(arena *memory, const mr_model *model, const network *net);

/* For saving: notes the model's length and columns in the configuration, and returns the tokenizer's files by
 * name, for json_decref. */
json_t *text_input_save(hub_record *record, const mr_model *model);

#endif
