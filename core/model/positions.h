/* Where in its text each step of a sequence lies. */
#ifndef CORE_MODEL_POSITIONS_H
#define CORE_MODEL_POSITIONS_H

#include "core/model/builder.h"

/* The positions of the `count` steps that this pass sees, as whole numbers. They start at 0, except while
 * text is generated. */
mr_tensor *builder_positions(const mr_builder *builder, int64_t count);

#endif
