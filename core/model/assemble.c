/* Putting a model together from symbols: the order of its calls and layers, and their names. */
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/model.h"

#include <ctype.h>
#include <stdlib.h>

static void destroy_model(void *handle)
{
    mr_model *model = handle;
    model_reset_optimizer(model);
    arena_free(&model->signature.memory);
}

mr_model *model_new(mr_context *mr)
{
    mr_model *model = object_new(mr, sizeof *model, destroy_model);
    if (model)
        model->signature.memory.error = &mr->error;
    return model;
}

/* A layer's place in Keras's order: the deepest first, and of equals the one that was met first. */
typedef struct ranked_layer {
    mr_layer *layer;
    size_t depth, met;
} ranked_layer;

typedef struct visit {
    layer_call *call;
    size_t next_input, depth;
} visit;

typedef struct traversal {
    mr_model *model;
    arena memory;
    LIST(visit) visits;
    LIST(layer_call *) path;
    LIST(ranked_layer) layers;
} traversal;

static bool is_visited(const traversal *s, const layer_call *call)
{
    return call->mark < s->visits.count && s->visits.items[call->mark].call == call;
}

static bool enter(traversal *s, layer_call *call)
{
    if (is_visited(s, call))
        return true;
    call->mark = s->visits.count;
    mr_layer *layer = call->layer;
    if (layer->mark >= s->layers.count || s->layers.items[layer->mark].layer != layer) {
        layer->mark = s->layers.count;
        if (!LIST_PUSH(&s->memory, &s->layers, (ranked_layer){layer, 0, layer->mark}))
            return false;
    }
    return LIST_PUSH(&s->memory, &s->visits, (visit){.call = call}) && LIST_PUSH(&s->memory, &s->path, call);
}

/* Lists the calls that `last` depends on, depth first, and then `last`. */
static bool list_calls(traversal *s, layer_call *last)
{
    bool going = enter(s, last);
    while (going && s->path.count) {
        layer_call *call = s->path.items[s->path.count - 1];
        size_t next = s->visits.items[call->mark].next_input++;
        if (next < call->input_count) {
            going = enter(s, call->inputs[next]->call);
        } else {
            s->path.count--;
            going = LIST_PUSH(&s->model->base.memory, &s->model->calls, call);
        }
    }
    return going;
}

static int compare_ranks(const void *a, const void *b)
{
    const ranked_layer *left = a;
    const ranked_layer *right = b;
    if (left->depth != right->depth)
        return left->depth > right->depth ? -1 : 1;
    return (left->met > right->met) - (left->met < right->met);
}

static int nesting_of(const mr_layer *layer)
{
    if (layer->type->wraps && layer->children.count)
        return 1 + nesting_of(layer->children.items[0]);
    return layer->nested ? 1 + layer->nested->nesting : 0;
}

static bool list_layers(traversal *s)
{
    mr_model *model = s->model;
    if (!s->visits.items || !s->layers.items)
        return true;
    for (size_t i = model->calls.count; i-- > 0;) {
        const layer_call *call = model->calls.items[i];
        size_t *depth = &s->layers.items[call->layer->mark].depth;
        if (s->visits.items[call->mark].depth > *depth)
            *depth = s->visits.items[call->mark].depth;
        for (size_t j = 0; j < call->input_count; j++) {
            visit *source = &s->visits.items[call->inputs[j]->call->mark];
            source->depth = source->depth > *depth ? source->depth : *depth + 1;
        }
    }
    qsort(s->layers.items, s->layers.count, sizeof *s->layers.items, compare_ranks);
    for (size_t i = 0; i < s->layers.count; i++) {
        mr_layer *layer = s->layers.items[i].layer;
        int depth = nesting_of(layer);
        model->nesting = depth > model->nesting ? depth : model->nesting;
        if (!LIST_PUSH(&model->base.memory, &model->layers, layer))
            return false;
    }
    return model->nesting <= MOST_NESTING ||
           FAIL(s->memory.error, MR_UNSUPPORTED, "models are nested more than %d deep", MOST_NESTING);
}

/* A model that calls another twice, which calls a third twice, and so on, is tiny to write down. */
static bool count_calls(mr_model *model)
{
    for (size_t i = 0; i < model->calls.count; i++) {
        const mr_layer *layer = model->calls.items[i]->layer;
        while (layer->type->wraps && layer->children.count)
            layer = layer->children.items[0];
        const mr_model *nested = layer->nested;
        model->total_calls += 1 + (nested ? nested->total_calls : 0);
    }
    return model->total_calls <= MOST_CALLS ||
           FAIL(model->base.memory.error, MR_UNSUPPORTED,
                "the model calls layers %zu times, with those of nested models; the limit is %d",
                model->total_calls, MOST_CALLS);
}

static bool check_inputs(const mr_model *model)
{
    error_state *error = model->base.memory.error;
    size_t needed = 0;
    for (size_t i = 0; i < model->calls.count; i++)
        needed += model->calls.items[i]->input_count == 0;
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (model->inputs.items[i]->call->input_count)
            return FAIL(error, MR_INVALID_ARGUMENT, "a model's inputs must come from mr_input");
        for (size_t j = 0; j < i; j++)
            if (model->inputs.items[i]->call == model->inputs.items[j]->call)
                return FAIL(error, MR_INVALID_ARGUMENT, "a model's input is listed twice");
    }
    return needed == model->inputs.count ||
           FAIL(error, MR_INVALID_ARGUMENT,
                "the outputs depend on an input that is not among the model's inputs");
}

