/* The stages that order, select, combine and batch give the elements that their definitions say. */
#include "tests/data/samples.h"

#include "core/storage/file.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>

typedef mr_dataset *source_fn(fixture *test, mr_context *mr, int64_t first, int64_t count);
static source_fn *const sources[] = {numbers, streamed_numbers};

static void counting_stages_agree_on_arrays_and_streams(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        mr_dataset *five = sources[i](test, test->mr, 0, 5);
        assert_yields(test, mr_dataset_take(five, 3), "0 1 2");
        assert_yields(test, mr_dataset_take(five, 9), "0 1 2 3 4");
        assert_yields(test, mr_dataset_skip(five, 3), "3 4");
        assert_yields(test, mr_dataset_skip(five, 9), "");
        assert_yields(test, mr_dataset_shard(five, 2, 1), "1 3");
        assert_yields(test, mr_dataset_repeat(five, 0), "");
        assert_yields(test, mr_dataset_repeat(mr_dataset_take(five, 2), 3), "0 1 0 1 0 1");
        assert_yields(test, mr_dataset_take(mr_dataset_skip(mr_dataset_repeat(five, MR_FOREVER), 8), 4),
                      "3 4 0 1");
        assert_yields(test, mr_dataset_take(mr_dataset_filter(five, is_not_multiple, &(int){2}), 2), "1 3");
        assert_yields(test, mr_dataset_shard(mr_dataset_filter(five, is_not_multiple, &(int){4}), 2, 0), "2");
    }
}

static void batches_span_epochs_only_when_the_repeat_comes_first(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        mr_dataset *five = sources[i](test, test->mr, 0, 5);
        assert_yields(test, mr_dataset_repeat(mr_dataset_batch(five, 3), 2), "[0 1 2] [3 4] [0 1 2] [3 4]");
        assert_yields(test, mr_dataset_batch(mr_dataset_repeat(five, 2), 3), "[0 1 2] [3 4 0] [1 2 3] [4]");
        assert_yields(test, mr_dataset_repeat(mr_dataset_batch(five, 3, .drop_remainder = true), 2),
                      "[0 1 2] [0 1 2]");
        assert_yields(test, mr_dataset_batch(mr_dataset_filter(five, is_not_multiple, &(int){3}), 2),
                      "[1 2] [4]");
        assert_yields(test, mr_dataset_skip(mr_dataset_batch(mr_dataset_repeat(five, 2), 3), 2),
                      "[1 2 3] [4]");
        assert_yields(test, mr_dataset_batch(mr_dataset_batch(mr_dataset_take(five, 4), 2), 2), "[0 1 2 3]");
        assert_yields(test, mr_dataset_batch(five, INT64_MAX), "[0 1 2 3 4]");
    }
}

static void a_batch_may_be_larger_than_a_block_of_rows(void **state)
{
    fixture *test = *state;
    const mr_array *x =
        mr_element_at(mr_dataset_peek(mr_dataset_batch(numbers(test, test->mr, 0, 50000), 40000)), 0);
    assert_int_equal(x->shape.dims[0], 40000);
    for (int64_t i = 0; i < 40000; i++)
        assert_int_equal(((const int64_t *)x->data)[i], i);
}

static void combining_stages_take_their_inputs_in_turn(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        mr_dataset *parts[] = {sources[i](test, mr, 0, 3), numbers(test, mr, 10, 5),
                               sources[i](test, mr, 20, 1)};
        assert_yields(test, mr_dataset_concatenate(parts[0], parts[2]), "0 1 2 20");
        assert_yields(test, mr_dataset_interleave(mr, MR_DATASETS(parts[0], parts[1], parts[2])),
                      "0 10 20 1 11 2 12 13 14");
        assert_yields(test, mr_dataset_interleave(mr, MR_DATASETS(parts[0], parts[1]), .block_length = 2),
                      "0 1 10 11 2 12 13 14");
        mr_dataset *pairs = mr_dataset_zip(parts[0], mr_dataset_rename(parts[1], "x", "y"), .shortest = true);
        assert_yields(test, mr_dataset_batch(pairs, 2), "[0 1] [2]");
        assert_labels(test, mr_dataset_batch(pairs, 2), "[10 11] [12]");
        assert_labels(test, mr_dataset_rename(pairs, "y", NULL), "none none none");
        assert_refused(test, mr_dataset_zip(parts[0], parts[0]), "\"x\"", "mr_dataset_rename");
    }
}

