/* Every public function refuses NULL, another context's handle and nonsense, in each of its arguments. */
#include "tests/api/arguments.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Functions that cannot fail, or cannot tell that they did. They only must not crash. */
static const char silent[] =
    "scope_end|error_*|log|printable|rank|version|dtype_name|builder_mode|builder_option|"
    "estimator_stop|element_fail|element_origin|model_loss_scale|tensor_dtype";

/* Functions that look something up, and answer "none" without an error. */
static const char queries[] =
    "builder_context|element_*|iterator_@(save|accepts|stage)|score|tensor_shape|symbol_describe|"
    "dataset_@(column|category_count)|"
    "model_@(loss|input|output|layer|weight)";

/* Functions for which the samples have none, or zero. */
static const char yielding_nothing[] = "element_@(epoch|id)|iterator_skipped|dataset_vocabulary_size|"
                                       "model_@(input_convention|class_names|preprocessing|task|origin)";

typedef struct nonsense {
    const char *type, *description;
    const void *bytes;
    size_t size;
    const char *sound_for; /* patterns of "function.field" for which this value makes sense */
} nonsense;

static const char truth_values[] =
    "*.@(include_top|maximize|use_bias|use_output_bias|center|unit_forget_bias|reset_after|antialias)|"
    "*_normalization.scale";

/* Names that the program chooses, and files and scores that only training looks for. */
static const char free_text[] =
    "*.@(name|class_name|new_name|monitor|prompt)|csv_history.path|keep_best.path|"
    "application_for.model_dir|"
    "estimator_new.@(model_dir|warm_start_from|executable_cache)";

#define VALUE(type, ...) #__VA_ARGS__, &(type[]){__VA_ARGS__ }, sizeof(type)

static const nonsense nonsense_values[] = {
    {"int", VALUE(int, -77), ""},
    {"int", VALUE(int, INT_MAX), "*"},
    {"int64_t", VALUE(int64_t, -77), "op_slice.step"},
    {"int64_t", VALUE(int64_t, INT64_MAX), "*"},
    {"size_t", VALUE(size_t, SIZE_MAX), ""},
    {"double", VALUE(double, NAN), "dataset_batch.pad_value|op_scalar.*|op_affine.*"},
    {"double", VALUE(double, -INFINITY), "dataset_batch.pad_value|op_scalar.*|op_affine.*|op_clip.lowest"},
    {"double", VALUE(double, 1e300), "*"},
    {"mr_optional", VALUE(mr_optional, {true, NAN}), truth_values},
    {"mr_optional", VALUE(mr_optional, {true, 1e300}), "*"},
    {"char [*]", VALUE(char *, (char[]){"no/such thing"}), free_text},
    {"char [*]", VALUE(char *, (char[]){""}), "*"},
    {"mr_@(dtype|mode|fit|interpolation|accumulation|stage_schedule|log_level)", VALUE(int, 77), ""},
    {"mr_@(dtype|mode|fit|interpolation|accumulation|stage_schedule|log_level)", VALUE(int, -1), ""},
    {"mr_shape", VALUE(mr_shape, {77, {1}}), ""},
    {"mr_shape", VALUE(mr_shape, {-1, {1}}), ""},
    {"mr_shape", VALUE(mr_shape, {1, {-77}}), ""},
    {"mr_shape", VALUE(mr_shape, {3, {INT64_MAX, INT64_MAX, 3}}), ""},
    {"mr_numbers", VALUE(mr_numbers, {1, NULL}), ""},
    {"mr_numbers", VALUE(mr_numbers, {1, (const double[]){NAN}}), ""},
    {"mr_regularizer", VALUE(mr_regularizer, {.l2 = NAN}), ""},
    {"mr_constraint", VALUE(mr_constraint, {.kind = "none such"}), ""},
    {"mr_constraint", VALUE(mr_constraint, {"max_norm", .axis = {77, {1}}}), ""},
    {"mr_array", VALUE(mr_array, {"dense/bias", MR_FLOAT32, {1, {2}}, NULL}), ""},
    {"mr_array", VALUE(mr_array, {"dense/bias", 77, {1, {2}}, "12345678"}), ""},
    {"mr_array", VALUE(mr_array, {"dense/bias", MR_FLOAT32, {77, {2}}, "12345678"}), ""},
};

/* One call, whose arguments are sound but for one. */
typedef struct attempt {
    fixture *test;
    const api_function *function;
    const api_field *field; /* NULL if all are sound */
    const nonsense *value;  /* for the field, or NULL for a handle of `other` */
    bool has_error_pending;
    samples own, other;
    bool was_needed; /* the sound call has that field */
    bool returned_success, has_error;
} attempt;

static const nonsense zero = {"size_t", VALUE(size_t, 0), ""};
static const nonsense null_pointer = {"*\\*", VALUE(void *, NULL), ""};

static bool is_named(const api_function *function, const char *patterns)
{
    return name_matches(patterns, function->name + strlen("mr_"));
}

static const api_field *first_argument(const api_function *function)
{
    return function->fields + function->takes_options;
}

static void call(void *data)
{
    attempt *self = data;
    char *arguments = sound_arguments(&self->own, self->function);
    if (self->field) {
        char *place = arguments + self->field->offset;
        self->was_needed = memcmp(place, (char[sizeof(mr_constraint)]){0}, self->field->size) != 0;
        if (self->value)
            memcpy(place, self->value->bytes, self->value->size);
        else
            assert_true(sample_make(&self->other, field_type(self->field), place));
    }
    if (self->has_error_pending)
        mr_error_raise(self->own.mr, "pending");
    const void *result = self->function->call(arguments);
    self->returned_success = result && sample_use(&self->own, self->function->result_type, result);
}

