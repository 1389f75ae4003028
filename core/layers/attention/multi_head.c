/* MultiHeadAttention. */
#include "core/base/text/json.h"
#include "core/layers/parts.h"
#include "core/model/options/option_kinds.h"

#include <math.h>

typedef struct attention {
    mr_builder *builder;
    const mr_multi_head_attention_options *options;
    masked query, value, key;
    mr_tensor *given_mask;
    /* From projections (positions..., heads, depth) to (unattended..., heads, attended..., depth). */
    int order[MR_MAX_RANK];
    int attended_count;
} attention;

static mr_shape joined(mr_shape first, mr_shape second)
{
    for (int axis = 0; axis < second.rank && first.rank < MR_MAX_RANK; axis++)
        first.dims[first.rank++] = second.dims[axis];
    return first;
}

static mr_shape axes_between(mr_shape shape, int first, int end)
{
    mr_shape part = {0};
    for (int axis = first; axis < end; axis++)
        part.dims[part.rank++] = shape.dims[axis];
    return part;
}

/* A Dense layer from the last `taken` axes of x to axes of these sizes. */
static mr_tensor *project(const attention *self, const char *name, mr_tensor *x, int taken, mr_shape sizes)
{
    if (!x)
        return NULL;
    arena *memory = &x->graph->memory;
    mr_shape kept = axes_between(x->shape, 0, x->shape.rank - taken);
    mr_shape depth = axes_between(x->shape, kept.rank, x->shape.rank);
    mr_tensor *kernel = WEIGHT(self->builder, self->options, kernel, arena_format(memory, "%s/kernel", name),
                               joined(depth, sizes));
    x = mr_op_reshape(x, joined(kept, MR_SHAPE(MR_UNKNOWN)));
    x = mr_op_matmul(x, mr_op_reshape(kernel, MR_SHAPE(mr_shape_size(depth), MR_UNKNOWN)));
    x = mr_op_reshape(x, joined(kept, sizes));
    if (self->options->use_bias.value != 0)
        x = mr_op_add(
            x, WEIGHT(self->builder, self->options, bias, arena_format(memory, "%s/bias", name), sizes));
    return self->builder->is_penalized ? builder_penalize(self->builder, x) : x;
}

static bool take_inputs(attention *self)
{
    const mr_builder *builder = self->builder;
    size_t count = builder->input_count - self->options->has_attention_mask;
    if (count < 2 || count > 3)
        return FAIL(builder->pass->graph->memory.error, MR_INVALID_ARGUMENT,
                    "it takes queries, values, perhaps keys, and with has_attention_mask a mask; it "
                    "was given %zu inputs",
                    builder->input_count);
    self->query = builder->inputs[0];
    self->value = builder->inputs[1];
    self->key = builder->inputs[count - 1];
    self->given_mask = count < builder->input_count ? builder->inputs[count].tensor : NULL;
    int rank = self->query.tensor->shape.rank;
    if (rank < 3 || rank > 5 || self->value.tensor->shape.rank != rank ||
        self->key.tensor->shape.rank != rank)
        return builder_fail(builder,
                            "each input must have positions along one to three axes, and then features");
    return true;
}

static bool order_axes(attention *self)
{
    int heads = self->query.tensor->shape.rank - 1;
    unsigned attended;
    if (!axes_of(self->query.tensor, self->options->attention_axes, &attended))
        return false;
    attended = attended ? attended : (1U << heads) - 2;
    if (attended & (1U | 1U << heads))
        return builder_fail(self->builder, "attention_axes cannot have the batch or the features");
    int count = 0;
    for (int axis = 0; axis <= heads; axis++)
        if (!(attended >> axis & 1))
            self->order[count++] = axis;
    self->attended_count = heads + 1 - count;
    for (int axis = 0; axis <= heads + 1; axis++)
        if (attended >> axis & 1 || axis > heads)
            self->order[count++] = axis;
    return true;
}

/* A matrix of positions x depth for each head. */
static mr_tensor *as_matrices(const attention *self, mr_tensor *x)
{
    mr_shape outer = axes_between(mr_tensor_shape(x), 0, mr_tensor_shape(x).rank - 1 - self->attended_count);
    return mr_op_reshape(x, joined(outer, MR_SHAPE(MR_UNKNOWN, tensor_dim(x, -1))));
}

static mr_tensor *both(mr_tensor *a, mr_tensor *b)
{
    return a && b ? mr_op_multiply(a, b) : a ? a : b;
}

/* B,1,queries,values, or what broadcasts to it; NULL if every position may attend to every other. */
static mr_tensor *find_allowed(const attention *self)
{
    mr_tensor *query = self->query.tensor;
    mr_tensor *allowed = mr_op_expand_dims(self->query.mask, -1);
    allowed = both(allowed, mr_op_expand_dims(both(self->value.mask, self->key.mask), 1));
    if (self->options->use_causal_mask) {
        mr_tensor *queries = mr_op_reshape(op_iota(query, tensor_dim(query, 1)), MR_SHAPE(1, MR_UNKNOWN, 1));
        allowed = both(allowed, mr_op_less_equal(op_iota(query, tensor_dim(self->value.tensor, 1)), queries));
    }
    if (query->shape.rank > 3 && (allowed || self->given_mask))
        return builder_fail(self->builder, "masks need inputs of steps x features");
    mr_tensor *given = self->given_mask;
    given = mr_tensor_shape(given).rank == 3 ? mr_op_expand_dims(given, 1) : given;
    return both(mr_op_expand_dims(allowed, 1), given);
}

