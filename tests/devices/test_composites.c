/* What the CPU claims, with its gradients, against the definitions in primitives, on seeded
 * awkward shapes. */
#include "tests/devices/formula.h"

#include "devices/cpu/tiling/plan.h"

#include <math.h>
#include <string.h>

static window_request any_window(formula *self)
{
    window_request request = {0};
    for (int axis = 0; axis < 2; axis++) {
        request.size[axis] = RIG_CHOOSE(self->rig, 1, 2, 3, 3, 5);
        request.stride[axis] = RIG_CHOOSE(self->rig, 1, 1, 2, 2, 3, 4);
        request.dilation[axis] = RIG_CHOOSE(self->rig, 1, 1, 2, 3);
    }
    return request;
}

static mr_tensor *any_convolution(formula *self)
{
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 1, 2, 3);
    mr_tensor *images = formula_images(self, &request, groups * RIG_CHOOSE(self->rig, 1, 3, 16, 21), 12);
    return formula_convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 1, 5, 32, 67), groups);
}

/* In groups that are transposed in several bundles, or on images of several bands. */
static mr_tensor *narrow_convolution(formula *self)
{
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 19);
    mr_tensor *images =
        formula_images(self, &request, groups * RIG_CHOOSE(self->rig, 2, 3, 7), groups > 1 ? 20 : 120);
    return formula_convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 1, 2, 3, 4, 9), groups);
}

