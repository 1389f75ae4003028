/* What a pretrained model remembers of its folder. */
#include "formats/hub/record.h"

#include "core/base/text/text.h"
#include "core/storage/file.h"
#include "formats/hub/json_file.h"
#include "formats/hub/sentence_modules.h"

bool add_text_files(arena *memory, json_t *files, const char *folder, const char *const *names)
{
    for (; *names && !memory->error->code; names++) {
        const char *path = arena_format(memory, "%s/%s", folder, *names);
        if (path && file_exists(path) &&
            json_object_set_new(files, *names, json_read_text(memory->error, path)))
            error_out_of_memory(memory->error);
    }
    return !memory->error->code;
}

json_t *record_parse(const hub_record *record, const char *name)
{
    error_state *error = record->memory->error;
    const char *source = error->code ? NULL : json_string_at(record_files(record), name);
    json_t *parsed = source ? json_parse_object(error, source, 0) : NULL;
    if (source && !parsed)
        error_prefix(error, "%s", name);
    return parsed;
}

static bool find_architecture(hub_record *record)
{
    record->config = record_parse(record, CONFIG_FILE);
    if (!record->config)
        return FAIL(record->memory->error, MR_BAD_DATA, "there is no " CONFIG_FILE);
    record->kind = architecture_find(record->memory, record->config);
    error_prefix(record->memory->error, CONFIG_FILE);
    return record->kind;
}

bool record_read_folder(arena *memory, const char *folder, hub_record *record)
{
    *record = (hub_record){memory, .whole = json_pack("{s{}}", "files")};
    if (!record->whole)
        return error_out_of_memory(memory->error);
    if (!add_text_files(memory, record_files(record), folder,
                        MR_NAMES(CONFIG_FILE, PROCESSOR_FILE, GENERATION_FILE)))
        return false;
    if (find_architecture(record) && modules_add_files(record, folder))
        return true;
    error_prefix(memory->error, "%s", folder);
    return false;
}

bool record_of_model(arena *memory, const mr_model *model, hub_record *record)
{
    *record = (hub_record){memory, .whole = json_parse_object(memory->error, model->signature.pretrained, 0)};
    return record->whole && find_architecture(record);
}

void record_free(hub_record *record)
{
    json_decref(record->whole);
    json_decref(record->config);
}

void record_set(hub_record *record, const char *key, json_t *value)
{
    if (json_object_set_new(record->config, key, value))
        error_out_of_memory(record->memory->error);
}

bool record_store(hub_record *record, mr_model *model)
{
    const char *config = json_text(record->memory, record->config, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    if (!config || json_object_set_new(record_files(record), CONFIG_FILE, json_sprintf("%s\n", config)))
        return error_out_of_memory(record->memory->error);
    model->signature.pretrained = json_text(&model->signature.memory, record->whole, JSON_COMPACT);
    return model->signature.pretrained;
}
