/* Products that are large enough for Winograd's inner product, against sums in doubles. */
#include "tests/devices/formula.h"

#include "core/compile/compile.h"
#include "devices/cpu/cpu.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 389,
    DIRECT_SET = RIG_INNER_SET + 1,
};

/* Turns a normal draw into value k of a row of a, or of a column of b. */
typedef double shaping(double x, int64_t line, int64_t k);

typedef struct operands {
    int64_t depth, columns;
    float *a, *b; /* b is stored by columns, and follows a. The result follows b */
} operands;

static float *draw(rig *devices, float *to, int64_t lines, int64_t depth, shaping *shape)
{
    for (int64_t i = 0; i < lines * depth; i++)
        *to++ = (float)shape(random_normal(&devices->random), i / depth, i % depth);
    return to;
}

static operands draw_operands(fixture *test, rig *devices, int64_t depth, shaping *row, shaping *column)
{
    operands self = {depth, .columns = RIG_CHOOSE(devices, 128, 165)};
    self.a = random_floats(test, (ROWS + self.columns) * depth + ROWS * self.columns, 0);
    self.b = draw(devices, self.a, ROWS, depth, row);
    draw(devices, self.b, self.columns, depth, column);
    return self;
}

static const float *multiply(fixture *test, rig *devices, int set, operands given)
{
    graph g = {{.error = &test->error}, .abilities = &cpu_abilities};
    mr_tensor *a = graph_variable(&g, SPACE_STATE, 0, MR_SHAPE(ROWS, given.depth));
    mr_tensor *b = graph_variable(&g, SPACE_STATE, tensor_size(a), MR_SHAPE(given.columns, given.depth));
    int64_t start = tensor_size(a) + tensor_size(b);
    mr_tensor *c = graph_variable(&g, SPACE_STATE, start, MR_SHAPE(ROWS, given.columns));
    program compiled = {0};
    assert_true(graph_assign(c, mr_op_matmul(a, op_transpose(b, (const int[]){1, 0}))) &&
                program_compile(&compiled, &g));
    const float *state = rig_run(devices, &test->memory, set, &compiled, given.a, start + tensor_size(c));
    program_free(&compiled);
    arena_free(&g.memory);
    return state + start;
}

/* Holds each result to the textbook's bound for a direct sum, and returns the errors' root mean square. Both
 * are relative to the sum of the terms' magnitudes. */
static double check_errors(operands given, const float *results)
{
    double squares = 0;
    for (int64_t i = 0; i < ROWS * given.columns; i++) {
        double sum = 0, magnitude = 0;
        for (int64_t k = 0; k < given.depth; k++) {
            double term = (double)given.a[i / given.columns * given.depth + k] *
                          given.b[i % given.columns * given.depth + k];
            sum += term;
            magnitude += fabs(term);
        }
        if (results[i] == sum || (isnan(sum) && isnan(results[i])))
            continue;
        double error = fabs(results[i] - sum) / magnitude;
        if (!(error <= (double)given.depth * FLT_EPSILON / 2))
            fail_msg("depth %d, value %d: %.9g, not %.9g", (int)given.depth, (int)i, results[i], sum);
        squares += error * error;
    }
    return sqrt(squares / (double)(ROWS * given.columns));
}

#define SHAPING(name, value) \
    static double name(double x, int64_t line, int64_t k) \
    { \
        (void)x, (void)line, (void)k; \
        return value; \
    }

SHAPING(normal, x)
SHAPING(rectified, fmax(x, 0))
SHAPING(positive, 5 + x)
SHAPING(of_any_scale, ldexp(x, (int)(line % 140) - 70))
SHAPING(heavy_tailed, x *x *x)
SHAPING(with_an_outlier, k == 7 ? x * (double)line : x)
SHAPING(huge_in_places, k % 2 ? x * 1e6 : x)
SHAPING(tiny_in_those_places, k % 2 ? x * 1e-6 : x)
SHAPING(large_in_a_few_places, k % 16 ? x : x * (double)line)
SHAPING(zero_in_those_places, k % 16 ? x : 0)
SHAPING(large_in_later_panels, ldexp(x, (int)(line / INNER_PANEL) * 8))
SHAPING(small_in_later_panels, ldexp(x, (int)(line / INNER_PANEL) * -8))
SHAPING(missing_in_places, k % 6 ? x : -9999)
SHAPING(small_in_those_places, k % 6 ? x : x / 16)
SHAPING(constant, 0.01)
SHAPING(one_hot, k == line % 64)
SHAPING(partly_zero, line % 40 == 39 ? 0 : x)
SHAPING(rarely_not_finite, line % 50 != 40 || k != line % 64 ? x : line % 100 == 40 ? INFINITY : NAN)

static void ordinary_values_are_nearly_as_accurate_as_by_direct_sums(void **state)
{
    static shaping *const rows[] = {normal, rectified, positive, of_any_scale};
    static const int64_t depths[] = {128, 131, 531, 256};
    rig devices = rig_open(*state);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        operands given = draw_operands(*state, &devices, depths[i], rows[i], normal);
        double error = check_errors(given, multiply(*state, &devices, RIG_INNER_SET, given));
        double direct = check_errors(given, multiply(*state, &devices, DIRECT_SET, given));
        assert_true(error != direct && error < 4 * direct);
    }
    rig_close(&devices);
}

