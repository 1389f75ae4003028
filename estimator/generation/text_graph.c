/* The graph that continues a text by some tokens, and its feed. */
#include "estimator/generation/text_graph.h"

#include "core/base/integers.h"
#include "core/model/positions.h"
#include "estimator/graphs/step_graph.h"

#include <string.h>

/* The feed has a random key of zeros, and then these lists of int32, with an item for each step. */
typedef enum feed_list {
    LIST_TOKENS,
    LIST_POSITIONS,
    LIST_ROWS,
    LIST_COUNT,
} feed_list;

static int64_t list_start(feed_list list, int64_t steps)
{
    return BUFFER_ALIGNMENT + list * round_up(steps, BUFFER_ALIGNMENT);
}

static mr_tensor *fed_list(graph *g, feed_list list, int64_t steps)
{
    return graph_typed_variable(g, SPACE_FEED, list_start(list, steps), MR_SHAPE(steps), MR_INT32);
}

size_t text_feed_size(int64_t steps)
{
    return (size_t)list_start(LIST_COUNT, steps) * sizeof(int32_t);
}

void text_feed_fill(void *feed, int64_t steps, const int32_t *tokens, int64_t count, int64_t position)
{
    int32_t *values = memset(feed, 0, text_feed_size(steps));
    for (int64_t i = 0; i < steps; i++) {
        int64_t real = smaller(i, count - 1);
        values[list_start(LIST_TOKENS, steps) + i] = tokens[real];
        values[list_start(LIST_POSITIONS, steps) + i] = (int32_t)(position + real);
        values[list_start(LIST_ROWS, steps) + i] = i < count ? (int32_t)(position + i) : -1;
    }
}

static bool check_ends(error_state *error, const mr_model *model)
{
    bool has_ends = model->inputs.count == 1 && model->outputs.count == 1;
    mr_shape shape = has_ends ? mr_symbol_describe(model->inputs.items[0]).shape : (mr_shape){0};
    return (shape.rank == 2 && shape.dims[1] == MR_UNKNOWN) ||
           FAIL(error, MR_INVALID_ARGUMENT,
                "to generate text, a model must have one input, of tokens of any length, and one output");
}

/* Whether an operation lets steps see each other, though no cache holds the earlier ones. */
static bool bypasses_caches(const mr_tensor *x)
{
    if (x->op == OP_ATTENTION)
        return x->inputs[ATTENTION_KEYS]->base->op != OP_STORE_ROWS;
    return x->op == OP_SCAN || x->op == OP_RECURRENT || x->op == OP_LSTM || x->op == OP_GRU ||
           x->op == OP_CONVOLUTION;
}

static bool check_layers(const graph *g, const continuation *continued)
{
    bool continues = continued->widths.count && continued->has_given_positions;
    for (size_t id = 0; continues && id < g->tensors.count; id++)
        continues = !bypasses_caches(g->tensors.items[id]);
    return continues || FAIL(g->memory.error, MR_UNSUPPORTED,
                             "the model's layers cannot continue a text; that needs position or rotary "
                             "embeddings, and no other link between tokens than causal attention");
}

static bool add_logits(mr_tensor *logits, text_layout *layout)
{
    int64_t vocabulary = tensor_dim(logits, -1);
    if (!shape_equal(logits->shape, MR_SHAPE(1, layout->steps, vocabulary)) || vocabulary > INT32_MAX)
        return tensor_fail(logits,
                           "to generate text, a model must give logits for each token, but it gives %s",
                           shape_text(logits->shape).text);
    if (layout->steps > 1)
        return true;
    layout->vocabulary = (int32_t)vocabulary;
    return graph_assign(graph_variable(logits->graph, SPACE_RESULT, 0, logits->shape),
                        op_as_float(logits->logits ? logits->logits : logits));
}

bool text_graph_build(const graph_setup *setup, graph *g, arena *memory, text_layout *layout)
{
    int64_t steps = layout->steps;
    layout->first_space = layout_end_space(&setup->devices->state.layout);
    continuation continued = {fed_list(g, LIST_POSITIONS, steps), fed_list(g, LIST_ROWS, steps),
                              layout->capacity, .first_space = layout->first_space};
    lowering pass = {g, MR_PREDICT, graph_variable(g, SPACE_FEED, 0, MR_SHAPE(2)), .continued = &continued};
    masked tokens = {.tensor = mr_op_expand_dims(fed_list(g, LIST_TOKENS, steps), 0)};
    masked_list outputs;
    if (g->memory.error->code || !check_ends(g->memory.error, setup->model) ||
        !step_graph_add_weights(setup, &pass) ||
        !model_lower(setup->model, &pass, false, &tokens, &outputs) || !check_layers(g, &continued) ||
        !add_logits(outputs.items[0].tensor, layout))
        return false;
    layout->cache_count = continued.widths.count;
    layout->widths = arena_copy(memory, continued.widths.items, layout->cache_count, sizeof(int64_t));
    return layout->widths;
}
