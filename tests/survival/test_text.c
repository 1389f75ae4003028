/* Each allocation on the way from a text file to tokens fails in turn: cleanly, and never with other tokens.
 */
#include "tests/data/text/cases.h"
#include "tests/survival/faults.h"

#include "core/base/array.h"
#include "data/engine/dataset.h"

#include <stdlib.h>

typedef struct reading_outcome {
    mr_status code;
    uint64_t digest;
} reading_outcome;

static reading_outcome read_tokens(const char *path, const char *model)
{
    mr_context *mr = mr_context_new(.threads = 1, .log_level = MR_LOG_ERROR);
    if (!mr)
        return (reading_outcome){.code = MR_OUT_OF_MEMORY};
    mr_dataset *data = mr_dataset_prepare(mr_dataset_open(mr, path, .preprocessing = model), model);
    mr_iterator *iterator = mr_iterator_new(data);
    reading_outcome outcome = {0};
    for (const mr_element *element; (element = mr_iterator_next(iterator));)
        for (int i = 0; i < element->count; i++)
            outcome.digest =
                hash_bytes(outcome.digest, element->arrays[i].data, array_bytes(&element->arrays[i]));
    outcome.code = mr_error_code(mr);
    mr_error_clear(mr);
    mr_context_finish(mr);
    return outcome;
}

static void fail_each(const char *path, const char *model, fault_kind kind)
{
    faults_begin(kind, 0, false);
    reading_outcome whole = read_tokens(path, model);
    int64_t calls = faults_end();
    assert_int_equal(whole.code, MR_OK);
    int64_t stride = getenv("MILLRACE_EXHAUSTIVE") ? 1 : calls / (IS_SANITIZED ? 20 : 200) + 1;
    for (int64_t failing = 1; failing <= calls; failing += stride) {
        int64_t resources = resources_in_use();
        faults_begin(kind, failing, false);
        reading_outcome broken = read_tokens(path, model);
        faults_end();
        bool is_clean = broken.code ? broken.code == MR_OUT_OF_MEMORY : broken.digest == whole.digest;
        if (is_clean && resources_in_use() == resources)
            continue;
        faults_print_origin();
        fail_msg("%s: call %d gives status %d, and %d things leak", path, (int)failing, broken.code,
                 (int)(resources_in_use() - resources));
    }
}

static void any_allocation_may_fail(void **state)
{
    fixture *test = *state;
    const char *encoder = encoder_preprocessing(test, 8);
    const char *decoder =
        with_option(test, decoder_preprocessing(test, 128, "llama"), "date", cases_read(test, "date"));
    const char *const inputs[][3] = {
        {"pairs.csv", "text1,text2,label\na,mills,good\n", encoder},
        {"pairs.jsonl", "{\"text\":\"a\",\"text_pair\":\"b\",\"label\":2}", encoder},
        {"prose.txt", "the mill", decoder},
        {"chats.jsonl",
         "{\"prompt\":\"a \",\"completion\":\"y\"}\n"
         "{\"prompt\":[{\"role\":\"user\",\"content\":\"a\"}],"
         "\"completion\":[{\"role\":\"assistant\",\"content\":\"b\"}]}",
         decoder},
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const char *path = scratch_text(test, inputs[i][0], inputs[i][1]);
        fail_each(path, inputs[i][2], FAULT_MEMORY);
        fail_each(path, inputs[i][2], FAULT_JSON);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
