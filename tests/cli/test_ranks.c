/* The command under mpirun. */
#include "tests/cli/command.h"

#include "checkpoints/model_dir.h"
#include "core/base/threads/clock.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pid_t start_training(fixture *test, const char *folder, int64_t steps)
{
    return ranks_start(test, 3, "cli/millrace",
                       MR_NAMES("train", "convnet", "--data", scratch_path(test, "photos"), "--batch-size",
                                "2", "--rescale", "1/255", "--save-checkpoints-steps", "5", "--json",
                                "--model-dir", scratch_path(test, folder), "--max-steps",
                                arena_format(&test->memory, "%" PRId64, steps)));
}

static pid_t last_rank_of(fixture *test, pid_t launcher)
{
    FILE *list = fopen(arena_format(&test->memory, "/proc/%d/task/%d/children", launcher, launcher), "re");
    assert_non_null(list);
    char words[3][16];
    assert_int_equal(fscanf(list, "%15s %15s %15s", words[0], words[1], words[2]), 3);
    fclose(list);
    return (pid_t)strtol(words[2], NULL, 10);
}

static int64_t newest_step(fixture *test, const char *folder)
{
    return model_dir_newest_step(&test->error, scratch_path(test, folder));
}

static text checkpoint_weights(fixture *test, const char *folder)
{
    mr_model *model = mr_model_load(test->mr, scratch_path(test, folder));
    text bytes = {.memory = &test->memory};
    mr_array next;
    for (size_t i = 0; (next = mr_model_weight(model, i)).data; i++)
        text_append_bytes(&bytes, next.data, (size_t)mr_shape_size(next.shape) * sizeof(float));
    assert_true(bytes.length > 0);
    return bytes;
}

static void a_killed_rank_ends_the_job_which_then_resumes_exactly(void **state)
{
    fixture *test = *state;
    scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    pid_t launcher = start_training(test, "broken", 1000000);
    for (int i = 0; i < 6000 && newest_step(test, "broken") < 0; i++)
        clock_sleep(0.01);
    assert_int_equal(kill(last_rank_of(test, launcher), SIGKILL), 0);
    command_result killed = program_finish(test, launcher);
    assert_int_not_equal(killed.status, 0);
    assert_contains(arena_format(&test->memory, "%s%s", killed.output, killed.errors), "signal 9");

    int64_t end = newest_step(test, "broken") + 7;
    command_result resumed = program_finish(test, start_training(test, "broken", end));
    assert_contains(resumed.errors, "resuming from step");
    assert_int_equal(resumed.status, 0);
    assert_null(strstr(resumed.output + 2, "\"global_step\"")); /* only rank 0 prints */
    assert_int_equal(program_finish(test, start_training(test, "unbroken", end)).status, 0);
    text expected = checkpoint_weights(test, "unbroken");
    assert_memory_equal(checkpoint_weights(test, "broken").bytes, expected.bytes, expected.length);
}

static void a_bad_file_is_reported_once_with_its_rank(void **state)
{
    fixture *test = *state;
    scratch_photos(test, "photos", MR_NAMES("dark", "light"));
    scratch_file(test, "photos/light/4.png", "\x89PNG\r\n\x1a\n", 8);
    command_result result = program_finish(test, start_training(test, "run", 10));
    assert_int_equal(result.status, 1);
    assert_contains(result.errors, "error: rank ", "light/4.png");
    assert_null(strstr(strstr(result.errors, "error: rank ") + 1, "error: "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_killed_rank_ends_the_job_which_then_resumes_exactly),
        TEST(a_bad_file_is_reported_once_with_its_rank),
    };
    return suite_status(cmocka_run_group_tests(tests, NULL, NULL));
}
