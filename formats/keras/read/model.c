/* Loading a Keras model, step by step: architecture, weights, training and what it knows of its data. */
#include "formats/keras/read/reader.h"

#include "core/context/context.h"
#include "core/model/signature_file.h"

static keras_reader start_reading(mr_context *mr, const char *path)
{
    return (keras_reader){.mr = mr, .memory = {.error = &mr->error}, .path = path};
}

static mr_model *read_architecture(keras_reader *reader, const json_t *stored, keras_part *whole)
{
    error_state *error = reader->memory.error;
    if (!*keras_class_name(stored)) {
        error_set(error, MR_BAD_DATA, "this is not a Keras model: its JSON names no class");
        return NULL;
    }
    if (!keras_is_model(stored)) {
        error_set(
            error, MR_UNSUPPORTED,
            "the model is a %.80s, a class whose layers are joined by Python code; build it in C and call "
            "mr_model_load_weights, or save it as a Functional model",
            keras_class_name(stored));
        return NULL;
    }
    reader->unsupported.memory = &reader->memory;
    mr_model *model = keras_read_model(reader, stored, 0, whole);
    if (error->code == MR_INVALID_ARGUMENT) /* the arguments were the file's */
        error->code = MR_BAD_DATA;
    if (reader->unsupported.length)
        error_set(error, MR_UNSUPPORTED, "this model uses what Millrace does not support:%s",
                  text_string(&reader->unsupported));
    return error->code ? NULL : model;
}

/* Those parts of the file's signature that go with the weights which the model takes. */
static bool read_weights_and_signature(keras_reader *reader, hdf5_file *file, const keras_part *whole,
                                       mr_model *model, keras_matching matching)
{
    size_t count = model->weights.count;
    uint64_t *versions = arena_allocate(&reader->memory, count + 1, sizeof *versions);
    bool *is_taken = arena_allocate(&reader->memory, count + 1, sizeof *is_taken);
    signature stored;
    if (!versions || !is_taken || !remembered_load(&reader->memory, file, &stored))
        return false;
    for (size_t i = 0; i < count; i++)
        versions[i] = model->weights.items[i].weight->version;
    if (!keras_read_weights(reader, file, whole, matching))
        return false;
    for (size_t i = 0; i < count; i++)
        is_taken[i] = model->weights.items[i].weight->version != versions[i];
    return signature_follow_weights(model, &stored, is_taken);
}

static mr_model *read_model(keras_reader *reader, const keras_contents *contents, hdf5_file *weights,
                            bool with_optimizer_state)
{
    keras_part whole;
    mr_model *model = read_architecture(reader, contents->model, &whole);
    if (model && !weights)
        error_set(reader->memory.error, MR_BAD_DATA,
                  "this is an architecture without weights; put them beside it, under the same name with "
                  ".weights.h5 or .h5 for .json");
    /* The model's own signature holds for weights from another file, unless they bring theirs. */
    bool read = object_ready(model) && (!contents->weights || remembered_read(contents->weights, model)) &&
                read_weights_and_signature(reader, weights, &whole, model, (keras_matching){0}) &&
                keras_read_training(reader, contents->training, model) &&
                (!with_optimizer_state || keras_read_optimizer_state(reader, weights, &whole, model));
    return read ? model : NULL;
}

mr_model *keras_load(mr_context *mr, keras_source source, keras_source weights, bool with_optimizer_state)
{
    keras_reader reader = start_reading(mr, source.path);
    keras_contents contents, apart = {0};
    mr_model *model = NULL;
    bool is_open = keras_open(&reader, source, true, &contents);
    if (is_open && weights.path && !keras_open(&reader, weights, false, &apart))
        source = weights; /* for the error to name */
    else if (is_open)
        model = read_model(&reader, &contents, weights.path ? apart.weights : contents.weights,
                           with_optimizer_state && !weights.path);
    keras_prefix_error(&mr->error, source.path);
    keras_close(&contents);
    keras_close(&apart);
    arena_free(&reader.memory);
    return model;
}

bool keras_load_weights(mr_model *model, keras_source source, keras_matching matching)
{
    keras_reader reader = start_reading(model->base.context, source.path);
    keras_contents contents;
    keras_part whole;
    if (keras_open(&reader, source, false, &contents) && keras_parts_of(&reader.memory, model, &whole))
        read_weights_and_signature(&reader, contents.weights, &whole, model, matching);
    keras_close(&contents);
    arena_free(&reader.memory);
    return keras_prefix_error(model->base.memory.error, source.path);
}