static void the_size_is_known_wherever_it_can_be(void **state)
{
    fixture *test = *state;
    mr_dataset *ten = numbers(test, test->mr, 0, 10);
    mr_dataset *stream = streamed_numbers(test, test->mr, 0, 10);
    mr_dataset *endless = mr_dataset_repeat(ten, MR_FOREVER);
    const struct {
        mr_dataset *dataset;
        int64_t size, epoch_size;
    } cases[] = {
        {mr_dataset_repeat(mr_dataset_batch(mr_dataset_shuffle(ten), 4), 3), 9, 3},
        {mr_dataset_batch(mr_dataset_repeat(ten, 3), 4, .drop_remainder = true), 7, 3},
        {mr_dataset_prefetch(mr_dataset_batch(endless, 4), 2), MR_FOREVER, 3},
        {mr_dataset_take(endless, 25), 25, 25},
        {mr_dataset_concatenate(mr_dataset_shard(ten, 3, 0), mr_dataset_skip(ten, 8)), 6, 6},
        {mr_dataset_zip(endless, ten), 10, 10},
        {mr_dataset_batch(mr_dataset_skip_bad(ten), 2), MR_UNKNOWN, MR_UNKNOWN},
        {mr_dataset_repeat(stream, MR_FOREVER), MR_FOREVER, MR_UNKNOWN},
        {mr_dataset_cache(stream), 10, 10},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(mr_dataset_size(cases[i].dataset), cases[i].size);
        assert_int_equal(mr_dataset_epoch_size(cases[i].dataset), cases[i].epoch_size);
    }
}

static void repeating_nothing_forever_ends(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        mr_dataset *three = sources[i](test, test->mr, 0, 3);
        mr_dataset *empties[] = {sources[i](test, test->mr, 0, 0),
                                 mr_dataset_filter(three, is_not_multiple, &(int){1}),
                                 mr_dataset_batch(three, 4, .drop_remainder = true)};
        for (size_t empty = 0; empty < COUNT_OF(empties); empty++) {
            assert_yields(test, mr_dataset_repeat(empties[empty], MR_FOREVER), "");
            assert_yields(test, mr_dataset_batch(mr_dataset_repeat(empties[empty], MR_FOREVER), 2), "");
        }
    }
}

static void filtering_everything_out_of_an_endless_dataset_is_an_error(void **state)
{
    fixture *test = *state;
    mr_dataset *endless = mr_dataset_repeat(sources[0](test, test->mr, 0, 3), MR_FOREVER);
    mr_dataset *mixed = mr_dataset_concatenate(sources[0](test, test->mr, 0, 3), endless);
    assert_null(mr_iterator_next(mr_iterator_new(mr_dataset_filter(mixed, is_not_multiple, &(int){1}))));
    assert_error(test->mr, "in a row were dropped", "filter");
}

static int64_t next_number(mr_iterator *iterator)
{
    return *(const int64_t *)mr_element_at(mr_iterator_next(iterator), 0)->data;
}

static void each_shuffled_epoch_holds_every_example_once(void **state)
{
    fixture *test = *state;
    static const int64_t sizes[] = {1, 2, 7, 64, 65, 128, 129, 1000};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        int64_t size = sizes[i / 2];
        mr_dataset *shuffled = mr_dataset_shuffle(sources[i % 2](test, test->mr, 0, size), .buffer_size = 50);
        mr_iterator *iterator = mr_iterator_new(shuffled, .epochs = 2);
        int64_t places[2][1000] = {0};
        for (int64_t place = 0; place < 2 * size; place++) {
            int64_t *seen = &places[place / size][next_number(iterator)];
            assert_int_equal(*seen, 0);
            *seen = place % size + 1;
        }
        assert_null(mr_iterator_next(iterator));
        assert_true(size < 7 || memcmp(places[0], places[1], sizeof places[0]) != 0);
    }
}

static void a_shuffles_order_is_the_same_with_every_instruction_set(void **state)
{
    fixture *test = *state;
    for (int64_t size = 65; size < 5000; size *= 4)
        assert_same_under_each_cap(test, mr_dataset_shuffle(numbers(test, test->mr, 0, size)));
}

