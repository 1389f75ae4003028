/* Replays each fuzz target's seeds. One called fault-* once broke its parser; the others are sound. */
#include "core/storage/file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/support.h"

#include <string.h>

static void replay(fixture *test, const fuzz_target *target, const char *folder, const char *name)
{
    const char *path = arena_format(&test->memory, "%s/%s", folder, name);
    size_t size;
    uint8_t *bytes = file_read(&test->error, path, SIZE_MAX, &size);
    assert_non_null(bytes);
    bytes = memory_resize(&test->error, bytes, size, 1); /* so that a sanitizer sees a read past the end */
    bool accepted = fuzz_run(target, test->folder, bytes, size);
    memory_free(bytes);
    if (!accepted && strncmp(name, "fault-", strlen("fault-")) != 0)
        fail_msg("%s was refused", path);
}

static void sound_seeds_are_accepted_and_no_seed_breaks_its_parser(void **state)
{
    fixture *test = *state;
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        const char *folder =
            arena_format(&test->memory, "%s/%s", source_path(test, "tests/fuzz/seeds"), target->name);
        name_list names = {0};
        assert_true(folder_list(&test->memory, folder, &names) && names.count);
        for (size_t i = 0; i < names.count; i++)
            replay(test, target, folder, names.items[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(sound_seeds_are_accepted_and_no_seed_breaks_its_parser)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
