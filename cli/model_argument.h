/* Telling what a command's MODEL stands for. */
#ifndef CLI_MODEL_ARGUMENT_H
#define CLI_MODEL_ARGUMENT_H

#include <millrace/millrace.h>

bool is_folder(const char *path);
bool is_model_dir(const char *path); /* a folder with a checkpoint in it */

/* A file or a model directory of that name comes first. */
bool names_built_in(const char *argument);

/* Where there is no data to size it for: a built-in network gets its default sizes. */
mr_model *model_from_argument(mr_context *mr, const char *argument, bool skip_optimizer_state);

#endif
