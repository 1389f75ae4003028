/* Making a stage again from its remembered step. */
#ifndef DATA_ASSEMBLY_REPLAY_H
#define DATA_ASSEMBLY_REPLAY_H

#include "data/preprocessing/remember.h"

/* Returns NULL on failure, and accepts that NULL. */
mr_dataset *step_replay(mr_dataset *input, const json_t *entry);

#endif
