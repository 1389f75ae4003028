/* Reading and setting a model's signature. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/model.h"

#include <string.h>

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
    const char **copies = names && count ? arena_allocate(&fresh, count + 1, sizeof *copies) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = arena_string(&fresh, names[i]);
    preprocessing = arena_string(&fresh, preprocessing);
    const char *pretrained = arena_string(&fresh, model->signature.pretrained);
    mr_numbers scales = model->signature.target_scales;
    scales.values = scales.count ? arena_copy(&fresh, scales.values, scales.count, sizeof(double)) : NULL;
    if (fresh.error->code) {
        arena_free(&fresh);
        return fresh.error->code;
    }
    arena_free(&model->signature.memory);
    model->signature.memory = fresh;
    model->signature.class_names = copies;
    model->signature.has_numbered_classes &= !copies;
    model->signature.preprocessing = preprocessing;
    model->signature.pretrained = pretrained;
    model->signature.target_scales = scales;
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
    if (!object_ready(model))
        return object_status(model);
    model->signature.has_unscaled_input = false;
    return remember(model, model->signature.class_names, preprocessing);
}

bool signature_set_target_scales(mr_model *model, mr_numbers scales)
{
    mr_shape shape =
        model->outputs.count == 1 ? symbol_type_of(model->outputs.items[0])->shape : (mr_shape){0};
    bool fit = shape.rank == 2 && shape.dims[1] == (int64_t)scales.count;
    const double *copy =
        fit ? arena_copy(&model->signature.memory, scales.values, scales.count, sizeof(double)) : NULL;
    model->signature.target_scales = (mr_numbers){copy ? scales.count : 0, copy};
    return object_ready(model);
}

static uint64_t sum_of_versions(const mr_model *model)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < model->weights.count; i++)
        sum += model->weights.items[i].weight->version;
    return sum;
}

run_point signature_run(const mr_model *model)
{
    return model->signature.run_versions == sum_of_versions(model) ? model->signature.run : (run_point){0};
}

void signature_set_run(mr_model *model, run_point run)
{
    model->signature.run = run;
    model->signature.run_versions = sum_of_versions(model);
}

bool signature_takes_preprocessing(const mr_model *model, const bool *is_taken)
{
    bool meets_input = true;
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        if (is_taken[i] && !w->is_adapter && (meets_input || w->layer->type->looks_up_ids))
            return true;
        meets_input &= w->layer->type->normalizes;
    }
    return false;
}

bool signature_follow_weights(mr_model *model, const signature *other, const bool *is_taken)
{
    size_t count = model->weights.count;
    while (count && model->weights.items[count - 1].weight->is_adapter)
        count--;
    bool has_head = count > 0, has_all = true;
    for (size_t i = 0; i < count; i++) {
        const mr_layer *layer = model->weights.items[i].weight->layer;
        has_head &= is_taken[i] || layer != model->weights.items[count - 1].weight->layer;
        has_all &= is_taken[i];
    }
    if (signature_takes_preprocessing(model, is_taken) &&
        (other->preprocessing || other->has_unscaled_input)) {
        mr_model_set_preprocessing(model, other->preprocessing);
        model->signature.has_unscaled_input = other->has_unscaled_input;
    }
    if (has_head && (other->class_names || other->has_numbered_classes)) {
        mr_model_set_class_names(model, other->class_names);
        model->signature.has_numbered_classes = other->has_numbered_classes;
    }
    signature_set_run(model, has_all ? other->run : (run_point){0});
    return object_ready(model);
}
