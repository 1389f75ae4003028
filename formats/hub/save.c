/* Saving a pretrained model as a folder that its library opens. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/stored.h"
#include "core/storage/folder_writer.h"
#include "formats/hub/build.h"
#include "formats/hub/hub.h"
#include "formats/hub/peft.h"
#include "formats/hub/read_weights.h"
#include "formats/hub/task.h"
#include "formats/hub/text_input.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

/* What a folder may hold if it is to be replaced. */
static const char *const model_files[] = {CONFIG_FILE,
                                          "*_config.json",
                                          MODULES_FILE,
                                          "config_sentence_transformers.json",
                                          "1_Pooling",
                                          "2_Normalize",
                                          "model.safetensors",
                                          "model-*-of-*.safetensors",
                                          "model.safetensors.index.json",
                                          PEFT_WEIGHTS_FILE,
                                          "tokenizer.json",
                                          "special_tokens_map.json",
                                          "added_tokens.json",
                                          "chat_template.jinja",
                                          "vocab.txt",
                                          "vocab.json",
                                          "merges.txt",
                                          ".DS_Store",
                                          NULL};

static bool holds_only_a_model(arena *memory, const char *folder)
{
    name_list names = {0};
    for (size_t i = 0, count = folder_list(memory, folder, &names) ? names.count : 0; i < count; i++) {
        const char *path = arena_format(memory, "%s/%s", folder, names.items[i]);
        struct stat status;
        if (!path || lstat(path, &status) != 0 || S_ISLNK(status.st_mode) ||
            !matches_any(names.items[i], model_files))
            return FAIL(
                memory->error, MR_INVALID_ARGUMENT,
                "saving replaces the whole folder, and %s would be lost; move that, or choose another name",
                names.items[i]);
        if (S_ISDIR(status.st_mode) && !holds_only_a_model(memory, path))
            return false;
    }
    return !memory->error->code;
}

static bool check_replaceable(arena *memory, const mr_model *model, const char *path)
{
    if (!file_exists(path))
        return true;
    const char *base = hub_folder_of(memory, model);
    if (base && file_is_same(base, path))
        return FAIL(memory->error, MR_INVALID_ARGUMENT,
                    "the model's own weights are read from this folder; choose another name");
    return holds_only_a_model(memory, path);
}

static bool read_type(error_state *error, const char *name, mr_dtype *dtype)
{
    *dtype = MR_FLOAT32;
    return !name || (dtype_from_name(name, dtype) && (*dtype == MR_FLOAT32 || dtype_is_narrow(*dtype))) ||
           FAIL(error, MR_INVALID_ARGUMENT,
                "weights cannot be saved as \"%s\"; choose float32, bfloat16 or float16", name);
}

static bool list_weights(const hub_record *record, const mr_model *model, hub_saving options,
                         placed_weights *weights)
{
    arena *memory = record->memory;
    const char *prefix = task_of(record) == TASK_EMBED ? "" : record->kind->prefix;
    mr_dtype asked;
    bool going = read_type(memory->error, options.dtype, &asked);
    for (size_t i = 0; going && i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        placed_weight placed = {0};
        for (size_t j = 0; going && j < layer->weights.count; j++) {
            const weight *w = layer->weights.items[j];
            placed = (placed_weight){w, .dtype = weight_is_as_stored(w) && !options.dtype ? w->stored->dtype
                                                                                          : asked};
            going = place_weight(memory, record->kind, prefix, w, &placed.place) &&
                    LIST_PUSH(memory, weights, placed);
        }
        if (going &&
            layer->type->takes_statistics) { /* PyTorch counts its batches, and only stores the count */
            const char *name = arena_format(memory, "%s.num_batches_tracked", placed.place.module);
            going =
                name && LIST_PUSH(memory, weights, (placed_weight){.place.name = name, .dtype = MR_INT64});
        }
    }
    return going && (weights->count || FAIL(memory->error, MR_BAD_DATA, "the model has no weights"));
}

