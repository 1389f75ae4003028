/* Exporting a model to ONNX, for inference. */
#ifndef FORMATS_ONNX_ONNX_H
#define FORMATS_ONNX_ONNX_H

#include "core/storage/file.h"

#include <millrace/model.h>

/* Writes a whole file, which the caller then commits or abandons. */
bool onnx_write_file(mr_model *model, file_writer *out);

#endif
