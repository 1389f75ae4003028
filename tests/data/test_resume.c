/* An iterator continues exactly from any cursor, with any threads, and reports bad examples in
 * their place. */
#include "tests/data/samples.h"

#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "data/engine/element.h"

#include <stdatomic.h>
#include <string.h>

typedef struct saved {
    const void *bytes;
    size_t size;
} saved;

static saved save(fixture *test, mr_iterator *iterator)
{
    size_t size;
    const void *bytes = mr_iterator_save(iterator, &size);
    return (saved){arena_copy(&test->memory, bytes, size, 1), size};
}

static mr_iterator *restored(mr_iterator *iterator, saved cursor)
{
    assert_int_equal(mr_iterator_restore(iterator, cursor.bytes, cursor.size), MR_OK);
    return iterator;
}

static void add_noise(mr_element *element, void *user_data)
{
    (void)user_data;
    const mr_array *x = mr_element_find(element, "x");
    int64_t *noisy = mr_element_set(element, "x", MR_INT64, x->shape);
    for (int64_t i = 0; noisy && i < mr_shape_size(x->shape); i++)
        noisy[i] = ((const int64_t *)x->data)[i] + 1000 * (int64_t)(10 * mr_element_random(element));
}

static void fold_in_other(mr_element *element, void *user_data)
{
    (void)user_data;
    const mr_array *x = mr_element_find(element, "x");
    int64_t *sum = mr_element_set(element, "x", MR_INT64, x->shape);
    for (int64_t i = 0; sum && i < mr_shape_size(x->shape); i++)
        sum[i] = ((const int64_t *)x->data)[i] + *(const int64_t *)mr_element_find(element, "other")->data;
}

typedef struct builder {
    fixture *test;
    mr_context *mr;
    random_stream draws;
} builder;

static int64_t draw(builder *self, int64_t limit)
{
    return (int64_t)random_below(&self->draws, (uint64_t)limit);
}

static mr_dataset *random_pipeline(builder *self, int64_t stages);

static mr_dataset *random_combination(builder *self, mr_dataset *data)
{
    mr_dataset *pair[] = {data, random_pipeline(self, draw(self, 3))};
    int64_t choice = draw(self, 3);
    if (choice == 0)
        return mr_dataset_concatenate(pair[0], pair[1]);
    if (choice == 1)
        return mr_dataset_interleave(self->mr, MR_DATASETS(pair[0], pair[1]), 1 + draw(self, 3));
    data = mr_dataset_zip(data, mr_dataset_rename(pair[1], "x", "other"), .shortest = true);
    return mr_dataset_rename(mr_dataset_map(data, fold_in_other), "other", NULL);
}

static mr_dataset *random_stage(builder *self, mr_dataset *data)
{
    static const int divisors[] = {3, 5, 7};
    void *divisor = (void *)&divisors[draw(self, 3)];
    int64_t count = draw(self, 30);
    switch (draw(self, 14)) {
    case 0:
        return mr_dataset_map(data, add_noise);
    case 1:
        return mr_dataset_filter(data, is_not_multiple, divisor);
    case 2:
        return mr_dataset_skip_bad(mr_dataset_map(data, fail_on_multiple, divisor));
    case 3:
    case 4:
        return mr_dataset_shuffle(data, .buffer_size = count);
    case 5:
        return mr_dataset_repeat(data, count % 5 ? 2 : MR_FOREVER);
    case 6:
        return mr_dataset_take(data, count + 5);
    case 7:
        return mr_dataset_skip(data, count / 4);
    case 8:
        return mr_dataset_shard(data, 2, count % 2);
    case 9:
        return mr_dataset_split(data, 0.3, .validation = count % 2);
    case 10:
        return mr_dataset_cache(mr_dataset_take(data, 50));
    case 11:
        return mr_dataset_prefetch(data, 1 + (int)count % 4);
    default:
        return random_combination(self, data);
    }
}

/* After a batch, stages that treat each element alike or only count. */
static mr_dataset *random_ending(builder *self, mr_dataset *data)
{
    int64_t batch_size = draw(self, 8);
    if (batch_size)
        data = mr_dataset_batch(data, batch_size, .drop_remainder = !draw(self, 4));
    for (int64_t left = draw(self, 3); left > 0; left--) {
        int64_t choice = draw(self, 6);
        data = choice == 0   ? mr_dataset_map(data, add_noise)
               : choice == 1 ? mr_dataset_shuffle(data, .buffer_size = 3)
               : choice == 2 ? mr_dataset_skip(data, 1)
                             : mr_dataset_repeat(data, choice == 3 ? MR_FOREVER : 2);
    }
    return data;
}

