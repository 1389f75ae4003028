/* Users' names, made fit for a terminal and for formats that take only sound text. */
#ifndef CORE_BASE_TEXT_PRINTABLE_H
#define CORE_BASE_TEXT_PRINTABLE_H

#include "core/base/memory.h"

/* As mr_printable, in the arena. NULL if memory ran out. */
char *printable_copy(arena *memory, const char *string);

#endif
