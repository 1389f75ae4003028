/* Chains and epilogues, against the same instructions run one by one. */
#include "tests/devices/formula.h"

#include <math.h>

/* Its activations are smooth, since a rounding error could tip a kink either way. */
static mr_tensor *residual_block(formula *self)
{
    const window_request pointwise = {{1, 1}, {1, 1}, {1, 1}, true};
    const window_request spatial = {{3, 3}, {1, 1}, {1, 1}, true};
    int64_t examples = RIG_CHOOSE(self->rig, 16, 18);
    mr_tensor *x = formula_input(self, MR_SHAPE(examples, 30, 31, 5), 1);
    x = mr_op_tanh(formula_normalize(self, formula_convolve(self, x, spatial, 40, 1)));
    mr_tensor *y =
        mr_op_tanh(formula_normalize(self, formula_convolve(self, x, spatial, 40, examples == 16 ? 1 : 40)));
    y = formula_convolve(self, y, pointwise, 40, 1);
    y = mr_op_multiply(y, formula_input(self, MR_SHAPE(examples, 1, 1, 40), 1));
    y = mr_op_tanh(mr_op_add(formula_normalize(self, y), x));
    y = formula_convolve(self, y, (window_request){{2, 2}, {2, 2}, {1, 1}, false}, 7, 1);
    return op_average_pool(mr_op_add(y, formula_input(self, MR_SHAPE(7), 1)), spatial);
}

static void chains_give_what_whole_instructions_give(void **state)
{
    formula_check(*state, residual_block, 3, A_CHAIN, 5e-5);
}

/* Its few distinct values keep away from the kinks, which a rounding error could tip either way. */
static mr_tensor *normalized_and_clipped(formula *self, mr_shape shape, double highest)
{
    size_t first = self->state.count;
    mr_tensor *x = formula_input(self, shape, 4);
    for (size_t i = first; i < self->state.count; i++)
        self->state.items[i] = roundf(self->state.items[i]);
    self->is_absolute = true; /* most gradients are those of a closed gate */
    return mr_op_clip(formula_normalize(self, x), 0, highest);
}

/* Small layers in between keep the activation from being stored, as those of a real network do. */
static mr_tensor *depthwise_layer(formula *self, mr_tensor *x, window_request request)
{
    int64_t channels = tensor_dim(x, 3);
    mr_tensor *y = formula_normalize(self, formula_convolve(self, x, request, channels, (int)channels));
    for (int i = 0; i < 2; i++)
        y = mr_op_matmul(y, formula_variable(self, MR_SHAPE(tensor_dim(y, 3), 3), 0.3F, 0));
    return y;
}

static mr_tensor *separable_block(formula *self)
{
    static const window_request requests[] = {
        {{3, 3}, {1, 1}, {1, 1}, true}, {{3, 3}, {2, 2}, {1, 1}, true}, {{5, 2}, {2, 3}, {1, 1}, false},
        {{3, 1}, {1, 1}, {2, 1}, true}, {{4, 3}, {1, 1}, {1, 1}, true},
    };
    mr_shape shape = MR_SHAPE(16, rig_between(self->rig, 33, 34), 31, 48);
    mr_tensor *x = normalized_and_clipped(self, shape, self->number % 2 ? INFINITY : 1.1);
    return depthwise_layer(self, x, requests[self->number % COUNT_OF(requests)]);
}

static void a_depthwise_convolution_takes_its_gradients_with_those_of_its_normalized_input(void **state)
{
    formula_check(*state, separable_block, 5, JOINED_DEPTHWISE_GRADIENTS, 2e-5);
}

/* Its 2^22 values are the fewest that are streamed. */
static mr_tensor *huge_separable_block(formula *self)
{
    mr_tensor *x = normalized_and_clipped(self, MR_SHAPE(64, 64, 64, 16), INFINITY);
    return depthwise_layer(self, x, (window_request){{2, 2}, {2, 3}, {1, 1}, false});
}

