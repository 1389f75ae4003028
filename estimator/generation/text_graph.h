/* The graph that continues a text by some tokens, and its feed. */
#ifndef ESTIMATOR_GENERATION_TEXT_GRAPH_H
#define ESTIMATOR_GENERATION_TEXT_GRAPH_H

#include "estimator/graphs/setup.h"

typedef struct text_layout {
    int64_t steps, capacity; /* given; see core/model/positions.h */
    space first_space;       /* of the caches */
    size_t cache_count;
    const int64_t *widths;
    int32_t vocabulary; /* the logits in the result. 0 for several steps, which only fill the caches */
} text_layout;

/* The widths go into the arena. Fails for a model that would compute something else on the whole text. */
bool text_graph_build(const graph_setup *setup, graph *g, arena *memory, text_layout *layout);

size_t text_feed_size(int64_t steps); /* in bytes */

/* For `count` tokens, of which the first is at `position`. The other steps are padding. */
void text_feed_fill(void *feed, int64_t steps, const int32_t *tokens, int64_t count, int64_t position);

#endif
