/* Millrace: a training framework in C. This header brings in the whole public API. */
#ifndef MILLRACE_H
#define MILLRACE_H

#include <millrace/applications.h>
#include <millrace/array.h>
#include <millrace/benchmark.h>
#include <millrace/checkpoints.h>
#include <millrace/compile.h>
#include <millrace/context.h>
#include <millrace/custom.h>
#include <millrace/dataset.h>
#include <millrace/devices.h>
#include <millrace/element.h>
#include <millrace/estimator.h>
#include <millrace/generate.h>
#include <millrace/hooks.h>
#include <millrace/images.h>
#include <millrace/iterator.h>
#include <millrace/layers.h>
#include <millrace/lora.h>
#include <millrace/masks.h>
#include <millrace/model.h>
#include <millrace/ops.h>
#include <millrace/optimizers.h>
#include <millrace/precision.h>
#include <millrace/predict.h>
#include <millrace/preprocessing.h>
#include <millrace/pretrained.h>
#include <millrace/saving.h>
#include <millrace/sequences.h>
#include <millrace/sources.h>
#include <millrace/stages.h>
#include <millrace/tables.h>

#endif