static void a_gradient_that_no_cache_holds_goes_straight_to_memory(void **state)
{
    formula_check(*state, huge_separable_block, 1, JOINED_DEPTHWISE_GRADIENTS, 2e-5);
}

/* Either the activation or its gradient has another reader. */
static mr_tensor *separable_block_with_branch(formula *self)
{
    mr_tensor *x = normalized_and_clipped(self, MR_SHAPE(16, 32, 33, 32), 1.1);
    mr_tensor *branch =
        mr_op_matmul(self->number ? mr_op_stop_gradient(x) : x, formula_input(self, MR_SHAPE(32, 3), 0.3F));
    return mr_op_add(branch, depthwise_layer(self, x, (window_request){{3, 3}, {1, 1}, {1, 1}, true}));
}

static void a_depthwise_convolution_leaves_its_input_to_a_branch(void **state)
{
    formula_check(*state, separable_block_with_branch, 2, A_CHAIN, 2e-5);
}

/* Something like attention. Reversing the batch makes one part need another. */
static mr_tensor *attention_block(formula *self)
{
    int64_t examples = 17;
    mr_tensor *x = formula_input(self, MR_SHAPE(examples, 130, 24), 1);
    mr_tensor *heads[2];
    for (int i = 0; i < 2; i++) {
        heads[i] = mr_op_matmul(x, formula_input(self, MR_SHAPE(24, 24), 0.3F));
        heads[i] =
            op_transpose(mr_op_reshape(heads[i], MR_SHAPE(examples, 130, 2, 12)), (const int[]){0, 2, 1, 3});
    }
    mr_tensor *scores = mr_op_matmul(heads[0], op_transpose(heads[1], (const int[]){0, 1, 3, 2}));
    scores = mr_op_add(scores, formula_input(self, MR_SHAPE(130, 130), 1));
    mr_tensor *weights = mr_op_sigmoid(scores);
    formula_keep(self, mr_op_matmul(weights, heads[0]));
    mr_tensor *reversed = mr_op_slice(weights, 0, examples - 1, examples, -1);
    return mr_op_matmul(mr_op_softmax(mr_op_add(weights, reversed), -1), heads[1]);
}

static void chains_take_batched_products_and_stop_where_examples_mix(void **state)
{
    formula_check(*state, attention_block, 1, A_CHAIN, 2e-5);
}

static void normalized_activations_are_not_kept_for_the_backward_pass(void **state)
{
    enum {
        LAYERS = 7
    };
    fixture *test = *state;
    rig seeded = {0};
    formula self = {.graph = {.memory = {.error = &test->error}}, &seeded};
    mr_tensor *x = formula_variable(&self, MR_SHAPE(8192, 32), 1, 0);
    for (int i = 0; i < LAYERS; i++)
        x = mr_op_relu(
            op_batch_norm(mr_op_matmul(x, formula_input(&self, MR_SHAPE(32, 32), 1)), NULL, NULL, 1e-3)
                .output);
    mr_tensor *gradients[LAYERS];
    assert_true(graph_gradients(mr_op_square(x), self.inputs.items, LAYERS, gradients));
    for (int i = 0; i < LAYERS; i++)
        formula_keep(&self, gradients[i]);
    assert_true(program_compile(&self.program, &self.graph));
    assert_true(self.program.arena_bytes / 4 <
                (LAYERS + 5) * tensor_size(x)); /* keeping them would take 2 a layer */
    program_free(&self.program);
    arena_free(&self.graph.memory);
}

/* A mean over the examples ends a chain, so its operand is stored whole. */
static mr_tensor *less_mean(mr_tensor *x)
{
    return mr_op_subtract(x, op_mean_axes(x, 1U << 0));
}

static mr_tensor *centred_layers(formula *self)
{
    mr_tensor *x = formula_variable(self, MR_SHAPE(16 * 820, 41), 1, 0);
    for (int i = 0; i < 3; i++)
        x = less_mean(mr_op_tanh(mr_op_matmul(x, formula_variable(self, MR_SHAPE(41, 41), 0.3F, 0))));
    return x;
}

