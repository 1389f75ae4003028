/* Records for a language model, as TRL has them: a prompt with its completion, or the messages of a chat. */
#ifndef DATA_TABLES_DIALOGUE_H
#define DATA_TABLES_DIALOGUE_H

#include "data/engine/element.h"

#include <jansson.h>

bool record_is_dialogue(const json_t *record);

/* Adds the arrays of text_arrays.h, and may change the record. A prompt and a completion that are lists of
 * messages become one chat, in which the prompt's have a "weight" of 0. */
bool dialogue_add(json_t *record, mr_element *element);

#endif
