/* Each architecture predicts, generates and trains as its library does. */
#include "tests/formats/hub/case.h"

#include <math.h>
#include <string.h>

#define TOLERANCE 2e-4

typedef struct opened_case {
    fixture *test;
    const char *name, *table;
    json_t *answers;
    mr_model *model;
} opened_case;

/* Checks every case that has an answer under this key. */
static void for_each_case(fixture *test, const char *key, void (*check)(const opened_case *),
                          int expected_count)
{
    name_list names = {0};
    assert_true(folder_list(&test->memory, case_path(test, "."), &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        json_t *answers = file_is_folder(case_path(test, name)) ? case_answers(test, name) : NULL;
        if (json_object_get(answers, key)) {
            mr_scope *scope = mr_scope_begin(test->mr);
            check(
                &(opened_case){test, name, json_string_at(answers, "data"), answers, case_load(test, name)});
            mr_scope_end(scope);
            expected_count--;
        }
        json_decref(answers);
    }
    assert_int_equal(expected_count, 0);
}

static double number_at(const json_t *members, const char *key)
{
    return json_number_value(json_object_get(members, key));
}

static void assert_answer(const opened_case *self, float_list got, const json_t *answer)
{
    float_list expected = floats_of_json(self->test, answer);
    assert_int_equal(got.count, expected.count);
    size_t i = first_difference(got.items, expected.items, got.count, TOLERANCE);
    if (i < got.count)
        fail_msg("%s: value %zu is %g, not %g", self->name, i, got.items[i], expected.items[i]);
}

static void assert_near(const opened_case *self, const char *what, double got, double expected, double margin)
{
    if (!(fabs(got - expected) <= margin))
        fail_msg("%s: %s is %.7g, not %.7g", self->name, what, got, expected);
}

static float_list predict(const opened_case *self, mr_model *model, int64_t batch_size)
{
    return case_predict(self->test, mr_estimator_new(model),
                        case_batches(self->test, model, self->table, batch_size));
}

static void check_outputs(const opened_case *self)
{
    for (int64_t batch_size = 1; batch_size <= 4; batch_size += 3)
        assert_answer(self, predict(self, self->model, batch_size),
                      json_object_get(self->answers, "outputs"));
}

static void raw_texts_and_photos_give_the_librarys_outputs(void **state)
{
    for_each_case(*state, "outputs", check_outputs, 14);
}

/* Early files do not pad their header. */
static void tensors_may_lie_at_any_address(void **state)
{
    fixture *test = *state;
    const char *folder = case_copy(test, "timm_resnet");
    const file_tensor *first = folder_tensors(test, case_path(test, "timm_resnet")).items;
    uint8_t *bytes = arena_allocate(&test->memory, first->file->size + 1, 1);
    memcpy(bytes, first->file->bytes, first->offset);
    bytes[0]++; /* the header's length, which was a multiple of 8 */
    bytes[first->offset] = ' ';
    memcpy(bytes + first->offset + 1, first->file->bytes + first->offset, first->file->size - first->offset);
    scratch_file(test, "copy/model.safetensors", bytes, first->file->size + 1);
    json_t *answers = case_answers(test, "timm_resnet");
    check_outputs(&(opened_case){test, folder, "photos.csv", answers, mr_model_load(test->mr, folder)});
    json_decref(answers);
}

static void check_poolings(const opened_case *self)
{
    fixture *test = self->test;
    const char *mode;
    json_t *expected;
    json_object_foreach (json_object_get(self->answers, "poolings"), mode, expected) {
        const char *folder = case_copy(test, self->name);
        write_quoted(test, folder, "modules.json",
                     "[{'path': '', 'type': 'sentence_transformers.models.Transformer'},"
                     " {'path': '1_Pooling', 'type': 'sentence_transformers.models.Pooling'}]");
        write_quoted(test, folder, "1_Pooling/config.json",
                     arena_format(&test->memory,
                                  "{'pooling_mode_mean_tokens': false, 'pooling_mode_%s': true}", mode));
        assert_answer(self, predict(self, mr_model_load(test->mr, folder), 4), expected);
    }
}

static void sentences_are_pooled_as_their_modules_say(void **state)
{
    for_each_case(*state, "poolings", check_poolings, 1);
}

static void check_loss(const opened_case *self)
{
    double loss = number_at(self->answers, "loss");
    mr_estimator *estimator = mr_estimator_new(self->model);
    for (int64_t batch_size = 1; batch_size <= 4; batch_size += 3) {
        const mr_scores *scores =
            mr_evaluate(estimator, .dataset = case_batches(self->test, self->model, self->table, batch_size));
        assert_ok(self->test->mr);
        assert_near(self, "the loss", mr_score(scores, "loss"), loss, 1e-5 * loss);
        if (json_object_get(self->answers, "prompt"))
            assert_near(self, "the perplexity", mr_score(scores, "perplexity"), exp(loss), 1e-4 * exp(loss));
    }
}

static void loss_and_perplexity_are_the_librarys_for_any_batch_size(void **state)
{
    for_each_case(*state, "loss", check_loss, 18);
}

static void check_next_logits(const opened_case *self, mr_estimator *estimator)
{
    float_list prompt = floats_of_json(self->test, json_object_get(self->answers, "prompt_tokens"));
    mr_array ids = {.shape = MR_SHAPE(1, (int64_t)prompt.count), .data = prompt.items};
    const mr_array *logits = mr_predict_arrays(estimator, &ids, 1);
    assert_ok(self->test->mr);
    size_t tokens = (size_t)logits->shape.dims[2];
    assert_answer(self,
                  (float_list){.items = (float *)logits->data + (prompt.count - 1) * tokens, .count = tokens},
                  json_object_get(self->answers, "next_logits"));
}

static void check_generation(const opened_case *self)
{
    mr_estimator *estimator = mr_estimator_new(self->model);
    check_next_logits(self, estimator);
    const mr_generation *result = mr_generate(estimator, json_string_at(self->answers, "prompt"), 12);
    assert_ok(self->test->mr);
    float_list tokens = floats_of_json(self->test, json_object_get(self->answers, "tokens"));
    assert_int_equal(result->token_count, tokens.count);
    for (size_t i = 0; i < tokens.count; i++)
        assert_near(self, "a token", result->tokens[i], tokens.items[i], 0);
    assert_string_equal(result->text, json_string_at(self->answers, "text"));
}

static void a_prompt_is_continued_with_the_librarys_tokens(void **state)
{
    for_each_case(*state, "prompt", check_generation, 6);
}

/* The answer has a sample of the changes, and the length of them all. */
static void check_change(const opened_case *self, const file_tensor *old, const file_tensor *new,
                         const json_t *answer)
{
    float_list before = tensor_floats(self->test, old), after = tensor_floats(self->test, new);
    float_list changes = floats_of_json(self->test, json_object_get(answer, "changes"));
    double distance = number_at(answer, "distance"), squares = 0, root = sqrt((double)after.count);
    double margin = 1e-3 * distance / root + 1e-6; /* the second is the rounding of the weights themselves */
    for (size_t i = 0; i < after.count; i++)
        squares += pow(after.items[i] - before.items[i], 2);
    assert_near(self, new->name, sqrt(squares), distance, margin * root);
    for (size_t i = 0, stride = (size_t)number_at(answer, "stride"); i < changes.count; i++)
        assert_near(self, new->name, after.items[i * stride] - before.items[i * stride], changes.items[i],
                    margin);
}

static void check_tensor(const opened_case *self, file_tensors before, const file_tensor *tensor)
{
    const json_t *answer = json_object_get(json_object_get(self->answers, "tensors"), tensor->name);
    if (!answer)
        fail_msg("%s: the library saves no %s", self->name, tensor->name);
    float_list shape = floats_of_json(self->test, json_object_get(answer, "shape"));
    assert_int_equal(tensor->shape.rank, shape.count);
    for (size_t axis = 0; axis < shape.count; axis++)
        assert_near(self, tensor->name, (double)tensor->shape.dims[axis], shape.items[axis], 0);
    assert_string_equal(tensor->type, json_object_get(answer, "changes") ? "F32" : "I64");
    if (tensor->dtype == MR_FLOAT32)
        check_change(self, find_tensor(before, tensor->name), tensor, answer);
}

static void check_training(const opened_case *self)
{
    fixture *test = self->test;
    file_tensors before = saved_tensors(test, self->model, "before/");
    mr_model_compile(self->model, mr_sgd(test->mr, number_at(self->answers, "rate")));
    mr_train(mr_estimator_new(self->model),
             .dataset = case_batches(test, self->model, self->table, CASE_EXAMPLES),
             .epochs = (int64_t)number_at(self->answers, "steps"));
    file_tensors after = saved_tensors(test, self->model, "after/");
    assert_int_equal(after.count, json_object_size(json_object_get(self->answers, "tensors")));
    for (size_t i = 0; i < after.count; i++)
        check_tensor(self, before, &after.items[i]);
}

static void steps_of_sgd_give_the_tensors_that_the_library_saves(void **state)
{
    for_each_case(*state, "tensors", check_training, 18);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(raw_texts_and_photos_give_the_librarys_outputs),
        TEST(tensors_may_lie_at_any_address),
        TEST(sentences_are_pooled_as_their_modules_say),
        TEST(loss_and_perplexity_are_the_librarys_for_any_batch_size),
        TEST(a_prompt_is_continued_with_the_librarys_tokens),
        TEST(steps_of_sgd_give_the_tensors_that_the_library_saves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