static void a_chain_writes_over_what_it_has_read_for_the_last_time(void **state)
{
    fixture *test = *state;
    rig seeded = {0};
    formula self = {.graph = {{.error = &test->error}, .abilities = &cpu_abilities}, &seeded};
    mr_tensor *x = centred_layers(&self);
    formula_keep(&self, x);
    assert_true(program_compile(&self.program, &self.graph));
    assert_in_range(self.program.arena_bytes / 4, tensor_size(x), 3 * tensor_size(x) / 2);
    program_free(&self.program);
    arena_free(&self.graph.memory);
    formula_check(test, centred_layers, 1, A_CHAIN, 2e-5);
}

/* Every example reads all the offsets, which are just as many as the results. */
static mr_tensor *offsets_of_the_results_size(formula *self)
{
    mr_tensor *offsets = less_mean(mr_op_tanh(formula_variable(self, MR_SHAPE(256, 64), 1, 0)));
    formula_keep(self, op_mean_axes(offsets, 1U << 0));
    mr_tensor *x = mr_op_tanh(mr_op_add(formula_variable(self, MR_SHAPE(64, 256, 64), 1, 0), offsets));
    self->is_absolute = true;
    return less_mean(mr_op_tanh(mr_op_matmul(x, formula_variable(self, MR_SHAPE(64, 1), 0.3F, 0))));
}

static void a_chain_does_not_write_over_what_all_its_parts_read(void **state)
{
    formula_check(*state, offsets_of_the_results_size, 1, A_CHAIN, 2e-5);
}

/* Statistics of each row, then weights for each column. The rows may be too short to be run one by one. */
static mr_tensor *normalized_rows(formula *self)
{
    int64_t width = RIG_CHOOSE(self->rig, 3, 136, 256, 1000);
    mr_tensor *x = formula_input(self, MR_SHAPE(3, 16 * (12000 / width + 1), width), 1);
    mr_tensor *centred = mr_op_subtract(x, op_mean_axes(x, 1U << 2));
    mr_tensor *spread = mr_op_affine(op_mean_axes(mr_op_square(centred), 1U << 2), 1, 0.1);
    x = mr_op_multiply(mr_op_multiply(centred, op_rsqrt(spread)), formula_input(self, MR_SHAPE(width), 1));
    return mr_op_softmax(x, -1);
}

static void chains_take_reductions_along_rows(void **state)
{
    formula_check(*state, normalized_rows, 5, A_CHAIN, 5e-5);
}

static mr_tensor *dense(formula *self, mr_tensor *x, int64_t units)
{
    x = mr_op_matmul(x, formula_input(self, MR_SHAPE(tensor_dim(x, -1), units), 0.1F));
    return mr_op_add(x, formula_input(self, MR_SHAPE(units), 1));
}

/* The depth takes one block or two, and the widths end in whole blocks, vectors or neither. */
static mr_tensor *feed_forward(formula *self)
{
    int64_t width = RIG_CHOOSE(self->rig, 20, 259);
    mr_tensor *x = formula_input(self, MR_SHAPE(rig_between(self->rig, 507, 560), width), 1);
    mr_tensor *hidden = mr_op_tanh(dense(self, x, RIG_CHOOSE(self->rig, 272, 384, 390, 448)));
    return mr_op_add(dense(self, hidden, width), x);
}

static void products_apply_biases_activations_and_residuals_and_sum_their_gradients(void **state)
{
    formula_check(*state, feed_forward, 4, AN_EPILOGUE, 2e-5);
}

/* The product's rows are too short for an epilogue, and so few that many threads cut its depth. */
static mr_tensor *narrow_and_deep(formula *self)
{
    mr_tensor *x = formula_input(self, MR_SHAPE(2619, 5), 1);
    return dense(self, dense(self, x, RIG_CHOOSE(self->rig, 52, 64, 100)), 300);
}

