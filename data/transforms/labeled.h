/* Leaving out the examples that have no label, and taking them back for prediction. */
#ifndef DATA_TRANSFORMS_LABELED_H
#define DATA_TRANSFORMS_LABELED_H

#include "data/engine/dataset.h"
#include "data/engine/slots.h"

/* A source without these slots, which ascend. It takes over their list, which lies in its memory.
 * With none, it is the source itself. */
mr_dataset *dataset_without_unlabeled(mr_dataset *source, slot_list unlabeled);

/* The same pipeline over all of such a source. A split, a shard or a slice keeps its choice. */
mr_dataset *dataset_with_unlabeled(mr_dataset *dataset);

#endif
