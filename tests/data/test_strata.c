/* Stratified splits: each class's share, and what moves when the examples change. */
#include "tests/data/samples.h"

#include "core/base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLASSES = 4,
    MOST_EXAMPLES = 120,
};

/* Each example is the text of a number, which is its name. */
typedef struct examples {
    const char *names[MOST_EXAMPLES];
    int64_t labels[MOST_EXAMPLES];
    int64_t count;
} examples;

typedef struct division {
    bool is_held_out[MOST_EXAMPLES]; /* by name */
    int counts[2][CLASSES];
} division;

static void add_example(fixture *test, examples *all, int name, int64_t label)
{
    all->names[all->count] = arena_format(&test->memory, "%03d", name);
    all->labels[all->count++] = label;
}

static mr_dataset *dataset_of(fixture *test, const examples *all)
{
    return mr_dataset_strings(test->mr, all->names, all->count, .labels = all->labels);
}

/* Fails if a name is on both sides. */
static division divide(fixture *test, mr_dataset *whole, double share)
{
    division found = {0};
    mr_scope *scope = mr_scope_begin(test->mr);
    for (int side = 1; side >= 0; side--) {
        mr_iterator *part = mr_iterator_new(mr_dataset_split(whole, share, side, .stratify = true));
        for (const mr_element *example; (example = mr_iterator_next(part));) {
            char name[4] = "";
            memcpy(name, mr_element_find(example, "x")->data, 3);
            bool *is_held_out = &found.is_held_out[strtol(name, NULL, 10)];
            assert_true(side || !*is_held_out);
            *is_held_out = side;
            found.counts[side][*(const int64_t *)mr_element_find(example, "y")->data]++;
        }
    }
    mr_scope_end(scope);
    assert_ok(test->mr);
    return found;
}

static int64_t skewed_class(random_stream *draws)
{
    return (int64_t)(CLASSES * pow(random_uniform(draws), 3));
}

static void assert_nearest_shares(const division *found, double share)
{
    for (int label = 0; label < CLASSES; label++) {
        int held_out = found->counts[1][label], size = held_out + found->counts[0][label];
        double wanted = size < 2 ? 0 : fmin(fmax(share * size, 1), size - 1);
        assert_true(fabs(held_out - wanted) <= 0.5 + 1e-9);
    }
}

/* The count is given, so every new example on the wrong side must be made up for by an old one. */
static void assert_fewest_moves(const examples *all, int64_t old, const division *before,
                                const division *after)
{
    for (int label = 0; label < CLASSES; label++) {
        int moved = 0, added = 0, lacking = after->counts[1][label] - before->counts[1][label];
        for (int64_t i = 0; i < all->count; i++) {
            bool is_of_class = all->labels[i] == label;
            moved += is_of_class && i < old && before->is_held_out[i] != after->is_held_out[i];
            added += is_of_class && i >= old;
            lacking -= is_of_class && i >= old && after->is_held_out[i];
        }
        assert_int_equal(moved, abs(lacking));
        assert_true(moved <= added);
    }
}

static void each_class_keeps_its_share_and_the_fewest_move_as_examples_are_added(void **state)
{
    fixture *test = *state;
    static const double shares[] = {0.02, 0.15, 0.5, 0.9};
    for (size_t trial = 0; trial < COUNT_OF(shares); trial++) {
        random_stream draws = {.key = trial};
        examples all = {0};
        division before = {0};
        while (all.count + 8 <= MOST_EXAMPLES) {
            int64_t old = all.count;
            for (uint64_t more = old < 12 ? 1 : 1 + random_below(&draws, 8); more; more--)
                add_example(test, &all, (int)all.count, skewed_class(&draws));
            division after = divide(test, dataset_of(test, &all), shares[trial]);
            assert_nearest_shares(&after, shares[trial]);
            assert_fewest_moves(&all, old, &before, &after);
            before = after;
        }
    }
}

