/* Compiling a graph into a program. */
#ifndef CORE_COMPILE_COMPILE_H
#define CORE_COMPILE_COMPILE_H

#include "core/program/program.h"

/* Compiles what the graph's assignments need. It may add tensors to the graph, and renumber them. Free the
 * program even after a failure. */
bool program_compile(program *compiled, graph *g);

#endif
