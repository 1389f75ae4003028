/* Users' names, made fit for formats that take only sound text. */
#ifndef ESTIMATOR_SUMMARIES_LEGIBLE_H
#define ESTIMATOR_SUMMARIES_LEGIBLE_H

#include "core/base/memory.h"

/* A copy in valid UTF-8, with "?" for each byte of what XML forbids. NULL if memory ran out. */
char *legible_copy(arena *memory, const char *name);

#endif
