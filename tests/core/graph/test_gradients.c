/* Every gradient rule agrees with finite differences, which are taken in double precision. */
#include "tests/core/graph/evaluation.h"

#include "core/composites/composites.h"
#include "devices/cpu/cpu.h"

#include <math.h>

enum {
    MOST_INPUTS = 4
};

/* A formula in inputs whose values are in [-1, 1). It has one of the three functions. */
typedef struct formula {
    const char *name;
    mr_shape shapes[MOST_INPUTS];
    mr_tensor *(*unary)(mr_tensor *x);
    mr_tensor *(*binary)(mr_tensor *a, mr_tensor *b);
    mr_tensor *(*general)(mr_tensor *const *x);
} formula;

/* clang-format off */
#define SHAPE(...) {sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}}
#define UNARY(function, ...) {#function, {SHAPE(__VA_ARGS__)}, .unary = (function)}
#define BINARY(function, a, b) {#function, {a, b}, .binary = (function)}
#define GENERAL(function, ...) {#function, {__VA_ARGS__}, .general = (function)}
/* clang-format on */

static mr_tensor *positive(mr_tensor *x)
{
    return mr_op_affine(x, 1, 1.5);
}

static mr_tensor *roots_and_logarithms(mr_tensor *x)
{
    x = positive(x);
    return op_stack(TENSORS(mr_op_sqrt(x), op_rsqrt(x), mr_op_log(x), mr_op_log1p(x)), 0);
}

static mr_tensor *quotients_and_powers(mr_tensor *a, mr_tensor *b)
{
    mr_tensor *cube = mr_op_power(mr_op_subtract(a, b), mr_op_scalar(a, 3));
    return op_stack(TENSORS(mr_op_divide(a, positive(b)), op_divide_or_zero(a, mr_op_relu(b)),
                            mr_op_power(positive(a), b), cube),
                    -1);
}

static mr_tensor *clipped(mr_tensor *x)
{
    return op_stack(
        TENSORS(mr_op_clip(x, -0.5, 0.4), mr_op_clip(x, -INFINITY, 0), mr_op_clip(x, -INFINITY, INFINITY)),
        1);
}

static mr_tensor *chosen(mr_tensor *const *x)
{
    return mr_op_where(mr_op_relu(x[0]), x[1], x[2]);
}

static mr_tensor *flattened(mr_tensor *const *parts, size_t count)
{
    mr_tensor *flat[8];
    for (size_t i = 0; i < count; i++)
        flat[i] = mr_op_reshape(parts[i], MR_SHAPE(MR_UNKNOWN));
    return mr_op_concatenate(flat, count, 0);
}

static mr_tensor *reductions(mr_tensor *x)
{
    return flattened(TENSORS(mr_op_sum(x, 1), mr_op_mean(x, 0), mr_op_max(x, -1), mr_op_max(x, MR_ALL_AXES),
                             op_sum_axes(x, 5), mr_op_argmax(x, 1)));
}

static mr_tensor *softmaxes(mr_tensor *x)
{
    return flattened(TENSORS(mr_op_softmax(x, -1), mr_op_softmax(x, 0), mr_op_log_softmax(x, 1)));
}

static mr_tensor *rearranged(mr_tensor *x)
{
    x = op_transpose(x, (const int[]){2, 0, 1});
    x = mr_op_broadcast_to(mr_op_expand_dims(x, 1), MR_SHAPE(2, 4, 3, 2, 3));
    return mr_op_pad(mr_op_pad(mr_op_reshape(x, MR_SHAPE(12, 12)), 0, 1, 2), 1, 3, 0);
}

static mr_tensor *overlapping_slices(mr_tensor *x)
{
    return flattened(TENSORS(mr_op_slice(x, 1, 6, 3, -2), mr_op_slice(x, 1, 0, 4, 1),
                             mr_op_slice(x, 1, 2, 5, 1), mr_op_slice(x, 0, 2, 3, -1), x));
}

