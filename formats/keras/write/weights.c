/* Writing weights and optimizer state: listed by name for Keras 2, and numbered in groups for Keras 3. */
#include "formats/keras/write/writer.h"

#include "core/model/stored.h"
#include "core/training/setup.h"

/* Makes each written weight's mark the index of the caller's weight that it stands for. */
static void number_weights(const keras_writer *writer)
{
    keras_number_weights(writer->model);
    for (size_t i = 0; i < writer->replacements.count; i++) {
        const replacement *made = writer->replacements.items[i];
        for (size_t j = 0; j < made->original->weights.count; j++)
            made->copy->weights.items[j]->mark = made->original->weights.items[j]->mark;
    }
}

/* Keras splits a long list into NAME0, NAME1 and so on. */
static bool write_names(keras_writer *writer, hdf5_file *file, const char *group, const char *attribute,
                        name_list names)
{
    error_state *error = writer->memory.error;
    const size_t most = HDF5_MOST_ATTRIBUTE_STRINGS;
    if (!hdf5_write_group(error, file, group))
        return false;
    if (names.count <= most)
        return hdf5_write_strings(error, file, group, attribute, names.items, names.count);
    for (size_t first = 0; first < names.count; first += most) {
        const char *piece = arena_format(&writer->memory, "%s%zu", attribute, first / most);
        size_t count = names.count - first < most ? names.count - first : most;
        if (!piece || !hdf5_write_strings(error, file, group, piece, names.items + first, count))
            return false;
    }
    return true;
}

/* The arrays of one layer, or of the optimizer. */
typedef struct array_group {
    keras_writer *writer;
    hdf5_file *file;
    const char *path;
    name_list names;
} array_group;

/* Unless they are a scalar, the values must last as long as the writer. */
static bool add_array(array_group *group, const char *label, mr_dtype dtype, mr_shape shape,
                      const void *values)
{
    arena *memory = &group->writer->memory;
    if (!label)
        return false;
    const char *name = group->writer->generation == KERAS2
                           ? arena_format(memory, "%s:0", label)
                           : arena_format(memory, "vars/%zu", group->names.count);
    const char *path = name ? arena_format(memory, "%s/%s", group->path, name) : NULL;
    return path && hdf5_refer_to_array(memory->error, group->file, path, dtype, shape, values) &&
           LIST_PUSH(memory, &group->names, name);
}

static bool finish_group(const array_group *group, const char *name)
{
    keras_writer *writer = group->writer;
    if (writer->generation == KERAS2)
        return write_names(writer, group->file, group->path, "weight_names", group->names);
    const char *path = arena_format(&writer->memory, "%s/vars", group->path);
    return path && hdf5_write_group(writer->memory.error, group->file, path) &&
           hdf5_write_string(writer->memory.error, group->file, path, "name", name);
}

static bool list_for_keras2(keras_writer *writer, hdf5_file *file, keras_groups *groups)
{
    arena *memory = &writer->memory;
    name_list names = {0};
    for (size_t i = 0; i < writer->whole.parts.count; i++) {
        keras_group group = {.part = &writer->whole.parts.items[i]};
        const char *name = keras_name(writer, group.part->name);
        group.path = name ? arena_format(memory, "model_weights/%s", name) : NULL;
        if (!group.path || !keras_listed_weights(memory, group.part, &group.weights) ||
            !LIST_PUSH(memory, groups, group) || !LIST_PUSH(memory, &names, name))
            return false;
    }
    return write_names(writer, file, "model_weights", "layer_names", names);
}

bool keras_write_weights(keras_writer *writer, hdf5_file *file)
{
    keras_groups groups = {0};
    bool written = writer->generation == KERAS2
                       ? list_for_keras2(writer, file, &groups)
                       : keras_add_groups(&writer->memory, &writer->whole, "", KERAS_USUAL_SPELLING, &groups);
    number_weights(writer);
    for (size_t i = 0; written && i < groups.count; i++) {
        const keras_group *listed = &groups.items[i];
        array_group group = {.writer = writer, .file = file, .path = listed->path};
        for (size_t j = 0; written && j < listed->weights.count; j++) {
            const weight *own = listed->weights.items[j];
            const float *values = weight_floats(&writer->memory, own, true);
            written = values && add_array(&group, writer->model->weights.items[own->mark].path, MR_FLOAT32,
                                          own->shape, values);
        }
        written = written && finish_group(&group, listed->part->name);
    }
    return written;
}

