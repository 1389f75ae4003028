/* Converts matrices between float32 and the types that take less room. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

SPECIALIZED void widen_row(float *to, const uint16_t *from, int64_t stride, int64_t count, mr_dtype dtype)
{
    int64_t j = 0;
    for (; stride == 1 && j + LANES <= count; j += LANES)
        vector_store(to + j, vector_widened(narrow_load_up_to(from + j, LANES), dtype));
    for (; j < count; j += LANES) {
        uint16_t gathered[LANES] = {0};
        for (int64_t lane = 0; lane < smaller(LANES, count - j); lane++)
            gathered[lane] = from[(j + lane) * stride];
        vector_store_up_to(to + j, vector_widened(narrow_load_up_to(gathered, LANES), dtype), count - j);
    }
}

static void widen_bools(float *restrict to, const uint8_t *restrict from, int64_t stride, int64_t count)
{
    for (int64_t j = 0; j < count; j++)
        to[j] = from[j * stride];
}

void KERNEL(widen)(float *to, int64_t to_stride, const packed_matrix *from, mr_dtype dtype, int64_t rows,
                   int64_t columns)
{
    for (int64_t i = 0; i < rows; i++, to += to_stride) {
        int64_t start = i * from->row_stride;
        if (dtype == MR_BOOL)
            widen_bools(to, (uint8_t *)from->values + start, from->column_stride, columns);
        else if (dtype == MR_FLOAT16)
            widen_row(to, (uint16_t *)from->values + start, from->column_stride, columns, MR_FLOAT16);
        else
            widen_row(to, (uint16_t *)from->values + start, from->column_stride, columns, MR_BFLOAT16);
    }
}
