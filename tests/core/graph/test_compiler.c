/* A compiled program does what its graph means, with few instructions and little memory. */
#include "tests/core/graph/evaluation.h"

#include "core/base/random.h"

#include <math.h>

enum {
    VARIABLES = 4,
};

/* A random graph while it grows. Its values stay near 1, so that rounding does not build up. */
typedef struct thicket {
    workbench bench;
    random_stream random;
    LIST(mr_tensor *) tensors;
    int64_t fewest_values, most_values; /* of a tensor that is grown further */
} thicket;

static int64_t below(thicket *self, int64_t limit)
{
    return (int64_t)random_below(&self->random, (uint64_t)limit);
}

/* Mostly one of the newest, so that chains form. */
static mr_tensor *any_tensor(thicket *self)
{
    int64_t count = (int64_t)self->tensors.count;
    return self->tensors.items[count - 1 - below(self, below(self, 3) && count > 3 ? 3 : count)];
}

static int any_axis(thicket *self, const mr_tensor *x)
{
    return (int)below(self, x->shape.rank);
}

/* One of the same size as x, in its shape. */
static mr_tensor *partner(thicket *self, mr_tensor *x)
{
    for (int attempt = 0; attempt < 20; attempt++) {
        mr_tensor *other = any_tensor(self);
        if (tensor_size(other) == tensor_size(x))
            return mr_op_reshape(other, x->shape);
    }
    return x;
}

static mr_tensor *mapped(thicket *self, mr_tensor *x)
{
    mr_tensor *(*const functions[])(mr_tensor *) = {mr_op_negative, mr_op_sin, mr_op_tanh,
                                                    mr_op_relu,     op_copy,   mr_op_stop_gradient};
    return functions[below(self, COUNT_OF(functions))](x);
}

static mr_tensor *combined(thicket *self, mr_tensor *x)
{
    mr_tensor *(*const functions[])(mr_tensor *, mr_tensor *) = {mr_op_add, mr_op_subtract, mr_op_multiply,
                                                                 mr_op_maximum};
    mr_tensor *other = partner(self, x);
    if (below(self, 4) == 0)
        other = mr_op_slice(other, any_axis(self, x), 0, 1, 1);
    mr_tensor *both = functions[below(self, COUNT_OF(functions))](x, other);
    return mr_op_clip(mr_op_affine(both, 0.7, 0.1), -1, 1);
}

static mr_tensor *reduced(thicket *self, mr_tensor *x)
{
    unsigned axes = (unsigned)below(self, 1 << x->shape.rank);
    mr_tensor *y = (below(self, 2) ? op_mean_axes : op_max_axes)(x, axes);
    int64_t use = below(self, 3);
    return use == 0 ? y : use == 1 ? mr_op_broadcast_to(y, x->shape) : mr_op_sin(mr_op_subtract(x, y));
}

static mr_tensor *reshaped(thicket *self, mr_tensor *x)
{
    mr_shape shape = {.rank = 1 + (int)below(self, 4)};
    int64_t left = tensor_size(x);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = axis == shape.rank - 1 ? left : 1 + below(self, 6);
        shape.dims[axis] = left % size ? 1 : size;
        left /= shape.dims[axis];
    }
    return mr_op_reshape(x, shape);
}

static mr_tensor *transposed(thicket *self, mr_tensor *x)
{
    int order[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int64_t other = below(self, axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    return op_transpose(x, order);
}

static mr_tensor *sliced(thicket *self, mr_tensor *x)
{
    int axis = any_axis(self, x);
    int64_t size = x->shape.dims[axis];
    if (below(self, 2))
        return mr_op_slice(x, axis, size - 1, size, -1);
    int64_t start = below(self, size);
    int64_t stride = 1 + below(self, 2);
    int64_t count = 1 + below(self, (size - 1 - start) / stride + 1);
    mr_tensor *part = mr_op_slice(x, axis, start, count, stride);
    int64_t before = below(self, size - count + 1);
    return below(self, 2) ? part : mr_op_pad(part, axis, before, size - count - before);
}

static mr_tensor *joined(thicket *self, mr_tensor *x)
{
    mr_tensor *other = partner(self, x);
    return mr_op_concatenate(TENSORS(x, other), any_axis(self, x));
}

static mr_tensor *multiplied(thicket *self, mr_tensor *x)
{
    int64_t width = tensor_dim(x, -1);
    if (width > 8)
        return x;
    mr_tensor *rows = mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, width));
    mr_tensor *square = mr_op_matmul(op_transpose(rows, (const int[]){1, 0}), partner(self, rows));
    return mr_op_matmul(mr_op_affine(rows, 1 / (double)tensor_size(x), 0), square);
}

