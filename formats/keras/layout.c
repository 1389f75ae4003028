/* Where Keras keeps weights and optimizer state, and in which order. */
#include "formats/keras/layout.h"

#include "core/base/text/text.h"

#include <string.h>

static bool add_part(arena *memory, keras_part *outer, mr_layer *layer)
{
    keras_part part = {.layer = layer, .name = layer->name, .class_name = layer_class_name(layer)};
    for (size_t i = 0; layer->nested && i < layer->nested->layers.count; i++)
        if (!add_part(memory, &part, layer->nested->layers.items[i]))
            return false;
    return keras_add_children(memory, &part) && LIST_PUSH(memory, &outer->parts, part);
}

bool keras_add_children(arena *memory, keras_part *part)
{
    for (size_t i = 0; i < part->layer->children.count; i++)
        if (!add_part(memory, part, part->layer->children.items[i]))
            return false;
    return true;
}

bool keras_parts_of(arena *memory, const mr_model *model, keras_part *whole)
{
    *whole = (keras_part){.name = model->name ? model->name : "model",
                          .class_name = model->sequential ? "Sequential" : "Functional"};
    for (size_t i = 0; i < model->layers.count; i++)
        if (!add_part(memory, whole, model->layers.items[i]))
            return false;
    return true;
}

static bool add_own_weights(arena *memory, const mr_layer *layer, bool learned, weight_list *weights)
{
    for (size_t i = 0; i < layer->weights.count; i++) {
        weight *own = layer->weights.items[i];
        if (own->learned != learned || (own->mark < weights->count && weights->items[own->mark] == own))
            continue;
        own->mark = weights->count;
        if (!LIST_PUSH(memory, weights, own))
            return false;
    }
    return true;
}

/* Adds the trainable weights, or all of them, that the list lacks. */
static bool add_weights(arena *memory, const keras_part *part, bool only_trainable, weight_list *weights)
{
    const mr_layer *layer = part->layer;
    if (layer && (layer->trainable || !only_trainable) && !add_own_weights(memory, layer, true, weights))
        return false;
    if (layer && !only_trainable && !add_own_weights(memory, layer, false, weights))
        return false;
    for (size_t i = 0; i < part->parts.count; i++)
        if (!add_weights(memory, &part->parts.items[i], only_trainable, weights))
            return false;
    return true;
}

bool keras_trainable_weights(arena *memory, const keras_part *part, weight_list *weights)
{
    *weights = (weight_list){0};
    return add_weights(memory, part, true, weights);
}

bool keras_listed_weights(arena *memory, const keras_part *part, weight_list *weights)
{
    return keras_trainable_weights(memory, part, weights) && add_weights(memory, part, false, weights);
}

static bool add_sublayer_groups(arena *memory, keras_group whole, keras_spelling spelling,
                                keras_groups *groups)
{
    const mr_layer *layer = whole.part->layer;
    const char *const *names = layer->type->keras.sublayers;
    size_t count = 1;
    while (names[count])
        count++;
    size_t each = layer->weights.count / count;
    bool added = LIST_PUSH(memory, groups, whole);
    for (size_t i = 0; added && i < count; i++) {
        keras_group group = {arena_format(memory, "%s%s%s", whole.path, spelling.separator, names[i]),
                             arena_format(memory, "%s%s_%s", whole.path, spelling.separator, names[i]),
                             whole.part,
                             {layer->weights.items + i * each, each, each}};
        added = group.path && LIST_PUSH(memory, groups, group);
    }
    return added;
}

/* A layer that two models share is stored only where it is first met. */
static bool add_group(arena *memory, const keras_part *part, const char *path, keras_spelling spelling,
                      keras_groups *groups)
{
    mr_layer *layer = part->layer;
    if (layer->mark < groups->count && groups->items[layer->mark].part->layer == layer)
        return true;
    layer->mark = groups->count;
    keras_group group = {.path = path, .part = part};
    if (layer->type->keras.sublayers)
        return add_sublayer_groups(memory, group, spelling, groups);
    bool has_cell = layer->type->is_recurrent && !layer->type->wraps;
    if (has_cell && (!LIST_PUSH(memory, groups, group) ||
                     !(group.path = arena_format(memory, "%s%scell", path, spelling.separator))))
        return false;
    return add_own_weights(memory, layer, true, &group.weights) &&
           add_own_weights(memory, layer, false, &group.weights) && LIST_PUSH(memory, groups, group);
}

/* What a layer calls one of those that it applies. */
static const char *attribute_of(const keras_part *outer, size_t index)
{
    const char *const *keys = outer->layer->type->wraps;
    return !keys ? outer->parts.items[index].name : keys[1] && !index ? "forward_layer" : keys[index];
}

bool keras_add_groups(arena *memory, const keras_part *part, const char *path, keras_spelling spelling,
                      keras_groups *groups)
{
    bool added = !part->layer || add_group(memory, part, path, spelling, groups);
    bool is_model = !part->layer || part->layer->nested;
    const char *joint = *path ? spelling.separator : "";
    json_t *taken = json_object();
    for (size_t i = 0; added && i < part->parts.count; i++) {
        const keras_part *inner = &part->parts.items[i];
        const char *name = is_model ? name_take(memory, taken, name_of_class(memory, inner->class_name))
                                    : attribute_of(part, i);
        const char *inner_path =
            name ? arena_format(memory, "%s%s%s%s%s", path, joint, is_model ? spelling.layers : "",
                                is_model ? spelling.separator : "", name)
                 : NULL;
        added = inner_path && keras_add_groups(memory, inner, inner_path, spelling, groups);
    }
    json_decref(taken);
    return added;
}

keras_state_layout keras_state_layout_of(const mr_model *model, keras_generation generation,
                                         size_t weight_count)
{
    optimizer_info info = training_optimizer_info(model);
    const optimizer_options *options = model->training->optimizer.options;
    bool is_legacy = generation == KERAS2 && options->is_legacy_optimizer;
    const keras_optimizer_traits *traits = keras_optimizer_of(model);
    return (keras_state_layout){
        .has_learning_rate = generation == KERAS3 && !info.has_schedule && options->decay == 0,
        .has_momentum_product = traits->momentum_product && (is_legacy || generation == KERAS3),
        .slot_count = (size_t)info.slot_count,
        .alternating = is_legacy ? 0 : (size_t)traits->interleaved_slots,
        .weight_count = weight_count,
    };
}

size_t keras_slot_position(const keras_state_layout *layout, size_t weight_index, size_t slot)
{
    return slot < layout->alternating ? weight_index * layout->alternating + slot
                                      : slot * layout->weight_count + weight_index;
}

void keras_number_weights(const mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        model->weights.items[i].weight->mark = i;
}

bool keras_prefix_error(error_state *error, const char *path)
{
    size_t length = strlen(path);
    if (strncmp(error->message, path, length) != 0 || !strchr(":/", error->message[length]))
        error_prefix(error, "%s", path);
    return !error->code;
}
