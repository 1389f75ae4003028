/* What a pretrained model remembers of its folder, as the JSON in its signature:
 * {"name": "owner/name", "revision": commit, "files": {"config.json": text, ...}}
 * The first two are there if it was fetched by name. The tokenizer's files are in the preprocessing instead.
 */
#ifndef FORMATS_HUB_RECORD_H
#define FORMATS_HUB_RECORD_H

#include "formats/hub/architectures/architecture.h"

#define CONFIG_FILE "config.json"
#define PROCESSOR_FILE "preprocessor_config.json"
#define GENERATION_FILE "generation_config.json"
#define MODULES_FILE "modules.json"

typedef struct hub_record {
    arena *memory;
    json_t *whole;
    json_t *config; /* parsed. record_store writes any change back */
    const architecture *kind;
} hub_record;

/* After either, call record_free, even if it failed. */
bool record_read_folder(arena *memory, const char *folder, hub_record *record);
bool record_of_model(arena *memory, const mr_model *model, hub_record *record);
void record_free(hub_record *record);

bool record_store(hub_record *record, mr_model *model);

static inline json_t *record_files(const hub_record *record)
{
    return json_object_get(record->whole, "files");
}

/* One of the files, parsed, for json_decref. NULL, without an error, if the model has none of this name. */
json_t *record_parse(const hub_record *record, const char *name);

static inline configuration record_config(const hub_record *record)
{
    return (configuration){record->config, record->memory->error};
}

/* Takes over the value. */
void record_set(hub_record *record, const char *key, json_t *value);

/* Adds those of the named files that a folder has to an object, as text under their names. */
bool add_text_files(arena *memory, json_t *files, const char *folder, const char *const *names);

#endif
