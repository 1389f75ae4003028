/* What a graph of primitives means: one tensor at a time, in double precision, with no views or strides. */
#ifndef TESTS_CORE_GRAPH_EVALUATION_H
#define TESTS_CORE_GRAPH_EVALUATION_H

#include "tests/support/workbench.h"

/* Returns, by id, the values of the tensors up to `last`, given the values of the workbench's state. */
double **evaluate(arena *memory, const mr_tensor *last, const double *state);

/* The workbench's present state, for `evaluate`. */
double *state_in_doubles(arena *memory, const workbench *bench);

/* Fails unless a variable's values are within `tolerance` of the expected ones, each in units of itself or
 * of 1. */
void assert_holds(const workbench *bench, const mr_tensor *variable, const double *expected, double tolerance,
                  const char *name);

#endif
