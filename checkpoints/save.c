/* Saving a model: choosing the format by the file's name. */
#include "checkpoints/keras/keras.h"
#include "core/storage/file.h"

/* The first that matches is used. */
static const struct {
    const char *suffix;
    bool (*save)(mr_model *model, const char *path);
} formats[] = {
    {".keras", keras_save_archive},
    {".weights.h5", keras_save_weights},
    {".h5", keras_save_hdf5},
    {".hdf5", keras_save_hdf5},
};

mr_status mr_model_save(mr_model *model, const char *path)
{
    if (!object_ready(model))
        return object_status(model);
    for (size_t i = 0; path && i < COUNT_OF(formats); i++) {
        if (file_has_suffix(path, formats[i].suffix)) {
            formats[i].save(model, path);
            return object_status(model);
        }
    }
    error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
              "cannot tell a format from the name \"%s\"; end it with .keras for Keras 3, or .h5 for Keras 2",
              path ? path : "");
    return object_status(model);
}
