/* Means and variances in one pass. Deviations are taken from the mean so far, so nothing cancels. */
#include "devices/cpu/kernels/set.h"

enum {
    ROWS_AT_ONCE = 16
};

SPECIALIZED void add_rows(float *means, float *squares, float share, const float *values, int64_t rows,
                          int64_t stride, int64_t lanes)
{
    vector mean = vector_load_up_to(means, lanes);
    vector sum = {0};
    vector sum_of_squares = {0};
    for (int64_t i = 0; i < rows; i++) {
        vector deviation = vector_load_up_to(values + i * stride, lanes) - mean;
        sum += deviation;
        sum_of_squares = vector_fma(deviation, deviation, sum_of_squares);
    }
    vector_store_up_to(means, mean + sum * share, lanes);
    vector added = vector_maximum(sum_of_squares - sum * share * sum, vector_of(0));
    vector_store_up_to(squares, vector_load_up_to(squares, lanes) + added, lanes);
}

void KERNEL(moments)(float *means, float *squares, int64_t seen, const float *values, int64_t rows,
                     int64_t columns)
{
    if (seen == 0) {
        memcpy(means, values, columns * sizeof *means);
        memset(squares, 0, columns * sizeof *squares);
    }
    for (int64_t row = 0; row < rows; row += ROWS_AT_ONCE) {
        int64_t count = smaller(rows - row, ROWS_AT_ONCE);
        float share = 1 / (float)(seen + row + count);
        const float *first = values + row * columns;
        int64_t j = 0;
        for (; count == ROWS_AT_ONCE && j + LANES <= columns; j += LANES)
            add_rows(means + j, squares + j, share, first + j, ROWS_AT_ONCE, columns, LANES);
        for (; j < columns; j += LANES)
            add_rows(means + j, squares + j, share, first + j, count, columns, columns - j);
    }
}
