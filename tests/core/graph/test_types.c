/* Whole numbers stay exact where ids pass, and become floats where they are quantities. */
#include "tests/core/graph/evaluation.h"

#include "core/base/random.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGE = (1 << 24) + 1, /* the first that float32 lacks */
    COUNT = 301,
};

static mr_tensor *integer_input(workbench *bench, int64_t count, const int32_t *values)
{
    mr_tensor *room = workbench_input(bench, MR_SHAPE(count), (const float *)values);
    return graph_typed_variable(&bench->graph, SPACE_STATE, room->variable.offset, room->shape, MR_INT32);
}

static mr_tensor *integer_output(workbench *bench, mr_tensor *x)
{
    assert_int_equal(mr_tensor_dtype(x), MR_INT32);
    mr_tensor *variable = integer_input(bench, tensor_size(x), NULL);
    assert_true(graph_assign(variable, x));
    return variable;
}

static int64_t integer_at(const workbench *bench, const mr_tensor *variable, int64_t index)
{
    int32_t value;
    memcpy(&value, workbench_values(bench, variable) + index, sizeof value);
    return value;
}

static int64_t fitted(int64_t exact)
{
    return llabs(exact) <= INT32_MAX ? exact : NO_INTEGER;
}

static void check_arithmetic(fixture *test)
{
    int32_t values[2][COUNT];
    random_stream random = {.key = 1};
    for (int i = 0; i < 2 * COUNT; i++) {
        int64_t reach = ((int64_t)1 << (1 + random_below(&random, 31))) - 1;
        values[i % 2][i / 2] = (int32_t)((int64_t)random_below(&random, 2 * reach + 1) - reach);
    }
    values[1][0] = values[0][0];
    workbench bench;
    workbench_open(&bench, test);
    mr_tensor *a = integer_input(&bench, COUNT, values[0]);
    mr_tensor *b = integer_input(&bench, COUNT, values[1]);
    mr_tensor *results[] = {mr_op_add(a, b),
                            mr_op_subtract(a, b),
                            op_exact_integers(mr_op_multiply(a, b)),
                            mr_op_maximum(a, b),
                            mr_op_minimum(a, b),
                            mr_op_abs(a),
                            mr_op_where(mr_op_less_equal(a, b), mr_op_scalar(a, LARGE), mr_op_negative(b)),
                            mr_op_add(mr_op_equal(a, b), a)};
    for (size_t j = 0; j < COUNT_OF(results); j++)
        results[j] = integer_output(&bench, results[j]);
    workbench_run(&bench);
    for (int i = 0; i < COUNT; i++) {
        int64_t x = values[0][i];
        int64_t y = values[1][i];
        const int64_t expected[] = {
            x + y, x - y, x * y, x > y ? x : y, x < y ? x : y, llabs(x), x <= y ? LARGE : -y, x + (x == y)};
        for (size_t j = 0; j < COUNT_OF(results); j++)
            assert_int_equal(integer_at(&bench, results[j], i), fitted(expected[j]));
    }
    workbench_close(&bench);
}

static void integer_arithmetic_is_exact_or_gives_no_number(void **state)
{
    for (const char *const *set = MR_NAMES("avx512", "avx2", "portable"); *set; set++) {
        setenv("MILLRACE_ISA", *set, 1);
        check_arithmetic(*state);
    }
    unsetenv("MILLRACE_ISA");
}

static void neighbouring_ids_stay_apart_through_rearrangements(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *ids = integer_input(&bench, 3, (const int32_t[]){LARGE - 1, LARGE, -LARGE});
    mr_tensor *joined = mr_op_concatenate(TENSORS(op_reverse(ids, 0), mr_op_pad(ids, 0, 1, 0)), 0);
    mr_tensor *places = mr_op_constant(ids, MR_SHAPE(4), (const float[]){1, 3, 6, 7});
    mr_tensor *taken = integer_output(&bench, mr_op_take(joined, places));
    mr_tensor *is_large = workbench_output(&bench, mr_op_equal(ids, mr_op_scalar(ids, LARGE)));
    mr_tensor *halves = workbench_output(&bench, mr_op_affine(mr_op_affine(ids, 1, -LARGE), 0.5, 0));
    mr_tensor *largest = integer_output(&bench, mr_op_max(ids, 0));
    mr_tensor *where_largest = workbench_output(&bench, mr_op_argmax(ids, 0));
    workbench_run(&bench);
    assert_int_equal(integer_at(&bench, largest, 0), LARGE);
    assert_holds(&bench, where_largest, (const double[]){1}, 0, "the place of the largest");
    const int64_t expected[] = {LARGE, 0, -LARGE, NO_INTEGER};
    for (int i = 0; i < 4; i++)
        assert_int_equal(integer_at(&bench, taken, i), expected[i]);
    assert_holds(&bench, is_large, (const double[]){0, 1, 0}, 0, "which is the large one");
    assert_holds(&bench, halves, (const double[]){-0.5, 0, -LARGE}, 1e-7, "half the distance");
    workbench_close(&bench);
}

