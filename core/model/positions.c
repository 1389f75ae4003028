/* Where in its text each step of a sequence lies. */
#include "core/model/positions.h"

mr_tensor *builder_positions(const mr_builder *builder, int64_t count)
{
    return op_iota(builder->pass->random_key, count);
}