static void an_expression_that_follows_a_product_sees_all_its_partial_sums(void **state)
{
    formula_check(*state, narrow_and_deep, 3, AN_EPILOGUE, 2e-5);
}

static mr_tensor *few_units(formula *self)
{
    mr_tensor *x = mr_op_tanh(dense(self, formula_variable(self, MR_SHAPE(16 * 820, 2), 1, 0), 41));
    return dense(self, x, RIG_CHOOSE(self->rig, 1, 3, 16, 21));
}

static void a_chain_sums_the_gradient_of_a_layer_with_few_units(void **state)
{
    formula_check(*state, few_units, 4, A_CHAIN, 2e-5);
}

enum {
    TOKENS = 512,
    VOCABULARY = 1 << 14,
};

static mr_tensor *vocabulary_loss(formula *self)
{
    mr_tensor *logits = dense(self, formula_input(self, MR_SHAPE(TOKENS, 33), 1), VOCABULARY);
    mr_tensor *largest = mr_op_stop_gradient(op_max_axes(logits, 1U << 1));
    return mr_op_add(mr_op_log(op_sum_axes(mr_op_exp(mr_op_subtract(logits, largest)), 1U << 1)), largest);
}

static void a_vocabulary_takes_its_rows_in_turns(void **state)
{
    formula_check(*state, vocabulary_loss, 1, A_CHAIN_IN_TURNS, 2e-5);
}

/* Each layer must keep its product, but neither its SiLU nor the sigmoid in that. */
static void layers_before_a_vocabulary_keep_only_their_products(void **state)
{
    enum {
        LAYERS = 60,
        ROWS = 1024,
        WIDTH = 256,
    };
    fixture *test = *state;
    graph g = {.memory = {.error = &test->error}, .abilities = &cpu_abilities};
    mr_tensor *x = graph_variable(&g, SPACE_FEED, 0, MR_SHAPE(ROWS, WIDTH));
    mr_tensor *kernel = graph_variable(&g, SPACE_STATE, 0, MR_SHAPE(WIDTH, WIDTH));
    for (int i = 0; i < LAYERS; i++) {
        x = mr_op_matmul(x, kernel);
        x = mr_op_multiply(x, mr_op_sigmoid(x));
    }
    mr_tensor *head = graph_variable(&g, SPACE_FIRST_FREE, 0, MR_SHAPE(WIDTH, VOCABULARY));
    mr_tensor *gradient;
    program compiled = {0};
    assert_true(graph_gradients(mr_op_exp(mr_op_matmul(x, head)), &kernel, 1, &gradient));
    assert_true(graph_assign(graph_variable(&g, SPACE_RESULT, 0, kernel->shape), gradient));
    assert_true(program_compile(&compiled, &g));
    assert_true(compiled.arena_bytes / 4 < (LAYERS + 15) * tensor_size(x));
    program_free(&compiled);
    arena_free(&g.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(chains_give_what_whole_instructions_give),
        TEST(a_depthwise_convolution_takes_its_gradients_with_those_of_its_normalized_input),
        TEST(a_gradient_that_no_cache_holds_goes_straight_to_memory),
        TEST(a_depthwise_convolution_leaves_its_input_to_a_branch),
        TEST(chains_take_batched_products_and_stop_where_examples_mix),
        TEST(normalized_activations_are_not_kept_for_the_backward_pass),
        TEST(a_chain_writes_over_what_it_has_read_for_the_last_time),
        TEST(a_chain_does_not_write_over_what_all_its_parts_read),
        TEST(chains_take_reductions_along_rows),
        TEST(products_apply_biases_activations_and_residuals_and_sum_their_gradients),
        TEST(an_expression_that_follows_a_product_sees_all_its_partial_sums),
        TEST(a_chain_sums_the_gradient_of_a_layer_with_few_units),
        TEST(a_vocabulary_takes_its_rows_in_turns),
        TEST(layers_before_a_vocabulary_keep_only_their_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