static void uneven_values_are_about_as_accurate_as_by_direct_sums(void **state)
{
    static shaping *const pairs[][2] = {
        {heavy_tailed, normal},
        {normal, heavy_tailed},
        {with_an_outlier, normal},
        {normal, with_an_outlier},
        {normal, large_in_later_panels},
        {normal, small_in_later_panels},
        {missing_in_places, small_in_those_places},
        {normal, constant},
        {huge_in_places, tiny_in_those_places},
        {large_in_a_few_places, zero_in_those_places},
        {normal, one_hot},
        {partly_zero, normal},
        {normal, partly_zero},
        {rarely_not_finite, normal},
        {normal, rarely_not_finite},
    };
    rig devices = rig_open(*state);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        operands given =
            draw_operands(*state, &devices, RIG_CHOOSE(&devices, 128, 130, 144), pairs[i][0], pairs[i][1]);
        double error = check_errors(given, multiply(*state, &devices, RIG_INNER_SET, given));
        assert_true(error <= 2 * check_errors(given, multiply(*state, &devices, DIRECT_SET, given)));
    }
    rig_close(&devices);
}

static void one_hot_rows_pick_weights_exactly(void **state)
{
    rig devices = rig_open(*state);
    operands given = draw_operands(*state, &devices, 128, one_hot, normal);
    const float *results = multiply(*state, &devices, RIG_INNER_SET, given);
    for (int64_t i = 0; i < ROWS * given.columns; i++)
        assert_true(results[i] == given.b[i % given.columns * given.depth + i / given.columns % 64]);
    rig_close(&devices);
}

static void a_row_gives_the_same_bits_beside_any_others(void **state)
{
    rig devices = rig_open(*state);
    operands given = draw_operands(*state, &devices, 130, normal, normal);
    const float *before = multiply(*state, &devices, RIG_INNER_SET, given);
    for (int64_t row = 0; row < ROWS; row += 3)
        given.a[row * given.depth] = row % 2 ? 1e9F : NAN;
    const float *after = multiply(*state, &devices, RIG_INNER_SET, given);
    for (int64_t row = 1; row < ROWS; row += row % 3)
        assert_memory_equal(after + row * given.columns, before + row * given.columns,
                            given.columns * sizeof(float));
    rig_close(&devices);
}

static void a_column_of_zeros_sends_only_its_panel_to_direct_sums(void **state)
{
    rig devices = rig_open(*state);
    operands given = draw_operands(*state, &devices, 128, normal, normal);
    memset(given.b, 0, given.depth * sizeof(float));
    const float *results = multiply(*state, &devices, RIG_INNER_SET, given);
    rig_use_direct_products(&devices);
    const float *direct = multiply(*state, &devices, RIG_INNER_SET, given);
    check_errors(given, direct);
    assert_memory_equal(results, direct, INNER_PANEL * sizeof(float));
    assert_memory_not_equal(results + INNER_PANEL, direct + INNER_PANEL, INNER_PANEL * sizeof(float));
    rig_close(&devices);
}

/* With epilogues, a depth of several blocks, and both orders of the weights. */
static mr_tensor *dense_layers(formula *self)
{
    mr_tensor *x = formula_input(self, MR_SHAPE(RIG_CHOOSE(self->rig, 400, 450), 128), 1);
    x = mr_op_matmul(x, formula_input(self, MR_SHAPE(128, 330), 0.1F));
    x = mr_op_tanh(mr_op_add(x, formula_input(self, MR_SHAPE(330), 1)));
    return mr_op_matmul(x, formula_input(self, MR_SHAPE(330, 70), 0.1F));
}

static mr_tensor *batched_product(formula *self)
{
    return mr_op_matmul(formula_input(self, MR_SHAPE(2, ROWS, 128), 1),
                        formula_input(self, MR_SHAPE(2, 128, 130), 0.1F));
}

/* The input's gradient has a product for each phase of the stride, of which only some take one cell. */
static mr_tensor *strided_convolution(formula *self)
{
    int64_t size = self->number ? 3 : 1;
    mr_tensor *images = formula_input(self, MR_SHAPE(2, 28, 28, 128), 1);
    return formula_convolve(self, images, (window_request){{size, 1}, {2, 2}, {1, 1}, true}, 128, 1);
}

static void layers_and_their_gradients_equal_their_definitions(void **state)
{
    formula_check(*state, dense_layers, 2, OP_MATMUL, 1e-5);
    formula_check(*state, batched_product, 1, OP_MATMUL, 1e-5);
    formula_check(*state, strided_convolution, 2, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
}

static void only_the_set_for_zen5_takes_the_method(void **state)
{
    fixture *test = *state;
    setenv("MILLRACE_ISA", "avx512_bf16", 1);
    assert_null(instruction_set_choose(&test->error)->inner);
    setenv("MILLRACE_ISA", "zen5", 1);
    const instruction_set *set = instruction_set_choose(&test->error);
    assert_int_equal(set->inner != NULL, processor_offers(PROCESSOR_ZEN5));
    unsetenv("MILLRACE_ISA");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ordinary_values_are_nearly_as_accurate_as_by_direct_sums),
        TEST(uneven_values_are_about_as_accurate_as_by_direct_sums),
        TEST(one_hot_rows_pick_weights_exactly),
        TEST(a_row_gives_the_same_bits_beside_any_others),
        TEST(a_column_of_zeros_sends_only_its_panel_to_direct_sums),
        TEST(layers_and_their_gradients_equal_their_definitions),
        TEST(only_the_set_for_zen5_takes_the_method),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
