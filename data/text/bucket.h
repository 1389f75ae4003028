/* Bucketing: sorting a window of sequences by length, so that each batch needs little padding. */
#ifndef DATA_TEXT_BUCKET_H
#define DATA_TEXT_BUCKET_H

#include "data/engine/dataset.h"

/* Whether it is a bucket stage that counts on the model to ignore zeros. */
bool bucket_changes_padding(const mr_dataset *transform);

#endif
