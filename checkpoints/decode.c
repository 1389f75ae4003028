/* Reading a checkpoint: as a model of its own, or into one that exists. */
#include "checkpoints/checkpoint.h"

#include "checkpoints/base.h"
#include "checkpoints/seal.h"
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/description/description.h"
#include "core/model/signature_file.h"
#include "core/model/stored.h"
#include "core/training/training.h"

#include <string.h>
#include <unistd.h>

static bool read_contents(checkpoint *opened)
{
    error_state *error = opened->memory.error;
    const char *table =
        opened->file ? hdf5_read_string(&opened->memory, opened->file, "contents", NULL) : NULL;
    opened->contents = table ? json_parse(error, table, 0, NULL) : NULL;
    /* The checksum held, so this is no damage, and no reason to go back to an older checkpoint. */
    if (error->code == MR_BAD_DATA)
        error->code = MR_IO_ERROR;
    return opened->contents ||
           FAIL(error, MR_IO_ERROR, "%s: cannot parse its table of contents", opened->path);
}

bool checkpoint_open(checkpoint *opened, error_state *error, const char *path, bool check)
{
    *opened = (checkpoint){.memory = {.error = error}};
    opened->path = arena_string(&opened->memory, path);
    file_part whole = {0};
    whole.descriptor = opened->path ? file_open(error, path, &whole.size) : -1;
    if (whole.descriptor < 0)
        return false;
    if (!seal_verify_file(error, path, whole.descriptor, whole.size)) {
        close(whole.descriptor);
        return false;
    }
    opened->file = hdf5_open_part(error, path, whole, check);
    return read_contents(opened);
}

bool checkpoint_open_bytes(checkpoint *opened, error_state *error, const char *name, const void *bytes,
                           size_t size, bool check)
{
    *opened = (checkpoint){.memory = {.error = error}};
    opened->path = arena_string(&opened->memory, name);
    if (!opened->path || !seal_verify(error, name, bytes, size))
        return false;
    opened->file = hdf5_open_bytes(error, name, bytes, size, check);
    return read_contents(opened);
}

void checkpoint_close(checkpoint *opened)
{
    json_decref(opened->contents);
    hdf5_close(opened->file);
    arena_free(&opened->memory);
    *opened = (checkpoint){.memory = opened->memory};
}

static const char *string_at(const json_t *list, size_t index)
{
    const char *string = json_string_value(json_array_get(list, index));
    return string ? string : "";
}

/* Reads an array into the arena, or only its shape. */
static bool read_array(checkpoint *opened, const char *path, arena *memory, mr_array *array)
{
    error_state *error = opened->memory.error;
    hdf5_dataset *dataset = path ? hdf5_dataset_open(error, opened->file, path) : NULL;
    if (!dataset)
        return false;
    array->shape = dataset->shape;
    void *values =
        memory ? arena_allocate(memory, (size_t)mr_shape_size(array->shape), dtype_size(array->dtype)) : NULL;
    if (values)
        hdf5_dataset_read(error, dataset, array->dtype, values);
    array->data = values;
    hdf5_dataset_close(dataset);
    return !error->code;
}

static bool list_weights(checkpoint *opened, bool with_values, array_list *weights)
{
    const json_t *names = json_object_get(opened->contents, "weights");
    arena *memory = &opened->memory;
    *weights = (array_list){0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        mr_array next = {.name = string_at(names, i)};
        if (!with_values && base_lists(opened, next.name))
            next.shape = base_shape(opened, next.name);
        else if (!read_array(opened, arena_format(memory, "weights/%s", next.name),
                             with_values ? memory : NULL, &next))
            return false;
        if (!LIST_PUSH(memory, weights, next))
            return false;
    }
    return true;
}

bool checkpoint_has_adapters(const checkpoint *opened)
{
    return json_object_get(json_object_get(opened->contents, "architecture"), "adapters") != NULL;
}

bool checkpoint_read_weights(checkpoint *opened, array_list *weights)
{
    return list_weights(opened, true, weights);
}

static bool weights_match(error_state *error, const mr_model *model, array_list stored)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        const mr_array *found = NULL;
        for (size_t j = 0; !found && j < stored.count; j++) /* from the likeliest place */
            if (text_equal(stored.items[(i + j) % stored.count].name, entry->path))
                found = &stored.items[(i + j) % stored.count];
        if (!found)
            return FAIL(error, MR_INVALID_ARGUMENT, "the weight %s is new", entry->path);
        if (!shape_equal(found->shape, entry->weight->shape))
            return FAIL(error, MR_INVALID_ARGUMENT, "%s is %s here, but was %s", entry->path,
                        shape_text(entry->weight->shape).text, shape_text(found->shape).text);
    }
    return model->weights.count == stored.count ||
           FAIL(error, MR_INVALID_ARGUMENT, "there are %zu weights here, but there were %zu",
                model->weights.count, stored.count);
}

bool checkpoint_check_architecture(checkpoint *opened, const mr_model *model)
{
    error_state *error = opened->memory.error;
    array_list stored;
    json_t *ours = list_weights(opened, false, &stored) ? model_describe(model) : NULL;
    if (!ours)
        return false;
    bool same = descriptions_match(error, ours, json_object_get(opened->contents, "architecture")) &&
                weights_match(error, model, stored);
    json_decref(ours);
    error_prefix(
        error,
        "%s: this checkpoint is of another model, so use another model directory, or warm start from it",
        opened->path);
    return same;
}

