/* Loading and saving models. docs/keras.md and docs/pretrained.md list what is supported. */
#ifndef MILLRACE_SAVING_H
#define MILLRACE_SAVING_H

#include <millrace/model.h>

typedef struct mr_model_load_options {
    size_t struct_size;
    mr_context *context;
    /* Known by its content: a .keras or .h5 file of Keras 2 or 3, an unzipped .keras folder, the JSON of an
     * architecture, a checkpoint, or a model directory, whose newest sound checkpoint is used. Or a
     * pretrained model: its folder, or "owner/name[@revision]", which is downloaded unless it is in the
     * cache. */
    const char *path;
    /* A file to take the weights from instead. An architecture NAME.json needs one, and by default finds
     * NAME.weights.h5, NAME.h5 or the like beside it. */
    const char *weights;
    bool skip_optimizer_state; /* saves memory when the model will not be trained */
} mr_model_load_options;

/* Returns the model with its weights, what it was compiled with, its optimizer's state, its class names and
 * its preprocessing. No code in the file is run: see mr_register_layer. One error lists all the layers and
 * options that are not supported; an unknown loss, metric or optimizer fails only the work that needs it. */
MR_API mr_model *mr_model_load_ex(const mr_model_load_options *options);
#define mr_model_load(...) MR_CALL(mr_model_load, .context = __VA_ARGS__)

typedef struct mr_model_load_weights_options {
    size_t struct_size;
    mr_model *model;
    const char *path; /* a Keras file of weights, or of a whole model */
    /* By default the file's layers with weights must match the model's one for one, in order. With this,
     * layers are matched by name, and one that the file lacks keeps its weights. */
    bool by_name;
    bool skip_mismatch; /* a layer whose weights have other shapes, such as a new head, keeps them too */
} mr_model_load_weights_options;

/* Takes the file's preprocessing with the first layer or an embedding, and its classes with the last. Warns
 * of the layers that keep their weights. If the file does not fit, no weight changes. */
MR_API mr_status mr_model_load_weights_ex(const mr_model_load_weights_options *options);
#define mr_model_load_weights(...) MR_CALL(mr_model_load_weights, .model = __VA_ARGS__)

typedef struct mr_model_save_options {
    size_t struct_size;
    mr_model *model;
    const char *path;
    /* These are for a folder. */
    const char
        *dtype;   /* "float32", "bfloat16" or "float16". Default: float32 for the weights that have changed */
    bool adapter; /* writes LoRA's adapters for PEFT, in place of the merged model */
} mr_model_save_options;

/* Replaces a file whole or not at all, with everything that mr_model_load returns. Its name chooses the
 * format: ".keras" for Keras 3, ".h5" or ".hdf5" for Keras 2 (tf_keras), ".weights.h5" for the weights alone.
 * Fails if that Keras could not make the same predictions, and warns if it would train differently.
 * ".onnx" writes the model for inference alone: see docs/onnx.md. It never replaces a file of another kind,
 * and never saves weights that are not finite.
 *
 * A name that ends with "/" is a folder, for the library of a pretrained model. It replaces one that holds
 * nothing but a model. */
MR_API mr_status mr_model_save_ex(const mr_model_save_options *options);
MR_API mr_status mr_model_save(mr_model *model, const char *path); /* with the defaults */

/* Fails as mr_model_save would now, and leaves the file as it is. Call it before a long run. */
MR_API mr_status mr_model_check_save_ex(const mr_model_save_options *options);
MR_API mr_status mr_model_check_save(mr_model *model, const char *path); /* with the defaults */

#ifndef __cplusplus
#define mr_model_save(...) MR_CALL(mr_model_save, .model = __VA_ARGS__)
#define mr_model_check_save(...) \
    mr_model_check_save_ex(&(mr_model_save_options){sizeof(mr_model_save_options), .model = __VA_ARGS__})
#endif

#endif
