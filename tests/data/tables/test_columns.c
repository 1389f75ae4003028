/* Named columns are typed, encoded as was learned from training, and found again in any later table. */
#include "tests/data/samples.h"

#include "data/iterator/passes.h"
#include "data/preprocessing/compare.h"
#include "data/transforms/labeled.h"

#include <string.h>

/* Ages have the mean 20 and the deviation 10. A row is the age, its flag, and then another town, Oslo, Köln.
 */
static const char people[] = "age,town,label\n10,Oslo,a\n30,Köln,b\n,Oslo,a\n";
static const char encoded_people[] = "[-1 0 0 1 0] [1 0 0 0 1] [0 1 0 1 0]";

#define columns_of(test, contents, ...) \
    mr_dataset_open((test)->mr, scratch_text(test, "table.csv", contents), .columns = true, __VA_ARGS__)

static mr_dataset *encoded(fixture *test, const char *contents)
{
    return mr_dataset_encode_columns(columns_of(test, contents, .label = NULL));
}

static mr_dataset *prepared_like(fixture *test, mr_dataset *trained, const char *contents)
{
    const char *steps = mr_dataset_preprocessing(trained);
    const char *path = scratch_text(test, "later.csv", contents);
    return mr_dataset_prepare(mr_dataset_open(test->mr, path, .preprocessing = steps), steps);
}

/* A header, and a row for each number, of which `cell` writes the first field. */
static const char *rows_of(fixture *test, int count, void (*cell)(text *out, int row))
{
    text out = {.memory = &test->memory};
    text_append(&out, "first,size,label\n");
    for (int row = 0; row < count; row++) {
        cell(&out, row);
        text_append(&out, ",%d.5,%d\n", row % 7, row % 2);
    }
    return text_string(&out);
}

static const char *taken_as(mr_dataset *dataset, size_t column)
{
    const char *words;
    assert_non_null(mr_dataset_column(dataset, column, &words));
    return words;
}

static void columns_are_encoded_alike_however_they_were_saved(void **state)
{
    fixture *test = *state;
    static const char *const forms[] = {
        people,
        "People\r\n\r\nAge;Town;Label\r\n10,0;OSLO;a\r\n30,0;KÖLN;b\r\nNA;oslo;a\r\nSource: a census;;\r\n",
        "age,town,label\n--,,-\n$10.00,\" Oslo \",a\n$30.00,Ko\xcc\x88ln,b\n?,\"Oslo\",a",
        "  age  town\tlabel\n 10   Oslo a\n 30 \"Köln\"   b  \n NaN Oslo\ta\n",
        "{\"age\":10,\"town\":\"Oslo\",\"label\":\"a\"}\n\n{\"label\":\"b\",\"town\":\"Köln\",\"age\":3e1}"
        "\r\n"
        "{\"town\":\"Oslo\",\"label\":\"a\"}",
        "{\"who\":{\"age\":10,\"at\":[\"Oslo\"]},\"label\":\"a\"}\n{\"who\":{\"age\":30,\"at\":[\"Köln\"]},"
        "\"label\":\"b\"}\n{\"who\":{\"age\":null,\"at\":[\"Oslo\"]},\"label\":\"a\"}\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *path = scratch_text(test, *forms[i] == '{' ? "table.jsonl" : "table.csv", forms[i]);
        mr_dataset *data = mr_dataset_encode_columns(mr_dataset_open(test->mr, path, .columns = true));
        assert_ok(test->mr);
        assert_yields(test, data, encoded_people);
        assert_labels(test, data, "0 1 0");
    }
}

static void a_later_table_is_encoded_as_training_was(void **state)
{
    fixture *test = *state;
    mr_dataset *trained = encoded(test, people);
    mr_dataset *later = prepared_like(test, trained, "other,TOWN,age\nx,Bergen,40\ny,köln,n/a\n");
    assert_yields(test, later, "[2 0 1 0 0] [0 1 0 0 1]");
    assert_true(preprocessing_check(mr_dataset_preprocessing(trained), later));
    assert_refused(test, prepared_like(test, trained, "age,city\n1,Oslo\n"), "no column \"town\"");
    assert_refused(test, prepared_like(test, trained, "age,town\nold,Oslo\nyoung,Oslo\n"), "line 2", "old");
    assert_yields(test, prepared_like(test, trained, "age,town\n20,7\n"), "[0 0 1 0 0]");
    assert_contains(text_string(&test->log), "column \"town\" are unlike those of training");
}