static void a_shuffle_favours_no_pair_of_neighbours(void **state)
{
    fixture *test = *state;
    enum {
        EPOCHS = 2000
    };
    for (int64_t size = 5; size <= 70; size += 65) {
        mr_iterator *iterator =
            mr_iterator_new(mr_dataset_shuffle(numbers(test, test->mr, 0, size)), .epochs = EPOCHS);
        int *pairs = arena_allocate(&test->memory, (size_t)(size * size), sizeof *pairs);
        for (int64_t i = 0, previous = 0; i < EPOCHS * size; i++) {
            int64_t number = next_number(iterator);
            pairs[previous * size + number] += i % size > 0;
            previous = number;
        }
        double expected = (double)EPOCHS / (double)size;
        double cells = (double)(size * (size - 1));
        double chi_squared = 0;
        for (int64_t pair = 0; pair < size * size; pair++)
            chi_squared += pair % (size + 1) ? pow(pairs[pair] - expected, 2) / expected : 0;
        assert_true(chi_squared < cells + 5 * sqrt(2 * cells));
    }
}

static void equal_seeds_keep_zipped_shuffles_together(void **state)
{
    fixture *test = *state;
    mr_dataset *x = numbers(test, test->mr, 0, 20);
    mr_dataset *y = mr_dataset_rename(x, "x", "y");
    mr_dataset *together = mr_dataset_zip(mr_dataset_shuffle(x, .seed = 3), mr_dataset_shuffle(y, .seed = 3));
    mr_dataset *apart = mr_dataset_zip(mr_dataset_shuffle(x), mr_dataset_shuffle(y), .by_position = true);
    assert_labels(test, together, dataset_text(test, together, "x"));
    assert_string_not_equal(dataset_text(test, apart, "x"), dataset_text(test, apart, "y"));
}

static void a_zip_of_different_lengths_is_an_error_unless_it_is_asked_for(void **state)
{
    fixture *test = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(sources); i++) {
        mr_dataset *x = sources[i % 2](test, test->mr, 0, 3);
        mr_dataset *y = mr_dataset_rename(sources[i / 2](test, test->mr, 0, 4), "x", "y");
        assert_refused(test, mr_dataset_zip(x, y), ".shortest");
        assert_refused(test, mr_dataset_skip_bad(mr_dataset_zip(y, x)), ".shortest");
        assert_labels(test, mr_dataset_zip(x, y, .shortest = true), "0 1 2");
        assert_labels(test, mr_dataset_zip(x, mr_dataset_take(y, 3)), "0 1 2");
        assert_labels(test, mr_dataset_zip(x, mr_dataset_repeat(y, MR_FOREVER)), "0 1 2");
        assert_labels(test, mr_dataset_zip(mr_dataset_repeat(x, MR_FOREVER), y), "0 1 2 3");
    }
    mr_dataset *three = mr_dataset_repeat(numbers(test, test->mr, 0, 3), MR_FOREVER);
    mr_dataset *four = mr_dataset_repeat(numbers(test, test->mr, 0, 4), MR_FOREVER);
    assert_null(mr_dataset_zip(three, mr_dataset_rename(four, "x", "y")));
    assert_error(test->mr, "3 elements", "but 4");
}

static void a_zip_refuses_examples_that_were_parted_from_their_labels(void **state)
{
    fixture *test = *state;
    mr_dataset *x = numbers(test, test->mr, 1, 20);
    mr_dataset *y = mr_dataset_rename(numbers(test, test->mr, 1, 20), "x", "y");
    mr_dataset *parted[] = {mr_dataset_shuffle(x), mr_dataset_filter(x, is_not_multiple, &(int){7}),
                            mr_dataset_skip_bad(mr_dataset_map(x, fail_on_multiple, &(int){7}))};
    for (size_t i = 0; i < COUNT_OF(parted); i++)
        assert_refused(test, mr_dataset_zip(parted[i], y, .shortest = true), "do not belong together",
                       "after the zip");
    assert_refused(test, mr_dataset_zip(mr_dataset_shuffle(x), mr_dataset_shuffle(y)),
                   "do not belong together");
    assert_labels(test, mr_dataset_take(mr_dataset_zip(mr_dataset_skip_bad(x), y), 3), "1 2 3");
    assert_labels(test, mr_dataset_zip(mr_dataset_take(x, 2), mr_dataset_skip(y, 18)), "19 20");
    assert_labels(
        test,
        mr_dataset_take(mr_dataset_zip(mr_dataset_zip(x, y), mr_dataset_rename(parted[0], "x", "other")), 2),
        "1 2");
}