const char *name_of_class(arena *memory, const char *class_name)
{
    text name = {.memory = memory};
    for (const char *c = class_name; *c; c++) {
        bool starts_word = c > class_name && isupper((unsigned char)c[0]) &&
                           (islower((unsigned char)c[-1]) || islower((unsigned char)c[1]));
        text_append(&name, "%s%c", starts_word ? "_" : "", tolower((unsigned char)*c));
    }
    return text_string(&name);
}

const char *name_take(arena *memory, json_t *taken, const char *stem)
{
    const char *name = arena_string(memory, stem);
    json_t *last = json_object_get(taken, stem);
    while (name && json_object_get(taken, name)) {
        json_integer_set(last, json_integer_value(last) + 1);
        name = arena_format(memory, "%s_%lld", stem, (long long)json_integer_value(last));
    }
    if (name && json_object_set_new_nocheck(taken, name, json_integer(0)) == 0)
        return name;
    error_out_of_memory(memory->error);
    return NULL;
}

static bool name_layers(traversal *s, json_t *taken)
{
    const mr_model *model = s->model;
    for (size_t i = 0; i < model->layers.count; i++) {
        const char *name = model->layers.items[i]->name;
        if (name && json_object_get(taken, name))
            return FAIL(s->memory.error, MR_INVALID_ARGUMENT, "two layers are named \"%s\"; rename one",
                        name);
        if (name && !name_take(&s->memory, taken, name))
            return false;
    }
    for (size_t i = 0; i < model->calls.count; i++) {
        mr_layer *layer = model->calls.items[i]->layer;
        if (!layer->name)
            layer->name =
                name_take(&layer->base.memory, taken, name_of_class(&s->memory, layer_class_name(layer)));
    }
    return !s->memory.error->code;
}

static bool name_outputs(mr_model *model, json_t *taken)
{
    arena *memory = &model->base.memory;
    json_object_clear(taken);
    for (size_t i = 0; i < model->outputs.count; i++) {
        const char *name = name_take(memory, taken, model->outputs.items[i]->call->layer->name);
        if (!name || !LIST_PUSH(memory, &model->output_names, name))
            return false;
    }
    return true;
}

static bool assemble(mr_model *model)
{
    traversal s = {model, .memory = {.error = model->base.memory.error}};
    bool listed = true;
    for (size_t i = 0; listed && i < model->outputs.count; i++)
        listed = list_calls(&s, model->outputs.items[i]->call);
    for (size_t i = 0; listed && i < model->inputs.count; i++) /* one that no output depends on */
        listed = list_calls(&s, model->inputs.items[i]->call);
    json_t *taken = json_object();
    bool done = listed && count_calls(model) && check_inputs(model) && list_layers(&s) &&
                name_layers(&s, taken) && name_outputs(model, taken) && model_list_weights(model);
    json_decref(taken);
    arena_free(&s.memory);
    return done;
}

mr_model *mr_functional(mr_symbol *const *inputs, mr_symbol *const *outputs)
{
    const mr_symbol *any = inputs && inputs[0] ? inputs[0] : outputs ? outputs[0] : NULL;
    mr_model *model = any ? model_new(any->base.context) : NULL;
    if (!model)
        return NULL;
    arena *memory = &model->base.memory;
    for (; inputs && *inputs; inputs++)
        if (!object_hold(model, *inputs) || !LIST_PUSH(memory, &model->inputs, *inputs))
            return NULL;
    for (; outputs && *outputs; outputs++)
        if (!object_hold(model, *outputs) || !LIST_PUSH(memory, &model->outputs, *outputs))
            return NULL;
    if (!model->inputs.count || !model->outputs.count)
        error_set(memory->error, MR_INVALID_ARGUMENT, "a model needs at least one input and one output");
    return object_ready(model) && assemble(model) ? model : NULL;
}

mr_model *model_ending_at(const mr_model *base, mr_symbol *output)
{
    mr_model scratch = {.base.memory.error = base->base.memory.error};
    traversal s = {&scratch, .memory = {.error = base->base.memory.error}};
    mr_symbol **inputs = arena_allocate(&s.memory, base->inputs.count + 1, sizeof *inputs);
    bool listed = inputs && output && list_calls(&s, output->call);
    for (size_t i = 0, count = 0; listed && i < base->inputs.count; i++)
        if (is_visited(&s, base->inputs.items[i]->call))
            inputs[count++] = base->inputs.items[i];
    mr_model *model = listed ? mr_functional(inputs, MR_SYMBOLS(output)) : NULL;
    arena_free(&s.memory);
    arena_free(&scratch.base.memory);
    if (model)
        model->sequential = base->sequential;
    return mr_model_set_preprocessing(model, base->signature.preprocessing) ? NULL : model;
}

mr_model *mr_sequential_ex(mr_symbol *input, mr_layer *const *layers)
{
    if (object_ready(input) && !(layers && *layers))
        error_set(input->base.memory.error, MR_INVALID_ARGUMENT,
                  "a sequential model needs at least one layer");
    mr_symbol *output = input;
    for (; layers && *layers; layers++)
        output = mr_call(*layers, output);
    mr_model *model = mr_functional(MR_SYMBOLS(input), MR_SYMBOLS(output));
    if (model) /* a layer that is used twice makes no plain chain */
        model->sequential = model->layers.count == model->calls.count;
    return model;
}
