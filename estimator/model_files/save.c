/* Saving a model: choosing the format by the file's name, and checking that nothing is lost by it. */
#include "core/context/context.h"
#include "core/context/ranks.h"
#include "core/storage/file.h"
#include "core/storage/output/check.h"
#include "formats/keras/keras.h"
#include "formats/onnx/onnx.h"

#include <fnmatch.h>
#include <string.h>

/* The first that matches is used. */
static const struct format {
    const char *suffix;
    file_kind kind;
    bool (*write)(mr_model *model, file_writer *out);
} formats[] = {
    {".keras", FILE_OF_MODEL, keras_write_archive_file},
    {".weights.h5", FILE_OF_WEIGHTS, keras_write_weights_file},
    {".h5", FILE_OF_MODEL, keras_write_hdf5_file},
    {".hdf5", FILE_OF_MODEL, keras_write_hdf5_file},
    {".onnx", FILE_OF_ONNX, onnx_write_file},
};

static const struct format *format_of(error_state *error, const char *path)
{
    if (path && fnmatch("ckpt-+([0-9]).h5", basename(path), FNM_EXTMATCH) == 0) {
        error_set(error, MR_INVALID_ARGUMENT, "%s: this would pass for a checkpoint; choose another name",
                  path);
        return NULL;
    }
    for (size_t i = 0; path && i < COUNT_OF(formats); i++)
        if (file_has_suffix(path, formats[i].suffix))
            return &formats[i];
    error_set(error, MR_INVALID_ARGUMENT,
              "cannot tell a format from the name \"%s\"; end it with .keras for Keras 3, .h5 for Keras 2, "
              "or .onnx",
              path ? path : "");
    return NULL;
}

static bool has_finite_slots(const model_weight *entry)
{
    for (int slot = 0; slot < MOST_SLOTS; slot++)
        if (entry->slots[slot] && !floats_are_finite(entry->slots[slot], entry->weight->shape))
            return false;
    return true;
}

static bool check_finite(const mr_model *model, const char *path, file_kind kind)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (entry->weight->values && !floats_are_finite(entry->weight->values, entry->weight->shape))
            return FAIL(model->base.memory.error, MR_NOT_FINITE,
                        "%s: the weight %s is not finite, so it was not saved", path, entry->path);
        if (kind == FILE_OF_MODEL && !has_finite_slots(entry))
            return FAIL(model->base.memory.error, MR_NOT_FINITE,
                        "%s: the optimizer's state for %s is not finite, so it was not saved", path,
                        entry->path);
    }
    return true;
}

/* A rehearsal writes the whole file too, which is the only way to learn that there is room for it. */
static void save(mr_model *model, const char *path, bool is_rehearsal)
{
    error_state *error = model->base.memory.error;
    const struct format *format = format_of(error, path);
    file_writer out;
    if (!format || !model_fetch(model) || !check_finite(model, path, format->kind) ||
        !output_check(error, path, format->kind) || !file_writer_open(&out, error, path))
        return;
    if (format->write(model, &out) && !is_rehearsal)
        file_writer_commit(&out);
    else
        file_writer_abandon(&out);
}

mr_status mr_model_save(mr_model *model, const char *path)
{
    if (!object_ready(model))
        return object_status(model);
    if (ranks_is_first(model->base.context))
        save(model, path, false);
    return ranks_await_write(model->base.context);
}

mr_status mr_model_check_save(mr_model *model, const char *path)
{
    if (!object_ready(model))
        return object_status(model);
    if (ranks_is_first(model->base.context))
        save(model, path, true);
    return ranks_await_write(model->base.context);
}
