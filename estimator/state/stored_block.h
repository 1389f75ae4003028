/* The block of a file that a stored weight is a view of, so that programs can read it in its own type. */
#ifndef ESTIMATOR_STATE_STORED_BLOCK_H
#define ESTIMATOR_STATE_STORED_BLOCK_H

#include "core/model/stored.h"
#include "devices/loop.h"

/* Contiguous values from the weight's first one on. Slicing and transposing them gives the weight. */
typedef struct stored_block {
    mr_shape shape;
    int order[MR_MAX_RANK]; /* for each axis of the weight, the block's */
    bool is_whole;          /* the weight has all of its values */
} stored_block;

/* False if the weight is better copied: it is small, unaligned, a convolution's kernel, or no such view. */
bool stored_block_find(const weight *w, stored_block *block);

/* These two are for a weight that has a block. The buffer is the mapping itself if the device can read that,
 * and else a copy of its bytes. */
bool stored_block_upload(device_loop *loop, space where, device_buffer *buffer, const weight *w);
mr_tensor *stored_block_weight(graph *g, space where, const weight *w);

#endif
