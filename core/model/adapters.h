/* Low-rank adapters (LoRA) beside the kernels of a layer. */
#ifndef CORE_MODEL_ADAPTERS_H
#define CORE_MODEL_ADAPTERS_H

#include "core/model/builder.h"

/* x times a kernel from mr_variable, whose first axes have as many values as x's last, and whose other axes
 * become one. This is the product that an adapter joins. */
mr_tensor *builder_project(mr_builder *builder, mr_tensor *x, mr_tensor *kernel);

#endif
