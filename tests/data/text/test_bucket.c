/* Bucketing gives batches of like lengths, each example once, in an order that a cursor continues. */
#include "tests/data/text/cases.h"

#include "core/base/random.h"

#include <string.h>

enum {
    EXAMPLES = 301,
    LONGEST = 40,
};

static int64_t length_of(int64_t index)
{
    return (int64_t)(random_mix(1, (uint64_t)index) % LONGEST) + 1;
}

/* Its ids are all one more than its index, which is its label. */
static void make_sequence(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    int64_t *ids = mr_element_set(element, "x", MR_INT64, MR_SHAPE(length_of(index)));
    int64_t *label = mr_element_set(element, "y", MR_INT64, (mr_shape){0});
    for (int64_t i = 0; ids && i < length_of(index); i++)
        ids[i] = index + 1;
    if (label)
        *label = index;
}

static void fail_on_tenth(mr_element *element, void *user_data)
{
    (void)user_data;
    if (*(const int64_t *)mr_element_find(element, "y")->data % 10 == 0)
        mr_element_fail(element, "it is bad");
}

static mr_dataset *sequences(mr_context *mr)
{
    return mr_dataset_generate(mr, make_sequence, EXAMPLES);
}

/* Returns the longest of its sequences. */
static int64_t check_batch(const mr_element *batch, int *seen)
{
    const mr_array *x = mr_element_find(batch, "x");
    const int64_t *ids = x->data, *labels = mr_element_find(batch, "y")->data;
    int64_t longest = 0;
    for (int64_t row = 0; row < x->shape.dims[0]; row++) {
        int64_t length = length_of(labels[row]);
        for (int64_t i = 0; i < x->shape.dims[1]; i++)
            assert_int_equal(*ids++, i < length ? labels[row] + 1 : 0);
        longest = length > longest ? length : longest;
        seen[labels[row]]++;
    }
    return longest;
}

static void each_example_comes_whole_once_an_epoch_with_little_padding(void **state)
{
    fixture *test = *state;
    mr_dataset *shuffled = mr_dataset_shuffle(sequences(test->mr));
    mr_dataset *inputs[] = {shuffled, mr_dataset_pad_sequences(shuffled, 50, .pad_end = true)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        mr_dataset *batches = mr_dataset_bucket(inputs[i], 4);
        assert_int_equal(mr_dataset_size(batches), 76);
        int seen[EXAMPLES] = {0};
        int64_t padded = 0, falls = 0, last = 0;
        mr_iterator *iterator = mr_iterator_new(batches, .epochs = 2);
        for (const mr_element *batch; (batch = mr_iterator_next(iterator));) {
            mr_shape shape = mr_element_find(batch, "x")->shape;
            assert_int_equal(shape.dims[1], (check_batch(batch, seen) + 7) / 8 * 8);
            padded += mr_shape_size(shape);
            falls += shape.dims[1] < last;
            last = shape.dims[1];
        }
        for (int j = 0; j < EXAMPLES; j++)
            assert_int_equal(seen[j], 2);
        assert_in_range(padded / 2 / EXAMPLES, 20, 26); /* 24 at best, and 35 unsorted */
        assert_true(falls > 30);                        /* an epoch does not go from short to long */
    }
}

static mr_iterator *varied_iterator(mr_context *mr, uint64_t seed)
{
    mr_dataset *data = sequences(mr);
    data = seed & 1 ? mr_dataset_skip_bad(mr_dataset_map(data, fail_on_tenth)) : data;
    data = seed & 2 ? mr_dataset_shuffle(data) : data;
    data = mr_dataset_bucket(data, 2 + (int64_t)seed % 3, .drop_remainder = seed & 4);
    return mr_iterator_new(data, .epochs = 2);
}

