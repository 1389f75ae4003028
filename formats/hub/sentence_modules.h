/* The modules that sentence-transformers puts after a transformer. */
#ifndef FORMATS_HUB_SENTENCE_MODULES_H
#define FORMATS_HUB_SENTENCE_MODULES_H

#include "formats/hub/record.h"

#define SENTENCE_CONFIG_FILE "sentence_bert_config.json"

/* Adds their files to the record, if the folder has any. */
bool modules_add_files(hub_record *record, const char *folder);

/* For a model that has got a head, and is no sentence encoder any more. */
void modules_remove_files(hub_record *record);

/* Sets the network's pooling and normalization. Without modules, that is the plain mean. */
bool modules_configure(const hub_record *record, network *net);

#endif
