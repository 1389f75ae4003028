/* Bidirectional: two recurrent layers that read a sequence in opposite directions. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/layers/parts.h"
#include "core/layers/recurrent/wrappers.h"
#include "core/model/model.h"

static bool reads_one_way(const mr_layer *layer)
{
    return layer->type->is_recurrent && !layer->type->wraps;
}

static bool check_layers(const mr_builder *builder)
{
    mr_layer *const *inner = builder->layer->children.items;
    if (!reads_one_way(inner[0]) || !reads_one_way(inner[1]))
        return builder_fail(builder, "it can wrap only an LSTM, a GRU or a SimpleRNN");
    const mr_recurrent_options *forward = inner[0]->options;
    const mr_recurrent_options *backward = inner[1]->options;
    if (forward->go_backwards == backward->go_backwards || forward->return_state != backward->return_state ||
        forward->return_sequences != backward->return_sequences)
        return builder_fail(builder, "its layers must go opposite ways, and agree on what they return");
    return builder->input_count % 2 ||
           builder_fail(builder, "it takes as many initial states for each direction");
}

static bool read_one_way(mr_builder *builder, size_t direction, masked_list *outputs)
{
    mr_layer *layer = builder->layer->children.items[direction];
    mr_recurrent_options *options = layer->options;
    options->zero_output_for_mask = options->return_sequences;
    size_t states = builder->input_count / 2;
    masked *inputs = arena_copy(&builder->pass->graph->memory, builder->inputs, 1 + states, sizeof *inputs);
    for (size_t i = 1; inputs && i <= states; i++)
        inputs[i] = builder->inputs[direction * states + i];
    if (!inputs || !lowering_call(builder->pass, layer, builder->training, inputs, 1 + states, outputs))
        return false;
    if (direction && options->return_sequences)
        outputs->items[0].tensor = op_reverse(outputs->items[0].tensor, 1);
    return true;
}

static mr_tensor *merge(const char *mode, mr_tensor *forward, mr_tensor *backward)
{
    if (text_equal(mode, "concat"))
        return mr_op_concatenate(TENSORS(forward, backward), -1);
    if (text_equal(mode, "mul"))
        return mr_op_multiply(forward, backward);
    return mr_op_affine(mr_op_add(forward, backward), text_equal(mode, "ave") ? 0.5 : 1, 0);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    const char *mode = ((const mr_bidirectional_options *)options)->merge_mode;
    masked_list ways[2];
    if (!check_layers(builder) || !read_one_way(builder, 0, &ways[0]) || !read_one_way(builder, 1, &ways[1]))
        return NULL;
    mr_tensor *output = ways[0].items[0].tensor;
    builder->output_mask = ways[0].items[0].mask;
    if (text_equal(mode, "none"))
        builder_add_output(builder, ways[1].items[0].tensor, builder->output_mask);
    else
        output = merge(mode, output, ways[1].items[0].tensor);
    for (size_t direction = 0; direction < 2; direction++)
        for (size_t i = 1; i < ways[direction].count; i++)
            builder_add_output(builder, ways[direction].items[i].tensor, NULL);
    return output;
}

static bool is_merge_mode(const char *name)
{
    return text_is_among(name, MR_NAMES("concat", "sum", "mul", "ave", "none"));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_bidirectional_options)},
    {OPTION(mr_bidirectional_options, merge_mode, OPTION_NAME), .fallback = "concat",
     .accepts = is_merge_mode, .expected = "\"concat\", \"sum\", \"mul\", \"ave\" or \"none\""},
    {0},
};

/* Keras spells the mode "none" as null. */
static json_t *import_config(json_t *config, option_generation generation)
{
    (void)generation;
    bool keeps_both = json_is_null(json_object_get(config, "merge_mode"));
    return keeps_both ? json_with(config, "merge_mode", json_string("none")) : config;
}

static json_t *export_config(json_t *config, keras_export *file)
{
    (void)file;
    bool keeps_both = text_equal(json_string_at(config, "merge_mode"), "none");
    return keeps_both ? json_with(config, "merge_mode", json_null()) : config;
}

const layer_type bidirectional_type = {
    "Bidirectional",
    table,
    sizeof(mr_bidirectional_options),
    .many_inputs = true,
    .wraps = MR_NAMES("layer", "backward_layer"),
    .is_recurrent = true,
    .keras = {.import_config = import_config, .export_config = export_config},
    .call = call};

mr_layer *layer_going_backward(mr_layer *forward)
{
    if (!object_ready(forward) || !reads_one_way(forward))
        return forward; /* which the wrapper refuses when it is called */
    json_t *config = json_with(layer_to_json(forward), "name", json_sprintf("backward_%s", forward->name));
    bool goes_backwards = ((const mr_recurrent_options *)forward->options)->go_backwards;
    return layer_like(forward, forward->type,
                      json_with(config, "go_backwards", json_boolean(!goes_backwards)));
}

mr_layer *mr_bidirectional_ex(const mr_bidirectional_options *options)
{
    mr_layer *wrapper = layer_new(&bidirectional_type, options, sizeof *options);
    const mr_bidirectional_options *given = wrapper ? wrapper->options : NULL;
    if (!given || !layer_wrap(wrapper, given->layer))
        return NULL;
    mr_layer *backward = given->backward_layer ? given->backward_layer : layer_going_backward(given->layer);
    if (backward && !backward->name)
        backward->name = arena_format(&backward->base.memory, "backward_%s", given->layer->name);
    return layer_wrap(wrapper, backward);
}
