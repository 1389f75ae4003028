/* TFRecord features by name. make_cases.py writes the files, and tells what they hold. */
#include "tests/data/samples.h"

#include <math.h>

static const char *case_path(fixture *test, const char *name)
{
    return source_path(test, arena_format(&test->memory, "tests/data/records/cases/%s", name));
}

#define RECORDS(name, ...) mr_dataset_tfrecord(test->mr, case_path(test, name), __VA_ARGS__)
#define OPEN(name, ...) mr_dataset_open(test->mr, case_path(test, name), __VA_ARGS__)
#define assert_array(dataset, name, expected) assert_string_equal(dataset_text(test, dataset, name), expected)

static void numbers_join_in_one_row_and_strings_are_classes(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("people", "people.gz"); *name; name++) {
        mr_dataset *people = OPEN(*name, MR_NAMES("place", "Income"), .label = "kind");
        assert_yields(test, people, "[0.5 1.5 2.5] [2 3 4] [4 5 1]");
        assert_labels(test, people, "1 0 0");
        assert_true(text_lists_equal(mr_dataset_class_names(people), MR_NAMES("guest", "owner")));
    }
}

static void lists_need_not_be_packed_and_come_in_the_order_of_their_names(void **state)
{
    fixture *test = *state;
    assert_yields(test, (mr_dataset_tfrecord)(test->mr, case_path(test, "unpacked")), "[1.5 -2.5 3 4]");
}

static void labels_may_be_quantities_rows_or_spelled_numbers(void **state)
{
    fixture *test = *state;
    assert_labels(test, RECORDS("people", MR_NAMES("place"), .label = "income"), "2.5 4 1");
    assert_labels(test, RECORDS("people", MR_NAMES("income"), .label = "place"), "[0.5 1.5] [2 3] [4 5]");
    assert_labels(test, RECORDS("pairs", MR_NAMES("left"), .label = "score"), "2.5");
}

static void a_text_comes_alone_or_beside_the_numbers(void **state)
{
    fixture *test = *state;
    mr_dataset *alone = mr_dataset_prepare(OPEN("people", .label = "kind"), .length = 2);
    assert_int_equal(mr_dataset_vocabulary_size(alone), 2 + 3);
    mr_dataset *both = RECORDS("people", MR_NAMES("income"), "review");
    assert_array(both, "inputs/features", "[2.5] [4] [1]");
    const mr_array *review = mr_element_find(mr_dataset_peek(both), "inputs/text");
    assert_int_equal(review->shape.dims[0], sizeof "fine café" - 1);
    assert_memory_equal(review->data, "fine café", sizeof "fine café" - 1);
}

static void an_image_is_found_under_any_name_and_the_names_are_remembered(void **state)
{
    fixture *test = *state;
    mr_dataset *pets = mr_dataset_prepare(OPEN("pictures", .label = "pet"), .channels = 1);
    assert_yields(test, pets, "[7] [9]");
    assert_labels(test, OPEN("pictures", .preprocessing = mr_dataset_preprocessing(pets)), "1 0");
    const char *right =
        mr_dataset_preprocessing(mr_dataset_prepare(OPEN("pairs", MR_NAMES("right")), .channels = 1));
    assert_yields(test, mr_dataset_prepare(OPEN("pairs", .preprocessing = right), right), "[2]");
    assert_yields(test, mr_dataset_prepare(OPEN("pictures", .preprocessing = right), right), "[7] [9]");
}

static void new_records_are_read_by_the_remembered_names_and_need_no_label(void **state)
{
    fixture *test = *state;
    const char *steps = mr_dataset_preprocessing(OPEN("people", MR_NAMES("place", "age"), .label = "kind"));
    mr_dataset *newcomers = OPEN("new_people", .preprocessing = steps);
    assert_yields(test, newcomers, "[6 7 52]");
    assert_labels(test, newcomers, "none");
}

static void a_list_of_varying_length_keeps_its_integers(void **state)
{
    fixture *test = *state;
    mr_dataset *lists = RECORDS("lists", .columns = true);
    assert_int_equal(*(const int64_t *)mr_element_find(mr_dataset_peek(lists), "x")->data, 16777217);
    assert_yields(test, mr_dataset_pad_sequences(lists, 1), "[2] [0] [5]");
    assert_yields(test, mr_dataset_prepare(mr_dataset_skip(lists, 1)), "[0 0] [5 0]");
    assert_null(RECORDS("lists", MR_NAMES("ids", "label")));
    assert_error(test->mr, "\"ids\"", "varies in length");
}

static void columns_keep_words_and_missing_values(void **state)
{
    fixture *test = *state;
    mr_dataset *people = RECORDS("people", .label = "kind", .ignore = MR_NAMES("review"), .columns = true);
    assert_array(people, "columns/age", "30 41 nan");
    assert_array(people, "columns/place[1]", "1.5 3 5");
    assert_memory_equal(mr_element_find(mr_dataset_peek(people), "columns/town")->data, "Oslo", 4);
    const mr_element *last = mr_dataset_peek(mr_dataset_skip(people, 2));
    assert_int_equal(mr_element_find(last, "columns/town")->shape.dims[0], 0);
}

