/* Running the pieces of a template. */
#include "data/text/jinja/expression.h"
#include "data/text/jinja/pieces.h"

#include <string.h>

enum {
    PIECE_COST = 256 /* against the budget, so that a loop which writes nothing ends too */
};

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
