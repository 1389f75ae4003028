/* Windows predict the rows that follow them in time, and never span two series or a split. */
#include "tests/data/samples.h"

#include "core/base/random.h"
#include "data/iterator/passes.h"
#include "data/preprocessing/compare.h"
#include "data/transforms/labeled.h"

#define series_of(test, contents, ...) \
    mr_dataset_open((test)->mr, scratch_text(test, "series.csv", contents), .label = "v", .is_series = true, \
                    __VA_ARGS__)

static void a_window_predicts_the_rows_after_it(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = series_of(test, "w,v\n10,1\n20,2\n30,3\n40,4\n50,5\n", .id = "w");
    assert_yields(test, mr_dataset_window(rows, 2), "[1 2] [2 3] [3 4]");
    assert_labels(test, mr_dataset_window(rows, 2), "3 4 5");
    assert_labels(test, mr_dataset_window(rows, 2, .horizon = 2), "[3 4] [4 5]");
    assert_labels(test, mr_dataset_window(rows, 2, .stride = 2), "3 5");
    mr_dataset *all = dataset_with_unlabeled(mr_dataset_batch(mr_dataset_window(rows, 4), 8));
    const mr_element *batch = mr_iterator_next(iterator_for_prediction(all));
    assert_string_equal(array_text(test, mr_element_find(batch, "x")), "[1 2 3 4 2 3 4 5]");
    assert_string_equal(mr_element_id(batch, 0), "50");
    assert_string_equal(mr_element_id(batch, 1), "after 50");
    assert_contains(mr_element_origin(batch, 1), "after ", "line 6");
    assert_refused(test, mr_dataset_window(rows, 6), "needs 6 rows", "there are 5");
}

static void a_missing_value_is_filled_in_windows_and_predicted_by_none(void **state)
{
    fixture *test = *state;
    mr_dataset *rows =
        series_of(test, "day,v\n2024-01-01,\n2024-01-02,1\n2024-01-03,\n2024-01-04,3\n", .columns = true);
    mr_dataset *windows = mr_dataset_prepare(rows, .window = 1);
    assert_yields(test, windows, "[0 1] [-1 1]");
    assert_labels(test, windows, "1 3");
}