static void a_model_refuses_columns_that_were_learned_anew_or_are_raw(void **state)
{
    fixture *test = *state;
    const char *numbers = "a,label\n1,0\n3,1\n";
    const char *steps = mr_dataset_preprocessing(encoded(test, numbers));
    assert_false(preprocessing_check(steps, encoded(test, "a,label\n1,0\n3.001,1\n")));
    assert_error(test->mr, "other means");
    mr_dataset *raw = mr_dataset_table(test->mr, scratch_text(test, "raw.csv", numbers));
    assert_false(preprocessing_check(steps, raw));
    assert_error(test->mr, "encoded columns", "raw numbers");
    assert_refused(test, mr_dataset_prepare(raw, steps), ".preprocessing");
}

static void only_the_training_side_is_learned_from(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = columns_of(test, "a,label\n1,0\n3,1\n100,0\n200,1\n", .label = NULL);
    mr_dataset *train = mr_dataset_encode_columns(mr_dataset_split(rows, 0.5, .by_time = true));
    mr_dataset *rest = mr_dataset_split(rows, 0.5, .validation = true, .by_time = true);
    assert_yields(test, train, "[-1] [1]");
    assert_yields(test, mr_dataset_prepare(rest, mr_dataset_preprocessing(train)), "[98] [198]");
}

static void one_stray_word(text *out, int row)
{
    text_append(out, row == 17 ? "two" : "%d", row % 3);
}

static void counts_with_a_last_word(text *out, int row)
{
    text_append(out, row % 4 == 3 ? "3+" : "%d", row % 4);
}

static void a_stray_word_is_an_error_but_a_recurring_one_is_a_category(void **state)
{
    fixture *test = *state;
    const char *strays = rows_of(test, 40, one_stray_word);
    mr_dataset *data = encoded(test, strays);
    assert_contains(taken_as(data, 0), "a number");
    assert_refused(test, data, "line 19", "\"two\" in column \"first\"", "--categories");
    data = mr_dataset_encode_columns(columns_of(test, strays, .categories = MR_NAMES("first")));
    assert_contains(taken_as(data, 0), "4 categories");
    data = encoded(test, rows_of(test, 40, counts_with_a_last_word));
    assert_contains(taken_as(data, 0), "4 categories");
    assert_string_equal(dataset_text(test, prepared_like(test, data, "first,size\n1.0,3\n"), "x"),
                        dataset_text(test, prepared_like(test, data, "first,size\n1,3\n"), "x"));
}

static void numbered_with_gaps(text *out, int row)
{
    text_append(out, "%d", 100 + row + row / 3);
}

static void numbered_and_shuffled(text *out, int row)
{
    text_append(out, "%d", row * 17 % 40);
}

static void named(text *out, int row)
{
    text_append(out, "person%d", row);
}

static void measured(text *out, int row)
{
    text_append(out, "%d", row * row);
}

static void ids_are_no_features_unless_they_are_asked_for(void **state)
{
    fixture *test = *state;
    void (*const ids[])(text *, int) = {numbered_with_gaps, numbered_and_shuffled, named};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        mr_dataset *data = encoded(test, rows_of(test, 40, ids[i]));
        assert_contains(taken_as(data, 0), "an id");
        assert_non_null(mr_dataset_peek(prepared_like(test, data, "size\n1\n")));
    }
    assert_contains(taken_as(encoded(test, rows_of(test, 40, measured)), 0), "a number");
    mr_dataset *asked =
        columns_of(test, rows_of(test, 40, numbered_with_gaps), .features = MR_NAMES("first"));
    assert_contains(taken_as(mr_dataset_encode_columns(asked), 0), "a number");
}

static void categories_may_be_ids_or_hashed(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = columns_of(test, "user,item,label\n7,pen,0\n9,ink,1\n9,PEN,0\n", .label = NULL);
    mr_dataset *data = mr_dataset_encode_columns(rows, MR_NAMES("user"), MR_NAMES("item"), 1);
    assert_string_equal(dataset_text(test, data, "inputs/user"), "2 1 1");
    assert_string_equal(dataset_text(test, data, "inputs/features"), "[1] [1] [1]");
    assert_int_equal(mr_dataset_category_count(data, "user"), 3);
    assert_string_equal(
        dataset_text(test, prepared_like(test, data, "user,item\n8,x\n7.0,y\n"), "inputs/user"), "0 2");
    mr_dataset *hashed =
        mr_dataset_encode_columns(rows, .hashed = MR_NAMES("user", "item"), .hash_buckets = 64);
    const float *x = mr_element_find(mr_dataset_peek(mr_dataset_batch(hashed, 3)), "x")->data;
    assert_memory_equal(x + 64, x + 2 * 128 + 64, 64 * sizeof *x);
    assert_memory_not_equal(x + 64, x + 128 + 64, 64 * sizeof *x);
    assert_refused(test, mr_dataset_encode_columns(rows, MR_NAMES("usr")), "usr");
}

