/* Turning a model and the record of its run into a checkpoint's bytes. */
#include "checkpoints/checkpoint.h"

#include "checkpoints/base.h"
#include "checkpoints/seal.h"
#include "core/base/text/json.h"
#include "core/model/description/description.h"
#include "core/model/signature_file.h"
#include "core/model/stored.h"
#include "core/training/training.h"

static bool write_values(arena *scratch, hdf5_file *file, const char *group, const model_weight *entry,
                         const float *values)
{
    const char *path = arena_format(scratch, "%s/%s", group, entry->path);
    if (path && !floats_are_finite(values, entry->weight->shape))
        return FAIL(scratch->error, MR_NOT_FINITE, "%s is not finite, so no checkpoint was written", path);
    return path && hdf5_refer_to_array(scratch->error, file, path, MR_FLOAT32, entry->weight->shape, values);
}

/* `lasting` keeps the values of weights that only a file had. */
static bool write_weights(arena *lasting, arena *scratch, hdf5_file *file, const base_choice *base,
                          const optimizer_info *optimizer)
{
    const mr_model *model = base->model;
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (!base_has(base, entry->weight)) {
            const float *values = weight_floats(lasting, entry->weight, false);
            if (!values || !write_values(scratch, file, "weights", entry, values))
                return false;
        }
        for (int slot = 0; slot < optimizer->slot_count; slot++) {
            const char *group = arena_format(scratch, "optimizer/%s", optimizer->slot_names[slot]);
            if (!group ||
                (entry->slots[slot] && !write_values(scratch, file, group, entry, entry->slots[slot])))
                return false;
        }
    }
    return true;
}

static bool write_attachments(arena *scratch, hdf5_file *file, const run_record *record)
{
    for (size_t i = 0; i < record->attachments.count; i++) {
        const named_bytes *attached = &record->attachments.items[i];
        const char *path = arena_format(scratch, "attachments/%zu", i);
        mr_shape shape = MR_SHAPE((int64_t)attached->size);
        if (!path || !hdf5_refer_to_array(scratch->error, file, path, MR_UINT8, shape, attached->bytes))
            return false;
    }
    return true;
}

static json_t *describe_contents(const mr_model *model, const optimizer_info *optimizer,
                                 const run_record *record)
{
    json_t *weights = json_array();
    for (size_t i = 0; i < model->weights.count; i++)
        weights = json_appended(weights, json_string(model->weights.items[i].path));
    json_t *slots = json_array();
    for (int slot = 0; slot < optimizer->slot_count; slot++)
        slots = json_appended(slots, json_string(optimizer->slot_names[slot]));
    json_t *attachments = json_array();
    for (size_t i = 0; i < record->attachments.count; i++)
        attachments = json_appended(attachments, json_string(record->attachments.items[i].name));
    loss_scaling scaling = model->scaling;
    json_t *state = json_pack("{ss? so sI sf sf sf}", "class", optimizer->class_name, "slots", slots,
                              "iterations", (json_int_t)model->iterations, "loss_scale", scaling.scale,
                              "good_steps", scaling.good_steps, "skipped_steps", scaling.skipped);
    return json_pack("{so so so so so sO? so}", "architecture", model_describe(model), "training",
                     training_describe(model), "precision", precision_describe(model), "weights", weights,
                     "optimizer", state, "run", record->facts, "attachments", attachments);
}

static bool write_contents(error_state *error, hdf5_file *file, json_t *contents)
{
    arena scratch = {.error = error};
    const char *table = json_text(&scratch, contents, JSON_COMPACT);
    bool written = table && hdf5_write_string(error, file, "contents", NULL, table);
    arena_free(&scratch);
    json_decref(contents);
    return written;
}

static bool encode(arena *memory, base_choice base, const run_record *record, const char *path,
                   piece_list *pieces)
{
    mr_model *model = base.model;
    error_state *error = model->base.memory.error;
    hdf5_file *file = model_initialize(model) ? hdf5_create(error, path, SEAL_SIZE) : NULL;
    if (!file)
        return false;
    arena scratch = {.error = error};
    optimizer_info optimizer = training_optimizer_info(model);
    json_t *contents = base_write(&scratch, file, &base, describe_contents(model, &optimizer, record));
    if (write_contents(error, file, contents) && remembered_write(file, model) &&
        write_weights(memory, &scratch, file, &base, &optimizer))
        write_attachments(&scratch, file, record);
    arena_free(&scratch);
    return hdf5_finish_in_pieces(memory, file, pieces);
}

bool checkpoint_encode(arena *memory, mr_model *model, const run_record *record, const char *path,
                       piece_list *pieces)
{
    return encode(memory, (base_choice){.model = model}, record, path, pieces);
}

bool checkpoint_encode_for_peers(arena *memory, mr_model *model, const run_record *record, const char *path,
                                 piece_list *pieces)
{
    return encode(memory, (base_choice){model, .has_all_stored = true}, record, path, pieces);
}