static mr_tensor *projected(thicket *self, mr_tensor *x)
{
    int64_t width = tensor_dim(x, -1);
    if (width > 8 || x->shape.rank < 2)
        return x;
    float matrix[8 * 8];
    for (size_t i = 0; i < COUNT_OF(matrix); i++)
        matrix[i] = (float)((2 * random_uniform(&self->random) - 1) / sqrt((double)width));
    return mr_op_tanh(mr_op_matmul(x, mr_op_constant(x, MR_SHAPE(width, width), matrix)));
}

static void grow(thicket *self)
{
    mr_tensor *(*const growths[])(thicket *, mr_tensor *) = {
        mapped,     mapped, combined, combined,   combined,  reduced,   reshaped,
        transposed, sliced, joined,   multiplied, projected, projected, projected};
    mr_tensor *x = any_tensor(self);
    x = growths[below(self, COUNT_OF(growths))](self, x);
    assert_ok(self->bench.context);
    if (tensor_size(x) >= self->fewest_values && tensor_size(x) <= self->most_values)
        assert_true(LIST_PUSH(&self->bench.graph.memory, &self->tensors, x));
}

typedef struct assignment {
    mr_tensor *variable, *value;
} assignment;

/* Returns how many chains the program had. */
static int check_random_graph(fixture *test, uint64_t seed, mr_shape shape, int64_t most_growths)
{
    int64_t size = mr_shape_size(shape);
    thicket self = {.random = {.key = seed}, .fewest_values = size / 100, .most_values = size + 200};
    workbench_open(&self.bench, test);
    arena *memory = &self.bench.graph.memory;
    assignment assignments[2 * VARIABLES];
    for (size_t i = 0; i < VARIABLES; i++) {
        mr_tensor *variable = workbench_input(&self.bench, shape, NULL);
        for (int64_t j = 0; j < size; j++)
            workbench_values(&self.bench, variable)[j] = (float)(2 * random_uniform(&self.random) - 1);
        assignments[i] = (assignment){variable, variable};
        assert_true(LIST_PUSH(memory, &self.tensors, variable));
    }
    /* Assigning as the graph grows leaves some variables to be read after their new values exist. */
    for (size_t i = 0; i < VARIABLES; i++) {
        for (int64_t left = below(&self, 1 + most_growths); left > 0; left--)
            grow(&self);
        if (below(&self, 5)) {
            assignments[i].value = partner(&self, assignments[i].variable);
            assert_true(graph_assign(assignments[i].variable, assignments[i].value));
        }
        mr_tensor *shown = any_tensor(&self);
        assignments[VARIABLES + i] = (assignment){workbench_output(&self.bench, shown), shown};
    }
    const graph *g = &self.bench.graph;
    double **values =
        evaluate(memory, g->tensors.items[g->tensors.count - 1], state_in_doubles(memory, &self.bench));
    const double *expected[COUNT_OF(assignments)]; /* found now, since compiling changes ids */
    for (size_t i = 0; i < COUNT_OF(assignments); i++)
        expected[i] = values[assignments[i].value->id];
    workbench_run(&self.bench);
    const char *name = arena_format(memory, "seed %d", (int)seed);
    for (size_t i = 0; i < COUNT_OF(assignments); i++)
        assert_holds(&self.bench, assignments[i].variable, expected[i], 1e-5, name);
    int chains = 0;
    for (size_t i = 0; i < self.bench.compiled.instructions.count; i++)
        chains += self.bench.compiled.instructions.items[i].block.kind == BLOCK_CHAIN;
    workbench_close(&self.bench);
    return chains;
}

static void random_graphs_run_as_they_read(void **state)
{
    for (int64_t seed = 0; seed < 2000; seed++)
        check_random_graph(*state, (uint64_t)seed, MR_SHAPE(1 + seed % 3, 4, 1 + seed % 7), seed % 23);
}

