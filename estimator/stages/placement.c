/* Where a pipeline puts a model: each call of a layer in a stage, and each stage on a device. */
#include "estimator/stages/placement.h"

#include "core/model/adapters.h"

#include <math.h>

bool options_are_staged(const mr_estimator_new_options *options)
{
    const mr_model *model = options->model;
    for (size_t i = 0; !options->stages && i < model->layers.count; i++)
        if (model->layers.items[i]->stage > 1)
            return true;
    return options->stages > 1;
}

static bool is_first_call(const mr_model *model, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (model->calls.items[i]->layer == model->calls.items[index]->layer)
            return false;
    return true;
}

/* A call without a stage, and any call of a shared layer after its first, follows its inputs. */
static bool follow_inputs(stage_placement *placed, const mr_model *model)
{
    model_number_calls(model);
    for (size_t i = 0; i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        int assigned = call->input_count ? call->layer->stage - 1 : -1;
        int stage = assigned < 0 ? 0 : assigned;
        for (size_t j = 0; j < call->input_count; j++) {
            const layer_call *source = call->inputs[j]->call;
            int earliest = placed->call_stages[source->mark];
            if (assigned >= 0 && earliest > assigned && is_first_call(model, i))
                return FAIL(
                    model->base.memory.error, MR_INVALID_ARGUMENT,
                    "layer \"%s\" is placed in stage %d, before its input \"%s\" in stage %d; a layer "
                    "must be in the stage of its inputs or a later one",
                    call->layer->name, assigned, source->layer->name, earliest);
            stage = earliest > stage ? earliest : stage;
        }
        placed->call_stages[i] = stage;
        placed->stage_count = stage < placed->stage_count ? placed->stage_count : stage + 1;
    }
    return true;
}

static bool check_stage_count(const stage_placement *placed, const mr_model *model)
{
    error_state *error = model->base.memory.error;
    bool has_layer[MOST_STAGES] = {0};
    for (size_t i = 0; i < model->calls.count; i++)
        has_layer[placed->call_stages[i]] |= model->calls.items[i]->input_count > 0;
    for (int stage = 0; stage < placed->stage_count; stage++)
        if (!has_layer[stage])
            return FAIL(error, MR_INVALID_ARGUMENT,
                        "stage %d of %d would have no layer; stages count from 0, and each needs one", stage,
                        placed->stage_count);
    return true;
}

static bool assign_stages(stage_placement *placed, const mr_estimator_new_options *options,
                          const abilities *able)
{
    mr_model *model = options->model;
    error_state *error = model->base.memory.error;
    if (model->function)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "a model_fn has no layers to cut into stages; build the model from layers");
    if (!options->stages)
        return follow_inputs(placed, model);
    size_t layers = model->calls.count - model->inputs.count;
    placed->stage_count = options->stages;
    if ((size_t)options->stages > layers)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "%d stages were asked for, but the model has only %zu %s, and a nested model counts as "
                    "one; ask for fewer",
                    options->stages, layers, layers == 1 ? "layer" : "layers");
    return placement_balance(placed, model, able);
}

static bool map_devices(stage_placement *placed, error_state *error, mr_numbers mapping, int device_count)
{
    int count = placed->stage_count;
    if (mapping.count && mapping.count != (size_t)count)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "the device mapping has %zu %s, but there are %d stages; give one device for each stage",
                    mapping.count, mapping.count == 1 ? "entry" : "entries", count);
    if (!mapping.count && device_count > count)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "there are %d devices for %d stages; list fewer devices, or ask for more stages",
                    device_count, count);
    for (int stage = 0; stage < count; stage++) {
        int evenly = stage * device_count / count;
        double wanted = mapping.count ? mapping.values[stage] : evenly;
        if (!(wanted >= 0 && wanted < device_count && wanted == floor(wanted)))
            return FAIL(error, MR_INVALID_ARGUMENT,
                        "the device mapping puts stage %d on device %.9g, but the list of devices has %d, "
                        "counted from 0; correct the mapping, or list more devices, as in \"cpu:0,cpu:1\"",
                        stage, wanted, device_count);
        placed->devices[stage] = (int)wanted;
    }
    return true;
}

static void claim_weights(const stage_placement *placed, const mr_layer *layer, int origin)
{
    for (size_t i = 0; i < layer->weights.count; i++) {
        const weight *own = layer->weights.items[i];
        int *keeper = &placed->weight_origins[own->mark];
        if (!*keeper || placement_stage(placed, origin) < placement_stage(placed, *keeper))
            *keeper = origin;
        if (own->adapter)
            placed->weight_origins[own->adapter->a.mark] = placed->weight_origins[own->adapter->b.mark] =
                *keeper;
    }
    for (size_t i = 0; i < layer->children.count; i++)
        claim_weights(placed, layer->children.items[i], origin);
    for (size_t i = 0; layer->nested && i < layer->nested->layers.count; i++)
        claim_weights(placed, layer->nested->layers.items[i], origin);
}

static bool place_weights(stage_placement *placed, mr_model *model, arena *memory)
{
    if (model_list_weights(model))
        placed->weight_origins = arena_allocate(memory, model->weights.count, sizeof(int));
    for (size_t i = 0; placed->weight_origins && i < model->calls.count; i++)
        claim_weights(placed, model->calls.items[i]->layer, (int)i + 1);
    return placed->weight_origins;
}

bool placement_make(stage_placement *placed, arena *memory, const mr_estimator_new_options *options,
                    int device_count, const abilities *able)
{
    *placed =
        (stage_placement){.call_stages = arena_allocate(memory, options->model->calls.count, sizeof(int))};
    return placed->call_stages && assign_stages(placed, options, able) &&
           check_stage_count(placed, options->model) &&
           map_devices(placed, memory->error, options->device_mapping, device_count) &&
           place_weights(placed, options->model, memory);
}

void placement_log(const stage_placement *placed, const mr_model *model, const device_team *team)
{
    for (int stage = 0; stage < placed->stage_count; stage++) {
        const char *first = NULL;
        const char *last = NULL;
        for (size_t i = 0; i < model->calls.count; i++) {
            if (placed->call_stages[i] != stage || !model->calls.items[i]->input_count)
                continue;
            last = model->calls.items[i]->layer->name;
            first = first ? first : last;
        }
        mr_log(model->base.context, MR_LOG_INFO, "stage %d runs %s%s%s on %s", stage, first,
               first == last ? "" : " to ", first == last ? "" : last,
               team_name(team, placed->devices[stage]));
    }
}
