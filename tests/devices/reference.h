/* What each instruction means, in the plainest loops and in double precision. */
#ifndef TESTS_DEVICES_REFERENCE_H
#define TESTS_DEVICES_REFERENCE_H

#include "core/compile/program.h"

double reference_scalar(scalar_operation op, double a, double b, double c);

/* The nearest value of a narrow type. For float32, x itself. */
double reference_rounded(double x, mr_dtype dtype);

/* Reads the inputs from `before` and writes the outputs in `after`, whatever the operands' spaces. */
void reference_run(const program *source, const instruction *kernel, const float *before, double *after);

#endif
