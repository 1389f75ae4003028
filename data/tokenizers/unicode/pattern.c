/* Searches with PCRE2, kept to the syntax and the classes on which it agrees with Oniguruma. */
#include "data/tokenizers/unicode/pattern.h"

#include "data/tokenizers/base/fields.h"
#include "data/tokenizers/unicode/unicode.h"

#include <ctype.h>

/* What one match may cost, so that a pattern which backtracks without end fails instead. */
enum {
    STEPS_FOR_ANY_MATCH = 100000,
    STEPS_FOR_A_BYTE = 64
};

static void *allocate(size_t size, void *memory)
{
    return arena_allocate(memory, size, 1);
}

static void leave_to_arena(void *block, void *memory)
{
    (void)block;
    (void)memory;
}

static size_t category_length(const char *braces)
{
    bool is_category = braces[0] == '{' && braces[1] && strchr("LMNPSZC", braces[1]) && braces[2] &&
                       (braces[2] == '}' || braces[3] == '}');
    return is_category ? 3 + (braces[2] != '}') : 0;
}

/* Each of these gives the length of the syntax at `at`, or 0 if the two libraries differ on it. */
static size_t escape_length(const char *at)
{
    if (at[1] == 'p' || at[1] == 'P')
        return category_length(at + 2) ? 2 + category_length(at + 2) : 0;
    if (at[1] == 'x')
        return at[2] == '{' ? 3 : 0;
    return at[1] && (!isalnum((uint8_t)at[1]) || strchr("sSdDrntfAz", at[1])) ? 2 : 0;
}

static size_t group_length(const char *at)
{
    static const char *const openings[] = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (!strncmp(at, openings[i], strlen(openings[i])))
            return strlen(openings[i]);
    return at[1] != '?' && at[1] != '*';
}

static size_t syntax_length(const char *at, bool *is_in_class)
{
    if (*at == '\\')
        return escape_length(at);
    if (*is_in_class) {
        *is_in_class = *at != ']';
        return *at != '[' && strncmp(at, "&&", 2) != 0;
    }
    *is_in_class = *at == '[';
    if (*at == '(')
        return group_length(at);
    return strncmp(at, "{,", 2) != 0 && strncmp(at, "}+", 2) != 0 && strncmp(at, "}?", 2) != 0;
}

static bool check_syntax(arena *memory, text_span source)
{
    bool is_in_class = false;
    for (size_t at = 0, length; at < source.length; at += length)
        if (!(length = syntax_length(source.bytes + at, &is_in_class)))
            return UNSUPPORTED(memory, "the pattern \"%s\" has syntax that is not supported, at byte %zu",
                               source.bytes, at + 1);
    return true;
}

bool pattern_compile(arena *memory, text_span source, pattern *out)
{
    if (!check_syntax(memory, source))
        return false;
    pcre2_general_context *allocator = pcre2_general_context_create(allocate, leave_to_arena, memory);
    pcre2_compile_context *context = allocator ? pcre2_compile_context_create(allocator) : NULL;
    if (!context)
        return false;
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    int problem;
    size_t place;
    out->expression = pcre2_compile((PCRE2_SPTR)source.bytes, source.length,
                                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &problem, &place, context);
    if (!out->expression) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(problem, reason, sizeof reason);
        return DAMAGED(memory, "the pattern \"%s\" is wrong: %s", source.bytes, (const char *)reason);
    }
    pcre2_jit_compile(out->expression, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    return is_sound(memory);
}

void pattern_free(pattern *self)
{
    pcre2_code_free(self->expression);
}

static bool use_stand_ins(pattern_search *search)
{
    text_span subject = search->subject;
    search->copy.length = 0;
    for (size_t at = 0; (at += utf8_ascii_length(span_from(subject, at))) < subject.length;) {
        size_t start = at;
        int32_t code = utf8_next(subject, &at), stand_in = unicode_stand_in(code);
        if (stand_in == code)
            continue;
        if (!search->copy.length)
            text_append_span(&search->copy, subject);
        if (!search->copy.length)
            return false;
        utf8_put(search->copy.bytes + start, stand_in);
        search->subject = span_of_text(&search->copy);
    }
    return true;
}

static bool prepare(pattern_search *search)
{
    pcre2_general_context *allocator =
        pcre2_general_context_create(allocate, leave_to_arena, search->copy.memory);
    search->limits = allocator ? pcre2_match_context_create(allocator) : NULL;
    search->match = search->limits ? pcre2_match_data_create(1, allocator) : NULL;
    return search->match;
}

bool pattern_begin(const pattern *self, pattern_search *search, text_span subject)
{
    search->subject = subject;
    search->start = search->end = 0;
    search->has_matched = false;
    if (!self->expression)
        return true;
    if (!search->match && !prepare(search))
        return false;
    size_t steps = STEPS_FOR_ANY_MATCH + STEPS_FOR_A_BYTE * subject.length;
    pcre2_set_match_limit(search->limits, steps < UINT32_MAX ? (uint32_t)steps : UINT32_MAX);
    return use_stand_ins(search);
}

static int match_from(const pattern *self, pattern_search *search, uint32_t options)
{
    /* An empty match does not count right after another match. */
    options |= PCRE2_NO_UTF_CHECK | (search->has_matched ? PCRE2_NOTEMPTY_ATSTART : 0);
    return pcre2_match(self->expression, (PCRE2_SPTR)search->subject.bytes, search->subject.length,
                       search->end, options, search->match, search->limits);
}

bool pattern_next(const pattern *self, pattern_search *search)
{
    if (!self->expression) {
        search->start = span_find(search->subject, self->literal, search->end);
        search->end = search->start + self->literal.length;
        return search->start < search->subject.length;
    }
    int result = match_from(self, search, 0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = match_from(self, search, PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH)
        return false;
    if (result < 0)
        return UNSUPPORTED(search->copy.memory, "the tokenizer's pattern takes too much work on this text");
    const size_t *bounds = pcre2_get_ovector_pointer(search->match);
    search->start = bounds[0];
    search->end = bounds[1];
    search->has_matched = true;
    return true;
}
