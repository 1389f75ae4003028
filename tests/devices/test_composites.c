/* What the CPU claims, with its gradients, against the definitions in primitives, on seeded
 * awkward shapes. */
#include "tests/devices/rig.h"

#include "core/compile/compile.h"
#include "core/composites/composites.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/tiling/plan.h"

#include <math.h>
#include <string.h>

/* A formula is built twice from the same random choices: once with the CPU's claims, and once with none. */
typedef struct formula {
    graph graph;
    rig *rig;
    LIST(float) state;
    LIST(mr_tensor *) inputs;
    LIST(mr_tensor *) outputs; /* variables */
    program program;
    bool is_paired;   /* its values are -1, 0 and 1, whose sums bfloat16 holds exactly */
    bool is_absolute; /* its outputs may be all zeros but for rounding, so errors count against the largest or
                         1 */
} formula;

typedef mr_tensor *formula_fn(formula *self);

static mr_tensor *variable(formula *self, mr_shape shape, float scale, float offset)
{
    mr_tensor *x = graph_variable(&self->graph, SPACE_STATE, (int64_t)self->state.count, shape);
    size_t end = self->state.count + mr_shape_size(shape);
    assert_true(
        arena_reserve(&self->graph.memory, &self->state.items, &self->state.capacity, end, sizeof(float)));
    while (self->state.count < end)
        self->state.items[self->state.count++] =
            offset + scale * (2 * random_uniform(&self->rig->random) - 1);
    return x;
}

static mr_tensor *input(formula *self, mr_shape shape, float scale)
{
    mr_tensor *x = variable(self, shape, scale, 0);
    assert_true(LIST_PUSH(&self->graph.memory, &self->inputs, x));
    return x;
}

static void keep(formula *self, mr_tensor *value)
{
    assert_string_equal(self->graph.memory.error->message, "");
    mr_tensor *home = variable(self, value->shape, 0, 0);
    assert_true(graph_assign(home, value) && LIST_PUSH(&self->graph.memory, &self->outputs, home));
}

static void build(formula *self, formula_fn *describe)
{
    mr_tensor *result = describe(self);
    keep(self, result);
    mr_tensor *gradients[16];
    mr_tensor *loss = mr_op_multiply(result, variable(self, result->shape, 1, 0));
    assert_true(graph_gradients(loss, self->inputs.items, self->inputs.count, gradients));
    for (size_t i = 0; i < self->inputs.count; i++)
        keep(self, gradients[i]);
    assert_true(program_compile(&self->program, &self->graph));
    for (size_t i = 0; self->is_paired && i < self->state.count; i++)
        self->state.items[i] = fmodf(roundf(1000 * self->state.items[i]), 2);
}

/* What a program may be expected to hold, besides a kernel of some operation. */
enum {
    A_CHAIN = OP_COUNT,
    A_PAIRED_KERNEL,
};

static size_t count_instructions(const program *compiled, int expected)
{
    size_t count = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++) {
        const instruction *kernel = &compiled->instructions.items[i];
        count += expected == A_CHAIN ? kernel->block.kind == BLOCK_CHAIN
                 : expected == A_PAIRED_KERNEL
                     ? kernel->op > OP_REDUCE && instruction_inputs(compiled, kernel)->dtype == MR_BFLOAT16
                     : (int)kernel->op == expected;
    }
    return count;
}

static void assert_near(const float *got, const float *expected, int64_t count, double tolerance)
{
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(expected[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - expected[i]) <= tolerance * largest))
            fail_msg("value %d is %.9g, expected %.9g", (int)i, got[i], expected[i]);
}

/* Some of the claimed programs must have the instruction `expected`. */
static void check(fixture *test, formula_fn *describe, int repeats, int expected, double tolerance)
{
    rig devices = rig_open(test);
    size_t seen = 0;
    for (int i = 0; i < repeats; i++) {
        formula both[2];
        for (int claims = 0; claims < 2; claims++) {
            devices.random = (random_stream){.key = i};
            both[claims] = (formula){
                .graph = {{.error = &test->error}, .abilities = claims ? &cpu_abilities : NULL}, &devices};
            build(&both[claims], describe);
        }
        seen += count_instructions(&both[1].program, expected);
        arena *memory = &both[0].graph.memory;
        const float *defined = rig_run(&devices, memory, RIG_SETS - 1, &both[0].program, both[0].state.items,
                                       both[0].state.count);
        for (int set = 0; set < (both[1].is_paired ? RIG_PAIRED_SET + 1 : RIG_SETS); set++) {
            const float *got =
                rig_run(&devices, memory, set, &both[1].program, both[1].state.items, both[1].state.count);
            for (size_t j = 0; j < both[0].outputs.count; j++) {
                const mr_tensor *output = both[0].outputs.items[j];
                int64_t start = output->variable.offset;
                if (both[0].is_absolute)
                    assert_near(got + start, defined + start, tensor_size(output), tolerance);
                else
                    assert_close(got + start, defined + start, tensor_size(output), tolerance);
            }
        }
        for (int claims = 0; claims < 2; claims++) {
            program_free(&both[claims].program);
            arena_free(&both[claims].graph.memory);
        }
    }
    assert_true(seen > 0);
    rig_close(&devices);
}

