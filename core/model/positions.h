/* Where in its text each step of a sequence lies, and what it sees of the earlier ones.
 *
 * A layer that asks here works on a whole text, and with no change on a text that is continued a few steps at
 * a time. */
#ifndef CORE_MODEL_POSITIONS_H
#define CORE_MODEL_POSITIONS_H

#include "core/composites/composites.h"
#include "core/model/builder.h"

/* What a pass needs to continue one text. Each attention keeps its keys, and then its values, in a cache: a
 * space that lasts between runs, with a row of floats for each position. Rows that were never written must be
 * zeros. */
typedef struct continuation {
    mr_tensor *positions; /* int32, for each step. Padding repeats the last */
    mr_tensor *rows;      /* the same, but with -1 for padding */
    int64_t capacity;     /* how many rows of each cache the pass reads */
    space first_space;

    /* Noted by the pass. */
    LIST(int64_t) widths; /* of each cache's rows */
    mr_tensor *allowed;   /* steps x capacity: which rows each step sees */
    bool has_given_positions;
} continuation;

/* The positions of the `count` steps that this pass sees, as whole numbers. They start at 0, except while
 * text is generated. */
mr_tensor *builder_positions(const mr_builder *builder, int64_t count);

/* op_attention. While text is generated, the keys and values of the earlier steps count too. */
mr_tensor *builder_attend(const mr_builder *builder, const attention_request *request);

#endif
