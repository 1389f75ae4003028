/* The CPU's primitives against the reference, on seeded awkward shapes. */
#include "tests/devices/rig.h"

#include "tests/devices/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A program of one instruction, whose operands lie in SPACE_STATE with gaps between them. */
typedef struct trial {
    program program;
    instruction kernel;
    LIST(float) state;
    rig *rig;
} trial;

static trial trial_begin(fixture *test, rig *devices, operation op)
{
    return (trial){.program = {.memory = {.error = &test->error}}, .kernel = {.op = op}, .rig = devices};
}

static operand *add_operand(trial *self, operand given, bool is_input)
{
    *(is_input ? &self->kernel.input_count : &self->kernel.output_count) += 1;
    assert_true(LIST_PUSH(&self->program.memory, &self->program.operands, given));
    return &self->program.operands.items[self->program.operands.count - 1];
}

/* Gives room to an operand whose strides are set, and fills it with values in [-1, 1). */
static operand placed(trial *self, operand given)
{
    int64_t extent = 1 + rig_between(self->rig, 0, 5);
    given.offset = (int64_t)self->state.count;
    for (int axis = 0; axis < given.shape.rank; axis++) {
        int64_t reach = given.strides[axis] * (given.shape.dims[axis] - 1);
        extent += llabs(reach);
        given.offset -= reach < 0 ? reach : 0;
    }
    for (int64_t i = 0; i < extent; i++)
        assert_true(
            LIST_PUSH(&self->program.memory, &self->state, 2 * random_uniform(&self->rig->random) - 1));
    return given;
}

/* Row-major, but for the axes in `repeated`. If `is_odd`, axes may be spaced, reversed or transposed. */
static operand laid_out(trial *self, mr_shape shape, unsigned repeated, bool is_odd)
{
    operand given = {.space = SPACE_STATE, .shape = shape};
    bool transposed = is_odd && rig_between(self->rig, 0, 1);
    for (int64_t i = 0, stride = 1; i < shape.rank; i++) {
        int axis = transposed ? i : shape.rank - 1 - i;
        int64_t factor = is_odd ? RIG_CHOOSE(self->rig, 1, 1, 1, 2, -1) : 1;
        if (repeated >> axis & 1)
            continue;
        given.strides[axis] = stride * factor;
        stride *= llabs(factor) * shape.dims[axis];
    }
    return placed(self, given);
}

static operand *add_plain(trial *self, mr_shape shape, bool is_input)
{
    return add_operand(self, laid_out(self, shape, 0, false), is_input);
}

static int add_step(trial *self, scalar_step next)
{
    assert_true(LIST_PUSH(&self->program.memory, &self->program.steps, next));
    return self->kernel.step_count++;
}

/* All of the state is compared, so a stray write shows too. */
static void trial_check(trial *self, double absolute, double relative)
{
    arena *memory = &self->program.memory;
    assert_true(LIST_PUSH(memory, &self->program.instructions, self->kernel));
    size_t size = self->state.count;
    double *expected = arena_allocate(memory, size, sizeof *expected);
    for (size_t i = 0; i < size; i++)
        expected[i] = self->state.items[i];
    reference_run(&self->program, &self->kernel, self->state.items, expected);
    for (int set = 0; set < RIG_SETS; set++) {
        const float *got = rig_run(self->rig, memory, set, &self->program, self->state.items, size);
        for (size_t i = 0; i < size; i++)
            if (got[i] != (float)expected[i] && !(isnan(got[i]) && isnan(expected[i])) &&
                !(fabs(got[i] - expected[i]) <= absolute + relative * fabs(expected[i]) &&
                  isfinite(expected[i])))
                fail_msg("set %d, %s, value %zu: %.9g, not %.9g", set,
                         shape_text(self->program.operands.items[0].shape).text, i, got[i], expected[i]);
    }
    arena_free(memory);
}

