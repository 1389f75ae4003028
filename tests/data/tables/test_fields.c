/* Numbers and dates in a table's fields mean what the C library takes them for. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "data/tables/fields/date.h"
#include "data/tables/fields/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void any_plain_number_is_the_double_that_strtod_gives(void **state)
{
    (void)state;
    random_stream draws = {.key = 1};
    for (int i = 0; i < 20000; i++) {
        char field[64];
        double magnitude = pow(10, (double)random_below(&draws, 12) - 4);
        snprintf(field, sizeof field, "%.*f", (int)random_below(&draws, 21),
                 (2 * random_uniform(&draws) - 1) * magnitude);
        double expected = strtod(field, NULL), quick;
        written_number number = number_parse(field);
        assert_true(number.is_number);
        assert_memory_equal(&number.value, &expected, sizeof expected);
        if (number_parse_plain(field, &quick))
            assert_memory_equal(&quick, &expected, sizeof expected);
    }
    assert_true(number_parse("9007199254740993").value == 0x1p53); /* halfway, so it rounds to even */
}

static void amounts_keep_their_sign_and_size(void **state)
{
    fixture *test = *state;
    static const struct {
        const char *field;
        double value;
    } cases[] = {{"$1,234.50", 1234.5}, {"-$5", -5},     {"($5.25)", -5.25}, {"12,5 €", 12.5}, {"£7", 7},
                 {"12.5%", 0.125},      {"-3 %", -0.03}, {"R$ 2", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        written_number number = amount_parse(cases[i].field);
        double value;
        assert_true(number.is_number);
        assert_true(number_settle(&test->error, cases[i].field, number, (marks){0}, ',', &value));
        assert_true(value == cases[i].value);
    }
    for (const char *const *word = MR_NAMES("$", "%", "(", "()", "(5", "5$5", "$5%", "5 kg"); *word; word++)
        assert_false(amount_parse(*word).is_number);
}

static void any_time_is_read_back_from_each_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *format;
        int unit;
        date_order order;
    } spellings[] = {
        {"%Y-%m-%d", DAY_SECONDS, DATE_DMY},      {"%Y-%m-%dT%H:%M:%SZ", 1, DATE_MDY},
        {"%Y/%m/%d %H:%M", 60, DATE_DMY},         {"%Y-%m-%d %H:%M:%S.000+02:00", 1, DATE_YMD},
        {"%d.%m.%Y", DAY_SECONDS, DATE_DMY},      {"%y/%m/%d", DAY_SECONDS, DATE_YMD},
        {"%d/%m/%Y %H:%M", 60, DATE_DMY},         {"%m/%d/%y %I:%M:%S %p", 1, DATE_MDY},
        {"%y-%m-%d", DAY_SECONDS, DATE_YMD},      {"%d-%b-%y", DAY_SECONDS, DATE_MDY},
        {"%A, %B %d, %Y", DAY_SECONDS, DATE_DMY}, {"%a, %d %b %Y %T GMT", 1, DATE_YMD},
        {"%Y年%m月%d日", DAY_SECONDS, DATE_DMY},
    };
    random_stream draws = {.key = 2};
    for (size_t i = 0; i < 6000; i++) {
        time_t when = (time_t)random_below(&draws, 3000000000);
        when -= when % spellings[i % COUNT_OF(spellings)].unit;
        struct tm calendar;
        char field[64];
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(field, sizeof field, spellings[i % COUNT_OF(spellings)].format, gmtime_r(&when, &calendar));
        written_date date = date_parse(field);
        date_order order = spellings[i % COUNT_OF(spellings)].order;
        if (!(date.orders >> order & 1) || date.seconds[order] != (double)when)
            fail_msg("%s", field);
    }
}

static void a_times_day_and_weekday_are_the_calendars(void **state)
{
    (void)state;
    for (time_t when = -20000000000; when < 20000000000; when += 7654321) {
        struct tm calendar;
        gmtime_r(&when, &calendar);
        assert_int_equal(date_day_of_month((double)when), calendar.tm_mday);
        assert_int_equal(date_weekday((double)when), (calendar.tm_wday + 6) % 7);
    }
}

static void what_only_resembles_a_date_is_none(void **state)
{
    (void)state;
    for (const char *const *word =
             MR_NAMES("", "May", "Monday", "2023-02-29", "2024-13-01", "10-14", "1/2", "2024-01-01 25:00",
                      "2024-01-01x", "555-123-4567", "1.2.3", "3 4 5");
         *word; word++)
        if (date_parse(*word).orders)
            fail_msg("%s", *word);
    assert_true(date_is_doubtful(date_parse("01/02/2024")));
    assert_false(date_is_doubtful(date_parse("02/02/2024")));
    assert_false(date_is_doubtful(date_parse("01.02.2024")));
    assert_true(date_parse("1970Q2").seconds[DATE_DMY] == 90 * DAY_SECONDS);
    assert_true(date_parse("1970-W02").seconds[DATE_DMY] == 4 * DAY_SECONDS);
    assert_true(date_parse("1970-02").seconds[DATE_DMY] == 31 * DAY_SECONDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_plain_number_is_the_double_that_strtod_gives),
        TEST(amounts_keep_their_sign_and_size),
        TEST(any_time_is_read_back_from_each_spelling),
        TEST(a_times_day_and_weekday_are_the_calendars),
        TEST(what_only_resembles_a_date_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
