/* The table of scalar operations. Those that it leaves out are plain functions of floats. */
#include "core/graph/scalars.h"

const scalar_row *scalar_row_of(scalar_operation op)
{
    static const scalar_row rows[SCALAR_COUNT] = {
        [SCALAR_FLOOR] = {.stays_float32 = true},
        [SCALAR_EXP] = {.stays_float32 = true},
        [SCALAR_GELU] = {.is_costly = true},
        [SCALAR_POWER] = {.stays_float32 = true, .is_costly = true},
        [SCALAR_ADD] = {.counterpart = SCALAR_ADD_INTEGERS},
        [SCALAR_SUBTRACT] = {.counterpart = SCALAR_SUBTRACT_INTEGERS},
        [SCALAR_MULTIPLY] = {.counterpart = SCALAR_MULTIPLY_INTEGERS},
        [SCALAR_LESS] = {SCALAR_LESS_INTEGERS, .compares = true},
        [SCALAR_LESS_EQUAL] = {SCALAR_LESS_EQUAL_INTEGERS, .compares = true},
        [SCALAR_EQUAL] = {SCALAR_EQUAL_INTEGERS, .compares = true},
        [SCALAR_ADD_INTEGERS] = {.counterpart = SCALAR_ADD},
        [SCALAR_SUBTRACT_INTEGERS] = {.counterpart = SCALAR_SUBTRACT},
        [SCALAR_MULTIPLY_INTEGERS] = {.counterpart = SCALAR_MULTIPLY},
        [SCALAR_LESS_INTEGERS] = {SCALAR_LESS, .compares = true},
        [SCALAR_LESS_EQUAL_INTEGERS] = {SCALAR_LESS_EQUAL, .compares = true},
        [SCALAR_EQUAL_INTEGERS] = {SCALAR_EQUAL, .compares = true},
    };
    return &rows[op];
}