static void functions_are_right_to_a_few_units_in_the_last_place(void **state)
{
    static const float special[] = {0,  1,   -1,   INFINITY, -INFINITY, NAN,   88.7F,
                                    89, -87, -200, 1e38F,    -1e38F,    1e-37F};
    enum {
        COUNT = 20000
    };
    rig devices = rig_open(*state);
    for (scalar_operation op = SCALAR_COPY; op < SCALAR_COUNT; op++) {
        if (op == SCALAR_TO_INTEGER || op == SCALAR_FROM_INTEGER ||
            (op >= SCALAR_ADD_INTEGERS && op <= SCALAR_EQUAL_INTEGERS))
            continue; /* see test_types.c */
        trial self = trial_begin(*state, &devices, OP_MAP);
        for (int i = 0; i < 3; i++) {
            int64_t offset = add_plain(&self, MR_SHAPE(COUNT), true)->offset;
            for (int64_t j = 0; j < COUNT; j++) {
                float *value = &self.state.items[offset + j];
                *value = j < 2000 ? special[rig_between(&devices, 0, COUNT_OF(special) - 1)]
                                  : ldexpf(*value, j % 2 ? rig_between(&devices, -2, 6)
                                                         : rig_between(&devices, -40, 40));
            }
            add_step(&self, (scalar_step){.op = SCALAR_INPUT, .arguments = {i}});
        }
        add_plain(&self, MR_SHAPE(COUNT), false)->step =
            add_step(&self, (scalar_step){.op = op, .arguments = {0, 1, 2}});
        /* These vanish below -6, and the slope crosses 0 as a difference of larger terms. */
        bool is_gelu = op == SCALAR_GELU || op == SCALAR_GELU_SLOPE;
        trial_check(&self, is_gelu ? FLT_EPSILON / 2 : FLT_MIN, 3 * FLT_EPSILON);
    }
    rig_close(&devices);
}

/* Of each of `firsts` with each of `seconds`. */
static void check_function(fixture *test, rig *devices, scalar_operation op, const float *firsts,
                           int64_t count, const float *seconds, int64_t second_count, double relative)
{
    trial self = trial_begin(test, devices, OP_MAP);
    for (int i = 0; i < 2; i++) {
        int64_t offset = add_plain(&self, MR_SHAPE(count * second_count), true)->offset;
        for (int64_t j = 0; j < count * second_count; j++)
            self.state.items[offset + j] = i ? seconds[j / count] : firsts[j % count];
        add_step(&self, (scalar_step){.op = SCALAR_INPUT, .arguments = {i}});
    }
    add_plain(&self, MR_SHAPE(count * second_count), false)->step =
        add_step(&self, (scalar_step){.op = op, .arguments = {0, 1}});
    trial_check(&self, FLT_MIN, relative);
}

static void functions_are_right_between_their_pieces_and_at_their_zeros(void **state)
{
    enum {
        COUNT = 20000
    };
    static float x[COUNT];
    rig devices = rig_open(*state);
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 2 ? 9.0F * i / COUNT - 4.5F : 190.0F * i / COUNT - 95;
    for (scalar_operation op = SCALAR_EXP; op <= SCALAR_ERF; op++)
        check_function(*state, &devices, op, x, COUNT, x, 1, 2 * FLT_EPSILON);
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)(M_PI_2 * rig_between(&devices, -400000, 400000));
    check_function(*state, &devices, SCALAR_SIN, x, COUNT, x, 1, 2 * FLT_EPSILON);
    check_function(*state, &devices, SCALAR_COS, x, COUNT, x, 1, 2 * FLT_EPSILON);
    check_function(*state, &devices, SCALAR_ERF, (const float[]){4, -4, -6, -1000, 1e30F}, 5, x, 1, 0);
    rig_close(&devices);
}

