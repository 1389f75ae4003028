/* MultiHeadAttention. */
#include "core/base/text/json.h"
#include "core/composites/composites.h"
#include "core/layers/parts.h"
#include "core/model/options/option_kinds.h"

typedef struct attention {
    mr_builder *builder;
    const mr_multi_head_attention_options *options;
    masked query, value, key;
    mr_tensor *given_mask;
    /* From projections (positions..., heads, depth) to (unattended..., attended..., heads, depth). */
    int order[MR_MAX_RANK];
    int unattended_count;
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
    x = builder_project(self->builder, mr_op_reshape(x, joined(kept, MR_SHAPE(MR_UNKNOWN))), kernel);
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
    for (int axis = 0; axis < heads; axis++)
        if (!(attended >> axis & 1))
            self->order[count++] = axis;
    self->unattended_count = count;
    for (int axis = 0; axis <= heads + 1; axis++)
        if (attended >> axis & 1 || axis >= heads)
            self->order[count++] = axis;
    return true;
}

/* These take a projection in that order. */
static mr_shape unattended_axes(const attention *self, const mr_tensor *x)
{
    return axes_between(x->shape, 0, self->unattended_count);
}

static mr_shape attended_axes(const attention *self, const mr_tensor *x)
{
    return axes_between(x->shape, self->unattended_count, x->shape.rank - 2);
}

static mr_tensor *as_sequences(const attention *self, mr_tensor *x)
{
    return mr_op_reshape(x, MR_SHAPE(mr_shape_size(unattended_axes(self, x)), MR_UNKNOWN, tensor_dim(x, -2),
                                     tensor_dim(x, -1)));
}

static bool add_masks(const attention *self, attention_request *request)
{
    const mr_multi_head_attention_options *options = self->options;
    mr_tensor *of_values = self->value.mask;
    mr_tensor *of_keys = self->key.mask;
    mr_tensor *given = self->given_mask;
    if (self->query.tensor->shape.rank > 3 &&
        (self->query.mask || of_values || of_keys || given || options->use_causal_mask))
        return builder_fail(self->builder, "masks need inputs of steps x features");
    request->query_mask = self->query.mask;
    request->key_mask = of_values && of_keys ? mr_op_multiply(of_values, of_keys)
                        : of_keys            ? of_keys
                                             : of_values;
    request->mask = mr_tensor_shape(given).rank == 3 ? mr_op_expand_dims(given, 1) : given;
    request->causal = options->use_causal_mask ? CAUSAL_FROM_START : CAUSAL_NONE;
    /* Keras 3 has two paths, which differ for a query that may attend to nothing. */
    request->empty = self->builder->layer->conventions->adds_mask_to_scores     ? EMPTY_PENALIZED
                     : options->dropout > 0 || options->return_attention_scores ? EMPTY_ZEROS
                                                                                : EMPTY_UNIFORM;
    return true;
}

/* From the three projections to one like that of the queries, with the depth of the values. */
static mr_tensor *attend(const attention *self, mr_tensor *queries, mr_tensor *keys, mr_tensor *values)
{
    mr_builder *builder = self->builder;
    if (!shape_equal(unattended_axes(self, queries), unattended_axes(self, keys)) ||
        !shape_equal(unattended_axes(self, queries), unattended_axes(self, values)))
        return builder_fail(builder, "its inputs must have the same sizes outside the attention_axes");
    attention_request request = {.dropout = self->options->dropout,
                                 .random_key = builder->training ? builder->pass->random_key : NULL};
    request.queries = as_sequences(self, queries);
    request.keys = as_sequences(self, keys);
    request.values = as_sequences(self, values);
    if (!add_masks(self, &request))
        return NULL;
    mr_tensor *weights = NULL;
    mr_tensor *gathered = op_attention(&request, self->options->return_attention_scores ? &weights : NULL);
    if (weights) {
        mr_shape heads = joined(unattended_axes(self, queries), MR_SHAPE(self->options->num_heads));
        mr_shape pairs = joined(attended_axes(self, queries), attended_axes(self, keys));
        builder_add_output(builder, mr_op_reshape(weights, joined(heads, pairs)), NULL);
    }
    mr_shape positions = axes_between(queries->shape, 0, queries->shape.rank - 1);
    return mr_op_reshape(gathered, joined(positions, MR_SHAPE(MR_UNKNOWN)));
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
    mr_tensor *gathered = attend(&self, queries, keys, values);
    int back[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < queries->shape.rank; axis++)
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