static void convolutions_take_few_channels_and_filters(void **state)
{
    formula_check(*state, narrow_convolution, 24, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static void convolutions_take_strides_dilation_groups_and_any_channels(void **state)
{
    formula_check(*state, any_convolution, 120, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static mr_tensor *paired_convolution(formula *self)
{
    formula_use_pairs(self);
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 1, 2, 3);
    mr_tensor *images = formula_images(self, &request, groups * RIG_CHOOSE(self->rig, 2, 3, 16, 26), 12);
    return formula_convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 2, 5, 32, 70), groups);
}

/* Sometimes transposed, and sometimes a part of a wider one. */
static mr_tensor *any_matrices(formula *self, int64_t count, int64_t rows, int64_t columns)
{
    bool is_transposed = rig_between(self->rig, 0, 1);
    int64_t width = is_transposed ? rows : columns;
    int64_t margin = RIG_CHOOSE(self->rig, 0, 0, 1, 2);
    mr_tensor *x = formula_input(self, MR_SHAPE(count, rows + columns - width, width + margin), 1);
    x = mr_op_slice(mr_op_cast(x, self->graph.precision), 2, margin, width, 1);
    return is_transposed ? op_transpose(x, (const int[]){0, 2, 1}) : x;
}

static mr_tensor *paired_product(formula *self)
{
    formula_use_pairs(self);
    int64_t count = RIG_CHOOSE(self->rig, 1, 1, 3);
    int64_t depth = RIG_CHOOSE(self->rig, 1, 2, 7, 64, 514, 601);
    mr_tensor *a = any_matrices(self, count, RIG_CHOOSE(self->rig, 1, 6, 33, 100, 400), depth);
    return mr_op_matmul(a, any_matrices(self, count, depth, RIG_CHOOSE(self->rig, 1, 10, 64, 67)));
}

static mr_tensor *paired_chain(formula *self)
{
    formula_use_pairs(self);
    mr_tensor *x = formula_input(self, MR_SHAPE(17, 31, 31, 40), 1);
    x = formula_convolve(self, x, (window_request){{2, 2}, {1, 1}, {1, 1}, true}, 40, 40);
    return formula_convolve(self, x, (window_request){{RIG_CHOOSE(self->rig, 1, 2), 1}, {1, 1}, {1, 1}, true},
                            10, 1);
}

static void bfloat16_instructions_give_exact_sums(void **state)
{
    formula_check(*state, paired_convolution, 60, A_PAIRED_KERNEL, 0);
    formula_check(*state, paired_product, 60, A_PAIRED_KERNEL, 0);
    formula_check(*state, paired_chain, 3, A_CHAIN, 0);
}

static mr_tensor *any_depthwise(formula *self)
{
    window_request request = any_window(self);
    int channels = RIG_CHOOSE(self->rig, 1, 3, 16, 45);
    mr_tensor *images = formula_images(self, &request, channels, 30);
    return formula_convolve(self, images, request, channels * RIG_CHOOSE(self->rig, 1, 1, 2), channels);
}

static void depthwise_convolutions_take_any_window_and_multiplier(void **state)
{
    formula_check(*state, any_depthwise, 80, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static mr_tensor *any_max_pool(formula *self)
{
    window_request request = any_window(self);
    request.dilation[0] = request.dilation[1] = 1;
    if (!rig_between(self->rig, 0, 2))
        memcpy(request.stride, request.size, sizeof request.stride);
    mr_tensor *images = formula_images(self, &request, RIG_CHOOSE(self->rig, 1, 3, 16, 45), 30);
    float *values = self->state.items;
    for (size_t i = 0; i < self->state.count; i++)
        values[i] = roundf(2 * values[i]);
    if (!rig_between(self->rig, 0, 2))
        images = mr_op_clip(images, 0, rig_between(self->rig, 0, 1) ? 2 : INFINITY);
    return op_max_pool(images, request);
}

/* Its values are whole, and so are the same in either narrow type. */
static mr_tensor *narrow_max_pool(formula *self)
{
    self->is_paired = true;
    mr_dtype dtype = RIG_CHOOSE(self->rig, MR_BFLOAT16, MR_FLOAT16);
    self->graph.precision = self->graph.abilities ? dtype : MR_FLOAT32;
    int size = RIG_CHOOSE(self->rig, 2, 3);
    mr_tensor *images = formula_input(self, MR_SHAPE(2, 9, 7, 35), 1);
    mr_tensor *maxima = op_max_pool(images, (window_request){{size, size}, {2, 2}, {1, 1}, true});
    batch_norm statistics = op_batch_norm(maxima, NULL, NULL, 1e-3);
    formula_keep(self, statistics.mean);
    formula_keep(self, statistics.variance);
    return maxima;
}

static mr_tensor *pooling_step(mr_tensor *const *inputs, mr_tensor **states, void *unused)
{
    (void)unused;
    mr_tensor *images = mr_op_relu(mr_op_add(inputs[0], states[0]));
    return states[0] = op_max_pool(images, (window_request){.size = {2, 2}, .stride = {2, 2}});
}

static mr_tensor *max_pool_in_a_scan(formula *self)
{
    mr_tensor *sequence = formula_input(self, MR_SHAPE(2, 3, 2, 2, 19), 1);
    mr_tensor *state = formula_input(self, MR_SHAPE(2, 1, 1, 19), 1);
    return mr_op_scan(sequence, pooling_step, &state, 1);
}

static void max_pooling_gives_ties_to_the_first_cell(void **state)
{
    formula_check(*state, any_max_pool, 80, OP_UNPOOL, 1e-6);
    formula_check(*state, narrow_max_pool, 8, A_PAIRED_KERNEL, 1e-5);
    formula_check(*state, max_pool_in_a_scan, 1, OP_UNPOOL, 1e-6);
}

static mr_tensor *any_average_pool(formula *self)
{
    window_request request = any_window(self);
    request.dilation[0] = request.dilation[1] = 1;
    return op_average_pool(formula_images(self, &request, RIG_CHOOSE(self->rig, 1, 19), 12), request);
}

static void average_pooling_is_a_depthwise_convolution(void **state)
{
    formula_check(*state, any_average_pool, 30, OP_CONVOLUTION, 1e-6);
}

static mr_tensor *far_from_zero(formula *self)
{
    int64_t rows = RIG_CHOOSE(self->rig, 5, 17, 300, 4001);
    mr_tensor *x = formula_input(self, MR_SHAPE(rows, RIG_CHOOSE(self->rig, 1, 3, 32, 70)), 1);
    /* A shift changes nothing, so the definition works near zero, where its own plain sums are accurate. */
    mr_tensor *far = mr_op_affine(x, 1, 100);
    return formula_normalize(self, self->graph.abilities ? far : mr_op_affine(far, 1, -100));
}

static void moments_are_accurate_far_from_zero(void **state)
{
    formula_check(*state, far_from_zero, 30, OP_MOMENTS, 3e-4);
}

static mr_tensor *maybe_input(formula *self, mr_shape shape)
{
    return rig_between(self->rig, 0, 3) ? formula_input(self, shape, 1) : NULL;
}

static mr_tensor *maybe_dropout(formula *self, int64_t examples, int64_t width)
{
    return rig_between(self->rig, 0, 1) ? formula_variable(self, MR_SHAPE(examples, width), 1, 1) : NULL;
}

/* Steps, examples and features, which are stored in any order, and may be reversed or get no gradient. */
static mr_tensor *any_sequence(formula *self, mr_shape shape)
{
    static const int orders[][3] = {{0, 1, 2}, {1, 0, 2}, {2, 1, 0}};
    const int *order = orders[rig_between(self->rig, 0, 2)];
    mr_shape stored = MR_SHAPE(shape.dims[order[0]], shape.dims[order[1]], shape.dims[order[2]]);
    mr_tensor *x =
        rig_between(self->rig, 0, 3) ? formula_input(self, stored, 1) : formula_variable(self, stored, 1, 0);
    return rig_between(self->rig, 0, 2) ? op_transpose(x, order) : op_reverse(op_transpose(x, order), 0);
}

static recurrent_request any_recurrent_request(formula *self, mr_shape shape, int64_t units)
{
    int64_t blocks = RIG_CHOOSE(self->rig, 1, 3, 3, 4);
    int64_t examples = shape.dims[1];
    int64_t features = shape.dims[2];
    recurrent_request request = {.inputs = any_sequence(self, shape)};
    request.expects_gradient = rig_between(self->rig, 0, 3);
    request.input_dropout = maybe_dropout(self, examples, features);
    gated_request *gated = &request.steps.gated;
    gated->activation = blocks == 1 && rig_between(self->rig, 0, 1) ? mr_op_relu : mr_op_tanh;
    gated->recurrent_activation = mr_op_sigmoid;
    gated->dropout = maybe_dropout(self, examples, units);
    if (rig_between(self->rig, 0, 1))
        gated->mask = mr_op_floor(formula_variable(self, MR_SHAPE(shape.dims[0], examples), 0.5F, 1.2F));
    for (int i = 0; i < (blocks == 4 ? 2 : 1); i++)
        gated->initial[i] = maybe_input(self, MR_SHAPE(RIG_CHOOSE(self->rig, examples, examples, 1), units));

    size_t activations = self->inputs.count;
    request.kernel = formula_input(self, MR_SHAPE(features, blocks * units), 2 / sqrtf(features));
    gated->recurrent_kernel = formula_input(self, MR_SHAPE(units, blocks * units), 1 / sqrtf(units));
    request.bias = maybe_input(self, MR_SHAPE(blocks * units));
    request.steps.resets_after = blocks == 3 && rig_between(self->rig, 0, 1);
    if (request.steps.resets_after)
        request.steps.recurrent_bias = maybe_input(self, MR_SHAPE(blocks * units));
    if (activations && !rig_between(self->rig, 0, 7))
        self->inputs.count = activations; /* the weights are frozen */
    return request;
}

/* Its last output, alone or after its sequence and with an LSTM's last cell. */
static mr_tensor *any_recurrent_layer(formula *self)
{
    /* Steps, examples, features and units: several blocks of steps, of examples and of each product, with
     * partial sums for the weights and without. */
    static const int64_t sizes[][4] = {{1, 1, 1, 1},    {2, 5, 3, 7},    {6, 37, 16, 32}, {27, 19, 5, 18},
                                       {3, 5, 300, 70}, {2, 3, 20, 280}, {2, 1700, 2, 3}, {101, 3, 9, 16}};
    const int64_t *size = sizes[rig_between(self->rig, 0, COUNT_OF(sizes) - 1)];
    recurrent_request request = any_recurrent_request(self, MR_SHAPE(size[0], size[1], size[2]), size[3]);
    recurrence_result result = op_recurrent(&request);
    if (size[0] < 10 && rig_between(self->rig, 0, 1)) /* over more steps its gradient would vanish */
        return result.final[0];
    mr_tensor *finals = op_stack(result.final, result.final[1] ? 2 : 1, 0);
    return mr_op_concatenate(TENSORS(result.sequences[0], finals), 0);
}

static void recurrent_layers_take_any_strides_masks_dropout_and_initial_states(void **state)
{
    formula_check(*state, any_recurrent_layer, 80, OP_RECURRENT_GRADIENT, 2e-5);
}

/* Examples, positions, heads and width; sometimes laid out by heads, or a part of a wider tensor. */
static mr_tensor *any_heads(formula *self, mr_shape shape, mr_dtype dtype)
{
    const int *order = rig_between(self->rig, 0, 2) ? (const int[]){0, 1, 2, 3} : (const int[]){0, 3, 2, 1};
    int64_t margin = RIG_CHOOSE(self->rig, 0, 0, 3);
    mr_shape stored = shape;
    for (int axis = 0; axis < 4; axis++)
        stored.dims[order[axis]] = shape.dims[axis] + (axis == 3 ? margin : 0);
    mr_tensor *x = op_transpose(mr_op_cast(formula_input(self, stored, 1), dtype), order);
    return mr_op_slice(x, 3, margin, shape.dims[3], 1);
}

static mr_shape any_broadcast(formula *self, mr_shape shape)
{
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = rig_between(self->rig, 0, 2) ? shape.dims[axis] : 1;
    return shape;
}

/* None, or scattered zeros, or a stretch of them at one end, as floats or as bools. */
static mr_tensor *any_mask(formula *self, mr_shape shape)
{
    int64_t kind = rig_between(self->rig, 0, 5);
    if (kind > 2)
        return NULL;
    shape = any_broadcast(self, shape);
    mr_tensor *mask = formula_variable(self, shape, 1, 0.5F);
    int64_t length = shape.dims[shape.rank - 1];
    int64_t edge = rig_between(self->rig, 0, length);
    float *values = self->state.items + mask->variable.offset;
    for (int64_t i = 0; i < tensor_size(mask); i++)
        values[i] = kind == 2 ? fmaxf(values[i], 0) : (float)((i % length < edge) == kind);
    return rig_between(self->rig, 0, 1) ? mask : mr_op_cast(mask, MR_BOOL);
}

static mr_tensor *attention_in(formula *self, mr_dtype dtype)
{
    int64_t examples = RIG_CHOOSE(self->rig, 1, 1, 2);
    int64_t groups = RIG_CHOOSE(self->rig, 1, 2);
    int64_t heads = groups * RIG_CHOOSE(self->rig, 1, 1, 3);
    int64_t queries = RIG_CHOOSE(self->rig, 1, 7, 64, 65, 150);
    int64_t keys = RIG_CHOOSE(self->rig, 3, 64, 131, 200);
    int64_t width = RIG_CHOOSE(self->rig, 3, 16, 71);
    mr_shape scores = MR_SHAPE(examples, heads, queries, keys);
    attention_request request = {.causal = (causality)rig_between(self->rig, CAUSAL_NONE, CAUSAL_FROM_END)};
    request.empty = (empty_rows)rig_between(self->rig, EMPTY_ZEROS, EMPTY_PENALIZED);
    request.queries = any_heads(self, MR_SHAPE(examples, queries, heads, width), dtype);
    request.keys = any_heads(self, MR_SHAPE(examples, keys, groups, width), dtype);
    request.values =
        any_heads(self, MR_SHAPE(examples, keys, groups, RIG_CHOOSE(self->rig, 1, 16, 67)), dtype);
    request.query_mask = any_mask(self, MR_SHAPE(examples, queries));
    request.key_mask = any_mask(self, MR_SHAPE(examples, keys));
    request.mask = any_mask(self, scores);
    request.bias = rig_between(self->rig, 0, 1) ? formula_input(self, any_broadcast(self, scores), 2) : NULL;
    request.scale = rig_between(self->rig, 0, 2) ? 0 : 0.4;
    request.dropout = rig_between(self->rig, 0, 2) ? 0 : 0.3;
    request.random_key = graph_constant(&self->graph, MR_SHAPE(2), (const float[]){77, 12345});
    self->graph.precision = self->graph.abilities ? dtype : MR_FLOAT32;
    self->is_absolute = true;
    return op_attention(&request, NULL);
}

static mr_tensor *any_attention(formula *self)
{
    return attention_in(self, MR_FLOAT32);
}

static void attention_takes_any_lengths_strides_masks_bias_and_dropout(void **state)
{
    formula_check(*state, any_attention, 150, OP_ATTENTION_BIAS_GRADIENT, 1e-5);
}

/* Whole vectors and several blocks, so that keys are dealt to shares in several rounds. */
static mr_tensor *long_attention_in(formula *self, mr_dtype dtype)
{
    int64_t length = RIG_CHOOSE(self->rig, 320, 384, 409);
    int64_t width = RIG_CHOOSE(self->rig, 32, 48, 64, 128);
    attention_request request = {.causal = (causality)rig_between(self->rig, CAUSAL_NONE, CAUSAL_FROM_END)};
    request.queries = any_heads(self, MR_SHAPE(1, length - RIG_CHOOSE(self->rig, 0, 64), 2, width), dtype);
    request.keys = any_heads(self, MR_SHAPE(1, length, 1, width), dtype);
    request.values = any_heads(self, MR_SHAPE(1, length, 1, width), dtype);
    request.scale = rig_between(self->rig, 0, 3) ? 0 : -0.2;
    self->graph.precision = self->graph.abilities ? dtype : MR_FLOAT32;
    self->is_absolute = true;
    return op_attention(&request, NULL);
}

static mr_tensor *long_attention(formula *self)
{
    return long_attention_in(self, MR_FLOAT32);
}

static mr_tensor *long_bfloat16_attention(formula *self)
{
    return long_attention_in(self, MR_BFLOAT16);
}

static void long_attention_is_the_same_in_whole_groups_and_in_shares(void **state)
{
    formula_check(*state, long_attention, 8, OP_ATTENTION_GRADIENT, 1e-5);
    formula_check(*state, long_bfloat16_attention, 4, A_PAIRED_KERNEL, 0x1p-6);
}

static mr_tensor *float16_attention(formula *self)
{
    return attention_in(self, MR_FLOAT16);
}

static mr_tensor *bfloat16_attention(formula *self)
{
    return attention_in(self, MR_BFLOAT16);
}

static void narrow_attention_loses_only_its_last_digits(void **state)
{
    formula_check(*state, float16_attention, 25, OP_ATTENTION_GRADIENT, 0x1p-9);
    formula_check(*state, bfloat16_attention, 25, A_PAIRED_KERNEL, 0x1p-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(convolutions_take_strides_dilation_groups_and_any_channels),
        TEST(convolutions_take_few_channels_and_filters),
        TEST(bfloat16_instructions_give_exact_sums),
        TEST(depthwise_convolutions_take_any_window_and_multiplier),
        TEST(max_pooling_gives_ties_to_the_first_cell),
        TEST(average_pooling_is_a_depthwise_convolution),
        TEST(moments_are_accurate_far_from_zero),
        TEST(recurrent_layers_take_any_strides_masks_dropout_and_initial_states),
        TEST(attention_takes_any_lengths_strides_masks_bias_and_dropout),
        TEST(long_attention_is_the_same_in_whole_groups_and_in_shares),
        TEST(narrow_attention_loses_only_its_last_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
