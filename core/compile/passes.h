/* The passes that turn a graph into a program, in their order. Each returns false after leaving an error. */
#ifndef CORE_COMPILE_PASSES_H
#define CORE_COMPILE_PASSES_H

#include "core/program/emit.h"

typedef LIST(expression *) expression_list;

/* Gives each kernel operands of the types that its precision asks for and that the backend takes. */
bool convert_operands(graph *g, arena *scratch);

/* Makes late readers of large, cheap tensors compute them again, so that they need not be kept. */
bool recompute_cheap_tensors(graph *g, arena *scratch);

/* Lists what is to be emitted, in an order that is valid. The emitter must know each tensor's readers. */
bool fuse_graph(emitter *e, const graph *g, expression_list *result);

/* Narrows the activations that fusion left to be stored. */
bool narrow_stored_tensors(const graph *g, const expression_list *all, arena *scratch);

/* Fills an empty graph with a scan's step, for emit to repeat once it is compiled. */
bool write_body_graph(const emitter *e, const mr_tensor *scan, graph *inner);

/* Emits the list, with as much of it in chains as is worth while. */
bool emit_in_chains(emitter *e, const graph *g, const expression_list *all);

#endif
