/* Loading a model or its weights: telling files apart by their content. */
#include "checkpoints/model_dir.h"
#include "core/base/text/byte_order_mark.h"
#include "core/context/context.h"
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"
#include "formats/hub/download/download.h"
#include "formats/hub/hub.h"
#include "formats/keras/keras.h"

#include <string.h>

#define SAVE_AGAIN "load it in Keras and call model.save(\"model.keras\")"

/* Files that people mistake for models, by the bytes at an offset. */
static const struct {
    size_t offset;
    const char *bytes, *explanation;
} lookalikes[] = {
    {0, "version https://git-lfs", "this is a Git LFS pointer, not the model itself; run `git lfs pull`"},
    {0, "\x1f\x8b", "this is a gzip file; unpack it first"},
    {257, "ustar", "this is a tar archive; unpack it first"},
    {0, "\x80", "this is a Python pickle, which is never run; " SAVE_AGAIN},
    {4, "TFL3", "this is a TensorFlow Lite model; give the Keras file that it was converted from"},
    {0, "\x89H", "the file is truncated (cut short) or damaged; copy or download it again"},
};

static char first_letter(const char *head)
{
    head = after_byte_order_mark(head);
    return head[strspn(head, " \t\r\n")];
}

static bool refuse_content(error_state *error, const char *path, const char *head, size_t size)
{
    const char *explanation =
        size ? "this is not a model: it is neither a .keras archive, an HDF5 file nor JSON"
             : "the file is empty; copy or download it again";
    if (first_letter(head) == '<')
        explanation = "this is a web page, not a model; download the raw file instead";
    if (file_has_suffix(path, ".pb"))
        explanation = "this is a TensorFlow SavedModel or graph, which cannot be read; " SAVE_AGAIN;
    if (file_has_suffix(path, ".onnx"))
        explanation = "ONNX models cannot be read; give the Keras file that it was exported from";
    if (file_has_suffix(path, ".safetensors"))
        return FAIL(error, MR_BAD_DATA,
                    "%s: these are weights alone; give their folder, with its config.json", path);
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (strncmp(head + lookalikes[i].offset, lookalikes[i].bytes, strlen(lookalikes[i].bytes)) == 0)
            explanation = lookalikes[i].explanation;
    return FAIL(error, MR_BAD_DATA, "%s: %s", path, explanation);
}

static bool identify_file(error_state *error, const char *path, keras_container *container)
{
    char head[HDF5_HEAD_SIZE + 1] = {0};
    size_t size = HDF5_HEAD_SIZE;
    if (!file_read_head(error, path, head, &size))
        return false;
    if (zip_has_signature(head, size))
        *container = KERAS_ARCHIVE;
    else if (hdf5_has_signature(head, size))
        *container = KERAS_HDF5;
    else if (first_letter(head) == '{')
        *container = KERAS_JSON;
    else
        return refuse_content(error, path, head, size);
    return true;
}

static bool identify(arena *memory, const char *path, keras_source *source)
{
    error_state *error = memory->error;
    if (!path)
        return FAIL(error, MR_INVALID_ARGUMENT, "the path of a file to load is needed");
    if (path_has_checkpoint(path))
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "%s: this is a checkpoint, not a Keras file; to take its weights, use a warm start",
                    path);
    source->path = path;
    if (!file_is_folder(path))
        return identify_file(error, path, &source->container);
    source->container = KERAS_FOLDER;
    if (file_is_in(memory, path, "saved_model.pb") || file_is_in(memory, path, "saved_model.pbtxt"))
        return FAIL(error, MR_UNSUPPORTED,
                    "%s: this is a TensorFlow SavedModel folder, which cannot be read; " SAVE_AGAIN, path);
    return (file_is_in(memory, path, KERAS_CONFIG_FILE) && file_is_in(memory, path, KERAS_WEIGHTS_FILE)) ||
           FAIL(error, MR_BAD_DATA,
                "%s: this folder holds no model and no checkpoint; give the path of a model's file", path);
}

/* The weights that belong to an architecture, under the names that people give them. */
static const char *find_weights(arena *memory, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot ? dot - path : (ptrdiff_t)strlen(path));
    const struct {
        int kept;
        const char *rest;
    } guesses[] = {{stem, ".weights.h5"},
                   {stem, ".h5"},
                   {stem, "_weights.h5"},
                   {stem, ".hdf5"},
                   {(int)(name - path), KERAS_WEIGHTS_FILE},
                   {(int)(name - path), "weights.h5"}};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        const char *guess = arena_format(memory, "%.*s%s", guesses[i].kept, path, guesses[i].rest);
        if (guess && file_exists(guess))
            return guess;
    }
    return NULL;
}

static mr_model *load_checkpoint(const mr_model_load_options *options)
{
    checkpoint opened;
    mr_model *model = checkpoint_open_any(options->context, options->path, &opened)
                          ? checkpoint_load_model(&opened, options->context, !options->skip_optimizer_state)
                          : NULL;
    checkpoint_close(&opened);
    return model;
}

static mr_model *with_given_weights(mr_model *model, const mr_model_load_options *options)
{
    return options->weights && mr_model_load_weights(model, options->weights) != MR_OK ? NULL : model;
}

static mr_model *load(arena *memory, const mr_model_load_options *options)
{
    if (options->path && path_has_checkpoint(options->path))
        return with_given_weights(load_checkpoint(options), options);
    if (options->path && (hub_is_name(options->path) || hub_is_folder(memory, options->path)))
        return with_given_weights(hub_load(options->context, memory, options->path), options);
    keras_source source = {0}, weights = {0};
    if (!identify(memory, options->path, &source))
        return NULL;
    const char *apart = options->weights || source.container != KERAS_JSON
                            ? options->weights
                            : find_weights(memory, source.path);
    if (memory->error->code || (apart && !identify(memory, apart, &weights)))
        return NULL;
    return keras_load(options->context, source, weights, !options->skip_optimizer_state);
}

mr_model *mr_model_load_ex(const mr_model_load_options *given)
{
    mr_model_load_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    arena memory = {.error = &options.context->error};
    mr_model *model = load(&memory, &options);
    arena_free(&memory);
    return model;
}

mr_status mr_model_load_weights_ex(const mr_model_load_weights_options *given)
{
    mr_model_load_weights_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.model);
    arena memory = {.error = options.model->base.memory.error};
    keras_source source = {0};
    if (model_fetch(options.model) && identify(&memory, options.path, &source))
        keras_load_weights(options.model, source, (keras_matching){options.by_name, options.skip_mismatch});
    arena_free(&memory);
    return object_status(options.model);
}
