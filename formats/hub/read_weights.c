/* Giving a model the tensors of a folder. */
#include "formats/hub/read_weights.h"

#include "core/base/text/text.h"
#include "core/layers/transformer/transformer.h"
#include "core/model/stored.h"
#include "formats/hub/places.h"
#include "formats/hub/safetensors.h"

#include <libgen.h>
#include <string.h>

typedef struct weight_reader {
    arena *memory;
    const architecture *kind;
    file_tensors tensors;
    json_t *index;      /* each tensor's place in that list, by name */
    bool *is_used;      /* for each tensor */
    const char *prefix; /* that this folder's tensors have */
} weight_reader;

/* Early BERT files have TensorFlow's names for a normalization's weights. */
static const char *modern_name(arena *memory, const char *name)
{
    const char *module = strstr(name, "LayerNorm.");
    const char *role = module ? module + strlen("LayerNorm.") : "";
    const char *modern = text_equal(role, "gamma") ? "weight" : text_equal(role, "beta") ? "bias" : NULL;
    return modern ? arena_format(memory, "%.*s%s", (int)(role - name), name, modern) : name;
}

static bool open_reader(weight_reader *self, mr_context *mr, const char *folder)
{
    error_state *error = self->memory->error;
    if (!safetensors_read_folder(mr, self->memory, folder, &self->tensors))
        return false;
    self->is_used = arena_allocate(self->memory, self->tensors.count, sizeof *self->is_used);
    self->index = json_object();
    self->prefix = "";
    for (size_t i = 0; i < self->tensors.count && !error->code; i++) {
        const char *name = modern_name(self->memory, self->tensors.items[i].name);
        if (json_object_get(self->index, name))
            error_set(error, MR_BAD_DATA, "%s: there are two tensors named %s", folder, name);
        if (json_object_set_new(self->index, name, json_integer((json_int_t)i)))
            error_out_of_memory(error);
        else if (strncmp(name, self->kind->prefix, strlen(self->kind->prefix)) == 0)
            self->prefix = self->kind->prefix;
    }
    return !error->code;
}

static const file_tensor *take_tensor(weight_reader *self, const char *name)
{
    const json_t *found = json_object_get(self->index, name);
    if (!found)
        return NULL;
    self->is_used[json_integer_value(found)] = true;
    return &self->tensors.items[json_integer_value(found)];
}

/* NULL, without an error, if the folder lacks the tensor that `place` then names. */
static const file_tensor *read_weight(weight_reader *self, weight *w, tensor_place *place)
{
    error_state *error = self->memory->error;
    const file_tensor *tensor = place_weight(self->memory, self->kind, self->prefix, w, place)
                                    ? take_tensor(self, place->name)
                                    : NULL;
    if (!tensor)
        return NULL;
    if (tensor->dtype != MR_FLOAT32 && !dtype_is_narrow(tensor->dtype))
        error_set(error, MR_UNSUPPORTED, "%s: %s is of type %s, but must be F32, F16 or BF16",
                  tensor->file->path, tensor->name, tensor->type);
    if (!shape_equal(tensor->shape, place->shape))
        error_set(error, MR_BAD_DATA, "%s: %s is %s, but config.json makes it %s", tensor->file->path,
                  tensor->name, shape_text(tensor->shape).text, shape_text(place->shape).text);
    if (error->code)
        return NULL;
    stored_values stored = {tensor->file, tensor->offset + (size_t)place->offset * dtype_size(tensor->dtype),
                            .dtype = tensor->dtype};
    memcpy(stored.strides, place->strides, sizeof stored.strides);
    return weight_take_stored(w, &stored) ? tensor : NULL;
}

/* Some files hold a tied head as a copy of the table. */
static void take_tied_copy(weight_reader *self, const file_tensor *table, bool is_head)
{
    const file_tensor *copy = take_tensor(self, "lm_head.weight");
    if (copy && is_head &&
        (copy->size != table->size ||
         memcmp(copy->file->bytes + copy->offset, table->file->bytes + table->offset, table->size) != 0))
        error_set(
            self->memory->error, MR_BAD_DATA,
            "%s: lm_head.weight differs from %s, but config.json ties them; set tie_word_embeddings to false",
            copy->file->path, table->name);
}

static bool check_all_used(const weight_reader *self)
{
    for (size_t i = 0; i < self->tensors.count; i++) {
        const file_tensor *tensor = &self->tensors.items[i];
        size_t length =
            strncmp(tensor->name, self->prefix, strlen(self->prefix)) == 0 ? strlen(self->prefix) : 0;
        if (!self->is_used[i] && !matches_any(tensor->name + length, self->kind->unused))
            return FAIL(self->memory->error, MR_BAD_DATA,
                        "%s: the model that config.json describes has no place for the tensor %s",
                        tensor->file->path, tensor->name);
    }
    return true;
}

bool hub_read_weights(arena *memory, const architecture *kind, const char *folder, mr_model *model)
{
    weight_reader self = {memory, .kind = kind};
    bool going = open_reader(&self, model->base.context, folder);
    for (size_t i = 0; going && i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        tensor_place place;
        const file_tensor *tensor = read_weight(&self, w, &place);
        if (!tensor && !memory->error->code)
            error_set(memory->error, MR_BAD_DATA,
                      "%s: the weights lack the tensor %s, which config.json calls for", folder, place.name);
        if (tensor && w->layer->type == &reversible_embedding_type)
            take_tied_copy(&self, tensor, w->is_used_whole);
        going = !memory->error->code;
    }
    going = going && check_all_used(&self);
    json_decref(self.index);
    return going;
}

bool hub_read_head_weights(arena *memory, const architecture *kind, const char *folder, mr_model *model)
{
    weight_reader self = {memory, .kind = kind};
    open_reader(&self, model->base.context, folder);
    for (size_t i = 0; !memory->error->code && i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        if (!weight_is_given(w) && !text_equal(w->layer->name, kind->classifier))
            read_weight(&self, w, &(tensor_place){0});
    }
    json_decref(self.index);
    return !memory->error->code;
}

const char *hub_folder_of(arena *memory, const mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const stored_values *stored = model->weights.items[i].weight->stored;
        char *path = stored ? arena_string(memory, stored->file->absolute_path) : NULL;
        if (path)
            return dirname(path);
    }
    return NULL;
}