static void a_bare_number_and_the_class_of_that_name_are_one_class(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *named = mr_dataset_strings(mr, MR_NAMES("", "", ""), 3, .labels = (int64_t[]){0, 1, 2},
                                           .class_names = MR_NAMES("1", "10", "2"));
    mr_dataset *bare = mr_dataset_strings(mr, MR_NAMES("", ""), 2, .labels = (int64_t[]){2, 10});
    assert_labels(test, mr_dataset_concatenate(named, bare), "1 10 2 2 10");
    mr_dataset *both = mr_dataset_interleave(mr, MR_DATASETS(bare, named));
    assert_labels(test, both, "2 1 10 10 2");
    assert_string_equal(mr_dataset_class_names(both)[10], "10");
}

static void a_split_is_a_partition_that_more_examples_do_not_change(void **state)
{
    fixture *test = *state;
    int sides[2000] = {0};
    mr_dataset *wholes[] = {numbers(test, test->mr, 0, 1000), streamed_numbers(test, test->mr, 0, 2000),
                            mr_dataset_shuffle(numbers(test, test->mr, 0, 1024)),
                            numbers(test, test->mr, 0, 1920)};
    const int64_t sizes[] = {1000, 2000, 1024, 1920};
    for (size_t i = 0; i < COUNT_OF(wholes); i++) {
        int64_t counts[2] = {0};
        for (int side = 0; side < 2; side++) {
            mr_dataset *part = mr_dataset_split(wholes[i], 0.2, .validation = side);
            mr_iterator *iterator = mr_iterator_new(part);
            for (const mr_element *element; (element = mr_iterator_next(iterator)); counts[side]++) {
                int *seen = &sides[*(const int64_t *)mr_element_at(element, 0)->data];
                assert_true(*seen == 0 || *seen == side + 1);
                *seen = side + 1;
            }
            assert_int_equal(mr_dataset_size(part), i % 3 ? MR_UNKNOWN : counts[side]);
        }
        assert_int_equal(counts[0] + counts[1], sizes[i]);
        assert_in_range(counts[1], sizes[i] * 15 / 100, sizes[i] * 25 / 100);
    }
}

static void make_sequence(mr_element *element, int64_t index, void *calls)
{
    int32_t *values = mr_element_set(element, "x", MR_INT32, MR_SHAPE(index, 1));
    for (int32_t i = 0; values && i < index; i++)
        values[i] = i + 1;
    if (calls)
        ++*(atomic_int *)calls;
}

static void sequences_are_padded_as_keras_and_tensorflow_pad_them(void **state)
{
    fixture *test = *state;
    mr_dataset *ragged = mr_dataset_generate(test->mr, make_sequence, 4);
    assert_yields(test, mr_dataset_pad_sequences(ragged, 2), "[0 0] [0 1] [1 2] [2 3]");
    assert_yields(test,
                  mr_dataset_pad_sequences(ragged, 2, .pad_end = true, .truncate_end = true, .value = -1),
                  "[-1 -1] [1 -1] [1 2] [1 2]");
    assert_yields(test, mr_dataset_batch(ragged, 3, .padded = true, .pad_value = 9), "[9 9 1 9 1 2] [1 2 3]");
    assert_yields(test, mr_dataset_batch(mr_dataset_batch(ragged, 2, .padded = true), 2, .padded = true),
                  "[0 0 0 1 0 0 1 2 0 1 2 3]");
    assert_refused(test, mr_dataset_batch(ragged, 2), "generated row 1", "1x1", "0x1", "pad");
}

static void labels_can_be_cast_reshaped_and_made_one_hot(void **state)
{
    fixture *test = *state;
    const float x[] = {1.9F, -3, 300, 0.5F};
    mr_dataset *data = mr_dataset_arrays(test->mr, .x = {NULL, MR_FLOAT32, MR_SHAPE(2, 2), x},
                                         .y = {NULL, MR_UINT8, MR_SHAPE(2), (uint8_t[]){2, 0}},
                                         .class_names = MR_NAMES("a", "b", "c"));
    assert_yields(test, mr_dataset_cast(data, MR_UINT8), "[1 0] [255 0]");
    assert_labels(test, mr_dataset_one_hot(data), "[0 0 1] [1 0 0]");
    assert_labels(test, mr_dataset_reshape(data, MR_SHAPE(1), "y"), "[2] [0]");
    assert_refused(test, mr_dataset_one_hot(data, 2), "arrays row 0", "label 2");
    assert_refused(test, mr_dataset_reshape(data, MR_SHAPE(3)), "reshaped to 3");
    mr_iterator *renumbered = mr_iterator_new(mr_dataset_one_hot(data), .class_names = MR_NAMES("c", "a"));
    assert_string_equal(iterator_text(test, renumbered, "y"), "[1 0] [0 1]");
}