static mr_tensor *slices_that_tile(mr_tensor *x)
{
    return flattened(
        TENSORS(mr_op_slice(x, 1, 3, 4, 1), mr_op_slice(x, 1, 0, 1, 1), mr_op_slice(x, 1, 1, 2, 1)));
}

static mr_tensor *joined(mr_tensor *a, mr_tensor *b)
{
    return mr_op_concatenate(TENSORS(a, b, a), 1);
}

static mr_tensor *transposed_product(mr_tensor *a, mr_tensor *b)
{
    return mr_op_matmul(op_transpose(a, (const int[]){1, 0}), mr_op_slice(b, 1, 4, 3, -2));
}

static mr_tensor *taken_and_scattered(mr_tensor *table)
{
    mr_tensor *indices = mr_op_constant(table, MR_SHAPE(4), (const float[]){3, 0, 3, 1});
    return flattened(TENSORS(mr_op_take(table, indices), op_scatter_add(table, indices, 5)));
}

static mr_tensor *unfolded_and_folded(mr_tensor *images)
{
    window sliding = {
        {tensor_dim(images, 1), tensor_dim(images, 2)}, {3, 2}, {2, 3}, {2, 1}, {1, 2}, {1, 1}, .fill = 0.5F};
    mr_tensor *windows = op_unfold(images, sliding);
    return op_fold(mr_op_sin(windows), sliding);
}

static mr_tensor *convolved(mr_tensor *images, mr_tensor *kernel)
{
    int groups = (int)(tensor_dim(images, 3) / tensor_dim(kernel, 2));
    mr_tensor *padded = mr_op_pad(mr_op_pad(images, 1, 1, 2), 2, 0, 1);
    return flattened(TENSORS(
        op_convolution(images, kernel, (window_request){.stride = {1, 1}, .same = true}, groups),
        op_convolution(images, kernel, (window_request){.stride = {1, 1}, .dilation = {2, 1}}, groups),
        op_convolution(padded, kernel, (window_request){.stride = {2, 3}, .same = true}, groups)));
}

static mr_tensor *pooled(mr_tensor *images)
{
    window_request valid = {.size = {2, 2}, .stride = {2, 2}};
    window_request same = {.size = {3, 2}, .stride = {2, 1}, .same = true};
    mr_tensor *padded = mr_op_pad(images, 1, 1, 1);
    return flattened(TENSORS(op_max_pool(images, valid), op_max_pool(images, same),
                             op_max_pool(padded, valid), op_average_pool(images, valid),
                             op_average_pool(padded, same)));
}

static mr_tensor *batch_normalized(mr_tensor *const *x)
{
    return op_batch_norm(x[0], x[1], x[2], 1e-3).output;
}

static mr_tensor *normalized(mr_tensor *const *x)
{
    return op_normalize(x[0], x[1], positive(x[2]), x[3], x[1], 1e-3);
}

static mr_tensor *convolution_block(mr_tensor *const *x)
{
    mr_tensor *y = op_convolution(x[0], x[1], (window_request){.stride = {1, 1}, .same = true}, 1);
    y = mr_op_add(op_batch_norm(mr_op_add(y, x[3]), x[2], x[3], 1e-3).output, x[0]);
    return op_max_pool(mr_op_relu(y), (window_request){.size = {2, 2}, .stride = {2, 2}});
}

static mr_tensor *recurrent(mr_tensor *const *x)
{
    gated_request request = {
        x[0], x[1], {x[2], x[3]}, .activation = mr_op_tanh, .recurrent_activation = mr_op_sigmoid};
    if (x[2]) {
        request.mask = mr_op_constant(x[0], MR_SHAPE(3, 2), (const float[]){1, 0, 1, 1, 1, 0});
        request.dropout = mr_op_constant(x[0], MR_SHAPE(2, 2), (const float[]){2, 0, 2, 2});
    }
    recurrence_result result = op_lstm(&request);
    return flattened(TENSORS(result.sequences[0], result.final[0], result.final[1]));
}

