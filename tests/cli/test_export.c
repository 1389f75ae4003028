/* export and inspect, as a user runs them. */
#include "tests/cli/command.h"

#include <jansson.h>

static const char *nested_model(fixture *test)
{
    return source_path(test, "tests/formats/keras_cases/nested_model_last_k2h5/model.h5");
}

static void an_exported_model_lists_as_the_original_does(void **state)
{
    fixture *test = *state;
    const char *exported = scratch_path(test, "model.keras");
    assert_int_equal(run_millrace(test, "export", nested_model(test), "--output", exported).status, 0);
    const char *listing = run_millrace(test, "inspect", exported).output;
    assert_contains(listing, "\n  head_x ", "23, of which 23 are trainable", "y: float32 ?x2", "Adam");
    assert_string_equal(listing, run_millrace(test, "inspect", nested_model(test)).output);

    json_t *facts = json_loads(run_millrace(test, "inspect", exported, "--json").output, 0, NULL);
    assert_int_equal(json_integer_value(json_object_get(facts, "parameters")), (4 + 1) * 3 + (3 + 1) * 2);
    assert_int_equal(json_array_size(json_object_get(facts, "layers")), 3);
    json_decref(facts);
}

static void export_needs_an_output_that_it_can_write(void **state)
{
    fixture *test = *state;
    assert_int_equal(run_millrace(test, "export", nested_model(test)).status, 2);
    command_result result =
        run_millrace(test, "export", "convnet", "--output", scratch_path(test, "model.pt"));
    assert_int_equal(result.status, 1);
    assert_contains(result.errors, "model.pt", ".keras");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_exported_model_lists_as_the_original_does),
        TEST(export_needs_an_output_that_it_can_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