static void any_threads_continue_from_a_cursor_to_the_same_batches(void **state)
{
    fixture *test = *state;
    for (uint64_t seed = 0; seed < 8; seed++) {
        mr_context *serial = fixture_context(test, 1, seed), *parallel = fixture_context(test, 3, seed);
        mr_iterator *first = varied_iterator(serial, seed), *second = varied_iterator(parallel, seed);
        for (uint64_t left = random_mix(2, seed) % 130; left; left--)
            assert_non_null(mr_iterator_next(first));
        size_t size;
        const void *cursor = mr_iterator_save(first, &size);
        assert_int_equal(mr_iterator_restore(second, cursor, size), MR_OK);
        assert_string_equal(iterator_text(test, first, "y"), iterator_text(test, second, "y"));
        assert_int_equal(mr_iterator_skipped(first), seed & 1 ? 62 : 0);
        assert_int_equal(mr_iterator_skipped(second), mr_iterator_skipped(first));
        assert_int_equal(mr_context_finish(serial) + mr_context_finish(parallel), 0);
    }
}

static mr_estimator *averager(mr_context *mr, bool masks)
{
    return mr_estimator_new(mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN)),
                                          mr_embedding(mr, EXAMPLES + 1, 2, .mask_zero = masks),
                                          mr_global_average_pooling1d(mr)));
}

static void predictions_keep_their_order_and_their_values(void **state)
{
    fixture *test = *state;
    mr_estimator *estimator = averager(test->mr, true);
    mr_dataset *few = mr_dataset_take(sequences(test->mr), 10);
    mr_predictions *plain = mr_predict(estimator, .dataset = mr_dataset_batch(few, 10, .padded = true));
    mr_predictions *bucketed = mr_predict(estimator, .dataset = mr_dataset_bucket(few, 2));
    for (const mr_prediction *expected; (expected = mr_predictions_next(plain));) {
        const mr_prediction *got = mr_predictions_next(bucketed);
        assert_string_equal(got->origin, expected->origin);
        assert_close(got->outputs->data, expected->outputs->data, 2, 1e-5);
    }
    assert_null(strstr(text_string(&test->log), "mask"));
    mr_predict(averager(test->mr, false), .dataset = mr_dataset_bucket(few, 2));
    assert_contains(text_string(&test->log), "mask_zero");
}

static void named_arrays_get_one_length_which_is_no_more_than_they_were_padded_to(void **state)
{
    fixture *test = *state;
    static const float values[2][10] = {{1, 0, 2}, {1, 1, 1, 1, 1, 1, 1, 1, 1}};
    mr_array rows = {"x", MR_FLOAT32, MR_SHAPE(2, 10), values};
    mr_dataset *batches =
        mr_dataset_bucket(mr_dataset_arrays(test->mr, rows, rows), 1, .names = MR_NAMES("x", "y"));
    assert_labels(test, batches, "[1 0 2 0 0 0 0 0] [1 1 1 1 1 1 1 1 1 0]");
    assert_refused(test, mr_dataset_bucket(numbers(test, test->mr, 0, 2), 1), "row 0", "not a sequence");
    assert_null(mr_dataset_bucket(batches, 1));
    assert_error(test->mr, "makes the batches itself");
}

static void subwords_are_sorted_and_keep_their_own_padding(void **state)
{
    fixture *test = *state;
    const char *long_text = "a a a a a a a a a a a a";
    mr_dataset *raw = mr_dataset_strings(test->mr, MR_NAMES(long_text, "a", long_text, "a"), 4);
    mr_iterator *iterator =
        mr_iterator_new(mr_dataset_bucket(mr_dataset_prepare(raw, encoder_preprocessing(test, 16)), 2));
    for (int length = 8; length <= 16; length += 8)
        assert_int_equal(mr_element_find(mr_iterator_next(iterator), "inputs/attention_mask")->shape.dims[1],
                         length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_example_comes_whole_once_an_epoch_with_little_padding),
        TEST(any_threads_continue_from_a_cursor_to_the_same_batches),
        TEST(predictions_keep_their_order_and_their_values),
        TEST(named_arrays_get_one_length_which_is_no_more_than_they_were_padded_to),
        TEST(subwords_are_sorted_and_keep_their_own_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
