/* Errors stick to a context, scopes free handles, and options survive a change of version. */
#include "tests/support/support.h"

#include "core/base/array.h"
#include "core/base/threads/processor.h"
#include "core/context/context.h"

#include <string.h>

typedef struct probe {
    object base;
    int *destroyed;
} probe;

static void count_destruction(void *handle)
{
    ++*((probe *)handle)->destroyed;
}

static probe *probe_new(mr_context *mr, int *destroyed)
{
    probe *self = object_new(mr, sizeof *self, count_destruction);
    self->destroyed = destroyed;
    return self;
}

static void the_first_error_sticks_until_it_is_cleared(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    mr_error_raise(mr, "first %d", 1);
    mr_error_raise(mr, "second");
    assert_string_equal(mr_error_message(mr), "first 1");
    assert_null(mr_scope_begin(mr));
    mr_error_clear(mr);
    assert_non_null(mr_scope_begin(mr));
}

static void a_scope_frees_what_no_older_handle_holds(void **state)
{
    fixture *test = *state;
    mr_context *mr = fixture_context(test, 1, 0);
    int destroyed = 0;
    probe *older = probe_new(mr, &destroyed);
    mr_scope *scope = mr_scope_begin(mr);
    probe_new(mr, &destroyed);
    assert_true(object_hold(older, probe_new(mr, &destroyed)));
    mr_scope_end(scope);
    assert_int_equal(destroyed, 1);
    assert_int_equal(mr_context_finish(mr), 0);
    assert_int_equal(destroyed, 3);
}

static void an_option_from_a_newer_version_is_refused_only_if_set(void **state)
{
    mr_context *mr = ((fixture *)*state)->mr;
    struct {
        size_t struct_size;
        mr_context *context;
    } known;
    struct {
        size_t struct_size;
        mr_context *context;
        int64_t added;
    } newer = {sizeof newer, mr, 0};
    assert_true(OPTIONS_READ(&known, &newer));
    newer.added = 1;
    assert_false(OPTIONS_READ(&known, &newer));
    assert_error(mr, "newer Millrace");
}

static void every_finite_half_survives_a_round_trip(void **state)
{
    (void)state;
    const uint16_t known_bits[] = {0x3c00, 0xc000, 0x7bff, 0x0001, 0x3555};
    const float known_values[] = {1, -2, 65504, 0x1p-24F, 0x1.554p-2F};
    float values[5];
    dtype_convert(values, MR_FLOAT32, known_bits, MR_FLOAT16, 5);
    assert_memory_equal(values, known_values, sizeof values);
    for (uint16_t bits = 0; bits < 0x7c00; bits++) {
        uint16_t again;
        dtype_convert(values, MR_FLOAT32, &bits, MR_FLOAT16, 1);
        dtype_convert(&again, MR_FLOAT16, values, MR_FLOAT32, 1);
        assert_int_equal(again, bits);
    }
}

static void a_refused_number_of_threads_is_never_used(void **state)
{
    mr_context *mr = fixture_context(*state, -1, 0);
    assert_error(mr, "threads is -1");
    assert_int_equal(pool_threads(context_pool(mr)), processor_count());
    assert_int_equal(mr_context_finish(mr), 0);
}

static void a_context_with_unusable_options_starts_with_an_error(void **state)
{
    (void)state;
    mr_context *contexts[] = {mr_context_new(.log_level = 77),
                              mr_context_new_ex(&(mr_context_new_options){0})};
    assert_error(contexts[0], "log_level is 77");
    assert_error(contexts[1], "options");
    assert_int_equal(mr_context_finish(contexts[0]) + mr_context_finish(contexts[1]), 0);
    assert_int_equal(mr_context_finish(NULL), 1);
}

static void the_headers_and_the_library_have_one_version(void **state)
{
    const char *start =
        arena_format(&((fixture *)*state)->memory, "%d.%d.", MILLRACE_VERSION_MAJOR, MILLRACE_VERSION_MINOR);
    assert_int_equal(strncmp(mr_version(), start, strlen(start)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_error_sticks_until_it_is_cleared),
        TEST(a_scope_frees_what_no_older_handle_holds),
        TEST(an_option_from_a_newer_version_is_refused_only_if_set),
        TEST(every_finite_half_survives_a_round_trip),
        TEST(a_context_with_unusable_options_starts_with_an_error),
        TEST(the_headers_and_the_library_have_one_version),
        TEST(a_refused_number_of_threads_is_never_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