static bool read_values(checkpoint *opened, const char *path, const model_weight *entry, float *values)
{
    return path && values &&
           hdf5_read_array(opened->memory.error, opened->file, path, MR_FLOAT32, entry->weight->shape,
                           values);
}

static bool same_optimizer(const json_t *stored, const optimizer_info *optimizer)
{
    const json_t *slots = json_object_get(stored, "slots");
    bool same = text_equal(json_string_at(stored, "class"), optimizer->class_name) &&
                json_array_size(slots) == (size_t)optimizer->slot_count;
    for (int slot = 0; same && slot < optimizer->slot_count; slot++)
        same = text_equal(string_at(slots, (size_t)slot), optimizer->slot_names[slot]);
    return same;
}

static bool restore_optimizer(checkpoint *opened, mr_model *model)
{
    const json_t *stored = json_object_get(opened->contents, "optimizer");
    optimizer_info optimizer = training_optimizer_info(model);
    model_reset_optimizer(model);
    if (!same_optimizer(stored, &optimizer)) {
        if (optimizer.class_name)
            mr_log(model->base.context, MR_LOG_WARNING, "%s: it had another optimizer, so %s starts afresh",
                   opened->path, optimizer.class_name);
        return true;
    }
    model->iterations = json_integer_value(json_object_get(stored, "iterations"));
    model->scaling = (loss_scaling){(float)json_number_value(json_object_get(stored, "loss_scale")),
                                    (float)json_number_value(json_object_get(stored, "good_steps")),
                                    (float)json_number_value(json_object_get(stored, "skipped_steps"))};
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        for (int slot = 0; slot < optimizer.slot_count; slot++) {
            const char *path =
                arena_format(&opened->memory, "optimizer/%s/%s", optimizer.slot_names[slot], entry->path);
            if (!path || (hdf5_has(opened->file, path) &&
                          !read_values(opened, path, entry, model_slot_storage(model, i, slot))))
                return false;
        }
    }
    return true;
}

/* A frozen weight that turns out to be as its file holds it still counts as stored, unless it would then join
 * a base that the run did not have it in. */
static bool restore_weight(checkpoint *opened, const mr_model *model, const model_weight *entry)
{
    weight *w = entry->weight;
    const char *path = arena_format(&opened->memory, "weights/%s", entry->path);
    if (!w->stored || !weight_is_frozen(w) || model_has_in_base(model, w))
        return read_values(opened, path, entry, weight_storage(w));
    size_t size = (size_t)mr_shape_size(w->shape) * sizeof(float);
    float *values = memory_resize(opened->memory.error, NULL, size, 1);
    bool read = read_values(opened, path, entry, values) && weight_expand(w);
    if (read && memcmp(values, w->values, size) != 0)
        memcpy(weight_storage(w), values, size);
    memory_free(values);
    return read;
}

static bool restore(checkpoint *opened, mr_model *model, bool with_optimizer)
{
    if (!checkpoint_check_architecture(opened, model) || !base_restore(opened, model) ||
        !model_take_conventions(model, json_object_get(opened->contents, "architecture")))
        return false;
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (!base_lists(opened, entry->path) && !restore_weight(opened, model, entry))
            return false;
    }
    precision_report_changes(model, json_object_get(opened->contents, "precision"));
    return (!with_optimizer || restore_optimizer(opened, model)) && remembered_read(opened->file, model);
}

bool checkpoint_restore(checkpoint *opened, mr_model *model)
{
    return restore(opened, model, true);
}

mr_model *checkpoint_load_model(checkpoint *opened, mr_context *mr, bool with_optimizer)
{
    mr_model *model = model_from_description(mr, json_object_get(opened->contents, "architecture"));
    if (!model || !training_restore(model, json_object_get(opened->contents, "training")) ||
        !precision_restore(model, json_object_get(opened->contents, "precision"))) {
        error_prefix(&mr->error, "%s", opened->path);
        return NULL;
    }
    return restore(opened, model, with_optimizer) ? model : NULL;
}

static bool read_attachment(checkpoint *opened, const char *path, const char *name, run_record *record)
{
    error_state *error = opened->memory.error;
    hdf5_dataset *dataset = path ? hdf5_dataset_open(error, opened->file, path) : NULL;
    if (!dataset)
        return false;
    size_t size = (size_t)mr_shape_size(dataset->shape);
    void *bytes = memory_allocate(error, size, 1);
    bool read = record_adopt(record, name, bytes, size) && hdf5_dataset_read(error, dataset, MR_UINT8, bytes);
    hdf5_dataset_close(dataset);
    return read;
}

bool checkpoint_read_record(checkpoint *opened, run_record *record)
{
    record_clear(record);
    record->facts = json_incref(json_object_get(opened->contents, "run"));
    const json_t *names = json_object_get(opened->contents, "attachments");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *path = arena_format(&opened->memory, "attachments/%zu", i);
        if (!read_attachment(opened, path, string_at(names, i), record))
            return false;
    }
    return true;
}
