/* Memory that is handed out piecemeal and taken back all at once, to be used again without allocating. */
#ifndef DATA_ENGINE_SCRATCH_H
#define DATA_ENGINE_SCRATCH_H

#include "core/base/memory.h"

/* Start one as zero. */
typedef struct scratch {
    struct scratch_block *newest;
    size_t used;  /* of the newest block */
    size_t taken; /* in all, since the last reset */
} scratch;

/* Not zeroed. NULL on failure, an overflow of count * size included. */
void *scratch_take(error_state *error, scratch *memory, size_t count, size_t size);
void *scratch_copy(error_state *error, scratch *memory, const void *bytes, size_t size);

/* Takes back what was taken since `earlier` was copied from `memory`, with no reset between. */
void scratch_rewind(scratch *memory, scratch earlier);

void scratch_reset(scratch *memory);
void scratch_free(scratch *memory);

#endif
