/* Keeping a command's outputs apart from its inputs and from each other. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include <millrace/millrace.h>

/* Raises an error if two paths, either of which may be NULL, are one file or would be. `other_role` says what
 * the second is, such as "the model". */
void refuse_same_file(mr_context *mr, const char *output, const char *other, const char *other_role);

/* Raises an error if an output, which may be NULL, lies in a folder that `data` counts as a class. An empty
 * one would stop being a class once the output is in it. */
void refuse_output_in_class(mr_context *mr, const char *output, const char *data, const mr_dataset *source);

#endif
