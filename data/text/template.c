/* The part of Jinja that chat templates use: cutting a template into pieces, and running those. */
#include "data/text/template.h"

#include "data/text/expression.h"
#include "data/text/python_strings.h"

#include <string.h>

enum {
    DEEPEST_BLOCKS = 64,
    PIECE_COST = 256, /* against the budget, so that a loop which writes nothing ends too */
};

typedef enum piece_kind {
    PIECE_IF,
    PIECE_ELIF,
    PIECE_ELSE,
    PIECE_ENDIF,
    PIECE_FOR,
    PIECE_ENDFOR,
    PIECE_GENERATION, /* marks a reply for transformers, and changes no text */
    PIECE_ENDGENERATION,
    PIECE_SET,
    PIECE_TEXT,
    PIECE_OUTPUT,
} piece_kind;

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

typedef struct piece {
    piece_kind kind;
    const char *source; /* the text, or what the tag holds after its keyword */
    size_t end;         /* the place of the piece that ends its block, or its own */
} piece;

struct parsed_template {
    LIST(piece) pieces;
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

typedef struct renderer {
    const piece *pieces;
    evaluation values;
    text out;
} renderer;

static void run_pieces(renderer *self, size_t first, size_t end);

static void run_block(renderer *self, size_t place)
{
    run_pieces(self, place + 1, self->pieces[place].end);
}

static void write_text(renderer *self, const char *string)
{
    if (string && evaluation_spend(&self->values, strlen(string)))
        text_append_bytes(&self->out, string, strlen(string));
}

static void run_branches(renderer *self, size_t place)
{
    for (; self->pieces[place].kind != PIECE_ENDIF; place = self->pieces[place].end) {
        const piece *branch = &self->pieces[place];
        if (branch->kind == PIECE_ELSE || value_is_true(expression_value(&self->values, branch->source))) {
            run_block(self, place);
            return;
        }
    }
}

static json_t *loop_facts(json_int_t index, json_int_t count)
{
    return json_pack("{sI sI sI sI sI sb sb}", "index0", index, "index", index + 1, "revindex0",
                     count - index - 1, "revindex", count - index, "length", count, "first", index == 0,
                     "last", index == count - 1);
}

/* What a turn sets is gone at its end. */
static void run_loop(renderer *self, size_t place)
{
    evaluation *values = &self->values;
    const char *rest = self->pieces[place].source;
    text_span name = expression_target(values, &rest, "in");
    json_t *list = expression_list(values, rest);
    size_t outer = values->variables.count;
    for (size_t i = 0; i < json_array_size(list) && evaluation_spend(values, PIECE_COST); i++) {
        evaluation_set(values, name, json_array_get(list, i));
        evaluation_set(values, span_of("loop"),
                       evaluation_keep(values, loop_facts((json_int_t)i, (json_int_t)json_array_size(list))));
        run_block(self, place);
        values->variables.count = outer;
    }
}

static void run_piece(renderer *self, size_t place)
{
    evaluation *values = &self->values;
    const char *source = self->pieces[place].source;
    size_t outer = values->variables.count;
    switch (self->pieces[place].kind) {
    case PIECE_TEXT:
        write_text(self, source);
        break;
    case PIECE_OUTPUT:
        write_text(self, value_text(values, expression_value(values, source)));
        break;
    case PIECE_IF:
        run_branches(self, place);
        break;
    case PIECE_FOR:
        run_loop(self, place);
        break;
    case PIECE_GENERATION:
        run_block(self, place);
        values->variables.count = outer;
        break;
    case PIECE_SET: {
        text_span name = expression_target(values, &source, "=");
        evaluation_set(values, name, expression_value(values, source));
        break;
    }
    default: /* the others continue or end a block, and are passed over with it */
        break;
    }
}

static void run_pieces(renderer *self, size_t first, size_t end)
{
    for (size_t place = first; place < end && evaluation_spend(&self->values, PIECE_COST); place++) {
        run_piece(self, place);
        while (self->pieces[place].end != place)
            place = self->pieces[place].end;
    }
}

const char *template_render(const parsed_template *self, arena *memory, json_t *variables, const char *date)
{
    renderer run = {self->pieces.items, evaluation_start(memory->error, variables, date), {.memory = memory}};
    run_pieces(&run, 0, self->pieces.count);
    evaluation_end(&run.values);
    return memory->error->code ? NULL : text_string(&run.out);
}