/* Only one that resets after has a bias. */
static mr_tensor *gated_recurrent(mr_tensor *const *x)
{
    gru_request request = {
        {x[0], x[1], {x[2]}, .activation = mr_op_tanh, .recurrent_activation = mr_op_sigmoid},
        x[3] != NULL,
        x[3]};
    request.gated.mask = mr_op_constant(x[0], MR_SHAPE(3, 2), (const float[]){1, 0, 1, 1, 1, 0});
    request.gated.dropout = mr_op_constant(x[0], MR_SHAPE(2, 2), (const float[]){2, 0, 2, 2});
    recurrence_result result = op_gru(&request);
    return flattened(TENSORS(result.sequences[0], result.final[0]));
}

/* The kernels' width chooses the cell. */
static mr_tensor *recurrent_layer(mr_tensor *const *x)
{
    recurrent_request request = {.inputs = x[0], .kernel = x[1], .bias = x[3]};
    request.steps.gated = (gated_request){
        .recurrent_kernel = x[2], .activation = mr_op_tanh, .recurrent_activation = mr_op_sigmoid};
    recurrence_result result = op_recurrent(&request);
    return flattened(TENSORS(result.sequences[0], result.final[0]));
}

/* Grouped heads, a bias, and masks that leave a query no key. */
static mr_tensor *attended(mr_tensor *const *x)
{
    mr_tensor *results[2];
    attention_request request = {x[0], x[1], x[2], .bias = x[3], .causal = CAUSAL_FROM_END};
    request.key_mask = mr_op_less(mr_op_scalar(x[0], 3), op_iota(x[0], tensor_dim(x[1], 1)));
    for (request.empty = EMPTY_ZEROS; request.empty <= EMPTY_UNIFORM; request.empty++)
        results[request.empty] = op_attention(&request, NULL);
    return flattened(results, COUNT_OF(results));
}

/* Two states that swap, a product with a weight, a bias, a clipped value and a second sequence. */
static mr_tensor *gated_step(mr_tensor *const *inputs, mr_tensor **states, void *weights)
{
    mr_tensor *const *x = weights;
    mr_tensor *sum = mr_op_add(mr_op_add(mr_op_matmul(states[0], x[1]), x[3]), inputs[0]);
    mr_tensor *next = mr_op_multiply(mr_op_tanh(sum), mr_op_clip(mr_op_add(states[1], inputs[1]), -0.7, 0.7));
    states[1] = states[0];
    states[0] = next;
    return mr_op_matmul(next, op_transpose(x[1], (const int[]){1, 0}));
}

static mr_tensor *scanned_either_way(mr_tensor *const *x, bool reverse)
{
    mr_tensor *states[] = {x[2], mr_op_cos(x[2])};
    mr_tensor *other = mr_op_slice(mr_op_sin(x[0]), 2, 1, 1, 1);
    mr_tensor *outputs = mr_op_scan(x[0], gated_step, states, 2, &other, 1, reverse, (void *)x);
    return flattened(TENSORS(outputs, states[1]));
}

static mr_tensor *scanned(mr_tensor *const *x)
{
    return scanned_either_way(x, false);
}

static mr_tensor *scanned_backward(mr_tensor *const *x)
{
    return scanned_either_way(x, true);
}

/* An int32 state picks the row of a table. */
static mr_tensor *counting_step(mr_tensor *const *inputs, mr_tensor **states, void *table)
{
    mr_tensor *row = mr_op_take(table, states[0]);
    states[0] = mr_op_minimum(mr_op_affine(states[0], 1, 1), mr_op_scalar(row, 2));
    return mr_op_multiply(mr_op_sin(row), inputs[0]);
}