static void gelu_keeps_its_first_digits_in_the_negative_tail_and_then_vanishes(void **state)
{
    float x[100] = {-15, -1000, -1e30F, -INFINITY};
    for (size_t i = 4; i < COUNT_OF(x); i++)
        x[i] = -1 - 0.05F * (float)i;
    rig devices = rig_open(*state);
    check_function(*state, &devices, SCALAR_GELU, x, COUNT_OF(x), x, 1, 2e-3);
    check_function(*state, &devices, SCALAR_GELU_SLOPE, x, COUNT_OF(x), x, 1, 1e-4);
    rig_close(&devices);
}

static void powers_follow_c_for_any_signs_zeros_and_infinities(void **state)
{
    float x[32] = {0,   1,       2,       3,      0.5F,    2.5F,  10,       127,
                   128, 0.9999F, 1.0001F, 800001, 0x1p24F, 1e30F, INFINITY, NAN};
    for (int i = 0; i < 16; i++)
        x[16 + i] = -x[i];
    rig devices = rig_open(*state);
    check_function(*state, &devices, SCALAR_POWER, x, COUNT_OF(x), x, COUNT_OF(x), FLT_EPSILON);
    check_function(*state, &devices, SCALAR_POWER, (const float[]){2, -3, 7, 10, 0.25F}, 5,
                   (const float[]){1, 2, 5, 8}, 4, 0);
    rig_close(&devices);
}

static mr_shape awkward_shape(rig *devices, int64_t most)
{
    mr_shape shape = {.rank = RIG_CHOOSE(devices, 1, 2, 2, 2, 3, 4)};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t size = RIG_CHOOSE(devices, 1, 2, 3, 10, 16, 33, 256, 301, 5000, most);
        shape.dims[axis] = size < most ? size : most;
        most /= shape.dims[axis];
    }
    return shape;
}

/* Only operations that every set rounds alike, so that results are exact. */
static void add_random_steps(trial *self)
{
    for (int i = 0; i < self->kernel.input_count; i++)
        add_step(self, (scalar_step){.op = SCALAR_INPUT, .arguments = {i}});
    add_step(self, (scalar_step){.op = SCALAR_CONSTANT, .constant = 0.25F});
    int zero = add_step(self, (scalar_step){.op = SCALAR_CONSTANT});
    for (int64_t left = rig_between(self->rig, 0, 12); left > 0; left--) {
        scalar_step next = {.op = RIG_CHOOSE(self->rig, SCALAR_COPY, SCALAR_NEGATIVE, SCALAR_ADD,
                                             SCALAR_SUBTRACT, SCALAR_SUBTRACT, SCALAR_MULTIPLY,
                                             SCALAR_MAXIMUM, SCALAR_LESS, SCALAR_WHERE)};
        for (int i = 0; i < scalar_argument_count(next.op); i++)
            next.arguments[i] = rig_between(self->rig, 0, self->kernel.step_count - 1);
        if (next.op == SCALAR_WHERE && rig_between(self->rig, 0, 1)) { /* the gate of a ReLU's gradient */
            next.arguments[0] =
                add_step(self, (scalar_step){SCALAR_LESS, {next.arguments[0], next.arguments[2]}, {0}});
            next.arguments[2] = zero;
        }
        add_step(self, next);
    }
}

