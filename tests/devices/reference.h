/* What each instruction means, in the plainest loops and in double precision. */
#ifndef TESTS_DEVICES_REFERENCE_H
#define TESTS_DEVICES_REFERENCE_H

#include "core/program/program.h"

/* An int32 travels as the float that has its bits, and so in a double too. */
int64_t reference_integer(double carrier);
float reference_carrier(double whole); /* of NO_INTEGER, if int32 cannot hold it */

double reference_scalar(scalar_operation op, double a, double b, double c);

/* The nearest value of a narrow type. For float32, x itself. */
double reference_rounded(double x, mr_dtype dtype);

/* Reads the inputs from `before` and writes the outputs in `after`, whatever the operands' spaces. */
void reference_run(const program *source, const instruction *kernel, const float *before, double *after);

#endif