static void classes_are_matched_by_name(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const int64_t labels[] = {0, 1};
    mr_dataset *pets = mr_dataset_strings(mr, MR_NAMES("", ""), 2, .labels = labels,
                                          .class_names = MR_NAMES("dog", "cat", "emu"));
    mr_dataset *farm =
        mr_dataset_strings(mr, MR_NAMES("", ""), 2, .labels = labels, .class_names = MR_NAMES("cow", "dog"));
    mr_dataset *both = mr_dataset_concatenate(pets, farm);
    assert_int_equal(mr_dataset_class_count(both), 4);
    assert_string_equal(mr_dataset_class_names(both)[1], "cow");
    assert_labels(test, both, "2 0 1 2");
    assert_string_equal(
        iterator_text(test, mr_iterator_new(mr_dataset_cache(pets), .class_names = MR_NAMES("cat", "dog")),
                      "y"),
        "1 0");
    iterator_text(test, mr_iterator_new(mr_dataset_skip_bad(farm), .class_names = MR_NAMES("cat", "dog")),
                  "y");
    assert_error(mr, "strings row 0", "\"cow\"");
}

static void a_cache_makes_each_element_once(void **state)
{
    fixture *test = *state;
    const char *paths[] = {NULL, scratch_path(test, "cache"), scratch_path(test, "cache")};
    atomic_int calls = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        mr_dataset *cached =
            mr_dataset_cache(mr_dataset_generate(test->mr, make_sequence, 3, &calls), paths[i]);
        assert_yields(test, mr_dataset_repeat(cached, 2), "[] [1] [1 2] [] [1] [1 2]");
        assert_string_equal(mr_element_origin(mr_dataset_peek(mr_dataset_skip(cached, 2)), 0),
                            "generated row 2");
    }
    assert_int_equal(calls, 6);
    assert_yields(test, mr_dataset_cache(numbers(test, test->mr, 5, 2), paths[1]), "5 6");
}

/* The fingerprint of a file is its name and size, which this change keeps. */
static void a_cache_notices_a_rewritten_file(void **state)
{
    fixture *test = *state;
    scratch_text(test, "texts/b/0.txt", "b");
    const char *const versions[] = {"a", "c"};
    for (int i = 0; i < 2; i++) {
        const char *path = scratch_text(test, "texts/a/0.txt", versions[i]);
        assert_int_equal(utimes(path, (struct timeval[]){{1, 0}, {1 + i, 0}}), 0);
        mr_dataset *cached = mr_dataset_cache(mr_dataset_text_folder(test->mr, scratch_path(test, "texts")),
                                              scratch_path(test, "cache"));
        assert_memory_equal(mr_element_find(mr_dataset_peek(cached), "x")->data, versions[i], 1);
    }
}

static void a_damaged_cache_is_made_again_or_reported_and_other_files_are_left_alone(void **state)
{
    fixture *test = *state;
    mr_dataset *source = numbers(test, test->mr, 0, 3);
    const char *path = scratch_path(test, "cache");
    mr_dataset_cache(source, path);
    size_t size;
    char *bytes = file_read(&test->error, path, 1 << 20, &size);
    for (size_t i = 16; i < size; i += 5) {
        bytes[i] ^= 4;
        mr_scope *scope = mr_scope_begin(test->mr);
        const char *got =
            dataset_text(test, mr_dataset_cache(source, scratch_file(test, "cache", bytes, size)), "x");
        if (mr_error_code(test->mr))
            assert_error(test->mr, "cache is damaged");
        else
            assert_string_equal(got, "0 1 2");
        mr_scope_end(scope);
        bytes[i] ^= 4;
    }
    memory_free(bytes);
    assert_refused(test, mr_dataset_cache(source, scratch_text(test, "notes", "precious")), "notes",
                   "not a cache");
}

