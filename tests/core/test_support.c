/* The comparison that the other tests rely on. */
#include "tests/support/support.h"

#include <math.h>

static void a_large_value_does_not_hide_an_error_in_a_small_one(void **state)
{
    (void)state;
    assert_int_equal(first_difference((float[]){1e6F, 0.001F}, (float[]){1e6F, 0.002F}, 2, 1e-4), 1);
    assert_int_equal(first_difference((float[]){1e6F + 50, 0.002F}, (float[]){1e6F, 0.002F}, 2, 1e-4), 2);
}

static void an_expected_infinity_accepts_only_itself(void **state)
{
    (void)state;
    const float expected[] = {INFINITY, 1};
    assert_int_equal(first_difference((float[]){3, 1}, expected, 2, 1e-4), 0);
    assert_int_equal(first_difference((float[]){INFINITY, 2}, expected, 2, 1e-4), 1);
    assert_int_equal(first_difference((float[]){INFINITY, NAN}, expected, 2, 1e-4), 1);
    assert_int_equal(first_difference(expected, expected, 2, 1e-4), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_large_value_does_not_hide_an_error_in_a_small_one),
        TEST(an_expected_infinity_accepts_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
