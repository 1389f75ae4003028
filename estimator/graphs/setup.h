/* What the graphs of steps and updates depend on, besides a batch. */
#ifndef ESTIMATOR_GRAPHS_SETUP_H
#define ESTIMATOR_GRAPHS_SETUP_H

#include "estimator/stages/placement.h"
#include "estimator/state/device.h"

typedef struct graph_setup {
    mr_model *model;
    const step_device *devices;
    int device_count; /* of those that hold one replica */
    const stage_placement *placed;
    mr_numbers class_weights;
    bool accumulates;      /* a device adds up the gradients of several batches */
    bool weighs_gradients; /* into a sum weighted by examples, which the update must divide */
    /* The batches of an update are counted before any is trained on, since weighing them by their examples
     * would not give the loss of one large batch. */
    bool shares_counts;
    bool sums_rows;   /* the host adds up the rows of sparse gradients, and gives the update their sums */
    bool is_measured; /* a device's update depends on the gradients of other stages */
} graph_setup;

/* That of the device which keeps a weight. */
static inline const state_layout *layout_keeping(const graph_setup *setup, size_t weight_index)
{
    int origin = placement_weight_origin(setup->placed, weight_index);
    return &setup->devices[placement_device(setup->placed, origin)].state.layout;
}

#endif
