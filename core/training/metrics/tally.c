/* Tallies: the sums by which a score is added up over batches. */
#include "core/training/metrics/tally.h"

#include "core/training/losses/labels.h"

mr_tensor *weighted_sum(mr_tensor *values, mr_tensor *weights)
{
    return mr_op_sum(weights ? mr_op_multiply(values, weights) : values, MR_ALL_AXES);
}

mr_tensor *weighted_count(mr_tensor *values, mr_tensor *weights)
{
    if (!weights)
        return mr_op_scalar(values, (double)tensor_size(values));
    return mr_op_affine(mr_op_sum(weights, MR_ALL_AXES),
                        (double)tensor_size(values) / (double)tensor_size(weights), 0);
}

static double finish_mean(const double *sums, size_t count)
{
    (void)count;
    return sums[1] != 0 ? sums[0] / sums[1] : 0;
}

tally tally_of_mean(const char *name, mr_tensor *values, mr_tensor *weights)
{
    weights = weights_fit(weights, values);
    mr_tensor *total = weighted_sum(values, weights);
    mr_tensor *count = weighted_count(values, weights);
    /* Choosing between them is one instruction, where joining them would be two. */
    mr_tensor *is_first = mr_op_constant(values, MR_SHAPE(2), (const float[]){1, 0});
    return (tally){name, mr_op_where(is_first, total, count), .finish = finish_mean};
}
