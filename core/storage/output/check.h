/* What an output may replace: nothing, or a file of its own kind. */
#ifndef CORE_STORAGE_OUTPUT_CHECK_H
#define CORE_STORAGE_OUTPUT_CHECK_H

#include "core/base/error.h"

typedef enum file_kind {
    FILE_OF_OTHER_KIND,
    FILE_OF_MODEL, /* Keras's, in either format */
    FILE_OF_WEIGHTS,
    FILE_OF_ONNX,
    FILE_OF_CHECKPOINT,
    FILE_OF_EXAMPLES,
    FILE_OF_PREDICTIONS,
    FILE_OF_PLOT,
} file_kind;

/* Fails now if a file of this kind could not be written to `path` later, or would replace one of another. */
bool output_check(error_state *error, const char *path, file_kind kind);

#endif
