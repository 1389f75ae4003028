/* Loading a pretrained model from its folder, or by its name. */
#include "core/base/text/json.h"
#include "core/context/context.h"
#include "core/storage/file.h"
#include "formats/hub/build.h"
#include "formats/hub/download/download.h"
#include "formats/hub/hub.h"
#include "formats/hub/peft.h"
#include "formats/hub/read_weights.h"
#include "formats/hub/task.h"
#include "formats/hub/text_input.h"
#include "formats/keras/keras.h"

/* An unzipped .keras file has a config.json too. */
bool hub_is_folder(arena *memory, const char *path)
{
    return file_is_in(memory, path, PEFT_CONFIG_FILE) ||
           (file_is_in(memory, path, CONFIG_FILE) && !file_is_in(memory, path, KERAS_WEIGHTS_FILE));
}

/* The layers, without their weights. */
static mr_model *build(mr_context *mr, arena *memory, const char *folder, hub_record *record, network *net)
{
    if (!record_read_folder(memory, folder, record))
        return NULL;
    mr_model *model = hub_build(mr, record, NULL, net);
    error_prefix(memory->error, "%s", folder);
    return model;
}

static bool is_supported(const char *folder, void *context)
{
    mr_context *mr = context;
    arena memory = {.error = &mr->error};
    hub_record record;
    mr_scope *scope = mr_scope_begin(mr);
    build(mr, &memory, folder, &record, &(network){0});
    mr_scope_end(scope);
    record_free(&record);
    arena_free(&memory);
    return object_ready(mr);
}

static bool add_signature(hub_record *record, const hub_snapshot *source, const network *net, mr_model *model)
{
    if (source->name && (json_object_set_new(record->whole, "name", json_string(source->name)) ||
                         json_object_set_new(record->whole, "revision", json_string(source->revision))))
        return error_out_of_memory(record->memory->error);
    const char *preprocessing = record->kind->reads_images
                                    ? hub_image_input(record, &(mr_shape){0})
                                    : text_input_of_folder(record, source->folder, net);
    if (!preprocessing)
        return false;
    task_compile(record, model);
    error_prefix(record->memory->error, "%s", source->folder);
    model->signature.preprocessing = arena_string(&model->signature.memory, preprocessing);
    return object_ready(model) && record_store(record, model);
}

mr_model *hub_load(mr_context *mr, arena *memory, const char *path_or_name)
{
    hub_snapshot source = {.folder = path_or_name};
    if (!file_is_folder(path_or_name) && !hub_fetch(mr, memory, path_or_name, is_supported, mr, &source))
        return NULL;
    if (file_is_in(memory, source.folder, PEFT_CONFIG_FILE)) {
        error_set(
            &mr->error, MR_UNSUPPORTED,
            "%s: this is a PEFT adapter, not a whole model; give the run's model directory, or a folder in "
            "which the adapter is merged",
            source.folder);
        return NULL;
    }
    hub_record record;
    network net;
    mr_model *model = build(mr, memory, source.folder, &record, &net);
    bool loaded = model && hub_read_weights(memory, record.kind, source.folder, model) &&
                  add_signature(&record, &source, &net, model);
    record_free(&record);
    return loaded ? model : NULL;
}
