/* Attention, claimed and not, against its formula in double precision. */
#include "tests/support/workbench.h"

#include "core/composites/composites.h"
#include "devices/cpu/cpu.h"

#include <math.h>

enum {
    EXAMPLES = 2,
    QUERIES = 70,
    KEYS = 150,
    HEADS = 4,
    GROUPS = 2,
    WIDTH = 5,
    VALUE_WIDTH = 3,
    RESULTS = EXAMPLES * QUERIES * HEADS * VALUE_WIDTH,
    STREAM = 1, /* that attention gets, after one other draw */
};

static const float random_key[] = {31, 4159};

typedef struct problem {
    float *queries, *keys, *values;
    float *bias;     /* heads, queries, keys */
    float *key_mask; /* examples, keys */
    causality causal;
    empty_rows empty;
    double dropout;
} problem;

/* The first example is padded at its end. The second is at its start, so some causal queries see nothing. */
static problem any_problem(fixture *test)
{
    problem self = {random_floats(test, EXAMPLES * QUERIES * HEADS * WIDTH, 1),
                    random_floats(test, EXAMPLES * KEYS * GROUPS * WIDTH, 2),
                    random_floats(test, EXAMPLES * KEYS * GROUPS * VALUE_WIDTH, 3),
                    random_floats(test, HEADS * QUERIES * KEYS, 4),
                    .key_mask = random_floats(test, EXAMPLES * KEYS, 5)};
    for (int key = 0; key < KEYS; key++) {
        self.key_mask[key] = key < 100;
        self.key_mask[KEYS + key] = key >= 90;
    }
    return self;
}

static bool sees(const problem *self, int example, int query, int key)
{
    int last = self->causal == CAUSAL_NONE       ? KEYS
               : self->causal == CAUSAL_FROM_END ? query + KEYS - QUERIES
                                                 : query;
    return key <= last && self->key_mask[example * KEYS + key] != 0;
}

static void find_weights(const problem *self, int example, int query, int head, double weights[KEYS])
{
    const float *row = self->queries + ((example * QUERIES + query) * HEADS + head) * WIDTH;
    double largest = -INFINITY;
    bool sees_any = false;
    for (int key = 0; key < KEYS; key++) {
        const float *column =
            self->keys + ((example * KEYS + key) * GROUPS + head / (HEADS / GROUPS)) * WIDTH;
        double score = self->bias[(head * QUERIES + query) * KEYS + key];
        for (int i = 0; i < WIDTH; i++)
            score += (double)row[i] * column[i] / sqrt(WIDTH);
        weights[key] = sees(self, example, query, key) ? score : -INFINITY;
        sees_any |= sees(self, example, query, key);
        largest = fmax(largest, weights[key]);
    }
    double sum = 0;
    for (int key = 0; key < KEYS; key++)
        sum += weights[key] = exp(weights[key] - largest);
    for (int key = 0; key < KEYS; key++)
        weights[key] = sees_any ? weights[key] / sum : self->empty == EMPTY_ZEROS ? 0 : 1.0 / KEYS;
}

static double expected_at(const problem *self, int index)
{
    int head = index / VALUE_WIDTH % HEADS;
    int query = index / VALUE_WIDTH / HEADS % QUERIES;
    int example = index / VALUE_WIDTH / HEADS / QUERIES;
    double weights[KEYS];
    find_weights(self, example, query, head, weights);
    double sum = 0;
    for (int key = 0; key < KEYS; key++) {
        int position = ((example * HEADS + head) * QUERIES + query) * KEYS + key;
        bool is_kept = random_element(random_key, STREAM, position) >= (float)self->dropout;
        int row = (example * KEYS + key) * GROUPS + head / (HEADS / GROUPS);
        sum += weights[key] * is_kept / (1 - self->dropout) *
               self->values[row * VALUE_WIDTH + index % VALUE_WIDTH];
    }
    return sum;
}