static void quantities_do_not_overflow(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *x = integer_input(&bench, 2, (const int32_t[]){100000, -3});
    mr_tensor *squares = workbench_output(&bench, mr_op_add(mr_op_square(x), x));
    mr_tensor *halves = workbench_output(&bench, mr_op_divide(x, mr_op_scalar(x, 2)));
    mr_tensor *wide = mr_op_cast(mr_op_affine(x, 1e6, 0.5), MR_INT64);
    wide = workbench_output(&bench, mr_op_affine(wide, 0.5, 0));
    mr_tensor *late = mr_op_affine(x, 1, 2e9);
    mr_tensor *twice = mr_op_add(late, late);
    mr_tensor *means = workbench_output(&bench, mr_op_affine(twice, 0.5, 0));
    mr_tensor *largest = workbench_output(&bench, mr_op_maximum(x, twice));
    mr_tensor *is_beyond = workbench_output(&bench, mr_op_less(late, twice));
    workbench_run(&bench);
    assert_holds(&bench, means, (const double[]){2.0001e9, 2e9}, 1e-7, "the mean of two times");
    assert_holds(&bench, largest, (const double[]){4.0002e9, 4e9}, 1e-7, "a maximum");
    assert_holds(&bench, is_beyond, (const double[]){1, 1}, 0, "a comparison");
    assert_holds(&bench, squares, (const double[]){1.00001e10, 6}, 1e-7, "squares");
    assert_holds(&bench, halves, (const double[]){50000, -1.5}, 0, "halves");
    assert_holds(&bench, wide, (const double[]){5e10, -2999999 / 2.0}, 1e-7, "a cast to int64");
    workbench_close(&bench);
}

static void each_operation_gives_its_documented_type(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(2), NULL);
    mr_tensor *ids = mr_op_cast(x, MR_UINT8);
    assert_int_equal(mr_tensor_dtype(ids), MR_INT32);
    assert_int_equal(mr_tensor_dtype(mr_op_affine(ids, 1, 2)), MR_INT32);
    assert_int_equal(mr_tensor_dtype(mr_op_affine(ids, 1, 2.5)), MR_FLOAT32);
    assert_int_equal(mr_tensor_dtype(mr_op_add(ids, x)), MR_FLOAT32);
    assert_int_equal(mr_tensor_dtype(mr_op_sum(ids, 0)), MR_FLOAT32);
    assert_int_equal(mr_tensor_dtype(mr_op_concatenate(TENSORS(ids, x), 0)), MR_FLOAT32);
    assert_int_equal(mr_tensor_dtype(mr_op_expand_dims(mr_op_less(ids, x), 0)), MR_BOOL);
    assert_int_equal(mr_tensor_dtype(mr_op_cast(x, MR_BOOL)), MR_BOOL);
    assert_int_equal(mr_tensor_dtype(mr_op_cast(ids, MR_BFLOAT16)), MR_BFLOAT16);
    workbench_close(&bench);
}

static void a_large_table_takes_only_indices_that_cannot_have_been_rounded(void **state)
{
    fixture *test = *state;
    workbench bench;
    workbench_open(&bench, test);
    mr_tensor *table = graph_variable(&bench.graph, SPACE_STATE, 0, MR_SHAPE(LARGE + 1, 1));
    mr_tensor *ids = integer_input(&bench, 2, NULL);
    assert_non_null(mr_op_take(table, mr_op_affine(ids, 3, 1)));
    assert_null(mr_op_take(table, mr_op_floor(mr_op_affine(ids, 0.5, 0))));
    assert_error(test->mr, "16777218 rows", "float32");
    workbench_close(&bench);
}

/* It is stored because its reader takes it in another order. */
static void a_stored_bool_takes_one_byte(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    const float *values = random_floats(*state, 37 * COUNT, 1);
    mr_tensor *x = workbench_input(&bench, MR_SHAPE(37, COUNT), values);
    mr_tensor *truths = op_transpose(mr_op_less(x, mr_op_scalar(x, 0.25)), (const int[]){1, 0});
    mr_tensor *output = workbench_output(&bench, truths);
    workbench_run(&bench);
    for (int i = 0; i < 37 * COUNT; i++)
        assert_true(workbench_values(&bench, output)[i % COUNT * 37 + i / COUNT] == (values[i] < 0.25F));
    assert_in_range(bench.compiled.arena_bytes, 37 * COUNT, 37 * COUNT + 64);
    workbench_close(&bench);
}

static void merged_rows_are_stored_in_place_after_the_table_is_read(void **state)
{
    workbench bench;
    workbench_open(&bench, *state);
    mr_tensor *table = workbench_input(&bench, MR_SHAPE(4, 1), (const float[]){10, 20, 30, 40});
    indexed_rows rows = {.indices = integer_input(&bench, 5, (const int32_t[]){2, 0, 2, 9, 2})};
    rows.values = workbench_input(&bench, MR_SHAPE(5, 1), (const float[]){1, 2, 3, 4, 5});
    assert_true(graph_assign_rows(table, op_merge_rows(rows)));
    mr_tensor *before = workbench_output(&bench, mr_op_sum(table, 0));
    workbench_run(&bench);
    assert_holds(&bench, table, (const double[]){2, 20, 9, 40}, 0, "the table");
    assert_holds(&bench, before, (const double[]){100}, 0, "its old sum");
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(integer_arithmetic_is_exact_or_gives_no_number),
        TEST(neighbouring_ids_stay_apart_through_rearrangements),
        TEST(quantities_do_not_overflow),
        TEST(each_operation_gives_its_documented_type),
        TEST(a_large_table_takes_only_indices_that_cannot_have_been_rounded),
        TEST(a_stored_bool_takes_one_byte),
        TEST(merged_rows_are_stored_in_place_after_the_table_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
