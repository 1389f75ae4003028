/* Following the references between a file's calls, and putting the calls in the order in which Keras runs
 * them. */
#include "formats/keras/read/stored.h"

#include <stdlib.h>

bool stored_damaged(const stored_graph *stored, const char *problem, const char *name)
{
    return FAIL(stored->reader->memory.error, MR_BAD_DATA,
                "the model's configuration is damaged: %s \"%.80s\"", problem, name ? name : "");
}

static stored_layer *find_layer(const stored_graph *stored, const char *name)
{
    const json_t *position = json_object_get(stored->positions, name);
    return position ? &stored->layers[json_integer_value(position)] : NULL;
}

/* A nested model's own making counts as its call 0, except where Keras 3 leaves that out. */
static stored_call *find_call(const stored_graph *stored, keras_reference wanted, bool is_end)
{
    stored_layer *layer = find_layer(stored, wanted.layer);
    if (layer && keras_is_model(layer->entry) && wanted.call > 0)
        wanted.call -= stored->reader->generation == KERAS2 || (is_end && !keras_is_sequential(layer->entry));
    if (layer && layer->call_count == 1) /* some versions also count calls that belong to other models */
        wanted.call = 0;
    if (layer && wanted.call < layer->call_count)
        return &layer->calls[wanted.call];
    stored_damaged(stored, "it refers to a missing call of", wanted.layer);
    return NULL;
}

static bool find_sources(const stored_graph *stored, stored_call *call)
{
    size_t count = call->arguments.mentioned.count;
    call->sources = arena_allocate(&stored->reader->memory, count, sizeof *call->sources);
    for (size_t i = 0; call->sources && i < count; i++)
        if (!(call->sources[i] = find_call(stored, call->arguments.mentioned.items[i], !call->owner)))
            return false;
    return call->sources;
}

/* `end` stands for a model's inputs or outputs, as if they were the arguments of one more call. */
static bool list_calls(stored_graph *stored, stored_call *end)
{
    arena *memory = &stored->reader->memory;
    LIST(stored_call *) path = {0};
    bool going = find_sources(stored, end) && LIST_PUSH(memory, &path, end);
    while (going && path.count) {
        stored_call *call = path.items[path.count - 1];
        if (call->next_source == call->arguments.mentioned.count) {
            path.count--;
            call->is_ordered = true;
            going = call == end || LIST_PUSH(memory, &stored->order, call);
            continue;
        }
        stored_call *source = call->sources[call->next_source++];
        if (!source->sources)
            going = find_sources(stored, source) && LIST_PUSH(memory, &path, source);
        else if (!source->is_ordered)
            going = stored_damaged(stored, "there is a loop through", source->owner->name);
    }
    return going;
}

static int compare_turns(const void *a, const void *b)
{
    const stored_call *left = *(stored_call *const *)a;
    const stored_call *right = *(stored_call *const *)b;
    if (left->depth != right->depth)
        return left->depth > right->depth ? -1 : 1;
    return (left->turn > right->turn) - (left->turn < right->turn);
}

static void deepen(stored_call *call, size_t depth, size_t *turns)
{
    call->depth = call->depth > depth ? call->depth : depth;
    call->turn = call->turn ? call->turn : ++*turns;
}

bool stored_order_calls(stored_graph *stored, stored_call *inputs, stored_call *outputs)
{
    if (!list_calls(stored, outputs) || !list_calls(stored, inputs))
        return false;
    size_t turns = 0;
    for (size_t i = stored->order.count; i-- > 0;) {
        stored_call *call = stored->order.items[i];
        deepen(call, call->owner->depth, &turns);
        call->owner->depth = call->depth;
        for (size_t j = 0; j < call->arguments.mentioned.count; j++)
            deepen(call->sources[j], call->depth + 1, &turns);
    }
    if (stored->order.count)
        qsort(stored->order.items, stored->order.count, sizeof *stored->order.items, compare_turns);
    return true;
}

mr_symbol **stored_symbols(const stored_graph *stored, const stored_call *call, keras_references tensors)
{
    mr_symbol **symbols = arena_allocate(&stored->reader->memory, tensors.count + 1, sizeof *symbols);
    for (size_t i = 0; symbols && i < tensors.count; i++) {
        keras_reference wanted = tensors.items[i];
        if (!wanted.layer)
            continue;
        const stored_call *source = find_call(stored, wanted, !call->owner);
        if (!source || !(symbols[i] = mr_symbol_sibling(source->result, wanted.output))) {
            stored_damaged(stored, "it refers to a missing output of", wanted.layer);
            return NULL;
        }
    }
    return symbols;
}
