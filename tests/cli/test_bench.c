/* millrace bench, as a user runs it. */
#include "tests/cli/command.h"

#include "core/storage/file.h"

#define BENCH(photos) "bench", "convnet", "--data", photos, "--repeats", "2", "--seconds", "0.001"

static void lists_of_settings_give_a_table_json_and_a_plot(void **state)
{
    fixture *test = *state;
    const char *photos = scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    const char *plot = scratch_path(test, "speed.svg");
    assert_contains(run_millrace(test, BENCH(photos), "--iterations-per-loop", "1,3", "--plot", plot).output,
                    "examples/s", "recommended", "Use iterations_per_loop");
    assert_true(file_exists(plot));
    assert_contains(run_millrace(test, BENCH(photos), "--iterations-per-loop", "2", "--accumulate", "3",
                                 "--batch-size", "4,2", "--json")
                        .output,
                    "{\"runs\": [{\"iterations_per_loop\": 2, \"accumulate\": 3, \"batch_size\": 2,",
                    "\"batch_size\": 4,", "\"recommended\": {");
}

static void a_bad_list_is_wrong_usage(void **state)
{
    for (const char *const *list = MR_NAMES("0", "1,", ",1", "1,,2", "1.5", "-1", "ten"); *list; list++) {
        command_result result = run_millrace(*state, BENCH("photos"), "--accumulate", *list);
        assert_int_equal(result.status, 2);
        assert_contains(result.errors, "--accumulate", "1,10,100");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(lists_of_settings_give_a_table_json_and_a_plot),
        TEST(a_bad_list_is_wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
