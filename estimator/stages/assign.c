/* Putting layers in stages by hand. */
#include "estimator/stages/placement.h"

#include <fnmatch.h>

static bool check_stage(error_state *error, int stage)
{
    return (stage >= 0 && stage < MOST_STAGES) ||
           FAIL(error, MR_INVALID_ARGUMENT, "there is no stage %d; give 0 to %d", stage, MOST_STAGES - 1);
}

mr_layer *mr_in_stage(int stage, mr_layer *layer)
{
    if (!object_ready(layer) || !check_stage(layer->base.memory.error, stage))
        return NULL;
    layer->stage = 1 + stage;
    return layer;
}

mr_status mr_model_set_stage(mr_model *model, const char *pattern, int stage)
{
    if (!object_ready(model) || !check_stage(model->base.memory.error, stage))
        return object_status(model);
    bool matched = false;
    for (size_t i = 0; pattern && i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        if (call->input_count && fnmatch(pattern, call->layer->name, 0) == 0)
            matched = mr_in_stage(stage, call->layer);
    }
    if (!matched)
        error_set(
            model->base.memory.error, MR_INVALID_ARGUMENT,
            "no layer for stage %d matches \"%s\", leaving out inputs and the layers inside nested models; "
            "`millrace inspect` lists the names",
            stage, pattern ? pattern : "");
    return object_status(model);
}
