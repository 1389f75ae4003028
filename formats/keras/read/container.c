/* Opening a Keras file: finding its configuration and its weights, whichever way they are packed. */
#include "formats/keras/read/reader.h"

#include "core/context/context.h"
#include "core/storage/zip.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CONFIG_BYTES ((size_t)1 << 28)
#define MOST_WEIGHTS_BYTES ((size_t)1 << 36)

/* Without a version, the key that every input layer has tells the generations apart. */
static bool read_model(keras_reader *reader, const char *source, const char *version,
                       keras_contents *contents)
{
    contents->model = keras_parse(&reader->memory, source, "the model's configuration");
    if (!contents->model)
        return false;
    version = version ? version : json_string_at(contents->model, "keras_version");
    char *rest = NULL;
    long major = version ? strtol(version, &rest, 10) : strstr(source, "\"batch_shape\"") ? 3 : 2;
    reader->minor_version = rest && *rest == '.' ? strtol(rest + 1, NULL, 10) : -1;
    reader->generation = major >= 3 ? KERAS3 : KERAS2;
    return major != 1 ||
           FAIL(reader->memory.error, MR_UNSUPPORTED,
                "this model is from Keras %.20s; load it in Keras 2.2 and save it again", version);
}

static const char *read_attribute(keras_reader *reader, hdf5_file *file, const char *name)
{
    return hdf5_has_attribute(file, "/", name) ? hdf5_read_string(&reader->memory, file, "/", name) : NULL;
}

static bool read_attributes(keras_reader *reader, keras_contents *contents)
{
    error_state *error = reader->memory.error;
    const char *source = read_attribute(reader, contents->weights, "model_config");
    if (!source && keras_has_weights(&reader->memory, contents->weights))
        return FAIL(
            error, MR_BAD_DATA,
            "this file holds only weights, and no architecture; save the whole model with model.save(), "
            "or put the JSON of model.to_json() beside it and give that, or build the model in C and "
            "call mr_model_load_weights");
    if (!source)
        return FAIL(error, MR_BAD_DATA,
                    "this HDF5 file is not a model: it has no architecture and no weights");
    contents->training =
        keras_parse(&reader->memory, read_attribute(reader, contents->weights, "training_config"),
                    "the training configuration");
    return read_model(reader, source, read_attribute(reader, contents->weights, "keras_version"), contents) &&
           !error->code;
}

/* An archive, or the folder that it was unzipped into. */
typedef struct bundle {
    keras_reader *reader;
    const char *path;
    zip_reader *zip;
} bundle;

/* An archive that was unzipped and zipped again may have its members in a folder. */
static const zip_member *find_member(const zip_reader *zip, const char *name)
{
    size_t count;
    const zip_member *members = zip_reader_members(zip, &count);
    const zip_member *found = zip_reader_find(zip, name);
    for (size_t i = 0; !found && i < count; i++) {
        const char *slash = strrchr(members[i].name, '/');
        found = slash && text_equal(slash + 1, name) ? &members[i] : NULL;
    }
    return found;
}

/* NULL, without an error, if there is no such member. */
static char *read_text(const bundle *source, const char *name)
{
    arena *memory = &source->reader->memory;
    if (source->zip) {
        const zip_member *member = find_member(source->zip, name);
        return member ? zip_reader_unpack(memory->error, source->zip, member, MOST_CONFIG_BYTES) : NULL;
    }
    const char *path = arena_format(memory, "%s/%s", source->path, name);
    return path && file_exists(path) ? file_read(memory->error, path, MOST_CONFIG_BYTES, &(size_t){0}) : NULL;
}

static bool read_bundled_model(const bundle *source, keras_contents *contents)
{
    keras_reader *reader = source->reader;
    char *about = read_text(source, KERAS_METADATA_FILE);
    json_t *metadata = keras_parse(&reader->memory, about, KERAS_METADATA_FILE);
    char *config = read_text(source, KERAS_CONFIG_FILE);
    if (!config)
        error_set(reader->memory.error, MR_BAD_DATA,
                  "this zip archive is not a Keras model: it has no " KERAS_CONFIG_FILE
                  "; if it holds a model's file, unzip it first");
    else if (read_model(reader, config, json_string_at(metadata, "keras_version"), contents))
        contents->training = json_incref(json_object_get(contents->model, "compile_config"));
    reader->keeps_every_mask = json_object_size(metadata) == 1; /* Keras adds the date */
    json_decref(metadata);
    memory_free(about);
    memory_free(config);
    return !reader->memory.error->code;
}

static hdf5_file *open_bundled_weights(const bundle *source, keras_contents *contents)
{
    arena *memory = &source->reader->memory;
    if (!source->zip) {
        const char *path = arena_format(memory, "%s/" KERAS_WEIGHTS_FILE, source->path);
        return path ? hdf5_open(memory->error, path) : NULL;
    }
    const zip_member *member = find_member(source->zip, KERAS_WEIGHTS_FILE);
    if (!member) {
        error_set(memory->error, MR_BAD_DATA,
                  "this archive has no " KERAS_WEIGHTS_FILE "; save it again with a plain model.save()");
        return NULL;
    }
    file_part stored;
    if (!member->is_compressed && member->size)
        return zip_reader_verify(memory->error, source->zip, member) &&
                       zip_reader_locate(memory->error, source->zip, member, &stored)
                   ? hdf5_open_part(memory->error, source->path, stored, true)
                   : NULL;
    contents->unpacked = zip_reader_unpack(memory->error, source->zip, member, MOST_WEIGHTS_BYTES);
    return contents->unpacked
               ? hdf5_open_bytes(memory->error, source->path, contents->unpacked, member->size, true)
               : NULL;
}

static bool open_bundle(keras_reader *reader, keras_source source, bool with_model, keras_contents *contents)
{
    bundle opened = {reader, source.path, NULL};
    if (source.container == KERAS_ARCHIVE &&
        !(opened.zip = zip_reader_open(reader->memory.error, source.path)))
        return false;
    if (!with_model || read_bundled_model(&opened, contents))
        contents->weights = open_bundled_weights(&opened, contents);
    bool is_sound =
        contents->weights && (!opened.zip || zip_reader_verify(reader->memory.error, opened.zip, NULL));
    zip_reader_close(opened.zip);
    return is_sound;
}

static bool open_json(keras_reader *reader, const char *path, keras_contents *contents)
{
    char *source = file_read(reader->memory.error, path, MOST_CONFIG_BYTES, &(size_t){0});
    if (source && read_model(reader, source, NULL, contents))
        contents->training = json_incref(json_object_get(contents->model, "compile_config"));
    memory_free(source);
    return !reader->memory.error->code;
}

bool keras_open(keras_reader *reader, keras_source source, bool with_model, keras_contents *contents)
{
    *contents = (keras_contents){0};
    if (source.container == KERAS_JSON)
        return with_model ? open_json(reader, source.path, contents)
                          : FAIL(reader->memory.error, MR_BAD_DATA,
                                 "this is JSON, which holds no weights; give a .h5 or .keras file");
    if (source.container != KERAS_HDF5)
        return open_bundle(reader, source, with_model, contents);
    contents->weights = hdf5_open(reader->memory.error, source.path);
    return contents->weights && (!with_model || read_attributes(reader, contents));
}

void keras_close(keras_contents *contents)
{
    json_decref(contents->model);
    json_decref(contents->training);
    hdf5_close(contents->weights);
    memory_free(contents->unpacked);
}
