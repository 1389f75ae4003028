/* A command's MODEL, where there is no data to size it for. */
#ifndef CLI_MODEL_ARGUMENT_H
#define CLI_MODEL_ARGUMENT_H

#include <millrace/millrace.h>

/* Loads a file or a folder; else builds the network of that name, with its default sizes. */
mr_model *model_from_argument(mr_context *mr, const char *argument, bool skip_optimizer_state);

#endif
