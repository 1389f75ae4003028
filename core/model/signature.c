/* Reading and setting a model's signature. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/model.h"

const char *const *mr_model_class_names(const mr_model *model)
{
    return model ? model->signature.class_names : NULL;
}

const char *mr_model_preprocessing(const mr_model *model)
{
    return model ? model->signature.preprocessing : NULL;
}

/* Copies both into a fresh arena, so that retraining for ever does not grow the model. */
static mr_status remember(mr_model *model, const char *const *names, const char *preprocessing)
{
    arena fresh = {.error = model->signature.memory.error};
    size_t count = text_count(names);
    const char **copies = count ? arena_allocate(&fresh, count + 1, sizeof *copies) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = arena_string(&fresh, names[i]);
    preprocessing = arena_string(&fresh, preprocessing);
    if (fresh.error->code) {
        arena_free(&fresh);
        return fresh.error->code;
    }
    arena_free(&model->signature.memory);
    model->signature.memory = fresh;
    model->signature.class_names = copies;
    model->signature.preprocessing = preprocessing;
    return MR_OK;
}

mr_status mr_model_set_class_names(mr_model *model, const char *const *names)
{
    return object_ready(model) ? remember(model, names, model->signature.preprocessing)
                               : object_status(model);
}

mr_status mr_model_set_preprocessing(mr_model *model, const char *preprocessing)
{
    if (object_ready(model) && preprocessing) {
        json_t *parsed = json_parse(model->base.memory.error, preprocessing, 0, NULL);
        if (!json_is_object(parsed))
            error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
                      "the preprocessing is not a text from mr_dataset_preprocessing");
        json_decref(parsed);
    }
    return object_ready(model) ? remember(model, model->signature.class_names, preprocessing)
                               : object_status(model);
}