/* Images that the window fits, sometimes with zeros around them. */
static mr_tensor *images_for(formula *self, window_request *request, int64_t channels, int64_t spare)
{
    mr_shape shape = MR_SHAPE(rig_between(self->rig, 1, 3), 0, 0, channels);
    request->same = rig_between(self->rig, 0, 1);
    for (int axis = 0; axis < 2; axis++)
        shape.dims[axis + 1] = 1 + rig_between(self->rig, 0, spare) +
                               (request->same ? 0 : (request->size[axis] - 1) * request->dilation[axis]);
    mr_tensor *images = input(self, shape, 1);
    for (int axis = 1; axis <= 2 && !rig_between(self->rig, 0, 2); axis++) {
        int64_t before = rig_between(self->rig, 0, 4);
        images = mr_op_pad(images, axis, before, rig_between(self->rig, 0, 2));
    }
    return images;
}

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

static mr_tensor *convolve(formula *self, mr_tensor *images, window_request request, int64_t filters,
                           int groups)
{
    mr_shape kernel = MR_SHAPE(request.size[0], request.size[1], tensor_dim(images, 3) / groups, filters);
    return op_convolution(images, input(self, kernel, sqrtf(3.0F * filters / mr_shape_size(kernel))), request,
                          groups);
}

static mr_tensor *any_convolution(formula *self)
{
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 1, 2, 3);
    mr_tensor *images = images_for(self, &request, groups * RIG_CHOOSE(self->rig, 1, 3, 16, 21), 12);
    return convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 1, 5, 32, 67), groups);
}

/* In groups that are transposed in several bundles, or on images of several bands. */
static mr_tensor *narrow_convolution(formula *self)
{
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 19);
    mr_tensor *images =
        images_for(self, &request, groups * RIG_CHOOSE(self->rig, 2, 3, 7), groups > 1 ? 20 : 120);
    return convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 1, 2, 3, 4, 9), groups);
}

