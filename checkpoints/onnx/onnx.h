/* Exporting a model to ONNX, for inference. */
#ifndef CHECKPOINTS_ONNX_ONNX_H
#define CHECKPOINTS_ONNX_ONNX_H

#include <millrace/model.h>

bool onnx_save(mr_model *model, const char *path);

#endif