static void check_random_expression(fixture *test, rig *devices, operation op, int64_t most)
{
    trial self = trial_begin(test, devices, op);
    mr_shape shape = awkward_shape(devices, most);
    int64_t all = (1 << shape.rank) - 1;
    bool is_free[4] = {0};
    int inputs = rig_between(devices, op == OP_REDUCE, 4);
    for (int i = 0; i < inputs; i++) {
        unsigned repeated = RIG_CHOOSE(devices, 0, 0, 1, rig_between(devices, 0, all));
        is_free[i] = !repeated;
        add_operand(&self, laid_out(&self, shape, repeated, !rig_between(devices, 0, 3)), true);
    }
    add_random_steps(&self);
    unsigned reduced = RIG_CHOOSE(devices, 1, rig_between(devices, 1, all));
    for (int i = 0, outputs = rig_between(devices, 1, 4); i < outputs; i++) {
        combine how = op == OP_MAP ? COMBINE_NONE : rig_between(devices, i == 0, COMBINE_MAX);
        bool in_place = !how && is_free[i] && rig_between(devices, 0, 3);
        operand result = in_place ? self.program.operands.items[i]
                                  : laid_out(&self, shape, how ? reduced : 0, !rig_between(devices, 0, 3));
        result.combine = how;
        result.step = rig_between(devices, 0, self.kernel.step_count - 1);
        add_operand(&self, result, false);
    }
    trial_check(&self, op == OP_MAP ? 0 : 1e-5 * sqrt(mr_shape_size(shape)), op == OP_MAP ? 0 : 1e-4);
}

static void expressions_take_any_strides_and_may_overwrite_their_inputs(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 600; i++)
        check_random_expression(*state, &devices, OP_MAP, i % 40 ? 1500 : 150000);
    rig_close(&devices);
}

static void reductions_combine_along_any_axes(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 400; i++)
        check_random_expression(*state, &devices, OP_REDUCE, i % 20 ? 3000 : 150000);
    rig_close(&devices);
}

static void add_matrices(trial *self, int64_t batches, int64_t rows, int64_t columns)
{
    operand given = {.space = SPACE_STATE, .shape = MR_SHAPE(batches, rows, columns)};
    int inner = rig_between(self->rig, 1, 2);
    given.strides[inner] = 1;
    given.strides[3 - inner] =
        (given.shape.dims[inner] + RIG_CHOOSE(self->rig, 0, 0, 3)) * RIG_CHOOSE(self->rig, 1, 1, 1, 1, -1, 0);
    given.strides[0] = RIG_CHOOSE(self->rig, 0, (rows + 3) * (columns + 3));
    add_operand(self, placed(self, given), true);
}

static void matrix_products_take_any_size_and_transposition(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 150; i++) {
        trial self = trial_begin(*state, &devices, OP_MATMUL);
        int64_t batches = RIG_CHOOSE(&devices, 1, 1, 3);
        int64_t rows = RIG_CHOOSE(&devices, rig_between(&devices, 1, 14), 32, 401);
        int64_t columns = RIG_CHOOSE(&devices, rig_between(&devices, 1, 70), 16, 64, 272);
        int64_t depth = RIG_CHOOSE(&devices, 1, 7, 48,
                                   rows * columns < 2000    ? 9001
                                   : rows * columns < 30000 ? 300
                                                            : 20);
        add_matrices(&self, batches, rows, depth);
        add_matrices(&self, batches, depth, columns);
        add_plain(&self, MR_SHAPE(batches, rows, columns), false);
        trial_check(&self, 2e-6 * sqrt(depth), 1e-5);
    }
    rig_close(&devices);
}

static void gathers_and_scatters_survive_indices_outside_the_table(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 30; i++) {
        trial self = trial_begin(*state, &devices, i % 2 ? OP_GATHER : OP_SCATTER_ADD);
        int64_t width = RIG_CHOOSE(&devices, 1, 19, 64);
        mr_shape table = MR_SHAPE(RIG_CHOOSE(&devices, 1, 50, 3000), width);
        mr_shape rows = MR_SHAPE(RIG_CHOOSE(&devices, 1, 7, 1500), width);
        add_plain(&self, i % 2 ? table : rows, true);
        int64_t offset = add_plain(&self, MR_SHAPE(rows.dims[0]), true)->offset;
        for (int64_t j = 0; j < rows.dims[0]; j++)
            self.state.items[offset + j] =
                reference_carrier(j == 3   ? NAN
                                  : j == 4 ? 2e9
                                           : rig_between(&devices, -1, table.dims[0]));
        add_plain(&self, i % 2 ? rows : table, false);
        trial_check(&self, 1e-4, 0);
    }
    rig_close(&devices);
}

