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

static void pair_within_rows(matrix to, matrix from, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j += LANES) {
            vector x = vector_load_up_to(from.values + i * from.row_stride + j, columns - j);
            vector_narrow pairs = vector_narrowed(x, MR_BFLOAT16);
            memcpy(to.values + i * to.row_stride + j / 2, &pairs, sizeof pairs);
        }
}

static void pair_whole_columns(matrix to, matrix from, int64_t rows, int64_t columns)
{
    for (int64_t j = 0; j < columns; j += 2)
        for (int64_t i = 0; i < rows; i += LANES) {
            const float *source = from.values + j * from.column_stride + i;
            vector lower = vector_load_up_to(source, rows - i);
            vector upper =
                j + 1 < columns ? vector_load_up_to(source + from.column_stride, rows - i) : vector_of(0);
            vector_bits pairs = bfloat16_bits(lower) >> 16 | (bfloat16_bits(upper) & 0xffff0000U);
            vector_store(to.values + j / 2 * to.column_stride + i, (vector)pairs);
        }
}

void KERNEL(pair_up)(const matrix *to, const matrix *from, int64_t rows, int64_t columns)
{
    (from->column_stride == 1 ? pair_within_rows : pair_whole_columns)(*to, *from, rows, columns);
}
