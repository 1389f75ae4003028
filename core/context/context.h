/* The inside of a context. */
#ifndef CORE_CONTEXT_CONTEXT_H
#define CORE_CONTEXT_CONTEXT_H

#include "core/base/threads/pool.h"
#include "core/context/object.h"
#include "core/context/ranks.h"

struct mr_context {
    object base; /* so that a context can stand wherever a handle is checked */
    error_state error;
    object *newest;
    int threads;
    pool *workers; /* see context_pool */
    uint64_t seed;
    bool check_files;
    mr_log_level log_level;
    mr_log_fn *log;
    void *log_data;
    bool bar_is_showing;
    rank_state ranks;
    const struct layer_registration *layers; /* from mr_register_layer */
    const struct loss_registration *losses;  /* from mr_register_loss */
};

/* The context's threads, started when first needed. NULL after an error. */
pool *context_pool(mr_context *mr);

/* A warning of what only this rank has seen. mr_log is silent on all ranks but the first. */
void context_warn_from_any_rank(mr_context *mr, const char *message);

/* Whether messages of MR_LOG_PROGRESS are wanted and will be drawn in place. */
bool context_shows_bar(const mr_context *mr);

#endif
