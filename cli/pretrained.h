/* What the command does for a pretrained model that it does for no other. */
#ifndef CLI_PRETRAINED_H
#define CLI_PRETRAINED_H

#include "job.h"
#include "model_argument.h"

/* MODEL, or else a run's origin, which may be NULL, if that is a revision of it. So resuming needs no server.
 */
const char *pretrained_revision(const char *argument, const char *origin);

/* Texts take much memory, so their batches are small by default. 0 for any other model. */
int64_t pretrained_batch_size(mr_model *model);

/* For training, gives the model a head for the data's labels. A language model keeps its own unless asked. */
void pretrained_fit_head(job *opened, source_use use);

#endif
