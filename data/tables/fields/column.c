/* A table's column: what its fields show of its type, and reading a field as that. */
#include "data/tables/fields/column.h"

#include "core/base/text/text.h"
#include "data/tables/fields/missing.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    STRAY_SHARE = 20,  /* up to one word in so many values may be a mistake, */
    STRAY_REPEATS = 5, /* and so may one that occurs less often than this */
};

/* 1 for true and 0 for false; else -1. */
static int truth_of(const char *field)
{
    int initial = *field | 32;
    return initial == 't' && strcasecmp(field, "true") == 0    ? 1
           : initial == 'f' && strcasecmp(field, "false") == 0 ? 0
                                                               : -1;
}

written_number column_parse_number(const table_column *self, const char *field)
{
    written_number number = number_parse(field);
    bool may_be_amount = self->reads_amounts && !number.is_number && *field &&
                         (*field < 'A' || *field > 'z' || field[1] == '$');
    return may_be_amount ? amount_parse(field) : number;
}

/* Where a hash is among those that were told apart, or else the place after them. */
static int find_hash(const value_count *count, uint64_t hash)
{
    int place = count->different;
    for (int i = 0; i < count->different; i++)
        place = count->hashes[i] == hash ? i : place;
    return place;
}

static void count_value(value_count *count, uint64_t hash)
{
    count->all++;
    if (count->different <= FEW_VALUES && find_hash(count, hash) == count->different)
        count->hashes[count->different++] = hash;
}

static void count_number(table_column *self, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    self->has_fractions = self->has_fractions || value != trunc(value);
    count_value(&self->numbers, bits);
}

/* Not a code such as 23A: it has a fraction, or a space before its unit. */
static bool is_measure(const char *field)
{
    enum {
        LONGEST_UNIT = 8
    };
    field += *field == '-';
    size_t digits = strspn(field, "0123456789"), length = digits ? strspn(field, "0123456789.,") : 0;
    const char *unit = field + length;
    return digits && (length > digits || *unit == ' ') && strlen(unit) <= LONGEST_UNIT &&
           !strpbrk(unit, "0123456789");
}

void column_notice(table_column *self, const char *field, written_number number, uint64_t hash)
{
    if (number.is_number) {
        count_number(self, number.value);
        return;
    }
    if (find_hash(&self->words, hash) < self->words.different) {
        self->words.all++;
        self->measures += is_digit(*field) && is_measure(field);
        return;
    }
    written_date date = date_parse(field);
    if (date.orders) {
        self->dates++;
        self->refuted_orders |= ~date.orders;
        self->unusual_orders |= date.unusual;
        self->has_doubtful_dates |= date.orders != ALL_DATE_ORDERS && date_is_doubtful(date);
    } else if (truth_of(field) >= 0) {
        count_number(self, truth_of(field));
    } else if (!number_is_missing(field)) {
        count_value(&self->words, hash);
        self->measures += is_measure(field);
    }
}

/* Whole numbers can be names, as in "0, 1, 2, 3+", or codes, as tickets' are. */
static bool has_names_among_numbers(const table_column *self)
{
    int64_t words = self->words.all;
    if (self->numbers.different <= FEW_VALUES)
        return words >= (int64_t)STRAY_REPEATS * self->words.different;
    return self->words.different > FEW_VALUES && words * STRAY_SHARE > self->numbers.all;
}

bool column_holds_measures(const table_column *self)
{
    return self->words.different > FEW_VALUES && 2 * self->measures > self->words.all;
}

column_type column_infer_type(const table_column *self)
{
    int64_t undated = self->numbers.all + self->words.all;
    int64_t others = self->dates + self->words.all;
    if (self->dates > undated && (undated < STRAY_REPEATS || undated * STRAY_SHARE <= self->dates))
        return COLUMN_DATES;
    if (others > self->numbers.all)
        return COLUMN_WORDS;
    return self->words.all && !self->has_fractions && has_names_among_numbers(self) ? COLUMN_WORDS
                                                                                    : COLUMN_NUMBERS;
}

unsigned column_likely_orders(const table_column *self)
{
    return date_likely_orders(
        (written_date){~self->refuted_orders & ALL_DATE_ORDERS, .unusual = self->unusual_orders});
}

date_order column_infer_order(const table_column *self, date_order assumed)
{
    unsigned orders = column_likely_orders(self);
    if (orders >> assumed & 1)
        return assumed;
    return __builtin_popcount(orders) == 1 ? (date_order)__builtin_ctz(orders) : DATE_ORDERS;
}

static bool refuse_field(error_state *error, const table_column *self, const char *field, const char *kind)
{
    return FAIL(error, MR_BAD_DATA, "\"%.60s\" in column \"%s\" is not a %s, as %s", field, self->name, kind,
                self->is_models
                    ? "that column's values were in training; correct it"
                    : "the others are; correct it, or name the column in --categories or --ignore");
}

static bool read_date(error_state *error, const table_column *self, const char *field, double *value)
{
    written_date date = date_parse(field);
    bool has_order = self->order != DATE_ORDERS;
    if (!date.orders)
        return number_is_missing(field) || refuse_field(error, self, field, "date");
    if (has_order && !(date.orders >> self->order & 1))
        return FAIL(error, MR_BAD_DATA, "\"%.60s\" in column \"%s\" is no date in the order %s; correct it",
                    field, self->name, date_order_name(self->order));
    if (!has_order && self->has_doubtful_dates && date_is_doubtful(date))
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "\"%.60s\" in column \"%s\" is ambiguous, and the other dates do not settle it; give "
                    "--date-order dmy, mdy or ymd",
                    field, self->name);
    *value = date.seconds[has_order ? (int)self->order : __builtin_ctz(date_likely_orders(date))];
    return true;
}

bool column_read(error_state *error, const table_column *self, const char *field, double *value)
{
    if (self->type != COLUMN_DATES && !self->marks.comma && (self->marks.point || self->separator != ';') &&
        number_parse_plain(field, value))
        return true;
    *value = NAN;
    if (self->type == COLUMN_DATES)
        return read_date(error, self, field, value);
    written_number number = column_parse_number(self, field);
    if (!number.is_number) {
        int truth = truth_of(field);
        *value = truth >= 0 ? truth : *value;
        return truth >= 0 || number_is_missing(field) || refuse_field(error, self, field, "number");
    }
    if (number_settle(error, field, number, self->marks, self->separator, value))
        return true;
    error_prefix(error, "column \"%s\"", self->name);
    return false;
}

static const char *const type_names[] = {"numbers", "words", "dates", "dates dmy", "dates mdy", "dates ymd"};

const char *column_type_name(const table_column *self)
{
    bool has_order = self->type == COLUMN_DATES && self->order != DATE_ORDERS;
    return type_names[has_order ? COLUMN_DATES + 1 + self->order : self->type];
}

column_type column_type_named(const char *name, date_order *order)
{
    size_t place = 0;
    while (place < COUNT_OF(type_names) && !text_equal(name, type_names[place]))
        place++;
    bool is_known = place < COUNT_OF(type_names);
    *order = is_known && place > COLUMN_DATES ? (date_order)(place - COLUMN_DATES - 1) : DATE_ORDERS;
    return !is_known ? COLUMN_UNTYPED : place > COLUMN_DATES ? COLUMN_DATES : (column_type)place;
}
