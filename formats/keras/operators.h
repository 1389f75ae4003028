/* How each generation of Keras spells the functions of the Operation layer. */
#ifndef FORMATS_KERAS_OPERATORS_H
#define FORMATS_KERAS_OPERATORS_H

#include "formats/keras/layout.h"

typedef struct operator_spelling {
    /* Keras 3: a module of keras.src.ops, a dot and a class. Keras 2: a function of TensorFlow. The first is
     * written; none means that this generation lacks it. */
    const char *names[3];
    const char *operand_keys[2]; /* of the second and third operand. Keras 3 has those in its configuration */
    const char *axes_key, *parts_key;
} operator_spelling;

typedef struct keras_operator {
    const char *function;
    int operand_count; /* 0: one list of them */
    operator_spelling keras3, keras2;
    const char *flag; /* an argument that is true for this function, and false for another of the same name */
} keras_operator;

/* Ends with an empty row. */
extern const keras_operator keras_operators[];

static inline const operator_spelling *keras_spelling_of(const keras_operator *row,
                                                         keras_generation generation)
{
    return generation == KERAS2 ? &row->keras2 : &row->keras3;
}

#endif