/* transformers converts all weights to this type as it loads them, so it must be the widest. */
static void note_type(hub_record *record, const placed_weights *weights)
{
    mr_dtype dtype = weights->items[0].dtype;
    for (size_t i = 1; i < weights->count; i++)
        dtype = weights->items[i].weight && weights->items[i].dtype != dtype ? MR_FLOAT32 : dtype;
    for (const char *const *key = MR_NAMES("dtype", "torch_dtype"); !record->kind->is_variant && *key; key++)
        record_set(record, *key, json_string(mr_dtype_name(dtype)));
}

static bool write_files(arena *memory, const char *folder, json_t *files)
{
    const char *name;
    json_t *content;
    json_object_foreach (files, name, content) {
        char *path = arena_format(memory, "%s/%s", folder, name);
        char *parent = arena_string(memory, path);
        if (!matches_any(name, MR_NAMES("1_Pooling/" CONFIG_FILE)) &&
            (strchr(name, '/') || !matches_any(name, model_files)))
            return FAIL(memory->error, MR_BAD_DATA, "the model remembers a file \"%s\", which is no model's",
                        name);
        if (!parent || !folder_create(memory->error, dirname(parent)) ||
            !file_replace(memory->error, path, json_string_value(content), json_string_length(content)))
            return false;
    }
    return true;
}

static bool write_json(arena *memory, const char *folder, const char *name, const json_t *content)
{
    const char *spelled = json_text(memory, content, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    const char *line = spelled ? arena_format(memory, "%s\n", spelled) : NULL;
    const char *path = line ? arena_format(memory, "%s/%s", folder, name) : NULL;
    return path && file_replace(memory->error, path, line, strlen(line));
}

static bool write_tokenizer(hub_record *record, const mr_model *model, const char *folder)
{
    json_t *files = record->kind->reads_images ? NULL : text_input_save(record, model);
    bool written = object_ready(model) && write_files(record->memory, folder, files);
    json_decref(files);
    return written;
}

static bool write_adapter(hub_record *record, const mr_model *model, const char *folder,
                          placed_weights *weights)
{
    arena *memory = record->memory;
    json_t *config = peft_describe(record, model, weights);
    bool written =
        object_ready(model) && write_json(memory, folder, PEFT_CONFIG_FILE, config) &&
        write_json(memory, folder, "model_config.json", record->config) && /* PEFT keeps no classes */

        hub_write_weights(memory, arena_format(memory, "%s/" PEFT_WEIGHTS_FILE, folder), weights);
    json_decref(config);
    return written;
}

static bool write_whole(hub_record *record, const char *folder, placed_weights *weights)
{
    arena *memory = record->memory;
    note_type(record, weights);
    json_object_del(record_files(record), CONFIG_FILE);
    return write_json(memory, folder, CONFIG_FILE, record->config) &&
           write_files(memory, folder, record_files(record)) &&
           hub_write_weights(memory, arena_format(memory, "%s/model.safetensors", folder), weights);
}

static bool write_folder(hub_record *record, mr_model *model, hub_saving options, const char *folder)
{
    if (task_of(record) == TASK_CLASSIFY) {
        task_set_classes(record, task_classes(record), model->signature.class_names);
        task_set_loss(record, model);
    }
    placed_weights weights = {0};
    if (!object_ready(model) || !list_weights(record, model, options, &weights) ||
        !write_tokenizer(record, model, folder))
        return false;
    return options.is_adapter ? write_adapter(record, model, folder, &weights)
                              : write_whole(record, folder, &weights);
}

bool hub_save(mr_model *model, hub_saving options)
{
    arena memory = {.error = model->base.memory.error};
    hub_record record;
    folder_writer out;
    if (record_of_model(&memory, model, &record) && model_initialize(model) &&
        check_replaceable(&memory, model, options.path) &&
        folder_writer_open(&out, memory.error, options.path)) {
        if (write_folder(&record, model, options, out.temporary) && !options.is_rehearsal)
            folder_writer_commit(&out);
        else
            folder_writer_abandon(&out);
    }
    error_prefix(memory.error, "%s", options.path);
    record_free(&record);
    arena_free(&memory);
    return object_ready(model);
}

const char *hub_image_preprocessing(arena *memory, const mr_model *model)
{
    hub_record record;
    bool reads_images = record_of_model(memory, model, &record) && record.kind->reads_images;
    const char *preprocessing = reads_images ? hub_image_input(&record, &(mr_shape){0}) : NULL;
    record_free(&record);
    return preprocessing;
}
