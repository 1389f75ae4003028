/* Dates and times of day. strptime would need each spelling tried in turn, and follows the locale. */
#include "data/tables/fields/date.h"

#include "core/base/text/text.h"
#include "data/tables/fields/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    FIRST_SHORT_YEAR = 1969,   /* that two digits can stand for, as in POSIX */
    DAYS_BEFORE_1970 = 719468, /* from 1 March of the year 0 */
    ERA_DAYS = 146097,
};

static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* A year, a month or a day. A month's name has no digits. */
typedef struct part {
    int value, digits;
} part;

static bool is_letter(char character)
{
    return (character | 32) >= 'a' && (character | 32) <= 'z';
}

static part take_digits(const char **next)
{
    part number = {0};
    for (; is_digit(**next) && number.digits <= 4; number.digits++)
        number.value = 10 * number.value + (*(*next)++ - '0');
    return number;
}

/* The place, from 1, of the name that is written whole or cut short. If there is none, 0. */
static int take_name(const char **next, const char *const *names, int count)
{
    size_t length = 0;
    while (is_letter((*next)[length]))
        length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if ((**next | 32) == *names[i] && strncasecmp(*next, names[i], length) == 0) {
            *next += length;
            return i + 1;
        }
    }
    return 0;
}

static bool take_word(const char **next, const char *word)
{
    size_t length = strlen(word);
    bool is_there = strncasecmp(*next, word, length) == 0;
    *next += is_there ? length : 0;
    return is_there;
}

static void skip_marks(const char **next)
{
    if (is_letter(**next))
        (void)(take_word(next, "st") || take_word(next, "nd") || take_word(next, "rd") ||
               take_word(next, "th"));
    else if ((uint8_t) * *next > 127)
        (void)(take_word(next, "年") || take_word(next, "月") || take_word(next, "日"));
    while (**next == '-' || **next == '/' || **next == '.' || **next == ',' || **next == ' ')
        ++*next;
}

static bool starts_time(const char *next)
{
    return is_digit(next[0]) && (next[1] == ':' || (is_digit(next[1]) && next[2] == ':'));
}

static bool is_zone(const char *rest)
{
    (void)(take_word(&rest, "Z") || take_word(&rest, "UTC") || take_word(&rest, "GMT"));
    return !*rest || ((*rest == '+' || *rest == '-') && !rest[1 + strspn(rest + 1, "0123456789:")]);
}

/* The seconds since midnight of all that is left, or -1 if that is no time. */
static double read_time(const char *next)
{
    if (!starts_time(next))
        return *next ? -1 : 0;
    int hour = take_digits(&next).value;
    next++;
    part minute = take_digits(&next);
    double second = *next == ':' && is_digit(next[1]) ? (next++, take_digits(&next).value) : 0;
    if (*next == '.' || *next == ',')
        for (double unit = 1; is_digit(*++next);)
            second += (*next - '0') * (unit /= 10);
    (void)(take_word(&next, " ") || take_word(&next, "\xe2\x80\xaf"));
    bool is_afternoon = take_word(&next, "pm");
    if (is_afternoon || take_word(&next, "am"))
        hour = hour > 12 ? 25 : hour % 12 + 12 * is_afternoon;
    bool is_time = hour <= 24 && minute.digits == 2 && minute.value < 60 && second < 61 && is_zone(next);
    return is_time ? 3600 * hour + 60 * minute.value + second : -1;
}

static int days_in_month(int year, int month)
{
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2;
}

/* Years that start in March have their leap day last. */
static int days_since_1970(int year, int month, int day)
{
    year -= month < 3;
    int day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    return 365 * year + year / 4 - year / 100 + year / 400 + day_of_year - DAYS_BEFORE_1970;
}

static void add_reading(written_date *date, unsigned orders, part year, part month, part day, double time)
{
    if (year.digits == 2)
        year.value += year.value < FIRST_SHORT_YEAR % 100 ? 2000 : 1900;
    if ((year.digits != 2 && year.digits != 4) || year.value < 1000 || month.digits > 2 || month.value < 1 ||
        month.value > 12 || day.digits < 1 || day.digits > 2 || day.value < 1 ||
        day.value > days_in_month(year.value, month.value))
        return;
    date->orders |= orders;
    for (date_order order = 0; order < DATE_ORDERS; order++)
        if (orders >> order & 1)
            date->seconds[order] =
                (double)days_since_1970(year.value, month.value, day.value) * DAY_SECONDS + time;
}

/* Among points the day is usually first, and a short year is first only among dashes. */
static written_date read_day(const part *parts, char mark, double time)
{
    written_date date = {0};
    if (parts[0].digits == 4) {
        add_reading(&date, ALL_DATE_ORDERS, parts[0], parts[1], parts[2], time);
    } else if (!parts[0].digits) {
        add_reading(&date, ALL_DATE_ORDERS, parts[2], parts[0], parts[1], time);
    } else if (!parts[1].digits) {
        add_reading(&date, ALL_DATE_ORDERS, parts[2], parts[1], parts[0], time);
    } else if (mark == '/' || mark == '-' || mark == '.') {
        add_reading(&date, 1U << DATE_DMY, parts[2], parts[1], parts[0], time);
        add_reading(&date, 1U << DATE_MDY, parts[2], parts[0], parts[1], time);
        add_reading(&date, 1U << DATE_YMD, parts[0], parts[1], parts[2], time);
        date.unusual = (mark == '.' ? 1U << DATE_MDY : 0) | (mark != '-' ? 1U << DATE_YMD : 0);
    }
    return date;
}