static mr_tensor *scanned_with_a_table(mr_tensor *x, mr_tensor *table)
{
    mr_tensor *place = mr_op_cast(mr_op_constant(x, MR_SHAPE(2), (const float[]){0, 1}), MR_INT32);
    return mr_op_scan(x, counting_step, &place, 1, .user_data = table);
}

static mr_tensor *damped_step(mr_tensor *const *inputs, mr_tensor **states, void *factor)
{
    return states[0] = mr_op_sin(mr_op_add(mr_op_multiply(states[0], factor), inputs[0]));
}

static mr_tensor *step_that_scans(mr_tensor *const *inputs, mr_tensor **states, void *factor)
{
    return mr_op_scan(inputs[0], damped_step, states, 1, .user_data = mr_op_multiply(factor, states[0]));
}

static mr_tensor *scanned_twice(mr_tensor *const *x)
{
    mr_tensor *state = x[1];
    return mr_op_scan(x[0], step_that_scans, &state, 1, .user_data = x[2]);
}

static mr_tensor *gelu_slope(mr_tensor *x)
{
    return op_map(SCALAR_GELU_SLOPE, MR_FLOAT32, TENSORS(x));
}

static mr_tensor *whole_powers(mr_tensor *x)
{
    mr_tensor *second = mr_op_power(x, mr_op_scalar(x, 2));
    mr_tensor *sum = mr_op_add(second, mr_op_power(x, mr_op_scalar(x, 4)));
    return mr_op_add(sum, mr_op_power(x, mr_op_scalar(x, 5)));
}

