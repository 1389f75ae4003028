/* Writing a model's LoRA adapters as PEFT does. */
#include "formats/hub/peft.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/adapters.h"
#include "formats/hub/read_weights.h"
#include "formats/hub/task.h"

#include <string.h>

#define PEFT_PREFIX "base_model.model."

typedef struct peft_writer {
    arena *memory;
    placed_weights weights;
    json_t *targets, *trained; /* modules, as the keys of objects */
    json_t *ranks, *alphas;    /* of the modules that differ from the rest */
} peft_writer;

/* The parts of one tensor have an adapter each. Together they make one whose B has zeros between them. */
static void add_adapter(peft_writer *self, const placed_weight *kernel)
{
    const adapter *own = kernel->weight->adapter;
    const tensor_place *place = &kernel->place;
    int64_t rank = own->settings.rank, inputs = own->a.shape.dims[0], outputs = own->b.shape.dims[1];
    int64_t all_ranks = rank * place->parts, first_rank = rank * place->part;
    tensor_place a = {.name = arena_format(self->memory, PEFT_PREFIX "%s.lora_A.weight", place->module),
                      MR_SHAPE(all_ranks, inputs),
                      .offset = first_rank * inputs,
                      {1, inputs}};
    tensor_place b = {.name = arena_format(self->memory, PEFT_PREFIX "%s.lora_B.weight", place->module),
                      MR_SHAPE(outputs * place->parts, all_ranks),
                      .offset = place->part * outputs * all_ranks + first_rank,
                      {1, all_ranks}};
    (void)LIST_PUSH(self->memory, &self->weights, (placed_weight){&own->a, a, kernel->dtype});
    (void)LIST_PUSH(self->memory, &self->weights, (placed_weight){&own->b, b, kernel->dtype});
    self->targets = json_with(self->targets, place->module, json_true());
    if (place->parts == 1)
        return;
    self->ranks = json_with(self->ranks, place->module, json_integer(all_ranks));
    self->alphas = json_with(self->alphas, place->module, json_real(own->settings.alpha * place->parts));
}

/* The module then replaces the base's. */
static void add_whole(peft_writer *self, placed_weight whole, const char *module)
{
    self->trained = json_with(self->trained, module, json_true());
    whole.place.name = arena_format(self->memory, PEFT_PREFIX "%s", whole.place.name);
    (void)LIST_PUSH(self->memory, &self->weights, whole);
}

/* PEFT takes a classifier's head whole, by its outermost module, so any adapters there are merged. */
static void add_of_head(peft_writer *self, placed_weight whole)
{
    const char *module = whole.place.module;
    add_whole(self, whole, arena_format(self->memory, "%.*s", (int)strcspn(module, "."), module));
}

static bool has_adapter(const mr_layer *layer)
{
    for (size_t i = 0; i < layer->weights.count; i++)
        if (layer->weights.items[i]->adapter)
            return true;
    return false;
}

/* All that the base's file does not have as it is now. */
static void add_trained(peft_writer *self, placed_weight trained)
{
    if (has_adapter(trained.weight->layer))
        error_set(self->memory->error, MR_UNSUPPORTED,
                  "%s was trained beside an adapter, which PEFT cannot store; save the merged model instead",
                  trained.place.name);
    add_whole(self, trained, trained.place.module);
}

static const char *renamed(arena *memory, const architecture *kind, const char *name)
{
    for (const renaming *row = kind->renamings; name && row && row->stored; row++) {
        const char *part = strstr(name, row->stored);
        if (part)
            name = arena_format(memory, "%.*s%s%s", (int)(part - name), name, row->loaded,
                                part + strlen(row->stored));
    }
    return name;
}

static void add_weight(peft_writer *self, const hub_record *record, placed_weight one)
{
    one.place.module = renamed(self->memory, record->kind, one.place.module);
    one.place.name = renamed(self->memory, record->kind, one.place.name);
    if (!one.place.module || !one.place.name)
        return;
    if (task_of(record) == TASK_CLASSIFY && layer_is_of_head(record->kind, one.weight->layer))
        add_of_head(self, one);
    else if (!one.weight->stored)
        add_trained(self, one);
    else if (one.weight->adapter)
        add_adapter(self, &one);
}

static json_t *keys_of(json_t *members)
{
    json_t *keys = members ? json_array() : NULL, *value;
    const char *key;
    json_object_foreach (members, key, value)
        keys = json_appended(keys, json_string(key));
    json_decref(members);
    return keys;
}

static const char *task_type(const hub_record *record)
{
    static const char *const types[] = {
        [TASK_EMBED] = "FEATURE_EXTRACTION", [TASK_CLASSIFY] = "SEQ_CLS", [TASK_PREDICT_NEXT] = "CAUSAL_LM"};
    return record->kind->reads_images ? NULL : types[task_of(record)];
}

json_t *peft_describe(const hub_record *record, const mr_model *model, placed_weights *weights)
{
    arena *memory = record->memory;
    const adapter *any = model_find_adapter(model);
    if (!any) {
        error_set(memory->error, MR_INVALID_ARGUMENT,
                  "the model has no adapters to save; train it with LoRA");
        return NULL;
    }
    peft_writer self = {memory, {0}, json_object(), json_object(), json_object(), json_object()};
    for (size_t i = 0; i < weights->count; i++)
        if (weights->items[i].weight)
            add_weight(&self, record, weights->items[i]);
    *weights = self.weights;
    if (!json_object_size(self.targets))
        error_set(memory->error, MR_UNSUPPORTED,
                  "PEFT needs adapters outside the head, on weights as their folder has them; save the "
                  "merged model instead");
    const char *name = json_string_at(record->whole, "name");
    json_t *config = json_pack(
        "{ss ss? ss? ss? sI sf sf ss sb sb so so so so}", "peft_type", "LORA", "task_type", task_type(record),
        "base_model_name_or_path", name ? name : hub_folder_of(memory, model), "revision",
        json_string_at(record->whole, "revision"), "r", (json_int_t)any->settings.rank, "lora_alpha",
        any->settings.alpha, "lora_dropout", 0.0, "bias", "none", "fan_in_fan_out",
        record->kind->has_inputs_first, "inference_mode", true, "target_modules", keys_of(self.targets),
        "modules_to_save", keys_of(self.trained), "rank_pattern", self.ranks, "alpha_pattern", self.alphas);
    if (!config)
        error_out_of_memory(memory->error);
    return config;
}
