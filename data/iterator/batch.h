/* Batching, and presenting a run of epochs with holes as one epoch without. */
#ifndef DATA_ITERATOR_BATCH_H
#define DATA_ITERATOR_BATCH_H

#include "data/iterator/collector.h"

/* NULL for any other transform than a batch. */
const mr_dataset_batch_options *batch_options(const mr_dataset *transform);

collector *batch_collector(const reader *batch);

/* For a transform that looks at elements: the dataset's whole run as one epoch without holes, whose plans
 * hold the finished elements as their payloads. */
mr_dataset *dataset_collected(mr_dataset *dataset);

/* For a transform that counts elements: the dataset with its whole run as one epoch, and without holes unless
 * it `keeps_holes`. It is the dataset itself if that is so already. */
mr_dataset *dataset_flatten(mr_dataset *dataset, bool keeps_holes);

#endif
