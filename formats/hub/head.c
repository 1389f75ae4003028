/* Giving a pretrained model its library's head for other classes. */
#include "core/base/text/text.h"
#include "core/model/adapters.h"
#include "core/storage/file.h"
#include "formats/hub/build.h"
#include "formats/hub/hub.h"
#include "formats/hub/read_weights.h"
#include "formats/hub/sentence_modules.h"
#include "formats/hub/task.h"
#include "formats/hub/text_input.h"

static void log_new_layers(arena *memory, const mr_model *model, int classes)
{
    text names = {.memory = memory};
    for (size_t i = 0; i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        if (layer->weights.count && !weight_is_given(layer->weights.items[0]))
            text_append(&names, "%s%s", names.length ? " and " : "", layer->name);
    }
    const char *purpose = classes == 1 ? "a quantity" : arena_format(memory, "%d classes", classes);
    if (purpose)
        mr_log(model->base.context, MR_LOG_INFO, "made a new head for %s: %s", purpose, text_string(&names));
}

static mr_model *rebuild(hub_record *record, const mr_model *old, int classes)
{
    arena *memory = record->memory;
    modules_remove_files(record);
    json_object_del(record_files(record), "generation_config.json");
    json_object_del(record->config, "problem_type");
    task_set_classes(record, classes, NULL);
    network net;
    mr_model *model = memory->error->code ? NULL : hub_build(old->base.context, record, old, &net);
    if (!model)
        return NULL;
    /* BERT's pooler was pretrained, though only a classifier has a use for it. */
    const char *folder = hub_folder_of(memory, old);
    if (folder && !hub_read_head_weights(memory, record->kind, folder, model))
        return NULL;
    mr_model_set_preprocessing(model, record->kind->reads_images ? old->signature.preprocessing
                                                                 : text_input_for_head(memory, old, &net));
    if (!object_ready(model) || !task_compile(record, model) || !record_store(record, model))
        return NULL;
    model->signature.has_numbered_classes = false; /* until it meets its data */
    log_new_layers(memory, model, classes);
    return model;
}

mr_model *hub_new_head(mr_model *model, int classes)
{
    arena memory = {.error = model->base.memory.error};
    if (model_find_adapter(model)) {
        error_set(memory.error, MR_INVALID_ARGUMENT,
                  "a model with LoRA adapters cannot get a new head; save it first, which merges them");
        return NULL;
    }
    hub_record record;
    mr_model *result = record_of_model(&memory, model, &record) ? rebuild(&record, model, classes) : NULL;
    record_free(&record);
    arena_free(&memory);
    return result;
}