static void windows_unfold_and_fold_with_strides_dilation_and_padding(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 100; i++) {
        trial self = trial_begin(*state, &devices, i % 2 ? OP_UNFOLD : OP_FOLD);
        window *sliding = &self.kernel.attributes.window;
        mr_shape images = MR_SHAPE(rig_between(&devices, 1, 3), 0, 0, RIG_CHOOSE(&devices, 1, 3, 3, 70));
        mr_shape windows = MR_SHAPE(images.dims[0], 0, 0, 0, 0, images.dims[3]);
        for (int axis = 0; axis < 2; axis++) {
            windows.dims[3 + axis] = sliding->size[axis] = rig_between(&devices, 1, 4);
            sliding->stride[axis] = rig_between(&devices, 1, 3);
            sliding->dilation[axis] = rig_between(&devices, 1, 2);
            sliding->before[axis] = rig_between(&devices, 0, 3);
            images.dims[1 + axis] = rig_between(&devices, 1, 14);
            windows.dims[1 + axis] = rig_between(&devices, 1, 12);
        }
        sliding->fill = -2;
        add_plain(&self, i % 2 ? images : windows, true);
        add_plain(&self, i % 2 ? windows : images, false);
        trial_check(&self, 1e-5, 0);
    }
    rig_close(&devices);
}

static void random_values_are_exactly_those_of_the_formula(void **state)
{
    rig devices = rig_open(*state);
    for (int64_t size = 1; size < 200000; size = 7 * size + 2) {
        trial self = trial_begin(*state, &devices, OP_RANDOM);
        self.kernel.attributes.stream = size;
        int64_t offset = add_plain(&self, MR_SHAPE(2), true)->offset;
        self.state.items[offset] = 12345;
        self.state.items[offset + 1] = MOST_FLOAT_COUNT - 1;
        add_plain(&self, MR_SHAPE(size), false);
        trial_check(&self, 0, 0);
    }
    rig_close(&devices);
}

/* A value for each column, or rows that may have gaps between them. */
static int add_columns_input(trial *self, mr_shape shape, bool is_matrix)
{
    int64_t stride = is_matrix * (shape.dims[1] + RIG_CHOOSE(self->rig, 0, 0, 5));
    add_operand(self, placed(self, (operand){.space = SPACE_STATE, .shape = shape, .strides = {stride, 1}}),
                true);
    return add_step(self, (scalar_step){.op = SCALAR_INPUT, .arguments = {self->kernel.input_count - 1}});
}

static int maybe_apply(trial *self, int x, scalar_operation op, mr_shape shape, bool is_matrix)
{
    if (rig_between(self->rig, 0, 1))
        return x;
    int other = add_columns_input(self, shape, is_matrix);
    bool is_swapped = rig_between(self->rig, 0, 1);
    return add_step(self,
                    (scalar_step){.op = op, .arguments = {is_swapped ? other : x, is_swapped ? x : other}});
}

static int add_constant(trial *self, float value)
{
    return add_step(self, (scalar_step){.op = SCALAR_CONSTANT, .constant = value});
}

static int maybe_clamp(trial *self, int x)
{
    for (int side = 0; side < 2 && rig_between(self->rig, 0, 3); side++) {
        int bound = add_constant(self, side ? 0.5F : RIG_CHOOSE(self->rig, 0, 0, 0, 1) / 4.0F);
        x = add_step(self,
                     (scalar_step){.op = side ? SCALAR_MINIMUM : SCALAR_MAXIMUM, .arguments = {x, bound}});
    }
    return x;
}

