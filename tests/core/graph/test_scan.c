/* A scan gives what its steps would if they were written out, in a program that does not grow with them. */
#include "tests/core/graph/evaluation.h"

#include "core/base/random.h"
#include "core/compile/compile.h"
#include "core/compile/segments.h"
#include "core/composites/composites.h"

enum {
    EXAMPLES = 3,
    UNITS = 5,
    STATES = 2,
    OPERATIONS = 7,
};

/* A step made of random operations on its input, its states and three tensors from outside. */
typedef struct recipe {
    uint64_t key;
    mr_tensor *kernel, *bias, *context;
} recipe;

static mr_tensor *random_operation(const recipe *self, random_stream *random, mr_tensor *a, mr_tensor *b)
{
    switch (random_below(random, 9)) {
    case 0:
        return mr_op_tanh(mr_op_add(mr_op_matmul(a, self->kernel), self->bias));
    case 1:
        return mr_op_multiply(a, mr_op_sigmoid(b));
    case 2:
        return mr_op_where(mr_op_less(a, b), mr_op_sin(a), self->context);
    case 3:
        return mr_op_softmax(mr_op_subtract(a, b), -1);
    case 4:
        return op_reverse(mr_op_relu(a), 1);
    case 5:
        return mr_op_matmul(mr_op_matmul(mr_op_sin(a), op_transpose(self->context, (const int[]){1, 0})),
                            mr_op_tanh(b));
    case 6:
        return mr_op_add(mr_op_stop_gradient(a), mr_op_cos(self->context));
    case 7:
        return mr_op_reshape(
            op_average_pool(mr_op_reshape(a, MR_SHAPE(EXAMPLES, UNITS, 1, 1)),
                            (window_request){.size = {2, 1}, .stride = {1, 1}, .same = true}),
            a->shape);
    default:
        return mr_op_broadcast_to(random_below(random, 2) ? self->bias : mr_op_scalar(a, 0.5), a->shape);
    }
}

static mr_tensor *random_step(mr_tensor *const *inputs, mr_tensor **states, void *data)
{
    const recipe *self = data;
    random_stream random = {.key = self->key};
    mr_tensor *made[1 + STATES + OPERATIONS] = {inputs[0], states[0], states[1]};
    for (size_t count = 1 + STATES; count < COUNT_OF(made); count++) {
        mr_tensor *a = made[random_below(&random, count)];
        made[count] = random_operation(self, &random, a, made[random_below(&random, count)]);
    }
    for (int i = 0; i < STATES; i++)
        states[i] = made[random_below(&random, COUNT_OF(made))];
    return made[random_below(&random, COUNT_OF(made))];
}

static mr_tensor *written_out(mr_tensor *x, mr_tensor **states, recipe *step, bool reverse)
{
    mr_tensor *outputs[8] = {0};
    int64_t steps = tensor_dim(x, 1);
    for (int64_t turn = 0; turn < steps; turn++) {
        int64_t time = reverse ? steps - 1 - turn : turn;
        outputs[time] = random_step((mr_tensor *[]){op_select(x, 1, time)}, states, step);
    }
    return op_stack(outputs, (size_t)steps, 1);
}

typedef struct trial {
    workbench bench;
    mr_tensor *outputs[7]; /* the sequence and a state, then the gradients */
} trial;

static mr_tensor *random_input(fixture *test, trial *self, mr_shape shape)
{
    return workbench_input(&self->bench, shape,
                           random_floats(test, (size_t)mr_shape_size(shape), self->bench.state.count));
}

static void build(fixture *test, trial *self, uint64_t key, int64_t steps, bool as_a_scan)
{
    workbench_open(&self->bench, test);
    mr_tensor *x = random_input(test, self, MR_SHAPE(EXAMPLES, steps, UNITS));
    mr_tensor *initial = random_input(test, self, MR_SHAPE(EXAMPLES, UNITS));
    recipe step = {key, .kernel = random_input(test, self, MR_SHAPE(UNITS, UNITS))};
    step.bias = random_input(test, self, MR_SHAPE(UNITS));
    step.context = random_input(test, self, initial->shape);
    mr_tensor *states[STATES] = {initial, mr_op_square(initial)};
    bool reverse = key % 2;
    self->outputs[0] =
        as_a_scan ? mr_op_scan(x, random_step, states, STATES, .reverse = reverse, .user_data = &step)
                  : written_out(x, states, &step, reverse);
    self->outputs[1] = states[1];
    mr_tensor *loss = mr_op_sum(mr_op_sin(self->outputs[0]), 1);
    loss = key % 3 ? mr_op_add(loss, states[0]) : loss;
    graph *g = &self->bench.graph;
    assert_true(graph_expand(g, 0));
    size_t turn = g->tensors.count;
    graph_gradients(loss, TENSORS(x, initial, step.kernel, step.bias, step.context), self->outputs + 2);
    for (size_t i = 0; i < COUNT_OF(self->outputs); i++)
        self->outputs[i] = workbench_output(&self->bench, self->outputs[i]);
    if (as_a_scan && key % 5 == 0)
        assert_true(recompute_segments(g, &turn, RECOMPUTE_ALL));
}

