/* An optimizer's slots in 16 bits: on the host, and in the update's graph. */
#ifndef CORE_TRAINING_SLOTS_H
#define CORE_TRAINING_SLOTS_H

#include "core/graph/graph.h"

typedef struct slot_format {
    mr_dtype dtype;
    bool is_root; /* it holds square roots, since the squares of most gradients are too small for float16 */
} slot_format;

/* Values that have been unpacked pack to the same bits again. Unpacking may be in place. */
void slot_pack(slot_format format, const float *values, size_t count, void *packed);
void slot_unpack(slot_format format, const void *packed, size_t count, float *values);

/* What a stored slot stands for; and what to store for new values, rounded stochastically so that small
 * changes add up. `seed` is a scalar that differs in each step. */
mr_tensor *slot_values(slot_format format, mr_tensor *stored);
mr_tensor *slot_stored(slot_format format, mr_tensor *values, mr_tensor *seed);

#endif