static void codes_keep_their_digits(void **state)
{
    fixture *test = *state;
    const char *codes = "code,label\n1.10,0\n1.1,1\n01,0\n1234567890123456789,1\n1234567890123456788,0\n";
    mr_dataset *data =
        mr_dataset_encode_columns(columns_of(test, codes, .categories = MR_NAMES("code")), MR_NAMES("code"));
    assert_string_equal(dataset_text(test, data, "inputs/code"), "3 2 1 5 4");
    assert_string_equal(dataset_text(test, prepared_like(test, data, "code\n1\n2\n"), "inputs/code"), "1 0");
    assert_refused(test, mr_dataset_encode_columns(columns_of(test, codes, .label = NULL), MR_NAMES("code")),
                   "too long");
}

static void weighed(text *out, int row)
{
    text_append(out, "%d.5 kg", row / 2);
}

static void numbers_with_units_are_not_taken_for_words(void **state)
{
    fixture *test = *state;
    assert_refused(test, encoded(test, rows_of(test, 40, weighed)), "column \"first\"", "units");
}

static void what_a_model_has_learned_cannot_be_asked_for_otherwise(void **state)
{
    fixture *test = *state;
    const char *contents = "a,b,c\n1,5,0\n3,7,1\n";
    mr_dataset *rows = columns_of(test, contents, .label = "c", .ignore = MR_NAMES("b"));
    const char *steps = mr_dataset_preprocessing(mr_dataset_encode_columns(rows));
    assert_refused(test, columns_of(test, contents, .label = "b", .preprocessing = steps), "predicts \"c\"");
    assert_refused(test, columns_of(test, contents, .categories = MR_NAMES("a"), .preprocessing = steps),
                   "train another");
    assert_refused(test, mr_dataset_prepare(rows, steps, .embedded = MR_NAMES("a")), "train another");
    assert_labels(test, columns_of(test, "a,d\n1,1\n", .label = "d", .preprocessing = steps), "1");
    assert_false(preprocessing_check_label(
        steps, mr_dataset_prepare(columns_of(test, "a,d\n,1\n0,1\n", .preprocessing = steps), steps)));
    assert_error(test->mr, "no column \"c\" of labels");
    assert_contains(text_string(&test->log), "2 of the first 2 values in column \"a\" are unlike");
}

static void dates_follow_the_order_that_their_column_shows(void **state)
{
    fixture *test = *state;
    const char *doubtful = "day,label\n01/02/1970,0\n02/03/1970,1\n";
    assert_string_equal(
        dataset_text(test, columns_of(test, "day,label\n01/02/1970,0\n01/13/1970,1\n,1\n", .label = NULL),
                     "dates/day"),
        "86400 1036800 nan");
    assert_refused(test, columns_of(test, doubtful, .label = NULL), "line 2", "ambiguous", "--date-order");
    assert_string_equal(dataset_text(test, columns_of(test, doubtful, .date_order = "dmy"), "dates/day"),
                        "2678400 5184000");
    assert_refused(test, columns_of(test, "day,label\n13/02/1970,0\n", .date_order = "mdy"), "order mdy");
}

static void a_date_becomes_its_time_and_its_weekday(void **state)
{
    fixture *test = *state;
    mr_dataset *data =
        encoded(test, "day,label\n2024-01-01,0\n2024-01-03,0\n2024-01-04,0\n2024-01-05,1\n2024-01-07,1\n");
    assert_yields(test, mr_dataset_take(data, 2), "[-1.5 1 0 0 0 0 0 0] [-0.5 0 0 1 0 0 0 0]");
}

static void rows_without_a_label_are_counted_and_only_predicted(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = columns_of(test, "key,a,label\nk1,9,\nk2,1,x\nk3,9,NA\nk4,9,?\nk5,3,y\n", .id = "key");
    assert_contains(text_string(&test->log), "line 2 has no label", "3 such examples of 5");
    mr_dataset *batches = mr_dataset_batch(mr_dataset_encode_columns(rows), 5);
    assert_int_equal(mr_dataset_size(rows), 2);
    assert_yields(test, batches, "[-1 1]");
    const mr_element *all = mr_iterator_next(iterator_for_prediction(dataset_with_unlabeled(batches)));
    assert_string_equal(array_text(test, mr_element_find(all, "x")), "[7 -1 7 7 1]");
    assert_string_equal(mr_element_id(all, 3), "k4");
    assert_null(dataset_with_unlabeled(mr_dataset_cache(rows)));
    assert_error(test->mr, "cache", "no predictions");
}

