/* Where a device keeps a model's weights and what training adds to them. Sizes and offsets count floats.
 *
 * Weights lie in groups. A group has a buffer for its values and one for each of the optimizer's slots, and
 * an update takes one pass over it. Small weights are packed into a group together, each starting a row of
 * BUFFER_ALIGNMENT. A sparse table is a group by itself. So is a large weight on a device that can use the
 * model's own memory for it, and one that programs read as its file holds it. The rest lies in SPACE_STATE,
 * which has only the first part unless it trains:
 *
 *     moving | committed | gradients | scaling
 *
 * Moving weights are those that batches assign to, such as normalization statistics. Each update copies them
 * to `committed`, which is what the host reads, so an unfinished update leaves no trace. The gradients of
 * each dense group are laid out like its values. `scaling` is a row that holds a loss_scaling. */
#ifndef ESTIMATOR_STATE_LAYOUT_H
#define ESTIMATOR_STATE_LAYOUT_H

#include "core/program/program.h"
#include "core/training/training.h"

enum {
    SPACE_ROWS = SPACE_FIRST_FREE, /* the gradients of the sparse tables, for one update */
    SPACE_FIRST_GROUP,
    GROUP_SPACES = 1 + MOST_SLOTS,
};

typedef enum weight_role {
    ROLE_ELSEWHERE, /* another stage's device keeps it */
    ROLE_MOVING,
    ROLE_FROZEN,
    ROLE_DENSE,
    ROLE_SPARSE,
} weight_role;

typedef struct weight_group {
    weight_role role;
    space space; /* of its values. Those of its slots follow */
    bool is_packed;
    bool is_stored; /* its buffer has the bytes of its one weight's file: see stored_block.h */
    bool is_spared_decay;
    bool is_spread;       /* a sparse table that is updated whole: see table_is_spread */
    LIST(size_t) members; /* places among the model's weights */
    size_t size;
    size_t gradients; /* of a dense group, in SPACE_STATE */
    int slot_count;
    slot_format formats[MOST_SLOTS];
} weight_group;

typedef struct weight_place {
    weight_role role;
    const weight_group *group; /* NULL for a moving weight */
    size_t offset;
} weight_place;

typedef struct state_layout {
    weight_place *places; /* by the model's weights */
    LIST(weight_group *) groups;
    LIST(weight_group *) tables; /* the groups that are sparse */
    size_t weights_size, moving_size, gradients_size;
    bool has_trainable;
    optimizer_info optimizer; /* zero unless it is for training */

    /* They tell layouts apart: for a forward pass, and for training. */
    uint64_t hash, training_hash;
} state_layout;

typedef struct layout_request {
    const mr_model *model;
    const bool *keeps; /* for each of the model's weights, whether this device has it. NULL: all */
    bool is_for_training, shares_memory;
} layout_request;

bool layout_make(state_layout *layout, arena *memory, layout_request request);

/* One of the model's weights, as a graph reads it from a device with this layout. Its type and its strides
 * may be those of its file. */
mr_tensor *layout_weight(const state_layout *layout, graph *g, const mr_model *model, size_t index);

/* The first space that is free for other uses. */
static inline space layout_end_space(const state_layout *layout)
{
    return SPACE_FIRST_GROUP + (space)layout->groups.count * GROUP_SPACES;
}

static inline size_t layout_gradients(const state_layout *layout)
{
    return 2 * layout->moving_size;
}

static inline size_t layout_scaling(const state_layout *layout)
{
    return layout_gradients(layout) + layout->gradients_size;
}

static inline bool role_is_trained(weight_role role)
{
    return role == ROLE_DENSE || role == ROLE_SPARSE;
}

static inline size_t aligned_size(mr_shape shape)
{
    return ((size_t)mr_shape_size(shape) + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

#endif
