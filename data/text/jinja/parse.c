/* Cutting a template into pieces of text and tags, and matching its blocks. */
#include "data/text/jinja/expression.h"
#include "data/text/jinja/pieces.h"
#include "data/tokenizers/unicode/python_strings.h"

#include <string.h>

enum {
    DEEPEST_BLOCKS = 64
};

#define KIND(name) (1U << PIECE_##name)

static const struct {
    const char *keyword;
    unsigned closes; /* the kinds of piece whose block it may end */
    bool opens;
} statements[] = {
    [PIECE_IF] = {"if", 0, true},
    [PIECE_ELIF] = {"elif", KIND(IF) | KIND(ELIF), true},
    [PIECE_ELSE] = {"else", KIND(IF) | KIND(ELIF), true},
    [PIECE_ENDIF] = {"endif", KIND(IF) | KIND(ELIF) | KIND(ELSE), false},
    [PIECE_FOR] = {"for", 0, true},
    [PIECE_ENDFOR] = {"endfor", KIND(FOR), false},
    [PIECE_GENERATION] = {"generation", 0, true},
    [PIECE_ENDGENERATION] = {"endgeneration", KIND(GENERATION), false},
    [PIECE_SET] = {"set", 0, false},
};

typedef struct parser {
    arena *memory;
    const char *source, *next;
    parsed_template *parsed;
    size_t open[DEEPEST_BLOCKS], depth;
} parser;

/* Jinja takes any line end for "\n", and drops the last. */
static const char *with_plain_line_ends(arena *memory, const char *source)
{
    char *copy = arena_string(memory, source);
    size_t length = 0;
    for (; copy && *source; source++)
        if (source[0] != '\r' || source[1] != '\n')
            copy[length++] = (char)(*source == '\r' ? '\n' : *source);
    if (copy)
        copy[length - (length && copy[length - 1] == '\n')] = '\0';
    return copy;
}

static bool add_piece(parser *self, piece_kind kind, const char *start, const char *end)
{
    const char *source = arena_format(self->memory, "%.*s", (int)(end - start), start);
    return source &&
           LIST_PUSH(self->memory, &self->parsed->pieces, (piece){kind, source, self->parsed->pieces.count});
}

static bool add_statement(parser *self, const char *start, const char *end)
{
    const char *rest = start;
    piece_kind kind = 0;
    while (kind < COUNT_OF(statements) && !expression_accept(&rest, statements[kind].keyword))
        kind++;
    int shown = end - start < 40 ? (int)(end - start) : 40;
    if (kind == COUNT_OF(statements))
        return FAIL(self->memory->error, MR_UNSUPPORTED, "it uses the statement {%%%.*s%%}", shown, start);
    size_t place = self->parsed->pieces.count;
    piece *block = self->depth ? &self->parsed->pieces.items[self->open[self->depth - 1]] : NULL;
    if (statements[kind].closes) {
        if (!block || !(statements[kind].closes & 1U << block->kind))
            return FAIL(self->memory->error, MR_UNSUPPORTED, "it has {%%%.*s%%} out of place", shown, start);
        block->end = place;
        self->depth--;
    }
    if (statements[kind].opens && self->depth == DEEPEST_BLOCKS)
        return FAIL(self->memory->error, MR_UNSUPPORTED, "its blocks are over %d deep", DEEPEST_BLOCKS);
    if (statements[kind].opens)
        self->open[self->depth++] = place;
    return add_piece(self, kind, rest, end);
}

/* The next "{{", "{%" or "{#", or the end. */
static const char *find_tag(const char *next)
{
    while (*next && !(next[0] == '{' && next[1] && strchr("{%#", next[1])))
        next++;
    return next;
}

/* Its two closing characters, outside any string; NULL if there are none. */
static const char *find_tag_end(const char *tag)
{
    if (tag[1] == '#')
        return strstr(tag + 2, "#}");
    char quote = 0;
    for (const char *next = tag + 2; *next; next++) {
        if (quote && *next == '\\' && next[1])
            next++;
        else if (quote)
            quote = (char)(*next == quote ? 0 : quote);
        else if (*next == '"' || *next == '\'')
            quote = *next;
        else if (*next == (tag[1] == '%' ? '%' : '}') && next[1] == '}')
            return next;
    }
    return NULL;
}

/* A "-" takes all the space before a tag. A statement or a comment that starts a line takes its indent. */
static const char *end_of_text(const parser *self, const char *tag)
{
    if (!*tag || tag[2] == '+')
        return tag;
    text_span kept = python_strip((text_span){self->next, (size_t)(tag - self->next)});
    const char *space = kept.length ? kept.bytes + kept.length : self->next;
    if (tag[2] == '-')
        return space;
    const char *line = tag;
    while (line > space && line[-1] != '\n')
        line--;
    return tag[1] != '{' && (line == self->source || line[-1] == '\n') ? line : tag;
}

/* A "-" takes all the space after a tag. A statement or a comment takes the end of its line. */
static const char *start_of_text(const char *tag, char sign, const char *after)
{
    if (sign == '-')
        return python_strip((text_span){after, (size_t)(find_tag(after) - after)}).bytes;
    return after + (!sign && tag[1] != '{' && *after == '\n');
}

static bool parse_tag(parser *self, const char *tag)
{
    const char *start = tag + 2 + (tag[2] == '-' || tag[2] == '+');
    const char *end = find_tag_end(tag);
    if (!end)
        return FAIL(self->memory->error, MR_UNSUPPORTED, "it never closes the tag %.40s", tag);
    bool has_sign = end > start && (end[-1] == '-' || (end[-1] == '+' && tag[1] != '{'));
    self->next = start_of_text(tag, (char)(has_sign ? end[-1] : 0), end + 2);
    if (tag[1] == '#')
        return true;
    return tag[1] == '%' ? add_statement(self, start, end - has_sign)
                         : add_piece(self, PIECE_OUTPUT, start, end - has_sign);
}

const parsed_template *template_parse(arena *memory, const char *source)
{
    parser self = {memory, with_plain_line_ends(memory, source),
                   .parsed = arena_allocate(memory, 1, sizeof *self.parsed)};
    for (self.next = self.source; self.next && *self.next && !memory->error->code;) {
        const char *tag = find_tag(self.next);
        const char *end = end_of_text(&self, tag);
        if (end > self.next)
            add_piece(&self, PIECE_TEXT, self.next, end);
        self.next = tag;
        if (*tag && !memory->error->code)
            parse_tag(&self, tag);
    }
    if (self.depth)
        error_set(memory->error, MR_UNSUPPORTED, "it never ends a block");
    return memory->error->code ? NULL : self.parsed;
}
