/* Weights whose values lie in a mapped file. */
#include "core/model/stored.h"

#include "core/base/array.h"

#include <string.h>

bool weight_take_stored(weight *changed, const stored_values *stored)
{
    float *values = weight_storage(changed);
    size_t size = dtype_size(stored->dtype);
    for (int64_t i = 0, count = mr_shape_size(changed->shape); values && i < count; i++) {
        int64_t place = 0, rest = i;
        for (int axis = changed->shape.rank; axis-- > 0; rest /= changed->shape.dims[axis])
            place += rest % changed->shape.dims[axis] * stored->strides[axis];
        float aligned;
        memcpy(&aligned, stored->file->bytes + stored->offset + (size_t)place * size, size);
        dtype_convert(&values[i], MR_FLOAT32, &aligned, stored->dtype, 1);
    }
    return values;
}