static attention_request request_for(workbench *bench, const problem *self)
{
    attention_request request = {.causal = self->causal, .empty = self->empty, .dropout = self->dropout};
    request.queries = workbench_input(bench, MR_SHAPE(EXAMPLES, QUERIES, HEADS, WIDTH), self->queries);
    request.keys = workbench_input(bench, MR_SHAPE(EXAMPLES, KEYS, GROUPS, WIDTH), self->keys);
    request.values = workbench_input(bench, MR_SHAPE(EXAMPLES, KEYS, GROUPS, VALUE_WIDTH), self->values);
    request.bias = workbench_input(bench, MR_SHAPE(HEADS, QUERIES, KEYS), self->bias);
    request.key_mask = workbench_input(bench, MR_SHAPE(EXAMPLES, KEYS), self->key_mask);
    request.random_key = workbench_input(bench, MR_SHAPE(2), random_key);
    op_random_uniform(request.random_key, MR_SHAPE(1));
    return request;
}

/* Returns how many of the results are NaN. */
static int check(fixture *test, const problem *self)
{
    double expected[RESULTS];
    int nans = 0;
    for (int i = 0; i < RESULTS; i++)
        nans += isnan(expected[i] = expected_at(self, i)) != 0;
    for (int claims = 0; claims < 2; claims++) {
        workbench bench;
        workbench_open(&bench, test);
        bench.graph.abilities = claims ? &cpu_abilities : NULL;
        attention_request request = request_for(&bench, self);
        mr_tensor *result = workbench_output(&bench, op_attention(&request, NULL));
        workbench_run(&bench);
        const float *got = workbench_values(&bench, result);
        for (int i = 0; i < RESULTS; i++)
            if (!(got[i] == expected[i] || fabs(got[i] - expected[i]) < 2e-6 ||
                  (isnan(got[i]) && isnan(expected[i]))))
                fail_msg("with claims %d, value %d is %.9g, expected %.9g", claims, i, got[i], expected[i]);
        workbench_close(&bench);
    }
    return nans;
}

static void it_follows_the_formula_with_either_alignment_and_any_empty_rows(void **state)
{
    problem self = any_problem(*state);
    for (self.causal = CAUSAL_NONE; self.causal <= CAUSAL_FROM_END; self.causal++)
        for (self.empty = EMPTY_ZEROS; self.empty <= EMPTY_PENALIZED; self.empty++)
            assert_int_equal(check(*state, &self), 0);
}

static void dropout_draws_the_next_stream_in_the_order_of_the_scores(void **state)
{
    problem self = any_problem(*state);
    self.dropout = 0.25;
    assert_int_equal(check(*state, &self), 0);
}

static void a_bias_of_minus_infinity_masks_keys_but_not_a_whole_row(void **state)
{
    problem self = any_problem(*state);
    for (int i = 0; i < HEADS * QUERIES * KEYS; i++)
        self.bias[i] = i % KEYS < 95 || i < KEYS ? -INFINITY : self.bias[i];
    assert_int_equal(check(*state, &self), EXAMPLES * VALUE_WIDTH);
}

static void what_is_not_finite_reaches_the_result_even_from_a_masked_value(void **state)
{
    problem self = any_problem(*state);
    self.values[(KEYS - 1) * GROUPS * VALUE_WIDTH] = INFINITY;
    assert_int_equal(check(*state, &self), QUERIES * HEADS / GROUPS);
    self = any_problem(*state);
    self.keys[0] = NAN;
    assert_int_equal(check(*state, &self), QUERIES * HEADS / GROUPS * VALUE_WIDTH);
    self = any_problem(*state);
    self.bias[95] = INFINITY;
    assert_int_equal(check(*state, &self), EXAMPLES * VALUE_WIDTH);
}

/* The first query sees only the first key, but its weights of 0 do not hide a NaN from the last. */
static void a_nan_in_the_gradient_of_the_result_reaches_even_masked_values(void **state)
{
    problem self = any_problem(*state);
    self.causal = CAUSAL_FROM_START;
    float upstream[RESULTS] = {NAN};
    workbench bench;
    workbench_open(&bench, *state);
    bench.graph.abilities = &cpu_abilities;
    attention_request request = request_for(&bench, &self);
    mr_tensor *result = op_attention(&request, NULL);
    mr_tensor *gradient;
    mr_tensor *loss = mr_op_multiply(result, workbench_input(&bench, result->shape, upstream));
    assert_true(graph_gradients(loss, &request.values, 1, &gradient));
    gradient = workbench_output(&bench, gradient);
    workbench_run(&bench);
    for (int i = 0; i < EXAMPLES * KEYS * GROUPS * VALUE_WIDTH; i++)
        assert_int_equal(isnan(workbench_values(&bench, gradient)[i]) != 0,
                         i < KEYS * GROUPS * VALUE_WIDTH && i % (GROUPS * VALUE_WIDTH) == 0);
    workbench_close(&bench);
}