static int add_gate(trial *self, int x, mr_shape shape)
{
    int gate = maybe_apply(self, add_columns_input(self, shape, true), SCALAR_MULTIPLY, shape, false);
    gate = maybe_clamp(self, maybe_apply(self, gate, SCALAR_ADD, shape, false));
    for (int side = !rig_between(self->rig, 0, 5), end = rig_between(self->rig, 1, 2); side < end; side++) {
        int bound = add_constant(self, 0.5F * side);
        int test = add_step(
            self, (scalar_step){.op = SCALAR_LESS, .arguments = {side ? gate : bound, side ? bound : gate}});
        x = add_step(self, (scalar_step){.op = SCALAR_WHERE, .arguments = {test, x, add_constant(self, 0)}});
    }
    return x;
}

static void add_column_sums(trial *self, int step, mr_shape shape)
{
    operand *sums = add_operand(self, laid_out(self, shape, 1, false), false);
    sums->step = step;
    sums->combine = COMBINE_SUM;
}

/* Most of these are a channel_formula, and the others are nearly one. */
static void biases_normalizations_and_their_gradients_take_any_of_their_parts(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 150; i++) {
        bool reduces = i % 2;
        trial self = trial_begin(*state, &devices, reduces ? OP_REDUCE : OP_MAP);
        mr_shape shape =
            MR_SHAPE(i < 4 ? 2501 : rig_between(&devices, 2, 23), RIG_CHOOSE(&devices, 16, 24, 48));
        int x = add_columns_input(&self, shape, true);
        for (int j = 0; j < 5; j++)
            x = maybe_apply(&self, x, j == 1 || j == 4 ? SCALAR_MULTIPLY : SCALAR_ADD, shape, j == 3);
        x = rig_between(&devices, 0, 1) ? add_gate(&self, x, shape) : maybe_clamp(&self, x);
        int product = -1;
        if (reduces && rig_between(&devices, 0, 1)) {
            int values = add_columns_input(&self, shape, true);
            int means = add_columns_input(&self, shape, false);
            int distance =
                add_step(&self, (scalar_step){.op = SCALAR_SUBTRACT, .arguments = {values, means}});
            product = add_step(&self, (scalar_step){.op = SCALAR_MULTIPLY, .arguments = {x, distance}});
        }
        if (!reduces || rig_between(&devices, 0, 2))
            add_plain(&self, shape, false)->step = x;
        if (reduces)
            add_column_sums(&self, x, shape);
        if (product >= 0)
            add_column_sums(&self, product, shape);
        trial_check(&self, 1e-6 * (double)(reduces ? shape.dims[0] : 1), 1e-6);
    }
    rig_close(&devices);
}

static void an_unknown_instruction_set_is_refused(void **state)
{
    fixture *test = *state;
    setenv("MILLRACE_ISA", "avx1024", 1);
    assert_null(cpu_backend.open(test->mr, 0));
    assert_error(test->mr, "MILLRACE_ISA", "avx1024", "avx2");
    assert_contains(mr_devices(test->mr)[0]->description, "unusable", "avx1024");
    setenv("MILLRACE_ISA", "portable", 1);
    device_description description;
    assert_true(cpu_backend.describe(0, &description));
    assert_contains(description.text, "portable");
    unsetenv("MILLRACE_ISA");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(functions_are_right_to_a_few_units_in_the_last_place),
        TEST(functions_are_right_between_their_pieces_and_at_their_zeros),
        TEST(gelu_keeps_its_first_digits_in_the_negative_tail_and_then_vanishes),
        TEST(powers_follow_c_for_any_signs_zeros_and_infinities),
        TEST(expressions_take_any_strides_and_may_overwrite_their_inputs),
        TEST(reductions_combine_along_any_axes),
        TEST(biases_normalizations_and_their_gradients_take_any_of_their_parts),
        TEST(matrix_products_take_any_size_and_transposition),
        TEST(gathers_and_scatters_survive_indices_outside_the_table),
        TEST(windows_unfold_and_fold_with_strides_dilation_and_padding),
        TEST(random_values_are_exactly_those_of_the_formula),
        TEST(an_unknown_instruction_set_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
