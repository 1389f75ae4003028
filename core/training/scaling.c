/* Dynamic loss scaling as a graph. */
#include "core/training/scaling.h"

#include <float.h>

#define FIELD(g, offset, field) \
    graph_variable((g), SPACE_STATE, (int64_t)((offset) + offsetof(loss_scaling, field) / sizeof(float)), \
                   (mr_shape){0})

mr_tensor *scaling_scale(graph *g, size_t offset)
{
    return FIELD(g, offset, scale);
}

bool scaling_advance(const mr_model *model, size_t offset, mr_tensor *squares, scaling_step *step)
{
    if (!squares)
        return false;
    graph *g = squares->graph;
    step->skipped = FIELD(g, offset, skipped);
    step->fits = mr_op_less_equal(squares, graph_scalar(g, FLT_MAX));
    step->counts =
        mr_op_maximum(step->fits, mr_op_less_equal(step->scale, graph_scalar(g, LEAST_LOSS_SCALE)));

    mr_tensor *good_steps = FIELD(g, offset, good_steps);
    mr_tensor *finite_steps = mr_op_multiply(mr_op_affine(good_steps, 1, 1), step->fits);
    mr_tensor *grows =
        mr_op_less_equal(graph_scalar(g, (double)model_training_precision(model).growth_steps), finite_steps);
    mr_tensor *factor = mr_op_where(step->fits, mr_op_affine(grows, 1, 1), graph_scalar(g, 0.5));
    return graph_assign(step->scale,
                        mr_op_clip(mr_op_multiply(step->scale, factor), LEAST_LOSS_SCALE, MOST_LOSS_SCALE)) &&
           graph_assign(good_steps, mr_op_where(grows, graph_scalar(g, 0), finite_steps)) &&
           graph_assign(step->skipped, mr_op_add(step->skipped, mr_op_affine(step->fits, -1, 1)));
}
