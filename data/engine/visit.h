/* Reading one epoch on the caller's thread, for a transform that learns from its input or keeps it. */
#ifndef DATA_ENGINE_VISIT_H
#define DATA_ENGINE_VISIT_H

#include "data/engine/dataset.h"

/* Returns whether to go on. An error on the element is given the example's name. */
typedef bool example_visitor(mr_element *example, void *state);

/* With `skips_bad` it passes over bad examples in silence, and leaves them for the pipeline to report.
 * Fails with the error on the context; also if the epoch never ends, or if a batch comes before. */
bool dataset_visit(mr_dataset *input, bool skips_bad, example_visitor *visit, void *state);

#endif
