/* Jinja's expressions, evaluated as they are read. Each function reads one level of the grammar. */
#include "data/text/jinja/expression.h"

#include "core/base/integers.h"
#include "core/base/text/json.h"
#include "data/tokenizers/unicode/python_strings.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum {
    BUDGET_BYTES = 64 << 20,
    VALUE_COST = 64,
    DEEPEST_NESTING = 64,
    MOST_DIGITS = 9,
};

evaluation evaluation_start(error_state *error, json_t *variables, const char *date)
{
    return (evaluation){.memory.error = error, .given = variables, .date = date};
}

void evaluation_end(evaluation *self)
{
    for (size_t i = 0; i < self->kept.count; i++)
        json_decref(self->kept.items[i]);
    arena_free(&self->memory);
}

bool evaluation_spend(evaluation *self, size_t bytes)
{
    self->spent += bytes;
    if (self->spent > BUDGET_BYTES)
        error_set(self->memory.error, MR_UNSUPPORTED, "the chat template takes too long, or writes too much");
    return !self->memory.error->code;
}

json_t *evaluation_keep(evaluation *self, json_t *value)
{
    if (!value)
        error_out_of_memory(self->memory.error);
    if (evaluation_spend(self, VALUE_COST * (1 + json_array_size(value)) + json_string_length(value)) &&
        LIST_PUSH(&self->memory, &self->kept, value))
        return value;
    json_decref(value);
    return NULL;
}

void evaluation_set(evaluation *self, text_span name, json_t *value)
{
    (void)LIST_PUSH(&self->memory, &self->variables, (template_variable){name, value});
}

bool value_is_true(const json_t *value)
{
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
           json_array_size(value) || json_object_size(value);
}

