/* NumPy's basic indexing, such as ":, -1, 1:5". */
#include "core/layers/operation/operation.h"

#include "core/base/integers.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool skip_word(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    bool is_there = strncmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static mr_optional read_number(const char **at)
{
    char *end;
    long long number = strtoll(*at, &end, 10);
    mr_optional result = {end != *at, (double)smaller(larger(number, -INT_MAX), INT_MAX)};
    *at = end;
    return result;
}

static bool read_term(const char **at, index_term *term)
{
    if (skip_word(at, "None"))
        *term = (index_term){.kind = TERM_NEW_AXIS};
    else if (skip_word(at, "..."))
        *term = (index_term){.kind = TERM_ELLIPSIS};
    else
        *term = (index_term){TERM_POSITION, .start = read_number(at)};
    if (term->kind != TERM_POSITION || !skip_word(at, ":"))
        return term->kind != TERM_POSITION || term->start.set;
    term->kind = TERM_SLICE;
    term->stop = read_number(at);
    if (skip_word(at, ":"))
        term->step = read_number(at);
    return optional_or(term->step, 1) != 0;
}

bool index_parse(const char *index, index_terms *terms)
{
    terms->count = 0;
    do
        if (!index || terms->count == COUNT_OF(terms->items) ||
            !read_term(&index, &terms->items[terms->count++]))
            return false;
    while (skip_word(&index, ","));
    return !*index;
}

void index_append(text *index, index_term term)
{
    text_append(index, "%s%s", index->length ? ", " : "",
                term.kind == TERM_NEW_AXIS   ? "None"
                : term.kind == TERM_ELLIPSIS ? "..."
                                             : "");
    if (term.start.set)
        text_append(index, "%.0f", term.start.value);
    if (term.kind == TERM_SLICE)
        text_append(index, term.stop.set ? ":%.0f" : ":", term.stop.value);
    if (term.step.set)
        text_append(index, ":%.0f", term.step.value);
}

static int64_t position_in(mr_optional given, int64_t size, int64_t least, int64_t fallback)
{
    int64_t position = (int64_t)given.value + (given.value < 0 ? size : 0);
    return given.set ? smaller(larger(position, least), size + least) : fallback;
}

static mr_tensor *take_slice(mr_tensor *x, int axis, index_term term)
{
    int64_t size = tensor_dim(x, axis);
    int64_t step = (int64_t)optional_or(term.step, 1);
    if (fabs(term.start.value) > (double)size || fabs(term.stop.value) > (double)size)
        x = op_note_clamping(x, axis);
    int64_t least = step < 0 ? -1 : 0;
    int64_t start = position_in(term.start, size, least, step < 0 ? size - 1 : 0);
    int64_t stop = position_in(term.stop, size, least, step < 0 ? -1 : size);
    int64_t length = step < 0 ? start - stop : stop - start;
    return mr_op_slice(x, axis, start, divide_up(larger(length, 0), llabs(step)), step);
}

mr_tensor *index_apply(mr_tensor *x, const char *index)
{
    index_terms terms;
    if (!index_parse(index, &terms))
        return tensor_fail(x, "the index \"%.80s\" must be like \":, -1, 1:5\"", index ? index : "");
    int spare = x->shape.rank;
    int ellipses = 0;
    for (int i = 0; i < terms.count; i++) {
        spare -= terms.items[i].kind <= TERM_SLICE;
        ellipses += terms.items[i].kind == TERM_ELLIPSIS;
    }
    if (ellipses > 1)
        return tensor_fail(x, "the index \"%.80s\" has more than one ellipsis", index);
    if (spare < 0)
        return tensor_fail(x, "the index \"%.80s\" has more axes than %s", index, shape_text(x->shape).text);
    for (int i = 0, axis = 0; i < terms.count; i++) {
        index_term term = terms.items[i];
        int64_t position = (int64_t)term.start.value;
        if (term.kind == TERM_POSITION)
            x = op_select(x, axis, position + (position < 0 ? tensor_dim(x, axis) : 0));
        else if (term.kind == TERM_SLICE)
            x = take_slice(x, axis++, term);
        else if (term.kind == TERM_NEW_AXIS)
            x = mr_op_expand_dims(x, axis++);
        else
            axis += spare;
    }
    return x;
}
