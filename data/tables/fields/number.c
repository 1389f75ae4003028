/* Numbers as any locale writes them. */
#include "data/tables/fields/number.h"

#include "core/base/text/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_NUMBER = 100,
    EXACT_DIGITS = 15, /* that a double always holds, */
    WHOLE_DIGITS = 19, /* and that 64 bits do */
};

static const double powers[WHOLE_DIGITS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                                1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* Runs of digits and the marks between them, in which ' ' stands for every kind of gap. */
typedef struct groups {
    char digits[LONGEST_NUMBER + 1];
    char marks[LONGEST_NUMBER];
    int lengths[LONGEST_NUMBER + 1];
    int digit_count, mark_count;
} groups;

static size_t gap_length(const char *field)
{
    static const char *const gaps[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"};
    for (size_t i = 0; *field && i < COUNT_OF(gaps); i++)
        if (strncmp(field, gaps[i], strlen(gaps[i])) == 0)
            return strlen(gaps[i]);
    return 0;
}

/* Returns what follows the digits and marks. */
static const char *split(const char *field, groups *out)
{
    out->digit_count = 0;
    out->mark_count = 0;
    out->lengths[0] = 0;
    while (out->digit_count + out->mark_count < LONGEST_NUMBER) {
        if (is_digit(*field)) {
            out->digits[out->digit_count++] = *field++;
            out->lengths[out->mark_count]++;
            continue;
        }
        bool is_mark = *field == '.' || *field == ',';
        size_t length = is_mark ? 1 : gap_length(field);
        if (!length)
            break;
        out->marks[out->mark_count++] = (char)(is_mark ? *field : ' ');
        out->lengths[out->mark_count] = 0;
        field += length;
    }
    out->digits[out->digit_count] = '\0';
    return field;
}

/* Whether the first `count` marks part thousands, or, as in India, hundreds above the first thousand. */
static bool part_groups(const groups *number, int count)
{
    for (int i = 0; i < count; i++) {
        int length = number->lengths[i + 1];
        if (number->marks[i] != number->marks[0] || (length != 3 && (length != 2 || i == count - 1)))
            return false;
    }
    return !count || (number->lengths[0] >= 1 && number->lengths[0] <= 3 && number->digits[0] != '0');
}

static double value_of(groups *number, int exponent)
{
    if (number->digit_count > EXACT_DIGITS || exponent > 0 || exponent < -EXACT_DIGITS) {
        char plain[LONGEST_NUMBER + 16];
        snprintf(plain, sizeof plain, "%se%d", number->digits, exponent);
        return text_to_number(plain, NULL);
    }
    int64_t whole = 0;
    for (int i = 0; i < number->digit_count; i++)
        whole = 10 * whole + (number->digits[i] - '0');
    return (double)whole / powers[-exponent];
}

/* Returns what follows the exponent, if there is one. */
static const char *read_exponent(const char *field, int *exponent)
{
    if (*field != 'e' && *field != 'E')
        return field;
    const char *digit = field + 1 + (field[1] == '-' || field[1] == '+');
    if (!is_digit(*digit))
        return field;
    for (; is_digit(*digit) && *exponent < 10000; digit++)
        *exponent = 10 * *exponent + (*digit - '0');
    *exponent = field[1] == '-' ? -*exponent : *exponent;
    return digit;
}

static written_number parse_any(const char *field)
{
    field += *field == ' ' ? strspn(field, " ") : 0;
    size_t minus = *field == '-' ? 1 : strncmp(field, "\xe2\x88\x92", 3) == 0 ? 3 : 0;
    groups number;
    int exponent = 0;
    const char *digits_end = split(field + minus + (*field == '+'), &number);
    while (number.mark_count && number.marks[number.mark_count - 1] == ' ' &&
           !number.lengths[number.mark_count])
        number.mark_count--;
    if (*read_exponent(digits_end, &exponent) || !number.digit_count)
        return (written_number){0};
    int count = number.mark_count;
    char last = (char)(count ? number.marks[count - 1] : ' ');
    written_number result = {.is_number = true};
    bool is_whole = part_groups(&number, count) && (last == ' ' || !*digits_end);
    if (is_whole && (last == ' ' || count > 1)) {
        result.decimal_mark = (char)(last == ' ' ? 0 : last == '.' ? ',' : '.');
    } else if (last != ' ' && part_groups(&number, count - 1) && (count == 1 || number.marks[0] != last)) {
        *(is_whole ? &result.doubtful_mark : &result.decimal_mark) = last;
        exponent -= number.lengths[count];
    } else {
        return (written_number){0};
    }
    result.value = minus ? -value_of(&number, exponent) : value_of(&number, exponent);
    result.exponent = exponent;
    return result;
}

/* The nearest double to a quotient; NaN if it is too close to call, which takes all of strtod's care. */
static double divide_long(uint64_t whole, int places)
{
    long double quotient = (long double)whole / powers[places];
    long double doubt = quotient * (2 * LDBL_EPSILON);
    return (double)(quotient - doubt) == (double)(quotient + doubt) ? (double)quotient : NAN;
}

/* Nearly all numbers are digits with at most a sign and a point. Returns NaN for any other. */
static inline double read_plain(const char *field, const char **point, int *places)
{
    const char *first = field + (*field == '-'), *next = first;
    uint64_t whole = 0;
    for (; is_digit(*next); next++)
        whole = 10 * whole + (uint64_t)(*next - '0');
    *point = next;
    for (next += *next == '.'; is_digit(*next); next++)
        whole = 10 * whole + (uint64_t)(*next - '0');
    *places = next > *point ? (int)(next - *point) - 1 : 0;
    ptrdiff_t digits = *point - first + *places - (*first == '0');
    if (*next || *point == first || digits > WHOLE_DIGITS)
        return NAN;
    double value =
        digits <= EXACT_DIGITS ? (double)(int64_t)whole / powers[*places] : divide_long(whole, *places);
    return copysign(value, (double)(field - first));
}

bool number_parse_plain(const char *field, double *value)
{
    *value = read_plain(field, &(const char *){NULL}, &(int){0});
    return !isnan(*value);
}

written_number number_parse(const char *field)
{
    if (!*field || (*field >= 'A' && *field <= 'z'))
        return (written_number){0};
    const char *point, *first = field + (*field == '-');
    int places;
    double value = read_plain(field, &point, &places);
    if (isnan(value))
        return (*point == '-' && point > first) || *point == '/' || *point == ':' ? (written_number){0}
                                                                                  : parse_any(field);
    bool is_doubtful = places == 3 && point - first <= 3 && *first != '0';
    return (written_number){
        value, -places, true, (char)(is_doubtful ? 0 : *point), (char)(is_doubtful ? '.' : 0), false};
}

static bool take_start(const char **start, const char *mark)
{
    bool is_there = strncmp(*start, mark, strlen(mark)) == 0;
    *start += is_there ? strlen(mark) : 0;
    return is_there;
}

static bool take_end(const char *start, const char **end, const char *mark)
{
    size_t length = strlen(mark);
    bool is_there = (size_t)(*end - start) >= length && memcmp(*end - length, mark, length) == 0;
    *end -= is_there ? length : 0;
    return is_there;
}

written_number amount_parse(const char *field)
{
    static const char *const currencies[] = {"R$", "$", "€", "£", "¥", "₹", "₽", "₩", "₺"};
    const char *start = field, *end = field + strlen(field);
    if (end - start > LONGEST_NUMBER || !strpbrk(field, "$%(\xc2\xe2"))
        return (written_number){0};
    bool is_negative = *start == '(' ? take_end(++start, &end, ")") : take_start(&start, "-");
    bool is_percent = take_end(start, &end, "%");
    for (size_t i = 0; !is_percent && i < COUNT_OF(currencies); i++)
        if (take_start(&start, currencies[i]) || take_end(start, &end, currencies[i]))
            break;
    (void)take_start(&start, "\xc2\xa0");
    char bare[LONGEST_NUMBER + 1] = "";
    memcpy(bare, start, (size_t)(end - start));
    written_number number = *field == '(' && !is_negative ? (written_number){0} : number_parse(bare);
    number.value = is_negative ? -number.value : number.value;
    number.is_percent = is_percent && number.is_number;
    return number;
}

/* The decimal mark of doubtful numbers, or 0 if nothing settles it. */
static char decimal_mark(marks seen, char separator, char doubtful)
{
    if (seen.point != seen.comma)
        return seen.point ? '.' : ',';
    /* Semicolons are the separator where the decimal mark is a comma. */
    return !seen.comma && doubtful == '.' && separator != ';' ? '.' : 0;
}

bool number_settle(error_state *error, const char *field, written_number number, marks seen, char separator,
                   double *value)
{
    char mark = (char)(number.doubtful_mark ? decimal_mark(seen, separator, number.doubtful_mark) : 0);
    *value = mark && mark != number.doubtful_mark ? round(number.value * 1000) : number.value;
    *value /= number.is_percent ? 100 : 1;
    if (number.doubtful_mark && !mark)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "\"%s\" is ambiguous: its mark may be decimal or part thousands; write it as %s0 for the "
                    "first, or without the mark for the second",
                    field, field);
    return isfinite((float)*value) || FAIL(error, MR_BAD_DATA, "%s is too large", field);
}