static void convolutions_take_few_channels_and_filters(void **state)
{
    check(*state, narrow_convolution, 24, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static void convolutions_take_strides_dilation_groups_and_any_channels(void **state)
{
    check(*state, any_convolution, 120, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static void use_pairs(formula *self)
{
    self->is_paired = true;
    if (!self->graph.abilities)
        return;
    self->graph.abilities = &cpu_abilities_with_pairs;
    self->graph.precision = MR_BFLOAT16;
}

static mr_tensor *paired_convolution(formula *self)
{
    use_pairs(self);
    window_request request = any_window(self);
    int groups = RIG_CHOOSE(self->rig, 1, 1, 1, 2, 3);
    mr_tensor *images = images_for(self, &request, groups * RIG_CHOOSE(self->rig, 2, 3, 16, 26), 12);
    return convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 2, 5, 32, 70), groups);
}

/* Sometimes transposed, and sometimes a part of a wider one. */
static mr_tensor *any_matrices(formula *self, int64_t count, int64_t rows, int64_t columns)
{
    bool is_transposed = rig_between(self->rig, 0, 1);
    int64_t width = is_transposed ? rows : columns;
    int64_t margin = RIG_CHOOSE(self->rig, 0, 0, 1, 2);
    mr_tensor *x = input(self, MR_SHAPE(count, rows + columns - width, width + margin), 1);
    x = mr_op_slice(mr_op_cast(x, self->graph.precision), 2, margin, width, 1);
    return is_transposed ? op_transpose(x, (const int[]){0, 2, 1}) : x;
}

static mr_tensor *paired_product(formula *self)
{
    use_pairs(self);
    int64_t count = RIG_CHOOSE(self->rig, 1, 1, 3);
    int64_t depth = RIG_CHOOSE(self->rig, 1, 2, 7, 64, 514, 601);
    mr_tensor *a = any_matrices(self, count, RIG_CHOOSE(self->rig, 1, 6, 33, 100, 400), depth);
    return mr_op_matmul(a, any_matrices(self, count, depth, RIG_CHOOSE(self->rig, 1, 10, 64, 67)));
}

static mr_tensor *paired_chain(formula *self)
{
    use_pairs(self);
    mr_tensor *x = input(self, MR_SHAPE(17, 31, 31, 40), 1);
    x = convolve(self, x, (window_request){{2, 2}, {1, 1}, {1, 1}, true}, 40, 40);
    return convolve(self, x, (window_request){{RIG_CHOOSE(self->rig, 1, 2), 1}, {1, 1}, {1, 1}, true}, 10, 1);
}

static void bfloat16_instructions_give_exact_sums(void **state)
{
    check(*state, paired_convolution, 60, A_PAIRED_KERNEL, 0);
    check(*state, paired_product, 60, A_PAIRED_KERNEL, 0);
    check(*state, paired_chain, 3, A_CHAIN, 0);
}

static mr_tensor *three_by_three(formula *self)
{
    window_request request = {{3, 3}, {1, 1}, {1, 1}, false};
    mr_tensor *images = images_for(self, &request, RIG_CHOOSE(self->rig, 24, 35, 64), 34);
    return convolve(self, images, request, RIG_CHOOSE(self->rig, 25, 32, 150), 1);
}

static mr_tensor *three_by_three_in_narrow_groups(formula *self)
{
    window_request request = {{3, 3}, {1, 1}, {1, 1}, false};
    int groups = RIG_CHOOSE(self->rig, 1, 2, 3);
    mr_tensor *images = images_for(self, &request, groups * RIG_CHOOSE(self->rig, 8, 16, 19), 34);
    return convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 9, 16, 40), groups);
}

/* The result has fewer squares than the input. */
static mr_tensor *three_by_three_on_small_images(formula *self)
{
    int64_t height = RIG_CHOOSE(self->rig, 6, 9, 13);
    mr_tensor *images = input(self, MR_SHAPE(35, height, 10, RIG_CHOOSE(self->rig, 16, 70)), 1);
    return convolve(self, images, (window_request){{3, 3}, {1, 1}, {1, 1}, false}, 20, 1);
}

/* The kernel's gradient has several ranges of squares. */
static mr_tensor *three_by_three_on_large_images(formula *self)
{
    mr_tensor *images = input(self, MR_SHAPE(3, 50, 45, 12), 1);
    return convolve(self, images, (window_request){{3, 3}, {1, 1}, {1, 1}, true}, 20, 1);
}