static void enter_own(void *data)
{
    attempt *self = data;
    samples_enter(&self->own,
                  first_argument(self->function)->name ? first_argument(self->function)->type : "", call,
                  self);
}

static void ignore_message(mr_log_level level, const char *message, void *user_data)
{
    (void)level, (void)message, (void)user_data;
}

static attempt run(attempt self)
{
    arena memory = {.error = &self.test->error};
    self.own = (samples){mr_context_new(1, .log = ignore_message), .memory = &memory};
    self.other = (samples){mr_context_new(1, .log = ignore_message), .memory = &memory};
    samples_enter(&self.other, self.field && !self.value ? self.field->type : "", enter_own, &self);
    self.has_error = *mr_error_message(self.own.mr) || *mr_error_message(self.other.mr);
    if (self.has_error_pending)
        assert_contains(mr_error_message(self.own.mr), "pending");
    if (self.has_error && !self.field && !self.has_error_pending && !is_named(self.function, silent))
        print_error("%s\n", mr_error_message(self.own.mr));
    mr_context_finish(self.own.mr);
    mr_context_finish(self.other.mr);
    arena_free(&memory);
    return self;
}

/* The first from `function` on, leaving out the two that tests/core/test_context.c covers. */
static const api_function *next_function(const api_function *function)
{
    while (function->name && is_named(function, "context_new|context_finish"))
        function++;
    return function->name ? function : NULL;
}

static void report(fixture *test, const attempt *done, const char *complaint)
{
    text_append(&test->log, "\n%s, %s = %s: %s", done->function->name,
                done->field ? done->field->name : "all",
                done->value   ? done->value->description
                : done->field ? "foreign"
                              : "sound",
                complaint);
}

static void check_refused(fixture *test, const attempt *done)
{
    bool has_context =
        done->field != first_argument(done->function) && field_is_handle(first_argument(done->function));
    if (is_named(done->function, silent))
        return;
    bool passes_null_along =
        is_named(done->function, "op_*") && field_is_handle(first_argument(done->function));
    bool is_void = text_equal(done->function->result_type, "void");
    if (!done->has_error && done->returned_success && (has_context || !is_void))
        report(test, done, "accepted");
    else if (!done->has_error && has_context && !is_named(done->function, queries) && !passes_null_along)
        report(test, done, "failed without an error");
}

static int setup(void **state)
{
    fixture_setup(state);
    fixture *test = *state;
    samples_write_files(test);
    test->log.length = 0;
    return 0;
}

#define MISUSE_TEST(function) cmocka_unit_test_setup_teardown(function, setup, fixture_teardown)

static void assert_nothing_reported(const fixture *test)
{
    if (test->log.length)
        fputs(text_string(&test->log), stderr);
    assert_int_equal(test->log.length, 0);
}

static void sound_calls_succeed(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        attempt done = run((attempt){*state, .function = function});
        bool yields_nothing = is_named(function, yielding_nothing);
        if (!is_named(function, silent) && (done.has_error || done.returned_success == yields_nothing))
            report(*state, &done, "failed");
    }
    assert_nothing_reported(*state);
}

static void null_is_refused_wherever_a_pointer_is_needed(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        if (function->takes_options)
            assert_false(function->call(NULL));
        for (const api_field *field = function->fields; field->name; field++) {
            if (!strchr(field->type, '*'))
                continue;
            attempt done = run((attempt){*state, .function = function, field, &null_pointer});
            if (done.was_needed)
                check_refused(*state, &done);
        }
    }
    assert_nothing_reported(*state);
}

static void a_handle_of_another_context_is_refused(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        const api_field *first = first_argument(function);
        for (const api_field *field = first; field->name; field++) {
            if (field == first || !field_is_handle(field) || !field_is_handle(first))
                continue;
            attempt done = run((attempt){*state, .function = function, field});
            check_refused(*state, &done);
        }
    }
    assert_nothing_reported(*state);
}

static void try_nonsense(fixture *test, const api_function *function, const api_field *field)
{
    const char *name = arena_format(&test->memory, "%s.%s", function->name + strlen("mr_"), field->name);
    for (const nonsense *value = nonsense_values; value < nonsense_values + COUNT_OF(nonsense_values);
         value++) {
        if (!name_matches(value->type, field_type(field)))
            continue;
        attempt done = run((attempt){test, .function = function, field, value});
        if (!name_matches(value->sound_for, name))
            check_refused(test, &done);
    }
}

static void nonsense_is_refused(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        for (const api_field *field = first_argument(function); field->name; field++)
            try_nonsense(*state, function, field);
    }
    assert_nothing_reported(*state);
}

static void options_without_their_size_are_refused(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        if (!function->takes_options)
            continue;
        attempt done = run((attempt){*state, .function = function, function->fields, &zero});
        check_refused(*state, &done);
    }
    assert_nothing_reported(*state);
}

static void a_pending_error_stays_and_fails_every_call_that_can_report_it(void **state)
{
    for (const api_function *function = api_functions; (function = next_function(function)); function++) {
        if (is_named(function, silent) || is_named(function, "op_*") ||
            !field_is_handle(first_argument(function)))
            continue;
        attempt done = run((attempt){*state, .function = function, .has_error_pending = true});
        if (done.returned_success && !text_equal(function->result_type, "void") &&
            !is_named(function, queries))
            report(*state, &done, "went ahead");
    }
    assert_nothing_reported(*state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MISUSE_TEST(sound_calls_succeed),
        MISUSE_TEST(null_is_refused_wherever_a_pointer_is_needed),
        MISUSE_TEST(a_handle_of_another_context_is_refused),
        MISUSE_TEST(nonsense_is_refused),
        MISUSE_TEST(options_without_their_size_are_refused),
        MISUSE_TEST(a_pending_error_stays_and_fails_every_call_that_can_report_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