static void neither_scores_nor_masks_are_stored_for_each_pair(void **state)
{
    enum {
        LENGTH = 2048
    };
    for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
        workbench bench;
        workbench_open(&bench, *state);
        bench.graph.precision = is_narrow ? MR_BFLOAT16 : MR_FLOAT32;
        mr_tensor *x = workbench_input(&bench, MR_SHAPE(1, LENGTH, 2, 4), NULL);
        mr_tensor *padding = mr_op_cast(workbench_input(&bench, MR_SHAPE(1, LENGTH), NULL), MR_BOOL);
        mr_tensor *result =
            mr_op_attention(x, x, x, .causal = true, .query_mask = padding, .key_mask = padding,
                            .mask = mr_op_broadcast_to(padding, MR_SHAPE(2, LENGTH, LENGTH)));
        mr_tensor *gradient;
        assert_true(graph_gradients(mr_op_square(result), &x, 1, &gradient));
        workbench_output(&bench, gradient);
        workbench_run(&bench);
        assert_true(bench.compiled.arena_bytes < LENGTH * LENGTH / 4);
        workbench_close(&bench);
    }
}

/* Each query sees only the first key, so its result is its dropout factor. */
static void positions_of_dropout_wrap_after_32_bits(void **state)
{
    const int64_t length = 65600;
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *key = workbench_input(&bench, MR_SHAPE(2), random_key);
    mr_tensor *ones = mr_op_broadcast_to(mr_op_scalar(key, 1), MR_SHAPE(1, length, 1, 1));
    mr_tensor *is_first = mr_op_equal(op_iota(key, length), mr_op_scalar(key, 0));
    attention_request request = {ones, ones, ones, .key_mask = is_first, .dropout = 0.5, .random_key = key};
    mr_tensor *result = workbench_output(&bench, op_attention(&request, NULL));
    workbench_run(&bench);
    for (int64_t i = 0; i < length; i++)
        assert_true(workbench_values(&bench, result)[i] ==
                    (random_element(random_key, 0, (uint32_t)(i * length)) < 0.5F ? 0 : 2));
    workbench_close(&bench);
}

static void operands_that_do_not_fit_are_refused(void **state)
{
    fixture *test = *state;
    workbench bench;
    workbench_open(&bench, test);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(1, 5, 3, 2), NULL);
    mr_tensor *two_heads = mr_op_slice(x, 2, 0, 2, 1);
    assert_null(mr_op_attention(x, two_heads, two_heads));
    assert_error(test->mr, "the groups divide the heads");
    assert_null(mr_op_attention(x, x));
    assert_error(test->mr, "values (batch, keys");
    assert_null(mr_op_attention(x, x, x, .mask = x));
    assert_error(test->mr, "mask", "does not broadcast");
    assert_null(mr_op_attention(x, x, x, .dropout = 0.1));
    assert_error(test->mr, ".builder");
    assert_null(mr_op_attention(x, x, x, .scale = NAN));
    assert_error(test->mr, "scale");
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_follows_the_formula_with_either_alignment_and_any_empty_rows),
        TEST(dropout_draws_the_next_stream_in_the_order_of_the_scores),
        TEST(a_bias_of_minus_infinity_masks_keys_but_not_a_whole_row),
        TEST(what_is_not_finite_reaches_the_result_even_from_a_masked_value),
        TEST(a_nan_in_the_gradient_of_the_result_reaches_even_masked_values),
        TEST(neither_scores_nor_masks_are_stored_for_each_pair),
        TEST(positions_of_dropout_wrap_after_32_bits),
        TEST(operands_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
