/* The step that an OP_SCAN repeats. It is a function of its arguments, in tensors that belong to no graph's
 * list, and it never changes: whoever needs the step writes it into a graph of their own.
 *
 * The inputs of OP_SCAN are contiguous, and match the arguments: the states' first values, the sequences, and
 * the tensors that every step reads whole. Its outputs match the results: the states' last values, and then
 * the others with a first axis for the steps. One of those that nothing reads is never stored. */
#ifndef CORE_LOOPS_BODY_H
#define CORE_LOOPS_BODY_H

#include "core/graph/graph.h"

typedef struct scan_body {
    int64_t steps;
    bool reverse;
    size_t state_count, sequence_count;
    tensor_order tensors, arguments, results;
} scan_body;

static inline bool body_takes_sequence(const scan_body *body, size_t argument)
{
    return argument >= body->state_count && argument - body->state_count < body->sequence_count;
}

/* Adds the step to a graph, and returns the copies of its tensors by their ids, in the graph's arena.
 * `known` is NULL, or has by id the values that need not be computed again; gradients pass as if they were.
 */
mr_tensor **body_write(const scan_body *body, graph *g, mr_tensor *const *arguments, mr_tensor *const *known);

/* gradient.c */
gradient_rule scan_gradient;

/* Whether the gradient takes a tensor of the step from the scan's outputs, instead of computing it again. */
bool scan_saves(const mr_tensor *x);

#endif