static void winograds_method_loses_little_accuracy(void **state)
{
    check(*state, three_by_three, 20, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
    check(*state, three_by_three_in_narrow_groups, 12, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
    check(*state, three_by_three_on_small_images, 4, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
    check(*state, three_by_three_on_large_images, 1, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
}

static mr_tensor *any_depthwise(formula *self)
{
    window_request request = any_window(self);
    int channels = RIG_CHOOSE(self->rig, 1, 3, 16, 45);
    mr_tensor *images = images_for(self, &request, channels, 30);
    return convolve(self, images, request, channels * RIG_CHOOSE(self->rig, 1, 1, 2), channels);
}

static void depthwise_convolutions_take_any_window_and_multiplier(void **state)
{
    check(*state, any_depthwise, 80, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static mr_tensor *any_max_pool(formula *self)
{
    window_request request = any_window(self);
    request.dilation[0] = request.dilation[1] = 1;
    if (!rig_between(self->rig, 0, 2))
        memcpy(request.stride, request.size, sizeof request.stride);
    mr_tensor *images = images_for(self, &request, RIG_CHOOSE(self->rig, 1, 3, 16, 45), 30);
    float *values = self->state.items;
    for (size_t i = 0; i < self->state.count; i++)
        values[i] = roundf(2 * values[i]);
    return op_max_pool(images, request);
}

static void max_pooling_gives_ties_to_the_first_cell(void **state)
{
    check(*state, any_max_pool, 80, OP_MAX_POOL_GRADIENT, 1e-6);
}

static mr_tensor *any_average_pool(formula *self)
{
    window_request request = any_window(self);
    request.dilation[0] = request.dilation[1] = 1;
    return op_average_pool(images_for(self, &request, RIG_CHOOSE(self->rig, 1, 19), 12), request);
}

static void average_pooling_is_a_depthwise_convolution(void **state)
{
    check(*state, any_average_pool, 30, OP_CONVOLUTION, 1e-6);
}

static mr_tensor *normalize(formula *self, mr_tensor *x)
{
    mr_tensor *gamma = mr_op_affine(input(self, MR_SHAPE(tensor_dim(x, -1)), 0.3F), 1, 1);
    batch_norm result = op_batch_norm(x, gamma, input(self, MR_SHAPE(tensor_dim(x, -1)), 0.3F), 1e-3);
    keep(self, result.variance);
    return result.output;
}

static mr_tensor *far_from_zero(formula *self)
{
    int64_t rows = RIG_CHOOSE(self->rig, 5, 17, 300, 4001);
    mr_tensor *x = input(self, MR_SHAPE(rows, RIG_CHOOSE(self->rig, 1, 3, 32, 70)), 1);
    /* A shift changes nothing, so the definition works near zero, where its own plain sums are accurate. */
    mr_tensor *far = mr_op_affine(x, 1, 100);
    return normalize(self, self->graph.abilities ? far : mr_op_affine(far, 1, -100));
}

static void moments_are_accurate_far_from_zero(void **state)
{
    check(*state, far_from_zero, 30, OP_MOMENTS, 3e-4);
}

static mr_tensor *maybe_input(formula *self, mr_shape shape)
{
    return rig_between(self->rig, 0, 3) ? input(self, shape, 1) : NULL;
}

static mr_tensor *maybe_dropout(formula *self, int64_t examples, int64_t width)
{
    return rig_between(self->rig, 0, 1) ? variable(self, MR_SHAPE(examples, width), 1, 1) : NULL;
}

/* Steps, examples and features, which are stored in any order, and may be reversed or get no gradient. */
static mr_tensor *any_sequence(formula *self, mr_shape shape)
{
    static const int orders[][3] = {{0, 1, 2}, {1, 0, 2}, {2, 1, 0}};
    const int *order = orders[rig_between(self->rig, 0, 2)];
    mr_shape stored = MR_SHAPE(shape.dims[order[0]], shape.dims[order[1]], shape.dims[order[2]]);
    mr_tensor *x = rig_between(self->rig, 0, 3) ? input(self, stored, 1) : variable(self, stored, 1, 0);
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
        gated->mask = mr_op_floor(variable(self, MR_SHAPE(shape.dims[0], examples), 0.5F, 1.2F));
    for (int i = 0; i < (blocks == 4 ? 2 : 1); i++)
        gated->initial[i] = maybe_input(self, MR_SHAPE(RIG_CHOOSE(self->rig, examples, examples, 1), units));

    size_t activations = self->inputs.count;
    request.kernel = input(self, MR_SHAPE(features, blocks * units), 2 / sqrtf(features));
    gated->recurrent_kernel = input(self, MR_SHAPE(units, blocks * units), 1 / sqrtf(units));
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
    check(*state, any_recurrent_layer, 80, OP_RECURRENT_GRADIENT, 2e-5);
}

/* Examples, positions, heads and width; sometimes laid out by heads, or a part of a wider tensor. */
static mr_tensor *any_heads(formula *self, mr_shape shape, mr_dtype dtype)
{
    const int *order = rig_between(self->rig, 0, 2) ? (const int[]){0, 1, 2, 3} : (const int[]){0, 3, 2, 1};
    int64_t margin = RIG_CHOOSE(self->rig, 0, 0, 3);
    mr_shape stored = shape;
    for (int axis = 0; axis < 4; axis++)
        stored.dims[order[axis]] = shape.dims[axis] + (axis == 3 ? margin : 0);
    mr_tensor *x = op_transpose(mr_op_cast(input(self, stored, 1), dtype), order);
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
    mr_tensor *mask = variable(self, shape, 1, 0.5F);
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
    request.bias = rig_between(self->rig, 0, 1) ? input(self, any_broadcast(self, scores), 2) : NULL;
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
    check(*state, any_attention, 150, OP_ATTENTION_BIAS_GRADIENT, 1e-5);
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
    check(*state, float16_attention, 25, OP_ATTENTION_GRADIENT, 0x1p-9);
    check(*state, bfloat16_attention, 25, A_PAIRED_KERNEL, 0x1p-6);
}

/* Its activations are smooth, since a rounding error could tip a kink either way. */
static mr_tensor *residual_block(formula *self)
{
    const window_request pointwise = {{1, 1}, {1, 1}, {1, 1}, true};
    const window_request spatial = {{3, 3}, {1, 1}, {1, 1}, true};
    int64_t examples = RIG_CHOOSE(self->rig, 16, 18);
    mr_tensor *x = input(self, MR_SHAPE(examples, 30, 31, 5), 1);
    x = mr_op_tanh(normalize(self, convolve(self, x, spatial, 40, 1)));
    mr_tensor *y = mr_op_tanh(normalize(self, convolve(self, x, spatial, 40, examples == 16 ? 1 : 40)));
    y = convolve(self, y, pointwise, 40, 1);
    y = mr_op_multiply(y, input(self, MR_SHAPE(examples, 1, 1, 40), 1));
    y = mr_op_tanh(mr_op_add(normalize(self, y), x));
    y = convolve(self, y, (window_request){{2, 2}, {2, 2}, {1, 1}, false}, 7, 1);
    return op_average_pool(mr_op_add(y, input(self, MR_SHAPE(7), 1)), spatial);
}

static void chains_give_what_whole_instructions_give(void **state)
{
    check(*state, residual_block, 3, A_CHAIN, 5e-5);
}

/* Something like attention. Reversing the batch makes one part need another. */
static mr_tensor *attention_block(formula *self)
{
    int64_t examples = 17;
    mr_tensor *x = input(self, MR_SHAPE(examples, 130, 24), 1);
    mr_tensor *heads[2];
    for (int i = 0; i < 2; i++) {
        heads[i] = mr_op_matmul(x, input(self, MR_SHAPE(24, 24), 0.3F));
        heads[i] =
            op_transpose(mr_op_reshape(heads[i], MR_SHAPE(examples, 130, 2, 12)), (const int[]){0, 2, 1, 3});
    }
    mr_tensor *scores = mr_op_matmul(heads[0], op_transpose(heads[1], (const int[]){0, 1, 3, 2}));
    scores = mr_op_add(scores, input(self, MR_SHAPE(130, 130), 1));
    mr_tensor *weights = mr_op_sigmoid(scores);
    keep(self, mr_op_matmul(weights, heads[0]));
    mr_tensor *reversed = mr_op_slice(weights, 0, examples - 1, examples, -1);
    return mr_op_matmul(mr_op_softmax(mr_op_add(weights, reversed), -1), heads[1]);
}

static void chains_take_batched_products_and_stop_where_examples_mix(void **state)
{
    check(*state, attention_block, 1, A_CHAIN, 2e-5);
}

static void normalized_activations_are_not_kept_for_the_backward_pass(void **state)
{
    enum {
        LAYERS = 7
    };
    fixture *test = *state;
    rig seeded = {0};
    formula self = {.graph = {.memory = {.error = &test->error}}, &seeded};
    mr_tensor *x = variable(&self, MR_SHAPE(8192, 32), 1, 0);
    for (int i = 0; i < LAYERS; i++)
        x = mr_op_relu(
            op_batch_norm(mr_op_matmul(x, input(&self, MR_SHAPE(32, 32), 1)), NULL, NULL, 1e-3).output);
    mr_tensor *gradients[LAYERS];
    assert_true(graph_gradients(mr_op_square(x), self.inputs.items, LAYERS, gradients));
    for (int i = 0; i < LAYERS; i++)
        keep(&self, gradients[i]);
    assert_true(program_compile(&self.program, &self.graph));
    assert_true(self.program.arena_bytes / 4 <
                (LAYERS + 5) * tensor_size(x)); /* keeping them would take 2 a layer */
    program_free(&self.program);
    arena_free(&self.graph.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(convolutions_take_strides_dilation_groups_and_any_channels),
        TEST(convolutions_take_few_channels_and_filters),
        TEST(bfloat16_instructions_give_exact_sums),
        TEST(winograds_method_loses_little_accuracy),
        TEST(depthwise_convolutions_take_any_window_and_multiplier),
        TEST(max_pooling_gives_ties_to_the_first_cell),
        TEST(average_pooling_is_a_depthwise_convolution),
        TEST(moments_are_accurate_far_from_zero),
        TEST(recurrent_layers_take_any_strides_masks_dropout_and_initial_states),
        TEST(attention_takes_any_lengths_strides_masks_bias_and_dropout),
        TEST(narrow_attention_loses_only_its_last_digits),
        TEST(chains_give_what_whole_instructions_give),
        TEST(chains_take_batched_products_and_stop_where_examples_mix),
        TEST(normalized_activations_are_not_kept_for_the_backward_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
