/* An optimizer's slots in 16 bits: on the host, and in the update's graph. */
#include "core/training/slots.h"

#include <math.h>
#include <string.h>

#define LARGEST_FLOAT16 65504.0F

enum {
    CHUNK = 256
};

void slot_pack(slot_format format, const float *values, size_t count, void *packed)
{
    for (size_t first = 0; first < count; first += CHUNK) {
        float chunk[CHUNK];
        size_t size = count - first < CHUNK ? count - first : CHUNK;
        for (size_t i = 0; i < size; i++) {
            float value = format.is_root ? sqrtf(values[first + i]) : values[first + i];
            bool is_beyond = format.dtype == MR_FLOAT16 && fabsf(value) > LARGEST_FLOAT16;
            chunk[i] = is_beyond ? copysignf(LARGEST_FLOAT16, value) : value;
        }
        dtype_convert((char *)packed + first * dtype_size(format.dtype), format.dtype, chunk, MR_FLOAT32,
                      size);
    }
}

/* From the end, so that no packed value is overwritten before it is read. */
void slot_unpack(slot_format format, const void *packed, size_t count, float *values)
{
    for (size_t end = count; end > 0;) {
        float chunk[CHUNK];
        size_t size = end < CHUNK ? end : CHUNK;
        end -= size;
        dtype_convert(chunk, MR_FLOAT32, (const char *)packed + end * dtype_size(format.dtype), format.dtype,
                      size);
        for (size_t i = 0; format.is_root && i < size; i++)
            chunk[i] *= chunk[i];
        memcpy(values + end, chunk, size * sizeof *values);
    }
}

mr_tensor *slot_values(slot_format format, mr_tensor *stored)
{
    return format.is_root ? mr_op_square(stored) : stored;
}

mr_tensor *slot_stored(slot_format format, mr_tensor *values, mr_tensor *seed)
{
    if (format.dtype == MR_FLOAT32)
        return values;
    if (format.is_root)
        values = mr_op_sqrt(values);
    if (format.dtype == MR_FLOAT16)
        values = mr_op_clip(values, -LARGEST_FLOAT16, LARGEST_FLOAT16);
    return op_round_stochastically(values, seed, format.dtype);
}