static mr_tensor *weigh(const attention *self, mr_tensor *queries, mr_tensor *keys)
{
    const mr_multi_head_attention_options *options = self->options;
    queries = mr_op_affine(queries, 1 / sqrt(options->key_dim), 0);
    mr_tensor *scores = mr_op_matmul(queries, move_axis(keys, -1, -2));
    mr_tensor *allowed = mr_op_broadcast_to(find_allowed(self), mr_tensor_shape(scores));
    if (!allowed)
        return mr_op_softmax(scores, -1);
    /* If the penalty is added, gradients reach the scores of a query that may attend to nothing. */
    bool adds = self->builder->layer->conventions->adds_mask_to_scores;
    mr_tensor *penalty = mr_op_scalar(scores, scores->graph->precision == MR_FLOAT16 ? -3e4 : -1e9);
    penalty = adds ? mr_op_add(scores, penalty) : penalty;
    scores = mr_op_softmax(mr_op_where(allowed, scores, penalty), -1);
    /* A query that may attend to nothing attends to all alike, except on this path of Keras 3. */
    bool gives_zeros = !adds && (options->dropout > 0 || options->return_attention_scores);
    return gives_zeros ? mr_op_where(allowed, scores, mr_op_scalar(scores, 0)) : scores;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_multi_head_attention_options *given = options;
    attention self = {.builder = builder, .options = given};
    if (!take_inputs(&self) || !order_axes(&self))
        return NULL;
    builder->is_penalized = !builder->layer->conventions->penalizes_attention_output;
    mr_shape key_sizes = MR_SHAPE(given->num_heads, given->key_dim);
    mr_shape value_sizes = MR_SHAPE(given->num_heads, given->value_dim ? given->value_dim : given->key_dim);
    mr_tensor *queries = op_transpose(project(&self, "query", x, 1, key_sizes), self.order);
    mr_tensor *keys = op_transpose(project(&self, "key", self.key.tensor, 1, key_sizes), self.order);
    mr_tensor *values = op_transpose(project(&self, "value", self.value.tensor, 1, value_sizes), self.order);
    if (!queries || !keys || !values)
        return NULL;
    int last = queries->shape.rank - 1;
    mr_shape positions = axes_between(queries->shape, 0, last);
    queries = as_matrices(&self, queries);
    mr_tensor *scores = weigh(&self, queries, as_matrices(&self, keys));
    if (given->return_attention_scores)
        builder_add_output(
            builder,
            mr_op_reshape(scores,
                          joined(positions, axes_between(keys->shape, last - self.attended_count, last))),
            NULL);
    mr_tensor *factors = dropout_factors(builder, mr_tensor_shape(scores), given->dropout);
    scores = factors ? mr_op_multiply(scores, factors) : scores;
    mr_tensor *gathered = mr_op_reshape(mr_op_matmul(scores, as_matrices(&self, values)),
                                        joined(positions, MR_SHAPE(MR_UNKNOWN)));
    int back[MR_MAX_RANK] = {0};
    for (int axis = 0; axis <= last; axis++)
        back[self.order[axis]] = axis;
    mr_shape output_sizes = given->output_shape.rank ? given->output_shape : MR_SHAPE(tensor_dim(x, -1));
    return project(&self, "attention_output", op_transpose(gathered, back), 2, output_sizes);
}

#define GIVEN mr_multi_head_attention_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, num_heads, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(GIVEN, key_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(GIVEN, value_dim, OPTION_INT), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {OPTION(GIVEN, output_shape, OPTION_SHAPE), .fallback = "null", .range = RANGE_POSITIVE},
    {OPTION(GIVEN, attention_axes, OPTION_SHAPE), .fallback = "null"},
    {OPTION(GIVEN, use_causal_mask, OPTION_FLAG), .generation = IN_EACH_CALL},
    {OPTION(GIVEN, return_attention_scores, OPTION_FLAG), .generation = IN_EACH_CALL},
    {OPTION(GIVEN, has_attention_mask, OPTION_FLAG), .generation = IN_EACH_CALL},
    WEIGHT_OPTIONS(GIVEN, kernel, "glorot_uniform"),
    BIAS_OPTIONS(GIVEN),
    {"use_gate", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS3},
    {"sliding_window", OPTION_FIXED, .fallback = "null", .generation = ONLY_KERAS3},
    {"seed", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {"flash_attention", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {"query_shape", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {"key_shape", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {"value_shape", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {0},
};

/* Keras 2 builds the layer from the shapes of its first call. */
static json_t *export_config(json_t *config, keras_export *file)
{
    const GIVEN *given = file->layer->options;
    const size_t inputs[] = {0, 1, file->input_count - 1 - given->has_attention_mask};
    const char *const keys[] = {"query_shape", "value_shape", "key_shape"};
    for (size_t i = 0; file->generation == ONLY_KERAS2 && i < COUNT_OF(keys); i++)
        config =
            json_with(config, keys[i], option_codec_of(OPTION_OPEN_SHAPE)->write(&file->inputs[inputs[i]]));
    return config;
}

const layer_type multi_head_attention_type = {
    "MultiHeadAttention",
    table,
    sizeof(GIVEN),
    .many_inputs = true,
    .keeps_mask = true,
    .keras = {.export_config = export_config,
              .parameters =
                  MR_NAMES("query", "value", "key", "query_mask", "value_mask", "key_mask", "attention_mask",
                           "return_attention_scores", "training", "use_causal_mask"),
              .attends = true,
              .reads_mask = true,
              .sublayers = MR_NAMES("query_dense", "key_dense", "value_dense", "output_dense")},
    .call = call};

LAYER_CONSTRUCTOR(multi_head_attention)
