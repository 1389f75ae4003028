/* Saving a model: choosing the format by the file's name, and checking that nothing is lost by it. */
#include "core/context/context.h"
#include "core/context/ranks.h"
#include "core/model/stored.h"
#include "core/storage/file.h"
#include "core/storage/output/check.h"
#include "data/preprocessing/compare.h"
#include "formats/hub/hub.h"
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
              ".onnx, or / for a pretrained model's folder",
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

/* As it is written, with any adapter merged. One that has no values yet gets them from its initializer. */
static bool is_finite(const weight *w)
{
    arena memory = {.error = w->layer->base.memory.error};
    const float *values = weight_has_values(w) ? weight_floats(&memory, w, true) : NULL;
    bool finite = !values || floats_are_finite(values, w->shape);
    arena_free(&memory);
    return finite;
}

static bool check_finite(const mr_model *model, const char *path, file_kind kind)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (!is_finite(entry->weight))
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
static void save_file(mr_model *model, const char *path, bool is_rehearsal)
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

/* Whether the images were prepared as the folder's library will prepare them. */
static bool check_images(const mr_model *model, const char *path)
{
    arena memory = {.error = model->base.memory.error};
    const char *brought = hub_image_preprocessing(&memory, model);
    json_t *theirs = brought ? remembered_parse(memory.error, brought) : NULL;
    json_t *ours = brought ? remembered_parse(memory.error, model->signature.preprocessing) : NULL;
    bool are_alike = json_array_size(ours) == json_array_size(theirs);
    for (size_t i = 0; are_alike && i < json_array_size(ours); i++)
        are_alike = remembered_are_alike(json_array_get(ours, i), json_array_get(theirs, i));
    if (!are_alike)
        error_set(
            memory.error, MR_UNSUPPORTED,
            "%s: the model's images are prepared in another way than its configuration says, which a folder "
            "would lose; change the size and scaling there and not by flags or stages, or save it as ONNX",
            path);
    json_decref(ours);
    json_decref(theirs);
    arena_free(&memory);
    return object_ready(model);
}

static bool names_folder(const char *path)
{
    return path && *path && path[strlen(path) - 1] == '/';
}

static void save(const mr_model_save_options *options, bool is_rehearsal)
{
    mr_model *model = options->model;
    error_state *error = model->base.memory.error;
    const char *path = options->path;
    if (!names_folder(path) && (options->dtype || options->adapter))
        error_set(error, MR_INVALID_ARGUMENT,
                  "a type for the weights, and an adapter, are only for a folder; end its name with /");
    else if (!names_folder(path))
        save_file(model, path, is_rehearsal);
    else if (!model->signature.pretrained)
        error_set(error, MR_INVALID_ARGUMENT,
                  "%s: only a pretrained model is saved as a folder; give a name that ends with .keras, .h5 "
                  "or .onnx",
                  path);
    else if (model_fetch(model) && check_images(model, path))
        hub_save(model, (hub_saving){path, options->dtype, options->adapter, is_rehearsal});
}

static mr_status save_once(const mr_model_save_options *given, bool is_rehearsal)
{
    mr_model_save_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.model);
    if (ranks_is_first(options.model->base.context))
        save(&options, is_rehearsal);
    return ranks_await_write(options.model->base.context);
}

mr_status mr_model_save_ex(const mr_model_save_options *options)
{
    return save_once(options, false);
}

mr_status mr_model_check_save_ex(const mr_model_save_options *options)
{
    return save_once(options, true);
}

mr_status(mr_model_save)(mr_model *model, const char *path)
{
    return mr_model_save(model, path);
}

mr_status(mr_model_check_save)(mr_model *model, const char *path)
{
    return mr_model_check_save(model, path);
}
