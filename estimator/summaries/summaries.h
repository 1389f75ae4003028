/* What a model directory shows of its run: TensorBoard's event files, and the learning curves.
 *
 * A failure to write them is only a warning. */
#ifndef ESTIMATOR_SUMMARIES_SUMMARIES_H
#define ESTIMATOR_SUMMARIES_SUMMARIES_H

#include <millrace/hooks.h>

/* For one run, which `model_dir` must outlast. It keeps no state in checkpoints: the files are its memory. */
mr_hook *summaries_hook(mr_context *mr, const char *model_dir);

/* Adds the scores of mr_evaluate, in place of any earlier ones of their step in their series, which is a
 * hash of the data and of how it is scored. */
void summaries_add_evaluation(mr_context *mr, const char *model_dir, uint64_t series,
                              const mr_scores *scores);

#endif
