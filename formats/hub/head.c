/* Giving a pretrained model its library's head for other classes. */
#include "core/model/adapters.h"
#include "core/storage/file.h"
#include "formats/hub/build.h"
#include "formats/hub/hub.h"
#include "formats/hub/read_weights.h"
#include "formats/hub/sentence_modules.h"
#include "formats/hub/task.h"
#include "formats/hub/text_input.h"

static mr_model *rebuild(hub_record *record, const mr_model *old, int classes)
{
    arena *memory = record->memory;
    modules_remove_files(record);
    json_object_del(record_files(record), GENERATION_FILE);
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