const char *value_text(evaluation *self, const json_t *value)
{
    if (json_is_integer(value))
        return arena_format(&self->memory, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (value && !json_is_string(value))
        error_set(self->memory.error, MR_UNSUPPORTED, "the chat template writes a value that is no text");
    return value ? json_string_value(value) : "";
}

static const char *after_space(const char *source)
{
    return source + strspn(source, " \t\n");
}

bool expression_accept(const char **source, const char *token)
{
    const char *next = after_space(*source);
    size_t length = strlen(token);
    bool is_word = strspn(token, NAME_CHARACTERS) > 0;
    if (strncmp(next, token, length) != 0 || (is_word && strspn(next, NAME_CHARACTERS) != length))
        return false;
    *source = next + length;
    return true;
}

typedef struct parser {
    evaluation *values;
    const char *source, *next;
    int depth;
    bool is_skipping; /* it only passes over what it reads, as `and` does after a false value */
} parser;

static bool has_failed(const parser *self)
{
    return self->values->memory.error->code != MR_OK;
}

static bool accept(parser *self, const char *token)
{
    return !has_failed(self) && expression_accept(&self->next, token);
}

static json_t *refuse(const parser *self)
{
    error_set(self->values->memory.error, MR_UNSUPPORTED, "the chat template cannot be run at \"%.80s\"",
              after_space(self->source));
    return NULL;
}

/* For an operation on values that it does not take, which is no fault where they are skipped. */
static json_t *refuse_values(const parser *self)
{
    return self->is_skipping ? NULL : refuse(self);
}

static void expect(parser *self, const char *token)
{
    if (!accept(self, token))
        refuse(self);
}

static json_t *keep(const parser *self, json_t *value)
{
    return evaluation_keep(self->values, value);
}

static text_span read_name(parser *self)
{
    const char *start = after_space(self->next);
    size_t length = strspn(start, DIGITS) ? 0 : strspn(start, NAME_CHARACTERS);
    if (!length)
        refuse(self);
    self->next = start + length;
    return (text_span){start, length};
}

static bool is_called(text_span name, const char *word)
{
    return span_equal(name, span_of(word));
}

static json_t *read_expression(parser *self);

static json_t *read_or_skip(parser *self, json_t *(*read)(parser *self), bool skips)
{
    bool was_skipping = self->is_skipping;
    self->is_skipping |= skips;
    json_t *value = read(self);
    self->is_skipping = was_skipping;
    return value;
}

static json_t *read_string(parser *self)
{
    static const char escapes[] = "ntr\\'\"";
    static const char meanings[] = "\n\t\r\\'\"";
    text string = {.memory = &self->values->memory};
    char quote = *self->next++;
    for (; *self->next && *self->next != quote; self->next++) {
        const char *escape = *self->next == '\\' && self->next[1] ? strchr(escapes, self->next[1]) : NULL;
        if (*self->next == '\\' && !escape)
            return refuse(self);
        text_append_bytes(&string, escape ? &meanings[escape - escapes] : self->next, 1);
        self->next += escape != NULL;
    }
    if (!*self->next)
        return refuse(self);
    self->next++;
    return keep(self, json_string_nocheck(text_string(&string)));
}

static json_t *read_integer(parser *self)
{
    size_t digits = strspn(self->next, DIGITS);
    json_int_t number = strtoll(self->next, NULL, 10);
    self->next += digits;
    return digits > MOST_DIGITS || *self->next == '.' ? refuse(self) : keep(self, json_integer(number));
}

/* Only of strings and numbers, so that no value is deeper than those given. */
static json_t *read_list(parser *self)
{
    json_t *list = keep(self, json_array());
    while (!has_failed(self) && !accept(self, "]")) {
        json_t *item = read_expression(self);
        if (!json_is_string(item) && !json_is_integer(item))
            refuse_values(self);
        else if (json_array_append(list, item) != 0)
            error_out_of_memory(self->values->memory.error);
        if (*after_space(self->next) != ']')
            expect(self, ",");
    }
    return list;
}

static json_t *read_call(parser *self, text_span function)
{
    const char *argument = json_string_value(read_expression(self));
    expect(self, ")");
    if (self->is_skipping || !argument)
        return refuse_values(self);
    if (is_called(function, "strftime_now") && text_equal(argument, "%d %b %Y"))
        return keep(self, json_string_nocheck(self->values->date));
    if (is_called(function, "raise_exception"))
        error_set(self->values->memory.error, MR_BAD_DATA, "the model's chat template says: %.200s",
                  argument);
    return refuse(self);
}

static json_t *look_up(const parser *self, text_span name)
{
    evaluation *values = self->values;
    if (self->is_skipping || !evaluation_spend(values, values->variables.count))
        return NULL;
    for (size_t i = values->variables.count; i-- > 0;) {
        const template_variable *set = &values->variables.items[i];
        if (span_equal(set->name, name))
            return set->value;
    }
    bool is_function = is_called(name, "strftime_now") || is_called(name, "raise_exception");
    return is_function ? json_true() : json_object_getn(values->given, name.bytes, name.length);
}

static json_t *read_primary(parser *self)
{
    self->next = after_space(self->next);
    if (*self->next == '"' || *self->next == '\'')
        return read_string(self);
    if (strspn(self->next, DIGITS))
        return read_integer(self);
    if (accept(self, "["))
        return read_list(self);
    if (accept(self, "(")) {
        json_t *value = read_expression(self);
        expect(self, ")");
        return value;
    }
    text_span name = read_name(self);
    if (is_called(name, "true") || is_called(name, "True"))
        return json_true();
    if (is_called(name, "false") || is_called(name, "False"))
        return json_false();
    if (is_called(name, "none") || is_called(name, "None"))
        return json_null();
    return accept(self, "(") ? read_call(self, name) : look_up(self, name);
}

static json_t *stripped(const parser *self, const json_t *value)
{
    if (!json_is_string(value))
        return refuse_values(self);
    text_span kept = python_strip((text_span){json_string_value(value), json_string_length(value)});
    evaluation_spend(self->values, json_string_length(value));
    return keep(self, json_stringn_nocheck(kept.bytes, kept.length));
}

/* A loop has facts that are not given here, which must not pass for undefined. */
static json_t *member_of(const parser *self, const json_t *value, text_span name)
{
    json_t *member = json_object_getn(value, name.bytes, name.length);
    return !json_is_object(value) || (!member && json_object_get(value, "revindex0")) ? refuse_values(self)
                                                                                      : member;
}

static json_t *read_attribute(parser *self, const json_t *value)
{
    text_span name = read_name(self);
    if (!accept(self, "("))
        return member_of(self, value, name);
    expect(self, ")");
    return is_called(name, "strip") ? stripped(self, value) : refuse_values(self);
}

/* A negative place counts from the end. */
static int64_t place_in(const json_t *list, const json_t *index)
{
    json_int_t place = json_integer_value(index);
    return place < 0 ? place + (int64_t)json_array_size(list) : place;
}

static json_t *read_bound(parser *self)
{
    char next = *after_space(self->next);
    return next == ':' || next == ']' ? json_null() : read_expression(self);
}

static json_t *slice_of(const parser *self, const json_t *list, const json_t *start, const json_t *stop)
{
    if (!json_is_array(list) || !(json_is_integer(start) || json_is_null(start)) ||
        !(json_is_integer(stop) || json_is_null(stop)))
        return refuse_values(self);
    int64_t size = (int64_t)json_array_size(list);
    int64_t end = json_is_null(stop) ? size : smaller(place_in(list, stop), size);
    json_t *slice = json_array();
    for (int64_t i = larger(place_in(list, start), 0); i < end; i++)
        slice = json_appended(slice, json_incref(json_array_get(list, (size_t)i)));
    return keep(self, slice);
}

static json_t *read_subscript(parser *self, const json_t *value)
{
    json_t *index = read_bound(self);
    bool is_slice = accept(self, ":");
    json_t *stop = is_slice ? read_bound(self) : NULL;
    expect(self, "]");
    if (is_slice)
        return slice_of(self, value, index, stop);
    if (json_is_string(index))
        return member_of(self, value, (text_span){json_string_value(index), json_string_length(index)});
    if (!json_is_array(value) || !json_is_integer(index))
        return refuse_values(self);
    return json_array_get(value, (size_t)place_in(value, index));
}

static json_t *read_filter(parser *self, const json_t *value)
{
    text_span filter = read_name(self);
    if (is_called(filter, "trim"))
        return stripped(self, value);
    if (is_called(filter, "length") && json_is_array(value))
        return keep(self, json_integer((json_int_t)json_array_size(value)));
    return refuse_values(self);
}

static json_t *read_test(parser *self, const json_t *value)
{
    bool is_negated = accept(self, "not");
    text_span test = read_name(self);
    const struct {
        const char *name;
        bool holds;
    } tests[] = {
        {"defined", value != NULL},        {"undefined", value == NULL},       {"none", json_is_null(value)},
        {"string", json_is_string(value)}, {"mapping", json_is_object(value)},
    };
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (is_called(test, tests[i].name))
            return json_boolean(tests[i].holds != is_negated);
    return refuse_values(self);
}

static json_t *read_operand(parser *self)
{
    bool is_negated = accept(self, "-");
    json_t *value = read_primary(self);
    for (bool is_attribute; (is_attribute = accept(self, ".")) || accept(self, "[");)
        value = is_attribute ? read_attribute(self, value) : read_subscript(self, value);
    if (is_negated)
        value = json_is_integer(value) ? keep(self, json_integer(-json_integer_value(value)))
                                       : refuse_values(self);
    for (bool is_filter; (is_filter = accept(self, "|")) || accept(self, "is");)
        value = is_filter ? read_filter(self, value) : read_test(self, value);
    return value;
}

static json_t *read_remainder(parser *self)
{
    json_t *value = read_operand(self);
    while (accept(self, "%")) {
        json_int_t divisor = json_integer_value(read_operand(self));
        value = json_is_integer(value) && divisor > 0
                    ? keep(self, json_integer((json_integer_value(value) % divisor + divisor) % divisor))
                    : refuse_values(self);
    }
    return value;
}

static json_t *sum_of(const parser *self, const json_t *first, int sign, const json_t *second)
{
    if (json_is_string(first) && json_is_string(second) && sign > 0)
        return keep(self, json_sprintf("%s%s", json_string_value(first), json_string_value(second)));
    json_int_t sum = json_integer_value(first) + sign * json_integer_value(second);
    return json_is_integer(first) && json_is_integer(second) && llabs(sum) <= INT32_MAX
               ? keep(self, json_integer(sum))
               : refuse_values(self);
}

static json_t *read_sum(parser *self)
{
    json_t *value = read_remainder(self);
    for (bool adds; (adds = accept(self, "+")) || accept(self, "-");)
        value = sum_of(self, value, adds ? 1 : -1, read_remainder(self));
    return value;
}

static bool is_numeric(const json_t *value)
{
    return json_is_number(value) || json_is_boolean(value);
}

/* Python takes true for 1, and 1.0 too. That is refused rather than followed. */
static bool are_equal(const parser *self, const json_t *first, const json_t *second)
{
    evaluation_spend(self->values, VALUE_COST * (1 + json_array_size(first)) + json_string_length(first));
    if (is_numeric(first) && is_numeric(second) &&
        (json_is_integer(first) != json_is_integer(second) || json_is_real(first) != json_is_real(second)))
        refuse_values(self);
    return first == second || json_equal(first, second);
}

static bool is_within(const parser *self, const json_t *part, const json_t *whole)
{
    for (size_t i = 0; i < json_array_size(whole) && !has_failed(self); i++)
        if (are_equal(self, part, json_array_get(whole, i)))
            return true;
    if (json_is_string(part) && json_is_string(whole))
        return evaluation_spend(self->values, json_string_length(whole)) &&
               strstr(json_string_value(whole), json_string_value(part));
    if (json_is_string(part) && json_is_object(whole))
        return json_object_get(whole, json_string_value(part));
    if (!json_is_array(whole))
        refuse_values(self);
    return false;
}

static json_t *read_comparison(parser *self)
{
    static const struct {
        const char *sign;
        bool if_less, if_equal, if_greater;
    } orders[] = {{"<=", true, true, false},
                  {">=", false, true, true},
                  {"<", true, false, false},
                  {">", false, false, true}};
    json_t *left = read_sum(self);
    bool is_negated = accept(self, "!=");
    if (is_negated || accept(self, "=="))
        return json_boolean(are_equal(self, left, read_sum(self)) != is_negated);
    is_negated = accept(self, "not");
    if (accept(self, "in"))
        return json_boolean(is_within(self, left, read_sum(self)) != is_negated);
    if (is_negated)
        return refuse(self);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (!accept(self, orders[i].sign))
            continue;
        json_t *right = read_sum(self);
        if (!json_is_integer(left) || !json_is_integer(right))
            return refuse_values(self);
        json_int_t difference = json_integer_value(left) - json_integer_value(right);
        return json_boolean(difference < 0 ? orders[i].if_less
                            : difference   ? orders[i].if_greater
                                           : orders[i].if_equal);
    }
    return left;
}

