/* The table of scalar operations: what the graph and the compiler need to know of each. */
#ifndef CORE_GRAPH_SCALARS_H
#define CORE_GRAPH_SCALARS_H

#include "core/graph/operation.h"

typedef struct scalar_row {
    scalar_operation counterpart; /* that does the same on the other of float32 and int32; 0 if none does */
    bool compares;                /* and so gives a bool */
    bool stays_float32; /* under mixed precision: it may be an index, or leave the range of float16 */
    bool is_costly;     /* too much so to compute again */
} scalar_row;

const scalar_row *scalar_row_of(scalar_operation op);

#endif