static void nonsense_is_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *data = numbers(test, test->mr, 0, 3);
    assert_refused(test, mr_dataset_batch(data, 0), "batch size");
    assert_refused(test, mr_dataset_repeat(data, -1), "MR_FOREVER");
    assert_refused(test, mr_dataset_shard(data, 2, 2), "no shard 2");
    assert_refused(test, mr_dataset_split(data, 1), "between 0 and 1");
    assert_refused(test, mr_dataset_map(data, NULL), "function");
    assert_refused(test, mr_dataset_zip(data, NULL), "NULL");
    assert_refused(test, mr_dataset_cast(data, MR_INT8, "z"), "\"z\"");
    assert_refused(test, mr_dataset_cache(mr_dataset_repeat(data, MR_FOREVER)), "without end");
    assert_refused(test, mr_dataset_image_folder(test->mr, NULL), "NULL");
    assert_null(mr_iterator_new(mr_dataset_skip(mr_dataset_repeat(data, MR_FOREVER), 1), .epochs = 2));
    assert_error(test->mr, "never ends");
    mr_context *other = fixture_context(test, 1, 0);
    assert_refused(test, mr_dataset_concatenate(data, numbers(test, other, 0, 1)), "another context");
    assert_int_equal(mr_context_finish(other), 0);
    assert_null(
        mr_iterator_next(mr_iterator_new(mr_dataset_shuffle(mr_dataset_take(mr_dataset_idx(NULL, "a"), 1)))));
}

static void zipped_labels_keep_their_own_classes(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    const int64_t labels[] = {0, 1};
    mr_dataset *pets =
        mr_dataset_strings(mr, MR_NAMES("", ""), 2, .labels = labels, .class_names = MR_NAMES("dog", "cat"));
    mr_dataset *colors = mr_dataset_strings(mr, MR_NAMES("", ""), 2, .labels = labels,
                                            .class_names = MR_NAMES("red", "tan", "grey"));
    colors = mr_dataset_rename(mr_dataset_rename(colors, "x", NULL), "y", "labels/color");
    mr_dataset *orders[] = {mr_dataset_zip(pets, colors), mr_dataset_zip(colors, pets)};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        assert_int_equal(mr_dataset_class_count(orders[i]), 2);
        assert_string_equal(dataset_text(test, orders[i], "labels/color"), "0 1");
        mr_iterator *sorted = mr_iterator_new(orders[i], .class_names = MR_NAMES("cat", "dog"));
        assert_string_equal(iterator_text(test, sorted, "y"), "1 0");
    }
}

static void a_split_counts_every_bad_example_that_was_skipped_before_it(void **state)
{
    fixture *test = *state;
    mr_dataset *some = mr_dataset_map(numbers(test, test->mr, 1, 40), fail_on_multiple, &(int){4});
    mr_iterator *iterator =
        mr_iterator_new(mr_dataset_split(mr_dataset_skip(mr_dataset_skip_bad(some), 1), 0.5));
    iterator_text(test, iterator, "x");
    assert_int_equal(mr_iterator_skipped(iterator), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(counting_stages_agree_on_arrays_and_streams),
        TEST(batches_span_epochs_only_when_the_repeat_comes_first),
        TEST(a_batch_may_be_larger_than_a_block_of_rows),
        TEST(combining_stages_take_their_inputs_in_turn),
        TEST(the_size_is_known_wherever_it_can_be),
        TEST(repeating_nothing_forever_ends),
        TEST(filtering_everything_out_of_an_endless_dataset_is_an_error),
        TEST(each_shuffled_epoch_holds_every_example_once),
        TEST(a_shuffles_order_is_the_same_with_every_instruction_set),
        TEST(a_shuffle_favours_no_pair_of_neighbours),
        TEST(equal_seeds_keep_zipped_shuffles_together),
        TEST(a_zip_of_different_lengths_is_an_error_unless_it_is_asked_for),
        TEST(a_zip_refuses_examples_that_were_parted_from_their_labels),
        TEST(a_bare_number_and_the_class_of_that_name_are_one_class),
        TEST(a_split_is_a_partition_that_more_examples_do_not_change),
        TEST(sequences_are_padded_as_keras_and_tensorflow_pad_them),
        TEST(labels_can_be_cast_reshaped_and_made_one_hot),
        TEST(classes_are_matched_by_name),
        TEST(a_cache_makes_each_element_once),
        TEST(a_cache_notices_a_rewritten_file),
        TEST(a_damaged_cache_is_made_again_or_reported_and_other_files_are_left_alone),
        TEST(nonsense_is_refused),
        TEST(zipped_labels_keep_their_own_classes),
        TEST(a_split_counts_every_bad_example_that_was_skipped_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
