/* Products that read their second operand where it lies, in any float type, against sums in doubles. */
#include "tests/devices/rig.h"

#include "core/compile/compile.h"
#include "devices/cpu/cpu.h"

#include <math.h>

typedef struct product_case {
    int64_t rows, depth, columns;
    int64_t margin; /* the weight is a slice of a matrix whose lines are longer by this */
    mr_dtype dtype;
    bool is_transposed;
} product_case;

static int64_t line_length(product_case given)
{
    return (given.is_transposed ? given.depth : given.columns) + given.margin;
}

static mr_shape stored_shape(product_case given)
{
    return MR_SHAPE(given.is_transposed ? given.columns : given.depth, line_length(given));
}

/* SPACE_STATE holds the input, the result and the weight, in that order. */
static program compile_product(fixture *test, product_case given, int64_t weight_start)
{
    graph g = {{.error = &test->error}, .abilities = &cpu_abilities};
    mr_tensor *x = graph_variable(&g, SPACE_STATE, 0, MR_SHAPE(given.rows, given.depth));
    mr_tensor *y = graph_variable(&g, SPACE_STATE, tensor_size(x), MR_SHAPE(given.rows, given.columns));
    int64_t offset = weight_start * (int64_t)(sizeof(float) / dtype_size(given.dtype));
    mr_tensor *weight = graph_typed_variable(&g, SPACE_STATE, offset, stored_shape(given), given.dtype);
    weight = mr_op_slice(weight, 1, given.margin, line_length(given) - given.margin, 1);
    if (given.is_transposed)
        weight = op_transpose(weight, (const int[]){1, 0});
    program compiled = {0};
    assert_true(graph_assign(y, mr_op_matmul(x, weight)) && program_compile(&compiled, &g));
    arena_free(&g.memory);
    return compiled;
}

static double expected_at(product_case given, const float *x, const float *weight, int64_t place)
{
    int64_t row = place / given.columns;
    int64_t column = place % given.columns;
    int64_t line = line_length(given);
    double sum = 0;
    for (int64_t k = 0; k < given.depth; k++)
        sum += (double)x[row * given.depth + k] *
               weight[given.margin + (given.is_transposed ? column * line + k : k * line + column)];
    return sum;
}

static void check_product(fixture *test, rig *devices, product_case given)
{
    int64_t result_start = given.rows * given.depth;
    int64_t weight_start = result_start + given.rows * given.columns;
    size_t count = (size_t)mr_shape_size(stored_shape(given));
    size_t size = (size_t)weight_start + (count * dtype_size(given.dtype) + 3) / sizeof(float);
    float *values = random_floats(test, size, random_bits(&devices->random));
    float *weight = random_floats(test, count, random_bits(&devices->random));
    dtype_convert(values + weight_start, given.dtype, weight, MR_FLOAT32, count);
    dtype_convert(weight, MR_FLOAT32, values + weight_start, given.dtype, count);

    program compiled = compile_product(test, given, weight_start);
    assert_int_equal(compiled.arena_bytes, 0); /* so there is no copy of the weight */
    const float *results[RIG_SETS];
    for (int set = 0; set < RIG_SETS; set++)
        results[set] = rig_run(devices, &compiled.memory, set, &compiled, values, size) + result_start;
    for (int64_t i = 0; i < given.rows * given.columns; i++) {
        double expected = expected_at(given, values, weight, i);
        for (int set = 0; set < RIG_SETS; set++)
            if (!(fabs(results[set][i] - expected) <=
                  2e-6 * sqrt((double)given.depth) + 1e-5 * fabs(expected)))
                fail_msg("set %d, %s, value %d: %.9g, not %.9g", set, shape_text(stored_shape(given)).text,
                         (int)i, results[set][i], expected);
    }
    program_free(&compiled);
}

static product_case case_of_number(rig *devices, int number)
{
    static const mr_dtype types[] = {MR_BFLOAT16, MR_FLOAT16, MR_FLOAT32};
    return (product_case){.margin = RIG_CHOOSE(devices, 0, 3), types[number % 3], number / 3 % 2};
}

static void a_few_rows_stream_weights_of_any_type_and_order(void **state)
{
    rig devices = rig_open(*state);
    for (int i = 0; i < 24; i++) {
        product_case next = case_of_number(&devices, i);
        next.rows = 1 + i / 6;
        next.depth =
            next.is_transposed ? RIG_CHOOSE(&devices, 32, 47, 257) : RIG_CHOOSE(&devices, 1024, 1027);
        next.columns =
            next.is_transposed ? RIG_CHOOSE(&devices, 16, 35, 301) : RIG_CHOOSE(&devices, 512, 531);
        check_product(*state, &devices, next);
    }
    rig_close(&devices);
}

static void many_rows_widen_weights_as_they_pack_them(void **state)
{
    static const int64_t sizes[][3] = {
        {1, 5, 3}, {7, 531, 70}, {13, 33, 273}, {401, 18, 67}, {385, 128, 130}};
    rig devices = rig_open(*state);
    for (int i = 0; i < 6 * (int)COUNT_OF(sizes); i++) {
        product_case next = case_of_number(&devices, i);
        next.rows = sizes[i / 6][0];
        next.depth = sizes[i / 6][1];
        next.columns = sizes[i / 6][2];
        check_product(*state, &devices, next);
    }
    rig_close(&devices);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_few_rows_stream_weights_of_any_type_and_order),
        TEST(many_rows_widen_weights_as_they_pack_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