static const formula formulas[] = {
    UNARY(op_copy, 7),
    UNARY(mr_op_negative, 7),
    UNARY(mr_op_abs, 7),
    UNARY(mr_op_sign, 7),
    UNARY(mr_op_floor, 7),
    UNARY(mr_op_square, 7),
    UNARY(mr_op_exp, 7),
    UNARY(mr_op_sin, 7),
    UNARY(mr_op_cos, 7),
    UNARY(mr_op_tanh, 7),
    UNARY(mr_op_sigmoid, 7),
    UNARY(mr_op_erf, 7),
    UNARY(op_gelu, 7),
    UNARY(gelu_slope, 7),
    UNARY(whole_powers, 7),
    UNARY(mr_op_relu, 7),
    UNARY(op_softplus, 7),
    UNARY(roots_and_logarithms, 7),
    UNARY(clipped, 19),
    BINARY(mr_op_add, SHAPE(3, 1, 4), SHAPE(2, 1)),
    BINARY(mr_op_subtract, SHAPE(1), SHAPE(2, 5)),
    BINARY(mr_op_multiply, SHAPE(3, 4), SHAPE(4)),
    BINARY(mr_op_maximum, SHAPE(3, 4), SHAPE(3, 1)),
    BINARY(mr_op_minimum, SHAPE(3, 4), SHAPE(3, 4)),
    BINARY(mr_op_less, SHAPE(4), SHAPE(4)),
    BINARY(mr_op_less_equal, SHAPE(4), SHAPE(4)),
    BINARY(mr_op_equal, SHAPE(4), SHAPE(4)),
    BINARY(quotients_and_powers, SHAPE(3, 4), SHAPE(4)),
    GENERAL(chosen, SHAPE(3, 4), SHAPE(4), SHAPE(3, 1)),
    UNARY(reductions, 2, 3, 4),
    UNARY(softmaxes, 2, 3, 4),
    UNARY(rearranged, 2, 3, 4),
    UNARY(overlapping_slices, 3, 7),
    UNARY(slices_that_tile, 3, 7),
    BINARY(joined, SHAPE(2, 3, 2), SHAPE(2, 1, 2)),
    BINARY(mr_op_matmul, SHAPE(2, 3, 4), SHAPE(4, 5)),
    BINARY(mr_op_matmul, SHAPE(2, 2, 3, 4), SHAPE(2, 2, 4, 2)),
    BINARY(mr_op_matmul, SHAPE(1, 4), SHAPE(4, 1)),
    BINARY(mr_op_matmul, SHAPE(3, 1), SHAPE(1, 2)),
    BINARY(transposed_product, SHAPE(3, 2), SHAPE(3, 5)),
    UNARY(taken_and_scattered, 4, 3),
    UNARY(unfolded_and_folded, 2, 5, 4, 2),
    BINARY(convolved, SHAPE(2, 5, 4, 2), SHAPE(3, 2, 2, 3)),
    BINARY(convolved, SHAPE(1, 3, 4, 3), SHAPE(1, 1, 3, 2)),
    BINARY(convolved, SHAPE(1, 4, 3, 4), SHAPE(2, 2, 2, 6)),
    BINARY(convolved, SHAPE(1, 5, 3, 3), SHAPE(3, 3, 1, 3)),
    BINARY(convolved, SHAPE(1, 4, 3, 2), SHAPE(2, 3, 1, 4)),
    UNARY(pooled, 2, 5, 4, 2),
    GENERAL(batch_normalized, SHAPE(2, 3, 2, 3), SHAPE(3), SHAPE(3)),
    GENERAL(batch_normalized, SHAPE(5, 2)),
    GENERAL(batch_normalized, SHAPE(5, 1), SHAPE(1)),
    GENERAL(normalized, SHAPE(4, 3), SHAPE(3), SHAPE(3), SHAPE(3)),
    GENERAL(convolution_block, SHAPE(2, 4, 4, 2), SHAPE(3, 3, 2, 2), SHAPE(2), SHAPE(2)),
    GENERAL(attended, SHAPE(1, 11, 2, 2), SHAPE(1, 13, 1, 2), SHAPE(1, 13, 1, 3), SHAPE(2, 1, 13)),
    GENERAL(recurrent, SHAPE(3, 2, 8), SHAPE(2, 8)),
    GENERAL(scanned, SHAPE(2, 4, 3), SHAPE(3, 3), SHAPE(2, 3), SHAPE(3)),
    GENERAL(scanned, SHAPE(1, 1, 2), SHAPE(2, 2), SHAPE(1, 2), SHAPE(2)),
    GENERAL(scanned_backward, SHAPE(2, 4, 3), SHAPE(3, 3), SHAPE(2, 3), SHAPE(3)),
    BINARY(scanned_with_a_table, SHAPE(2, 4, 3), SHAPE(3, 3)),
    GENERAL(scanned_twice, SHAPE(2, 3, 4, 2), SHAPE(2, 2), SHAPE(2)),
    GENERAL(recurrent, SHAPE(3, 2, 8), SHAPE(2, 8), SHAPE(2, 2), SHAPE(2, 2)),
    GENERAL(gated_recurrent, SHAPE(3, 2, 6), SHAPE(2, 6)),
    GENERAL(gated_recurrent, SHAPE(3, 2, 6), SHAPE(2, 6), SHAPE(2, 2), SHAPE(6)),
    GENERAL(recurrent_layer, SHAPE(3, 2, 3), SHAPE(3, 2), SHAPE(2, 2), SHAPE(2)),
    GENERAL(recurrent_layer, SHAPE(3, 2, 3), SHAPE(3, 6), SHAPE(2, 6)),
    GENERAL(recurrent_layer, SHAPE(3, 2, 3), SHAPE(3, 8), SHAPE(2, 8), SHAPE(8)),
};

/* A formula's graph, with the gradients of a weighted sum of its result. */
typedef struct trial {
    workbench bench;
    size_t count;
    mr_tensor *inputs[MOST_INPUTS], *gradients[MOST_INPUTS];
    mr_tensor *result, *loss;
} trial;