static mr_dataset *random_pipeline(builder *self, int64_t stages)
{
    int64_t size = 1 + draw(self, draw(self, 4) ? 40 : 200);
    mr_dataset *data = (draw(self, 3) ? numbers : streamed_numbers)(self->test, self->mr, 1, size);
    while (stages--) {
        data = random_stage(self, data);
        if (mr_dataset_epoch_size(data) == MR_FOREVER) /* a filter could search that for ever */
            data = mr_dataset_take(data, 150);
    }
    return data;
}

static mr_iterator *random_iterator(fixture *test, mr_context *mr, uint64_t seed)
{
    builder self = {test, mr, {.key = seed}};
    return mr_iterator_new(random_ending(&self, random_pipeline(&self, draw(&self, 7))));
}

static const char *next_text(fixture *test, mr_iterator *iterator)
{
    const mr_element *element = mr_iterator_next(iterator);
    return arena_format(&test->memory, "%s in epoch %d from %s after %d bad",
                        array_text(test, mr_element_at(element, 0)), (int)mr_element_epoch(element),
                        mr_element_origin(element, 0), (int)mr_iterator_skipped(iterator));
}

static void random_pipelines_resume_to_the_elements_of_a_serial_run(void **state)
{
    fixture *test = *state;
    enum {
        PIPELINES = 500,
        ELEMENTS = 60
    };
    mr_context *contexts[] = {fixture_context(test, 1, 7), fixture_context(test, 2, 7),
                              fixture_context(test, 3, 7)};
    for (uint64_t seed = 0; seed < PIPELINES; seed++) {
        mr_scope *scopes[] = {mr_scope_begin(contexts[0]), mr_scope_begin(contexts[1]),
                              mr_scope_begin(contexts[2])};
        mr_iterator *serial = random_iterator(test, contexts[0], seed);
        mr_iterator *broken = random_iterator(test, contexts[1 + seed % 2], seed);
        random_stream stops = {.key = ~seed};
        for (int i = 0; i < ELEMENTS; i++) {
            if (random_below(&stops, 15) == 0)
                broken = restored(random_iterator(test, contexts[random_below(&stops, 3)], seed),
                                  save(test, broken));
            assert_string_equal(next_text(test, broken), next_text(test, serial));
        }
        for (size_t i = 0; i < COUNT_OF(contexts); i++) {
            assert_ok(contexts[i]);
            mr_scope_end(scopes[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        mr_context_finish(contexts[i]);
}

static mr_iterator *batches_of(mr_dataset *data, int64_t batch_size, int64_t epochs)
{
    return mr_iterator_new(mr_dataset_repeat(mr_dataset_batch(data, batch_size), MR_FOREVER),
                           .epochs = epochs);
}

/* The first example is slow, so that the others get a job each. */
static void pause_at_zero(mr_element *element, void *user_data)
{
    (void)user_data;
    if (!*(const int64_t *)mr_element_at(element, 0)->data)
        clock_sleep(0.001);
}

static void many_threads_far_ahead_keep_the_order(void **state)
{
    fixture *test = *state;
    mr_context *mr = fixture_context(test, 40, 0);
    mr_dataset *data = mr_dataset_map(numbers(test, mr, 0, 64 * 200), pause_at_zero);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_prefetch(mr_dataset_batch(data, 64), 150));
    saved start = save(test, iterator);
    for (int64_t batches = 1; batches <= 200; batches += 199, restored(iterator, start)) {
        for (int64_t first = 0; first < 64 * batches; first += 64) {
            const int64_t *values = mr_element_at(mr_iterator_next(iterator), 0)->data;
            for (int i = 0; i < 64; i++)
                assert_int_equal(values[i], first + i);
        }
    }
    assert_int_equal(mr_context_finish(mr), 0);
}

static void leave_alone(mr_element *element, void *user_data)
{
    (void)element;
    (void)user_data;
}

static void batches_of_plain_arrays_are_those_that_a_map_sees(void **state)
{
    fixture *test = *state;
    enum {
        ROWS = 203
    };
    mr_context *mr = fixture_context(test, 3, 0);
    const float *values = random_floats(test, ROWS * 600, 1);
    for (const int *width = (const int[]){1, 2, 3, 600, 0}; *width; width++) {
        mr_dataset *rows = mr_dataset_shuffle(
            mr_dataset_arrays(mr, {.shape = MR_SHAPE(ROWS, *width), .data = values},
                              {.dtype = MR_INT16, .shape = MR_SHAPE(ROWS), .data = values}));
        mr_iterator *plain = mr_iterator_new(mr_dataset_batch(rows, 25), .epochs = 2);
        mr_iterator *mapped =
            mr_iterator_new(mr_dataset_batch(mr_dataset_map(rows, leave_alone), 25), .epochs = 2);
        for (const mr_element *expected; (expected = mr_iterator_next(mapped));) {
            const mr_element *got = mr_iterator_next(plain);
            for (size_t i = 0; i < 2; i++) {
                const mr_array *array = mr_element_at(expected, i);
                assert_true(arrays_alike(mr_element_at(got, i), array));
                assert_memory_equal(mr_element_at(got, i)->data, array->data, array_bytes(array));
            }
        }
        assert_null(mr_iterator_next(plain));
    }
    assert_int_equal(mr_context_finish(mr), 0);
}

static void a_cursor_holds_for_another_batch_size_and_more_epochs(void **state)
{
    fixture *test = *state;
    mr_dataset *data = mr_dataset_filter(numbers(test, test->mr, 1, 7), is_not_multiple, &(int){3});
    mr_iterator *iterator = batches_of(data, 3, 1);
    mr_iterator_next(iterator);
    assert_string_equal(iterator_text(test, restored(batches_of(data, 1, 1), save(test, iterator)), "x"),
                        "[5] [7]");
    assert_string_equal(iterator_text(test, iterator, "x"), "[5 7]");
    assert_string_equal(iterator_text(test, restored(batches_of(data, 4, 1), save(test, iterator)), "x"), "");
    assert_string_equal(iterator_text(test, restored(batches_of(data, 4, 2), save(test, iterator)), "x"),
                        "[1 2 4 5] [7]");
}

static void the_epochs_option_gives_what_a_repeat_gives(void **state)
{
    fixture *test = *state;
    mr_dataset *data = mr_dataset_map(mr_dataset_shuffle(numbers(test, test->mr, 0, 9)), add_noise);
    const char *repeated = dataset_text(test, mr_dataset_repeat(data, 3), "x");
    assert_string_equal(iterator_text(test, mr_iterator_new(data, .epochs = 3), "x"), repeated);
    assert_string_equal(iterator_text(test, mr_iterator_new(mr_dataset_repeat(data, 7), .epochs = 3), "x"),
                        repeated);
    mr_dataset *spanning = mr_dataset_batch(mr_dataset_repeat(numbers(test, test->mr, 0, 3), MR_FOREVER), 4);
    assert_string_equal(iterator_text(test, mr_iterator_new(spanning, .epochs = 2), "x"), "[0 1 2 0] [1 2]");
}

static void count_call(mr_element *element, int64_t index, void *calls)
{
    ++*(atomic_int *)calls;
    int64_t *x = mr_element_set(element, "x", MR_INT64, (mr_shape){0});
    if (x)
        *x = index;
}

static void resuming_a_huge_shuffle_makes_nothing_that_it_skips(void **state)
{
    fixture *test = *state;
    atomic_int calls = 0;
    mr_context *mr = fixture_context(test, 1, 0);
    mr_dataset *data =
        mr_dataset_batch(mr_dataset_shuffle(mr_dataset_generate(mr, count_call, 10000000, &calls)), 100);
    mr_iterator *iterator = mr_iterator_new(data);
    for (int i = 0; i < 50; i++)
        mr_iterator_next(iterator);
    saved cursor = save(test, iterator);
    assert_true(cursor.size < 4096);
    const char *expected = next_text(test, iterator);
    calls = 0;
    assert_string_equal(next_text(test, restored(mr_iterator_new(data), cursor)), expected);
    assert_int_equal(calls, 100);
    assert_int_equal(mr_context_finish(mr), 0);
}

static void a_cursor_of_other_input_or_with_any_bit_changed_is_not_accepted(void **state)
{
    fixture *test = *state;
    mr_dataset *data = numbers(test, test->mr, 0, 9);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_shuffle(data));
    saved cursor = save(test, iterator);
    mr_dataset *same =
        mr_dataset_prefetch(mr_dataset_skip_bad(mr_dataset_shuffle(numbers(test, test->mr, 0, 9))), 3);
    assert_true(mr_iterator_accepts(mr_iterator_new(same), cursor.bytes, cursor.size));
    mr_dataset *others[] = {data, mr_dataset_shuffle(data, .seed = 1),
                            mr_dataset_shuffle(numbers(test, test->mr, 1, 9)),
                            mr_dataset_shuffle(mr_dataset_rescale(data, 2))};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(mr_iterator_accepts(mr_iterator_new(others[i]), cursor.bytes, cursor.size));
    for (size_t bit = 0; bit < 8 * cursor.size; bit++) {
        uint8_t *changed = arena_copy(&test->memory, cursor.bytes, cursor.size, 1);
        changed[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(mr_iterator_accepts(iterator, changed, cursor.size));
    }
    assert_int_equal(mr_iterator_restore(iterator, cursor.bytes, cursor.size - 1), MR_BAD_DATA);
    assert_error(test->mr, "cursor");
}

static void an_error_comes_in_its_place_and_leaves_the_cursor_at_the_last_good_batch(void **state)
{
    fixture *test = *state;
    for (int threads = 1; threads <= 3; threads += 2) {
        mr_context *mr = fixture_context(test, threads, 0);
        mr_dataset *data = mr_dataset_map(numbers(test, mr, 1, 9), fail_on_multiple, &(int){6});
        mr_iterator *iterator = mr_iterator_new(mr_dataset_batch(data, 2));
        assert_string_equal(iterator_text(test, iterator, "x"), "[1 2] [3 4]");
        saved cursor = save(test, iterator);
        assert_int_equal(mr_error_code(mr), MR_CALLBACK_ERROR);
        assert_error(mr, "arrays row 5: unlucky 6");
        assert_null(mr_iterator_next(iterator));
        assert_error(mr, "unlucky 6");
        iterator = restored(mr_iterator_new(mr_dataset_batch(mr_dataset_skip_bad(data), 2)), cursor);
        assert_string_equal(iterator_text(test, iterator, "x"), "[5 7] [8 9]");
        assert_int_equal(mr_context_finish(mr), 0);
    }
}

static void skipped_examples_are_counted_through_a_cursor_and_named_once(void **state)
{
    fixture *test = *state;
    mr_dataset *data =
        mr_dataset_skip_bad(mr_dataset_map(numbers(test, test->mr, 1, 6), fail_on_multiple, &(int){3}));
    mr_iterator *iterator = batches_of(data, 4, 2);
    iterator_text(test, iterator, "x");
    assert_int_equal(mr_iterator_skipped(iterator), 4);
    assert_contains(text_string(&test->log), "arrays row 2: unlucky 3", "arrays row 5: unlucky 6");
    assert_null(strstr(strstr(text_string(&test->log), "unlucky 3") + 1, "unlucky 3"));
    iterator = restored(batches_of(data, 4, 3), save(test, iterator));
    iterator_text(test, iterator, "x");
    assert_int_equal(mr_iterator_skipped(iterator), 6);
}

static bool fail_at_three(mr_element *element, int64_t position, void *user_data)
{
    (void)user_data;
    if (position == 3)
        mr_element_fail(element, "the sensor is unplugged");
    return mr_element_set(element, "x", MR_INT8, (mr_shape){0}) != NULL;
}

static void a_stream_fails_after_the_elements_that_it_gave(void **state)
{
    fixture *test = *state;
    assert_yields(test, mr_dataset_stream(test->mr, fail_at_three), "0 0 0");
    assert_error(test->mr, "stream row 3: the sensor is unplugged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_pipelines_resume_to_the_elements_of_a_serial_run),
        TEST(many_threads_far_ahead_keep_the_order),
        TEST(batches_of_plain_arrays_are_those_that_a_map_sees),
        TEST(a_cursor_holds_for_another_batch_size_and_more_epochs),
        TEST(the_epochs_option_gives_what_a_repeat_gives),
        HUGE_TEST(resuming_a_huge_shuffle_makes_nothing_that_it_skips),
        TEST(a_cursor_of_other_input_or_with_any_bit_changed_is_not_accepted),
        TEST(an_error_comes_in_its_place_and_leaves_the_cursor_at_the_last_good_batch),
        TEST(skipped_examples_are_counted_through_a_cursor_and_named_once),
        TEST(a_stream_fails_after_the_elements_that_it_gave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