/* As in 2024-01, 01/2024, Jan 2024 and Jan-24. */
static written_date read_month(const part *parts, char mark)
{
    written_date date = {0};
    bool year_is_first = parts[0].digits == 4;
    part year = parts[!year_is_first], month = parts[year_is_first];
    bool is_plain = month.digits ? year.digits == 4 && mark != '.' && mark != ',' && mark != ' '
                                 : year.digits == 4 || mark == '-';
    if (is_plain)
        add_reading(&date, ALL_DATE_ORDERS, year, month, (part){1, 1}, 0);
    return date;
}

/* The first day of a period such as 2024Q1, Q1 2024, 2024M01 or ISO's 2024-W05. */
static written_date read_period(const char *next)
{
    written_date date = {0};
    part year = take_digits(&next);
    next += year.digits && (*next == '-' || *next == ' ');
    char kind = (char)(*next & ~32);
    if (kind != 'Q' && kind != 'M' && kind != 'W')
        return date;
    next++;
    part number = take_digits(&next);
    if (!year.digits && kind == 'Q' && (*next == '-' || *next == ' ')) {
        next++;
        year = take_digits(&next);
    }
    if (*next || year.digits != 4 || number.value < 1 || number.value > 53)
        return date;
    double fourth = (double)days_since_1970(year.value, 1, 4) * DAY_SECONDS; /* which is in the first week */
    int days = kind == 'W' ? 3 - date_weekday(fourth) + 7 * (number.value - 1) : 0;
    int month = kind == 'W' ? 1 : kind == 'Q' ? 3 * number.value - 2 : number.value;
    add_reading(&date, ALL_DATE_ORDERS, year, (part){month, 1}, (part){1, 1}, (double)days * DAY_SECONDS);
    return date;
}

static written_date read_parts(const char *next)
{
    if (is_letter(*next) && take_name(&next, weekdays, COUNT_OF(weekdays)))
        skip_marks(&next);
    part parts[3];
    int count = 0;
    char mark = 0;
    for (; count < 3 && *next && !starts_time(next); count++) {
        parts[count] = is_digit(*next) ? take_digits(&next) : (part){take_name(&next, months, 12), 0};
        if (!parts[count].value && !parts[count].digits)
            return (written_date){0};
        mark = (char)(count ? mark : *next);
        skip_marks(&next);
    }
    next += count == 3 && *next == 'T';
    double time = read_time(next);
    if (time < 0 || count == 1 || (count == 2 && *next) || (!count && !*next))
        return (written_date){0};
    return count == 3   ? read_day(parts, mark, time)
           : count == 2 ? read_month(parts, mark)
                        : (written_date){ALL_DATE_ORDERS, .seconds = {time, time, time}};
}

written_date date_parse(const char *field)
{
    written_date date = read_parts(field);
    return date.orders ? date : read_period(field);
}

int date_month_named(const char *field)
{
    int month = take_name(&field, months, COUNT_OF(months));
    return *field ? 0 : month;
}

unsigned date_likely_orders(written_date date)
{
    return date.orders & ~date.unusual ? date.orders & ~date.unusual : date.orders;
}

bool date_is_doubtful(written_date date)
{
    unsigned orders = date_likely_orders(date);
    for (date_order order = 0; order < DATE_ORDERS; order++)
        if (orders >> order & 1 && date.seconds[order] != date.seconds[__builtin_ctz(orders)])
            return true;
    return false;
}

/* The calendar repeats after 400 years, which are whole weeks. They are counted from Wednesday, 1 March. */
static int day_of_era(double seconds)
{
    double days = floor(seconds / DAY_SECONDS) + DAYS_BEFORE_1970;
    double day = days - floor(days / ERA_DAYS) * ERA_DAYS;
    return day >= 0 && day < ERA_DAYS ? (int)day : 0;
}

/* gmtime takes a lock, for which the pipeline's threads would queue. */
int date_day_of_month(double seconds)
{
    int day = day_of_era(seconds);
    int year = (day - day / 1460 + day / 36524 - day / (ERA_DAYS - 1)) / 365;
    day -= 365 * year + year / 4 - year / 100;
    return day - (153 * ((5 * day + 2) / 153) + 2) / 5 + 1;
}

int date_weekday(double seconds)
{
    return (day_of_era(seconds) + 2) % 7;
}

const char *date_order_name(date_order order)
{
    static const char *const names[DATE_ORDERS + 1] = {"dmy", "mdy", "ymd"};
    return names[order];
}

date_order date_order_named(const char *name)
{
    date_order order = 0;
    while (order < DATE_ORDERS && !text_equal(name, date_order_name(order)))
        order++;
    return order;
}
