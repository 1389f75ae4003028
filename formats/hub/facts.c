/* What a program may ask of a pretrained model. */
#include "core/base/text/json.h"
#include "formats/hub/task.h"

#include <millrace/pretrained.h>

static const char *task_name(const hub_record *record)
{
    static const char *const names[][2] = {[TASK_EMBED] = {"feature-extraction", "image-feature-extraction"},
                                           [TASK_CLASSIFY] = {"text-classification", "image-classification"},
                                           [TASK_PREDICT_NEXT] = {"text-generation", NULL}};
    return names[task_of(record)][record->kind->reads_images];
}

const char *mr_model_task(mr_model *model)
{
    if (!object_ready(model) || !model->signature.pretrained)
        return NULL;
    arena memory = {.error = model->base.memory.error};
    hub_record record;
    const char *task = record_of_model(&memory, model, &record) ? task_name(&record) : NULL;
    record_free(&record);
    arena_free(&memory);
    return task;
}

const char *mr_model_origin(mr_model *model)
{
    if (!object_ready(model) || !model->signature.pretrained)
        return NULL;
    json_t *record = json_parse(model->base.memory.error, model->signature.pretrained, 0, NULL);
    const char *name = json_string_at(record, "name"), *revision = json_string_at(record, "revision");
    const char *origin = name && revision ? arena_format(&model->base.memory, "%s@%s", name, revision) : NULL;
    json_decref(record);
    return origin;
}
