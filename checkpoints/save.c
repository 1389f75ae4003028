/* Saving a model: choosing the format by the file's name. */
#include "checkpoints/keras/keras.h"
#include "checkpoints/onnx/onnx.h"
#include "core/ranks/ranks.h"
#include "core/storage/file.h"

/* The first that matches is used. */
static const struct {
    const char *suffix;
    bool (*save)(mr_model *model, const char *path);
} formats[] = {
    {".keras", keras_save_archive}, {".weights.h5", keras_save_weights},
    {".h5", keras_save_hdf5},       {".hdf5", keras_save_hdf5},
    {".onnx", onnx_save},
};

static bool save(mr_model *model, const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(formats); i++)
        if (file_has_suffix(path, formats[i].suffix))
            return formats[i].save(model, path);
    return FAIL(model->base.memory.error, MR_INVALID_ARGUMENT,
                "cannot tell a format from the name \"%s\"; end it with .keras for Keras 3, .h5 for Keras 2, "
                "or .onnx",
                path ? path : "");
}

mr_status mr_model_save(mr_model *model, const char *path)
{
    if (!object_ready(model))
        return object_status(model);
    if (ranks_is_first(model->base.context))
        save(model, path);
    return ranks_await_write(model->base.context);
}