static void trial_open(trial *self, fixture *test, const formula *chosen_formula, const abilities *claims)
{
    *self = (trial){0};
    workbench_open(&self->bench, test);
    self->bench.graph.abilities = claims;
    mr_tensor **x = self->inputs;
    for (const mr_shape *shape = chosen_formula->shapes; self->count < MOST_INPUTS && shape->rank; shape++) {
        const float *values = random_floats(test, (size_t)mr_shape_size(*shape), self->count);
        x[self->count++] = workbench_input(&self->bench, *shape, values);
    }
    self->result = chosen_formula->unary    ? chosen_formula->unary(x[0])
                   : chosen_formula->binary ? chosen_formula->binary(x[0], x[1])
                                            : chosen_formula->general(x);
    const float *weights = random_floats(test, (size_t)tensor_size(self->result), MOST_INPUTS);
    self->loss = mr_op_multiply(self->result, mr_op_constant(x[0], mr_tensor_shape(self->result), weights));
    self->loss = mr_op_sum(self->loss, MR_ALL_AXES);
    graph_gradients(self->loss, x, self->count, self->gradients);
    assert_ok(test->mr);
}

static double loss_with(fixture *test, const trial *definition, double *state, int64_t index, double change)
{
    arena scratch = {.error = &test->error};
    double before = state[index];
    state[index] += change;
    double loss = *evaluate(&scratch, definition->loss, state)[definition->loss->id];
    state[index] = before;
    arena_free(&scratch);
    return loss;
}

static double *differences(fixture *test, const trial *definition, double *state, const mr_tensor *x)
{
    const double step = 1e-7;
    double *slopes = arena_allocate(&test->memory, (size_t)tensor_size(x), sizeof *slopes);
    double base = loss_with(test, definition, state, 0, 0);
    for (int64_t i = 0; i < tensor_size(x); i++)
        slopes[i] = (loss_with(test, definition, state, x->variable.offset + i, step) - base) / step;
    return slopes;
}

static void run_trial(trial *self)
{
    self->result = workbench_output(&self->bench, self->result);
    for (size_t i = 0; i < self->count; i++) {
        assert_true(shape_equal(self->gradients[i]->shape, self->inputs[i]->shape));
        self->gradients[i] = workbench_output(&self->bench, self->gradients[i]);
    }
    workbench_run(&self->bench);
}

static void check_formula(fixture *test, const formula *checked)
{
    trial definition;
    trial claimed;
    trial_open(&definition, test, checked, NULL);
    trial_open(&claimed, test, checked, &cpu_abilities);
    double *state = state_in_doubles(&test->memory, &definition.bench);
    const double *result = evaluate(&test->memory, definition.loss, state)[definition.result->id];
    run_trial(&definition);
    run_trial(&claimed);
    assert_holds(&definition.bench, definition.result, result, 1e-5, checked->name);
    assert_holds(&claimed.bench, claimed.result, result, 1e-5, checked->name);
    for (size_t i = 0; i < definition.count; i++) {
        const double *slopes = differences(test, &definition, state, definition.inputs[i]);
        assert_holds(&definition.bench, definition.gradients[i], slopes, 2e-5, checked->name);
        assert_holds(&claimed.bench, claimed.gradients[i], slopes, 2e-5, checked->name);
    }
    workbench_close(&definition.bench);
    workbench_close(&claimed.bench);
}

static void gradients_match_finite_differences_claimed_or_not(void **state)
{
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        check_formula(*state, &formulas[i]);
}

static bool claim_everything(const abilities *self, const mr_tensor *composite)
{
    return self && composite;
}

/* A device that notes a pooling's cells has no use for the other gradient. */
static bool claim_all_but_cells(const abilities *self, const mr_tensor *composite)
{
    return self && composite->op != OP_POOL_CELLS;
}

