/* Jinja's expressions, evaluated as they are read. A value is JSON, and NULL is "undefined". */
#ifndef DATA_TEXT_JINJA_EXPRESSION_H
#define DATA_TEXT_JINJA_EXPRESSION_H

#include "data/tokenizers/base/span.h"

#include <jansson.h>

typedef struct template_variable {
    text_span name;
    json_t *value;
} template_variable;

/* One run of a template. Its values last until it ends, and after an error all are undefined. */
typedef struct evaluation {
    arena memory;
    json_t *given; /* the variables that it starts with */
    const char *date;
    LIST(template_variable) variables; /* those that it has set; a later one hides an earlier */
    LIST(json_t *) kept;
    size_t spent;
} evaluation;

evaluation evaluation_start(error_state *error, json_t *variables, const char *date);
void evaluation_end(evaluation *self);

/* Counts work, in bytes. False once there is an error, as there is when a template has done too much. */
bool evaluation_spend(evaluation *self, size_t bytes);

/* Takes over a new value, which is NULL if memory ran out, and returns it. */
json_t *evaluation_keep(evaluation *self, json_t *value);

void evaluation_set(evaluation *self, text_span name, json_t *value);

/* The value of a whole source, and that of the list in a for statement. */
json_t *expression_value(evaluation *self, const char *source);
json_t *expression_list(evaluation *self, const char *source);

/* Moves past a word or a sign, if it comes next. */
bool expression_accept(const char **source, const char *token);

/* Moves past the name that a statement sets, and past the token that must follow it. */
text_span expression_target(evaluation *self, const char **source, const char *token);

bool value_is_true(const json_t *value);
const char *value_text(evaluation *self, const json_t *value); /* NULL on failure */

#endif
