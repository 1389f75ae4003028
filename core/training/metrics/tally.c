/* Tallies: the sums by which a score is added up over batches. */
#include "core/training/metrics/tally.h"

#include "core/training/losses/labels.h"

#include <math.h>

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

static double finish_perplexity(const double *sums, size_t count)
{
    return exp(finish_mean(sums, count));
}

/* Choosing between them is one instruction, where joining them would be two. */
static mr_tensor *pair_of(mr_tensor *total, mr_tensor *count)
{
    return mr_op_where(mr_op_constant(total, MR_SHAPE(2), (const float[]){1, 0}), total, count);
}

tally tally_of_mean(const char *name, mr_tensor *values, mr_tensor *weights)
{
    weights = weights_fit(weights, values);
    mr_tensor *total = weighted_sum(values, weights);
    return (tally){name, pair_of(total, weighted_count(values, weights)), .finish = finish_mean};
}

tally tally_of_perplexity(mr_tensor *total, mr_tensor *count)
{
    return (tally){"perplexity", pair_of(total, count), .finish = finish_perplexity, GOAL_LOWER};
}