static void the_formulas_leave_no_operation_out(void **state)
{
    bool operations[OP_COUNT] = {/* none of these can have a gradient */
                                 [OP_RANDOM] = true,
                                 [OP_STORE_ROWS] = true,
                                 [OP_UNIQUE] = true};
    bool scalars[SCALAR_COUNT] = {
        /* and finite differences cannot see through rounding */
        [SCALAR_INPUT] = true,       [SCALAR_CONSTANT] = true,       [SCALAR_TO_FLOAT16] = true,
        [SCALAR_TO_BFLOAT16] = true, [SCALAR_DITHER_FLOAT16] = true, [SCALAR_DITHER_BFLOAT16] = true};
    for (int op = SCALAR_ADD_INTEGERS; op <= SCALAR_EQUAL_INTEGERS; op++)
        scalars[op] = true;
    scalars[SCALAR_TO_INTEGER] = scalars[SCALAR_FROM_INTEGER] = true;
    for (size_t i = 0; i < 2 * COUNT_OF(formulas); i++) {
        trial all;
        trial_open(&all, *state, &formulas[i / 2],
                   &(abilities){.claims = i % 2 ? claim_all_but_cells : claim_everything});
        for (size_t id = 0; id < all.bench.graph.tensors.count; id++) {
            const mr_tensor *x = all.bench.graph.tensors.items[id];
            bool is_forward = id <= all.result->id;
            operations[x->op] |= is_forward || x->op > OP_RANDOM;
            if (is_forward && x->op == OP_MAP)
                scalars[x->scalar] = true;
        }
        workbench_close(&all.bench);
    }
    for (int op = 0; op < OP_COUNT; op++)
        if (!operations[op])
            fail_msg("add a formula that uses operation %d", op);
    for (int op = 0; op < SCALAR_COUNT; op++)
        if (!scalars[op])
            fail_msg("add a formula that uses scalar operation %d", op);
}

static mr_tensor *larger_than_zero(mr_tensor *x)
{
    return mr_op_maximum(x, mr_op_scalar(x, 0));
}

static mr_tensor *largest(mr_tensor *x)
{
    return mr_op_max(x, 0);
}

static mr_tensor *largest_in_window(mr_tensor *x)
{
    return op_max_pool(mr_op_reshape(x, MR_SHAPE(1, 1, 2, 1)),
                       (window_request){.size = {1, 2}, .stride = {1, 2}});
}

static mr_tensor *to_the_power_of_zero(mr_tensor *x)
{
    return mr_op_power(x, mr_op_scalar(x, 0));
}

static mr_tensor *stopped(mr_tensor *x)
{
    return mr_op_stop_gradient(mr_op_exp(x));
}

static mr_tensor *divided_by_itself(mr_tensor *x)
{
    return op_divide_or_zero(x, x);
}

/* Differences cannot tell these, so the answers are conventions: those of millrace/ops.h, then Keras's. */
static void ties_and_corners_follow_the_conventions(void **state)
{
    static const struct {
        mr_tensor *(*function)(mr_tensor *x);
        double at_two_zeros[2];
    } corners[] = {
        {mr_op_relu, {0, 0}},           {mr_op_abs, {0, 0}},   {op_softplus, {0.5, 0.5}},
        {larger_than_zero, {1, 1}},     {largest, {0.5, 0.5}}, {largest_in_window, {1, 0}},
        {to_the_power_of_zero, {0, 0}}, {stopped, {0, 0}},     {divided_by_itself, {0, 0}},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(corners); i++) {
        workbench bench;
        workbench_open(&bench, *state);
        bench.graph.abilities = i % 2 ? &cpu_abilities : NULL;
        mr_tensor *x = workbench_input(&bench, MR_SHAPE(2), NULL);
        mr_tensor *gradient = NULL;
        graph_gradients(corners[i / 2].function(x), &x, 1, &gradient);
        gradient = workbench_output(&bench, gradient);
        workbench_run(&bench);
        assert_holds(&bench, gradient, corners[i / 2].at_two_zeros, 1e-6, "a corner");
        workbench_close(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gradients_match_finite_differences_claimed_or_not),
        TEST(the_formulas_leave_no_operation_out),
        TEST(ties_and_corners_follow_the_conventions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
