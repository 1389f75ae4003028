/* Where a device keeps a model's weights and what training adds to them. */
#include "estimator/state/layout.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "estimator/sparse/tables.h"
#include "estimator/state/stored_block.h"

#include <fnmatch.h>

/* Training reads only the base of adapters from its file. Other checkpoints hold every weight as float32, and
 * a run that resumes from one must compute as the first did. */
static bool stays_stored(layout_request request, const weight *w)
{
    stored_block block;
    return w->stored && w->learned && (!request.is_for_training || model_has_in_base(request.model, w)) &&
           stored_block_find(w, &block) && (request.shares_memory || block.is_whole);
}

static bool is_spared_decay(const weight *w)
{
    return w->layer->conventions->spares_vectors &&
           (w->shape.rank == 1 || fnmatch("*/bias", w->name, 0) == 0);
}

/* Only for a CPU, since adding up rows over several batches would make a GPU wait for the host. */
static bool is_spread(const state_layout *layout, layout_request request, const weight *w)
{
    return request.shares_memory && table_is_spread(w, &layout->optimizer);
}

static weight_role role_of(const state_layout *layout, layout_request request, size_t index)
{
    const weight *w = request.model->weights.items[index].weight;
    if (request.keeps && !request.keeps[index])
        return ROLE_ELSEWHERE;
    if (weight_is_frozen(w) || stays_stored(request, w))
        return ROLE_FROZEN;
    if (!w->learned)
        return ROLE_MOVING;
    return table_is_sparse(w, &layout->optimizer) || is_spread(layout, request, w) ? ROLE_SPARSE : ROLE_DENSE;
}

/* Slots of which an update takes and stores some rows are float32. */
static weight_group *add_group(state_layout *layout, arena *memory, const weight_group *kind)
{
    weight_group *group = arena_copy(memory, kind, 1, sizeof *group);
    if (!group)
        return NULL;
    weight_role role = group->role;
    group->space = layout_end_space(layout);
    group->slot_count = role_is_trained(role) ? layout->optimizer.slot_count : 0;
    for (int slot = 0; slot < group->slot_count; slot++)
        group->formats[slot] = role == ROLE_SPARSE && !group->is_spread ? (slot_format){.dtype = MR_FLOAT32}
                                                                        : layout->optimizer.formats[slot];
    bool added = LIST_PUSH(memory, &layout->groups, group) &&
                 (role != ROLE_SPARSE || LIST_PUSH(memory, &layout->tables, group));
    return added ? group : NULL;
}

static weight_group *group_for(state_layout *layout, arena *memory, const weight_group *kind)
{
    for (size_t i = 0; kind->is_packed && i < layout->groups.count; i++) {
        weight_group *group = layout->groups.items[i];
        if (group->is_packed && group->role == kind->role && group->is_spared_decay == kind->is_spared_decay)
            return group;
    }
    return add_group(layout, memory, kind);
}

static bool place_weight(state_layout *layout, arena *memory, layout_request request, size_t index)
{
    const weight *w = request.model->weights.items[index].weight;
    weight_place *place = &layout->places[index];
    place->role = role_of(layout, request, index);
    if (place->role == ROLE_ELSEWHERE)
        return true;
    layout->weights_size += aligned_size(w->shape);
    layout->has_trainable |= role_is_trained(place->role);
    if (place->role == ROLE_MOVING) {
        place->offset = layout->moving_size;
        layout->moving_size += aligned_size(w->shape);
        return true;
    }
    bool is_stored = stays_stored(request, w);
    bool is_alone = is_stored || place->role == ROLE_SPARSE || (request.shares_memory && weight_is_large(w));
    weight_group kind = {place->role, .is_packed = !is_alone, .is_stored = is_stored,
                         .is_spared_decay = role_is_trained(place->role) && is_spared_decay(w),
                         .is_spread = is_spread(layout, request, w)};
    weight_group *group = group_for(layout, memory, &kind);
    if (!group)
        return false;
    place->group = group;
    place->offset = group->size;
    group->size += is_alone ? (size_t)mr_shape_size(w->shape) : aligned_size(w->shape);
    return LIST_PUSH(memory, &group->members, index);
}

/* Replicas exchange gradients from the end, as the backward pass finishes them. A packed group's are the last
 * to be whole, so they come first. */
static void place_gradients(state_layout *layout, bool of_packed)
{
    for (size_t i = 0; i < layout->groups.count; i++) {
        weight_group *group = layout->groups.items[i];
        if (group->role != ROLE_DENSE || group->is_packed != of_packed)
            continue;
        group->gradients = layout_scaling(layout);
        layout->gradients_size += (size_t)round_up((int64_t)group->size, BUFFER_ALIGNMENT);
    }
}

static void hash_layout(state_layout *layout, const mr_model *model)
{
    layout->hash = model_precision_hash(model);
    layout->training_hash = (uint64_t)layout->optimizer.slot_count;
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight_place *place = &layout->places[i];
        uint64_t where = place->group ? (uint64_t)place->group->space : 0;
        layout->hash =
            random_mix(random_mix(layout->hash, where), 2 * place->offset + (place->role == ROLE_FROZEN));
        if (place->group && place->group->is_stored)
            layout->hash = random_mix(layout->hash, weight_view_hash(model->weights.items[i].weight));
        bool is_spared = place->group && place->group->is_spared_decay;
        layout->training_hash = random_mix(layout->training_hash, 2 * place->role + is_spared);
    }
}

bool layout_make(state_layout *layout, arena *memory, layout_request request)
{
    const mr_model *model = request.model;
    *layout = (state_layout){.places = arena_allocate(memory, model->weights.count, sizeof *layout->places)};
    if (!layout->places || (request.is_for_training && !tables_check(model)))
        return false;
    if (request.is_for_training)
        layout->optimizer = training_optimizer_info(model);
    for (size_t i = 0; i < model->weights.count; i++)
        if (!place_weight(layout, memory, request, i))
            return false;
    place_gradients(layout, true);
    place_gradients(layout, false);
    hash_layout(layout, model);
    return true;
}

mr_tensor *layout_weight(const state_layout *layout, graph *g, const mr_model *model, size_t index)
{
    const weight *w = model->weights.items[index].weight;
    const weight_place *place = &layout->places[index];
    if (place->group && place->group->is_stored)
        return stored_block_weight(g, place->group->space, w);
    return graph_variable(g, place->group ? place->group->space : SPACE_STATE, (int64_t)place->offset,
                          w->shape);
}
