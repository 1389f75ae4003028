/* Saving a model for Keras: an archive for Keras 3, or an HDF5 file for Keras 2. */
#include "formats/keras/write/writer.h"

#include "core/base/text/json.h"
#include "core/context/context.h"
#include "core/model/signature_file.h"
#include "core/storage/zip.h"

#include <string.h>

/* The versions that the files are tested against. Each Keras reads only the first number. */
#define KERAS2_VERSION "2.19.0"
#define KERAS3_VERSION "3.15.1"

void keras_warn(keras_writer *writer, const mr_layer *layer, const char *difference)
{
    for (size_t i = 0; i < writer->warnings.count; i++)
        if (text_equal(writer->warnings.items[i], difference))
            return;
    if (!difference || !LIST_PUSH(&writer->memory, &writer->warnings, difference))
        return;
    if (layer)
        mr_log(writer->mr, MR_LOG_WARNING, "%s: layer \"%s\": %s", writer->path, layer->name, difference);
    else
        mr_log(writer->mr, MR_LOG_WARNING, "%s: %s", writer->path, difference);
}

bool keras_refuse(const keras_writer *writer, const mr_layer *layer, const char *reason)
{
    const char *other = layer->type->keras.is_unknown  ? ".onnx, or a pretrained one as DIR/,"
                        : writer->generation == KERAS2 ? ".keras"
                                                       : ".h5";
    return reason && FAIL(writer->memory.error, MR_UNSUPPORTED,
                          "layer \"%s\": %s; save the model as %s instead", layer->name, reason, other);
}

json_t *keras_built(const keras_writer *writer, json_t *json)
{
    if (!json)
        error_out_of_memory(writer->memory.error);
    return json;
}

json_t *keras_object(const keras_writer *writer, const char *module, const char *class_name, json_t *config)
{
    if (writer->generation == KERAS2)
        return json_pack("{ss so}", "class_name", class_name, "config", config);
    bool is_public = module && !strstr(module, ".src.");
    return json_pack("{ss? ss so ss?}", "module", module, "class_name", class_name, "config", config,
                     "registered_name", is_public ? NULL : class_name);
}

/* Takes over `json`. */
static const char *as_text(keras_writer *writer, json_t *json)
{
    const char *copy = json_text(&writer->memory, json, JSON_ENSURE_ASCII);
    json_decref(json);
    return copy;
}

/* What both formats keep in HDF5. Returns the file even after an error, to be finished. */
static hdf5_file *write_arrays(keras_writer *writer, bool with_optimizer)
{
    hdf5_file *file = object_ready(writer->mr) ? hdf5_create(writer->memory.error, writer->path, 0) : NULL;
    if (file && keras_write_weights(writer, file) && remembered_write(file, writer->model) && with_optimizer)
        keras_write_optimizer_state(writer, file);
    return file;
}

static void write_archive(keras_writer *writer, file_writer *out)
{
    static const char metadata[] = "{\"keras_version\": \"" KERAS3_VERSION "\", \"saved_by\": \"millrace\"}";
    json_t *model = keras_write_model(writer);
    json_t *training = keras_write_training(writer);
    bool is_compiled = json_is_object(training);
    const char *config = as_text(writer, json_with(model, "compile_config", training));
    piece_list weights;
    if (hdf5_finish_in_pieces(&writer->memory, write_arrays(writer, is_compiled), &weights)) {
        file_piece texts[] = {{metadata, strlen(metadata)}, {config, strlen(config)}};
        const zip_entry entries[] = {{KERAS_METADATA_FILE, {&texts[0], .count = 1}},
                                     {KERAS_CONFIG_FILE, {&texts[1], .count = 1}},
                                     {KERAS_WEIGHTS_FILE, weights}};
        zip_write(out, entries, COUNT_OF(entries));
    }
}

static void append_hdf5(keras_writer *writer, file_writer *out, hdf5_file *file)
{
    piece_list pieces;
    if (hdf5_finish_in_pieces(&writer->memory, file, &pieces))
        pieces_append(out, pieces);
}

static void write_hdf5(keras_writer *writer, file_writer *out)
{
    error_state *error = writer->memory.error;
    const char *config = as_text(writer, keras_write_model(writer));
    json_t *described = keras_write_training(writer);
    const char *training = json_is_null(described) ? NULL : as_text(writer, described);
    hdf5_file *file = write_arrays(writer, training);
    for (const char *const *group = MR_NAMES("/", "model_weights"); !error->code && *group; group++)
        if (hdf5_write_string(error, file, *group, "keras_version", KERAS2_VERSION))
            hdf5_write_string(error, file, *group, "backend", "tensorflow");
    if (!error->code && hdf5_write_string(error, file, "/", "model_config", config) && training)
        hdf5_write_string(error, file, "/", "training_config", training);
    append_hdf5(writer, out, file);
}

static void write_weights_alone(keras_writer *writer, file_writer *out)
{
    append_hdf5(writer, out, write_arrays(writer, false));
}

static bool write_file(mr_model *model, file_writer *out, keras_generation generation,
                       void (*write)(keras_writer *, file_writer *))
{
    const char *path = out->path;
    mr_context *mr = model->base.context;
    keras_writer writer = {mr, {.error = &mr->error}, path, generation, .model = model, .written = model};
    writer.formulas.memory = &writer.memory;
    writer.reserves_concatenate = generation == KERAS3 && keras_concatenates_masks(model);
    writer.has_masks = keras_has_masks(model);
    mr_scope *scope = mr_scope_begin(mr);
    if (model->function)
        error_set(&mr->error, MR_UNSUPPORTED,
                  "a model_fn is C code, which Keras cannot hold; its checkpoints keep its weights");
    if (object_ready(mr) && model_initialize(model) && write != write_weights_alone)
        writer.written = keras_translate(&writer, model);
    if (object_ready(writer.written) && keras_parts_of(&writer.memory, writer.written, &writer.whole))
        write(&writer, out);
    mr_scope_end(scope);
    arena_free(&writer.memory);
    return keras_prefix_error(&mr->error, path);
}

bool keras_write_archive_file(mr_model *model, file_writer *out)
{
    return write_file(model, out, KERAS3, write_archive);
}

bool keras_write_hdf5_file(mr_model *model, file_writer *out)
{
    return write_file(model, out, KERAS2, write_hdf5);
}

bool keras_write_weights_file(mr_model *model, file_writer *out)
{
    return write_file(model, out, KERAS3, write_weights_alone);
}
