/* To be filled in. */
#ifndef MILLRACE_GENERATE_H
#define MILLRACE_GENERATE_H

#include <millrace/estimator.h>

#endif