static void the_order_of_the_examples_does_not_matter(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 7};
    examples all = {0}, reversed = {0};
    for (int i = 0; i < MOST_EXAMPLES; i++)
        add_example(test, &all, i, skewed_class(&draws));
    for (int i = MOST_EXAMPLES - 1; i >= 0; i--)
        add_example(test, &reversed, i, all.labels[i]);
    mr_dataset *whole = dataset_of(test, &all);
    division expected = divide(test, whole, 0.3);
    mr_dataset *others[] = {
        dataset_of(test, &reversed), mr_dataset_shuffle(whole),
        mr_dataset_interleave(test->mr, MR_DATASETS(mr_dataset_skip(whole, 50), mr_dataset_take(whole, 50)))};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        division found = divide(test, others[i], 0.3);
        assert_memory_equal(&found, &expected, sizeof found);
    }
}

static void equal_examples_stay_together(void **state)
{
    fixture *test = *state;
    examples all = {0};
    for (int i = 0; i < 99; i++)
        add_example(test, &all, i % 33, 0);
    for (int i = 0; i < 5; i++)
        add_example(test, &all, 99, 1);
    division found = divide(test, dataset_of(test, &all), 0.2);
    assert_int_equal(found.counts[1][0], 21); /* of the multiples of 3, the nearest to 19.8 */
    assert_int_equal(found.counts[0][1], 5);
}

static void no_image_is_decoded_to_learn_its_class(void **state)
{
    fixture *test = *state;
    for (int i = 0; i < 12; i++)
        scratch_text(test, arena_format(&test->memory, "%s/%d.png", i < 10 ? "common" : "rare", i),
                     "no image");
    mr_dataset *images = mr_dataset_decode_image(mr_dataset_image_folder(test->mr, test->folder));
    images = mr_dataset_one_hot(mr_dataset_random_flip(mr_dataset_resize(images, 8, 8)));
    assert_int_equal(mr_dataset_size(mr_dataset_split(images, 0.2, true, .stratify = true)), 2 + 1);
}

static void bad_rows_are_reported_when_their_side_is_read(void **state)
{
    fixture *test = *state;
    const char *path = scratch_text(test, "rows.csv", "a,label\n1,0\n2,0\nword,0\n3,1\n4,1\n");
    mr_dataset *rows = mr_dataset_open(test->mr, path);
    mr_dataset *both = mr_dataset_concatenate(mr_dataset_split(rows, 0.5, .stratify = true),
                                              mr_dataset_split(rows, 0.5, true, .stratify = true));
    assert_labels(test, mr_dataset_skip_bad(both), "0 1 0 1");
    assert_refused(test, both, "rows.csv line 4");
}

static void labels_that_are_no_classes_are_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *prices = mr_dataset_open(test->mr, scratch_text(test, "prices.csv", "a,label\n1,2\n2,2.5\n"));
    assert_null(mr_dataset_split(prices, 0.5, .stratify = true));
    assert_error(test->mr, "prices.csv line 3", "quantity");
    mr_dataset *counts = numbers(test, test->mr, 0, 200);
    assert_null(mr_dataset_split(mr_dataset_rename(counts, "x", "y"), 0.5, .stratify = true));
    assert_error(test->mr, "200 different labels", "quantity");
    assert_null(mr_dataset_split(counts, 0.5, .stratify = true));
    assert_error(test->mr, "no label");
    mr_dataset *tags = mr_dataset_arrays(test->mr, .y = {NULL, MR_FLOAT32, MR_SHAPE(1, 2), (float[]){1, 1}});
    assert_null(mr_dataset_split(tags, 0.5, .stratify = true));
    assert_error(test->mr, "several values");
}

static void a_cursor_of_a_plain_split_is_of_another_input(void **state)
{
    fixture *test = *state;
    examples all = {0};
    for (int i = 0; i < 10; i++)
        add_example(test, &all, i, i % 2);
    size_t size;
    const void *cursor =
        mr_iterator_save(mr_iterator_new(mr_dataset_split(dataset_of(test, &all), 0.5)), &size);
    mr_dataset *stratified = mr_dataset_split(dataset_of(test, &all), 0.5, .stratify = true);
    assert_false(mr_iterator_accepts(mr_iterator_new(stratified), cursor, size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_class_keeps_its_share_and_the_fewest_move_as_examples_are_added),
        TEST(the_order_of_the_examples_does_not_matter),
        TEST(equal_examples_stay_together),
        TEST(no_image_is_decoded_to_learn_its_class),
        TEST(bad_rows_are_reported_when_their_side_is_read),
        TEST(labels_that_are_no_classes_are_refused),
        TEST(a_cursor_of_a_plain_split_is_of_another_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
