/* Making a transform again from its remembered entry. */
#ifndef DATA_ASSEMBLY_REPLAY_H
#define DATA_ASSEMBLY_REPLAY_H

#include "data/preprocessing/remember.h"

/* Returns NULL on failure, and accepts that NULL. */
mr_dataset *remembered_replay(mr_dataset *input, const json_t *entry);

#endif