static bool add_slot(array_group *group, const weight *owner, size_t slot, const optimizer_info *info)
{
    arena *memory = &group->writer->memory;
    const model_weight *entry = &group->writer->model->weights.items[owner->mark];
    const char *kind = info->slot_names[slot] ? info->slot_names[slot] : "unused";
    const char *label = arena_format(memory, "%s/%s", kind, entry->path);
    if (entry->slots[slot])
        return add_array(group, label, MR_FLOAT32, owner->shape, entry->slots[slot]);
    size_t count = (size_t)mr_shape_size(owner->shape);
    float *initial = arena_allocate(memory, count, sizeof *initial);
    for (size_t i = 0; initial && i < count; i++)
        initial[i] = info->initial_slots[slot];
    return initial && add_array(group, label, MR_FLOAT32, owner->shape, initial);
}

static bool add_slots(array_group *group, keras_state_layout layout, weight_list weights)
{
    keras_writer *writer = group->writer;
    const optimizer_options *options = writer->model->training->optimizer.options;
    optimizer_info info = training_optimizer_info(writer->model);
    if (writer->generation == KERAS2 && !options->is_legacy_optimizer && !layout.slot_count &&
        keras_optimizer_of(writer->model)->has_idle_slot)
        layout.slot_count = 1;
    size_t count = layout.slot_count * weights.count;
    size_t *order = arena_allocate(&writer->memory, count, sizeof *order);
    for (size_t i = 0; order && i < count; i++)
        order[keras_slot_position(&layout, i / layout.slot_count, i % layout.slot_count)] = i;
    number_weights(writer);
    for (size_t i = 0; order && i < count; i++)
        if (!add_slot(group, weights.items[order[i] / layout.slot_count], order[i] % layout.slot_count,
                      &info))
            return false;
    return order;
}

static bool add_scalar(array_group *group, const char *label, double value)
{
    return add_array(group, label, MR_FLOAT32, (mr_shape){0}, &(float){(float)value});
}

static bool has_state(const mr_model *model)
{
    bool has = model->iterations > 0;
    for (size_t i = 0; i < model->weights.count; i++)
        has |= model->weights.items[i].slots[0] != NULL;
    return has;
}

/* An optimizer that has made no update gets no slots, as in Keras's own files, which keeps the file small. */
bool keras_write_optimizer_state(keras_writer *writer, hdf5_file *file)
{
    const mr_model *model = writer->model;
    const optimizer_options *options = model->training->optimizer.options;
    bool is_keras2 = writer->generation == KERAS2;
    bool is_fresh = !has_state(model);
    weight_list weights;
    if (!keras_trainable_weights(&writer->memory, &writer->whole, &weights))
        return false;
    if (is_fresh && is_keras2)
        return true;
    keras_state_layout layout = keras_state_layout_of(model, writer->generation, weights.count);
    bool has_product = layout.has_momentum_product && !is_fresh;
    double product =
        has_product ? keras_optimizer_of(model)->momentum_product(options, model_applied_updates(model)) : 1;
    array_group group = {
        .writer = writer, .file = file, .path = is_keras2 ? "optimizer_weights" : "optimizer"};
    return add_array(&group, "iteration", MR_INT64, (mr_shape){0},
                     &(int64_t){model_applied_updates(model)}) &&
           (!layout.has_learning_rate || add_scalar(&group, "learning_rate", options->given.learning_rate)) &&
           (!has_product || !is_keras2 || add_scalar(&group, "momentum_cache", product)) &&
           (is_fresh || add_slots(&group, layout, weights)) &&
           (!has_product || is_keras2 || add_scalar(&group, "momentum_product", product)) &&
           finish_group(&group, "optimizer");
}