static void rows_are_taken_in_the_order_of_their_dates(void **state)
{
    fixture *test = *state;
    static const char *const forms[] = {
        "day,v\n2024-03-01,3\n2024-02-01,2\n2024-01-01,1\n",
        "day,v\n1 Feb 2024,2\n1 Mar 2024,3\n1 Jan 2024,1\n",
        "day,v\n01/03/2024,3\n01/02/2024,2\n01/01/2024,1\n",
        "day,v\n02/01/2024,1\n01/02/2024,2\n01/03/2024,3\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_labels(test, series_of(test, forms[i], .ignore = MR_NAMES("day")), "1 2 3");
    static const char *const others[] = {
        "year,day,month,v\n2024,1,Mar,3\n2024,1,Feb,2\n2024,1,Jan,1\n",
        "year,day,month,v\n2024,1,1,2\n2024,1,2,3\n2023,1,12,1\n",
        "period,day,v\n202402,,2\n202401,,1\n202403,,3\n",
        "period,day,v\n2024Q1,,3\n2023Q4,,2\n2023Q3,,1\n",
        "day,at,v\n2024-01-02,9:00,2\n2024-01-02,10:00,3\n2024-01-01,11:00,1\n",
        "day,date,v\n2020-05-01,2024-01-01,1\n2020-09-01,2024-01-02,2\n2020-01-01,2024-01-03,3\n",
        "day,v\n2024-01-01,1\n2024-01-02,2\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n",
        "time,day,v\n5,,1\n2,,2\n9,,3\n",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_labels(test, series_of(test, others[i], .ignore = MR_NAMES("day"), .columns = true), "1 2 3");
    assert_labels(test, series_of(test, "year,v\n2024,3\n2023,2\n2022,1\n", .id = "year"), "1 2 3");
    assert_refused(
        test, series_of(test, "day,v\n2024-01-01,1\n2024-01-02,2\n2024-01-01,3\n2024-01-02,4\n", .id = "day"),
        "--series");
}

static void several_columns_tell_series_apart(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = series_of(test, "a,b,v\nx,p,1\nx,q,5\nx,p,2\nx,q,6\ny,p,9\n", .series = "a,b");
    assert_labels(test, mr_dataset_window(rows, 1), "2 6");
}

static void a_bad_row_may_be_skipped_and_parts_its_neighbours(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = series_of(test, "w,v\n1,1\n1,2\nhm,3\n1,4\n2,5\n", .columns = true);
    assert_refused(test, mr_dataset_prepare(rows, .window = 1), "line 4");
    assert_labels(test, mr_dataset_prepare(rows, .window = 1, .skip_bad = true), "2 5");
    assert_contains(text_string(&test->log), "skipped", "line 4");
}

static void labels_that_count_up_are_still_features(void **state)
{
    fixture *test = *state;
    text rows = {.memory = &test->memory};
    text_append(&rows, "v,w\n,0\n");
    for (int i = 1; i < 20; i++)
        text_append(&rows, "%d,%d\n", i, i);
    text_append(&rows, ",20\n,21\n");
    const char *path = scratch_text(test, "counts.csv", text_string(&rows)), *taken_as;
    mr_dataset *series = mr_dataset_table(test->mr, path, .label = "v,w", .columns = true, .is_series = true);
    mr_dataset_column(mr_dataset_prepare(series, .window = 2), 1, &taken_as);
    assert_contains(taken_as, "a number");
    assert_contains(text_string(&test->log), "line 22: the series has no labels from here on");
}

/* Each value tells its series and its time, as 1000 * series + time. */
static const char *interleaved_series(fixture *test, random_stream *draws, int lengths[3])
{
    text out = {.memory = &test->memory};
    text_append(&out, "shop,v\n");
    for (int row = 0; row < 150; row++) {
        int shop = (int)random_below(draws, 3);
        text_append(&out, "s%d,%d\n", shop, 1000 * shop + lengths[shop]++);
    }
    return text_string(&out);
}

static void windows_stay_within_one_series_and_one_side(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 3};
    for (int trial = 0; trial < 20; trial++) {
        int lengths[3] = {0}, length = 1 + (int)random_below(&draws, 5);
        bool validation = trial % 2;
        mr_dataset *rows = series_of(test, interleaved_series(test, &draws, lengths), .series = "shop");
        mr_dataset *windows = mr_dataset_window(mr_dataset_split(rows, 0.25, validation), length);
        int64_t expected = 0;
        for (int shop = 0; shop < 3; shop++)
            expected +=
                (validation ? (lengths[shop] + 2) / 4 : lengths[shop] - (lengths[shop] + 2) / 4) - length;
        assert_int_equal(mr_dataset_size(windows), expected);
        mr_iterator *iterator = mr_iterator_new(mr_dataset_shuffle(windows));
        for (const mr_element *window; (window = mr_iterator_next(iterator));) {
            const float *x = mr_element_find(window, "x")->data;
            int y = (int)*(const int64_t *)mr_element_find(window, "y")->data;
            int cut = lengths[y / 1000] - (lengths[y / 1000] + 2) / 4;
            for (int i = 0; i < length; i++)
                assert_int_equal((int)x[i], y - length + i);
            assert_true(validation ? y % 1000 - length >= cut : y % 1000 < cut);
        }
    }
}

static void what_would_leak_the_answer_is_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = series_of(test, "v\n1\n2\n3\n4\n5\n", .id = NULL);
    assert_false(preprocessing_check(NULL, rows));
    assert_error(test->mr, "holds its own label");
    assert_refused(test, mr_dataset_split(mr_dataset_window(rows, 2), 0.5), "split before the window");
    assert_refused(test, mr_dataset_window(mr_dataset_shuffle(rows), 2), "in their order");
    assert_refused(test, mr_dataset_window(mr_dataset_split(numbers(test, test->mr, 0, 9), 0.5), 2),
                   ".by_time");
}

static bool is_not_four(mr_element *element, void *user_data)
{
    (void)user_data;
    return *(const int64_t *)mr_element_find(element, "x")->data != 4;
}

static void no_window_spans_an_example_that_was_left_out(void **state)
{
    fixture *test = *state;
    mr_dataset *rows = mr_dataset_filter(numbers(test, test->mr, 1, 7), is_not_four);
    assert_yields(test, mr_dataset_window(rows, 2), "[1 2] [2 3] [5 6] [6 7]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_window_predicts_the_rows_after_it),
        TEST(a_missing_value_is_filled_in_windows_and_predicted_by_none),
        TEST(rows_are_taken_in_the_order_of_their_dates),
        TEST(several_columns_tell_series_apart),
        TEST(a_bad_row_may_be_skipped_and_parts_its_neighbours),
        TEST(labels_that_count_up_are_still_features),
        TEST(windows_stay_within_one_series_and_one_side),
        TEST(what_would_leak_the_answer_is_refused),
        TEST(no_window_spans_an_example_that_was_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
