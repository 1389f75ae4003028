/* The Operation layer: its functions, and the two options that it keeps as text. */
#ifndef CORE_LAYERS_OPERATION_OPERATION_H
#define CORE_LAYERS_OPERATION_OPERATION_H

#include "core/base/text/text.h"
#include "core/layers/parts.h"

extern const layer_type operation_type;

typedef struct operation_call {
    mr_builder *builder;
    const mr_operation_options *options;
    mr_tensor **operands;
    size_t count;
} operation_call;

/* Fails if it was given more. */
bool operation_has_one_axis(const operation_call *call);

/* It has one of the three forms. */
typedef struct operation_function {
    const char *name;
    mr_tensor *(*unary)(mr_tensor *x);
    mr_tensor *(*binary)(mr_tensor *a, mr_tensor *b);
    mr_tensor *(*general)(const operation_call *call);
    size_t operand_count; /* for the third. 0 is any number */
} operation_function;

/* functions.c and structure.c. Each ends with an empty row. An activation's name is a function too. */
extern const operation_function arithmetic_functions[], structure_functions[];

/* operation.c. The operands as a list, with null for each input; NULL if the text is not one. And back. */
json_t *operands_to_json(arena *memory, const char *operands);
const char *operands_from_json(arena *memory, const json_t *list);

/* index.c */

typedef struct index_term {
    enum {
        TERM_POSITION, /* `start` */
        TERM_SLICE,
        TERM_NEW_AXIS,
        TERM_ELLIPSIS
    } kind;
    mr_optional start, stop, step;
} index_term;

typedef struct index_terms {
    int count;
    index_term items[2 * MR_MAX_RANK];
} index_terms;

bool index_parse(const char *index, index_terms *terms);
void index_append(text *index, index_term term);
mr_tensor *index_apply(mr_tensor *x, const char *index);

#endif