/* These are large enough to be run in parts, and for tensors to be computed twice. */
static void large_random_graphs_run_as_they_read(void **state)
{
    int chains = 0;
    for (uint64_t seed = 0; seed < 4; seed++)
        chains += check_random_graph(*state, seed, MR_SHAPE(32, 2048, 8), 6);
    assert_true(chains > 0);
}

static void variables_can_swap_and_turn_in_place(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *a = workbench_input(&bench, MR_SHAPE(2, 2), (const float[]){1, 2, 3, 4});
    mr_tensor *b = workbench_input(&bench, MR_SHAPE(2, 2), (const float[]){5, 6, 7, 8});
    mr_tensor *c = workbench_input(&bench, MR_SHAPE(2, 2), (const float[]){1, 1, 0, 2});
    assert_true(graph_assign(a, b) && graph_assign(b, op_transpose(a, (const int[]){1, 0})));
    assert_true(graph_assign(c, mr_op_matmul(c, c)));
    workbench_run(&bench);
    assert_holds(&bench, a, (const double[]){5, 6, 7, 8}, 0, "a");
    assert_holds(&bench, b, (const double[]){1, 3, 2, 4}, 0, "b");
    assert_holds(&bench, c, (const double[]){1, 3, 0, 4}, 0, "c");
    workbench_close(&bench);
}

typedef struct cost {
    size_t instructions;
    int64_t memory;
} cost;

/* Of applying a function over and over to a 16x16 variable, and storing the result in it. */
static cost cost_of(fixture *test, mr_tensor *(*function)(mr_tensor *x), int times)
{
    workbench bench;
    workbench_open(&bench, test);
    mr_tensor *variable = workbench_input(&bench, MR_SHAPE(16, 16), NULL);
    mr_tensor *x = variable;
    for (int i = 0; i < times; i++)
        x = function(x);
    assert_non_null(mr_op_matmul(x, x)); /* which nothing needs */
    assert_true(graph_assign(variable, x));
    workbench_run(&bench);
    cost result = {bench.compiled.instructions.count, bench.compiled.arena_bytes / sizeof(float)};
    workbench_close(&bench);
    return result;
}

static mr_tensor *squared_matrix(mr_tensor *x)
{
    return mr_op_tanh(mr_op_matmul(x, x));
}

static mr_tensor *softmax_of_rows(mr_tensor *x)
{
    return mr_op_softmax(x, -1);
}

static void a_chain_of_maps_is_one_instruction_in_place(void **state)
{
    cost maps = cost_of(*state, mr_op_tanh, MOST_FUSED);
    assert_int_equal(maps.instructions, 1);
    assert_int_equal(maps.memory, 0);
    assert_int_equal(cost_of(*state, mr_op_tanh, 10 * MOST_FUSED).instructions, 10);
}

static void a_softmax_is_three_passes(void **state)
{
    assert_int_equal(cost_of(*state, softmax_of_rows, 1).instructions, 3);
}

static void a_chain_needs_no_more_memory_for_being_long(void **state)
{
    assert_in_range(cost_of(*state, squared_matrix, 100).memory, 0, 2 * 16 * 16);
    assert_in_range(cost_of(*state, mr_op_tanh, 10 * MOST_FUSED).memory, 0, 16 * 16);
}

static void a_reversed_write_is_found_at_both_its_ends(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(64), NULL);
    mr_tensor *gradient = NULL;
    graph_gradients(mr_op_square(op_reverse(x, 0)), &x, 1, &gradient);
    size_t start = (size_t)workbench_output(&bench, gradient)->variable.offset;
    workbench_run(&bench);
    for (size_t half = 0; half < 2; half++)
        assert_int_equal(program_last_write(&bench.compiled, SPACE_STATE, start + 31 * half, 2),
                         bench.compiled.instructions.count);
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_reversed_write_is_found_at_both_its_ends),  TEST(random_graphs_run_as_they_read),
        HUGE_TEST(large_random_graphs_run_as_they_read),   TEST(variables_can_swap_and_turn_in_place),
        TEST(a_chain_of_maps_is_one_instruction_in_place), TEST(a_softmax_is_three_passes),
        TEST(a_chain_needs_no_more_memory_for_being_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