static void several_targets_are_one_row(void **state)
{
    fixture *test = *state;
    const char *contents = "a,b,c,\"d, e\"\n1,2,3.5,0\n4,5,,1\n7,8,9,1\n";
    mr_dataset *rows = columns_of(test, contents, .label = "c,a", .ignore = MR_NAMES("d, e"));
    assert_labels(test, rows, "[3.5 1] [9 7]");
    assert_yields(test, mr_dataset_encode_columns(rows), "[-1] [1]");
    assert_labels(test, columns_of(test, "a,b,c\n7,499,1\n8,500,2\n", .label = "a,b"), "[7 499] [8 500]");
    assert_refused(test, columns_of(test, "a,b\n7,499\n", .label = "a,b"), "no column besides");
    assert_labels(test, columns_of(test, contents, .label = "d, e"), "0 1 1");
    assert_refused(test, columns_of(test, contents, .ignore = MR_NAMES("f")), "no column \"f\"");
}

static void a_table_is_no_list_for_a_columns_name_or_a_stray_file(void **state)
{
    fixture *test = *state;
    scratch_text(test, "a", "no image");
    assert_yields(test, encoded(test, "image,label\n1,0\n3,1\n"), "[-1] [1]");
    assert_yields(test, encoded(test, "g,label\na,0\nb,1\n"), "[0 1 0] [0 0 1]");
    assert_refused(test, mr_dataset_open(test->mr, scratch_image(test, "1.png", 1, 1, 0), .id = "a"),
                   "no table", "--id");
}

static void columns_with_no_header_go_by_their_places(void **state)
{
    fixture *test = *state;
    const char *contents = "10  a Oslo\n30  b Köln\n?   a Oslo\n";
    mr_dataset *data = mr_dataset_encode_columns(columns_of(test, contents, .no_header = true, .label = "2"));
    assert_yields(test, data, encoded_people);
    assert_yields(test, prepared_like(test, data, "10,Oslo\n30,Köln\n,Oslo\n"), encoded_people);
    assert_refused(test, prepared_like(test, data, "1,a,Oslo,4\n"), "4 columns", "had 3");
    assert_refused(test, columns_of(test, contents, .label = "2"), "--no-header");
}

static void a_pipeline_from_what_was_learned_continues_the_same_cursor(void **state)
{
    fixture *test = *state;
    const char *path = scratch_text(test, "ids.csv", rows_of(test, 40, named));
    mr_dataset *first =
        mr_dataset_prepare(mr_dataset_split(mr_dataset_open(test->mr, path, .columns = true), 0.2));
    const char *steps = mr_dataset_preprocessing(first);
    mr_dataset *again = mr_dataset_open(test->mr, path, .preprocessing = steps);
    again = mr_dataset_prepare(mr_dataset_split(again, 0.2), steps);
    assert_true(dataset_identity(first) == dataset_identity(again));
    assert_string_equal(dataset_text(test, first, "x"), dataset_text(test, again, "x"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(columns_are_encoded_alike_however_they_were_saved),
        TEST(a_later_table_is_encoded_as_training_was),
        TEST(a_model_refuses_columns_that_were_learned_anew_or_are_raw),
        TEST(only_the_training_side_is_learned_from),
        TEST(a_stray_word_is_an_error_but_a_recurring_one_is_a_category),
        TEST(ids_are_no_features_unless_they_are_asked_for),
        TEST(categories_may_be_ids_or_hashed),
        TEST(codes_keep_their_digits),
        TEST(numbers_with_units_are_not_taken_for_words),
        TEST(what_a_model_has_learned_cannot_be_asked_for_otherwise),
        TEST(dates_follow_the_order_that_their_column_shows),
        TEST(a_date_becomes_its_time_and_its_weekday),
        TEST(rows_without_a_label_are_counted_and_only_predicted),
        TEST(several_targets_are_one_row),
        TEST(a_table_is_no_list_for_a_columns_name_or_a_stray_file),
        TEST(columns_with_no_header_go_by_their_places),
        TEST(a_pipeline_from_what_was_learned_continues_the_same_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
