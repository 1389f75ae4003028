/* Millrace: a training framework in C. This header brings in the whole public API. */
#ifndef MILLRACE_H
#define MILLRACE_H

#include <millrace/array.h>
#include <millrace/context.h>
#include <millrace/ops.h>

#endif