static void any_step_gives_the_values_and_gradients_of_its_steps_written_out(void **state)
{
    fixture *test = *state;
    for (uint64_t key = 0; key < (IS_SANITIZED ? 60 : 400); key++) {
        trial both[2];
        for (int i = 0; i < 2; i++) {
            build(test, &both[i], key, 1 + (int64_t)(key % 7), i);
            workbench_run(&both[i].bench);
        }
        const double *expected = state_in_doubles(&test->memory, &both[0].bench);
        for (size_t i = 0; i < COUNT_OF(both[0].outputs); i++)
            assert_holds(&both[1].bench, both[1].outputs[i], expected + both[0].outputs[i]->variable.offset,
                         2e-5, arena_format(&test->memory, "output %zu of step %d", i, (int)key));
        workbench_close(&both[0].bench);
        workbench_close(&both[1].bench);
    }
}

static void the_program_is_the_same_size_at_any_length(void **state)
{
    trial both[2];
    for (int i = 0; i < 2; i++) {
        build(*state, &both[i], 7, i ? 3000 : 3, true);
        both[i].bench.graph.abilities = NULL; /* or the longer one would get chains around its loops */
        assert_true(program_compile(&both[i].bench.compiled, &both[i].bench.graph));
    }
    assert_int_equal(both[1].bench.compiled.instructions.count, both[0].bench.compiled.instructions.count);
    assert_int_equal(both[1].bench.compiled.constants.count, both[0].bench.compiled.constants.count);
    workbench_close(&both[0].bench);
    workbench_close(&both[1].bench);
}

static mr_tensor *add_up(mr_tensor *const *inputs, mr_tensor **states, void *escaped)
{
    if (escaped)
        *(mr_tensor **)escaped = inputs[0];
    return states[0] = mr_op_add(states[0], inputs[0]);
}

static void a_running_sum_goes_either_way_and_stores_only_what_is_read(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(1, 4), (const float[]){1, 2, 3, 4});
    mr_tensor *zero = mr_op_constant(x, MR_SHAPE(1), (const float[]){0});
    mr_tensor *totals[] = {zero, zero, zero};
    mr_tensor *forward = workbench_output(&bench, mr_op_scan(x, add_up, &totals[0], 1));
    mr_tensor *backward = workbench_output(&bench, mr_op_scan(x, add_up, &totals[1], 1, .reverse = true));
    mr_op_scan(workbench_input(&bench, MR_SHAPE(1, 10000), NULL), add_up, &totals[2], 1);
    mr_tensor *total = workbench_output(&bench, mr_op_add(totals[1], totals[2]));
    workbench_run(&bench);
    assert_holds(&bench, forward, (const double[]){1, 3, 6, 10}, 0, "forward");
    assert_holds(&bench, backward, (const double[]){10, 9, 7, 4}, 0, "backward");
    assert_holds(&bench, total, (const double[]){10}, 0, "the last state");
    assert_in_range(bench.compiled.arena_bytes, 1, 1000);
    workbench_close(&bench);
}

static mr_tensor *give_nothing(mr_tensor *const *inputs, mr_tensor **states, void *user_data)
{
    (void)inputs, (void)states, (void)user_data;
    return NULL;
}

static void mistakes_are_named(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(2, 4, 3), NULL);
    mr_tensor *fitting = op_select(x, 1, 0);
    mr_tensor *shorter = mr_op_slice(x, 1, 0, 3, 1);
    assert_null(mr_op_scan(x, add_up, (mr_tensor *[]){op_select(fitting, 0, 0)}, 1));
    assert_error(mr, "starts as 3", "makes it 2x3");
    assert_null(mr_op_scan(x, add_up, (mr_tensor *[]){mr_op_cast(fitting, MR_INT32)}, 1));
    assert_error(mr, "int32", "cast");
    assert_null(mr_op_scan(x, add_up, (mr_tensor *[]){fitting}, 1, &shorter, 1));
    assert_error(mr, "4 and 3 steps");
    assert_null(mr_op_scan(x, add_up, (mr_tensor *[]){fitting}));
    assert_error(mr, "count");
    assert_null(mr_op_scan(op_select(fitting, 0, 0), give_nothing));
    assert_error(mr, "an axis for the batch and one for the steps");
    assert_null(mr_op_scan(x, give_nothing));
    assert_error(mr, "gave NULL");

    mr_tensor *escaped = NULL;
    assert_non_null(mr_op_scan(x, add_up, &fitting, 1, .user_data = &escaped));
    workbench_output(&bench, mr_op_add(fitting, escaped));
    assert_false(program_compile(&bench.compiled, &bench.graph));
    assert_error(mr, "used outside");
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_step_gives_the_values_and_gradients_of_its_steps_written_out),
        TEST(the_program_is_the_same_size_at_any_length),
        TEST(a_running_sum_goes_either_way_and_stores_only_what_is_read),
        TEST(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