static json_t *read_negation(parser *self)
{
    size_t count = 0;
    while (accept(self, "not"))
        count++;
    json_t *value = read_comparison(self);
    return count ? json_boolean(value_is_true(value) == (count % 2 == 0)) : value;
}

/* Operands joined by `and` or `or`. The first one whose truth is `decisive` is the value, or else the last.
 */
static json_t *read_logical(parser *self, const char *word, json_t *(*read)(parser *self), bool decisive)
{
    json_t *value = read(self);
    while (accept(self, word)) {
        bool is_decided = value_is_true(value) == decisive;
        json_t *next = read_or_skip(self, read, is_decided);
        value = is_decided ? value : next;
    }
    return value;
}

static json_t *read_conjunction(parser *self)
{
    return read_logical(self, "and", read_negation, false);
}

static json_t *read_disjunction(parser *self)
{
    return read_logical(self, "or", read_conjunction, true);
}

/* In "a if b else c", the first part is passed over, and read again once it is known to be wanted. */
static json_t *read_conditional(parser *self)
{
    const char *start = self->next;
    read_or_skip(self, read_disjunction, true);
    bool is_wanted = true;
    json_t *value = NULL;
    if (accept(self, "if")) {
        is_wanted = value_is_true(read_disjunction(self));
        value = accept(self, "else") ? read_or_skip(self, read_expression, is_wanted) : NULL;
    }
    if (!is_wanted || self->is_skipping || has_failed(self))
        return value;
    const char *end = self->next;
    self->next = start;
    value = read_disjunction(self);
    self->next = end;
    return value;
}

static json_t *read_expression(parser *self)
{
    if (self->depth == DEEPEST_NESTING || has_failed(self))
        return refuse(self);
    self->depth++;
    json_t *value = read_conditional(self);
    self->depth--;
    return value;
}

static json_t *read_whole(evaluation *values, const char *source, json_t *(*read)(parser *self))
{
    parser self = {values, source, .next = source};
    json_t *value = evaluation_spend(values, strlen(source)) ? read(&self) : NULL;
    return has_failed(&self) || *after_space(self.next) ? refuse(&self) : value;
}

json_t *expression_value(evaluation *self, const char *source)
{
    return read_whole(self, source, read_expression);
}

/* An `if` here would filter the items, so it is left unread, and refused. */
static json_t *read_items(parser *self)
{
    json_t *list = read_disjunction(self);
    return !list || json_is_array(list) ? list : refuse(self);
}

json_t *expression_list(evaluation *self, const char *source)
{
    return read_whole(self, source, read_items);
}

text_span expression_target(evaluation *self, const char **source, const char *token)
{
    parser statement = {self, *source, .next = *source};
    text_span name = read_name(&statement);
    expect(&statement, token);
    *source = statement.next;
    return name;
}