static void a_model_reads_new_records_as_it_encoded_the_old(void **state)
{
    fixture *test = *state;
    mr_dataset *people =
        OPEN("people", MR_NAMES("age", "place"), .label = "kind", .categories = MR_NAMES("age"));
    assert_memory_equal(mr_element_find(mr_dataset_peek(people), "columns/age")->data, "30", 2);
    const char *steps = mr_dataset_preprocessing(
        mr_dataset_prepare(OPEN("people", MR_NAMES("place"), .columns = true), NULL));
    const mr_element *newcomer =
        mr_dataset_peek(mr_dataset_prepare(OPEN("new_people", .preprocessing = steps), steps));
    assert_ok(test->mr);
    float spread = sqrtf(37.0F / 18); /* of 0.5, 2 and 4, and of 1.5, 3 and 5 */
    float expected = (6 - 6.5F / 3) / spread;
    assert_close(mr_element_find(newcomer, "x")->data, ((float[]){expected, expected}), 2, 1e-5);
}

static void records_without_a_label_are_left_out_of_a_table_and_ids_are_kept(void **state)
{
    fixture *test = *state;
    for (const char *const *name = MR_NAMES("people", "people.gz"); *name; name++) {
        mr_dataset *people =
            OPEN(*name, MR_NAMES("place"), .label = "age,income", .id = "town", .columns = true);
        assert_labels(test, mr_dataset_repeat(people, 2), "[30 2.5] [41 4] [30 2.5] [41 4]");
        assert_string_equal(mr_element_id(mr_dataset_peek(mr_dataset_skip(people, 1)), 0), "Bern");
    }
    assert_contains(text_string(&test->log), "1 of its 3 records");
    assert_string_equal(mr_element_id(mr_dataset_peek(OPEN("pictures", .id = "id")), 0), "7");
    assert_null(OPEN("people", .is_series = true));
    assert_error(test->mr, "--window");
}

static void equal_records_stay_on_one_side_of_a_split(void **state)
{
    fixture *test = *state;
    mr_iterator *held_out =
        mr_iterator_new(mr_dataset_split(RECORDS("twins", .label = "label"), 0.5, true, .stratify = true));
    int counts[8] = {0}, kinds = 0;
    for (const mr_element *example; (example = mr_iterator_next(held_out));)
        kinds += !counts[(int)*(const float *)mr_element_find(example, "x")->data]++;
    assert_int_equal(kinds, 4);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(counts[i] % 3, 0);
}

static void a_record_that_lacks_a_feature_is_a_bad_example(void **state)
{
    fixture *test = *state;
    mr_dataset *ages = RECORDS("people", MR_NAMES("age"));
    assert_refused(test, ages, "people record 2", "no value for \"age\"", "\"income\"");
    assert_yields(test, mr_dataset_skip_bad(ages), "[30] [41]");
    assert_refused(test, RECORDS("pairs", .text = "raw"), "pairs record 0", "UTF-8");
}

static void a_choice_that_cannot_be_met_is_refused_by_name(void **state)
{
    fixture *test = *state;
    const struct {
        const char *file, *const *features, *text, *label, *const *ignore, *words;
    } cases[] = {
        {"people", .label = "knid",
         .words = "no feature \"knid\"; choose among \"age\", \"income\", \"kind\""},
        {"people", .ignore = MR_NAMES("twon"), .words = "no feature \"twon\""},
        {"people", MR_NAMES("age"), .label = "age", .words = "\"age\" is named twice"},
        {"people", MR_NAMES("town"), .words = "\"town\" holds neither numbers nor"},
        {"people", .text = "age", .words = "\"age\" is not one string"},
        {"pairs", .words = "\"left\" is an image"},
        {"pairs", MR_NAMES("left"), .label = "right", .words = "\"right\" holds an image"},
        {"sequence", .words = "\"steps\" is a feature list of a tf.train.SequenceExample"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(
            RECORDS(cases[i].file, cases[i].features, cases[i].text, cases[i].label, cases[i].ignore));
        assert_error(test->mr, cases[i].file, cases[i].words);
    }
    assert_yields(test, RECORDS("sequence", .ignore = MR_NAMES("steps")), "[2]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(numbers_join_in_one_row_and_strings_are_classes),
        TEST(lists_need_not_be_packed_and_come_in_the_order_of_their_names),
        TEST(labels_may_be_quantities_rows_or_spelled_numbers),
        TEST(a_text_comes_alone_or_beside_the_numbers),
        TEST(an_image_is_found_under_any_name_and_the_names_are_remembered),
        TEST(new_records_are_read_by_the_remembered_names_and_need_no_label),
        TEST(a_list_of_varying_length_keeps_its_integers),
        TEST(columns_keep_words_and_missing_values),
        TEST(a_model_reads_new_records_as_it_encoded_the_old),
        TEST(records_without_a_label_are_left_out_of_a_table_and_ids_are_kept),
        TEST(equal_records_stay_on_one_side_of_a_split),
        TEST(a_record_that_lacks_a_feature_is_a_bad_example),
        TEST(a_choice_that_cannot_be_met_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
